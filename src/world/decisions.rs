//! The one source of every choice that a seeded run makes: a seed, or a [`Guide`] that searches or replays.
//!
//! The order of threads, the simulation and the program's own `Rand` draw from separate streams of the seed, so that
//! changing one leaves the others alone.

use std::any::Any;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// A switch between threads, before the next is picked.
pub struct Turn<'a> {
    /// The ids of the threads that could run, in a deterministic order.
    pub runnable: &'a [u64],
    /// The thread that just ran, if it could go on.
    pub previous: Option<u64>,
    /// Its step ended in a vain poll or a yield.
    pub vain: bool,
    /// A passed deadline dictates the pick, and `runnable` holds that thread alone.
    pub forced: bool,
    /// With early timeouts, the waiting thread whose deadline is earliest.
    pub timeout: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// An index into [`Turn::runnable`].
    Run(usize),
    /// Moves the clock to the deadline of [`Turn::timeout`], and runs that thread.
    Timeout,
    /// Ends the run without a report.
    Abandon,
}

/// Something through which one thread's step can affect another's. Ids come from counters, never from addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Chan(u64),
    /// A channel's queue of senders, which commutes with its receivers.
    Sending(u64),
    Receiving(u64),
    Thread(u64),
    Nursery(u64),
    ThreadIds,
    Cancellation,
    Clock,
    Output,
    /// The simulated network, disks and randomness.
    World,
}

/// What the simulation draws a number for. For each, 0 is the most ordinary outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Draw {
    /// How long a packet is on its way, beyond the least.
    Latency,
    /// Whether, and by how much, a read or write is cut short.
    Short,
    /// Whether a call fails under `fail_io`.
    Fault,
    /// How many unsynced bytes a crash loses.
    Loss,
    /// Only says that the program has used the seed itself; the answer is ignored.
    Program,
}

/// A strategy that makes the decisions of one run.
pub trait Guide: Any + Send {
    /// Asked at every switch, even when only one thread can run.
    fn pick(&mut self, turn: &Turn<'_>) -> Pick;

    /// The running thread read or changed `object`.
    fn touch(&mut self, object: Object, write: bool);

    /// The running thread spawned or woke `thread`.
    fn woke(&mut self, thread: u64);

    fn clock_jumped(&mut self);

    /// A number below `bound`, which is at least 2, or `None` to leave it to the seed.
    fn draw(&mut self, _what: Draw, _bound: u64) -> Option<u64> {
        None
    }
}

#[derive(Clone, Copy)]
enum Stream {
    Threads,
    Simulation,
    Program,
}

/// See the module's description.
#[derive(Default)]
pub struct Decisions {
    seed: u64,
    /// Each is set up at its first draw, since most short tests need one at most.
    streams: [Option<Box<ChaCha8Rng>>; 3],
    guide: Option<Box<dyn Guide>>,
}

impl Decisions {
    /// Uniform choices drawn from `seed`.
    pub fn seeded(seed: u64) -> Decisions {
        Decisions { seed, ..Decisions::default() }
    }

    /// The choices that `guide` makes, and the rest from `seed`.
    pub fn guided(seed: u64, guide: Box<dyn Guide>) -> Decisions {
        Decisions { guide: Some(guide), ..Decisions::seeded(seed) }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The seed, for a program whose outcome may then depend on it.
    pub fn reveal_seed(&mut self) -> u64 {
        self.guide().and_then(|guide| guide.draw(Draw::Program, 2));
        self.seed
    }

    pub fn guide(&mut self) -> Option<&mut dyn Guide> {
        self.guide.as_deref_mut()
    }

    /// Gives back the guide, which coerces to `Box<dyn Any>`.
    pub fn take_guide(&mut self) -> Option<Box<dyn Guide>> {
        self.guide.take()
    }

    /// Without a guide, which of `runnable` threads runs next.
    pub fn thread(&mut self, runnable: usize) -> usize {
        self.below(Stream::Threads, runnable as u64) as usize
    }

    /// A number below `bound`, or 0, for the simulation.
    pub(super) fn draw(&mut self, what: Draw, bound: u64) -> u64 {
        let guided = self.guide().filter(|_| bound > 1).and_then(|guide| guide.draw(what, bound));
        guided.unwrap_or_else(|| self.below(Stream::Simulation, bound))
    }

    /// Random bytes for the program.
    pub(super) fn fill(&mut self, bytes: &mut [u8]) {
        self.reveal_seed();
        self.stream(Stream::Program).fill_bytes(bytes);
    }

    /// Scales by hand, because a seed must give the same trace with every version of every library.
    fn below(&mut self, stream: Stream, bound: u64) -> u64 {
        if bound < 2 {
            0
        } else {
            ((u128::from(self.stream(stream).next_u64()) * u128::from(bound)) >> 64) as u64
        }
    }

    fn stream(&mut self, stream: Stream) -> &mut ChaCha8Rng {
        self.streams[stream as usize].get_or_insert_with(|| {
            let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
            rng.set_stream(stream as u64);
            Box::new(rng)
        })
    }
}
