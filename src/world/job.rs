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
    pub(super) result: Arc<Mutex<Option<io::Result<T>>>>,
    pub(super) on_abandon: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl<T> Pending<T> {
    pub fn readiness(&self) -> &Readiness {
        &self.readiness
    }

    pub fn take(&self) -> Attempt<T> {
        Ok(lock(&self.result).take().ok_or(Stall::Wait(Interest::READ))??)
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(stop) = self.on_abandon.take() {
            stop();
        }
    }
}
