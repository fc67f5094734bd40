//! Deadlines, shields, nurseries and cancellation points.

use super::channels::SEND;
use crate::sched::{Block, Channel, Parcel, Ref, Scope, Step, Waiting};
use crate::vm::builtins::Builtin;
use crate::vm::{Cx, Trap};

pub const TABLE: &[Builtin] = builtins![
    scope_within,
    scope_shield,
    scope_timed_out,
    scope_close,
    nursery_open,
    nursery_fail,
    nursery_cancel,
    nursery_was_cancelled,
    nursery_close,
    scope_is_cancelled,
    scope_poll,
    thread_sleep,
    thread_pause,
];

/// A `std::threads::Block`.
#[repr(C)]
pub struct Handle {
    scope: Option<Ref<Scope>>,
    generation: u32,
}

impl Handle {
    fn new(block: Block) -> Handle {
        Handle { scope: Some(block.scope), generation: block.generation }
    }

    pub fn block(&self) -> Option<Block> {
        self.scope.map(|scope| Block { scope, generation: self.generation })
    }
}

#[inline(always)]
fn scope_within(cx: &mut Cx, ms: u64) -> Ref<Scope> {
    cx.run.sched.open_deadline(ms)
}

fn scope_shield(cx: &mut Cx) -> Ref<Scope> {
    cx.run.sched.open_shield()
}

fn scope_timed_out(cx: &mut Cx, scope: Ref<Scope>) -> bool {
    cx.run.sched.has_timed_out(scope)
}

#[inline(always)]
fn scope_close(cx: &mut Cx, scope: Ref<Scope>) {
    cx.run.sched.close_block(scope);
}

fn nursery_open(cx: &mut Cx, whole: &mut Handle, children: &mut Handle) {
    cx.run.sched.world().interrupts.arm();
    let (outer, inner) = cx.run.sched.open_nursery();
    (*whole, *children) = (Handle::new(outer), Handle::new(inner));
}

/// Queues an error and cancels the nursery, with no switch between, so that the errors it causes come later.
fn nursery_fail(
    cx: &mut Cx,
    failures: Ref<Channel>,
    error: Parcel,
    whole: &Handle,
    message: &str,
    real: bool,
) -> Result<(), Trap> {
    if let Some(block) = whole.block() {
        let message = real.then(|| message.to_owned());
        let _never_full = cx.run.sched.send(failures, error, SEND)?;
        cx.run.sched.cancel_block(block, message.as_deref());
    }
    Ok(())
}

fn nursery_cancel(cx: &mut Cx, children: &Handle) {
    children.block().into_iter().for_each(|block| cx.run.sched.cancel_block(block, None));
}

fn nursery_was_cancelled(_: &mut Cx, children: Ref<Scope>) -> bool {
    children.was_cancelled_itself()
}

fn nursery_close(cx: &mut Cx, whole: Ref<Scope>, children: Ref<Scope>) {
    cx.run.sched.close_scope(children);
    cx.run.sched.close_block(whole);
}

#[inline(always)]
fn scope_is_cancelled(cx: &mut Cx) -> bool {
    cx.run.sched.is_cancelled()
}

/// The yield before a look for cancellation.
fn scope_poll(cx: &mut Cx) -> Step {
    cx.run.sched.world().interrupts.arm();
    cx.run.sched.freshen_deadline();
    cx.run.sched.vain_step()
}

#[inline(always)]
fn thread_sleep(cx: &mut Cx, ms: u64) -> Step {
    cx.run.sched.sleep(&Waiting { call: "sleep", cancellable: false }, ms)
}

fn thread_pause(cx: &mut Cx, ms: u64) -> Step {
    cx.run.sched.world().interrupts.arm();
    cx.run.sched.sleep(&Waiting { call: "pause", cancellable: true }, ms)
}
