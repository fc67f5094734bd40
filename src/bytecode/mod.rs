//! From checked code to bytecode.

pub mod ir;
pub mod layout;
pub mod lower;
