//! The queue inside a channel: messages of one size, in memory that grows as needed.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr;

use crate::world::memory::{self, Refused};

/// Messages are copied in whole words, padding included.
pub type Word = MaybeUninit<u64>;

/// Short messages are the common ones, and a call to `memcpy` would double their cost. Their words were just written
/// one by one, and a wider load would stall on them.
///
/// # Safety
/// Both point to `count` words, apart from each other.
#[inline(always)]
pub unsafe fn copy_words(from: *const Word, to: *mut Word, count: usize) {
    // SAFETY: the caller's promise. The reads are volatile only so that they stay apart.
    let copy = |index: usize| unsafe { to.add(index).write(from.add(index).read_volatile()) };
    if count == 1 {
        copy(0);
    } else if (2..=4).contains(&count) {
        // Overlapping, which costs less than a branch.
        [0, 1, count - 2, count - 1].into_iter().for_each(copy);
    } else {
        (0..count).for_each(copy);
    }
}

/// It has no memory until a message is queued, so a channel whose receiver is always waiting needs none.
pub struct Ring {
    slots: *mut Word,
    words: u32,
    head: u32,
    len: u32,
    /// How many messages `slots` holds.
    room: u32,
}

// SAFETY: the ring owns its slots, and what passes through a channel may cross threads.
unsafe impl Send for Ring {}

impl Default for Ring {
    fn default() -> Ring {
        Ring::new(0, 0)
    }
}

impl Ring {
    /// A ring for up to `capacity` messages of `words` words.
    #[inline]
    pub fn new(words: u32, capacity: u32) -> Ring {
        Ring { slots: ptr::null_mut(), words, head: 0, len: 0, room: if words == 0 { capacity } else { 0 } }
    }

    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.len < self.room
    }

    #[inline(always)]
    pub fn has_memory(&self) -> bool {
        !self.slots.is_null()
    }

    #[inline(always)]
    fn slot(&self, index: usize) -> *mut Word {
        self.slots.wrapping_add(index * self.words as usize)
    }

    /// Copies one message.
    ///
    /// # Safety
    /// As for [`copy_words`].
    #[inline(always)]
    pub unsafe fn copy(&self, from: *const Word, to: *mut Word) {
        // SAFETY: the caller's promise.
        unsafe { copy_words(from, to, self.words as usize) }
    }

    /// # Safety
    /// The ring has room, and `from` points to a message.
    #[inline(always)]
    pub unsafe fn push(&mut self, from: *const Word) {
        let (end, room) = (self.head as usize + self.len as usize, self.room as usize);
        self.len += 1;
        // SAFETY: the slot is within the ring.
        unsafe { self.copy(from, self.slot(if end >= room { end - room } else { end })) }
    }

    /// # Safety
    /// The ring is not empty, and `to` has room for a message.
    #[inline(always)]
    pub unsafe fn pop(&mut self, to: *mut Word) {
        let head = self.head;
        self.head = if head + 1 == self.room { 0 } else { head + 1 };
        self.len -= 1;
        // SAFETY: the slot held the first message.
        unsafe { self.copy(self.slot(head as usize), to) }
    }

    fn layout(&self, room: u32) -> Layout {
        Layout::array::<Word>(room as usize * self.words as usize)
            .expect("the ring has doubled from a size that fit")
    }

    /// Makes more room in a full ring, up to `capacity`, and gives the bytes that this took.
    #[cold]
    pub fn grow(&mut self, capacity: u32) -> Result<usize, Refused> {
        // Small channels skip the first few doublings.
        let room = self.room.saturating_mul(2).max(32 / self.words).clamp(1, capacity);
        let layout = self.layout(room);
        // SAFETY: a ring of empty messages never lacks room, so the layout is not empty.
        let slots = unsafe { memory::obtain(layout) }?.cast::<Word>().as_ptr();
        let (len, words) = (self.len, self.words as usize);
        for index in 0..len as usize {
            // SAFETY: there are `len` messages, and the new slots hold more.
            unsafe { self.pop(slots.add(index * words)) }
        }
        let freed = self.close();
        (self.slots, self.head, self.len, self.room) = (slots, 0, len, room);
        Ok(layout.size() - freed)
    }

    /// Forgets the messages, and gives the bytes freed.
    #[inline(always)]
    pub fn close(&mut self) -> usize {
        self.len = 0;
        let slots = std::mem::replace(&mut self.slots, ptr::null_mut());
        if slots.is_null() {
            return 0;
        }
        let layout = self.layout(self.room);
        // SAFETY: `grow` allocated the slots with this layout.
        unsafe { alloc::dealloc(slots.cast(), layout) };
        layout.size()
    }
}
