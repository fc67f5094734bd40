//! The way from files to a program, which every command shares.

use super::project::Unit;
use crate::front::{self, Checked, Options};

/// Enough for the 256 levels of nesting that card §15 allows, in an unoptimised build. Only what is used costs memory.
const STACK_BYTES: usize = 64 << 20;

pub fn on_a_big_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

pub fn check(unit: &Unit, options: Options) -> Checked {
    let keys: Vec<&str> = unit.keys.iter().map(String::as_str).collect();
    front::check(&keys, &unit.project, options)
}
