//! Child processes. One thread of the blocking pool feeds a child and collects what it prints.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionbio, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::{Lane, Real};
use crate::world::{Pending, explain, lock};

pub struct Finished {
    /// The exit code, or 128 plus the number of the signal that ended the child.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

enum State {
    Unborn,
    /// Closing the pipe ends the collecting, which the child's own children could otherwise keep going.
    Running(Child, Option<io::PipeWriter>),
    Abandoned,
}

impl Real {
    pub fn run_child(&self, program: String, args: Vec<String>, input: Vec<u8>) -> Pending<Finished> {
        let state = Arc::new(Mutex::new(State::Unborn));
        let shared = state.clone();
        let call =
            move || run(&program, &args, &input, &shared).map_err(|error| explain(error, "run", &program));
        let mut pending = self.submit(Lane::Children, call);
        // The kill cannot be left to the pool, since the program may exit next.
        pending.on_abandon = Some(Box::new(move || match &mut *lock(&state) {
            State::Running(child, alive) => {
                let _ended_already = child.kill();
                *alive = None;
            }
            unborn => *unborn = State::Abandoned,
        }));
        pending
    }
}

fn run(program: &str, args: &[String], input: &[u8], state: &Mutex<State>) -> io::Result<Finished> {
    let mut guard = lock(state);
    let State::Unborn = *guard else { return Err(ErrorKind::Interrupted.into()) };
    let (abandoned, alive) = io::pipe()?;
    let mut child = Command::new(program)
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let pipes = [
        child.stdin.take().map(OwnedFd::from),
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
    ];
    let pid = Pid::from_child(&child);
    *guard = State::Running(child, Some(alive));
    drop(guard);

    let printed = exchange(pipes.map(|pipe| pipe.map(std::fs::File::from)), input, &abandoned);
    // This leaves the child unreaped, so that a kill cannot reach another process with the same number.
    retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT))?;
    let State::Running(child, _) = &mut *lock(state) else {
        unreachable!("a child that was born stays on record")
    };
    let status = child.wait()?;
    let [_, stdout, stderr] = printed?;
    Ok(Finished { code: status.code().unwrap_or(128 + status.signal().unwrap_or(0)), stdout, stderr })
}

/// Writes `input` to the first pipe while reading the other two to their ends.
fn exchange(
    mut pipes: [Option<std::fs::File>; 3],
    mut input: &[u8],
    abandoned: &io::PipeReader,
) -> io::Result<[Vec<u8>; 3]> {
    let mut printed = [Vec::new(), Vec::new(), Vec::new()];
    pipes.iter().flatten().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
    loop {
        for (index, slot) in pipes.iter_mut().enumerate() {
            let Some(pipe) = slot else { continue };
            let open = match index {
                0 => pipe.write(input).inspect(|&count| input = &input[count..]).map(|_| !input.is_empty()),
                _ => pipe.read_to_end(&mut printed[index]).map(|_| false),
            };
            match open {
                Ok(true) => {}
                Ok(false) => *slot = None,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // A child need not read its input.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => *slot = None,
                Err(error) => return Err(error),
            }
        }
        let mut waits = vec![PollFd::new(abandoned, PollFlags::IN)];
        for (pipe, flags) in pipes.iter().zip([PollFlags::OUT, PollFlags::IN, PollFlags::IN]) {
            waits.extend(pipe.iter().map(|pipe| PollFd::from_borrowed_fd(pipe.as_fd(), flags)));
        }
        if waits.len() == 1 {
            return Ok(printed);
        }
        retry_on_intr(|| poll(&mut waits, None))?;
        if !waits[0].revents().is_empty() {
            return Err(ErrorKind::Interrupted.into());
        }
    }
}
