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
pub(super) struct Appender<'a> {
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

pub(super) fn append(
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

/// Writes digits, of which the last `places` follow a point. It takes half the time of `write!`.
fn write_decimal(
    cx: &mut Cx,
    out: &mut Buffer,
    negative: bool,
    digits: &str,
    places: usize,
    style: &Style,
) -> Result<(), Trap> {
    let (sign, point) = (usize::from(negative || style.plus), usize::from(places > 0));
    let len = style.zero_width.max(sign + digits.len().max(places + 1) + point);
    out.reserve(&mut cx.heap, len)?;
    let mut digits = digits.bytes();
    for (after, byte) in out.spare()[..len].iter_mut().rev().enumerate() {
        byte.write(match after {
            _ if after + sign == len => {
                if negative {
                    b'-'
                } else {
                    b'+'
                }
            }
            1.. if after == places => b'.',
            _ => digits.next_back().unwrap_or(b'0'),
        });
    }
    // SAFETY: the loop wrote them all.
    unsafe { out.advance(len) };
    Ok(())
}

/// The magnitude of `value * 10^places`, rounded exactly and half to even, if a word holds it.
fn scaled(value: f64, places: usize) -> Option<u64> {
    let fraction_bits =
        1075u32.checked_sub((value.to_bits() >> 52) as u32 & 0x7ff).filter(|bits| (1..128).contains(bits))?;
    let mantissa = value.to_bits() & ((1 << 52) - 1) | 1 << 52;
    let product = u128::from(mantissa) * u128::from(10u64.checked_pow(places as u32)?);
    let almost_half = (1 << (fraction_bits - 1)) - 1;
    ((product + almost_half + (product >> fraction_bits & 1)) >> fraction_bits).try_into().ok()
}

/// What Rust writes for an everyday number, in a third of the time.
fn shortest(value: f64, debug: bool, buffer: &mut zmij::Buffer) -> Option<&str> {
    let text = (1e-4..1e15).contains(&value.abs()).then(|| buffer.format_finite(value))?;
    if let Some(whole) = text.strip_suffix(".0") {
        return Some(if debug { text } else { whole });
    }
    // The two break a tie differently. It takes a value whose exact text is just one digit longer.
    let exact_places =
        1075 - (value.to_bits() >> 52 & 0x7ff) - u64::from(value.to_bits().trailing_zeros().min(52));
    let point = text.len().checked_sub(exact_places as usize);
    point.is_none_or(|point| text.as_bytes()[point] != b'.').then_some(text)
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
    if style.kind == 0 {
        let mut digits = itoa::Buffer::new();
        return write_decimal(cx, out, value < 0, digits.format(value.unsigned_abs() as u64), 0, &style);
    }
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
        _ => number!(out, style, value, "", "E"),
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
    if let (0, Some(places)) = (style.kind, style.precision)
        && let Some(scaled) = scaled(value, places)
    {
        return write_decimal(cx, out, value < 0.0, itoa::Buffer::new().format(scaled), places, &style);
    }
    if let Style { kind: 0, precision: None, plus: false, zero_width: 0, debug, .. } = style
        && !single
        && let Some(text) = shortest(value, debug, &mut zmij::Buffer::new())
    {
        return out.extend(&mut cx.heap, text.as_bytes());
    }
    append(cx, out, |out| {
        if single { write_float(out, value as f32, &style) } else { write_float(out, value, &style) }
    })
}

fn format_text(cx: &mut Cx, out: &mut Buffer, text: &str, style: u64) -> Result<(), Trap> {
    let is_bare = |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
    append(cx, out, |out| match Style::new(style) {
        Style { debug: false, precision: Some(most), .. } => write!(out, "{text:.most$}"),
        _ if text.bytes().all(is_bare) => ["\"", text, "\""].iter().try_for_each(|part| out.write_str(part)),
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
    // A `show` may have rewritten all of the text, so `start` may be past its end or inside a character.
    let starts_char = |byte: &u8| *byte as i8 >= -64;
    let start = (start..)
        .find(|&at| out.as_slice().get(at).is_none_or(starts_char))
        .unwrap_or(start)
        .min(out.as_slice().len());
    let written = &out.as_slice()[start..];
    let (len, chars) = (written.len(), written.iter().filter(|byte| starts_char(byte)).count());
    let missing = width.saturating_sub(chars);
    let mut encoded = [0; 4];
    let fill = fill.encode_utf8(&mut encoded).as_bytes();
    let added = missing.saturating_mul(fill.len());
    out.reserve(&mut cx.heap, added)?;
    out.spare()[..added].iter_mut().zip(fill.iter().cycle()).for_each(|(byte, &fill)| _ = byte.write(fill));
    // SAFETY: they have just been written.
    unsafe { out.advance(added) };
    let before = missing * (align - 1) / 2 * fill.len();
    let padded = &mut out.as_mut_slice()[start..];
    padded.copy_within(..len, before);
    padded[..before].iter_mut().zip(fill.iter().cycle()).for_each(|(byte, &fill)| *byte = fill);
    Ok(())
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    #[test]
    fn the_shortest_text_is_rusts() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut compared = 0;
        for _ in 0..200_000 {
            let [digits, width, shift] = [(); 3].map(|()| random.next_u64());
            let value = (digits as i64 >> (width % 64)) as f64 / 2f64.powi((shift % 60) as i32);
            for (debug, wanted) in [(false, format!("{value}")), (true, format!("{value:?}"))] {
                if let Some(text) = super::shortest(value, debug, &mut zmij::Buffer::new()) {
                    assert_eq!(text, wanted);
                    compared += 1;
                }
            }
        }
        assert!(compared > 200_000);
    }

    #[test]
    fn fixed_precision_rounds_as_rust_does() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut compared = 0;
        for _ in 0..50_000 {
            let [digits, width, shift, places] = [(); 4].map(|()| random.next_u64());
            // Few significant bits make exact ties common.
            let value = (digits >> (width % 64)) as f64 / 2f64.powi((shift % 80) as i32);
            let places = (places % 21) as usize;
            if let Some(scaled) = super::scaled(value, places) {
                assert_eq!(
                    Ok(scaled),
                    format!("{value:.places$}").replace('.', "").parse(),
                    "{value:e} to {places}"
                );
                compared += 1;
            }
        }
        assert!(compared > 25_000);
    }
}
