//! Threads, channels, timers and cancellation, and the two ways of choosing who runs next.
//!
//! A [`Worker`] is one OS thread's handle on a [`Scheduler`]. Its owner asks it for the [next](Worker::next) thread, runs
//! that in whatever way it likes, and says why it stopped. The scheduler knows nothing of bytecode, and never frees a
//! message or a result: it hands it back.
//!
//! Three things keep the rest simple.
//!
//! - Threads, scopes and channels live in [slabs](slab) that never change their type. A stale pointer to one is safe to
//!   lock and examine, so timers and wake-up tokens need no reference counts.
//! - Only workers touch that state. When one worker alone is awake, it [skips the locks](lock::Access).
//! - Locks are taken in this order: a channel; a worker's timers; a scope, then its child; a thread's wait.

mod channel;
mod lock;
mod near;
mod parcel;
mod pool;
mod pulse;
mod ring;
mod scope;
mod seeded;
mod slab;
mod sync;
mod thread;
mod timers;
mod wait;
mod worker;

pub use channel::{Channel, Patience, Stranded};
pub use parcel::Parcel;
pub use pulse::TICK;
pub use scope::{Block, Kind, Scope};
pub use slab::Ref;
pub use thread::{Fate, Parent, Thread};
pub use wait::{Source, Waiting};
pub use worker::{Alert, Counts, Halt, Order, Scheduler, Step, Worker};
