//! Starting, joining and naming threads.

use super::scopes::Handle;
use super::{Code, flow};
use crate::sched::{Fate, Parcel, Parent, Ref, Step, Thread};
use crate::vm::builtins::{Builtin, Flow};
use crate::vm::heap::Buffer;
use crate::vm::run::{Chore, Launch, Task};
use crate::vm::{Cx, Trap};

pub const TABLE: &[Builtin] = builtins![
    thread_spawn,
    thread_contain,
    thread_start,
    thread_join,
    thread_cancel,
    thread_is_done,
    thread_abandon,
    thread_id_of,
    thread_id,
    thread_set_name,
    thread_trap,
    thread_workers,
    switch_point,
    vain_poll,
    signal_exit_code,
];

/// A `Thread`'s one field, which is 0 until the thread has started and once it is joined. The built-ins write it
/// themselves, since their caller may be unwound before it sees a result.
type Slot<'a> = &'a mut Option<Ref<Thread>>;

#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "the arguments of a built-in are words")]
fn thread_spawn(
    cx: &mut Cx,
    slot: Slot<'_>,
    Code(runner): Code,
    Code(entry): Code,
    context: Parcel,
    context_bytes: usize,
    result_bytes: usize,
    host: u32,
    isolated: bool,
) -> Result<Step, Trap> {
    let parent = Parent::Here;
    let launch = Launch {
        runner,
        entry,
        context,
        context_bytes,
        result_bytes,
        parent,
        host,
        isolated,
        joinable: true,
    };
    // SAFETY: `std` takes them all from one instance.
    *slot = unsafe { cx.launch(launch) }?.into();
    Ok(cx.run.sched.step())
}

/// Runs an isolated thread in place of the current one, which waits for its end.
fn thread_contain(
    cx: &mut Cx,
    slot: Slot<'_>,
    Code(runner): Code,
    Code(entry): Code,
    context: Parcel,
    context_bytes: usize,
    result_bytes: usize,
) -> Result<Step, Trap> {
    let (parent, host) = (Parent::Caller, cx.run.sched.current().host());
    let launch = Launch {
        runner,
        entry,
        context,
        context_bytes,
        result_bytes,
        parent,
        host,
        isolated: true,
        joinable: true,
    };
    // SAFETY: `std` takes them all from one instance.
    *slot = unsafe { cx.launch(launch) }?.into();
    Ok(Step::Park)
}

/// Starts a thread in a nursery, or else a daemon.
#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "the arguments of a built-in are words")]
fn thread_start(
    cx: &mut Cx,
    nursery: &Handle,
    Code(runner): Code,
    Code(entry): Code,
    context: Parcel,
    context_bytes: usize,
    host: u32,
    isolated: bool,
) -> Result<Step, Trap> {
    let parent = nursery.block().map_or(Parent::Nobody, Parent::Block);
    let launch = Launch {
        runner,
        entry,
        context,
        context_bytes,
        result_bytes: 0,
        parent,
        host,
        isolated,
        joinable: false,
    };
    // SAFETY: `std` takes them all from one instance.
    unsafe { cx.launch(launch) }?;
    Ok(cx.run.sched.step())
}

#[inline(always)]
fn thread_join(cx: &mut Cx, slot: Slot<'_>, result: Parcel, bytes: usize) -> Flow<()> {
    let thread = slot.expect("a thread is joined once");
    match cx.run.sched.join(thread) {
        None => Flow::Park(builtin!(thread_join)),
        Some(Fate::Returned) => {
            // SAFETY: the thread has ended and left its result, which is of the parcel's type.
            unsafe { result.fill(Task::parcel(thread).message(), bytes.div_ceil(8)) };
            *slot = None;
            cx.run.sched.recycle(thread);
            flow(cx.run.sched.step(), ())
        }
        Some(_) => Flow::Trap(Trap::new(format!("joined thread {}, which was stopped", thread.id()))),
    }
}

fn thread_cancel(cx: &mut Cx, thread: Ref<Thread>) {
    cx.run.sched.cancel_thread(thread);
}

fn thread_is_done(cx: &mut Cx, thread: Ref<Thread>) -> Flow<bool> {
    let done = cx.run.sched.is_done(thread);
    flow(cx.run.sched.vain_step(), done)
}

fn thread_abandon(cx: &mut Cx, thread: Ref<Thread>) {
    if cx.run.sched.abandon(thread) != Fate::Running {
        cx.run.chores.push(Chore::Bury(thread));
    }
}

fn thread_id_of(_: &mut Cx, thread: Ref<Thread>) -> u64 {
    thread.id()
}

fn thread_id(cx: &mut Cx) -> u64 {
    cx.run.sched.current().id()
}

fn thread_set_name(cx: &mut Cx, name: &str) {
    tracing::trace!(target: "kola", kind = "name", thread = thread_id(cx), name);
    cx.task().own.get_or_insert_default().name = Some(name.to_owned());
}

/// Tells an isolated thread why it was stopped, and whether that was a trap in its own family.
fn thread_trap(cx: &mut Cx, message: &mut Buffer, place: &mut Buffer) -> bool {
    let trap = cx.run.contained.take();
    let (why, at) =
        trap.as_ref().map_or(("stopped by a crash, or by a trap in another thread", ""), |trap| {
            (&trap.message, &trap.place)
        });
    // Its joiner needs a result even if there is no memory for the words.
    let _left_empty =
        (message.extend(&mut cx.heap, why.as_bytes()), place.extend(&mut cx.heap, at.as_bytes()));
    trap.is_some()
}

fn thread_workers(cx: &mut Cx) -> usize {
    cx.run.sched.scheduler().worker_count()
}

#[inline(always)]
fn switch_point(cx: &mut Cx) -> Step {
    cx.run.sched.step()
}

fn vain_poll(cx: &mut Cx) -> Step {
    cx.run.sched.vain_step()
}

/// 128 plus the signal that cancelled the program, or 0.
fn signal_exit_code(cx: &mut Cx) -> u8 {
    cx.run.sched.world().interrupts.delivered().map_or(0, |signal| 128 + signal as u8)
}
