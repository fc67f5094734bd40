//! From checked code to bytecode: `lower` makes IR, `opt` improves it, and `encode` gives it
//! registers and instructions. Nothing here knows how code is run.

pub mod analysis;
mod disassemble;
mod encode;
pub mod ir;
pub mod isa;
pub mod layout;
pub mod lower;
mod opt;
mod program;
mod verify;

pub use program::{CheckReport, FrameLayout, Location, Program, Routine, StopPoint};

use crate::front::diagnostic::Diagnostic;

/// Turns lowered code into a program. Without `optimise`, it runs just as it was lowered.
pub fn assemble(mut module: ir::Module, optimise: bool) -> Result<Program, Box<Diagnostic>> {
    let proofs = opt::run(&mut module, optimise);
    encode::encode(module, proofs)
}
