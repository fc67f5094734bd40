//! What is outside the program: the clock, standard streams, sockets, files, processes, signals and randomness.
//!
//! A [`World`] is real or simulated, and its callers need not know which. It knows nothing of threads or bytecode:
//! nothing here blocks but [`World::poll`], and whoever must wait leaves a [`Token`], which is handed back.

mod decisions;
mod interrupts;
mod output;
mod real;
mod sim;
mod wake;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, time::Duration};

pub use decisions::{Decisions, Draw, Guide, Object, Pick, Turn};
pub use interrupts::{Interrupt, Interrupts};
pub use output::{Output, Stream};
pub use wake::{Token, Watch, Watched};

/// Nanoseconds on the world's monotonic clock.
pub type Time = u64;

/// The deadline that never comes.
pub const NEVER: Time = u64::MAX;

/// The time `ms` milliseconds after `now`, or [`NEVER`] if that cannot be told.
pub fn after_ms(now: Time, ms: u64) -> Time {
    now.saturating_add(ms.saturating_mul(1_000_000))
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
    decisions: Arc<Mutex<Decisions>>,
    guided: bool,
    outside: Outside,
}

enum Outside {
    Real(real::Real),
    Sim(sim::Sim),
}

impl World {
    /// The machine this process runs on. Fails if the process is out of descriptors.
    pub fn real(setup: Setup) -> io::Result<World> {
        Ok(World::new(setup, Outside::Real(real::Real::new()?)))
    }

    /// A fresh simulation, which makes no system call.
    pub fn simulated(setup: Setup) -> World {
        World::new(setup, Outside::Sim(sim::Sim::default()))
    }

    fn new(mut setup: Setup, outside: Outside) -> World {
        let interrupts = Arc::new(Interrupts::default());
        let output = Arc::new(Output::new(setup.capture, interrupts.clone()));
        let guided = setup.decisions.guide().is_some();
        World {
            guided,
            output,
            interrupts,
            args: setup.args,
            decisions: Arc::new(Mutex::new(setup.decisions)),
            outside,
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
    #[allow(clippy::ptr_arg)]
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
            Outside::Real(real) => real.is_awaited(),
            Outside::Sim(sim) => sim.next_event() != NEVER,
        }
    }

    /// Handles SIGINT and SIGTERM for the rest of the process's life. `deliver` runs on any OS thread.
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

/// A panic is a bug that ends the process, so poisoning tells nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
