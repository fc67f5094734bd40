//! The floats of JSON. All else is in `std/json`.

use super::Builtin;
use crate::vm::heap::Buffer;
use crate::vm::{Cx, Trap};

pub const TABLE: &[Builtin] = builtins![json_read_float, json_write_float];

/// `text` is a well-formed number. Rounding straight to an `f32` avoids rounding twice.
fn json_read_float(_: &mut Cx, text: &str, single: bool) -> f64 {
    if single { text.parse::<f32>().map(f64::from) } else { text.parse() }.unwrap_or(f64::NAN)
}

/// The shortest text that reads back as this float and not as an integer, or else `null`.
fn json_write_float(cx: &mut Cx, out: &mut Buffer, value: f64, single: bool) -> Result<(), Trap> {
    let mut digits = zmij::Buffer::new();
    let text = match (value.is_finite(), single) {
        (false, _) => "null",
        (true, true) => digits.format_finite(value as f32),
        (true, false) => digits.format_finite(value),
    };
    out.extend(&mut cx.heap, text.as_bytes())
}
