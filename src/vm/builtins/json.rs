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
    const LONGEST: usize = 32;
    let mut text = [0; LONGEST];
    let mut rest = &mut text[..];
    let written = if single {
        serde_json::to_writer(&mut rest, &(value as f32))
    } else {
        serde_json::to_writer(&mut rest, &value)
    };
    written.expect("a float's text fits");
    let len = LONGEST - rest.len();
    out.extend(&mut cx.heap, &text[..len])
}
