//! A worker's loop: take a thread, run it until it stops, and see to the reason.

use std::ops::ControlFlow;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::report::{self, Contained};
use super::{Ending, Sample, Task};
use crate::bytecode::ir::FuncId;
use crate::sched::{Alert, Block, Halt, Ref, TICK, Thread};
use crate::vm::{Cx, Stop, Tier, Trap};
use crate::world::{Interrupt, Stream, memory};

/// How many of a stack's innermost frames a profile keeps.
const PROFILED_FRAMES: usize = 64;

/// What ticks found running on one worker.
#[derive(Default)]
pub struct Samples {
    pub interpreted: Duration,
    pub native: Duration,
    stacks: FxHashMap<(Tier, Vec<FuncId>), u64>,
}

impl Samples {
    pub fn take_stacks(&mut self) -> impl Iterator<Item = Sample> {
        self.stacks.drain().map(|((tier, stack), count)| Sample { tier, stack, count })
    }
}

/// Runs threads until the run is over. `main` is the scope that a signal cancels.
pub fn work(cx: &mut Cx, main: Block) {
    loop {
        let thread = match cx.run.sched.next() {
            Ok(thread) => thread,
            Err(halt) => match attend(cx, halt, main) {
                ControlFlow::Continue(()) => continue,
                ControlFlow::Break(()) => return,
            },
        };
        if thread.is_stopped() {
            cx.end_stopped(thread);
            continue;
        }
        if cx.run.watchful {
            trace_run(cx, thread);
        }
        // What took the reserve before now is no fault of this thread's.
        memory::was_rescued();
        // SAFETY: the scheduler gives a thread to one worker at a time, and only until it has returned or trapped.
        let stop = unsafe { cx.resume(Task::fiber(thread)) };
        if cx.run.watchful
            && let Err(trap) = record(cx, thread, stop)
        {
            trapped(cx, thread, trap);
            continue;
        }
        if stop == Stop::Parked {
            cx.run.sched.parked();
        } else {
            stopped_otherwise(cx, thread, stop);
        }
    }
}

#[inline(never)]
fn stopped_otherwise(cx: &mut Cx, thread: Ref<Thread>, stop: Stop) {
    match stop {
        Stop::Parked => cx.run.sched.parked(),
        Stop::Returned => cx.end_returned(thread),
        Stop::Yielded => cx.run.sched.yielded(),
        Stop::Interrupted if memory::was_rescued() => {
            trapped(cx, thread, Trap::new("out of memory: the system has no more to give"));
        }
        Stop::Interrupted => {
            if !cx.run.watchful {
                cx.run.sched.calm_if_alone();
            }
            cx.run.sched.preempted();
        }
        Stop::Trapped => {
            let trap = cx.take_trap();
            trapped(cx, thread, trap);
        }
    }
}

#[cold]
fn trace_run(cx: &Cx, thread: Ref<Thread>) {
    let (world, worker) = (cx.run.sched.world(), cx.run.sched.index() as u64);
    tracing::trace!(target: "kola", kind = "run", thread = thread.id(), worker, now = world.is_simulated().then(|| world.time()));
}

/// Traces and samples a thread that has stopped, and counts the scheduler's memory against the limit.
#[cold]
fn record(cx: &mut Cx, thread: Ref<Thread>, stop: Stop) -> Result<(), Trap> {
    let why = || match stop {
        Stop::Returned => "end",
        Stop::Yielded if cx.run.sched.polled_in_vain() => "poll",
        Stop::Yielded => "yield",
        Stop::Parked => cx.run.sched.parking_in(),
        Stop::Interrupted => "preempted",
        Stop::Trapped => "trap",
    };
    tracing::trace!(target: "kola", kind = "stop", thread = thread.id(), why = why(), place = report::line_of(cx, thread).as_deref());
    if cx.run.sched.is_tick_due() {
        sample(cx, thread);
    }
    if matches!(stop, Stop::Yielded | Stop::Interrupted) {
        match usize::try_from(cx.run.sched.growth) {
            Ok(bytes) => cx.heap.charge(bytes)?,
            Err(_) => cx.heap.refund(cx.run.sched.growth.unsigned_abs()),
        }
        cx.run.sched.growth = 0;
    }
    Ok(())
}

fn sample(cx: &mut Cx, thread: Ref<Thread>) {
    if cx.run.run.profile {
        let stack = report::fiber(&thread).backtrace(cx.program()).take(PROFILED_FRAMES);
        let key = (cx.tier, stack.map(|location| location.function).collect());
        *cx.run.samples.stacks.entry(key).or_default() += 1;
    }
    let samples = &mut cx.run.samples;
    *if cx.tier == Tier::Native { &mut samples.native } else { &mut samples.interpreted } +=
        Duration::from_nanos(TICK);
}

#[cold]
fn trapped(cx: &mut Cx, thread: Ref<Thread>, trap: Trap) {
    // What a stopped thread meets before it notices is no fault of its own.
    if !thread.is_stopped() {
        let note =
            Contained { message: trap.message.clone(), place: report::place_of(cx, thread) }.into_note();
        if !cx.run.sched.contain_trap(&note) {
            let ending = report::trap(cx, thread, trap);
            if fail(cx, ending).is_break() {
                return;
            }
        }
    }
    cx.end_stopped(thread);
}

/// Ends the run. Unless the process ends with it, the workers go on to release what the threads hold.
fn fail(cx: &mut Cx, ending: Ending) -> ControlFlow<()> {
    let world = cx.run.sched.world();
    let mut verdict = cx.run.run.verdict();
    if verdict.failure.is_none() {
        verdict.failure = Some((ending, world.output.captured()));
        verdict.guide = world.decisions().take_guide();
    }
    drop(verdict);
    cx.run.watchful = false;
    if cx.run.run.owns_process {
        cx.run.sched.scheduler().end();
        return ControlFlow::Break(());
    }
    cx.run.sched.stop_all();
    ControlFlow::Continue(())
}

#[cold]
fn attend(cx: &mut Cx, halt: Halt, main: Block) -> ControlFlow<()> {
    let over_budget = |what| Ending::OverBudget { report: report::with_threads(cx, what) };
    let ending = match halt {
        Halt::Ended => return ControlFlow::Break(()),
        Halt::Deadlock if awaits_signal(cx, main) => {
            cx.run.sched.scheduler().expect_signal();
            return ControlFlow::Continue(());
        }
        Halt::Deadlock => report::deadlock(cx),
        Halt::OutOfSwitches => over_budget("error: the run used up its budget of switches"),
        Halt::Abandoned => Ending::Abandoned,
        Halt::Alert(Alert::Overtime) => over_budget("error: the run used up its budget of real time"),
        Halt::Alert(Alert::Interrupt(Interrupt::Inquire)) => {
            let (output, report) =
                (&cx.run.sched.world().output, report::with_threads(cx, "threads at SIGQUIT:"));
            output.write(Stream::Err, &[report.as_bytes()]);
            output.flush();
            return ControlFlow::Continue(());
        }
        Halt::Alert(Alert::Interrupt(Interrupt::Cancel(_))) => {
            cx.run.sched.cancel_block(main, None);
            return ControlFlow::Continue(());
        }
        Halt::Alert(Alert::Interrupt(Interrupt::Abort(signal))) => {
            let report =
                report::with_threads(cx, "error: the program was still running after a signal to stop");
            Ending::Interrupted { signal, report }
        }
    };
    fail(cx, ending)
}

/// Whether the program has chosen to pause until a signal cancels it.
fn awaits_signal(cx: &Cx, main: Block) -> bool {
    let world = cx.run.sched.world();
    let pauses = |thread: Ref<Thread>| thread.waiting().is_some_and(|(what, ..)| what.call == "pause");
    let tree = cx.run.sched.tree();
    let from_main = tree.iter().skip_while(|(_, scope)| *scope != main.scope);
    let mut under_main = from_main.take_while(|(depth, scope)| *depth > 1 || *scope == main.scope);
    cx.run.run.owns_process
        && !world.is_simulated()
        && main.is_open()
        && !main.scope.is_cancelled()
        && under_main.any(|(_, scope)| scope.thread().is_some_and(pauses))
}
