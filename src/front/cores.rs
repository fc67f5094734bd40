//! Shares the compiler's work among the cores.

use std::thread;

const MAX_THREADS: usize = 8;
const STACK_BYTES: usize = 8 << 20;

/// How many threads to use for work that would repay so many.
pub fn threads_for(wanted: usize) -> usize {
    match wanted.min(MAX_THREADS) {
        wanted @ 2.. => thread::available_parallelism().map_or(1, |cores| wanted.min(cores.get())),
        _ => 1,
    }
}

/// Calls `work` on this thread and on others at once. Each call must go on until nothing is left, since a thread that
/// cannot be had is done without.
pub fn share<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own = work();
        helpers
            .into_iter()
            .map(|helper| helper.join().expect("the compiler does not panic"))
            .chain([own])
            .collect()
    })
}
