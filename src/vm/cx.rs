//! One worker's VM: it resumes a fiber, in whichever tier has code for it, until the fiber stops.
//!
//! A fiber stops from the inside out. Each running frame writes its place to [`Cx::link`], points
//! `link` at its own header, and returns the same status to its caller.

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::builtins::{BuiltinFn, Status};
use super::executable::{Executable, Image};
use super::fiber::{Bounds, Fiber, Link, Spares};
use super::heap::{Heap, HeapLimit};
use super::interp;
use super::run::Local;
use crate::bytecode::ir::MAX_PARAMS;
use crate::bytecode::isa::{EXIT_PC, Instr, Pc};
use crate::bytecode::{Program, Routine};

/// Native calls may nest this deep on a worker's stack before the thread is stopped and resumed,
/// which empties it. The last segment may add as much again.
const NATIVE_STACK_BYTES: usize = 256 << 10;

/// Reasons to stop at the next poll.
const FROM_OUTSIDE: u8 = 1;
const FOR_THE_STACK: u8 = 2;

/// A bug met at run time. The fiber that met it knows where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trap {
    pub message: String,
}

impl Trap {
    #[cold]
    pub fn new(message: impl Into<String>) -> Trap {
        Trap { message: message.into() }
    }
}

/// Why `resume` came back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The fiber's function returned; see [`Cx::result`].
    Returned,
    Yielded,
    Parked,
    /// An [`Interrupt`] was raised. The fiber may be resumed at once, or later.
    Interrupted,
    /// See [`Cx::take_trap`]. The fiber keeps its frames until it is unwound.
    Trapped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    Interpreter,
    Native,
}

/// What a built-in is given. Native code reads the first fields directly.
#[repr(C)]
pub struct Cx {
    pub(super) bounds: Bounds,
    /// Where the next frame to stop writes its place.
    pub(super) link: *mut Link,
    /// The place of the built-in now running, for `Program::locations`.
    pub pc: Pc,
    pub(super) fiber: NonNull<Fiber>,
    /// Counts calls and polls down to the next sample of where the time goes.
    pub(super) countdown: u32,
    /// Samples that found the native compiler still at work.
    pub(super) samples_in_vain: u32,
    /// The tier that was running when the fiber last stopped.
    pub tier: Tier,
    /// Carries arguments past the direct ones, results, and the operands of a failed check.
    pub(super) words: [u64; MAX_PARAMS],
    pub heap: Heap,
    /// What the built-ins need of the scheduler and the world.
    pub run: Local,
    pub(super) image: Arc<Image>,
    pub(super) spares: Spares,
    /// The address below which the worker's own stack is running short.
    stack_floor: usize,
    trap: Option<Trap>,
    flag: *const AtomicU8,
}

/// A `Cx` with the flag that other OS threads set. They have no right to the rest, so the flag
/// lies beside it, where native code can still reach it from the same register.
#[repr(C, align(128))]
struct Pinned {
    flag: AtomicU8,
    cx: UnsafeCell<ManuallyDrop<Cx>>,
}

// SAFETY: only the `Vm` touches `cx`, which it also drops; an `Interrupt` touches the atomic alone.
unsafe impl Sync for Pinned {}
// SAFETY: as above, and nothing in a `Cx` belongs to one OS thread.
unsafe impl Send for Pinned {}

/// Owns a [`Cx`].
pub struct Vm(Arc<Pinned>);

/// Stops a VM's running fiber at its next poll, from any OS thread.
#[derive(Clone)]
pub struct Interrupt(Arc<Pinned>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.flag.fetch_or(FROM_OUTSIDE, Relaxed);
    }
}

impl Vm {
    pub fn new(executable: &Executable, limit: Option<Arc<HeapLimit>>, run: Local) -> Vm {
        let cx = Cx {
            bounds: Bounds { limit: ptr::null_mut(), first_frame: ptr::null_mut() },
            link: ptr::null_mut(),
            pc: EXIT_PC,
            run,
            fiber: NonNull::dangling(),
            countdown: 1,
            samples_in_vain: 0,
            tier: Tier::Interpreter,
            words: [0; MAX_PARAMS],
            heap: Heap::new(limit),
            image: executable.image(),
            spares: Spares::default(),
            stack_floor: 0,
            trap: None,
            flag: ptr::null(),
        };
        let mut vm =
            Vm(Arc::new(Pinned { flag: AtomicU8::new(0), cx: UnsafeCell::new(ManuallyDrop::new(cx)) }));
        vm.flag = &raw const vm.0.flag;
        vm
    }

    pub fn interrupt(&self) -> Interrupt {
        Interrupt(self.0.clone())
    }
}

impl Deref for Vm {
    type Target = Cx;

    fn deref(&self) -> &Cx {
        // SAFETY: the `Cx` is this `Vm`'s alone.
        unsafe { &*self.0.cx.get() }
    }
}

impl DerefMut for Vm {
    fn deref_mut(&mut self) -> &mut Cx {
        // SAFETY: the `Cx` is this `Vm`'s alone.
        unsafe { &mut *self.0.cx.get() }
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        // SAFETY: nothing else reaches the `Cx`, now or later.
        unsafe { ManuallyDrop::drop(&mut *self.0.cx.get()) }
    }
}

#[inline(always)]
fn stack_address() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

impl Cx {
    /// Where the interrupt flag lies, from the start of the `Cx`.
    pub const FLAG_OFFSET: i32 = -(offset_of!(Pinned, cx) as i32);

    pub fn program(&self) -> &Program {
        &self.image.program
    }

    /// The first word that a fiber returned.
    pub fn result(&self) -> u64 {
        self.words[0]
    }

    /// The trap of a fiber that has just stopped with [`Stop::Trapped`].
    pub fn take_trap(&mut self) -> Trap {
        self.trap.take().expect("a fiber has just trapped")
    }

    /// Runs a fiber until it stops. It needs 1 MiB of the worker's own stack.
    ///
    /// # Safety
    /// The fiber is of this program, is new or has stopped without returning or trapping, and is
    /// touched by nothing else meanwhile.
    #[inline(always)]
    pub unsafe fn resume(&mut self, fiber: NonNull<Fiber>) -> Stop {
        self.fiber = fiber;
        self.stack_floor = stack_address().saturating_sub(NATIVE_STACK_BYTES);
        // SAFETY: as the caller promises.
        unsafe {
            self.bounds = Fiber::bounds(fiber);
            let status =
                if fiber.as_ref().pending.is_none() { self.run_frames() } else { self.finish_builtin() };
            if status == Status::Park { Stop::Parked } else { self.come_to_stop(status) }
        }
    }

    #[inline(never)]
    unsafe fn come_to_stop(&mut self, mut status: Status) -> Stop {
        loop {
            match status {
                Status::Done => {
                    self.fiber().top = Link::EXIT;
                    return Stop::Returned;
                }
                Status::Yield => return Stop::Yielded,
                Status::Park => return Stop::Parked,
                Status::Trap => return Stop::Trapped,
                Status::Handover => unreachable!("whoever resumes native code takes its frame back"),
                Status::Fault => return self.explain_fault(),
                Status::Interrupted => match self.answer_interrupt() {
                    Some(stop) => return stop,
                    // SAFETY: the fiber has stopped at a poll, and is still lent to us.
                    None => status = unsafe { self.run_frames() },
                },
            }
        }
    }

    #[inline(always)]
    pub(super) fn fiber(&mut self) -> &mut Fiber {
        // SAFETY: `resume` lends us the fiber while it runs, and this is called only then.
        unsafe { self.fiber.as_mut() }
    }

    /// Runs what a parked built-in left to do, and goes on unless that stops the fiber again.
    #[inline(never)]
    unsafe fn finish_builtin(&mut self) -> Status {
        let Link { pc, fp } = self.fiber().top;
        let (Some(then), Instr::BuiltinResults { words, .. }) =
            (self.fiber().pending.take(), self.image.program.code[pc])
        else {
            unreachable!("a fiber parks only in a built-in")
        };
        // SAFETY: the words still hold the arguments of the built-in that parked.
        unsafe {
            match then(self, fp.add(words.0.into())) {
                Status::Done => self.run_frames(),
                status => status,
            }
        }
    }

    /// Goes on from the top frame.
    #[inline(always)]
    unsafe fn run_frames(&mut self) -> Status {
        let mut frame = self.fiber().top;
        self.link = self.fiber.cast().as_ptr();
        self.tier = Tier::Native;
        while frame.pc != EXIT_PC as usize {
            // SAFETY: the frame has stopped at this pc, so it is laid out as both tiers expect.
            unsafe {
                let Some(code) = self.native_resume(frame.pc as Pc) else { return interp::run(self, frame) };
                match self.resume_native(code, frame.fp) {
                    Status::Done => frame = self.pop_frame(frame.fp),
                    Status::Handover => return interp::run(self, Link { pc: self.pc as usize - 1, ..frame }),
                    status => return status,
                }
            }
        }
        Status::Done
    }

    #[cold]
    fn explain_fault(&mut self) -> Stop {
        let pc = self.fiber().top.pc as Pc;
        let program = self.program();
        let fault = program.stop_at(pc).and_then(|stop| program.inst(stop).op.fault());
        let message = fault.expect("only a check faults").message(self.words[0], self.words[1]);
        self.raise(Trap::new(message));
        Stop::Trapped
    }

    #[cold]
    fn answer_interrupt(&mut self) -> Option<Stop> {
        let reasons = self.flag().swap(0, Relaxed);
        if self.fiber().has_overflowed() {
            self.raise(Trap::new("stack overflow"));
            return Some(Stop::Trapped);
        }
        (reasons & FROM_OUTSIDE != 0).then_some(Stop::Interrupted)
    }

    #[inline(always)]
    fn flag(&self) -> &AtomicU8 {
        // SAFETY: the flag lies in the same allocation as `self`.
        unsafe { &*self.flag }
    }

    #[inline(always)]
    pub(super) fn is_interrupted(&self) -> bool {
        self.flag().load(Relaxed) != 0
    }

    #[inline(always)]
    pub(super) fn park(&mut self, then: BuiltinFn) -> Status {
        self.fiber().pending = Some(then);
        Status::Park
    }

    #[cold]
    pub(super) fn raise(&mut self, trap: Trap) -> Status {
        self.trap = Some(trap);
        Status::Trap
    }

    /// Makes a frame below the caller's.
    #[inline(always)]
    pub(super) fn push_frame(&mut self, caller: *mut u64, routine: &Routine) -> *mut u64 {
        if caller.addr() - self.bounds.limit.addr() >= routine.working_bytes as usize {
            caller.wrapping_byte_sub(routine.frame_bytes as usize)
        } else {
            self.push_segment(routine)
        }
    }

    /// A call never fails for want of stack, since its arguments would have no owner. The next
    /// poll does.
    #[cold]
    pub(super) fn push_segment(&mut self, routine: &Routine) -> *mut u64 {
        // SAFETY: the fiber is lent to us while it runs.
        unsafe {
            let fp = self.fiber.as_mut().push_segment(&mut self.spares, *routine);
            self.bounds = Fiber::bounds(self.fiber);
            self.watch_the_stack();
            fp
        }
    }

    /// Has the next poll stop the fiber if its own stack or the worker's has run out.
    pub(super) fn watch_the_stack(&mut self) {
        if self.fiber().has_overflowed() || stack_address() < self.stack_floor {
            self.flag().fetch_or(FOR_THE_STACK, Relaxed);
        }
    }

    /// Ends a frame whose header is filled in, and gives its caller.
    ///
    /// # Safety
    /// It is the running fiber's top frame.
    #[inline(always)]
    pub(super) unsafe fn pop_frame(&mut self, fp: *mut u64) -> Link {
        // SAFETY: a frame begins with its header.
        let caller = unsafe { fp.cast::<Link>().read() };
        if fp == self.bounds.first_frame {
            self.pop_segment();
        }
        caller
    }

    #[cold]
    pub(super) fn pop_segment(&mut self) {
        // SAFETY: the fiber is lent to us while it runs.
        unsafe {
            self.fiber.as_mut().pop_segment(&mut self.spares);
            self.bounds = Fiber::bounds(self.fiber);
        }
    }
}
