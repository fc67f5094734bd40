//! Short ways to the commonest outcomes, for a worker that need neither lock nor tell anyone.
//!
//! Each gives `None`, having moved no message, unless its case holds. None calls anything but as its last act, so none
//! saves registers, which would add a third to the cost of a message.

use std::mem::ManuallyDrop;

use super::super::lock::Access::Sole;
use super::super::parcel::Parcel;
use super::super::slab::Ref;
use super::super::worker::{Step, Worker};
use super::{Channel, Locked, Patience};

impl Worker {
    /// A sole worker's guard has nothing to release.
    #[inline(always)]
    fn glimpse<'a>(&self, channel: &'a Channel, cancellable: bool) -> Option<ManuallyDrop<Locked<'a>>> {
        if !self.is_unhindered() || (cancellable && self.may_be_cancelled()) {
            return None;
        }
        Some(ManuallyDrop::new(channel.0.lock(Sole)))
    }

    #[inline(always)]
    pub fn send_to_queue(
        &mut self,
        channel: Ref<Channel>,
        parcel: Parcel,
        patience: Patience,
    ) -> Option<Step> {
        let mut state = self.glimpse(&channel, patience.what.cancellable)?;
        if state.waiters.is_some() || !state.ring.has_room() || state.is_refusing() || state.watches.is_some()
        {
            return None;
        }
        state.enqueue(parcel);
        Some(self.step())
    }

    /// Hands the message to a waiting receiver, or waits at a full queue.
    #[inline(always)]
    pub fn send_to_thread(
        &mut self,
        channel: Ref<Channel>,
        parcel: Parcel,
        patience: Patience,
    ) -> Option<Step> {
        let mut state = ManuallyDrop::into_inner(self.glimpse(&channel, patience.what.cancellable)?);
        if state.ring.len() == 0 {
            let receiver = state.claim_waiter(Sole)?;
            return Some(self.hand_over(state, parcel, receiver));
        }
        if state.ring.len() == state.capacity {
            Some(self.wait_for_room(channel, state, parcel, patience))
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn receive_from_queue(
        &mut self,
        channel: Ref<Channel>,
        parcel: Parcel,
        patience: Patience,
    ) -> Option<Step> {
        let mut state = self.glimpse(&channel, patience.what.cancellable)?;
        if state.ring.len() == 0 || state.waiters.is_some() {
            return None;
        }
        state.dequeue(parcel);
        Some(self.step())
    }

    /// Makes room for a waiting sender, or waits at an empty queue.
    #[inline(always)]
    pub fn receive_from_thread(
        &mut self,
        channel: Ref<Channel>,
        parcel: Parcel,
        patience: Patience,
    ) -> Option<Step> {
        let mut state = ManuallyDrop::into_inner(self.glimpse(&channel, patience.what.cancellable)?);
        if state.ring.len() == 0 {
            return if state.senders > 0 {
                Some(self.wait_on(channel, state, parcel, patience))
            } else {
                None
            };
        }
        let sender = state.claim_waiter(Sole)?;
        state.dequeue(parcel);
        Some(self.admit(state, sender))
    }

    /// Whether [`Worker::open_channel`] would call nothing.
    #[inline(always)]
    pub fn opens_simply(&self) -> bool {
        self.is_unhindered() && !self.spare_channels.is_empty() && !self.channel_ids.0.is_empty()
    }

    /// Whether closing an end would call nothing.
    #[inline(always)]
    pub fn closes_simply(&self, channel: Ref<Channel>) -> bool {
        let Some(state) = self.glimpse(&channel, false) else { return false };
        state.waiters.is_none()
            && state.watches.is_none()
            && !state.ring.has_memory()
            && self.spare_channels.has_room()
    }
}
