//! The front of a worker's queue of woken threads, for as long as no other worker is awake to steal from it.

use super::slab::Ref;
use super::thread::Thread;

/// Its indices wrap by themselves, and it never allocates, so that waking a thread calls nothing.
pub(super) struct Near {
    head: u8,
    tail: u8,
    /// How many more may join before the next [`Near::refill`]. It is 0 while older threads wait elsewhere.
    room: u8,
    threads: [Option<Ref<Thread>>; 256],
}

impl Default for Near {
    fn default() -> Near {
        Near { head: 0, tail: 0, room: 0, threads: [None; 256] }
    }
}

impl Near {
    #[inline(always)]
    pub fn len(&self) -> u8 {
        self.tail.wrapping_sub(self.head)
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.room > 0
    }

    #[inline(always)]
    pub fn push(&mut self, thread: Ref<Thread>) {
        self.room -= 1;
        self.threads[usize::from(self.tail)] = Some(thread);
        self.tail = self.tail.wrapping_add(1);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Ref<Thread>> {
        let thread = self.threads[usize::from(self.head)].take()?;
        self.head = self.head.wrapping_add(1);
        Some(thread)
    }

    #[inline(always)]
    pub fn pop_last(&mut self) -> Option<Ref<Thread>> {
        let last = self.tail.wrapping_sub(1);
        let thread = self.threads[usize::from(last)].take()?;
        self.tail = last;
        Some(thread)
    }

    /// Takes as many threads as fit from the rest of the queue.
    pub fn refill(&mut self, mut rest: impl FnMut() -> Option<Ref<Thread>>) {
        self.room = u8::MAX - self.len();
        while self.has_room()
            && let Some(thread) = rest()
        {
            thread.prefetch();
            self.push(thread);
        }
    }

    /// Gives up every thread, and takes no more until it is refilled.
    pub fn close(&mut self) -> impl Iterator<Item = Ref<Thread>> {
        self.room = 0;
        std::iter::from_fn(|| self.pop())
    }
}
