//! The Rust functions behind `std`'s `extern fn`s, bound by name.

#[macro_use]
mod abi;
pub mod format;
pub mod http;
pub mod json;
mod memory;
pub mod region;
pub mod text;
pub mod threads;
pub mod world;

pub use abi::{Arg, Builtin, BuiltinFn, Bytes, Flow, Handler, Results, Status, Word};

const TABLES: &[&[&[Builtin]]] = &[
    &[format::TABLE, http::TABLE, json::TABLE, memory::TABLE, region::TABLE, text::TABLE],
    threads::TABLES,
    world::TABLES,
];

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    TABLES.iter().copied().flatten().copied().flatten()
}
