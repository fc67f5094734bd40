//! How a thread waits, and who ends the wait.
//!
//! A running thread *begins* a wait, makes itself known to whatever may end it, and stops. A sender, a timer and a
//! cancellation may all arrive at once; each tries to *claim* the wait under its lock, and only the winner may hand over a
//! value and make the thread ready. That can happen before the thread has finished stopping, so whoever is to run it
//! next first lets it do so.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::channel::Channel;
use super::lock::{Access, Guard, Lock};
use super::parcel::Parcel;
use super::slab::Ref;
use super::sync::{AtomicBool, AtomicU8, Backoff, Cell};
use super::thread::Thread;
use super::worker::{Reason, Runnable, Step, Worker, event};
use crate::world::{NEVER, Time, Token, deadline_after};

/// A kind of wait.
#[derive(Debug)]
pub struct Waiting {
    /// The call that waits, for reports.
    pub call: &'static str,
    pub cancellable: bool,
}

/// The wait for a child that uses the waiter's frames, which must not be unwound before it has ended.
pub(super) static LENDING: Waiting = Waiting { call: "call", cancellable: false };

/// Behind this many ready threads, sleeps share a reading of the clock.
const CROWD: usize = 16;

/// A sleep that began behind a crowd of ready threads. Reading the clock is a quarter of a sleep's cost, so it is timed
/// from the end of the worker's turn: later than it began, by a tick at most, or by one long call of a built-in.
pub(super) struct Nap {
    thread: Ref<Thread>,
    stamp: u32,
    ms: u64,
}

/// What a thread waits on.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Time, or the world.
    Outside,
    Channel(Ref<Channel>),
    Thread(Ref<Thread>),
}

/// The wait was ended by a deadline or a scope, so the thread may still be in its channel's list.
const CUT_SHORT: u8 = 1;
const STOPPED: u8 = 2;

/// A thread's part in the protocol. The cells are guarded by `lock`, but for the channel's list.
#[derive(Default)]
pub(super) struct Wait {
    pub lock: Lock,
    /// What must be seen to before the thread runs again. Written under the lock.
    notices: AtomicU8,
    /// The thread has begun a wait and its frames are not yet saved.
    stopping: AtomicBool,
    /// The wait is begun and not claimed.
    pub open: Cell<bool>,
    /// Tells this wait from the next, for tokens.
    stamp: Cell<u32>,
    what: Cell<Option<&'static Waiting>>,
    source: Cell<Packed>,
    pub deadline: Cell<Time>,
    /// When the thread's one live entry among the timers is due.
    pub armed: Cell<Time>,
    /// The neighbours in a channel's list of waiters, under that channel's lock.
    pub next: Cell<Option<Ref<Thread>>>,
    pub previous: Cell<Option<Ref<Thread>>>,
    pub parcel: Cell<Parcel>,
}

/// A [`Source`] in one word: nothing, a channel's address, or a thread's plus one.
#[derive(Clone, Copy, Default)]
struct Packed(usize);

impl Packed {
    #[inline(always)]
    fn new(source: Source) -> Packed {
        Packed(match source {
            Source::Outside => 0,
            Source::Channel(channel) => channel.address(),
            Source::Thread(thread) => thread.address() + 1,
        })
    }

    #[inline(always)]
    fn source(self) -> Source {
        // SAFETY: `new` made the word, and objects are aligned.
        unsafe {
            match self.0 {
                0 => Source::Outside,
                word if word & 1 == 0 => Source::Channel(Ref::at(word)),
                word => Source::Thread(Ref::at(word - 1)),
            }
        }
    }
}

impl Wait {
    #[inline]
    pub fn reset(&self, stopped: bool) {
        self.notices.store(if stopped { STOPPED } else { 0 }, Relaxed);
        self.armed.set(NEVER);
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.notices.load(Relaxed) & STOPPED != 0
    }

    /// Whether the wait with this stamp goes on. Under the lock.
    fn is_open_outside(&self, stamp: u32) -> bool {
        self.open.get() && self.source.get().0 == 0 && self.stamp.get() == stamp
    }

    /// Ends the wait on behalf of what it waits for, unless something else has.
    #[inline(always)]
    pub fn claim(&self, access: Access) -> bool {
        let _locked = self.lock.lock(access);
        self.open.replace(false)
    }

    /// Claims the wait only if it is on `source`.
    #[inline]
    pub fn claim_on(&self, source: Source, access: Access) -> bool {
        let _locked = self.lock.lock(access);
        self.source.get().0 == Packed::new(source).0 && self.open.replace(false)
    }

    /// Ends an open wait on behalf of a deadline or a scope.
    pub fn cut_short(&self, _locked: &Guard<'_, ()>) {
        self.open.set(false);
        // A plain sleep has no list to leave, and no scope whose deadline it must find passed.
        if self.source.get().0 != 0 || self.what.get().is_some_and(|what| what.cancellable) {
            self.notices.store(self.notices.load(Relaxed) | CUT_SHORT, Relaxed);
        }
    }
}

impl Thread {
    /// The thread's open wait, with its deadline. Only for a worker that has [halted](super::Halt).
    pub fn waiting(&self) -> Option<(&'static Waiting, Source, Time)> {
        let what = self.wait.what.get().filter(|_| self.wait.open.get())?;
        Some((what, self.wait.source.get().source(), self.wait.deadline.get()))
    }

    /// Notes that the thread was preempted, and tells whether it has not waited since the last time.
    pub(super) fn mark_preempted(&self, access: Access) -> bool {
        let _locked = self.wait.lock.lock(access);
        self.wait.what.take().is_none()
    }

    /// Whether the thread must be unwound rather than run.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.wait.is_stopped()
    }
}

impl Worker {
    /// Begins a wait, after which the current thread must park. If it has been cancelled or stopped meanwhile, the wait
    /// is over at once.
    #[inline(always)]
    pub(super) fn begin_wait(&mut self, what: &'static Waiting, source: Source, mut deadline: Time) {
        let thread = self.current;
        let wait = &thread.wait;
        let locked = wait.lock.lock(self.access);
        let mut over = wait.is_stopped() && !std::ptr::eq(what, &LENDING);
        if what.cancellable {
            let scope = thread.scope();
            over |= scope.is_marked();
            deadline = deadline.min(scope.deadline());
        }
        wait.stopping.store(true, Relaxed);
        wait.open.set(true);
        wait.what.set(Some(what));
        wait.source.set(Packed::new(source));
        if source == Source::Outside {
            wait.stamp.set(wait.stamp.get().wrapping_add(1));
        }
        wait.deadline.set(deadline);
        if over || deadline < wait.armed.get() {
            self.begin_unusual_wait(locked, over);
        }
    }

    #[inline(never)]
    fn begin_unusual_wait(&mut self, locked: Guard<'_, ()>, over: bool) {
        let thread = self.current;
        if over {
            thread.wait.cut_short(&locked);
            drop(locked);
            self.make_ready(thread, Reason::Woken);
        } else {
            self.arm_if_sooner(thread, locked);
        }
    }

    /// Sets a timer for the wait's deadline, unless the thread has an earlier one.
    #[inline(always)]
    fn arm_if_sooner(&mut self, thread: Ref<Thread>, locked: Guard<'_, ()>) {
        let (deadline, id) = (thread.wait.deadline.get(), thread.id());
        if deadline < thread.wait.armed.get() {
            thread.wait.armed.set(deadline);
            drop(locked);
            self.arm_thread(thread, id, deadline);
        }
    }

    /// The current thread has stopped after a [`Step::Park`], and another worker may now run it.
    #[inline(always)]
    pub fn parked(&mut self) {
        self.counts.parks += 1;
        self.streak -= 1;
        self.current.wait.stopping.store(false, Release);
    }

    /// The call in which the current thread is about to park.
    pub fn parking_in(&self) -> &'static str {
        self.current.wait.what.get().map_or("wait", |what| what.call)
    }

    /// Tidies up after whatever wait `thread` was in, before it runs.
    #[inline(always)]
    pub(super) fn end_wait(&mut self, thread: Ref<Thread>) {
        if thread.wait.stopping.load(Acquire) || thread.wait.notices.load(Relaxed) & CUT_SHORT != 0 {
            self.end_unusual_wait(thread);
        }
    }

    #[inline(never)]
    fn end_unusual_wait(&mut self, thread: Ref<Thread>) {
        let wait = &thread.wait;
        let backoff = Backoff::new();
        while wait.stopping.load(Acquire) {
            backoff.snooze();
        }
        let locked = wait.lock.lock(self.access);
        let notices = wait.notices.load(Relaxed);
        if notices & CUT_SHORT == 0 {
            return;
        }
        wait.notices.store(notices & !CUT_SHORT, Relaxed);
        let (source, deadline) = (wait.source.get().source(), wait.deadline.get());
        drop(locked);
        if let Source::Channel(channel) = source {
            self.leave_waiters(channel, thread);
        }
        // Another worker, with a later reading of the clock, may have fired the timer.
        if deadline != NEVER && deadline > self.recent {
            self.time();
        }
    }

    /// Wakes `thread` if its scopes now forbid its wait, or if it is to be stopped.
    pub(super) fn disturb(&mut self, thread: Ref<Thread>, stop: bool) {
        let wait = &thread.wait;
        let locked = wait.lock.lock(self.access);
        if stop {
            wait.notices.store(wait.notices.load(Relaxed) | STOPPED, Relaxed);
        }
        let ends = |what: &Waiting| {
            if stop { !std::ptr::eq(what, &LENDING) } else { what.cancellable && thread.scope().is_marked() }
        };
        if wait.open.get() && wait.what.get().is_some_and(ends) {
            wait.cut_short(&locked);
            drop(locked);
            self.make_ready(thread, Reason::Woken);
        }
    }

    /// The deadline `ms` from now.
    #[inline]
    pub(super) fn deadline_in(&mut self, ms: u64) -> Time {
        if ms == u64::MAX { NEVER } else { deadline_after(self.time(), ms) }
    }

    /// Waits for `ms` milliseconds.
    pub fn sleep(&mut self, what: &'static Waiting, ms: u64) -> Step {
        if ms == 0 || (what.cancellable && self.is_cancelled()) {
            return self.vain_step();
        }
        if self.is_crowded() {
            self.begin_wait(what, Source::Outside, NEVER);
            self.naps.push(Nap { thread: self.current, stamp: self.current.wait.stamp.get(), ms });
        } else {
            let deadline = self.deadline_in(ms);
            self.begin_wait(what, Source::Outside, deadline);
        }
        Step::Park
    }

    #[inline]
    fn is_crowded(&self) -> bool {
        let ready = || match &self.runnable {
            Runnable::Pool(queues) => usize::from(self.near.len()) + queues.woken(),
            Runnable::Seeded(_) if self.world().is_simulated() => 0,
            Runnable::Seeded(seeded) => seeded.overdue(),
        };
        !self.naps.is_empty() || ready() >= CROWD
    }

    /// Gives the naps their deadlines, all from one reading of the clock. A nanosecond apart, they keep their order.
    pub(super) fn time_naps(&mut self) {
        let (now, mut naps) = (self.time(), std::mem::take(&mut self.naps));
        for (now, Nap { thread, stamp, ms }) in (now..).zip(naps.drain(..)) {
            let (wait, deadline) = (&thread.wait, deadline_after(now, ms));
            let locked = wait.lock.lock(self.access);
            if wait.is_open_outside(stamp) && deadline < wait.deadline.get() {
                wait.deadline.set(deadline);
                self.arm_if_sooner(thread, locked);
            }
        }
        self.naps = naps;
    }

    /// Begins a wait for the world, and tells whether the current thread must now park. `register` keeps the token, or
    /// says `false` if there is no need to wait after all.
    pub fn wait_outside(
        &mut self,
        what: &'static Waiting,
        deadline: Time,
        register: impl FnOnce(Token) -> bool,
    ) -> bool {
        if (what.cancellable && self.is_cancelled()) || (deadline != NEVER && deadline <= self.recent_time())
        {
            return false;
        }
        self.begin_wait(what, Source::Outside, deadline);
        let thread = self.current;
        let stamp = thread.wait.stamp.get();
        if register(Token { thread: thread.address(), stamp }) || !thread.wait.claim(self.access) {
            return true;
        }
        thread.wait.stopping.store(false, Relaxed);
        false
    }

    /// Ends the wait for which `token` was made, unless it is over.
    pub fn wake(&mut self, token: Token) {
        let Token { thread: address, stamp } = token;
        // SAFETY: tokens come from `wait_outside`, and the world that keeps them belongs to the scheduler.
        let thread = unsafe { Ref::<Thread>::at(address) };
        let wait = &thread.wait;
        let locked = wait.lock.lock(self.access);
        if wait.is_open_outside(stamp) {
            wait.open.set(false);
            drop(locked);
            self.make_ready(thread, Reason::Woken);
        }
    }

    pub(super) fn timed_out(&mut self, thread: Ref<Thread>) {
        event!(self, "timeout", thread = thread.id());
        self.make_ready(thread, Reason::Woken);
    }
}
