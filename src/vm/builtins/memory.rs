//! The intrinsics that are too large to expand in place.

use super::Builtin;
use crate::vm::{Cx, Trap};

pub const TABLE: &[Builtin] =
    builtins![alloc_zeroed, realloc, set_bytes, compare_bytes, float_rem, trap_with];

fn alloc_zeroed(cx: &mut Cx, bytes: usize) -> Result<*mut u8, Trap> {
    Ok(cx.heap.alloc_zeroed(bytes)?.as_ptr())
}

fn realloc(cx: &mut Cx, block: *mut u8, old: usize, new: usize) -> Result<*mut u8, Trap> {
    // SAFETY: `std` passes a block of its own, with its size.
    Ok(unsafe { cx.heap.realloc(block, old, new) }?.as_ptr())
}

fn set_bytes(_: &mut Cx, to: *mut u8, byte: u8, count: usize) {
    // SAFETY: `std` passes a range that it owns.
    unsafe { to.write_bytes(byte, count) }
}

fn compare_bytes(_: &mut Cx, a: &[u8], b: &[u8]) -> i64 {
    a.cmp(b) as i64
}

fn float_rem(_: &mut Cx, a: f64, b: f64) -> f64 {
    a % b
}

fn trap_with(_: &mut Cx, message: &str) -> Result<(), Trap> {
    Err(Trap::new(message))
}
