//! What SIGINT, SIGTERM, SIGQUIT and a closed output pipe do to a program.
//!
//! A program that cannot notice cancellation ends at once. One that can is *armed*: the first signal cancels it, and a
//! second, or the end of the grace period, aborts it. A guard holds the first signal back.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::{Output, lock, output};

/// A signal repeated this soon is the same one: `timeout` sends it to its child, and then to their process group.
const ECHO: Duration = Duration::from_millis(30);

/// How long a program that ends at once has to flush its output.
const LAST_FLUSH: Duration = Duration::from_secs(1);

/// How many times a stalled reader is looked for, in the second half of the grace period.
const LOOKS: u32 = 10;

/// What the scheduler must do about a signal, given by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupt {
    /// Cancel `main`'s thread.
    Cancel(i32),
    /// List the threads and exit with 128 plus the number.
    Abort(i32),
    /// List the threads and go on.
    Inquire,
}

type Deliver = Box<dyn Fn(Interrupt) + Send + Sync>;

/// See the module's description.
#[derive(Default)]
pub struct Interrupts {
    armed: AtomicBool,
    state: Mutex<State>,
    handler: OnceLock<Arc<Handler>>,
}

#[derive(Default)]
struct State {
    guards: usize,
    first: Option<i32>,
    delivered: bool,
}

struct Handler {
    output: Arc<Output>,
    grace: Duration,
    deliver: Deliver,
}

impl Interrupts {
    /// Notes that the program has opened a nursery, a listener or a `Poller`, or has looked for cancellation.
    pub fn arm(&self) {
        if !self.is_armed() {
            self.armed.store(true, Relaxed);
        }
    }

    pub fn is_armed(&self) -> bool {
        self.armed.load(Relaxed)
    }

    /// The number of the signal that cancelled the program, if one has.
    pub fn delivered(&self) -> Option<i32> {
        let state = lock(&self.state);
        state.first.filter(|_| state.delivered)
    }

    /// Holds the first signal back until the matching [`Interrupts::restore`].
    pub fn hold(&self) {
        lock(&self.state).guards += 1;
    }

    /// Whether a signal is being held back.
    pub fn is_pending(&self) -> bool {
        let state = lock(&self.state);
        state.first.is_some() && !state.delivered
    }

    pub fn restore(&self) {
        lock(&self.state).guards -= 1;
        self.deliver_first();
    }

    pub(super) fn watch(
        self: &Arc<Self>,
        output: Arc<Output>,
        grace: Duration,
        deliver: Deliver,
    ) -> io::Result<()> {
        let handler = self.handler.get_or_init(|| Arc::new(Handler { output, grace, deliver })).clone();
        // A write past `ulimit -f` then fails instead of killing the process. Unlike ignoring it, this spares children.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGQUIT])?;
        let this = self.clone();
        thread::Builder::new().name("kola-signals".into()).spawn(move || {
            let mut first: Option<(i32, Instant)> = None;
            for signal in signals.forever() {
                match first {
                    _ if signal == SIGQUIT => (handler.deliver)(Interrupt::Inquire),
                    Some((earlier, when)) if signal == earlier && when.elapsed() < ECHO => {}
                    Some(_) => (handler.deliver)(Interrupt::Abort(signal)),
                    None => {
                        first = Some((signal, Instant::now()));
                        lock(&this.state).first.get_or_insert(signal);
                        this.deliver_first();
                    }
                }
            }
        })?;
        Ok(())
    }

    /// Nobody reads the output any more, which ends the program as a signal would.
    pub(super) fn pipe_closed(&self) {
        lock(&self.state).first.get_or_insert(SIGPIPE);
        self.deliver_first();
    }

    fn deliver_first(&self) {
        let mut state = lock(&self.state);
        let (Some(signal), 0, false) = (state.first, state.guards, state.delivered) else { return };
        state.delivered = true;
        drop(state);
        let Some(handler) = self.handler.get().cloned() else { std::process::exit(128 + signal) };
        if !self.is_armed() {
            // A reader that has stalled must not keep the program alive.
            let deadline = thread::Builder::new().spawn(move || {
                thread::sleep(LAST_FLUSH);
                std::process::exit(128 + signal);
            });
            if deadline.is_ok() {
                handler.output.flush();
            }
            std::process::exit(128 + signal);
        }
        (handler.deliver)(Interrupt::Cancel(signal));
        let _a_second_signal_will_do = thread::Builder::new().spawn(move || {
            sit_out(handler.grace);
            (handler.deliver)(Interrupt::Abort(signal));
        });
    }
}

/// Lets the grace period pass. One write may take only half of it, since no cleanup runs while a worker waits for that.
fn sit_out(grace: Duration) {
    let half = grace / 2;
    thread::sleep(half);
    for _ in 0..LOOKS {
        let _the_abort_will_do = output::desert_stalled_reader(half);
        thread::sleep(half / LOOKS);
    }
}
