//! A call that may block the OS thread that makes it, and so may have been handed to another.

use std::io;
use std::sync::{Arc, Mutex};

use super::{Attempt, Interest, Readiness, Stall, lock};

pub enum Job<T> {
    Done(io::Result<T>),
    Pending(Pending<T>),
}

/// A job on the blocking pool. Dropping it abandons the job: it does not start if it has not yet.
pub struct Pending<T> {
    pub(super) readiness: Arc<Readiness>,
    pub(super) result: Arc<Mutex<Progress<T>>>,
    pub(super) on_abandon: Option<Box<dyn FnOnce() + Send + Sync>>,
}

pub(super) enum Progress<T> {
    /// Nobody has had to wait yet, so nobody needs waking.
    Unasked,
    Awaited,
    Done(io::Result<T>),
}

impl<T> Pending<T> {
    pub fn readiness(&self) -> &Readiness {
        &self.readiness
    }

    pub fn take(&self) -> Attempt<T> {
        match std::mem::replace(&mut *lock(&self.result), Progress::Awaited) {
            Progress::Done(result) => Ok(result?),
            _ => Err(Stall::Wait(Interest::READ)),
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(stop) = self.on_abandon.take() {
            stop();
        }
    }
}
