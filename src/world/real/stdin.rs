//! Standard input. A read that nobody waits for any more goes on, and its bytes are kept for the next.

use std::io;
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::{Lane, Real};
use crate::world::inbox::{Inbox, Unended, Want};
use crate::world::{Attempt, Interest, Readiness, Stall, lock};

#[derive(Default)]
pub struct Stdin {
    readiness: Arc<Readiness>,
    state: Mutex<(Inbox, Fetch)>,
}

/// The read on the blocking pool.
#[derive(Default)]
enum Fetch {
    #[default]
    None,
    Running,
    Done(io::Result<Vec<u8>>),
}

/// How much a read on the blocking pool asks for; no more than an inbox does.
const FETCH: usize = 16 * 1024;

impl Real {
    pub fn stdin_readiness(&self) -> &Readiness {
        &self.stdin.readiness
    }

    pub fn read_stdin<T>(&self, want: Want, sink: impl FnOnce(&[u8]) -> T) -> Attempt<Option<T>> {
        let (inbox, fetch) = &mut *lock(&self.stdin.state);
        let source = |buffer: &mut [u8]| {
            match std::mem::take(fetch) {
                Fetch::Done(bytes) => {
                    return Ok(bytes.inspect(|bytes| buffer[..bytes.len()].copy_from_slice(bytes))?.len());
                }
                // A file, or a pipe that keeps up, is read on the spot, which also leaves a seeded trace in order.
                Fetch::None if is_readable(Some(&Timespec::default())) => return Ok(read(buffer)?),
                Fetch::None => self.start_fetch()?,
                Fetch::Running => {}
            }
            *fetch = Fetch::Running;
            Err(Stall::Wait(Interest::READ))
        };
        inbox.take(want, Unended::Line, source, sink)
    }

    fn start_fetch(&self) -> io::Result<()> {
        let (stdin, reactor) = (self.stdin.clone(), self.reactor.clone());
        let work = move |ending: &dyn Fn()| {
            let mut bytes = vec![0; FETCH];
            let read = read(&mut bytes).map(|count| bytes[..count].to_vec());
            ending();
            lock(&stdin.state).1 = Fetch::Done(read);
            reactor.finish(stdin.readiness.clone());
        };
        self.pool.run(Lane::Devices, Box::new(work))
    }
}

fn is_readable(timeout: Option<&Timespec>) -> bool {
    let mut input = [PollFd::from_borrowed_fd(rustix::stdio::stdin(), PollFlags::IN)];
    // macOS cannot poll some devices, and says so with this event.
    poll(&mut input, timeout) == Ok(1) && !input[0].revents().contains(PollFlags::NVAL)
}

fn read(buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match rustix::io::read(rustix::stdio::stdin(), &mut *buffer) {
            // The parent process shares the descriptor, and may have made it non-blocking.
            Err(Errno::AGAIN | Errno::INTR) => _ = is_readable(None),
            read => return Ok(read?),
        }
    }
}
