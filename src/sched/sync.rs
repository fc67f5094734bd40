//! Every type through which workers meet, in one place so that the loom models can stand in for them.

pub use std::cell::Cell;
pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
pub use std::sync::{Condvar, Mutex};

pub use crossbeam_deque as deque;
pub use crossbeam_utils::Backoff;
