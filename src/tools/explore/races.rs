//! Which steps of a run could have gone the other way round, and made a difference.
//!
//! A step is what a thread does between two switches. One happens before another if a chain of
//! program order, wake-ups and conflicts leads from it to the other. A race is a conflict that no
//! other chain explains.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::world::Object;

/// A bit for each thread.
pub type Threads = u128;

pub fn members(mut set: Threads) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

/// What a step touched.
#[derive(Clone, Default)]
pub struct Footprint {
    /// It conflicts with every other step.
    pub everything: bool,
    /// Each object once, and whether it was written.
    touches: SmallVec<(Object, bool), 3>,
}

impl Footprint {
    pub fn add(&mut self, object: Object, write: bool) {
        match self.touches.iter_mut().find(|(known, _)| *known == object) {
            Some((_, written)) => *written |= write,
            None => self.touches.push((object, write)),
        }
    }

    pub fn conflicts_with(&self, other: &Footprint) -> bool {
        let clashes = |&(object, write): &(Object, bool)| {
            other.touches.iter().any(|&(theirs, they_write)| theirs == object && (write || they_write))
        };
        self.everything || other.everything || self.touches.iter().any(clashes)
    }
}

#[derive(Default)]
pub struct Step {
    pub thread: usize,
    pub footprint: Footprint,
    pub woke: Threads,
    /// The last step of a thread that it joined without waiting.
    pub joined: Option<usize>,
    /// The clock jumped first because every thread waited, so no earlier step can come after it.
    pub after_idling: bool,
}

/// To reverse a race, run one of `openers` in place of step `first`.
pub struct Race {
    pub first: usize,
    pub openers: Threads,
}

/// Who last wrote an object, and who has read it since.
#[derive(Default)]
struct Uses {
    writer: Option<usize>,
    readers: SmallVec<usize, 4>,
}

/// Vector clocks: for each step and thread, one past the thread's latest step that is, or happens before, that step.
struct Clocks {
    width: usize,
    times: Vec<u32>,
}

impl Clocks {
    fn of(&self, step: usize) -> &[u32] {
        &self.times[step * self.width..][..self.width]
    }

    fn order(&mut self, before: usize, after: usize) {
        let (earlier, later) = self.times.split_at_mut(after * self.width);
        for (time, other) in later.iter_mut().zip(&earlier[before * self.width..][..self.width]) {
            *time = (*time).max(*other);
        }
    }

    fn are_ordered(&self, steps: &[Step], before: usize, after: usize) -> bool {
        self.of(after)[steps[before].thread] as usize > before
    }

    /// The threads that could begin a run in which `second` comes before `first`.
    fn openers(&self, steps: &[Step], first: usize, second: usize) -> Threads {
        let mut movable: SmallVec<usize, 8> = SmallVec::new();
        let (mut seen, mut openers): (Threads, Threads) = (0, 0);
        for step in first + 1..=second {
            let bit = 1 << steps[step].thread;
            if seen & bit == 0 && (step == second || !self.are_ordered(steps, first, step)) {
                if !movable.iter().any(|&earlier| self.are_ordered(steps, earlier, step)) {
                    openers |= bit;
                }
                movable.push(step);
                seen |= bit;
            }
        }
        openers
    }
}

/// The races whose second step is at `from` or later.
pub fn races(steps: &[Step], from: usize) -> Vec<Race> {
    let width = steps.iter().map(|step| step.thread + 1).max().unwrap_or(0);
    let mut clocks = Clocks { width, times: vec![0; steps.len() * width] };
    let mut latest: Vec<Option<usize>> = vec![None; width];
    let mut wakers = latest.clone();
    let (mut before_idling, mut last_everything) = (None, None);
    let mut uses: FxHashMap<Object, Uses> = FxHashMap::default();
    let (mut rivals, mut races) = (Vec::new(), Vec::new());

    for (now, step) in steps.iter().enumerate() {
        if step.after_idling {
            // The step before the jump stands for all that came before it.
            latest
                .iter()
                .flatten()
                .filter(|&&cause| cause + 1 < now)
                .for_each(|&cause| clocks.order(cause, now - 1));
            before_idling = Some(now - 1);
        }
        for cause in [latest[step.thread], wakers[step.thread].take(), before_idling].into_iter().flatten() {
            clocks.order(cause, now);
        }

        rivals.extend(last_everything);
        if step.footprint.everything {
            rivals.extend(latest.iter().flatten());
            last_everything = Some(now);
        }
        for &(object, write) in &step.footprint.touches {
            let uses = uses.entry(object).or_default();
            rivals.extend(uses.writer);
            if write {
                rivals.extend(uses.readers.drain(..));
                uses.writer = Some(now);
            } else {
                uses.readers.push(now);
            }
        }
        // Latest first, so that a conflict which a later one explains is already ordered.
        rivals.sort_unstable_by(|a, b| b.cmp(a));
        rivals.retain(|&rival| {
            let is_race = !clocks.are_ordered(steps, rival, now);
            clocks.order(rival, now);
            is_race && now >= from
        });
        races
            .extend(rivals.drain(..).map(|first| Race { first, openers: clocks.openers(steps, first, now) }));

        clocks.times[now * width + step.thread] = now as u32 + 1;
        latest[step.thread] = Some(now);
        wakers[step.thread] = step.joined;
        members(step.woke).take_while(|&woken| woken < width).for_each(|woken| wakers[woken] = Some(now));
    }
    races
}
