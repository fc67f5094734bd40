//! Where a message lies while it is being sent or awaited.

use std::ptr;

use super::ring::{Word, copy_words};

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
