//! kola, a language for concurrent services.

pub mod bytecode;
pub mod front;
pub mod sched;
pub mod tools;
pub mod vm;
pub mod world;
