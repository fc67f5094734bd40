//! The one source of every choice that a seeded run makes: a seed, a recorded list, or a search.
//!
//! A choice with one option is no decision: it is not drawn, recorded or shown to a search.

use std::any::Any;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// What a number is drawn for. For each, 0 is the most ordinary outcome, so a search may shrink towards it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Draw {
    /// Whether a bounded wait expires although others could still run.
    EarlyTimeout,
    /// How long a packet is on its way, beyond the least.
    Latency,
    /// Whether, and by how much, a read or write is cut short.
    Short,
    /// Whether a call fails under `fail_io`.
    Fault,
    /// How many unsynced bytes a crash loses.
    Loss,
}

/// The threads that could run next.
#[derive(Clone, Copy)]
pub struct Runnable<'a> {
    pub len: usize,
    /// The id of the thread at each index below `len`.
    pub id: &'a dyn Fn(usize) -> u64,
    /// The index of the thread that ran last, if it could go on.
    pub current: Option<usize>,
}

/// A strategy that makes the decisions of one run.
pub trait Search: Any + Send {
    /// The index of the thread to run. Unlike a draw, this is asked even when there is only one.
    fn thread(&mut self, runnable: Runnable<'_>) -> usize;

    /// A number below `bound`, which is at least 2.
    fn draw(&mut self, what: Draw, bound: u64) -> u64;

    /// The running thread used `object`. Steps that touch no common object commute.
    fn touch(&mut self, _object: u64) {}
}

enum Source {
    Seed(Box<ChaCha8Rng>),
    List { rest: std::vec::IntoIter<u64>, fits: bool },
    Search(Box<dyn Search>),
}

/// See the module's description.
pub struct Decisions {
    seed: u64,
    source: Source,
    record: Option<Vec<u64>>,
}

impl Default for Decisions {
    fn default() -> Decisions {
        Decisions::seeded(0)
    }
}

impl Decisions {
    /// The object that stands for the whole simulated network and disk in [`Search::touch`].
    pub const WORLD: u64 = u64::MAX;

    /// Uniform choices drawn from `seed`.
    pub fn seeded(seed: u64) -> Decisions {
        Decisions { seed, source: Source::Seed(Box::new(ChaCha8Rng::seed_from_u64(seed))), record: None }
    }

    /// The choices of an earlier run. `seed` still feeds the program's own `Rand`.
    pub fn replaying(seed: u64, choices: Vec<u64>) -> Decisions {
        Decisions { seed, source: Source::List { rest: choices.into_iter(), fits: true }, record: None }
    }

    /// The choices that `search` makes. `seed` still feeds the program's own `Rand`.
    pub fn searching(seed: u64, search: Box<dyn Search>) -> Decisions {
        Decisions { seed, source: Source::Search(search), record: None }
    }

    /// Keeps the choices made, for [`Decisions::replaying`].
    pub fn recording(self) -> Decisions {
        Decisions { record: Some(Vec::new()), ..self }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn recorded(&self) -> &[u64] {
        self.record.as_deref().unwrap_or_default()
    }

    /// False once a replayed list has run out or held a choice that was not on offer; 0 is chosen in its place.
    pub fn fits(&self) -> bool {
        !matches!(self.source, Source::List { fits: false, .. })
    }

    /// Whether anyone listens to [`Decisions::touch`].
    pub fn is_search(&self) -> bool {
        matches!(self.source, Source::Search(_))
    }

    /// Gives back the search, which coerces to `Box<dyn Any>`.
    pub fn into_search(self) -> Option<Box<dyn Search>> {
        match self.source {
            Source::Search(search) => Some(search),
            _ => None,
        }
    }

    /// The index of the thread that runs next.
    pub fn thread(&mut self, runnable: Runnable<'_>) -> usize {
        self.decide(runnable.len as u64, |search| search.thread(runnable) as u64) as usize
    }

    /// A number below `bound`, or 0.
    pub fn draw(&mut self, what: Draw, bound: u64) -> u64 {
        if bound < 2 { 0 } else { self.decide(bound, |search| search.draw(what, bound)) }
    }

    /// Tells a search that the running thread used `object`.
    pub fn touch(&mut self, object: u64) {
        if let Source::Search(search) = &mut self.source {
            search.touch(object);
        }
    }

    fn decide(&mut self, bound: u64, ask: impl FnOnce(&mut dyn Search) -> u64) -> u64 {
        let choice = match &mut self.source {
            Source::Search(search) => ask(search.as_mut()),
            _ if bound < 2 => 0,
            // Spelled out, because a seed must give the same trace with every version of every library.
            Source::Seed(rng) => ((u128::from(rng.next_u64()) * u128::from(bound)) >> 64) as u64,
            Source::List { rest, fits } => {
                rest.next().filter(|&choice| choice < bound).unwrap_or_else(|| {
                    *fits = false;
                    0
                })
            }
        };
        if let (Some(record), 2..) = (&mut self.record, bound) {
            record.push(choice);
        }
        choice
    }
}
