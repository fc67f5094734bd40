//! The sockets, files and jobs that a program holds by address. The world owns them, so that they end with it however
//! the program ends.

use std::ptr::NonNull;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::lock;

#[derive(Default)]
pub struct Kept(Mutex<FxHashMap<usize, Owned>>);

/// A box whose contents the program uses through a pointer, which a real `Box` would not allow.
struct Owned(NonNull<dyn Send>);

// SAFETY: it owns its contents, which are `Send`.
unsafe impl Send for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `Box::leak`, and this is its only owner.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl Kept {
    /// Gives `value` an address, which stays good until [`Kept::release`].
    pub fn keep<T: Send + 'static>(&self, value: T) -> usize {
        const { assert!(size_of::<T>() > 0, "each value needs an address of its own") };
        let pointer = NonNull::from(Box::leak(Box::new(value)));
        let address = pointer.as_ptr().expose_provenance();
        lock(&self.0).insert(address, Owned(pointer));
        address
    }

    pub fn release(&self, address: usize) {
        let value = lock(&self.0).remove(&address);
        drop(value);
    }
}
