//! What is outside the program: the clock, standard streams, sockets, files, processes, signals and randomness.
//!
//! A [`World`] is real or simulated, and its callers need not know which. It knows nothing of threads or bytecode:
//! nothing here blocks but [`World::poll`], and whoever must wait leaves a [`Token`], which is handed back.

mod decisions;
mod files;
mod inbox;
mod interrupts;
mod job;
mod kept;
pub mod memory;
mod net;
mod output;
mod poller;
mod real;
mod sim;
mod socket;
mod tls;
mod wake;

use std::fmt::Display;
use std::io;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

pub use decisions::{Decisions, Draw, Guide, Object, Pick, Turn};
pub use files::{Calls, Disk, File, Mode, Stat};
pub use inbox::Want;
pub use interrupts::{Interrupt, Interrupts};
pub use job::{Job, Pending};
pub use output::{Output, Stream};
pub use poller::{Bell, Poller, Watch, Watched};
pub use real::Finished;
pub use sim::Sim;
pub use socket::{End, Kind, Place, Urge};
pub use tls::Credentials;
pub use wake::{Attempt, Awaited, Interest, Readiness, Stall, Token};

/// A simulated machine. The first is the one that the program starts on, and the only one in the real world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host(pub usize);

/// Nanoseconds on the world's monotonic clock.
pub type Time = u64;

/// The deadline that never comes.
pub const NEVER: Time = u64::MAX;

/// The time `ms` milliseconds after `now`, or [`NEVER`] if that cannot be told.
pub fn after_ms(now: Time, ms: u64) -> Time {
    now.saturating_add(ms.saturating_mul(1_000_000))
}

/// When a timeout of `ms` that begins at `now` runs out. Only an endless one has no deadline.
pub fn deadline_after(now: Time, ms: u64) -> Time {
    if ms == u64::MAX { NEVER } else { after_ms(now, ms).min(NEVER - 1) }
}

/// What a world starts with.
#[derive(Default)]
pub struct Setup {
    /// The program's arguments, without its name.
    pub args: Vec<String>,
    pub decisions: Decisions,
    /// Keeps what the program prints for [`Output::captured`], and off the process's own streams.
    pub capture: bool,
}

/// Everything outside one run of a program. All workers share it.
pub struct World {
    pub output: Arc<Output>,
    pub interrupts: Arc<Interrupts>,
    pub args: Vec<String>,
    pub kept: kept::Kept,
    identities: tls::Identities,
    decisions: Arc<Mutex<Decisions>>,
    guided: bool,
    outside: Outside,
}

enum Outside {
    Real(Box<real::Real>),
    Sim(Arc<Sim>),
}

impl World {
    /// The machine this process runs on. Fails if the process is out of descriptors.
    pub fn real(setup: Setup) -> io::Result<World> {
        let real = real::Real::new()?;
        Ok(World::new(setup, |_| Outside::Real(Box::new(real))))
    }

    /// A fresh simulation, which makes no system call.
    pub fn simulated(setup: Setup) -> World {
        World::new(setup, |decisions| Outside::Sim(Arc::new(Sim::new(decisions.clone()))))
    }

    fn new(
        Setup { args, mut decisions, capture }: Setup,
        outside: impl FnOnce(&Arc<Mutex<Decisions>>) -> Outside,
    ) -> World {
        let interrupts = Arc::new(Interrupts::default());
        let output = Arc::new(Output::new(capture, interrupts.clone()));
        let guided = decisions.guide().is_some();
        let decisions = Arc::new(Mutex::new(decisions));
        let outside = outside(&decisions);
        World {
            output,
            interrupts,
            args,
            kept: Default::default(),
            identities: Default::default(),
            decisions,
            guided,
            outside,
        }
    }

    /// The controls of a simulated world.
    pub fn sim(&self) -> Option<&Sim> {
        match &self.outside {
            Outside::Real(_) => None,
            Outside::Sim(sim) => Some(sim),
        }
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self.outside, Outside::Sim(_))
    }

    /// The one source of the seeded loop's and the simulation's choices. Release it before any other call on the world.
    pub fn decisions(&self) -> MutexGuard<'_, Decisions> {
        lock(&self.decisions)
    }

    pub fn is_guided(&self) -> bool {
        self.guided
    }

    /// Tells the guide, if there is one, that the running thread read or changed `object`.
    #[inline]
    pub fn touch(&self, object: Object, write: bool) {
        if self.guided
            && let Some(guide) = self.decisions().guide()
        {
            guide.touch(object, write);
        }
    }

    /// The time since the world began. Reading it here does not move a simulated clock.
    pub fn time(&self) -> Time {
        match &self.outside {
            Outside::Real(real) => real.time(),
            Outside::Sim(sim) => sim.time(),
        }
    }

    /// The time as a program reads it, which moves a simulated clock on by a microsecond.
    pub fn now(&self) -> Time {
        match &self.outside {
            Outside::Real(real) => real.time(),
            Outside::Sim(sim) => {
                self.touch(Object::Clock, true);
                sim.tick()
            }
        }
    }

    /// Adds to `woken` the tokens of the waits that the world has ended, waiting until `deadline` for the first.
    ///
    /// A deadline already past (0) only looks. Any other flushes the output before it waits. A simulation does not wait:
    /// its clock jumps to the deadline, or to an earlier event that wakes someone. In the real world one caller polls at
    /// a time, a second returns at once, and the call may return early with nothing.
    pub fn poll(&self, deadline: Time, woken: &mut Vec<Token>) {
        match &self.outside {
            Outside::Real(real) => {
                let timeout =
                    (deadline != NEVER).then(|| Duration::from_nanos(deadline.saturating_sub(real.time())));
                if timeout != Some(Duration::ZERO) {
                    self.output.flush();
                }
                real.poll(timeout, woken);
            }
            Outside::Sim(sim) => sim.poll(deadline, woken),
        }
    }

    /// Ends the current [`World::poll`], or else the next. Publish the work first.
    pub fn notify(&self) {
        if let Outside::Real(real) = &self.outside {
            real.notify();
        }
    }

    /// When the simulation next has something to do, or [`NEVER`]. It reads one atomic, so ask at every switch, and poll
    /// if the time has come. The real world cannot tell, and says [`NEVER`].
    pub fn next_event(&self) -> Time {
        match &self.outside {
            Outside::Real(_) => NEVER,
            Outside::Sim(sim) => sim.next_event(),
        }
    }

    /// Whether a poll could still wake a thread. If not, polling is needless, and idle threads without a deadline are
    /// deadlocked.
    pub fn is_awaited(&self) -> bool {
        match &self.outside {
            Outside::Real(real) => real.awaited.by_anyone(),
            Outside::Sim(sim) => sim.next_event() != NEVER,
        }
    }

    /// What a wait on a socket, a job or standard input must hold, to count in [`World::is_awaited`].
    pub fn awaited(&self) -> Option<Awaited> {
        match &self.outside {
            Outside::Real(real) => Some(real.awaited.clone()),
            Outside::Sim(_) => None,
        }
    }

    /// Milliseconds since 1970.
    pub fn unix_ms(&self) -> u64 {
        match &self.outside {
            Outside::Real(_) => SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64),
            Outside::Sim(sim) => {
                self.touch(Object::Clock, false);
                sim.unix_ms()
            }
        }
    }

    pub fn fill_random(&self, bytes: &mut [u8]) {
        match &self.outside {
            Outside::Real(_) => real::fill_random(bytes),
            Outside::Sim(_) => self.decisions().fill(bytes),
        }
    }

    /// An environment variable. A simulation has none.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = if self.is_simulated() { None } else { std::env::var_os(name) };
        value.map(|value| value.to_string_lossy().into_owned())
    }

    /// What a stalled [`World::read_input`] waits on. A simulation's input is empty, and never stalls.
    pub fn input_readiness(&self) -> &Readiness {
        static SILENT: LazyLock<Readiness> = LazyLock::new(Readiness::default);
        match &self.outside {
            Outside::Real(real) => real.stdin_readiness(),
            Outside::Sim(_) => &SILENT,
        }
    }

    pub fn read_input<T>(&self, want: Want, sink: impl FnOnce(&[u8]) -> T) -> Attempt<Option<T>> {
        let read = match &self.outside {
            Outside::Real(real) => real.read_stdin(want, sink),
            Outside::Sim(_) => inbox::Inbox::default().take(want, inbox::Unended::Line, |_| Ok(0), sink),
        };
        read.map_err(|stall| stall.explained("read", "standard input"))
    }

    /// Runs a program to its end. Dropping the job kills it.
    pub fn run_child(&self, program: String, args: Vec<String>, input: Vec<u8>) -> Job<Finished> {
        let denied = || io::Error::new(io::ErrorKind::PermissionDenied, "a simulated world has no processes");
        match &self.outside {
            Outside::Real(real) => Job::Pending(real.run_child(program, args, input)),
            Outside::Sim(_) => Job::Done(Err(explain(denied(), "run", program))),
        }
    }

    /// Handles SIGINT, SIGTERM and SIGQUIT for the rest of the process's life. `deliver` runs on any OS thread.
    pub fn watch_signals(
        &self,
        grace: Duration,
        deliver: impl Fn(Interrupt) + Send + Sync + 'static,
    ) -> io::Result<()> {
        self.interrupts.watch(self.output.clone(), grace, Box::new(deliver))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.output.flush();
    }
}

/// A name as a message shows it: in quotes if it would otherwise be unseen, or break the line.
pub fn quoted(name: &str) -> String {
    if name.is_empty() || name.contains(char::is_control) { format!("{name:?}") } else { name.to_owned() }
}

/// Words `error` as "cannot `verb` `object`: why", and keeps its kind.
#[cold]
fn explain(error: io::Error, verb: &str, object: impl Display) -> io::Error {
    let text = error.to_string();
    let why = match (error.raw_os_error(), text.rsplit_once(" (os error")) {
        (Some(_), Some((why, _))) => why.to_lowercase(),
        _ => text,
    };
    let object = quoted(&object.to_string());
    let too_large = error.raw_os_error() == Some(libc::EMSGSIZE);
    io::Error::new(
        if too_large { io::ErrorKind::FileTooLarge } else { error.kind() },
        format!("cannot {verb} {object}: {why}"),
    )
}

/// A panic is a bug that ends the process, so poisoning tells nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
