//! Files and folders: all that is the same on a real and a simulated [`Disk`].

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use super::inbox::{Inbox, Unended, Want};
use super::real::Lane;
use super::{Attempt, Host, Interest, Job, Outside, Stall, World, explain, lock, real};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// Empties or creates the file, for writing and reading.
    Create,
    /// Creates the file if need be. Writes go to its end, and reads start at its beginning.
    Append,
}

/// Laid out as `fs::Stat` is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Stat {
    pub len: u64,
    pub is_dir: bool,
}

/// A machine's files. Calls may block.
pub trait Disk: Send {
    fn open(&self, path: &str, mode: Mode) -> io::Result<Box<dyn Handle>>;
    fn list(&self, path: &str) -> io::Result<Vec<String>>;
    fn stat(&self, path: &str) -> io::Result<Stat>;
    fn exists(&self, path: &str) -> bool;
    fn is_symlink(&self, path: &str) -> bool;
    fn create_dir(&self, path: &str) -> io::Result<()>;
    /// Removes a file or an empty folder.
    fn remove(&self, path: &str) -> io::Result<()>;
    /// The new name is durable when this returns.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
}

/// An open file. Calls may block.
pub trait Handle: Read + Write + Seek + Send {
    fn set_len(&mut self, len: u64) -> io::Result<()>;
    /// Makes the contents durable, and the name that the file was created under.
    fn sync(&mut self) -> io::Result<()>;
    /// False for a pipe or a device, whose calls may take for ever.
    fn is_regular(&self) -> bool;
}

/// Where calls on regular files are made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    /// At once, so that they cannot reorder a seeded trace.
    Inline,
    Pooled,
}

impl World {
    /// Runs `call` on the disk of `host`. An error reads "cannot `verb` `path`: why".
    pub fn on_disk<T: Send + 'static>(
        &self,
        (host, calls): (Host, Calls),
        verb: &'static str,
        path: &str,
        call: impl FnOnce(&dyn Disk, &str) -> io::Result<T> + Send + 'static,
    ) -> Job<T> {
        let run =
            move |disk: &dyn Disk, path: &str| call(disk, path).map_err(|error| explain(error, verb, path));
        match &self.outside {
            Outside::Sim(sim) => Job::Done(run(&sim.disk(host), path)),
            Outside::Real(real) => {
                let lane = if real::is_special(path, calls) { Lane::Devices } else { Lane::Files };
                if (calls, lane) == (Calls::Inline, Lane::Files) {
                    return Job::Done(run(&real::Files, path));
                }
                let path = path.to_owned();
                Job::Pending(real.submit(lane, move || run(&real::Files, &path)))
            }
        }
    }

    /// Runs `call` on an open file.
    fn on_file<T: Send + 'static>(
        &self,
        file: &File,
        calls: Calls,
        verb: &'static str,
        call: impl FnOnce(&mut Open) -> io::Result<T> + Send + 'static,
    ) -> Job<T> {
        let open = file.open.clone();
        let run = move || {
            let mut open = lock(&open);
            call(&mut open).map_err(|error| explain(error, verb, &open.path))
        };
        match &self.outside {
            Outside::Real(real) if !file.regular => Job::Pending(real.submit(Lane::Devices, run)),
            Outside::Real(real) if calls == Calls::Pooled => Job::Pending(real.submit(Lane::Files, run)),
            _ => Job::Done(run()),
        }
    }

    pub fn read_file(&self, file: &File, calls: Calls, want: Want) -> Job<Option<Vec<u8>>> {
        let mut open = lock(&file.open);
        match open.inbox.take(want, Unended::Line, |_| Err(Stall::Wait(Interest::READ)), <[u8]>::to_vec) {
            Ok(bytes) => return Job::Done(Ok(bytes)),
            Err(Stall::Failed(error)) => return Job::Done(Err(explain(error, "read", &open.path))),
            Err(_) => drop(open),
        }
        self.on_file(file, calls, "read", move |Open { handle, inbox, .. }| {
            match inbox.take(want, Unended::Line, |buffer| read_some(handle, buffer), <[u8]>::to_vec) {
                Ok(bytes) => Ok(bytes),
                Err(Stall::Failed(error)) => Err(error),
                Err(_) => unreachable!("a blocking read does not stall"),
            }
        })
    }

    pub fn write_file(&self, file: &File, calls: Calls, bytes: Vec<u8>) -> Job<()> {
        self.on_file(file, calls, "write", move |open| open.writable()?.write_all(&bytes))
    }

    pub fn seek_file(&self, file: &File, calls: Calls, offset: u64) -> Job<()> {
        self.on_file(file, calls, "seek in", move |open| {
            open.rewound()?.seek(SeekFrom::Start(in_range(offset)?)).map(drop)
        })
    }

    pub fn truncate_file(&self, file: &File, calls: Calls, len: u64) -> Job<()> {
        self.on_file(file, calls, "truncate", move |open| open.writable()?.set_len(in_range(len)?))
    }

    pub fn sync_file(&self, file: &File, calls: Calls) -> Job<()> {
        self.on_file(file, calls, "sync", |open| open.handle.sync())
    }
}

fn in_range(offset: u64) -> io::Result<u64> {
    let beyond = || io::Error::new(ErrorKind::InvalidInput, format!("no file reaches {offset} bytes"));
    i64::try_from(offset).map(|_| offset).map_err(|_| beyond())
}

/// One blocking read, which a signal does not end.
fn read_some(source: &mut impl Read, buffer: &mut [u8]) -> Attempt<usize> {
    loop {
        match source.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            read => return Ok(read?),
        }
    }
}

/// A program's handle on an open file.
pub struct File {
    open: Arc<Mutex<Open>>,
    regular: bool,
}

struct Open {
    handle: Box<dyn Handle>,
    inbox: Inbox,
    path: String,
    mode: Mode,
}

impl File {
    pub fn open(disk: &dyn Disk, path: &str, mode: Mode) -> io::Result<File> {
        let handle = disk.open(path, mode)?;
        let regular = handle.is_regular();
        Ok(File {
            regular,
            open: Arc::new(Mutex::new(Open { handle, inbox: Inbox::default(), path: path.into(), mode })),
        })
    }
}

impl Open {
    fn writable(&mut self) -> io::Result<&mut dyn Handle> {
        if self.mode == Mode::Read {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is open for reading only"));
        }
        self.rewound()
    }

    /// The handle, at the position that the program has read up to.
    fn rewound(&mut self) -> io::Result<&mut dyn Handle> {
        let ahead = self.inbox.held().len();
        if ahead > 0 && self.handle.is_regular() {
            self.handle.seek_relative(-(ahead as i64))?;
            self.inbox.consume(ahead);
        }
        Ok(self.handle.as_mut())
    }
}
