//! The machine that the process runs on.

mod child;
mod disk;
mod events;
mod pool;
mod socket;
mod stdin;

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use slab::Slab;

pub use child::Finished;
pub use disk::{Files, is_special};
pub use pool::Lane;

use super::{Awaited, Interest, Readiness, Time, Token, lock};

/// The hard limit on descriptors is usually infinite there, and no soft one may be.
const MACOS_OPEN_MAX: u64 = 10_240;

pub struct Real {
    reactor: Arc<Reactor>,
    pool: pool::Pool,
    stdin: Arc<stdin::Stdin>,
    pub awaited: Awaited,
}

/// What sockets and the blocking pool share with the thread that polls.
struct Reactor {
    start: Instant,
    events: events::Events,
    /// Sockets, by the key of their events.
    sockets: Mutex<Slab<Arc<Readiness>>>,
    /// Jobs that have ended since the last poll.
    finished: Mutex<Vec<Arc<Readiness>>>,
}

impl Reactor {
    fn time(&self) -> Time {
        self.start.elapsed().as_nanos() as Time
    }

    fn finish(&self, job: Arc<Readiness>) {
        lock(&self.finished).push(job);
        self.events.notify();
    }
}

impl Real {
    pub fn new() -> io::Result<Real> {
        // The soft limit is low only for the sake of programs that use `select`.
        let limit = getrlimit(Resource::Nofile);
        let raise = |current| setrlimit(Resource::Nofile, Rlimit { current, ..limit });
        if raise(limit.maximum).is_err() {
            let _keep_the_old_limit = raise(limit.current.max(Some(MACOS_OPEN_MAX)));
        }
        let events = events::Events::new()?;
        let reactor =
            Reactor { start: Instant::now(), events, sockets: Mutex::default(), finished: Mutex::default() };
        Ok(Real {
            reactor: Arc::new(reactor),
            pool: Default::default(),
            stdin: Arc::default(),
            awaited: Awaited::default(),
        })
    }

    pub fn time(&self) -> Time {
        self.reactor.time()
    }

    pub fn poll(&self, timeout: Option<Duration>, woken: &mut Vec<Token>) {
        self.reactor.events.wait(timeout, |events| {
            let sockets = lock(&self.reactor.sockets);
            for event in events {
                if let Some(socket) = sockets.get(event.key) {
                    socket.raise(event.happened, event.clear, woken);
                }
            }
            drop(sockets);
            for job in lock(&self.reactor.finished).drain(..) {
                job.raise(Interest::BOTH, true, woken);
            }
        });
    }

    pub fn notify(&self) {
        self.reactor.events.notify();
    }
}

/// Fills `bytes` from a generator that the system has seeded, one for each OS thread.
pub fn fill_random(bytes: &mut [u8]) {
    thread_local! {
        static GENERATOR: RefCell<ChaCha20Rng> = {
            let mut seed = [0; 32];
            getrandom::fill(&mut seed).expect("the system has a source of randomness");
            RefCell::new(ChaCha20Rng::from_seed(seed))
        };
    }
    GENERATOR.with_borrow_mut(|generator| generator.fill_bytes(bytes));
}
