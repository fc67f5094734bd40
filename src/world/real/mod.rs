//! The machine that the process runs on.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{Time, Token};

pub struct Real {
    start: Instant,
    poller: polling::Poller,
    events: Mutex<polling::Events>,
}

impl Real {
    pub fn new() -> io::Result<Real> {
        Ok(Real { start: Instant::now(), poller: polling::Poller::new()?, events: Mutex::default() })
    }

    pub fn time(&self) -> Time {
        self.start.elapsed().as_nanos() as Time
    }

    pub fn poll(&self, timeout: Option<Duration>, _woken: &mut [Token]) {
        let Ok(mut events) = self.events.try_lock() else { return };
        events.clear();
        self.poller.wait(&mut events, timeout).expect("the poller's own descriptors are valid");
    }

    pub fn notify(&self) {
        self.poller.notify().expect("the poller's own descriptors are valid");
    }

    pub fn is_awaited(&self) -> bool {
        false
    }
}
