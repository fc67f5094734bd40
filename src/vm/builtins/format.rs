//! The text of numbers and quoted text, as Rust writes them.

use std::fmt::{self, Write};

use super::Builtin;
use crate::vm::heap::{Buffer, Heap};
use crate::vm::{Cx, Trap};

pub const TABLE: &[Builtin] = builtins![
    format_signed,
    format_unsigned,
    format_int,
    format_float,
    format_text,
    format_quoted_char,
    format_pad
];

/// The word that `std/fmt.kl` describes.
struct Style {
    plus: bool,
    alternate: bool,
    debug: bool,
    kind: u8,
    precision: Option<usize>,
    zero_width: usize,
}

impl Style {
    fn new(word: u64) -> Style {
        Style {
            plus: word & 4 != 0,
            alternate: word & 8 != 0,
            debug: word & 32 != 0,
            kind: (word >> 8) as u8,
            precision: usize::from((word >> 16) as u16).checked_sub(1),
            zero_width: usize::from((word >> 32) as u16),
        }
    }
}

/// Appends to a kola `String`, and keeps the trap if there is no room.
struct Appender<'a> {
    heap: &'a mut Heap,
    out: &'a mut Buffer,
    outcome: Result<(), Trap>,
}

impl Write for Appender<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.outcome = self.out.extend(self.heap, text.as_bytes());
        if self.outcome.is_ok() { Ok(()) } else { Err(fmt::Error) }
    }
}

fn append(
    cx: &mut Cx,
    out: &mut Buffer,
    write: impl FnOnce(&mut Appender) -> fmt::Result,
) -> Result<(), Trap> {
    let mut appender = Appender { heap: &mut cx.heap, out, outcome: Ok(()) };
    write(&mut appender).or(appender.outcome)
}

fn format_signed(cx: &mut Cx, out: &mut Buffer, value: i64) -> Result<(), Trap> {
    out.extend(&mut cx.heap, itoa::Buffer::new().format(value).as_bytes())
}

fn format_unsigned(cx: &mut Cx, out: &mut Buffer, value: u64) -> Result<(), Trap> {
    out.extend(&mut cx.heap, itoa::Buffer::new().format(value).as_bytes())
}

/// Writes a number with the sign and the zeros that its style asks for.
macro_rules! number {
    ($out:expr, $style:expr, $value:expr, $alternate:literal, $kind:literal) => {
        match ($style.plus, $style.precision) {
            (false, None) => {
                write!($out, concat!("{0:", $alternate, "01$", $kind, "}"), $value, $style.zero_width)
            }
            (true, None) => {
                write!($out, concat!("{0:+", $alternate, "01$", $kind, "}"), $value, $style.zero_width)
            }
            (false, Some(digits)) => write!(
                $out,
                concat!("{0:", $alternate, "01$.2$", $kind, "}"),
                $value, $style.zero_width, digits
            ),
            (true, Some(digits)) => write!(
                $out,
                concat!("{0:+", $alternate, "01$.2$", $kind, "}"),
                $value, $style.zero_width, digits
            ),
        }
    };
}

fn format_int(
    cx: &mut Cx,
    out: &mut Buffer,
    word: u64,
    bytes: usize,
    signed: bool,
    style: u64,
) -> Result<(), Trap> {
    let style = Style::new(style);
    let value: i128 = if signed { (word as i64).into() } else { word.into() };
    let bits = word & u64::MAX >> (64 - 8 * bytes);
    append(cx, out, |out| match (style.kind, style.alternate) {
        (b'x', false) => number!(out, style, bits, "", "x"),
        (b'x', true) => number!(out, style, bits, "#", "x"),
        (b'X', false) => number!(out, style, bits, "", "X"),
        (b'X', true) => number!(out, style, bits, "#", "X"),
        (b'o', false) => number!(out, style, bits, "", "o"),
        (b'o', true) => number!(out, style, bits, "#", "o"),
        (b'b', false) => number!(out, style, bits, "", "b"),
        (b'b', true) => number!(out, style, bits, "#", "b"),
        (b'e', _) => number!(out, style, value, "", "e"),
        (b'E', _) => number!(out, style, value, "", "E"),
        _ if signed => number!(out, style, word as i64, "", ""),
        _ => number!(out, style, word, "", ""),
    })
}

fn write_float<F>(out: &mut Appender, value: F, style: &Style) -> fmt::Result
where
    F: fmt::Display + fmt::Debug + fmt::LowerExp + fmt::UpperExp,
{
    match style.kind {
        b'e' => number!(out, style, value, "", "e"),
        b'E' => number!(out, style, value, "", "E"),
        _ if style.debug => number!(out, style, value, "", "?"),
        _ => number!(out, style, value, "", ""),
    }
}

fn format_float(cx: &mut Cx, out: &mut Buffer, value: f64, single: bool, style: u64) -> Result<(), Trap> {
    let style = Style::new(style);
    append(cx, out, |out| {
        if single { write_float(out, value as f32, &style) } else { write_float(out, value, &style) }
    })
}

fn format_text(cx: &mut Cx, out: &mut Buffer, text: &str, style: u64) -> Result<(), Trap> {
    append(cx, out, |out| match Style::new(style) {
        Style { debug: false, precision: Some(most), .. } => write!(out, "{text:.most$}"),
        _ => write!(out, "{text:?}"),
    })
}

fn format_quoted_char(cx: &mut Cx, out: &mut Buffer, value: char) -> Result<(), Trap> {
    append(cx, out, |out| write!(out, "{value:?}"))
}

/// `align` is 1 for left, 2 for centre and 3 for right.
fn format_pad(
    cx: &mut Cx,
    out: &mut Buffer,
    start: usize,
    fill: char,
    width: usize,
    align: usize,
) -> Result<(), Trap> {
    let written = &out.as_slice()[start..];
    let (len, chars) = (written.len(), written.iter().filter(|&&byte| byte as i8 >= -64).count());
    let missing = width.saturating_sub(chars);
    let mut encoded = [0; 4];
    let fill = fill.encode_utf8(&mut encoded).as_bytes();
    out.reserve(&mut cx.heap, missing.saturating_mul(fill.len()))?;
    (0..missing).try_for_each(|_| out.extend(&mut cx.heap, fill))?;
    let before = missing * (align - 1) / 2;
    out.as_mut_slice()[start..][..len + before * fill.len()].rotate_left(len);
    Ok(())
}
