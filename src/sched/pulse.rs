//! The millisecond tick that makes running threads return to their workers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use crossbeam_utils::CachePadded;

use crate::world::{Time, memory};

pub const TICK: Time = 1_000_000;

/// The ticker outlasts short lulls, since waking it costs a worker a system call.
const QUIET_TICKS: u32 = 2;

/// A calm program is still interrupted this often, to flush its output.
const CALM_TICKS: u64 = 32;

type Interrupter = Box<dyn Fn() + Send + Sync>;

pub struct Pulse {
    /// One for each worker. It says that a tick is due.
    flags: Box<[Arc<CachePadded<AtomicBool>>]>,
    /// Each makes a worker's running thread stop at its next poll.
    interrupters: Box<[OnceLock<Interrupter>]>,
    /// The program has one thread and no deadline, so a tick has little to do.
    calm: AtomicBool,
    idle: AtomicBool,
    ended: AtomicBool,
    ticker: OnceLock<thread::Thread>,
}

impl Pulse {
    pub fn new(workers: usize) -> Pulse {
        let flags = (0..workers).map(|_| Arc::default()).collect();
        let interrupters = (0..workers).map(|_| OnceLock::new()).collect();
        Pulse {
            flags,
            interrupters,
            calm: AtomicBool::new(false),
            idle: AtomicBool::new(false),
            ended: AtomicBool::new(false),
            ticker: OnceLock::new(),
        }
    }

    pub fn flag(&self, worker: usize) -> Arc<CachePadded<AtomicBool>> {
        self.flags[worker].clone()
    }

    pub fn preempt_all(&self) {
        self.flags.iter().for_each(|flag| flag.store(true, Ordering::Release));
        self.interrupters.iter().filter_map(OnceLock::get).for_each(|interrupt| interrupt());
    }

    pub fn set_interrupter(&self, worker: usize, interrupt: Interrupter) {
        self.interrupters[worker].get_or_init(|| interrupt);
    }

    pub fn set_calm(&self, calm: bool) {
        self.calm.store(calm, Ordering::Relaxed);
    }

    /// Starts the OS thread that ticks until [`Pulse::end`].
    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        let pulse = self.clone();
        let ticker = thread::Builder::new().name("kola-ticker".into()).spawn(move || pulse.beat())?;
        self.ticker.get_or_init(|| ticker.thread().clone());
        Ok(())
    }

    fn beat(&self) {
        let (mut ticks, mut quiet) = (0u64, 0);
        while !self.ended.load(Ordering::Acquire) {
            thread::sleep(Duration::from_nanos(TICK));
            memory::restore_reserve();
            if self.idle.load(Ordering::Acquire) {
                quiet += 1;
            } else {
                quiet = 0;
                ticks += 1;
                if !self.calm.load(Ordering::Relaxed) || ticks.is_multiple_of(CALM_TICKS) {
                    self.preempt_all();
                }
            }
            while quiet >= QUIET_TICKS && self.idle.load(Ordering::Acquire) {
                thread::park();
            }
        }
    }

    /// Every worker is about to wait.
    pub fn rest(&self) {
        self.idle.store(true, Ordering::Release);
    }

    pub fn resume(&self) {
        self.idle.store(false, Ordering::Release);
        if let Some(ticker) = self.ticker.get() {
            ticker.unpark();
        }
    }

    pub fn end(&self) {
        self.ended.store(true, Ordering::Release);
        self.resume();
    }
}
