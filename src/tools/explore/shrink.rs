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
        for edit in edits(best.script.departures.len()) {
            if start.elapsed() > PATIENCE {
                return Some(best);
            }
            let Some(departures) = edit.apply(&best.script.departures) else { continue };
            match Shrunk::record(trial, seed, Follower::new(&departures)) {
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

#[derive(Clone, Copy)]
enum Edit {
    /// Leaves out a run of departures. Leaving out two neighbours joins two turns of one thread.
    Cut { from: usize, count: usize },
    /// Leaves out a departure, and makes an earlier one go where it went.
    Skip { from: usize, over: usize },
    /// Leaves out a departure and a later one, such as a switch away from a thread and the switch back.
    Pair { from: usize, over: usize },
}

/// Large cuts first, and from the end, where an edit disturbs least.
fn edits(length: usize) -> impl Iterator<Item = Edit> {
    let counts = std::iter::successors(Some(length), |&count| (count > 1).then(|| count.div_ceil(2)));
    let cuts = counts.flat_map(move |count| {
        let stride = if count > 4 { count } else { 1 };
        (0..length).step_by(stride).rev().map(move |from| Edit::Cut { from, count })
    });
    let near = (0..length).rev().flat_map(|from| (1..=8).map(move |over| (from, over)));
    cuts.chain(near.flat_map(|(from, over)| [Edit::Skip { from, over }, Edit::Pair { from, over }]))
}

impl Edit {
    /// `None` if the script has become too short for it.
    fn apply(self, departures: &[Departure]) -> Option<Vec<Departure>> {
        let (Edit::Cut { from, .. } | Edit::Skip { from, .. } | Edit::Pair { from, .. }) = self;
        departures.get(from)?;
        let mut edited = departures.to_vec();
        match self {
            Edit::Cut { count, .. } => drop(edited.drain(from..departures.len().min(from + count))),
            Edit::Skip { over, .. } | Edit::Pair { over, .. } => {
                let later = departures.get(from + over)?;
                edited.remove(from + over);
                match self {
                    Edit::Skip { .. } => edited[from].to = later.to,
                    _ => drop(edited.remove(from)),
                }
            }
        }
        Some(edited)
    }
}
