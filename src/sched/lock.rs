//! A one-byte lock for critical sections of a few instructions.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::LockResult;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicBool, Backoff};

/// Whether a worker must guard against others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Every other worker is asleep and only this one can wake it, so locking is needless.
    Sole,
    Shared,
}

#[derive(Default)]
pub struct Lock<T = (), Tag = ()> {
    held: AtomicBool,
    /// Not guarded. It lies in what would be the padding between the other two.
    pub tag: Tag,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `Guard`, and `held` or `Access::Sole` keeps other workers out.
unsafe impl<T: Send, Tag: Sync> Sync for Lock<T, Tag> {}

impl<T, Tag> Lock<T, Tag> {
    #[inline(always)]
    pub fn lock(&self, access: Access) -> Guard<'_, T, Tag> {
        if access == Access::Shared && !self.try_acquire() {
            self.contend();
        }
        Guard(self)
    }

    #[inline(always)]
    fn try_acquire(&self) -> bool {
        self.held.compare_exchange(false, true, Acquire, Relaxed).is_ok()
    }

    #[cold]
    fn contend(&self) {
        let backoff = Backoff::new();
        while self.held.load(Relaxed) || !self.try_acquire() {
            backoff.snooze();
        }
    }
}

pub struct Guard<'a, T, Tag = ()>(&'a Lock<T, Tag>);

impl<T, Tag> Deref for Guard<'_, T, Tag> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard, as the lock order forbids taking a lock twice.
        unsafe { &*self.0.value.get() }
    }
}

impl<T, Tag> DerefMut for Guard<'_, T, Tag> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T, Tag> Drop for Guard<'_, T, Tag> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.held.store(false, Release);
    }
}

/// A panic is a bug that ends the process, so poisoning tells nothing.
pub fn unpoisoned<T>(locked: LockResult<T>) -> T {
    locked.unwrap_or_else(std::sync::PoisonError::into_inner)
}
