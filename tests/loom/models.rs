//! The scheduler's races, in every order that loom can find.
//!
//! This is the scheduler's own source, with loom's types in place of `sync` and a world that does nothing but wait.
//! Run it with `cargo test --manifest-path tests/loom/Cargo.toml`.

#![allow(dead_code, reason = "the models use only part of the scheduler")]

mod world;

#[path = "../../src/sched"]
mod sched {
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
    mod thread;
    mod timers;
    mod wait;
    mod worker;

    #[path = "../../tests/loom/sync.rs"]
    mod sync;

    #[path = "../../tests/loom/races.rs"]
    mod races;
    #[path = "../../tests/loom/sleep.rs"]
    mod sleep;
}

/// Nearly every concurrency bug shows within two preemptions, and each more multiplies the time.
fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 20_000;
    builder.check(model);
}
