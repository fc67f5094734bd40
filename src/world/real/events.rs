//! Edge-triggered socket events, from `polling`.
//!
//! On Linux the common wait goes straight to `polling`'s epoll descriptor. `Poller::wait` spends up to four more system
//! calls on its timer and its notifier, and hides whether the peer has hung up, which costs every message a second read.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use crate::world::Interest;

const VALID: &str = "the poller's own descriptors are valid";

pub struct Event {
    pub key: usize,
    pub happened: Interest,
    /// The event is known to tell of data or room alone, and not of a hang-up or an error.
    pub clear: bool,
}

pub struct Events {
    poller: polling::Poller,
    /// Outlasts a mere look, which would otherwise swallow the notice meant for a thread that is about to wait.
    notified: AtomicBool,
    /// Held by the one thread that waits.
    batch: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    events: Vec<Event>,
    polled: polling::Events,
}

impl Events {
    pub fn new() -> io::Result<Events> {
        Ok(Events { poller: polling::Poller::new()?, notified: false.into(), batch: Mutex::default() })
    }

    pub fn notify(&self) {
        self.notified.store(true, SeqCst);
        self.poller.notify().expect(VALID);
    }

    /// Waits, then calls `deliver`, unless another thread is waiting.
    pub fn wait(&self, timeout: Option<Duration>, deliver: impl FnOnce(&[Event])) {
        let Ok(mut batch) = self.batch.try_lock() else { return };
        batch.events.clear();
        self.gather(&mut batch, if self.notified.load(SeqCst) { Some(Duration::ZERO) } else { timeout });
        if timeout != Some(Duration::ZERO) {
            self.notified.swap(false, SeqCst);
        }
        deliver(&batch.events);
    }

    fn gather_portably(&self, Batch { events, polled }: &mut Batch, timeout: Option<Duration>) {
        polled.clear();
        self.poller.wait(polled, timeout).expect(VALID);
        events.extend(polled.iter().map(|event| Event {
            key: event.key,
            happened: Interest { read: event.readable, write: event.writable },
            clear: false,
        }));
    }
}

#[cfg(target_os = "linux")]
impl Events {
    /// Reports the events of `socket` under `key`, until [`Events::forget`].
    pub fn watch(&self, socket: BorrowedFd<'_>, key: usize) -> io::Result<()> {
        use rustix::event::epoll::{EventData, EventFlags as Flags, add};
        let flags = Flags::IN | Flags::OUT | Flags::RDHUP | Flags::PRI | Flags::ET;
        Ok(add(&self.poller, socket, EventData::new_u64(key as u64), flags)?)
    }

    /// Closing the socket is enough here.
    pub fn forget(&self, _socket: BorrowedFd<'_>) {}

    fn gather(&self, batch: &mut Batch, timeout: Option<Duration>) {
        use rustix::event::epoll::{self, EventFlags as Flags};
        use std::mem::MaybeUninit;

        // epoll counts whole milliseconds, so it returns early, and `polling`'s timer does the rest.
        let millis = timeout.map(|timeout| timeout.as_millis().min(i32::MAX as u128) as i64);
        if millis == Some(0) && timeout != Some(Duration::ZERO) {
            return self.gather_portably(batch, timeout);
        }
        let timeout =
            millis.map(|ms| rustix::event::Timespec { tv_sec: ms / 1000, tv_nsec: ms % 1000 * 1_000_000 });
        let mut room = [const { MaybeUninit::<epoll::Event>::uninit() }; 512];
        let found = match epoll::wait(&self.poller, &mut room, timeout.as_ref()) {
            Err(rustix::io::Errno::INTR) => return,
            waited => waited.expect(VALID).0,
        };
        let trouble = Flags::HUP | Flags::ERR;
        batch.events.extend(found.iter().map(|&epoll::Event { flags, data, .. }| Event {
            key: data.u64() as usize,
            happened: Interest {
                read: flags.intersects(Flags::IN | Flags::RDHUP | trouble),
                write: flags.intersects(Flags::OUT | trouble),
            },
            clear: !flags.intersects(Flags::RDHUP | Flags::PRI | trouble),
        }));
        // `polling` keeps this key for its notifier, which only its own wait sets up again.
        if batch.events.iter().any(|event| event.key == usize::MAX) {
            self.gather_portably(batch, Some(Duration::ZERO));
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Events {
    /// Reports the events of `socket` under `key`, until [`Events::forget`].
    pub fn watch(&self, socket: BorrowedFd<'_>, key: usize) -> io::Result<()> {
        use std::os::fd::AsRawFd;
        // SAFETY: a socket calls `forget` before it closes.
        unsafe {
            self.poller.add_with_mode(socket.as_raw_fd(), polling::Event::all(key), polling::PollMode::Edge)
        }
    }

    pub fn forget(&self, socket: BorrowedFd<'_>) {
        let _never_added = self.poller.delete(socket);
    }

    fn gather(&self, batch: &mut Batch, timeout: Option<Duration>) {
        self.gather_portably(batch, timeout);
    }
}
