//! How a thread waits for the world.
//!
//! A caller notes [`Readiness::events`], makes an [`Attempt`], and if that stalls, waits for a later event. An event
//! says only "look again", so one that is late, stale or meant for a closed socket does no harm.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::{Time, Watch, explain, lock};

/// One wait of one thread, in the scheduler's own terms.
///
/// The world only keeps a token and hands it back, perhaps after the wait has ended for another reason.
pub struct Token {
    pub thread: usize,
    /// Tells one wait from the next.
    pub stamp: u32,
}

/// Why a call cannot give its result yet, or at all.
#[derive(Debug)]
pub enum Stall {
    /// Try again after the next such event.
    Wait(Interest),
    /// Try again at this time.
    Until(Time),
    Failed(io::Error),
}

impl Stall {
    pub(super) fn explained(self, verb: &str, object: impl std::fmt::Display) -> Stall {
        match self {
            Stall::Failed(error) => Stall::Failed(explain(error, verb, object)),
            stall => stall,
        }
    }
}

impl From<io::Error> for Stall {
    fn from(error: io::Error) -> Stall {
        Stall::Failed(error)
    }
}

/// The outcome of a call that never blocks.
pub type Attempt<T> = Result<T, Stall>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interest {
    pub read: bool,
    pub write: bool,
}

impl Interest {
    pub const READ: Interest = Interest { read: true, write: false };
    pub const WRITE: Interest = Interest { read: false, write: true };
    pub const BOTH: Interest = Interest { read: true, write: true };

    fn meets(self, other: Interest) -> bool {
        (self.read && other.read) || (self.write && other.write)
    }
}

/// Counts the waits that the real world may yet end: each holds a copy.
#[derive(Clone, Default)]
pub struct Awaited(Arc<()>);

impl Awaited {
    pub(super) fn by_anyone(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// The events of one source, and who waits for them.
#[derive(Default)]
pub struct Readiness {
    events: AtomicU64,
    /// The count after the latest event that may have told of the stream's end as well as of data.
    unclear: AtomicU64,
    listeners: Mutex<Listeners>,
}

#[derive(Default)]
struct Listeners {
    waiters: SmallVec<Waiter, 1>,
    /// One for each end of a split connection.
    watches: [Option<Watch>; 2],
}

struct Waiter {
    key: usize,
    interest: Interest,
    token: Token,
    _awaited: Option<Awaited>,
}

impl Readiness {
    /// How many events there have been.
    pub fn events(&self) -> u64 {
        self.events.load(Acquire)
    }

    /// Leaves `token` to be handed back at the next event, unless there has been one since `seen`.
    pub fn wait(
        &self,
        seen: u64,
        interest: Interest,
        key: usize,
        token: Token,
        awaited: Option<Awaited>,
    ) -> bool {
        let mut listeners = lock(&self.listeners);
        let unchanged = self.events() == seen;
        if unchanged {
            listeners.waiters.push(Waiter { key, interest, token, _awaited: awaited });
        }
        unchanged
    }

    /// Forgets a wait that a deadline or a cancellation may have ended.
    pub fn withdraw(&self, key: usize) {
        lock(&self.listeners).waiters.retain(|waiter| waiter.key != key);
    }

    /// Records an event. It is `clear` if the stream is known to go on.
    pub(super) fn raise(&self, happened: Interest, clear: bool, woken: &mut Vec<Token>) {
        let mut listeners = lock(&self.listeners);
        let events = self.events() + 1;
        if !clear {
            self.unclear.store(events, Relaxed);
        }
        self.events.store(events, Release);
        while let Some(index) = listeners.waiters.iter().position(|waiter| waiter.interest.meets(happened)) {
            woken.push(listeners.waiters.remove(index).token);
        }
        woken.extend(listeners.watches.iter().flatten().filter_map(Watch::raise));
    }

    /// Whether every event after the count `seen` was clear.
    pub(super) fn is_clear_since(&self, seen: u64) -> bool {
        self.unclear.load(Relaxed) <= seen
    }

    /// Gives `end` a place in a `Poller`, unless it has one.
    pub(super) fn watch(&self, end: usize, make: impl FnOnce() -> Watch) -> bool {
        let slot = &mut lock(&self.listeners).watches[end];
        let free = slot.as_ref().is_none_or(Watch::is_removed);
        if free {
            *slot = Some(make());
        }
        free
    }

    pub(super) fn unwatch(&self, end: usize) {
        let watch = lock(&self.listeners).watches[end].take();
        drop(watch);
    }
}
