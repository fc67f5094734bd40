//! The values of literals, and the formats in an f-string's holes.

use std::num::IntErrorKind;

use super::ast::{Expr, ExprKind, FloatTy, Hole, Ident, IntTy, Literal, Path, Symbol};
use super::lexer::starts_name;
use crate::front::{Diagnostic, Span};

type Read<T> = Result<T, Box<Diagnostic>>;

fn refuse<T>(span: Span, message: impl Into<String>, help: impl Into<String>) -> Read<T> {
    Err(Box::new(Diagnostic::error(1, span, message).help(help)))
}

fn part(span: Span, start: usize, end: usize) -> Span {
    Span::new(span.file, span.start + start as u32, span.start + end as u32)
}

pub fn number(text: &str, span: Span) -> Read<Literal> {
    if text.len() < 19 && text.bytes().all(|c| c.is_ascii_digit()) {
        return Ok(Literal::Int(text.bytes().fold(0, |n, digit| n * 10 + u64::from(digit - b'0')), None));
    }
    let (radix, body) = match text.as_bytes() {
        [b'0', b'x', ..] => (16, &text[2..]),
        [b'0', b'o', ..] => (8, &text[2..]),
        [b'0', b'b', ..] => (2, &text[2..]),
        _ => (10, text),
    };
    let in_digits = |c: char| c.is_digit(radix.max(10)) || c == '_' || (radix == 10 && ".eE+-".contains(c));
    let (digits, suffix) = body.split_at(body.find(|c| !in_digits(c)).unwrap_or(body.len()));
    let digits = digits.replace('_', "");
    let malformed = |help| refuse(span, format!("`{text}` is not a number"), help);

    if radix == 10 && (digits.contains(['.', 'e', 'E']) || matches!(suffix, "f32" | "f64")) {
        let suffix = match suffix {
            "" => None,
            "f32" => Some(FloatTy::F32),
            "f64" => Some(FloatTy::F64),
            _ => return malformed("a float's suffix is `f32` or `f64`"),
        };
        return match digits.parse::<f64>() {
            Ok(_) => Ok(Literal::Float(Symbol::new(&digits), suffix)),
            Err(_) => malformed("an exponent needs digits, as in `1e9`"),
        };
    }
    let suffix = match suffix {
        "" => None,
        _ if let Some(int) = IntTy::named(suffix) => Some(int),
        _ => {
            return malformed(
                "a number's suffix is its type: `u8` to `u64`, `i8` to `i64`, `usize` or `isize`",
            );
        }
    };
    match u64::from_str_radix(&digits, radix) {
        Ok(value) => Ok(Literal::Int(value, suffix)),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => {
            let error = Diagnostic::error(3, span, "this integer does not fit in any integer type");
            Err(Box::new(error.help(format!("the largest is `u64::MAX`, {}", u64::MAX))))
        }
        Err(_) => malformed(&format!("it needs digits of base {radix}")),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Text,
    Bytes,
    Format,
}

/// A `Char` or `Text` token.
pub fn quoted(text: &str, span: Span) -> Read<Literal> {
    let mode = if text.starts_with('b') { Mode::Bytes } else { Mode::Text };
    let open = text.find(['"', '\'']).expect("the lexer saw a quote") + 1;
    let hashes = text[..open].matches('#').count();
    let close = text.len() - hashes - 1;
    let inside = &text[open..close];
    if mode == Mode::Bytes && !inside.is_ascii() {
        return refuse(span, "a byte literal holds only ASCII", "write other bytes as `\\xNN`");
    }
    let value = if text[..open].contains('r') {
        inside.replace("\r\n", "\n")
    } else {
        unescape(inside, part(span, open, close), mode)?
    };
    if !text.ends_with('\'') {
        return Ok(match mode {
            Mode::Bytes => Literal::Bytes(value.chars().map(|c| c as u8).collect()),
            _ => Literal::Text(value),
        });
    }
    match (value.parse::<char>(), mode) {
        (Ok(c), Mode::Bytes) => Ok(Literal::Byte(c as u8)),
        (Ok(c), _) => Ok(Literal::Char(c)),
        (Err(_), _) => refuse(span, "a character literal holds one character", "text goes in double quotes"),
    }
}

pub fn format_text(text: &str, span: Span) -> Read<String> {
    unescape(text, span, Mode::Format)
}

/// For `Bytes`, each character of the result is one byte.
fn unescape(text: &str, span: Span, mode: Mode) -> Read<String> {
    let special = |c: u8| c == b'\\' || c == b'\r' || (mode == Mode::Format && (c == b'{' || c == b'}'));
    let mut value = String::with_capacity(text.len());
    let mut at = 0;
    while let Some(len) = text[at..].bytes().position(special) {
        value.push_str(&text[at..at + len]);
        at += len;
        let rest = &text[at..];
        let (c, len) = match rest.as_bytes() {
            [b'\r', b'\n', ..] => ('\n', 2),
            [b'\r', ..] => ('\r', 1),
            [b'{', b'{', ..] => ('{', 2),
            [b'}', b'}', ..] => ('}', 2),
            [b'{' | b'}', ..] => {
                return refuse(part(span, at, at + 1), "this `}` closes no hole", "write `}}` for a brace");
            }
            [b'\\', b'\n' | b'\r', ..] => {
                at = text.len() - rest[1..].trim_ascii_start().len();
                continue;
            }
            _ => escape(rest, mode).or_else(|help| {
                let shown: String = rest.chars().take(2).collect();
                refuse(part(span, at, at + shown.len()), format!("bad escape `{shown}`"), help)
            })?,
        };
        value.push(c);
        at += len;
    }
    value.push_str(&text[at..]);
    Ok(value)
}

/// The character that `text` starts by escaping, and the escape's length.
fn escape(text: &str, mode: Mode) -> Result<(char, usize), &'static str> {
    let hex = |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    Ok(match text.as_bytes().get(1) {
        Some(b'n') => ('\n', 2),
        Some(b'r') => ('\r', 2),
        Some(b't') => ('\t', 2),
        Some(b'0') => ('\0', 2),
        Some(&c @ (b'\\' | b'"' | b'\'')) => (c as char, 2),
        Some(b'x') => match text.get(2..4).and_then(hex) {
            Some(byte) if byte < 0x80 || mode == Mode::Bytes => (byte as u8 as char, 4),
            Some(_) => return Err("in text `\\x` goes up to `\\x7f`; write `\\u{…}`, or bytes as `b\"…\"`"),
            None => return Err("`\\x` takes two hex digits"),
        },
        Some(b'u') if mode != Mode::Bytes => {
            let read = || {
                let (digits, _) = text[2..].strip_prefix('{')?.split_once('}')?;
                Some((char::from_u32(hex(&digits.replace('_', ""))?)?, digits.len() + 4))
            };
            read().ok_or("write a Unicode scalar value in hex, as in `\\u{e9}`")?
        }
        Some(b'{' | b'}') if mode == Mode::Format => return Err("write `{{` or `}}` for a brace"),
        _ => return Err("the escapes are `\\n \\r \\t \\0 \\\\ \\\" \\' \\xNN \\u{…}`; `r\"…\"` has none"),
    })
}

/// Reads `:[[fill]align][+][#][0][width][.precision][type]` into the hole.
pub fn format_spec(text: &str, span: Span, hole: &mut Hole) -> Read<()> {
    let mut spec = Spec { rest: text[1..].trim_end(), end: span.start + text.trim_end().len() as u32, span };
    let align = |c: Option<char>| "<^>".find(c?).map(|at| at as u64 + 1);
    let mut chars = spec.rest.chars();
    let (first, second) = (chars.next(), chars.next());
    if let (Some(fill), Some(align)) = (first, align(second)) {
        (hole.fill, hole.flags, spec.rest) = (fill, align, chars.as_str());
    } else if let Some(align) = align(first) {
        (hole.flags, spec.rest) = (align, &spec.rest[1..]);
    }
    for (bit, flag) in [(2, '+'), (3, '#'), (4, '0')] {
        hole.flags |= u64::from(spec.eat(flag)) << bit;
    }
    hole.width = spec.count();
    let has_dot = spec.eat('.');
    if has_dot {
        hole.precision = spec.count();
    }
    if let Some(letter) = "xXobeE".chars().find(|&letter| spec.eat(letter)) {
        hole.flags |= (letter as u64) << 8;
    }
    hole.flags |= u64::from(spec.eat('?')) << 5;
    if spec.rest.is_empty() && has_dot == hole.precision.is_some() {
        return Ok(());
    }
    let help = "a format is `[[fill]<^>][+][#][0][width][.precision][? x X o b e E]`, as in `{x:>8.2}`; \
                a width or a precision is a number or `name$`";
    refuse(span, format!("`{text}` is not a format"), help)
}

struct Spec<'a> {
    rest: &'a str,
    /// Where `rest` ends in the file.
    end: u32,
    span: Span,
}

impl Spec<'_> {
    fn eat(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn count(&mut self) -> Option<Expr> {
        let is_name = self.rest.starts_with(starts_name);
        let belongs = |c: char| if is_name { unicode_ident::is_xid_continue(c) } else { c.is_ascii_digit() };
        let (word, after) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        let start = self.end - self.rest.len() as u32;
        let span = Span::new(self.span.file, start, start + word.len() as u32);
        let (kind, rest) = if is_name {
            let rest = after.strip_prefix('$')?;
            (ExprKind::Path(Path::from(Ident { name: Symbol::new(word), span })), rest)
        } else {
            (ExprKind::Literal(Literal::Int(word.parse().ok()?, Some(IntTy::Usize))), after)
        };
        self.rest = rest;
        Some(Expr { kind, span })
    }
}
