//! How a call on the world waits, times out, is cancelled and fails. `std/io.kl` holds the other side.

use std::io::{self, ErrorKind};

use crate::sched::Waiting;
use crate::vm::builtins::{Builtin, BuiltinFn, Flow};
use crate::vm::heap::{Buffer, Heap};
use crate::vm::{Cx, Trap};
use crate::world::{
    Attempt, Awaited, Calls, Interest, Job, NEVER, Object, Pending, Readiness, Stall, Time, Token, Want,
    World, deadline_after,
};

pub const TABLE: &[Builtin] = builtins![failure_take, handle_close, wait_abandon];

/// A value and a status. Any status but these three is the address of a kept `io::Error`.
pub type Reply = (usize, usize);

const DONE: usize = 0;
const LATE: usize = 1;
const ENDED: usize = 2;

/// `io::Wait`. It lies in the caller's frame, and so outlasts each park.
#[repr(C)]
pub struct Wait {
    pub ms: u64,
    /// Set when the call first has to wait.
    deadline: Time,
    /// How much of a write is done.
    pub progress: usize,
    /// Where the thread has left its token, and under which key.
    readiness: *const Readiness,
    key: usize,
    /// The address of a kept `Pending`.
    job: usize,
    pub cancellable: bool,
    /// The deadline only guards against a stalled peer, so it may be off by a tick.
    rough: bool,
    /// The caller goes on from `progress` if a write is cut short.
    pub resumable: bool,
}

/// A built-in that may park: what a report calls its wait, and the built-in itself, to run again afterwards.
#[derive(Clone, Copy)]
pub struct Call(pub &'static Waiting, pub BuiltinFn);

macro_rules! call {
    ($name:literal, $builtin:path) => {
        call!($name, $builtin, cancellable: true)
    };
    ($name:literal, $builtin:path, cancellable: $cancellable:literal) => {
        super::wait::Call(&$crate::sched::Waiting { call: $name, cancellable: $cancellable }, builtin!($builtin))
    };
}

/// Why an attempt gave no value.
pub enum Halt {
    Stall(Stall),
    Ended,
    Trap(Trap),
}

impl From<Stall> for Halt {
    fn from(stall: Stall) -> Halt {
        Halt::Stall(stall)
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Halt {
        Halt::Stall(Stall::Failed(error))
    }
}

impl From<Trap> for Halt {
    fn from(trap: Trap) -> Halt {
        Halt::Trap(trap)
    }
}

pub type Outcome = Result<usize, Halt>;

/// Something that a stalled call can wait on.
pub trait Source {
    /// Noted before each attempt, so that an event during it is not missed.
    fn events(&self) -> u64;
    fn enrol(
        &self,
        seen: u64,
        interest: Interest,
        wait: &mut Wait,
        token: Token,
        awaited: Option<Awaited>,
    ) -> bool;
}

impl Source for Readiness {
    fn events(&self) -> u64 {
        self.events()
    }

    fn enrol(
        &self,
        seen: u64,
        interest: Interest,
        wait: &mut Wait,
        token: Token,
        awaited: Option<Awaited>,
    ) -> bool {
        (wait.readiness, wait.key) = (self, std::ptr::from_mut(wait).addr());
        self.wait(seen, interest, wait.key, token, awaited)
    }
}

impl Wait {
    fn withdraw(&mut self) {
        // SAFETY: the source is lent to the call that waits, which ends its `Wait` before the loan.
        if let Some(readiness) = unsafe { std::mem::take(&mut self.readiness).as_ref() } {
            readiness.withdraw(self.key);
        }
    }
}

/// The world, for a call that may change what other threads find in it.
pub fn world(cx: &Cx) -> &World {
    let world = cx.run.sched.world();
    world.touch(Object::World, true);
    world
}

pub fn cancelled() -> io::Error {
    io::Error::new(ErrorKind::Interrupted, "cancelled")
}

/// The reply of a call that never waits.
pub fn reply(world: &World, outcome: io::Result<usize>) -> Reply {
    outcome.map_or_else(|error| (0, world.kept.keep(error)), |value| (value, DONE))
}

/// Ends a call. One that was free to wait is a place to switch threads, and one that achieved nothing is a vain poll.
#[inline]
fn conclude(cx: &mut Cx, wait: &Wait, outcome: Outcome) -> Flow<Reply> {
    let (reply, vain) = match outcome {
        Ok(value) => ((value, DONE), false),
        Err(Halt::Ended) => ((0, ENDED), false),
        Err(Halt::Trap(trap)) => return Flow::Trap(trap),
        Err(Halt::Stall(Stall::Failed(error))) => {
            let vain = error.kind() == ErrorKind::Interrupted && wait.deadline == 0;
            (reply(world(cx), Err(error)), vain)
        }
        Err(Halt::Stall(_)) => ((0, LATE), wait.ms == 0),
    };
    let sched = &mut cx.run.sched;
    let yields =
        if vain { sched.vain_poll() } else { (wait.ms > 0 || wait.cancellable) && sched.switch_point() };
    if yields { Flow::Yield(reply) } else { Flow::Done(reply) }
}

/// Repeats `attempt`, parking in between, until it gives an outcome or `wait` allows no more.
#[inline(always)]
pub fn patiently(
    cx: &mut Cx,
    wait: &mut Wait,
    Call(waiting, again): Call,
    source: &impl Source,
    mut attempt: impl FnMut(&World, &mut Heap, &mut usize) -> Outcome,
) -> Flow<Reply> {
    wait.withdraw();
    let outcome = loop {
        if wait.cancellable && cx.run.sched.is_cancelled() {
            break Err(cancelled().into());
        }
        let world = cx.run.sched.world();
        world.touch(Object::World, true);
        let seen = source.events();
        let (interest, retry) = match attempt(world, &mut cx.heap, &mut wait.progress) {
            Err(Halt::Stall(Stall::Wait(interest))) if wait.ms > 0 => (interest, NEVER),
            Err(Halt::Stall(Stall::Until(time))) if wait.ms > 0 => (Interest::READ, time),
            outcome => break outcome,
        };
        match wait.deadline {
            0 => {
                let exact = !wait.rough && wait.ms != u64::MAX;
                wait.deadline =
                    deadline_after(if exact { world.time() } else { cx.run.sched.recent_time() }, wait.ms);
            }
            NEVER => {}
            deadline if world.time() >= deadline => break Err(Stall::Until(deadline).into()),
            _ => {}
        }
        let (awaited, deadline) = (world.awaited(), wait.deadline.min(retry));
        if cx
            .run
            .sched
            .wait_outside(waiting, deadline, |token| source.enrol(seen, interest, wait, token, awaited))
        {
            return Flow::Park(again);
        }
        wait.withdraw();
    };
    conclude(cx, wait, outcome)
}

/// Starts a job, unless the thread is cancelled, and gives what `finish` makes of its result.
pub fn perform<T: Send + 'static>(
    cx: &mut Cx,
    wait: &mut Wait,
    call: Call,
    start: impl FnOnce(&World, Calls) -> Job<T>,
    mut finish: impl FnMut(T, &World, &mut Heap) -> Outcome,
) -> Flow<Reply> {
    if wait.job == 0 {
        let calls = if cx.run.sched.is_seeded() { Calls::Inline } else { Calls::Pooled };
        let refused = wait.cancellable && cx.run.sched.is_cancelled();
        match if refused { Job::Done(Err(cancelled())) } else { start(world(cx), calls) } {
            Job::Pending(pending) => wait.job = world(cx).kept.keep(pending),
            Job::Done(result) => {
                let outcome = result
                    .map_err(Halt::from)
                    .and_then(|value| finish(value, cx.run.sched.world(), &mut cx.heap));
                return conclude(cx, wait, outcome);
            }
        }
        wait.cancellable = call.0.cancellable;
    }
    // SAFETY: this same built-in kept a `Pending<T>` there, before it parked or just now.
    let pending = unsafe { &*(wait.job as *const Pending<T>) };
    let flow =
        patiently(cx, wait, call, pending.readiness(), |world, heap, _| finish(pending.take()?, world, heap));
    if !matches!(flow, Flow::Park(_)) {
        wait_abandon(cx, wait);
    }
    flow
}

/// A read's request, from an `io::Want` and its size.
pub fn want(cx: &Cx, want: u8, size: usize) -> Want {
    let size = cx.heap.ceiling().map_or(size, |ceiling| size.min(overflowing(ceiling)));
    [Want::Some, Want::Exact(size), Want::Line(size), Want::UpTo(size)][usize::from(want)]
}

/// A count of bytes that is sure to trap on its way into a heap of this size. The world gathers bytes in memory of its
/// own, and need go no further.
pub fn overflowing(ceiling: usize) -> usize {
    ceiling.saturating_mul(2)
}

/// Appends to a kola vector, and gives the count.
pub fn append(out: &mut Buffer, heap: &mut Heap, bytes: &[u8]) -> Outcome {
    out.extend(heap, bytes)?;
    Ok(bytes.len())
}

/// The outcome of a read whose sink was [`append`].
pub fn appended(read: Attempt<Option<Outcome>>) -> Outcome {
    read?.ok_or(Halt::Ended)?
}

fn wait_abandon(cx: &mut Cx, wait: &mut Wait) {
    wait.withdraw();
    if wait.job != 0 {
        handle_close(cx, std::mem::take(&mut wait.job));
    }
}

fn handle_close(cx: &mut Cx, handle: usize) {
    world(cx).kept.release(handle);
}

/// `ErrorKind` of `std/error.kl`.
enum Kind {
    Cancelled,
    TimedOut,
    Broken = 3,
    Full,
    NotFound = 6,
    Denied,
    Exists,
    Refused,
    Reset,
    InUse,
    Eof,
    TooLarge,
    Invalid,
    Other,
}

fn failure_take(cx: &mut Cx, status: usize, message: &mut Buffer) -> Result<u8, Trap> {
    // SAFETY: `std` passes a status that `reply` made, once.
    let error = unsafe { &*(status as *const io::Error) };
    let (kind, text) = (error.kind(), error.to_string());
    cx.run.sched.world().kept.release(status);
    message.extend(&mut cx.heap, text.as_bytes())?;
    Ok(match kind {
        ErrorKind::Interrupted => Kind::Cancelled,
        ErrorKind::TimedOut => Kind::TimedOut,
        ErrorKind::BrokenPipe | ErrorKind::NotConnected => Kind::Broken,
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Kind::Full,
        ErrorKind::NotFound => Kind::NotFound,
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Kind::Denied,
        ErrorKind::AlreadyExists => Kind::Exists,
        ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
            Kind::Refused
        }
        ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted => Kind::Reset,
        ErrorKind::AddrInUse | ErrorKind::ResourceBusy | ErrorKind::DirectoryNotEmpty => Kind::InUse,
        ErrorKind::UnexpectedEof => Kind::Eof,
        ErrorKind::FileTooLarge | ErrorKind::OutOfMemory | ErrorKind::ArgumentListTooLong => Kind::TooLarge,
        ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::InvalidFilename => Kind::Invalid,
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::AddrNotAvailable => Kind::Invalid,
        _ => Kind::Other,
    } as u8)
}
