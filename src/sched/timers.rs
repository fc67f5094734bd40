//! One worker's deadlines.
//!
//! Almost no timeout fires, so ending a wait leaves its entry alone, and a thread's next wait reuses an entry that is due
//! no later than it needs. An entry is checked against its thread when it reaches the front, and all are when their number
//! has doubled.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::lock::{Access, Lock};
use super::scope::Block;
use super::slab::Ref;
use super::sync::AtomicU64;
use super::thread::Thread;
use super::worker::Worker;
use crate::world::{NEVER, Time};

/// The span of a bucket. With 100,000 sleepers, a binary heap spent a third of the run on its cache misses.
const BUCKET: Time = 1 << 18;

/// How far ahead of the timer being fired its threads are fetched from memory.
const LOOK_AHEAD: usize = 8;

/// Fewer entries than this are not worth sifting.
const FEW: usize = 64;

#[derive(Clone, Copy)]
enum Target {
    Thread(Ref<Thread>),
    Block(Block),
}

#[derive(Clone, Copy)]
struct Entry {
    due: Time,
    /// The id of the thread that set it, which orders equal deadlines.
    thread: u64,
    target: Target,
}

impl Entry {
    /// When the entry is really due, if ever. If that is `now` at the latest, this also claims the thread's wait.
    #[inline]
    fn verify(&self, now: Option<Time>, access: Access) -> Option<Time> {
        let thread = match self.target {
            Target::Thread(thread) => thread,
            Target::Block(block) => return (block.is_open() && !block.scope.is_marked()).then_some(self.due),
        };
        let wait = &thread.wait;
        let locked = wait.lock.lock(access);
        if wait.armed.get() != self.due || thread.id() != self.thread {
            return None;
        }
        let deadline = if wait.open.get() { wait.deadline.get() } else { NEVER };
        wait.armed.set(deadline);
        if deadline == self.due && now.is_some_and(|now| deadline <= now) {
            wait.armed.set(NEVER);
            wait.cut_short(&locked);
        }
        (deadline != NEVER).then_some(deadline)
    }
}

/// The entries due within one short span of time, which are put in order only when it is the earliest.
#[derive(Default)]
struct Bucket {
    /// Once sorted, the earliest is last.
    entries: SmallVec<Entry, 1>,
    sorted: bool,
}

#[derive(Default)]
struct Entries {
    buckets: BTreeMap<Time, Bucket>,
    len: usize,
    live_at_last_sift: usize,
}

impl Entries {
    #[inline]
    fn push(&mut self, entry: Entry) {
        let bucket = self.buckets.entry(entry.due / BUCKET).or_default();
        bucket.entries.push(entry);
        bucket.sorted = false;
        self.len += 1;
    }

    #[cold]
    fn sift(&mut self, access: Access) {
        let Entries { buckets, .. } = std::mem::take(self);
        for entry in buckets.into_values().flat_map(|bucket| bucket.entries) {
            if let Some(due) = entry.verify(None, access) {
                self.push(Entry { due, ..entry });
            }
        }
        self.live_at_last_sift = self.len;
    }

    /// No entry is due before this.
    fn earliest(&self) -> Time {
        self.buckets.first_key_value().map_or(NEVER, |(&index, bucket)| match bucket.entries.last() {
            Some(entry) if bucket.sorted => entry.due,
            _ => index * BUCKET,
        })
    }

    /// Shows `wants_more` the entries that are really due by `limit`, earliest first, for as long as it says so. With
    /// `fire`, each is removed and its wait is claimed; without, only the first is shown. Unless the order must be `exact`, a
    /// bucket that is wholly due goes in the order that it was filled.
    #[inline(always)]
    fn visit_due(
        &mut self,
        limit: Time,
        fire: bool,
        exact: bool,
        access: Access,
        mut wants_more: impl FnMut(Entry) -> bool,
    ) {
        let mut go_on = true;
        while go_on
            && let Some(mut first) = self.buckets.first_entry().filter(|first| *first.key() <= limit / BUCKET)
        {
            let in_any_order = !exact && *first.key() < limit / BUCKET;
            let Bucket { entries, sorted } = first.get_mut();
            if !std::mem::replace(sorted, true) {
                if in_any_order {
                    entries.reverse();
                } else {
                    entries.sort_by_key(|entry| Reverse((entry.due, entry.thread)));
                }
            }
            let mut postponed = None;
            while go_on
                && postponed.is_none()
                && let Some(&entry) = entries.last()
            {
                if entry.due > limit {
                    return;
                }
                if let Some(&Entry { target: Target::Thread(soon), .. }) = entries.iter().nth_back(LOOK_AHEAD)
                {
                    soon.prefetch();
                }
                match entry.verify(fire.then_some(limit), access) {
                    Some(due) if due == entry.due && !fire => {
                        wants_more(entry);
                        return;
                    }
                    Some(due) if due == entry.due => go_on = wants_more(entry),
                    due => postponed = due.map(|due| Entry { due, ..entry }),
                }
                entries.pop();
                self.len -= 1;
            }
            if entries.is_empty() {
                first.remove();
            }
            postponed.into_iter().for_each(|entry| self.push(entry));
        }
    }
}

pub struct Timers {
    entries: Lock<Entries>,
    /// No entry is due before this.
    earliest: AtomicU64,
}

impl Default for Timers {
    fn default() -> Self {
        Timers { entries: Lock::default(), earliest: AtomicU64::new(NEVER) }
    }
}

impl Timers {
    #[inline]
    pub fn earliest(&self) -> Time {
        self.earliest.load(Relaxed)
    }

    #[inline]
    fn change<T>(&self, access: Access, change: impl FnOnce(&mut Entries) -> T) -> T {
        let mut entries = self.entries.lock(access);
        let result = change(&mut entries);
        self.earliest.store(entries.earliest(), Relaxed);
        result
    }
}

impl Worker {
    pub(super) fn arm_thread(&mut self, thread: Ref<Thread>, id: u64, due: Time) {
        self.arm(Entry { due, thread: id, target: Target::Thread(thread) });
    }

    pub(super) fn arm_block(&mut self, block: Block, due: Time) {
        self.arm(Entry { due, thread: self.current.id(), target: Target::Block(block) });
    }

    #[inline(always)]
    fn arm(&mut self, entry: Entry) {
        let timers = &self.shared.timers[self.index];
        let mut entries = timers.entries.lock(self.access);
        if entries.len >= 2 * entries.live_at_last_sift + FEW {
            entries.sift(self.access);
        }
        entries.push(entry);
        timers.earliest.store(timers.earliest().min(entry.due), Relaxed);
    }

    /// Fires up to `most` of one worker's timers that are due by `now`, in order, and tells whether there were any.
    pub(super) fn fire_timers_of(&mut self, worker: usize, now: Time, most: usize) -> bool {
        let timers = &self.shared.timers[worker];
        if timers.earliest() > now {
            return false;
        }
        let exact = self.world().is_simulated();
        let mut due = SmallVec::<Target, 64>::new();
        timers.change(self.access, |entries| {
            entries.visit_due(now, true, exact, self.access, |entry| {
                due.push(entry.target);
                due.len() < most
            });
        });
        for &target in &due {
            match target {
                Target::Thread(thread) => self.timed_out(thread),
                Target::Block(block) => self.cancel_block(block, None),
            }
        }
        !due.is_empty()
    }

    /// The earliest deadline that still matters on any worker, and the id of the thread that set it.
    pub(super) fn next_deadline(&self) -> Option<(Time, u64)> {
        let mut earliest = None;
        for timers in self.shared.timers.iter().filter(|timers| timers.earliest() != NEVER) {
            timers.change(self.access, |entries| {
                entries.visit_due(NEVER, false, true, self.access, |Entry { due, thread, .. }| {
                    earliest = earliest.into_iter().chain([(due, thread)]).min();
                    false
                });
            });
        }
        earliest
    }

    /// How many timers the workers store, live or not.
    pub fn stored_timers(&self) -> usize {
        self.shared.timers.iter().map(|timers| timers.entries.lock(self.access).len).sum()
    }
}
