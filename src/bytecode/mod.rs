//! From checked code to bytecode.

pub mod ir;
pub mod isa;
pub mod layout;
pub mod lower;
mod program;

pub use program::{CheckReport, FrameLayout, Location, Program, Routine, StopPoint};
