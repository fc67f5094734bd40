//! Runs a program: joins fibers to the scheduler, and says how it all ended.

mod inherit;
mod report;
mod settings;
mod task;
mod watchdog;
mod work;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

pub use inherit::{Inherited, Kept};
pub use settings::{Ending, Level, Mode, Outcome, Sample, Settings, Stats};
pub use task::{Chore, Launch, Task};

use self::watchdog::Watchdog;
use super::heap::HeapLimit;
use super::{Executable, Vm};
use crate::bytecode::ir::Root;
use crate::sched::{Alert, Order, Scheduler, Worker};
use crate::world::{Guide, Interrupt, Setup, World, memory};

/// Native code runs on its worker's stack.
const WORKER_STACK_BYTES: usize = 4 << 20;

/// How long an aborted program has to list its threads. A worker that writes to a stalled pipe never would.
const LAST_WORDS: Duration = Duration::from_secs(3);

/// The exit code for output that its reader did not take.
const PIPE_CLOSED: u8 = 128 + libc::SIGPIPE as u8;

/// Runs a program once, from its `main` or a test. It prints no report.
pub fn run(executable: &Executable, root: Root, settings: Settings) -> Outcome {
    Runtime::new(executable).run(root, settings)
}

/// Runs a program many times in turn. After the first, a simulated run makes no system call.
pub struct Runtime<'a> {
    executable: &'a Executable,
    watchdog: Option<Watchdog>,
}

/// What the workers of one run share.
struct Run {
    log_level: Level,
    /// The process is the program's own, and ends with it.
    owns_process: bool,
    profile: bool,
    verdict: Mutex<Verdict>,
}

#[derive(Default)]
struct Verdict {
    exit_code: u8,
    /// The first thing to go wrong, with the output until then.
    failure: Option<(Ending, String)>,
    guide: Option<Box<dyn Guide>>,
}

impl Run {
    fn verdict(&self) -> MutexGuard<'_, Verdict> {
        self.verdict.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One worker's part of a run.
#[repr(C)]
pub struct Local {
    /// Something must be recorded or checked each time a thread stops.
    watchful: bool,
    pub sched: Worker,
    /// Releases put off until the thread now being unwound is done, so that they take bounded stack.
    pub chores: Vec<Chore>,
    /// What stopped the isolated thread whose result is being made, if the trap was its own family's.
    pub contained: Option<report::Contained>,
    samples: work::Samples,
    run: Arc<Run>,
}

impl Local {
    pub fn log_level(&self) -> Level {
        self.run.log_level
    }
}

impl<'a> Runtime<'a> {
    pub fn new(executable: &'a Executable) -> Runtime<'a> {
        Runtime { executable, watchdog: None }
    }

    /// The calling OS thread is the first worker, and needs 2 MiB of stack.
    pub fn run(&mut self, root: Root, settings: Settings) -> Outcome {
        self.try_run(root, settings).unwrap_or_else(|error| Outcome {
            ending: Ending::Failed(name_shortage(error)),
            output: String::new(),
            stats: Stats::default(),
            samples: Vec::new(),
            guide: None,
        })
    }

    fn try_run(&mut self, root: Root, mut settings: Settings) -> io::Result<Outcome> {
        let log_level = settings.log_level.as_deref().map_or(Ok(Level::Info), Level::named)?;
        let workers = Scheduler::workers(make_world(&mut settings)?, order(&settings));
        let scheduler = workers[0].scheduler().clone();
        let run = Arc::new(Run {
            log_level,
            owns_process: settings.signals,
            profile: settings.profile,
            verdict: Mutex::default(),
        });
        let limit = settings.max_heap.map(|bytes| HeapLimit::new(bytes as usize));
        let sampled = settings.profile || settings.stats;
        let make_vm = |sched: Worker| {
            let watchful = sched.is_observed() || sampled || limit.is_some();
            let samples = work::Samples::default();
            let local =
                Local { watchful, sched, chores: Vec::new(), contained: None, samples, run: run.clone() };
            let vm = Vm::new(self.executable, limit.clone(), local);
            let interrupt = vm.interrupt();
            vm.run.sched.set_interrupter(move || interrupt.raise());
            vm
        };
        let mut vms: Vec<Vm> = workers.into_iter().map(make_vm).collect();

        if settings.mode != Mode::Simulated || sampled || settings.signals {
            scheduler.start_ticker()?;
        }
        if settings.signals {
            watch_signals(&scheduler, &settings)?;
        }
        let _watch = match (settings.max_time, &mut self.watchdog) {
            (None, _) => None,
            (Some(limit), Some(watchdog)) => Some(watchdog.watch(&scheduler, limit)),
            (Some(limit), watchdog) => Some(watchdog.insert(Watchdog::start()?).watch(&scheduler, limit)),
        };
        work_on_all(&mut vms, root)?;
        Ok(conclude(&mut vms, &run))
    }
}

fn make_world(settings: &mut Settings) -> io::Result<World> {
    let setup = Setup {
        args: std::mem::take(&mut settings.args),
        decisions: std::mem::take(&mut settings.decisions),
        capture: settings.capture,
    };
    if settings.mode == Mode::Simulated { Ok(World::simulated(setup)) } else { World::real(setup) }
}

fn order(settings: &Settings) -> Order {
    match settings.mode {
        Mode::Parallel => {
            let workers = settings.workers.or_else(|| thread::available_parallelism().ok());
            Order::Pool(workers.map_or(1, NonZeroUsize::get))
        }
        Mode::Seeded | Mode::Simulated => Order::Seeded {
            early_timeouts: settings.early_timeouts,
            max_switches: settings.max_switches.unwrap_or(u64::MAX),
        },
    }
}

fn watch_signals(scheduler: &Arc<Scheduler>, settings: &Settings) -> io::Result<()> {
    let weak = Arc::downgrade(scheduler);
    scheduler.world.watch_signals(settings.grace, move |interrupt| {
        weak.upgrade().inspect(|scheduler| scheduler.alert(Alert::Interrupt(interrupt)));
        if let Interrupt::Abort(signal) = interrupt {
            thread::sleep(LAST_WORDS);
            std::process::exit(128 + signal);
        }
    })
}

/// The system says only "try again", whether it is short of threads or of room for their stacks.
fn name_shortage(error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::WouldBlock {
        return error;
    }
    io::Error::other("cannot start an OS thread: the limit on memory or on processes is too low")
}

fn work_on_all(vms: &mut [Vm], root: Root) -> io::Result<()> {
    let (first, others) = vms.split_first_mut().expect("there is at least one worker");
    let main = task::start_main(first, root).map_err(|_| io::ErrorKind::OutOfMemory)?;
    let work = |vm: &mut Vm| {
        let interrupt = vm.interrupt();
        memory::with_alarm(move || interrupt.raise(), || work::work(vm, main));
    };
    thread::scope(|scope| {
        for vm in others {
            let builder = thread::Builder::new().name("kola-worker".into()).stack_size(WORKER_STACK_BYTES);
            let started = builder.spawn_scoped(scope, move || work(vm));
            started.inspect_err(|_| first.run.sched.scheduler().end())?;
        }
        work(first);
        Ok(())
    })
}

fn conclude(vms: &mut [Vm], run: &Run) -> Outcome {
    let (mut stats, mut samples, mut open_channels) = (Stats::default(), Vec::new(), 0);
    for vm in vms.iter_mut() {
        stats.add(&vm.run.sched.counts, &vm.run.samples);
        open_channels += vm.run.sched.counts.open_channels;
        samples.extend(vm.run.samples.take_stacks());
    }
    let Verdict { exit_code, failure, guide } = std::mem::take(&mut *run.verdict());
    let mut stranded = 0;
    if open_channels != 0 && !(failure.is_some() && run.owns_process) {
        stranded = vms[0].release_stranded();
        vms[0].run.sched.clear_channels();
    }
    let world = vms[0].run.sched.world();
    world.output.flush();
    let exit_code = if exit_code == 0 && world.output.was_cut_short() { PIPE_CLOSED } else { exit_code };
    let (ending, output) = failure.unwrap_or_else(|| {
        (
            if stranded > 0 { report::stranded(stranded) } else { Ending::Exit(exit_code) },
            world.output.captured(),
        )
    });
    let guide = guide.or_else(|| world.decisions().take_guide());
    Outcome { ending, output, stats, samples, guide }
}
