//! Random schedules. The seed picks the strategy too, since each is blind to bugs that another finds at once.
//!
//! Tokens may store just a seed, so what a seed means may change only with the token's version.

use crate::world::{Decisions, Guide, Object, Pick, Turn};

/// Priorities come in two bands: as drawn, and lowered at a change point.
const BAND: u64 = 1 << 40;
/// With more threads than this, a scan at each switch would cost more than priorities gain.
const MOST_RANKED: usize = 256;

enum Strategy {
    Uniform,
    /// Leaves the running thread once in so many turns, and so preempts a few times at any depth.
    Sticky {
        one_in: u64,
    },
    /// PCT (Burckhardt and others, 2010): the highest priority runs, and drops at a few turns.
    Priorities {
        changes: Vec<u64>,
    },
    /// Each step has a priority of its own, so a thread that draws a low one is held back for long.
    Delays,
}

pub struct Random {
    dice: Decisions,
    strategy: Strategy,
    /// By thread; 0 until drawn.
    priorities: Vec<u64>,
    /// The turns so far that offered a choice.
    choices: u64,
    /// After this many it is uniform, because priorities can starve a thread that others wait for.
    unfair_choices: u64,
    timeout_one_in: u64,
}

impl Random {
    /// `length` is about how many choices a run has.
    pub fn new(seed: u64, length: u64) -> Random {
        let mut dice = Decisions::seeded(seed);
        let mut below = |bound: u64| dice.thread(bound as usize) as u64;
        // Other schedules are often longer than the one that was measured.
        let reach = length + length / 4 + 2;
        let strategy = match seed % 8 {
            0 => Strategy::Uniform,
            1 | 5 => Strategy::Sticky { one_in: 2 + below(reach / 2) },
            3 => Strategy::Delays,
            _ => Strategy::Priorities { changes: (0..below(6)).map(|_| below(reach)).collect() },
        };
        Random {
            strategy,
            priorities: Vec::new(),
            choices: 0,
            unfair_choices: 4 * length + 1000,
            timeout_one_in: 2 + below(reach),
            dice,
        }
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.dice.thread(bound as usize) as u64
    }

    fn priority(&mut self, thread: u64) -> &mut u64 {
        let thread = thread as usize;
        if self.priorities.len() <= thread {
            self.priorities.resize(thread + 1, 0);
        }
        if self.priorities[thread] == 0 {
            self.priorities[thread] = BAND + self.below(BAND);
        }
        &mut self.priorities[thread]
    }

    fn highest(&mut self, turn: &Turn) -> usize {
        (0..turn.runnable.len()).max_by_key(|&index| *self.priority(turn.runnable[index])).unwrap_or(0)
    }

    /// `None` leaves it to an even draw.
    fn favourite(&mut self, turn: &Turn) -> Option<usize> {
        if self.choices > self.unfair_choices || turn.runnable.len() > MOST_RANKED {
            return None;
        }
        match &self.strategy {
            Strategy::Uniform => None,
            &Strategy::Sticky { one_in } => {
                let previous = turn.previous.filter(|_| self.below(one_in) > 0)?;
                turn.runnable.iter().position(|&thread| thread == previous)
            }
            Strategy::Priorities { changes } => {
                if changes.contains(&self.choices) {
                    let leader = turn.runnable[self.highest(turn)];
                    *self.priority(leader) = 1 + self.below(BAND - 1);
                }
                Some(self.highest(turn))
            }
            Strategy::Delays => {
                let index = self.highest(turn);
                *self.priority(turn.runnable[index]) = 0;
                Some(index)
            }
        }
    }
}

impl Guide for Random {
    fn pick(&mut self, turn: &Turn) -> Pick {
        if turn.timeout.is_some() && self.below(self.timeout_one_in) == 0 {
            return Pick::Timeout;
        }
        if turn.runnable.len() == 1 {
            return Pick::Run(0);
        }
        let index = self.favourite(turn).unwrap_or_else(|| self.dice.thread(turn.runnable.len()));
        self.choices += 1;
        Pick::Run(index)
    }

    fn touch(&mut self, _: Object, _: bool) {}
    fn woke(&mut self, _: u64) {}
    fn clock_jumped(&mut self) {}
}
