//! Ends runs that outlast their budget of real time, which a loop that never switches would not notice.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::{RecvTimeoutError, Sender};

use crate::sched::{Alert, Scheduler};

/// Looking this often spares each run a system call to say that it has begun.
const PATROL: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Ward(Mutex<Option<(Instant, Arc<Scheduler>)>>);

impl Ward {
    fn lock(&self) -> MutexGuard<'_, Option<(Instant, Arc<Scheduler>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An OS thread that watches one run at a time.
pub struct Watchdog {
    ward: Arc<Ward>,
    /// Dropping it ends the thread.
    _leash: Sender<()>,
}

/// The run is watched until this is dropped.
pub struct Watch<'a>(&'a Ward);

impl Watchdog {
    pub fn start() -> io::Result<Watchdog> {
        let (leash, held) = crossbeam_channel::bounded(0);
        let ward = Arc::<Ward>::default();
        let watched = ward.clone();
        thread::Builder::new().name("kola-watchdog".into()).spawn(move || {
            while held.recv_timeout(PATROL) == Err(RecvTimeoutError::Timeout) {
                let mut ward = watched.lock();
                if let Some((_, scheduler)) = ward.take_if(|(deadline, _)| *deadline <= Instant::now()) {
                    scheduler.alert(Alert::Overtime);
                }
            }
        })?;
        Ok(Watchdog { ward, _leash: leash })
    }

    pub fn watch(&self, scheduler: &Arc<Scheduler>, limit: Duration) -> Watch<'_> {
        *self.ward.lock() = Instant::now().checked_add(limit).map(|deadline| (deadline, scheduler.clone()));
        Watch(&self.ward)
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        *self.0.lock() = None;
    }
}
