//! Standard output and error. They share one buffer, so that what is printed keeps its order.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::fs::fstat;
use rustix::io::Errno;
use signal_hook::consts::SIGURG;

use super::{Interrupts, lock};

/// As much as a pipe holds.
const CAPACITY: usize = 64 * 1024;

/// The write that is under way. The streams are the process's, and so is this.
static WRITING: Mutex<Option<Writing>> = Mutex::new(None);

static DESERTED: AtomicBool = AtomicBool::new(false);

struct Writing {
    stream: Stream,
    thread: libc::pthread_t,
    since: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    fn fd(self) -> BorrowedFd<'static> {
        match self {
            Stream::Out => rustix::stdio::stdout(),
            Stream::Err => rustix::stdio::stderr(),
        }
    }
}

/// Where a program's printing and logging goes.
pub struct Output {
    buffer: Mutex<Buffer>,
    capture: bool,
    interrupts: Arc<Interrupts>,
}

struct Buffer {
    bytes: Vec<u8>,
    stream: Stream,
    /// Whether a person watches each stream, once asked.
    terminal: [Option<bool>; 2],
}

impl Output {
    pub(super) fn new(capture: bool, interrupts: Arc<Interrupts>) -> Output {
        let buffer = Mutex::new(Buffer { bytes: Vec::new(), stream: Stream::Out, terminal: [None; 2] });
        Output { buffer, capture, interrupts }
    }

    /// Writes `parts` with nothing from another thread between them.
    pub fn write(&self, stream: Stream, parts: &[&[u8]]) {
        let mut buffer = lock(&self.buffer);
        if self.capture {
            return parts.iter().for_each(|part| buffer.bytes.extend_from_slice(part));
        }
        let written = buffer.write(stream, parts);
        drop(buffer);
        self.check(written);
    }

    pub fn flush(&self) {
        if !self.capture {
            let flushed = lock(&self.buffer).flush();
            self.check(flushed);
        }
    }

    /// Whether some was discarded because its reader had stalled.
    pub fn was_cut_short(&self) -> bool {
        DESERTED.load(Relaxed)
    }

    /// All that was written to either stream, in a world that captures it.
    pub fn captured(&self) -> String {
        if self.capture {
            String::from_utf8_lossy(&lock(&self.buffer).bytes).into_owned()
        } else {
            String::new()
        }
    }

    /// Printing returns no error, so output that cannot be delivered ends the program rather than being lost unnoticed.
    fn check(&self, outcome: Result<(), Errno>) {
        match outcome {
            Ok(()) => {}
            Err(Errno::PIPE) => self.interrupts.pipe_closed(),
            Err(error) => {
                let line = format!("error: cannot write the program's output: {}\n", io::Error::from(error));
                let _nowhere_left_to_report = write_all(Stream::Err, line.as_bytes());
                std::process::exit(1);
            }
        }
    }
}

impl Buffer {
    fn write(&mut self, stream: Stream, parts: &[&[u8]]) -> Result<(), Errno> {
        let earlier = if self.stream == stream { Ok(()) } else { self.flush() };
        self.stream = stream;
        for part in parts {
            if self.bytes.len() + part.len() > CAPACITY {
                self.flush()?;
            }
            if part.len() > CAPACITY {
                write_all(stream, part)?;
            } else {
                self.bytes.extend_from_slice(part);
            }
        }
        if *self.terminal[stream as usize].get_or_insert_with(|| stream.fd().is_terminal()) {
            self.flush()?;
        }
        earlier
    }

    fn flush(&mut self) -> Result<(), Errno> {
        let written = write_all(self.stream, &self.bytes);
        self.bytes.clear();
        written
    }
}

fn write_all(stream: Stream, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        // SAFETY: it has no precondition.
        let thread = unsafe { libc::pthread_self() };
        *lock(&WRITING) = Some(Writing { stream, thread, since: Instant::now() });
        let written = write_some(stream, &bytes[..bytes.len().min(CAPACITY)]);
        *lock(&WRITING) = None;
        bytes = &bytes[written?..];
    }
    Ok(())
}

fn write_some(stream: Stream, bytes: &[u8]) -> Result<usize, Errno> {
    loop {
        match rustix::io::write(stream.fd(), bytes) {
            Err(Errno::INTR) => {}
            // The parent process shares the descriptor, and may have made it non-blocking.
            Err(Errno::AGAIN) => std::thread::sleep(Duration::from_millis(1)),
            written => return written,
        }
    }
}

/// If a write has waited this long for its reader, discards it and all later output to that reader.
pub(super) fn desert_stalled_reader(patience: Duration) -> io::Result<()> {
    let writing = lock(&WRITING);
    if let Some(stalled) = writing.as_ref().filter(|writing| writing.since.elapsed() >= patience) {
        let nowhere = File::options().write(true).open("/dev/null")?;
        let reader = |stream: Stream| fstat(stream.fd()).map(|file| (file.st_dev, file.st_ino));
        let deserted = reader(stalled.stream);
        DESERTED.store(true, Relaxed);
        if reader(Stream::Out) == deserted {
            rustix::stdio::dup2_stdout(&nowhere)?;
        }
        if reader(Stream::Err) == deserted {
            rustix::stdio::dup2_stderr(&nowhere)?;
        }
        // Any signal that has a handler makes the write start again, now with the new descriptor.
        signal_hook::flag::register(SIGURG, Arc::default())?;
        // SAFETY: the thread lives, since it has yet to take the lock.
        unsafe { libc::pthread_kill(stalled.thread, SIGURG) };
    }
    Ok(())
}
