//! The work-stealing pool.
//!
//! A worker looks for its next thread in this order: the one that the last handed something to; those woken, oldest
//! first; those spawned, newest first; those preempted on any worker; other workers' queues. Every tick, and every
//! hundred switches or so, the later places and the timers get a turn.
//!
//! Threads that mostly talk to each other run fastest on one core, with no locks and no cache lines changing hands. So the
//! pool is either *narrow*, with one worker awake, or *wide*, and the [governor] measures which is better.

mod governor;
mod rest;

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crossbeam_utils::CachePadded;

use self::governor::{Governor, Sample, Width};
use self::rest::{Rest, Roster};
use super::lock::{Access, unpoisoned};
use super::pulse::TICK;
use super::slab::Ref;
use super::sync::deque::{self, Injector, Steal, Stealer};
use super::sync::{AtomicPtr, Mutex};
use super::thread::Thread;
use super::worker::{Halt, QUICK_TURNS, Reason, Runnable, Worker, event};
use crate::world::{NEVER, Time};

/// How long a thief leaves a thread in a hand-off slot, in case its waker is about to wait. It is also the pause between
/// searches, each of which costs the victims a cache miss.
const GRACE: Time = 1_000;

/// A search that fails is given half as long next time, and one that succeeds twice as long, within these bounds.
const SHORTEST_SEARCH: Time = 8_000;
const LONGEST_SEARCH: Time = 256_000;

/// Threads that compute this long between operations repay waking a worker for each hand-off.
const LONG_STEP: Time = 400;

/// Timers are fired this many at a time, so that their threads are still in the cache when they run.
const TIMER_BATCH: usize = 64;

/// A tick fires more, since it may be their only turn beside threads that compute.
const TIMERS_PER_TICK: usize = 1024;

type Slot = CachePadded<AtomicPtr<Thread>>;

/// What other workers can take from one.
struct Victim {
    handoff: Arc<Slot>,
    woken: Stealer<Ref<Thread>>,
    spawned: Stealer<Ref<Thread>>,
}

pub struct Pool {
    victims: Box<[Victim]>,
    /// Threads that were preempted twice without waiting in between.
    overflow: Injector<Ref<Thread>>,
    /// The threads of workers that have retired.
    orphans: Injector<Ref<Thread>>,
    roster: Roster,
    governor: Mutex<Governor>,
}

/// One worker's part of the pool.
pub struct Queues {
    handoff: Arc<Slot>,
    woken: deque::Worker<Ref<Thread>>,
    spawned: deque::Worker<Ref<Thread>>,
    /// Counted as searching in the roster.
    searching: bool,
    search_time: Time,
    long_steps: bool,
    /// Whose turn it is to be promoted: the oldest spawned thread's, or a preempted one's.
    spawned_first: bool,
    /// It has run a preempted thread since the last tick.
    fed_overflow: bool,
    /// How many switches it had made when it last looked at the world.
    polled_at: u64,
    sample: Sample,
    /// It has yet to be woken for the first time.
    dormant: bool,
}

impl Pool {
    pub fn new(workers: usize) -> (Pool, Vec<Queues>) {
        let queues = (0..workers).map(|index| Queues {
            handoff: Arc::default(),
            woken: deque::Worker::new_fifo(),
            spawned: deque::Worker::new_lifo(),
            searching: false,
            search_time: SHORTEST_SEARCH,
            long_steps: false,
            spawned_first: false,
            fed_overflow: false,
            polled_at: 0,
            sample: Sample::default(),
            dormant: index > 0,
        });
        let queues: Vec<Queues> = queues.collect();
        let victims = queues.iter().map(|queues| Victim {
            handoff: queues.handoff.clone(),
            woken: queues.woken.stealer(),
            spawned: queues.spawned.stealer(),
        });
        let governor = Mutex::new(Governor::new(workers));
        (
            Pool {
                victims: victims.collect(),
                overflow: Injector::new(),
                orphans: Injector::new(),
                roster: Roster::new(workers),
                governor,
            },
            queues,
        )
    }

    /// Has all workers but one go to sleep at their next tick.
    pub fn narrow(&self) {
        self.roster.set_width(Width::Narrow);
    }

    fn is_empty(&self) -> bool {
        self.overflow.is_empty() && self.orphans.is_empty()
    }

    pub fn dismiss(&self) {
        self.roster.dismiss();
    }
}

/// `Retry` does not mean empty.
fn stolen(mut steal: impl FnMut() -> Steal<Ref<Thread>>) -> Option<Ref<Thread>> {
    std::iter::repeat_with(&mut steal).find(|attempt| !attempt.is_retry())?.success()
}

impl Queues {
    pub fn woken(&self) -> usize {
        self.woken.len()
    }

    /// Moves one thread that might otherwise wait for ever to the back of the woken.
    fn promote(&mut self, pool: &Pool, me: usize) {
        let starved = !std::mem::take(&mut self.fed_overflow);
        self.spawned_first = !self.spawned_first;
        let spawned = || stolen(|| pool.victims[me].spawned.steal());
        let mut preempted = || {
            let thread = if starved { stolen(|| pool.overflow.steal()) } else { None };
            self.fed_overflow = thread.is_some();
            thread
        };
        let thread =
            if self.spawned_first { spawned().or_else(preempted) } else { preempted().or_else(spawned) };
        if let Some(thread) = thread {
            self.woken.push(thread);
        }
    }
}

impl Worker {
    #[inline(always)]
    fn parts(&mut self) -> (&Pool, &mut Queues) {
        match (&self.shared.pool, &mut self.runnable) {
            (Some(pool), Runnable::Pool(queues)) => (pool, queues),
            _ => unreachable!("only a pool's workers come here"),
        }
    }

    #[inline(always)]
    fn queues(&mut self) -> &mut Queues {
        match &mut self.runnable {
            Runnable::Pool(queues) => queues,
            Runnable::Seeded(_) => unreachable!("only a pool's workers come here"),
        }
    }

    #[inline(always)]
    fn swap_handoff(&mut self, thread: Option<Ref<Thread>>) -> Option<Ref<Thread>> {
        if self.access == Access::Sole {
            return std::mem::replace(&mut self.handoff, thread);
        }
        let slot = &self.queues().handoff;
        if thread.is_none() && slot.load(Relaxed).is_null() {
            return None;
        }
        // SAFETY: the slot holds a thread or null.
        unsafe { Ref::from_ptr(slot.swap(thread.map_or(ptr::null_mut(), Ref::as_ptr), AcqRel)) }
    }

    fn flush_handoff(&mut self) {
        if let Some(thread) = self.swap_handoff(None) {
            self.queues().woken.push(thread);
        }
    }

    #[inline(always)]
    pub(super) fn push_in_pool(&mut self, thread: Ref<Thread>, reason: Reason) {
        match reason {
            Reason::Spawned => self.queues().spawned.push(thread),
            Reason::Woken => self.queues().woken.push(thread),
            Reason::Handoff | Reason::Call => match self.swap_handoff(Some(thread)) {
                Some(displaced) => self.queues().woken.push(displaced),
                None if reason == Reason::Call || !self.queues().long_steps => return,
                None => {}
            },
        }
        self.offer_work();
    }

    /// Wakes an idle worker unless one is searching. No fence orders this with a worker that is just giving up: the work is
    /// with a worker that is awake, and its next tick offers it again.
    #[inline(always)]
    fn offer_work(&mut self) {
        if self.access == Access::Shared {
            self.rouse();
        }
    }

    #[inline(never)]
    fn rouse(&mut self) {
        if self.parts().0.roster.rouse() {
            self.world().notify();
        }
    }

    /// Whether threads are ready, besides one that was just handed something.
    fn has_queued(&mut self) -> bool {
        let near = self.near.len();
        let (pool, queues) = self.parts();
        !(near == 0 && queues.woken.is_empty() && queues.spawned.is_empty() && pool.is_empty())
    }

    pub(super) fn has_backlog(&mut self) -> bool {
        self.handoff.is_some() || !self.queues().handoff.load(Relaxed).is_null() || self.has_queued()
    }

    pub(super) fn yield_in_pool(&mut self) {
        self.flush_handoff();
        let (thread, me) = (self.current, self.index);
        let (pool, queues) = self.parts();
        queues.promote(pool, me);
        queues.woken.push(thread);
    }

    #[inline(always)]
    pub(super) fn next_in_pool(&mut self) -> Result<Ref<Thread>, Halt> {
        if self.quick_turns >= 0
            && let Some(thread) = self.pop_own()
        {
            return Ok(thread);
        }
        self.find_work()
    }

    #[inline(always)]
    fn pop_own(&mut self) -> Option<Ref<Thread>> {
        self.swap_handoff(None).or_else(|| self.near.pop()).or_else(|| {
            let queues = self.queues();
            queues.woken.pop().or_else(|| queues.spawned.pop())
        })
    }

    #[inline(never)]
    fn find_work(&mut self) -> Result<Ref<Thread>, Halt> {
        if !self.naps.is_empty() {
            self.time_naps();
        }
        if std::mem::take(&mut self.queues().dormant) {
            let me = self.index;
            self.parts().0.roster.await_call(me);
            self.wake_up();
        }
        let thread = loop {
            if self.preempt.load(Relaxed) {
                self.tick()?;
            } else if let Some(thread) = self.preempted.take().or_else(|| self.find_due_or_local()) {
                break thread;
            } else {
                let idle_since = self.time();
                let found = self.search(idle_since)?;
                let now = self.time();
                let sample = &mut self.queues().sample;
                sample.idle += now - idle_since.max(sample.since);
                if let Some(thread) = found {
                    break thread;
                }
            }
        };
        self.stop_searching();
        self.quick_turns = QUICK_TURNS;
        Ok(thread)
    }

    fn find_due_or_local(&mut self) -> Option<Ref<Thread>> {
        match self.access {
            Access::Sole => self.fire_timers(self.recent, 0, TIMER_BATCH),
            Access::Shared => _ = self.fire_timers_of(self.index, self.recent, TIMER_BATCH),
        }
        self.find_local()
    }

    /// Gives each queue a turn ahead of the hand-off slot.
    pub(super) fn find_local(&mut self) -> Option<Ref<Thread>> {
        self.flush_handoff();
        let (pool, queues) = self.parts();
        while !pool.orphans.is_empty()
            && let Some(thread) = stolen(|| pool.orphans.steal())
        {
            queues.woken.push(thread);
        }
        if let Some(thread) = queues.spawned.pop() {
            queues.woken.push(thread);
        }
        self.pop_woken().or_else(|| self.take_preempted())
    }

    fn pop_woken(&mut self) -> Option<Ref<Thread>> {
        let Runnable::Pool(queues) = &self.runnable else { unreachable!("only a pool's workers come here") };
        if self.access == Access::Shared {
            return queues.woken.pop();
        }
        self.near.refill(|| queues.woken.pop());
        self.near.pop()
    }

    /// A preempted thread will likely keep the worker until the next tick, so what the world has ready goes first.
    fn take_preempted(&mut self) -> Option<Ref<Thread>> {
        if self.parts().0.overflow.is_empty() {
            return None;
        }
        self.glance_at_world();
        self.pop_woken().or_else(|| {
            let (pool, queues) = self.parts();
            stolen(|| pool.overflow.steal()).inspect(|_| queues.fed_overflow = true)
        })
    }

    /// Polls without waiting, unless another worker polls or no thread has run since the last time.
    fn glance_at_world(&mut self) {
        let switches = self.counts.switches;
        if self.world().is_awaited()
            && !self.parts().0.roster.is_polled()
            && std::mem::replace(&mut self.queues().polled_at, switches) != switches
        {
            self.poll_world(0);
        }
    }

    /// Looks to the timers, the other workers and the world, and waits if they have nothing.
    fn search(&mut self, since: Time) -> Result<Option<Ref<Thread>>, Halt> {
        self.fire_timers(since, self.patience_with_others(), TIMER_BATCH);
        if self.has_backlog() {
            return Ok(None);
        }
        if self.access == Access::Shared
            && let Some(thread) = self.steal_for_a_while(since)
        {
            return Ok(Some(thread));
        }
        if !self.preempt.load(Relaxed) {
            self.rest()?;
        }
        Ok(None)
    }

    fn steal_for_a_while(&mut self, since: Time) -> Option<Ref<Thread>> {
        let (me, awaited) = (self.index, self.world().is_awaited());
        let (pool, queues) = self.parts();
        if !queues.searching && !pool.roster.begin_search() {
            return None;
        }
        queues.searching = true;
        // Sockets that nobody watches are the likelier source of work.
        let unwatched = awaited && !pool.roster.is_polled();
        let limit = since + if unwatched { 0 } else { queues.search_time };
        let mut lingering = None;
        loop {
            let (pool, queues) = self.parts();
            if let Some((victim, thread)) = steal_once(pool, queues, me, &mut lingering) {
                queues.search_time = (queues.search_time * 2).min(LONGEST_SEARCH);
                self.counts.steals += 1;
                event!(self, "steal", thread = thread.id(), worker = me as u64, victim = victim as u64);
                return Some(thread);
            }
            let pause = self.time() + GRACE;
            if self.recent >= limit || self.preempt.load(Relaxed) {
                let queues = self.queues();
                queues.search_time = (queues.search_time * 3 / 4).max(SHORTEST_SEARCH);
                return None;
            }
            while self.time() < pause {
                std::hint::spin_loop();
            }
        }
    }

    /// The last searcher to find work passes the search on, since there may be more.
    fn stop_searching(&mut self) {
        let (pool, queues) = self.parts();
        if std::mem::take(&mut queues.searching) {
            pool.roster.end_search();
            if self.has_backlog() {
                self.offer_work();
            }
        }
    }

    /// Sleeps, or waits for the world if no other worker does.
    fn rest(&mut self) -> Result<(), Halt> {
        let (shared, me) = (self.shared.clone(), self.index);
        let pool = shared.pool.as_ref().expect("only a pool's workers rest");
        if std::mem::take(&mut self.queues().searching) {
            pool.roster.end_search();
        }
        let deadline = || self.next_deadline().map_or(NEVER, |(due, _)| due);
        let needs_poller = |last: bool, until: Time| {
            let deadline = deadline();
            deadline < until || (last && deadline == NEVER && !shared.is_awaiting())
        };
        let notify = || shared.world.notify();
        match pool.roster.rest(me, || !pool.is_empty(), needs_poller, notify, &shared.pulse) {
            Rest::Refused => {}
            Rest::Slept => self.wake_up(),
            Rest::Poll { last } => {
                let deadline = deadline();
                let deadlocked = last && deadline == NEVER && !shared.is_awaiting();
                let mut tokens = Vec::new();
                if !deadlocked && deadline > self.time() {
                    // Timers that fall close together share one wake-up.
                    let until = deadline.max(self.recent + TICK / 4);
                    pool.roster.polls_until(until);
                    shared.world.poll(until, &mut tokens);
                }
                pool.roster.end_poll(&shared.pulse);
                if deadlocked && !shared.is_alerted() && !shared.has_ended() {
                    return Err(Halt::Deadlock);
                }
                tokens.into_iter().for_each(|token| self.wake(token));
                let now = self.time();
                self.fire_timers(now, 0, TIMER_BATCH);
            }
        }
        if shared.has_ended() || shared.is_alerted() { self.tick() } else { Ok(()) }
    }

    /// Another worker has called this one to search.
    fn wake_up(&mut self) {
        self.access = Access::Shared;
        let now = self.time();
        let queues = self.queues();
        queues.searching = true;
        queues.sample = Sample { since: now, ..Sample::default() };
        self.streak = i64::MAX;
    }

    /// How long another worker's timers are left to it.
    fn patience_with_others(&self) -> Time {
        if self.access == Access::Sole { 0 } else { TICK }
    }

    /// Fires up to `most` of this worker's timers, and as many of each other's that are `overdue` by so long.
    fn fire_timers(&mut self, now: Time, overdue: Time, most: usize) {
        for worker in 0..self.shared.worker_count() {
            let limit = if worker == self.index { now } else { now.saturating_sub(overdue) };
            self.fire_timers_of(worker, limit, most);
        }
    }

    /// What a busy worker does once a millisecond.
    #[cold]
    fn tick(&mut self) -> Result<(), Halt> {
        self.preempt.swap(false, Acquire);
        if self.shared.has_ended() {
            return Err(Halt::Ended);
        }
        let (shared, me, now) = (self.shared.clone(), self.index, self.time());
        let pool = shared.pool.as_ref().expect("only a pool's workers tick");
        self.fire_timers(now, self.patience_with_others(), TIMERS_PER_TICK);
        self.glance_at_world();
        shared.world.output.flush();

        let (backlog, queued) = (self.has_backlog(), self.has_queued());
        let operations = self.take_operations();
        self.flush_handoff();
        let (preempted, access) = (self.preempted.take(), self.access);
        let queues = self.queues();
        queues.promote(pool, me);
        match preempted {
            Some(thread) if thread.mark_preempted(access) && backlog => pool.overflow.push(thread),
            Some(thread) => queues.woken.push(thread),
            None => {}
        }

        let fresh = Sample { since: now, ..Sample::default() };
        let sample = Sample {
            until: now,
            operations,
            backlog,
            queued,
            serving: shared.world.is_awaited(),
            ..std::mem::replace(&mut queues.sample, fresh)
        };
        queues.long_steps = sample.busy() > operations * LONG_STEP;
        if pool.victims.len() > 1 {
            let mut governor = unpoisoned(pool.governor.lock());
            let width = governor.consider(me, sample);
            pool.roster.set_width(if shared.is_alerted() { Width::Narrow } else { width });
        }
        self.obey_width(pool)?;
        if backlog {
            self.offer_work();
        }
        Ok(())
    }

    /// A pool has no streaks, so it lets the count run down from the top.
    pub(super) fn take_operations(&mut self) -> u64 {
        (i64::MAX - std::mem::replace(&mut self.streak, i64::MAX)) as u64
    }

    fn obey_width(&mut self, pool: &Pool) -> Result<(), Halt> {
        self.access = pool.roster.access();
        if let (Access::Shared, Runnable::Pool(queues)) = (self.access, &self.runnable) {
            self.near.close().for_each(|thread| queues.woken.push(thread));
        }
        if self.access == Access::Shared && pool.roster.is_narrow() {
            self.stop_searching();
            let (me, shared) = (self.index, self.shared.clone());
            let queues = self.queues();
            let hand_over = || {
                let threads = std::iter::from_fn(|| queues.woken.pop().or_else(|| queues.spawned.pop()));
                threads.for_each(|thread| pool.orphans.push(thread));
                shared.world.notify();
                shared.pulse.preempt_all();
            };
            if pool.roster.retire(me, hand_over) {
                self.wake_up();
            }
            self.preempt.store(true, Relaxed);
        }
        if self.access == Access::Sole
            && self.shared.is_alerted()
            && let Some(alert) = self.shared.take_alert()
        {
            return Err(Halt::Alert(alert));
        }
        Ok(())
    }
}

/// Tries each other worker once. A thread in a hand-off slot is taken only if it was `lingering` there last time.
fn steal_once(
    pool: &Pool,
    queues: &Queues,
    me: usize,
    lingering: &mut Option<(usize, *mut Thread)>,
) -> Option<(usize, Ref<Thread>)> {
    if let Some((index, thread)) = lingering.take()
        && pool.victims[index].handoff.load(Relaxed) == thread
        && pool.victims[index].handoff.compare_exchange(thread, ptr::null_mut(), Acquire, Relaxed).is_ok()
    {
        // SAFETY: the slot holds a thread or null.
        return unsafe { Ref::from_ptr(thread) }.map(|thread| (index, thread));
    }
    let count = pool.victims.len();
    for index in (1..count).map(|offset| (me + offset) % count) {
        let victim = &pool.victims[index];
        let woken = || stolen(|| victim.woken.steal_batch_and_pop(&queues.woken));
        if let Some(thread) = woken().or_else(|| stolen(|| victim.spawned.steal())) {
            return Some((index, thread));
        }
        let waiting = victim.handoff.load(Relaxed);
        if !waiting.is_null() {
            lingering.get_or_insert((index, waiting));
        }
    }
    stolen(|| pool.overflow.steal()).map(|thread| (me, thread))
}
