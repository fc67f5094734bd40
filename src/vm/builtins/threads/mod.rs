//! The built-ins behind `std::threads`, `std::context` and `std::log`.

mod channels;
mod inherited;
mod scopes;
mod shortcut;
mod spawning;

use super::{Builtin, Flow, Results, Status, Word};
use crate::bytecode::ir::FuncId;
use crate::sched::{Parcel, Ref, Step};
use crate::vm::Cx;

pub const TABLES: &[&[Builtin]] = &[channels::TABLE, inherited::TABLE, scopes::TABLE, spawning::TABLE];

#[inline(always)]
fn flow<T>(step: Step, value: T) -> Flow<T> {
    match step {
        Step::Go => Flow::Done(value),
        Step::Yield => Flow::Yield(value),
        Step::Park => Flow::Wait(value),
    }
}

/// A step has the same number as its status, so a built-in can end by jumping to the scheduler.
impl Results for Step {
    const WORDS: usize = 0;

    #[inline(always)]
    unsafe fn write(self, _: &mut Cx, _: *mut u64) -> Status {
        match self {
            Step::Go => Status::Done,
            Step::Yield => Status::Yield,
            Step::Park => Status::Park,
        }
    }
}

impl<T> Word for Ref<T> {
    #[inline(always)]
    unsafe fn from_word(word: u64) -> Self {
        // SAFETY: `std` passes back only what a built-in gave it.
        unsafe { Ref::at(word as usize) }
    }

    #[inline(always)]
    fn into_word(self) -> u64 {
        self.address() as u64
    }
}

impl Word for Parcel {
    #[inline(always)]
    unsafe fn from_word(word: u64) -> Self {
        // SAFETY: `std` passes a parcel of the right type, in the frame of the call.
        unsafe { Parcel::at(word as *mut u64) }
    }

    fn into_word(self) -> u64 {
        self.address()
    }
}

/// What `raw::code_of` gives.
struct Code(FuncId);

impl Word for Code {
    #[inline(always)]
    unsafe fn from_word(word: u64) -> Self {
        Code(FuncId::from_u32(word as u32))
    }

    fn into_word(self) -> u64 {
        self.0.as_u32().into()
    }
}
