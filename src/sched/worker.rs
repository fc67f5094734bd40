//! What workers share, and what each keeps to itself.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::channel::Channel;
use super::lock::{Access, unpoisoned};
use super::near::Near;
use super::pool::{Pool, Queues};
use super::pulse::Pulse;
use super::scope::{Enclosure, Scope};
use super::seeded::Seeded;
use super::slab::{Ref, Slab, Spares};
use super::sync::{AtomicBool, AtomicU64, Mutex};
use super::thread::Thread;
use super::timers::Timers;
use super::wait::Nap;
use crate::world::{Interrupt, Object, Time, World};

/// A chain of hand-offs is cut after this many, so that a chatty pair cannot starve the rest.
pub(super) const QUICK_TURNS: i32 = 128;

/// How the next thread is chosen.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// One thread at a time, as the world's decisions say.
    Seeded { early_timeouts: bool, max_switches: u64 },
    /// Work stealing among this many workers.
    Pool(usize),
}

/// Something from outside that needs every thread to stand still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alert {
    Interrupt(Interrupt),
    /// The run has used up its real time.
    Overtime,
}

/// Why a worker has no thread to give. But for `Ended`, it is the only worker awake, and may examine every thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Every thread has ended, or [`Scheduler::end`] was called.
    Ended,
    Deadlock,
    Alert(Alert),
    OutOfSwitches,
    /// The guide has seen enough.
    Abandoned,
}

/// What the running thread must do after an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[repr(u64)]
pub enum Step {
    Go,
    /// Stop, so that its worker can call [`Worker::yielded`].
    Yield,
    /// Stop, so that its worker can call [`Worker::parked`].
    Park,
}

/// What one worker has done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub spawns: u64,
    pub switches: u64,
    pub parks: u64,
    pub steals: u64,
    /// Channels made less channels freed, which only means something summed over all workers.
    pub open_channels: i64,
}

/// One run's threads, and the world they run in.
pub struct Scheduler {
    pub world: World,
    /// The root of the tree of scopes.
    pub(super) top: Ref<Scope>,
    pub(super) threads: Slab<Thread>,
    pub(super) scopes: Slab<Enclosure>,
    pub(super) channels: Slab<Channel>,
    pub(super) timers: Box<[CachePadded<Timers>]>,
    pub(super) pool: Option<Pool>,
    pub(super) pulse: Arc<Pulse>,
    thread_ids: AtomicU64,
    channel_ids: AtomicU64,
    alerts: Mutex<VecDeque<Alert>>,
    alerted: AtomicBool,
    /// The program is waiting for a signal, so being idle is no deadlock.
    expects_signal: AtomicBool,
    ended: AtomicBool,
}

impl Scheduler {
    /// Makes a scheduler and gives its workers. The first is awake, and each needs an OS thread.
    pub fn workers(world: World, order: Order) -> Vec<Worker> {
        let (pool, runnable) = match order {
            Order::Seeded { early_timeouts, max_switches } => {
                (None, vec![Runnable::Seeded(Seeded::new(early_timeouts, max_switches))])
            }
            Order::Pool(workers) => {
                let (pool, queues) = Pool::new(workers);
                (Some(pool), queues.into_iter().map(Runnable::Pool).collect())
            }
        };
        let (threads, scopes) = (Slab::default(), Slab::<Enclosure>::default());
        let nobody = Spares::default().take(&threads);
        let scheduler = Arc::new(Scheduler {
            world,
            top: Spares::default().take(&scopes).scope(),
            threads,
            scopes,
            channels: Slab::default(),
            timers: runnable.iter().map(|_| CachePadded::default()).collect(),
            pool,
            pulse: Arc::new(Pulse::new(runnable.len())),
            thread_ids: AtomicU64::new(0),
            channel_ids: AtomicU64::new(0),
            alerts: Mutex::default(),
            alerted: AtomicBool::new(false),
            expects_signal: AtomicBool::new(false),
            ended: AtomicBool::new(false),
        });
        let worker = |(index, runnable)| Worker::new(scheduler.clone(), index, runnable, nobody);
        runnable.into_iter().enumerate().map(worker).collect()
    }

    /// Starts the tick that preempts threads and keeps real time fresh. A simulation needs none.
    pub fn start_ticker(&self) -> io::Result<()> {
        self.pulse.start()
    }

    pub fn worker_count(&self) -> usize {
        self.timers.len()
    }

    /// Has some worker halt with `alert`. Any OS thread may call this.
    pub fn alert(&self, alert: Alert) {
        let mut alerts = unpoisoned(self.alerts.lock());
        alerts.push_back(alert);
        self.alerted.store(true, Release);
        drop(alerts);
        if let Some(pool) = &self.pool {
            pool.narrow();
        }
        self.interrupt_workers();
    }

    pub(super) fn is_alerted(&self) -> bool {
        self.alerted.load(Acquire)
    }

    pub(super) fn take_alert(&self) -> Option<Alert> {
        let mut alerts = unpoisoned(self.alerts.lock());
        let alert = alerts.pop_front();
        self.alerted.store(!alerts.is_empty(), Release);
        self.expects_signal.store(false, Relaxed);
        self.pulse.preempt_all();
        alert
    }

    /// Counts a signal as something to wait for, until the next alert.
    pub fn expect_signal(&self) {
        self.expects_signal.store(true, Relaxed);
    }

    /// Whether anything but a timer could still wake a thread.
    pub(super) fn is_awaiting(&self) -> bool {
        self.world.is_awaited() || self.expects_signal.load(Relaxed)
    }

    /// Has every worker halt with [`Halt::Ended`].
    pub fn end(&self) {
        self.ended.store(true, Release);
        if let Some(pool) = &self.pool {
            pool.dismiss();
        }
        self.interrupt_workers();
        self.pulse.end();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.load(Acquire)
    }

    fn interrupt_workers(&self) {
        self.pulse.preempt_all();
        self.world.notify();
    }

    /// The memory that threads, scopes and channels have needed at their most.
    pub fn bytes(&self) -> usize {
        self.threads.bytes() + self.scopes.bytes() + self.channels.bytes()
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.pulse.end();
    }
}

/// The threads that are ready to run.
#[repr(u8)]
pub(super) enum Runnable {
    Pool(Queues),
    Seeded(Seeded),
}

/// Why a thread has become ready, which decides how soon it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    /// The running thread handed it something, and will likely wait for it soon.
    Handoff,
    /// The same, by a thread that is about to wait or end.
    Call,
    Woken,
    Spawned,
}

/// Numbers taken from a shared counter in batches.
#[derive(Default)]
pub(super) struct Ids(pub std::ops::Range<u64>);

impl Ids {
    #[inline]
    fn next(&mut self, counter: &AtomicU64) -> u64 {
        const BATCH: u64 = 1024;
        self.0.next().unwrap_or_else(|| {
            let first = counter.fetch_add(BATCH, Relaxed);
            self.0 = first + 1..first + BATCH;
            first
        })
    }
}

/// One OS thread's handle on the scheduler. Its operations act for the thread that it last gave out.
pub struct Worker {
    pub(super) current: Ref<Thread>,
    /// The thread that the running one last handed something to, which runs next. While other workers are awake it is
    /// kept where they can steal it instead.
    pub(super) handoff: Option<Ref<Thread>>,
    /// The threads that run after it. Only a pool's sole worker has any.
    pub(super) near: Near,
    /// How many more switches may follow hand-offs without a look at anything else.
    pub(super) quick_turns: i32,
    /// The thread that a tick has just stopped.
    pub(super) preempted: Option<Ref<Thread>>,
    pub(super) access: Access,
    /// A guide or a tracing subscriber is listening.
    pub(super) observed: bool,
    /// The running thread's last operation was a vain poll.
    pub(super) vain: bool,
    calm: bool,
    /// Switch points left before the order is consulted.
    pub(super) streak: i64,
    /// The real time as of the last tick or reading, which is all that a cancellation point needs.
    pub(super) recent: Time,
    pub(super) runnable: Runnable,
    pub(super) naps: Vec<Nap>,
    pub(super) index: usize,
    pub(super) preempt: Arc<CachePadded<std::sync::atomic::AtomicBool>>,
    pub(super) shared: Arc<Scheduler>,
    pub(super) spare_threads: Vec<Spares<Thread>>,
    pub(super) spare_scopes: Spares<Enclosure>,
    pub(super) spare_channels: Spares<Channel>,
    thread_ids: Ids,
    pub(super) channel_ids: Ids,
    /// Bytes that threads and channels have taken, less those given back, since the owner last cleared this.
    pub growth: isize,
    pub counts: Counts,
}

impl Worker {
    fn new(shared: Arc<Scheduler>, index: usize, runnable: Runnable, nobody: Ref<Thread>) -> Worker {
        Worker {
            current: nobody,
            handoff: None,
            near: Near::default(),
            quick_turns: 0,
            preempted: None,
            access: if index == 0 { Access::Sole } else { Access::Shared },
            observed: shared.world.is_guided() || tracing::enabled!(target: "kola", tracing::Level::TRACE),
            vain: false,
            calm: false,
            streak: if shared.pool.is_some() { i64::MAX } else { 0 },
            recent: 0,
            runnable,
            naps: Vec::new(),
            index,
            preempt: shared.pulse.flag(index),
            shared,
            spare_threads: Vec::new(),
            spare_scopes: Spares::default(),
            spare_channels: Spares::default(),
            thread_ids: Ids::default(),
            channel_ids: Ids::default(),
            growth: 0,
            counts: Counts::default(),
        }
    }

    #[inline]
    pub fn scheduler(&self) -> &Arc<Scheduler> {
        &self.shared
    }

    #[inline]
    pub fn world(&self) -> &World {
        &self.shared.world
    }

    #[inline]
    pub fn current(&self) -> Ref<Thread> {
        self.current
    }

    pub fn index(&self) -> usize {
        self.index
    }

    pub fn is_seeded(&self) -> bool {
        matches!(self.runnable, Runnable::Seeded(_))
    }

    #[inline]
    pub fn is_observed(&self) -> bool {
        self.observed
    }

    /// Says how any OS thread can make the running thread stop, so that its worker can call [`Worker::preempted`].
    pub fn set_interrupter(&self, interrupt: impl Fn() + Send + Sync + 'static) {
        self.shared.pulse.set_interrupter(self.index, Box::new(interrupt));
    }

    pub fn is_tick_due(&self) -> bool {
        self.preempt.load(Relaxed)
    }

    /// Spares a program with one thread and no deadline most of its ticks, each of which unwinds its native frames.
    pub fn calm_if_alone(&mut self) {
        if !self.calm && self.access == Access::Sole && self.is_alone() {
            self.calm = true;
            self.shared.pulse.set_calm(true);
        }
    }

    #[inline]
    pub(super) fn end_calm(&mut self) {
        if self.calm {
            self.calm = false;
            self.shared.pulse.set_calm(false);
        }
    }

    /// Stops every thread, so that a run that has failed can release what they hold.
    pub fn stop_all(&mut self) {
        self.observed = false;
        if let Runnable::Seeded(seeded) = &mut self.runnable {
            seeded.lift_budget();
        }
        self.stop_scope(self.shared.top);
        self.shared.pulse.preempt_all();
    }

    /// Waits for a thread to run, and makes it the current one.
    #[inline(always)]
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> Result<Ref<Thread>, Halt> {
        self.quick_turns -= 1;
        let thread = if self.quick_turns >= 0
            && self.streak > 0
            && let Some(thread) = self.handoff.take().or_else(|| self.near.pop())
        {
            thread
        } else {
            self.consult_order()?
        };
        self.current = thread;
        self.counts.switches += 1;
        self.end_wait(thread);
        Ok(thread)
    }

    #[inline(never)]
    fn consult_order(&mut self) -> Result<Ref<Thread>, Halt> {
        match self.runnable {
            Runnable::Pool(_) => self.next_in_pool(),
            Runnable::Seeded(_) => self.next_seeded(),
        }
    }

    /// The current thread has stopped after a [`Step::Yield`].
    pub fn yielded(&mut self) {
        let vain = std::mem::take(&mut self.vain);
        match &mut self.runnable {
            Runnable::Pool(_) => self.yield_in_pool(),
            Runnable::Seeded(seeded) => {
                seeded.extend(self.handoff.take());
                seeded.yielded(self.current, vain);
            }
        }
    }

    /// The current thread has stopped for its [interrupter](Worker::set_interrupter).
    pub fn preempted(&mut self) {
        self.quick_turns = 0;
        self.preempted = Some(self.current);
    }

    /// Marks the end of an operation after which another thread may run, and tells whether the current one must yield.
    #[inline(always)]
    pub fn switch_point(&mut self) -> bool {
        self.streak -= 1;
        self.streak < 0
    }

    #[inline(always)]
    pub fn step(&mut self) -> Step {
        if self.switch_point() { Step::Yield } else { Step::Go }
    }

    /// Ends an operation that has woken `thread`.
    #[inline(always)]
    pub(super) fn step_waking(&mut self, thread: Ref<Thread>, reason: Reason) -> Step {
        #[inline(never)]
        fn queue_and_step(worker: &mut Worker, thread: Ref<Thread>, reason: Reason) -> Step {
            worker.queue(thread, reason);
            worker.step()
        }
        if self.keep_near(thread, reason) { self.step() } else { queue_and_step(self, thread, reason) }
    }

    /// Marks the end of an operation that found nothing, and tells whether the current thread must yield.
    pub fn vain_poll(&mut self) -> bool {
        self.vain = self.is_seeded() || self.has_backlog();
        self.vain
    }

    /// Whether the current thread is yielding after a vain poll.
    pub fn polled_in_vain(&self) -> bool {
        self.vain
    }

    pub fn vain_step(&mut self) -> Step {
        if self.vain_poll() { Step::Yield } else { Step::Go }
    }

    /// Whether operations need neither lock nor tell anyone.
    #[inline(always)]
    pub(super) fn is_unhindered(&self) -> bool {
        self.access == Access::Sole && !self.observed
    }

    #[inline(always)]
    pub(super) fn make_ready(&mut self, thread: Ref<Thread>, reason: Reason) {
        if !self.keep_near(thread, reason) {
            self.queue(thread, reason);
        }
    }

    /// Readies `thread`, if that can be done without a call.
    #[inline(always)]
    fn keep_near(&mut self, thread: Ref<Thread>, reason: Reason) -> bool {
        let goes_first = matches!(reason, Reason::Handoff | Reason::Call);
        if goes_first && self.is_unhindered() && self.handoff.is_none() {
            self.handoff = Some(thread);
            return true;
        }
        let fits = reason != Reason::Spawned && self.near.has_room();
        if fits && let Some(later) = if goes_first { self.handoff.replace(thread) } else { Some(thread) } {
            self.near.push(later);
        }
        fits
    }

    #[inline(never)]
    fn queue(&mut self, thread: Ref<Thread>, reason: Reason) {
        match &mut self.runnable {
            Runnable::Pool(_) => self.push_in_pool(thread, reason),
            Runnable::Seeded(seeded) => {
                seeded.extend(self.handoff.take());
                seeded.extend(Some(thread));
                if self.observed {
                    self.tell_guide_of(thread);
                }
            }
        }
    }

    /// Reads the clock, without moving a simulated one.
    pub(super) fn time(&mut self) -> Time {
        self.recent = self.world().time();
        self.recent
    }

    /// The time, which in the real world may be a tick old.
    #[inline]
    pub fn recent_time(&self) -> Time {
        if self.world().is_simulated() { self.world().time() } else { self.recent }
    }

    #[inline(always)]
    pub fn touch(&self, object: Object, write: bool) {
        #[cold]
        fn touch(world: &World, object: Object, write: bool) {
            world.touch(object, write);
        }
        if self.observed {
            touch(self.world(), object, write);
        }
    }

    /// Waits for the world until `deadline`, and readies the threads that it wakes.
    pub(super) fn poll_world(&mut self, deadline: Time) {
        let mut tokens = Vec::new();
        self.world().poll(deadline, &mut tokens);
        tokens.into_iter().for_each(|token| self.wake(token));
    }

    #[inline]
    pub(super) fn new_thread_id(&mut self) -> u64 {
        self.thread_ids.next(&self.shared.thread_ids)
    }

    #[inline]
    pub(super) fn new_channel_id(&mut self) -> u64 {
        self.channel_ids.next(&self.shared.channel_ids)
    }
}

/// Emits a `tracing` event from out of line, so that a hot path pays one branch for it.
macro_rules! event {
    ($worker:expr, $kind:literal, $($fields:tt)*) => {
        if $worker.observed {
            $crate::sched::worker::cold(|| tracing::trace!(target: "kola", kind = $kind, $($fields)*));
        }
    };
}
pub(super) use event;

#[cold]
#[inline(never)]
pub(super) fn cold(work: impl FnOnce()) {
    work();
}
