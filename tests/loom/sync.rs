//! Stands in for `src/sched/sync.rs`.

pub use loom::cell::Cell;
pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
pub use loom::sync::{Condvar, Mutex};

pub struct Backoff;

impl Backoff {
    pub fn new() -> Backoff {
        Backoff
    }

    pub fn snooze(&self) {
        loom::thread::yield_now();
    }
}

/// crossbeam's queues have no hooks for loom.
pub mod deque {
    use std::collections::VecDeque;
    use std::sync::Arc;

    pub use crossbeam_deque::Steal;

    pub struct Queue<T> {
        items: Arc<loom::sync::Mutex<VecDeque<T>>>,
        newest_first: bool,
    }

    pub type Worker<T> = Queue<T>;
    pub type Stealer<T> = Queue<T>;
    pub type Injector<T> = Queue<T>;

    impl<T> Queue<T> {
        pub fn new() -> Self {
            Queue { items: Arc::default(), newest_first: false }
        }

        pub fn new_fifo() -> Self {
            Queue::new()
        }

        pub fn new_lifo() -> Self {
            Queue { newest_first: true, ..Queue::new() }
        }

        pub fn stealer(&self) -> Self {
            Queue { items: self.items.clone(), newest_first: false }
        }

        pub fn is_empty(&self) -> bool {
            self.items.lock().unwrap().is_empty()
        }

        pub fn len(&self) -> usize {
            self.items.lock().unwrap().len()
        }

        pub fn push(&self, item: T) {
            self.items.lock().unwrap().push_back(item);
        }

        pub fn pop(&self) -> Option<T> {
            let mut items = self.items.lock().unwrap();
            if self.newest_first { items.pop_back() } else { items.pop_front() }
        }

        pub fn steal(&self) -> Steal<T> {
            self.pop().map_or(Steal::Empty, Steal::Success)
        }

        pub fn steal_batch_and_pop(&self, _into: &Self) -> Steal<T> {
            self.steal()
        }
    }
}
