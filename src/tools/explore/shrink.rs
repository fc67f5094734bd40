//! Makes a failing schedule short: as few preemptions as can be found, then as few other departures.

use std::time::{Duration, Instant};

use super::script::{Departure, Follower, Recorder, Script};
use crate::tools::trial::{Failure, Trial, Verdict};
use crate::world::Guide;

/// Only a large test comes near it.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Shrunk {
    pub script: Script,
    pub preemptions: u32,
    failure: Failure,
}

impl Shrunk {
    /// `None` if the run does not fail, or is too large to write down.
    fn record(trial: &mut Trial, seed: u64, guide: impl Guide) -> Option<Shrunk> {
        let (Verdict::Failed(failure), recorder) = trial.guided(seed, Recorder::new(guide)) else {
            return None;
        };
        Some(Shrunk { script: recorder.script, preemptions: recorder.preemptions, failure })
    }

    fn cost(&self) -> (u32, usize, u64) {
        (self.preemptions, self.script.departures.len(), self.script.turns)
    }
}

/// Shrinks the run that `guide` makes.
pub fn shrink(trial: &mut Trial, seed: u64, guide: impl Guide) -> Option<Shrunk> {
    let start = Instant::now();
    let mut best = Shrunk::record(trial, seed, guide)?;
    loop {
        let before = best.cost();
        for (at, edit) in edits(best.script.departures.len()) {
            if start.elapsed() > PATIENCE {
                return Some(best);
            }
            let Some(follower) = edit.apply(&best.script.departures, at) else { continue };
            match Shrunk::record(trial, seed, follower) {
                Some(found) if found.cost() < best.cost() && found.failure.is_like(&best.failure) => {
                    best = found
                }
                _ => {}
            }
        }
        if best.cost() == before {
            return Some(best);
        }
    }
}

/// A change to the departure at an index.
#[derive(Clone, Copy)]
enum Edit {
    /// Leaves out so many. Leaving out two neighbours joins two turns of one thread.
    Cut(usize),
    /// Makes it when its thread next waits, which is no preemption.
    Postpone,
    /// Makes it go where one so much later went, and leaves that one out.
    Skip(usize),
    /// Leaves out both it and one so much later, such as a switch away from a thread and the switch back.
    Pair(usize),
}

/// Large cuts first, and from the end, where an edit disturbs least.
fn edits(length: usize) -> impl Iterator<Item = (usize, Edit)> {
    let counts = std::iter::successors(Some(length), |&count| (count > 1).then(|| count.div_ceil(2)));
    let cuts = counts.flat_map(move |count| {
        let stride = if count > 4 { count } else { 1 };
        (0..length).step_by(stride).rev().map(move |at| (at, Edit::Cut(count)))
    });
    let small = || (1..=8).flat_map(|later| [Edit::Skip(later), Edit::Pair(later)]).chain([Edit::Postpone]);
    cuts.chain((0..length).rev().flat_map(move |at| small().map(move |edit| (at, edit))))
}

impl Edit {
    /// `None` if the script has become too short for it.
    fn apply(self, departures: &[Departure], at: usize) -> Option<Follower> {
        let mut edited = departures.to_vec();
        let first = *departures.get(at)?;
        match self {
            Edit::Cut(count) => drop(edited.drain(at..departures.len().min(at + count))),
            Edit::Postpone => {
                edited.remove(at);
                return Some(Follower::new(&edited).postponing(first));
            }
            Edit::Skip(later) => {
                edited[at].to = departures.get(at + later)?.to;
                edited.remove(at + later);
            }
            Edit::Pair(later) => {
                let second = *departures.get(at + later)?;
                edited.retain(|&one| one != first && one != second);
            }
        }
        Some(Follower::new(&edited))
    }
}
