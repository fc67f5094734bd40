//! Stands in for `src/world`: a clock that races ahead, and an idle wait that only `notify` or a deadline ends.

use std::sync::MutexGuard;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use loom::sync::{Condvar, Mutex};

pub type Time = u64;

pub const NEVER: Time = u64::MAX;

pub fn deadline_after(now: Time, ms: u64) -> Time {
    now.saturating_add(ms.saturating_mul(1_000_000))
}

/// Each reading moves the clock so far that the pool takes every thread for one that computes, and gives up a search at once.
const READING: Time = 600_000;

/// Waits shorter than this are over at once, and longer ones never are.
const SOON: Time = 1_000_000_000;

#[derive(Default)]
pub struct World {
    pub output: Output,
    clock: AtomicU64,
    notified: Mutex<bool>,
    notice: Condvar,
}

#[derive(Default)]
pub struct Output;

impl Output {
    pub fn flush(&self) {}
}

impl World {
    pub fn time(&self) -> Time {
        self.clock.fetch_add(READING, Relaxed)
    }

    #[allow(clippy::ptr_arg, reason = "as in the real world")]
    pub fn poll(&self, deadline: Time, _woken: &mut Vec<Token>) {
        let mut notified = self.notified.lock().unwrap();
        if deadline < SOON {
            self.clock.fetch_max(deadline, Relaxed);
        }
        while !*notified && deadline >= SOON {
            notified = self.notice.wait(notified).unwrap();
        }
        *notified = false;
    }

    pub fn notify(&self) {
        *self.notified.lock().unwrap() = true;
        self.notice.notify_one();
    }

    pub fn is_awaited(&self) -> bool {
        false
    }

    pub fn is_simulated(&self) -> bool {
        false
    }

    pub fn is_guided(&self) -> bool {
        false
    }

    pub fn touch(&self, _object: Object, _write: bool) {}

    pub fn next_event(&self) -> Time {
        NEVER
    }

    pub fn decisions(&self) -> MutexGuard<'_, Decisions> {
        unreachable!("the pool makes no decisions")
    }
}

pub struct Token {
    pub thread: usize,
    pub stamp: u32,
}

pub mod memory {
    #[derive(Debug, PartialEq)]
    pub struct Refused;

    pub fn restore_reserve() {}

    pub fn populate(_block: std::ptr::NonNull<u8>, _bytes: usize) {}

    pub unsafe fn obtain(layout: std::alloc::Layout) -> Result<std::ptr::NonNull<u8>, Refused> {
        // SAFETY: the caller promises that the layout is not empty.
        std::ptr::NonNull::new(unsafe { std::alloc::alloc(layout) }).ok_or(Refused)
    }
}

// The rest is named by the scheduler, and never met in a model.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupt {}

pub enum Object {
    Chan(u64),
    Sending(u64),
    Receiving(u64),
    Thread(u64),
    ThreadIds,
    Cancellation,
    World,
}

pub trait Watched {
    fn is_ready(&self) -> bool;
}

pub struct Watch;

impl Watch {
    pub fn raise(&self) -> Option<Token> {
        None
    }

    pub fn is_removed(&self) -> bool {
        true
    }
}

pub struct Turn<'a> {
    pub runnable: &'a [u64],
    pub previous: Option<u64>,
    pub vain: bool,
    pub forced: bool,
    pub timeout: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    Run(usize),
    Timeout,
    Abandon,
}

pub trait Guide {
    fn pick(&mut self, turn: &Turn<'_>) -> Pick;
    fn woke(&mut self, thread: u64);
    fn clock_jumped(&mut self);
}

pub enum Decisions {}

impl Decisions {
    pub fn guide(&mut self) -> Option<&mut dyn Guide> {
        match *self {}
    }

    pub fn thread(&mut self, _runnable: usize) -> usize {
        match *self {}
    }
}
