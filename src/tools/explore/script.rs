//! A schedule written down: the few places where it departs from a plain, fair order.
//!
//! Tokens store scripts, so [`Habit`] may change only with the token's version.

use rustc_hash::FxHashMap;

use crate::world::{Guide, Object, Pick, Turn};

/// Steps that a thread takes in a row before [`Habit`] moves on, so that it starves no one.
const QUANTUM: u32 = 64;
/// Longer or wider runs are not written down, since each switch costs memory and a scan of the threads.
const MOST_TURNS: u64 = 200_000;
const MOST_RUNNABLE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Thread(u64),
    /// The earliest deadline passes, though other threads could run.
    Timeout,
}

impl Choice {
    /// `None` if the turn does not offer it.
    pub fn pick(self, turn: &Turn) -> Option<Pick> {
        match self {
            Choice::Thread(thread) => turn.runnable.iter().position(|&id| id == thread).map(Pick::Run),
            Choice::Timeout => turn.timeout.map(|_| Pick::Timeout),
        }
    }
}

/// The plain order: a thread runs until it waits or polls in vain, and then the next by id does.
#[derive(Default)]
pub struct Habit {
    last: u64,
    streak: u32,
    /// By thread.
    steps: Vec<u32>,
}

impl Habit {
    pub fn choose(&self, turn: &Turn, among: impl Iterator<Item = u64>) -> Option<u64> {
        let stays = !turn.vain && self.streak < QUANTUM;
        let first = self.last + u64::from(!stays);
        among.min_by_key(|thread| thread.wrapping_sub(first))
    }

    fn usual(&self, turn: &Turn) -> Choice {
        Choice::Thread(self.choose(turn, turn.runnable.iter().copied()).expect("a turn offers a thread"))
    }

    pub fn note(&mut self, thread: u64) {
        self.streak = if thread == self.last { self.streak + 1 } else { 1 };
        self.last = thread;
        if self.steps.len() <= thread as usize {
            self.steps.resize(thread as usize + 1, 0);
        }
        self.steps[thread as usize] += 1;
    }

    fn moment(&self) -> Moment {
        Moment { thread: self.last, steps: self.steps.get(self.last as usize).copied().unwrap_or(0) }
    }
}

/// The thread that a pick runs.
pub fn picked(pick: Pick, turn: &Turn) -> Option<u64> {
    match pick {
        Pick::Run(index) => Some(turn.runnable[index]),
        Pick::Timeout => turn.timeout,
        Pick::Abandon => None,
    }
}

/// Just after a thread's nth step. Unlike a count of all switches, it keeps its meaning when others are reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Moment {
    pub thread: u64,
    pub steps: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Departure {
    pub at: Moment,
    pub to: Choice,
}

/// Follows a script, passing over the departures that cannot be made.
#[derive(Default)]
pub struct Follower {
    habit: Habit,
    departures: FxHashMap<Moment, Choice>,
    /// One more, to be made the first time that its thread waits from then on.
    postponed: Option<Departure>,
}

impl Follower {
    pub fn new(departures: &[Departure]) -> Follower {
        Follower {
            departures: departures.iter().map(|one| (one.at, one.to)).collect(),
            ..Follower::default()
        }
    }

    pub fn postponing(self, departure: Departure) -> Follower {
        Follower { postponed: Some(departure), ..self }
    }
}

impl Guide for Follower {
    fn pick(&mut self, turn: &Turn) -> Pick {
        let now = self.habit.moment();
        let is_due = |at: Moment| turn.previous.is_none() && at.thread == now.thread && at.steps <= now.steps;
        let postponed = self.postponed.take_if(|one| is_due(one.at)).map(|one| one.to);
        let scripted = postponed.or(self.departures.get(&now).copied()).and_then(|choice| choice.pick(turn));
        let pick =
            scripted.or_else(|| self.habit.usual(turn).pick(turn)).expect("the usual thread is runnable");
        self.habit.note(picked(pick, turn).expect("a script never abandons"));
        pick
    }

    fn touch(&mut self, _: Object, _: bool) {}
    fn woke(&mut self, _: u64) {}
    fn clock_jumped(&mut self) {}
}

/// A run as it happened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    pub departures: Vec<Departure>,
    pub turns: u64,
    /// Of the threads picked, to tell whether a replay went the same way.
    pub digest: u16,
}

/// Writes down what another guide picks.
pub struct Recorder<G> {
    guide: G,
    habit: Habit,
    /// How many turns to write down. The run goes on after them.
    wanted_turns: u64,
    pub script: Script,
    /// Switches away from a thread that had more to do, and early timeouts.
    pub preemptions: u32,
    /// Turns with more than one thread to pick from.
    pub real_choices: u64,
}

impl<G: Guide> Recorder<G> {
    /// Abandons a run that is too large to write down.
    pub fn new(guide: G) -> Recorder<G> {
        Recorder::of_first(u64::MAX, guide)
    }

    pub fn of_first(wanted_turns: u64, guide: G) -> Recorder<G> {
        let (habit, script) = Default::default();
        Recorder { guide, habit, wanted_turns, script, preemptions: 0, real_choices: 0 }
    }
}

impl<G: Guide> Guide for Recorder<G> {
    fn pick(&mut self, turn: &Turn) -> Pick {
        let pick = self.guide.pick(turn);
        let Some(thread) = picked(pick, turn).filter(|_| self.script.turns < self.wanted_turns) else {
            return pick;
        };
        if self.script.turns == MOST_TURNS || turn.runnable.len() > MOST_RUNNABLE {
            return Pick::Abandon;
        }
        let choice = if pick == Pick::Timeout { Choice::Timeout } else { Choice::Thread(thread) };
        if choice != self.habit.usual(turn) {
            self.script.departures.push(Departure { at: self.habit.moment(), to: choice });
            let had_more_to_do = turn.previous.is_some_and(|previous| previous != thread) && !turn.vain;
            self.preemptions += u32::from(had_more_to_do || choice == Choice::Timeout);
        }
        self.real_choices += u64::from(turn.runnable.len() > 1 || turn.timeout.is_some());
        self.script.turns += 1;
        self.script.digest = fold(self.script.digest, thread);
        self.habit.note(thread);
        pick
    }

    fn touch(&mut self, object: Object, write: bool) {
        self.guide.touch(object, write);
    }

    fn woke(&mut self, thread: u64) {
        self.guide.woke(thread);
    }

    fn clock_jumped(&mut self) {
        self.guide.clock_jumped();
    }
}

/// One round of a hash that, being stored in tokens, must not vary with a library's version.
pub fn fold(digest: u16, word: u64) -> u16 {
    (((u64::from(digest) << 32) ^ word ^ 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}
