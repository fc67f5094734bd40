//! Parsing and sorting numbers, and the functions of floats. `libm` gives the same bits on every platform.

use std::num::{IntErrorKind, ParseIntError};

use super::Builtin;
use crate::vm::Cx;

pub const TABLE: &[Builtin] =
    builtins![parse_unsigned, parse_signed, parse_f32, parse_f64, sort_integers, math_unary, math_binary,];

// Why text is not a number, as in `std/num.kl`.
const FINE: u64 = 0;
const MALFORMED: u64 = 1;
const OUT_OF_RANGE: u64 = 2;

fn integer<T: Default>(parsed: Result<T, ParseIntError>) -> (T, u64) {
    match parsed.map_err(|error| *error.kind()) {
        Ok(value) => (value, FINE),
        Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => (T::default(), OUT_OF_RANGE),
        Err(_) => (T::default(), MALFORMED),
    }
}

fn parse_unsigned(_: &mut Cx, text: &str) -> (u64, u64) {
    integer(text.parse())
}

fn parse_signed(_: &mut Cx, text: &str) -> (i64, u64) {
    integer(text.parse())
}

fn parse_f32(_: &mut Cx, text: &str) -> (f64, u64) {
    text.parse::<f32>().map_or((0.0, MALFORMED), |value| (value.into(), FINE))
}

fn parse_f64(_: &mut Cx, text: &str) -> (f64, u64) {
    text.parse().map_or((0.0, MALFORMED), |value| (value, FINE))
}

fn sort_integers(_: &mut Cx, items: *mut u8, len: usize, size: usize, signed: bool) {
    fn sort<T: Ord>(items: *mut u8, len: usize) {
        // SAFETY: `std` passes a slice that is lent to it, of integers of this size.
        unsafe { std::slice::from_raw_parts_mut(items.cast::<T>(), len) }.sort_unstable();
    }
    let sort = match size {
        1 => [sort::<u8>, sort::<i8>],
        2 => [sort::<u16>, sort::<i16>],
        4 => [sort::<u32>, sort::<i32>],
        _ => [sort::<u64>, sort::<i64>],
    };
    sort[usize::from(signed)](items, len);
}

/// In the order of `Unary` in `std/num.kl`.
const UNARY: [fn(f64) -> f64; 16] = {
    use libm::*;
    [round, cbrt, exp, exp2, log, log2, log10, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh]
};

/// In the order of `Binary`.
const BINARY: [fn(f64, f64) -> f64; 3] = [libm::pow, libm::atan2, libm::hypot];

fn math_unary(_: &mut Cx, function: usize, x: f64) -> f64 {
    UNARY[function](x)
}

fn math_binary(_: &mut Cx, function: usize, x: f64, y: f64) -> f64 {
    BINARY[function](x, y)
}
