//! Bounded channels.
//!
//! A channel is a ring and one list of waiters, under a short lock. The waiters are receivers while the ring is empty, and
//! senders while it is full. Whoever ends a wait also completes the waiter's operation, so a woken thread has nothing to
//! retry, and one that timed out or was cancelled has moved no message.

mod shortcuts;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::lock::{Access, Guard, Lock};
use super::parcel::Parcel;
use super::ring::{Ring, Word};
use super::slab::Ref;
use super::thread::Thread;
use super::wait::{Source, Waiting};
use super::worker::{Reason, Step, Worker, event};
use crate::world::memory::Refused;
use crate::world::{NEVER, Object, Time, Watch, Watched};

/// How long an operation may wait.
#[derive(Clone, Copy)]
pub struct Patience {
    pub what: &'static Waiting,
    /// Milliseconds: 0 only looks, and `u64::MAX` sets no deadline.
    pub ms: u64,
}

/// What a guide is told of an operation, so that it knows which commute.
#[derive(Clone, Copy)]
enum Use {
    /// A send that is willing to wait.
    Send,
    Receive,
    /// A change in the number of ends.
    Count,
    Examine,
}

/// It fills one cache line exactly, so that unrelated channels never share one.
#[derive(Default)]
pub struct Channel(Lock<State, AtomicU32>);

type Locked<'a> = Guard<'a, State, AtomicU32>;

/// A channel whose messages nobody can take, since its receivers are themselves in such channels.
pub struct Stranded {
    pub channel: Ref<Channel>,
    /// As given to [`Worker::open_channel`].
    pub tag: u32,
    pub messages: u32,
    /// A thread was stopped while it held an end, and might otherwise have emptied it.
    pub lost_an_end: bool,
}

#[derive(Default)]
struct State {
    /// The longest waiting thread, in a circular list.
    waiters: Option<Ref<Thread>>,
    /// The pollers that watch it, each through the receiver with that number.
    #[allow(clippy::box_collection, reason = "every channel has the field, and few use it")]
    watches: Option<Box<Vec<(u64, Watch)>>>,
    ring: Ring,
    /// 0 once the last receiver has closed or begun to drain.
    capacity: u32,
    senders: u32,
    receivers: u32,
    /// The low bits of the channel's id, `LOST_SENDER` and `LOST_RECEIVER`.
    label: u32,
}

const LOST_SENDER: u32 = 1 << 31;
const LOST_RECEIVER: u32 = 1 << 30;
const ID: u32 = LOST_RECEIVER - 1;

impl State {
    fn id(&self) -> u64 {
        (self.label & ID).into()
    }

    fn is_broken(&self) -> bool {
        self.label & LOST_SENDER != 0
    }

    #[inline(always)]
    fn is_refusing(&self) -> bool {
        self.capacity == 0
    }

    fn is_ready(&self) -> bool {
        self.ring.len() > 0 || self.senders == 0
    }

    #[cold]
    fn unwatch(&mut self, end: u64) {
        if let Some(watches) = &mut self.watches {
            watches.retain(|(watched, _)| *watched != end);
        }
        if self.receivers == 0 {
            self.watches = None;
        }
    }

    fn ending(&self) -> u64 {
        if self.is_broken() { Parcel::BROKEN } else { Parcel::ENDED }
    }

    #[inline(always)]
    fn enqueue(&mut self, parcel: Parcel) {
        // SAFETY: callers have made room, and the parcel is full.
        unsafe { self.ring.push(parcel.message()) };
        parcel.set(Parcel::EMPTY);
    }

    #[inline(always)]
    fn dequeue(&mut self, parcel: Parcel) {
        // SAFETY: callers have seen a message, and the parcel suits the channel.
        unsafe { self.ring.pop(parcel.message()) };
        parcel.set(Parcel::FULL);
    }

    #[inline(always)]
    fn enlist(&mut self, thread: Ref<Thread>) {
        let first = *self.waiters.get_or_insert(thread);
        let last = if first == thread { thread } else { first.wait.previous.get().unwrap_or(first) };
        last.wait.next.set(Some(thread));
        thread.wait.previous.set(Some(last));
        thread.wait.next.set(Some(first));
        first.wait.previous.set(Some(thread));
    }

    /// Removes `thread` from the list, if it is there.
    #[inline(always)]
    fn delist(&mut self, thread: Ref<Thread>) {
        let Some(next) = thread.wait.next.take() else { return };
        if next == thread {
            self.waiters = None;
            return;
        }
        let previous = thread.wait.previous.get().unwrap_or(next);
        previous.wait.next.set(Some(next));
        next.wait.previous.set(Some(previous));
        if self.waiters == Some(thread) {
            self.waiters = Some(next);
        }
    }

    /// The first waiter whose wait nothing else has ended.
    #[inline(always)]
    fn claim_waiter(&mut self, access: Access) -> Option<Ref<Thread>> {
        loop {
            let waiter = self.waiters?;
            self.delist(waiter);
            if waiter.wait.claim(access) {
                return Some(waiter);
            }
        }
    }
}

impl Channel {
    pub fn id(&self) -> u64 {
        self.0.lock(Access::Shared).id()
    }

    /// How many messages are queued, how many senders are open, and how many receivers.
    pub fn census(&self) -> (u32, u32, u32) {
        let state = self.0.lock(Access::Shared);
        (state.ring.len(), state.senders, state.receivers)
    }
}

impl Watched for Ref<Channel> {
    fn is_ready(&self) -> bool {
        self.0.lock(Access::Shared).is_ready()
    }
}

impl Worker {
    /// Makes a channel with one sender and one receiver, for messages of `bytes` bytes. The `tag` is the caller's own.
    #[inline(always)]
    pub fn open_channel(&mut self, capacity: usize, bytes: usize, tag: u32) -> Result<Ref<Channel>, Refused> {
        let channel = self.spare_channels.try_take(&self.shared.channels)?;
        channel.0.tag.store(tag, Relaxed);
        let mut state = channel.0.lock(self.access);
        state.capacity = u32::try_from(capacity).unwrap_or(u32::MAX);
        state.ring = Ring::new(bytes.div_ceil(size_of::<Word>()) as u32, state.capacity);
        (state.senders, state.receivers) = (1, 1);
        state.label = self.new_channel_id() as u32 & ID;
        self.counts.open_channels += 1;
        self.growth += size_of::<Channel>() as isize;
        drop(state);
        Ok(channel)
    }

    #[inline(always)]
    fn lock_channel<'a>(&self, channel: &'a Channel, usage: Use) -> Locked<'a> {
        let state = channel.0.lock(self.access);
        if self.observed {
            self.touch_channel(&state, usage);
        }
        state
    }

    #[cold]
    fn touch_channel(&self, state: &State, usage: Use) {
        match usage {
            Use::Send => self.touch(Object::Sending(state.id()), true),
            Use::Receive => self.touch(Object::Receiving(state.id()), true),
            Use::Count => self.touch(Object::Chan(state.id()), false),
            Use::Examine => self.touch(Object::Chan(state.id()), true),
        }
        if state.watches.is_some() {
            self.touch(Object::World, true);
        }
    }

    #[inline(always)]
    fn trace(&self, kind: &'static str, thread: Ref<Thread>, chan: u64) {
        #[cold]
        fn emit(kind: &'static str, thread: Ref<Thread>, chan: u64) {
            tracing::trace!(target: "kola", kind, thread = thread.id(), chan);
        }
        if self.observed {
            emit(kind, thread, chan);
        }
    }

    /// Sends the message in `parcel`, which is left `EMPTY`, `REFUSED`, or `FULL` if the wait was cut short or the queue
    /// could not grow.
    #[inline(always)]
    pub fn send(
        &mut self,
        channel: Ref<Channel>,
        parcel: Parcel,
        patience: Patience,
    ) -> Result<Step, Refused> {
        if patience.what.cancellable && self.is_cancelled() {
            return Ok(self.vain_step());
        }
        let mut state = self.lock_channel(&channel, if patience.ms == 0 { Use::Examine } else { Use::Send });
        if state.ring.len() == 0
            && let Some(receiver) = state.claim_waiter(self.access)
        {
            self.trace("send", self.current, state.id());
            self.trace("recv", receiver, state.id());
            return Ok(self.hand_over(state, parcel, receiver));
        }
        if state.is_refusing() {
            parcel.set(Parcel::REFUSED);
            drop(state);
            return Ok(self.step());
        }
        if !state.ring.has_room() {
            let capacity = state.capacity;
            if state.ring.len() == capacity {
                return Ok(self.wait_for_room(channel, state, parcel, patience));
            }
            self.growth += state.ring.grow(capacity)? as isize;
        }
        let must_tell = state.watches.is_some() && state.ring.len() == 0;
        state.enqueue(parcel);
        self.trace("send", self.current, state.id());
        if must_tell {
            self.raise_watches(&state);
        }
        drop(state);
        Ok(self.step())
    }

    /// Receives into `parcel`, which is left `FULL`, `ENDED`, `BROKEN`, or `EMPTY` if the wait was cut short.
    #[inline(always)]
    pub fn receive(&mut self, channel: Ref<Channel>, parcel: Parcel, patience: Patience) -> Step {
        if patience.what.cancellable && self.is_cancelled() {
            return self.vain_step();
        }
        let mut state =
            self.lock_channel(&channel, if patience.ms == 0 { Use::Examine } else { Use::Receive });
        if state.ring.len() == 0 {
            if state.senders > 0 {
                return self.wait_on(channel, state, parcel, patience);
            }
            parcel.set(state.ending());
            drop(state);
            return self.step();
        }
        state.dequeue(parcel);
        self.trace("recv", self.current, state.id());
        let Some(sender) = state.claim_waiter(self.access) else {
            drop(state);
            return self.step();
        };
        self.trace("send", sender, state.id());
        self.admit(state, sender)
    }

    /// Gives a message to a receiver whose wait has been claimed.
    #[inline(always)]
    fn hand_over(&mut self, state: Locked<'_>, parcel: Parcel, receiver: Ref<Thread>) -> Step {
        let theirs = receiver.wait.parcel.get();
        // SAFETY: both parcels suit the channel, and the claim makes theirs ours to fill.
        unsafe { state.ring.copy(parcel.message(), theirs.message()) };
        theirs.set(Parcel::FULL);
        parcel.set(Parcel::EMPTY);
        // If each thread that is ready could add a message first, the receiver takes them all in one turn.
        let gathers = state.senders > 1 && (1..=state.capacity).contains(&self.near.len().into());
        drop(state);
        self.step_waking(receiver, if gathers { Reason::Woken } else { Reason::Handoff })
    }

    /// Queues the message of a sender whose wait has been claimed.
    #[inline(always)]
    fn admit(&mut self, mut state: Locked<'_>, sender: Ref<Thread>) -> Step {
        state.enqueue(sender.wait.parcel.get());
        drop(state);
        // The queue is full again, so the sender would only wait anew if it ran before the others.
        self.step_waking(sender, if self.near.len() > 0 { Reason::Woken } else { Reason::Handoff })
    }

    #[inline(always)]
    fn wait_for_room(
        &mut self,
        channel: Ref<Channel>,
        state: Locked<'_>,
        parcel: Parcel,
        patience: Patience,
    ) -> Step {
        // A receiver that was put off to gather messages has all that it can get.
        if state.senders > 1 && self.handoff.is_none() {
            self.handoff = self.near.pop_last();
        }
        self.wait_on(channel, state, parcel, patience)
    }

    #[inline(always)]
    fn wait_on(
        &mut self,
        channel: Ref<Channel>,
        state: Locked<'_>,
        parcel: Parcel,
        patience: Patience,
    ) -> Step {
        if patience.ms == u64::MAX {
            self.wait_until(channel, state, parcel, patience.what, NEVER)
        } else {
            self.wait_a_while(channel, state, parcel, patience)
        }
    }

    #[inline(never)]
    fn wait_a_while(
        &mut self,
        channel: Ref<Channel>,
        state: Locked<'_>,
        parcel: Parcel,
        patience: Patience,
    ) -> Step {
        if patience.ms == 0 {
            drop(state);
            return self.vain_step();
        }
        let deadline = self.deadline_in(patience.ms);
        self.wait_until(channel, state, parcel, patience.what, deadline)
    }

    #[inline(always)]
    fn wait_until(
        &mut self,
        channel: Ref<Channel>,
        mut state: Locked<'_>,
        parcel: Parcel,
        what: &'static Waiting,
        deadline: Time,
    ) -> Step {
        self.current.wait.parcel.set(parcel);
        state.enlist(self.current);
        self.begin_wait(what, Source::Channel(channel), deadline);
        Step::Park
    }

    pub(super) fn leave_waiters(&self, channel: Ref<Channel>, thread: Ref<Thread>) {
        self.lock_channel(&channel, Use::Examine).delist(thread);
    }

    #[inline(never)]
    fn raise_watches(&mut self, state: &State) {
        for (_, watch) in state.watches.iter().flat_map(|watches| watches.iter()) {
            if let Some(token) = watch.raise() {
                self.wake(token);
            }
        }
    }

    /// Ends every wait, leaving `verdict` in its parcel.
    #[inline(always)]
    fn dismiss_waiters(&mut self, state: &mut State, verdict: u64) {
        if state.waiters.is_some() {
            self.dismiss_each(state, verdict);
        }
    }

    #[inline(never)]
    fn dismiss_each(&mut self, state: &mut State, verdict: u64) {
        while let Some(waiter) = state.claim_waiter(self.access) {
            waiter.wait.parcel.get().set(verdict);
            self.make_ready(waiter, Reason::Handoff);
        }
    }

    #[inline]
    pub fn add_sender(&mut self, channel: Ref<Channel>) {
        self.lock_channel(&channel, Use::Count).senders += 1;
    }

    /// Gives the number that tells the new receiver from the others. The first one's is 0.
    pub fn add_receiver(&mut self, channel: Ref<Channel>) -> u64 {
        self.lock_channel(&channel, Use::Count).receivers += 1;
        self.new_channel_id() + 1
    }

    /// Closes a sender, which is `lost` if its thread was stopped.
    #[inline(always)]
    pub fn close_sender(&mut self, channel: Ref<Channel>, lost: bool) {
        let mut state = self.lock_channel(&channel, if lost { Use::Examine } else { Use::Count });
        event!(self, "close", thread = self.current.id(), chan = state.id(), end = "tx");
        state.senders -= 1;
        state.label |= if lost { LOST_SENDER } else { 0 };
        if state.senders == 0 {
            let ending = state.ending();
            self.dismiss_waiters(&mut state, ending);
            if state.watches.is_some() {
                self.raise_watches(&state);
            }
        }
        self.free_if_unused(channel, state);
    }

    /// Closes the receiver numbered `end`, and gives 0. But if it is the last and must `keep` the queued messages, this
    /// only refuses further sends and gives their number; [`Worker::take_leftover`] then fetches them.
    #[inline(always)]
    pub fn close_receiver(&mut self, channel: Ref<Channel>, end: u64, keep: bool) -> usize {
        let mut state = self.lock_channel(&channel, Use::Count);
        if state.receivers == 1 {
            self.touch(Object::Chan(state.id()), true);
            state.capacity = 0;
            self.dismiss_waiters(&mut state, Parcel::REFUSED);
            if keep && state.ring.len() > 0 {
                return state.ring.len() as usize;
            }
        }
        event!(self, "close", thread = self.current.id(), chan = state.id(), end = "rx");
        state.receivers -= 1;
        if state.watches.is_some() {
            state.unwatch(end);
        }
        self.free_if_unused(channel, state);
        0
    }

    /// Fills `parcel` with the next queued message, if there is one.
    pub fn take_leftover(&mut self, channel: Ref<Channel>, parcel: Parcel) {
        let mut state = self.lock_channel(&channel, Use::Examine);
        if state.ring.len() > 0 {
            state.dequeue(parcel);
            self.trace("recv", self.current, state.id());
        }
    }

    #[inline(always)]
    fn free_if_unused(&mut self, channel: Ref<Channel>, mut state: Locked<'_>) {
        if state.senders == 0 && state.receivers == 0 {
            self.growth -= (state.ring.close() + size_of::<Channel>()) as isize;
            self.counts.open_channels -= 1;
            drop(state);
            self.spare_channels.give(&self.shared.channels, channel);
        }
    }

    /// Whether a sender was lost to a trap.
    pub fn is_broken(&self, channel: Ref<Channel>) -> bool {
        self.lock_channel(&channel, Use::Examine).is_broken()
    }

    /// Has a poller watch a receiver, unless one already does.
    ///
    /// # Safety
    /// `channel` and `end` are the fields of an open `Rx`.
    pub unsafe fn watch(
        &mut self,
        channel: u64,
        end: u64,
        make: impl FnOnce(Arc<dyn Watched>) -> Watch,
    ) -> bool {
        // SAFETY: the caller's promise.
        let channel = unsafe { Ref::<Channel>::at(channel as usize) };
        let mut state = self.lock_channel(&channel, Use::Examine);
        let watches = state.watches.get_or_insert_default();
        watches.retain(|(_, watch)| !watch.is_removed());
        if watches.iter().any(|(watched, _)| *watched == end) {
            return false;
        }
        drop(state);
        let watch = make(Arc::new(channel));
        let mut state = self.lock_channel(&channel, Use::Examine);
        state.watches.get_or_insert_default().push((end, watch));
        if state.is_ready() {
            self.raise_watches(&state);
        }
        true
    }

    /// Marks the channel of a receiver whose thread was stopped, before that is closed.
    pub fn note_lost_receiver(&mut self, channel: Ref<Channel>) {
        channel.0.lock(self.access).label |= LOST_RECEIVER;
    }

    /// The channels that still hold messages once every thread has ended.
    pub fn stranded_channels(&self) -> Vec<Stranded> {
        let mut found = Vec::new();
        self.shared.channels.for_each(|channel| {
            let state = channel.0.lock(Access::Sole);
            if state.receivers > 0 && state.ring.len() > 0 {
                let (messages, lost_an_end) = (state.ring.len(), state.label & !ID != 0);
                found.push(Stranded { channel, tag: channel.0.tag.load(Relaxed), messages, lost_an_end });
            }
        });
        found
    }

    /// Frees the channels' own memory once no thread can run.
    pub fn clear_channels(&mut self) {
        self.shared.channels.for_each(|channel| {
            let mut state = channel.0.lock(Access::Sole);
            state.watches = None;
            state.ring.close();
        });
    }
}
