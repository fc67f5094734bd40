//! What a run is told, and what it tells.

use std::num::NonZeroUsize;
use std::time::Duration;
use std::{fmt, io};

use super::work::Samples;
use crate::bytecode::ir::FuncId;
use crate::sched::Counts;
use crate::vm::Tier;
use crate::world::{Decisions, Guide};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// One thread at a time, in the real world.
    #[default]
    Seeded,
    /// One thread at a time, in a simulated world.
    Simulated,
    /// A work-stealing pool, in the real world.
    Parallel,
}

pub struct Settings {
    pub mode: Mode,
    /// The size of the pool; by default, one worker for each core.
    pub workers: Option<NonZeroUsize>,
    pub decisions: Decisions,
    pub args: Vec<String>,
    /// Keeps what the program prints for [`Outcome::output`].
    pub capture: bool,
    pub max_heap: Option<u64>,
    /// The process is the program's own: it handles SIGINT, SIGTERM and SIGQUIT, and leaves what a failed run holds to
    /// the operating system.
    pub signals: bool,
    /// How long a program may take to end after a signal.
    pub grace: Duration,
    /// `debug`, `info`, `warn`, `error` or `off`.
    pub log_level: Option<String>,
    /// Lets a guide have a bounded wait expire while other threads could still run.
    pub early_timeouts: bool,
    /// A budget for the seeded loop.
    pub max_switches: Option<u64>,
    pub max_time: Option<Duration>,
    /// Samples which tier is running, for [`Stats`].
    pub stats: bool,
    /// Samples which functions are running, for [`Outcome::samples`].
    pub profile: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            mode: Mode::default(),
            workers: None,
            decisions: Decisions::default(),
            args: Vec::new(),
            capture: false,
            max_heap: None,
            signals: false,
            grace: Duration::from_secs(10),
            log_level: None,
            early_timeouts: false,
            max_switches: None,
            max_time: None,
            stats: false,
            profile: false,
        }
    }
}

/// How much a log line matters, in the order of `std::log`'s own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
    Off,
}

impl Level {
    pub const ALL: [Level; 5] = [Level::Debug, Level::Info, Level::Warn, Level::Error, Level::Off];

    pub fn name(self) -> &'static str {
        ["debug", "info", "warn", "error", "off"][self as usize]
    }

    pub(super) fn named(name: &str) -> io::Result<Level> {
        let name = if name.is_empty() { Level::Info.name() } else { name };
        Level::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let message = format!("KOLA_LOG is {name:?}, but must be debug, info, warn, error or off");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })
    }
}

pub struct Outcome {
    pub ending: Ending,
    /// Both streams, if they were captured.
    pub output: String,
    pub stats: Stats,
    pub samples: Vec<Sample>,
    pub guide: Option<Box<dyn Guide>>,
}

/// How a run ended. A report is whole lines, for standard error.
#[derive(Debug)]
pub enum Ending {
    Exit(u8),
    Trap {
        message: String,
        report: String,
    },
    /// It used up its switches or its time.
    OverBudget {
        report: String,
    },
    /// It outlasted the grace period, or met a second signal.
    Interrupted {
        signal: i32,
        report: String,
    },
    /// The guide ended it.
    Abandoned,
    /// It could not start.
    Failed(io::Error),
}

impl Ending {
    /// The exit code for a process that ends this way.
    pub fn code(&self) -> u8 {
        match self {
            Ending::Exit(code) => *code,
            Ending::Trap { .. } | Ending::OverBudget { .. } => 101,
            Ending::Interrupted { signal, .. } => 128 + *signal as u8,
            Ending::Abandoned | Ending::Failed(_) => 1,
        }
    }

    pub fn report(&self) -> Option<&str> {
        match self {
            Ending::Trap { report, .. }
            | Ending::OverBudget { report }
            | Ending::Interrupted { report, .. } => Some(report),
            Ending::Exit(_) | Ending::Abandoned | Ending::Failed(_) => None,
        }
    }
}

/// How often a tick found one stack running.
#[derive(Clone, Debug)]
pub struct Sample {
    pub tier: Tier,
    /// Innermost first.
    pub stack: Vec<FuncId>,
    pub count: u64,
}

/// What all the workers did. It formats as `--stats` prints it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    /// Threads, `main`'s among them.
    pub spawns: u64,
    pub switches: u64,
    pub steals: u64,
    pub parks: u64,
    /// Time in each tier, to the nearest tick of a millisecond.
    pub interpreted: Duration,
    pub native: Duration,
}

impl Stats {
    pub(super) fn add(&mut self, counts: &Counts, samples: &Samples) {
        self.spawns += counts.spawns;
        self.switches += counts.switches;
        self.steals += counts.steals;
        self.parks += counts.parks;
        self.interpreted += samples.interpreted;
        self.native += samples.native;
    }
}

/// The most memory that the process has had resident.
fn peak_bytes() -> u64 {
    // SAFETY: `rusage` is integers, and `getrusage` only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

impl fmt::Display for Stats {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "threads spawned  {}", self.spawns.saturating_sub(1))?;
        writeln!(out, "switches         {}", self.switches)?;
        writeln!(out, "steals           {}", self.steals)?;
        writeln!(out, "parks            {}", self.parks)?;
        writeln!(out, "peak memory      {:.1} MiB", peak_bytes() as f64 / f64::from(1 << 20))?;
        writeln!(out, "time interpreted {} ms", self.interpreted.as_millis())?;
        writeln!(out, "time native      {} ms", self.native.as_millis())
    }
}
