//! Runs bytecode, in the interpreter and as native code.
//!
//! The VM checks nothing that the compiler has proved: every `unsafe` block here rests on the
//! program having come from the checker. It knows no front end, and neither which scheduler nor
//! which world it is under.

pub mod builtins;
mod cx;
mod executable;
mod fiber;
pub mod heap;
mod interp;
mod native;
pub mod run;
mod unwind;

pub use cx::{Cx, Interrupt, Stop, Tier, Trap, Vm};
pub use executable::{Executable, Native};
pub use fiber::Fiber;
