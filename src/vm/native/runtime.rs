//! The crossings between Rust and native code.
//!
//! A native function takes its caller's `fp`, its own number and four arguments, and returns a
//! status and its first result. Other arguments and results travel in `Cx::words`. The `Cx` stays
//! in the pinned register throughout.

use std::mem::transmute;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::Code;
use crate::bytecode::ir::FuncId;
use crate::bytecode::isa::DIRECT_ARGS;
use crate::vm::builtins::Status;
use crate::vm::fiber::Link;
use crate::vm::{Cx, interp};

/// Takes the arguments from `Cx::words`, and leaves the results there.
type Trampoline = unsafe extern "C" fn(&mut Cx, *mut u8, *mut u64, u64) -> Status;
/// Leaves the results in `Cx::words`.
type Resume = unsafe extern "C" fn(&mut Cx, *mut u64) -> Status;

impl Cx {
    /// # Safety
    /// `code` is the function's, and `caller` is the top frame.
    #[inline(always)]
    pub(in crate::vm) unsafe fn call_native(
        &mut self,
        code: Code,
        function: FuncId,
        caller: *mut u64,
        args: [u64; DIRECT_ARGS],
    ) -> Status {
        self.words[..DIRECT_ARGS].copy_from_slice(&args);
        // SAFETY: the trampoline was published before the code was, and has this type.
        unsafe {
            let trampoline = transmute::<*mut u8, Trampoline>(self.image.native.trampoline.load(Relaxed));
            trampoline(self, code.0.as_ptr(), caller, function.as_u32().into())
        }
    }

    /// # Safety
    /// `fp` is the top frame, and `code` was compiled from where it stands.
    #[inline(always)]
    pub(in crate::vm) unsafe fn resume_native(&mut self, code: Code, fp: *mut u64) -> Status {
        // SAFETY: as the caller promises.
        unsafe { transmute::<*mut u8, Resume>(code.0.as_ptr())(self, fp) }
    }
}

/// Makes a call that native code cannot make directly: the callee has no code yet, or no room for
/// its frame. The arguments and results are in `Cx::words`.
pub unsafe extern "C" fn call_slowly(cx: &mut Cx, caller: *mut u64, function: u64) -> Status {
    let function = FuncId::from_u32(function as u32);
    let routine = cx.program().routines[function];
    let args = std::array::from_fn(|at| cx.words[at]);
    let fp = cx.push_frame(caller, &routine);
    // SAFETY: `fp` is a new frame for the function, with the room that it wants below it.
    unsafe {
        if let Some(code) = cx.native_call(function) {
            let status = cx.call_native(code, function, fp.byte_add(routine.frame_bytes as usize), args);
            if status == Status::Done && fp == cx.bounds.first_frame {
                cx.pop_segment();
            }
            return status;
        }
        cx.watch_the_stack();
        interp::begin_frame(fp, Link::EXIT, args);
        let status = interp::run(cx, Link { pc: routine.start as usize, fp });
        if status != Status::Done {
            // The frames that the interpreter made are linked already, up to this one.
            cx.link = fp.cast();
        }
        status
    }
}

/// Gives null, with the trap raised, if there is no room.
pub extern "C" fn alloc(cx: &mut Cx, bytes: usize) -> *mut u8 {
    cx.heap.alloc(bytes).map_or_else(
        |trap| {
            cx.raise(trap);
            ptr::null_mut()
        },
        |block| block.as_ptr(),
    )
}

pub unsafe extern "C" fn free(cx: &mut Cx, block: *mut u8, bytes: usize) {
    // SAFETY: the code frees only what it owns.
    unsafe { cx.heap.free(block, bytes) }
}
