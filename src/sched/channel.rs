//! Bounded channels.
//!
//! A channel is a ring and one list of waiters, under a short lock. The waiters are receivers while the ring is empty, and
//! senders while it is full. Whoever ends a wait also completes the waiter's operation, so a woken thread has nothing to
//! retry, and one that timed out or was cancelled has moved no message.

use std::ptr;
use std::sync::Arc;

use super::lock::{Access, Guard, Lock};
use super::ring::{Ring, Word, copy_words};
use super::slab::Ref;
use super::thread::Thread;
use super::wait::{Source, Waiting};
use super::worker::{Reason, Step, Worker, event};
use crate::world::{NEVER, Object, Watch, Watched};

/// A place in a thread's frame for one message: a word of state, and the message after it. The state says who owns the
/// message at every moment, so a thread may be unwound wherever it stands.
#[derive(Clone, Copy)]
pub struct Parcel(*mut u64);

// SAFETY: only the parcel's thread, or whoever claimed its wait, uses the pointer.
unsafe impl Send for Parcel {}

impl Default for Parcel {
    fn default() -> Parcel {
        Parcel(ptr::null_mut())
    }
}

impl Parcel {
    /// The message was sent, or none has arrived.
    pub const EMPTY: u64 = 0;
    /// The message has arrived, or is still unsent.
    pub const FULL: u64 = 1;
    /// No message will come.
    pub const ENDED: u64 = 2;
    /// The message is unsent, since nobody would receive it.
    pub const REFUSED: u64 = 3;
    /// No message will come, and a sender was lost to a trap.
    pub const BROKEN: u64 = 4;

    /// # Safety
    /// `state` is followed by room for a message of the channel that the parcel is used with, rounded up to whole words,
    /// and stays in place until the operation is over.
    #[inline(always)]
    pub unsafe fn at(state: *mut u64) -> Parcel {
        Parcel(state)
    }

    #[inline(always)]
    pub fn set(self, state: u64) {
        // SAFETY: promised to `at`.
        unsafe { self.0.write(state) }
    }

    /// # Safety
    /// `message` has `words` words, for which the parcel has room.
    #[inline(always)]
    pub unsafe fn fill(self, message: *const Word, words: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_words(message, self.message(), words) };
        self.set(Parcel::FULL);
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    #[inline(always)]
    pub fn message(self) -> *mut Word {
        self.0.wrapping_add(1).cast()
    }
}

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
pub struct Channel(Lock<State>);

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
    /// The low bits of the channel's id, and `LOST_SENDER`.
    label: u32,
}

const LOST_SENDER: u32 = 1 << 31;

impl State {
    fn id(&self) -> u64 {
        (self.label & !LOST_SENDER).into()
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
    /// Makes a channel with one sender and one receiver, for messages of `bytes` bytes.
    #[inline(always)]
    pub fn open_channel(&mut self, capacity: usize, bytes: usize) -> Ref<Channel> {
        let channel = self.spare_channels.take(&self.shared.channels);
        let mut state = channel.0.lock(self.access);
        state.capacity = u32::try_from(capacity).unwrap_or(u32::MAX);
        state.ring = Ring::new(bytes.div_ceil(size_of::<Word>()) as u32, state.capacity);
        (state.senders, state.receivers) = (1, 1);
        state.label = self.new_channel_id() as u32 & !LOST_SENDER;
        self.counts.open_channels += 1;
        self.growth += size_of::<Channel>() as isize;
        drop(state);
        channel
    }

    #[inline(always)]
    fn lock_channel<'a>(&self, channel: &'a Channel, usage: Use) -> Guard<'a, State> {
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

    /// Sends the message in `parcel`, which is left `EMPTY`, `REFUSED`, or `FULL` if the wait was cut short.
    #[inline(always)]
    pub fn send(&mut self, channel: Ref<Channel>, parcel: Parcel, patience: Patience) -> Step {
        if patience.what.cancellable && self.is_cancelled() {
            return self.vain_step();
        }
        // The commonest case calls nothing, and so saves no registers.
        if self.is_unhindered() {
            let mut state = channel.0.lock(Access::Sole);
            if state.waiters.is_none()
                && state.ring.has_room()
                && !state.is_refusing()
                && state.watches.is_none()
            {
                state.enqueue(parcel);
                return self.step();
            }
        }
        self.send_otherwise(channel, parcel, patience)
    }

    #[inline(never)]
    fn send_otherwise(&mut self, channel: Ref<Channel>, parcel: Parcel, patience: Patience) -> Step {
        let mut state = self.lock_channel(&channel, if patience.ms == 0 { Use::Examine } else { Use::Send });
        if state.is_refusing() {
            parcel.set(Parcel::REFUSED);
            drop(state);
            return self.step();
        }
        if state.ring.len() == 0
            && let Some(receiver) = state.claim_waiter(self.access)
        {
            let theirs = receiver.wait.parcel.get();
            // SAFETY: both parcels suit the channel, and the claim makes theirs ours to fill.
            unsafe { state.ring.copy(parcel.message(), theirs.message()) };
            theirs.set(Parcel::FULL);
            parcel.set(Parcel::EMPTY);
            self.trace("send", self.current, state.id());
            self.trace("recv", receiver, state.id());
            drop(state);
            self.make_ready(receiver, Reason::Handoff);
            return self.step();
        }
        if !state.ring.has_room() {
            if state.ring.len() == state.capacity {
                return self.wait_on(channel, state, parcel, patience);
            }
            let capacity = state.capacity;
            self.growth += state.ring.grow(capacity) as isize;
        }
        state.enqueue(parcel);
        self.trace("send", self.current, state.id());
        if state.watches.is_some() && state.ring.len() == 1 {
            self.raise_watches(&state);
        }
        drop(state);
        self.step()
    }

    /// Receives into `parcel`, which is left `FULL`, `ENDED`, `BROKEN`, or `EMPTY` if the wait was cut short.
    #[inline(always)]
    pub fn receive(&mut self, channel: Ref<Channel>, parcel: Parcel, patience: Patience) -> Step {
        if patience.what.cancellable && self.is_cancelled() {
            return self.vain_step();
        }
        if self.is_unhindered() {
            let mut state = channel.0.lock(Access::Sole);
            if state.ring.len() > 0 && state.waiters.is_none() {
                state.dequeue(parcel);
                return self.step();
            }
        }
        self.receive_otherwise(channel, parcel, patience)
    }

    #[inline(never)]
    fn receive_otherwise(&mut self, channel: Ref<Channel>, parcel: Parcel, patience: Patience) -> Step {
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
        if let Some(sender) = state.claim_waiter(self.access) {
            state.enqueue(sender.wait.parcel.get());
            self.trace("send", sender, state.id());
            drop(state);
            self.make_ready(sender, Reason::Handoff);
        }
        self.step()
    }

    #[inline(always)]
    fn wait_on(
        &mut self,
        channel: Ref<Channel>,
        mut state: Guard<'_, State>,
        parcel: Parcel,
        patience: Patience,
    ) -> Step {
        let deadline = match patience.ms {
            0 => {
                drop(state);
                return self.vain_step();
            }
            u64::MAX => NEVER,
            ms => self.deadline_in(ms),
        };
        self.current.wait.parcel.set(parcel);
        state.enlist(self.current);
        self.begin_wait(patience.what, Source::Channel(channel), deadline);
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
    fn free_if_unused(&mut self, channel: Ref<Channel>, mut state: Guard<'_, State>) {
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

    /// Frees what the channels still hold once no thread can run, and gives the number of messages left in them.
    pub fn clear_channels(&mut self) -> usize {
        let mut left = 0;
        self.shared.channels.for_each(|channel| {
            let mut state = channel.0.lock(Access::Sole);
            left += if state.receivers > 0 { state.ring.len() as usize } else { 0 };
            state.watches = None;
            state.ring.close();
        });
        left
    }
}
