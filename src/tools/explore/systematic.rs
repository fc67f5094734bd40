//! Every schedule that can make a difference, once: a depth-first search with source sets and sleep
//! sets (Abdulla, Aronis, Jonsson and Sagonas, 2014).
//!
//! Each run repeats the choices of the last up to one turn, and departs there. Afterwards its races
//! say which other threads are worth trying at which turns.

use super::races::{Footprint, Step, Threads, members, races};
use super::script::{Choice, Habit, picked};
use crate::tools::trial::Conditions;
use crate::world::{Draw, Guide, Object, Pick, Turn};

/// The last bit of a set of threads stands for an early timeout.
const TIMEOUT: usize = Threads::BITS as usize - 1;
/// A longer run has more schedules than any budget covers.
const MOST_STEPS: usize = 20_000;
/// A loop that retries after a timeout would otherwise have endlessly many schedules.
pub const MOST_EARLY_TIMEOUTS: u32 = 2;

/// Which steps count as conflicting.
#[derive(Clone, Copy)]
pub struct Rules {
    /// No reduction at all, to test the reduction against.
    pub all_conflict: bool,
    pub early_timeouts: bool,
    /// The order of prints matters only to a test that reads them back.
    pub prints_conflict: bool,
}

impl Rules {
    pub fn under(conditions: Conditions) -> Rules {
        Rules { all_conflict: false, early_timeouts: conditions.early_timeouts, prints_conflict: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Unfinished,
    /// Every schedule has been run.
    Covered,
    TooLarge,
}

/// A turn on the way to the current run.
struct Fork {
    offered: Threads,
    worth_trying: Threads,
    chosen: usize,
    /// Steps whose every consequence has been seen, here or at an earlier turn with no conflict since.
    asleep: Vec<(usize, Footprint)>,
}

impl Fork {
    fn sleepers(&self) -> Threads {
        self.asleep.iter().fold(0, |set, (thread, _)| set | 1 << thread)
    }
}

/// What one run has done so far. `steps[i]` follows from `forks[i]`.
#[derive(Default)]
struct Run {
    steps: Vec<Step>,
    /// Each thread that has ended, and in which step.
    last_steps: Vec<(usize, usize)>,
    habit: Habit,
    early_timeouts: u32,
    jumped: bool,
    /// Other threads could have run in place of the latest step.
    had_company: bool,
    read_output: bool,
    too_large: bool,
}

pub struct Systematic {
    rules: Rules,
    forks: Vec<Fork>,
    /// The fork at which this run departs from the last.
    departure: usize,
    run: Run,
    /// Whether any run drew from the seed, so that other seeds may behave otherwise.
    pub drew: bool,
}

impl Systematic {
    pub fn new(rules: Rules) -> Systematic {
        let start = Fork { offered: 1, worth_trying: 1, chosen: 0, asleep: Vec::new() };
        let run = Run { steps: vec![Step::default()], ..Run::default() };
        Systematic { rules, forks: vec![start], departure: 0, run, drew: false }
    }

    /// Makes ready to repeat the latest run.
    pub fn rewind(&mut self) {
        let mut steps = std::mem::take(&mut self.run.steps);
        steps.clear();
        steps.push(Step::default());
        self.run = Run { steps, ..Run::default() };
    }

    /// Learns from the run that has just ended, and makes ready for the next.
    pub fn advance(&mut self, was_abandoned: bool) -> Progress {
        if self.run.too_large {
            return Progress::TooLarge;
        }
        if self.run.read_output && !self.rules.prints_conflict {
            *self = Systematic::new(Rules { prints_conflict: true, ..self.rules });
            return Progress::Unfinished;
        }
        // A trap that the test expects takes their turn from all the others.
        self.step().footprint.everything |= self.run.had_company && !was_abandoned;
        self.note_races();

        while let Some((mut fork, step)) = self.forks.pop().zip(self.run.steps.pop()) {
            fork.asleep.push((fork.chosen, step.footprint));
            if let Some(next) = members(fork.worth_trying & !fork.sleepers()).next() {
                self.departure = self.forks.len();
                self.forks.push(Fork { chosen: next, ..fork });
                self.rewind();
                return Progress::Unfinished;
            }
        }
        Progress::Covered
    }

    fn note_races(&mut self) {
        // Such a step may stop other threads for good, and steps that never happen show no race.
        for (fork, step) in self.forks.iter_mut().zip(&self.run.steps).skip(self.departure) {
            if step.footprint.everything {
                fork.worth_trying = fork.offered;
            }
        }
        for race in races(&self.run.steps, self.departure) {
            let fork = &mut self.forks[race.first];
            if race.openers & (fork.worth_trying | fork.sleepers()) == 0 {
                let opener = members(race.openers & fork.offered).next();
                fork.worth_trying |= opener.map_or(fork.offered, |thread| 1 << thread);
            }
        }
    }

    fn step(&mut self) -> &mut Step {
        self.run.steps.last_mut().expect("a run starts with a step")
    }

    /// Completes the latest step with what the turn shows of it. Gives whether every thread then waited.
    fn end_step(&mut self, turn: &Turn) -> bool {
        let jumped = std::mem::take(&mut self.run.jumped);
        let idled = jumped && turn.previous.is_none() && !turn.vain && !self.run.had_company;
        // With early timeouts, the clock need not have waited for the others.
        let idled = idled && !self.rules.early_timeouts;
        // Otherwise time passed, or a deadline took the next turn, because of this step.
        let moved_time = !idled && (jumped || turn.forced);
        // A thread that polls in vain sits out until any other does something.
        self.step().footprint.everything |= self.rules.all_conflict || moved_time || turn.vain;
        idled
    }

    /// A join that need not wait wakes no one, yet what follows it comes after the other thread's end.
    fn end_or_join(&mut self, thread: usize) {
        if thread == self.step().thread {
            self.run.last_steps.push((thread, self.run.steps.len() - 1));
        } else {
            self.step().joined = self.run.last_steps.iter().find(|end| end.0 == thread).map(|end| end.1);
        }
    }

    fn offered(&self, turn: &Turn) -> Threads {
        let may_time_out = turn.timeout.is_some() && self.run.early_timeouts < MOST_EARLY_TIMEOUTS;
        turn.runnable.iter().fold(Threads::from(may_time_out) << TIMEOUT, |set, thread| set | 1 << thread)
    }

    /// `None` if all that is on offer leads where the search has been.
    fn fork(&self, turn: &Turn) -> Option<Fork> {
        let offered = self.offered(turn);
        let (latest, step) = self.forks.last().zip(self.run.steps.last())?;
        let asleep = latest.asleep.iter().filter(|(_, footprint)| !footprint.conflicts_with(&step.footprint));
        let mut fork = Fork { offered, worth_trying: 0, chosen: 0, asleep: asleep.cloned().collect() };
        let awake = offered & !fork.sleepers();
        let threads = members(awake & !(1 << TIMEOUT)).map(|thread| thread as u64);
        fork.chosen =
            self.run.habit.choose(turn, threads).map(|thread| thread as usize).or(members(awake).next())?;
        fork.worth_trying = if offered >> TIMEOUT == 1 { offered } else { 1 << fork.chosen };
        Some(fork)
    }
}

impl Guide for Systematic {
    fn pick(&mut self, turn: &Turn) -> Pick {
        let depth = self.run.steps.len();
        if self.run.too_large || depth == MOST_STEPS {
            self.run.too_large = true;
            return Pick::Abandon;
        }
        let after_idling = self.end_step(turn);
        if depth == self.forks.len() {
            let Some(fork) = self.fork(turn) else { return Pick::Abandon };
            self.forks.push(fork);
        }
        let chosen = self.forks[depth].chosen;
        let choice = if chosen == TIMEOUT { Choice::Timeout } else { Choice::Thread(chosen as u64) };
        let pick = choice.pick(turn).expect("the same choices lead to the same turn");
        let thread = picked(pick, turn).expect("a choice runs a thread");
        self.run.habit.note(thread);
        self.run.early_timeouts += u32::from(chosen == TIMEOUT);
        self.run.had_company = turn.runnable.len() > 1;
        self.run.steps.push(Step { thread: thread as usize, after_idling, ..Step::default() });
        self.step().footprint.everything = chosen == TIMEOUT;
        pick
    }

    fn touch(&mut self, object: Object, write: bool) {
        let Rules { early_timeouts, prints_conflict, .. } = self.rules;
        self.run.read_output |= object == Object::Output && write;
        if let (Object::Thread(thread), false) = (object, write) {
            self.end_or_join(thread as usize);
        }
        let footprint = &mut self.step().footprint;
        match object {
            // Any wait may have a deadline or be cancelled.
            Object::Clock | Object::Cancellation => footprint.everything |= write,
            Object::Sending(channel) | Object::Receiving(channel) => {
                footprint.add(object, write);
                // Parking and being handed a message ends as finding it queued does, unless the wait can end early.
                footprint.add(Object::Chan(channel), early_timeouts);
            }
            Object::Output => footprint.add(object, write || prints_conflict),
            _ => footprint.add(object, write),
        }
    }

    fn woke(&mut self, thread: u64) {
        if thread < TIMEOUT as u64 {
            self.step().woke |= 1 << thread;
        } else {
            self.run.too_large = true;
        }
    }

    fn clock_jumped(&mut self) {
        self.run.jumped = true;
    }

    fn draw(&mut self, _: Draw, _: u64) -> Option<u64> {
        self.drew = true;
        None
    }
}
