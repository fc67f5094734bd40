//! One worker's deadlines.
//!
//! Almost no timeout fires, so ending a wait leaves its entry alone, and a thread's next wait reuses an entry that is due
//! no later than it needs. An entry is checked against its thread when it reaches the front, and all are when their number
//! has doubled.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::atomic::Ordering::Relaxed;

use super::lock::{Access, Lock};
use super::scope::Block;
use super::slab::Ref;
use super::sync::AtomicU64;
use super::thread::Thread;
use super::worker::Worker;
use crate::world::{NEVER, Time};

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
        let deadline = if wait.is_open(&locked) { wait.deadline.get() } else { NEVER };
        wait.armed.set(deadline);
        if deadline == self.due && now.is_some_and(|now| deadline <= now) {
            wait.armed.set(NEVER);
            wait.cut_short(&locked);
        }
        (deadline != NEVER).then_some(deadline)
    }
}

/// The earliest is the greatest.
impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |entry: &Entry| u128::from(entry.due) << 64 | u128::from(entry.thread);
        key(other).cmp(&key(self))
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}

#[derive(Default)]
struct Entries {
    heap: BinaryHeap<Entry>,
    live_at_last_sift: usize,
}

impl Entries {
    #[cold]
    fn sift(&mut self, access: Access) {
        let mut entries = std::mem::take(&mut self.heap).into_vec();
        entries.retain_mut(|entry| entry.verify(None, access).map(|due| entry.due = due).is_some());
        entries.shrink_to(2 * entries.len() + FEW);
        self.live_at_last_sift = entries.len();
        self.heap = entries.into();
    }

    /// The first entry that is really due by `limit`. With `fire`, it is removed and its wait is claimed.
    #[inline]
    fn front(&mut self, limit: Time, fire: bool, access: Access) -> Option<Entry> {
        loop {
            let mut front = self.heap.peek_mut().filter(|front| front.due <= limit)?;
            match front.verify(fire.then_some(limit), access) {
                Some(due) if due == front.due => {
                    return Some(if fire { PeekMut::pop(front) } else { *front });
                }
                Some(due) => front.due = due,
                None => drop(PeekMut::pop(front)),
            }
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
        self.earliest.store(entries.heap.peek().map_or(NEVER, |front| front.due), Relaxed);
        result
    }
}

impl Worker {
    pub(super) fn arm_thread(&mut self, thread: Ref<Thread>, due: Time) {
        self.arm(Target::Thread(thread), due);
    }

    pub(super) fn arm_block(&mut self, block: Block, due: Time) {
        self.arm(Target::Block(block), due);
    }

    fn arm(&mut self, target: Target, due: Time) {
        let entry = Entry { due, thread: self.current.id(), target };
        self.shared.timers[self.index].change(self.access, |entries| {
            if entries.heap.len() >= 2 * entries.live_at_last_sift + FEW {
                entries.sift(self.access);
            }
            entries.heap.push(entry);
        });
    }

    /// Fires the first of one worker's timers, if it is due by `now`.
    pub(super) fn fire_timer(&mut self, worker: usize, now: Time) -> bool {
        let timers = &self.shared.timers[worker];
        if timers.earliest() > now {
            return false;
        }
        let Some(entry) = timers.change(self.access, |entries| entries.front(now, true, self.access)) else {
            return false;
        };
        match entry.target {
            Target::Thread(thread) => self.timed_out(thread),
            Target::Block(block) => self.cancel_block(block, None),
        }
        true
    }

    /// The earliest deadline that still matters on any worker, and the id of the thread that set it.
    pub(super) fn next_deadline(&self) -> Option<(Time, u64)> {
        let fronts =
            self.shared.timers.iter().filter(|timers| timers.earliest() != NEVER).filter_map(|timers| {
                timers.change(self.access, |entries| entries.front(NEVER, false, self.access))
            });
        fronts.map(|entry| (entry.due, entry.thread)).min()
    }

    /// How many timers the workers store, live or not.
    pub fn stored_timers(&self) -> usize {
        self.shared.timers.iter().map(|timers| timers.entries.lock(self.access).heap.len()).sum()
    }
}
