//! The blocking pool: OS threads for calls that cannot be made without waiting.
//!
//! Each kind of call has a lane with its own bounded threads, so that stalled lookups cannot hold up files. Threads start
//! on demand, leave when idle, and are never waited for at exit.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::Real;
use crate::world::job::Progress;
use crate::world::{Pending, Readiness, lock};

const IDLE: Duration = Duration::from_secs(10);

const LINGER: Duration = Duration::from_micros(30);

/// Where lingering does not pay, it is tried again once in this many calls.
const LINGER_RETRY: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Files,
    /// Pipes, terminals and standard input.
    Devices,
    Lookups,
    Children,
}

impl Lane {
    fn most_threads(self) -> usize {
        match self {
            Lane::Files | Lane::Lookups => 32,
            Lane::Devices | Lane::Children => 256,
        }
    }
}

/// A job calls its argument just before it tells of its end, so that the next job finds the thread free.
type Work = Box<dyn FnOnce(&dyn Fn()) + Send>;

#[derive(Default)]
pub struct Pool {
    lanes: [OnceLock<Queue>; 4],
    /// The file calls since the last that ended within [`LINGER`].
    misses: AtomicUsize,
}

struct Queue {
    sender: Sender<Work>,
    receiver: Receiver<Work>,
    load: Arc<Mutex<Load>>,
}

#[derive(Default)]
struct Load {
    threads: usize,
    /// Queued or running.
    jobs: usize,
}

impl Pool {
    /// Queues `work`. Fails only if the lane has no thread and the system gives none.
    pub fn run(&self, lane: Lane, work: Work) -> io::Result<()> {
        let queue = self.lanes[lane as usize].get_or_init(|| {
            let (sender, receiver) = crossbeam_channel::unbounded();
            Queue { sender, receiver, load: Arc::default() }
        });
        let mut load = lock(&queue.load);
        if load.jobs >= load.threads && load.threads < lane.most_threads() {
            let (receiver, shared) = (queue.receiver.clone(), queue.load.clone());
            match std::thread::Builder::new()
                .name("kola-blocking".into())
                .spawn(move || serve(&receiver, &shared))
            {
                Ok(_detached) => load.threads += 1,
                Err(error) if load.threads == 0 => return Err(error),
                Err(_) => {}
            }
        }
        load.jobs += 1;
        drop(load);
        queue.sender.send(work).expect("the queue holds a receiver");
        Ok(())
    }

    /// Spins briefly until `is_done`, while that has lately paid. A file call that the page cache answers takes a tenth
    /// of the time that it takes to sleep and be woken.
    fn linger(&self, is_done: impl Fn() -> bool) {
        let misses = self.misses.fetch_add(1, Relaxed);
        if misses >= 2 && !misses.is_multiple_of(LINGER_RETRY) {
            return;
        }
        let start = Instant::now();
        while start.elapsed() < LINGER {
            if is_done() {
                return self.misses.store(0, Relaxed);
            }
            std::hint::spin_loop();
        }
    }
}

fn serve(receiver: &Receiver<Work>, load: &Mutex<Load>) {
    loop {
        match receiver.recv_timeout(IDLE) {
            Ok(work) => work(&|| lock(load).jobs -= 1),
            Err(RecvTimeoutError::Timeout) => {
                let mut load = lock(load);
                if load.threads > load.jobs {
                    load.threads -= 1;
                    return;
                }
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Real {
    pub fn submit<T: Send + 'static>(
        &self,
        lane: Lane,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Pending<T> {
        let result = Arc::new(Mutex::new(Progress::Unasked));
        let pending = Pending { readiness: Arc::new(Readiness::default()), result, on_abandon: None };
        let (readiness, result) = (pending.readiness.clone(), Arc::downgrade(&pending.result));
        let reactor = self.reactor.clone();
        let work = move |ending: &dyn Fn()| {
            let outcome = (result.strong_count() > 0).then(call);
            ending();
            if let (Some(outcome), Some(result)) = (outcome, result.upgrade()) {
                let before = std::mem::replace(&mut *lock(&result), Progress::Done(outcome));
                if matches!(before, Progress::Awaited) {
                    reactor.finish(readiness);
                }
            }
        };
        match self.pool.run(lane, Box::new(work)) {
            Err(error) => *lock(&pending.result) = Progress::Done(Err(error)),
            Ok(()) if lane == Lane::Files => {
                self.pool.linger(|| {
                    pending.result.try_lock().is_ok_and(|progress| matches!(*progress, Progress::Done(_)))
                });
            }
            Ok(()) => {}
        }
        pending
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    fn finish<T>(real: &Real, job: &Pending<T>) -> T {
        loop {
            match job.take() {
                Ok(value) => return value,
                Err(_) => real.poll(Some(Duration::from_millis(5)), &mut Vec::new()),
            }
        }
    }

    #[test]
    fn stalled_lookups_stay_bounded_spare_the_files_and_give_their_threads_back() {
        let real = Real::new().unwrap();
        let (release, stalled) = crossbeam_channel::bounded::<()>(0);
        let started = Arc::new(AtomicUsize::new(0));
        let lookups: Vec<_> = (0..500)
            .map(|_| {
                let (stalled, started) = (stalled.clone(), started.clone());
                real.submit(Lane::Lookups, move || Ok((started.fetch_add(1, SeqCst), stalled.recv())))
            })
            .collect();
        assert_eq!(finish(&real, &real.submit(Lane::Files, || Ok(7))), 7);

        drop(lookups);
        drop(release);
        let everyone = Arc::new(std::sync::Barrier::new(Lane::Lookups.most_threads()));
        let meet =
            |everyone: Arc<std::sync::Barrier>| real.submit(Lane::Lookups, move || Ok(everyone.wait()));
        let later: Vec<_> = (0..Lane::Lookups.most_threads()).map(|_| meet(everyone.clone())).collect();
        assert_eq!(later.iter().filter(|job| finish(&real, job).is_leader()).count(), 1);
        assert!(started.load(SeqCst) <= Lane::Lookups.most_threads(), "an abandoned lookup was started");
    }
}
