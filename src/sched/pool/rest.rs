//! Which workers are running, asleep, or waiting for the world.
//!
//! At most one idle worker, the *poller*, waits in the world, and it alone can wake by itself. The others sleep until
//! called. A worker rests only with its own queues empty, and looks at the shared queue under the lock, so work is always
//! with a worker that is awake. The last running worker to rest leaves a poller behind, or becomes it.

use std::sync::atomic::Ordering::Relaxed;

use super::super::lock::{Access, unpoisoned};
use super::super::pulse::Pulse;
use super::super::sync::{AtomicBool, AtomicU64, AtomicUsize, Condvar, Mutex};
use super::governor::Width;
use crate::world::{NEVER, Time};

struct State {
    running: usize,
    sleepers: Vec<usize>,
    asleep: Box<[bool]>,
    poller: Option<Poller>,
    dismissed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Poller {
    Waiting,
    Notified,
}

/// How [`Roster::rest`] ended.
pub enum Rest {
    /// There is work after all.
    Refused,
    /// The worker slept, was called, and counts as searching.
    Slept,
    /// The worker is the poller until [`Roster::end_poll`]. If it is the `last`, no other is running.
    Poll { last: bool },
}

pub struct Roster {
    state: Mutex<State>,
    calls: Box<[Condvar]>,
    /// These three change only under the lock.
    narrow: AtomicBool,
    polled: AtomicBool,
    /// Whether there is an idle worker that could be called.
    callable: AtomicBool,
    searching: AtomicUsize,
    /// When the poller will wake by itself.
    poll_deadline: AtomicU64,
}

impl Roster {
    /// Worker 0 is running, and the pool is narrow.
    pub fn new(workers: usize) -> Roster {
        let sleepers = (1..workers).rev().collect();
        let asleep = (0..workers).map(|index| index > 0).collect();
        Roster {
            state: Mutex::new(State { running: 1, sleepers, asleep, poller: None, dismissed: false }),
            calls: (0..workers).map(|_| Condvar::new()).collect(),
            narrow: AtomicBool::new(true),
            polled: AtomicBool::new(false),
            callable: AtomicBool::new(false),
            searching: AtomicUsize::new(0),
            poll_deadline: AtomicU64::new(NEVER),
        }
    }

    fn publish(&self, state: &State) {
        let idle = !state.sleepers.is_empty() || state.poller == Some(Poller::Waiting);
        self.callable.store(idle && !self.is_narrow(), Relaxed);
        self.polled.store(state.poller.is_some(), Relaxed);
    }

    pub fn is_narrow(&self) -> bool {
        self.narrow.load(Relaxed)
    }

    pub fn is_polled(&self) -> bool {
        self.polled.load(Relaxed)
    }

    pub fn set_width(&self, width: Width) {
        let state = unpoisoned(self.state.lock());
        self.narrow.store(width == Width::Narrow, Relaxed);
        self.publish(&state);
    }

    /// The access that a running worker has from now until it next calls another.
    pub fn access(&self) -> Access {
        let state = unpoisoned(self.state.lock());
        if self.is_narrow() && state.running == 1 && state.poller.is_none() {
            Access::Sole
        } else {
            Access::Shared
        }
    }

    /// Calls an idle worker, unless one is searching. Gives `true` if that is the poller, which the caller must notify.
    #[inline]
    pub fn rouse(&self) -> bool {
        self.callable.load(Relaxed) && self.searching.load(Relaxed) == 0 && self.call()
    }

    #[cold]
    fn call(&self) -> bool {
        let mut state = unpoisoned(self.state.lock());
        if self.is_narrow() || self.searching.load(Relaxed) > 0 {
            return false;
        }
        let sleeper = state.sleepers.pop();
        let notify = sleeper.is_none() && state.poller == Some(Poller::Waiting);
        if let Some(worker) = sleeper {
            state.asleep[worker] = false;
            state.running += 1;
            self.searching.fetch_add(1, Relaxed);
        } else if notify {
            state.poller = Some(Poller::Notified);
        }
        self.publish(&state);
        drop(state);
        if let Some(worker) = sleeper {
            self.calls[worker].notify_one();
        }
        notify
    }

    /// Counts a worker as searching, unless half of them already are.
    pub fn begin_search(&self) -> bool {
        let allowed = 2 * self.searching.load(Relaxed) < self.calls.len();
        if allowed {
            self.searching.fetch_add(1, Relaxed);
        }
        allowed
    }

    pub fn end_search(&self) {
        self.searching.fetch_sub(1, Relaxed);
    }

    pub fn await_call(&self, me: usize) {
        let mut state = unpoisoned(self.state.lock());
        while state.asleep[me] && !state.dismissed {
            state = unpoisoned(self.calls[me].wait(state));
        }
    }

    fn lie_down(&self, me: usize, state: &mut State) {
        state.asleep[me] = true;
        state.sleepers.push(me);
        self.publish(state);
    }

    /// Rests a worker that has nothing to do. `needs_poller` is told whether it is the last running and when the poller
    /// will wake, and says whether the poller must think again.
    pub fn rest(
        &self,
        me: usize,
        has_work: impl FnOnce() -> bool,
        needs_poller: impl FnOnce(bool, Time) -> bool,
        notify: impl FnOnce(),
        pulse: &Pulse,
    ) -> Rest {
        let mut state = unpoisoned(self.state.lock());
        if state.dismissed || has_work() {
            return Rest::Refused;
        }
        state.running -= 1;
        let last = state.running == 0;
        if last {
            pulse.rest();
        }
        if state.poller.is_none() && (last || !self.is_narrow()) {
            state.poller = Some(Poller::Waiting);
            self.poll_deadline.store(NEVER, Relaxed);
            self.publish(&state);
            return Rest::Poll { last };
        }
        // Asked under the lock, since a poller that finds everyone asleep may stop locking the timers.
        let stale =
            state.poller == Some(Poller::Waiting) && needs_poller(last, self.poll_deadline.load(Relaxed));
        if stale {
            state.poller = Some(Poller::Notified);
        }
        self.lie_down(me, &mut state);
        drop(state);
        if stale {
            notify();
        }
        self.await_call(me);
        Rest::Slept
    }

    pub fn polls_until(&self, deadline: Time) {
        self.poll_deadline.store(deadline, Relaxed);
    }

    pub fn end_poll(&self, pulse: &Pulse) {
        let mut state = unpoisoned(self.state.lock());
        state.poller = None;
        state.running += 1;
        if state.running == 1 {
            pulse.resume();
        }
        self.publish(&state);
    }

    /// Puts a worker to sleep if the pool is narrow and another is awake, having it `hand_over` its threads first. Gives
    /// whether it slept, and so counts as searching.
    pub fn retire(&self, me: usize, hand_over: impl FnOnce()) -> bool {
        let mut state = unpoisoned(self.state.lock());
        if !self.is_narrow() || state.dismissed || (state.running == 1 && state.poller.is_none()) {
            return false;
        }
        hand_over();
        state.running -= 1;
        self.lie_down(me, &mut state);
        drop(state);
        self.await_call(me);
        true
    }

    /// Wakes every sleeper for good.
    pub fn dismiss(&self) {
        unpoisoned(self.state.lock()).dismissed = true;
        self.calls.iter().for_each(Condvar::notify_one);
    }
}
