//! A simulated clock, network and disk.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{NEVER, Time, Token};

#[derive(Default)]
pub struct Sim {
    clock: AtomicU64,
}

impl Sim {
    pub fn time(&self) -> Time {
        self.clock.load(Relaxed)
    }

    pub fn tick(&self) -> Time {
        let now = self.time().saturating_add(1000).min(NEVER - 1);
        self.clock.store(now, Relaxed);
        now
    }

    pub fn next_event(&self) -> Time {
        NEVER
    }

    pub fn poll(&self, deadline: Time, _woken: &mut [Token]) {
        if deadline != NEVER {
            self.clock.fetch_max(deadline, Relaxed);
        }
    }
}
