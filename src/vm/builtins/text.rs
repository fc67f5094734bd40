//! The built-ins behind the prelude's data types: searching and classifying text, and numbers.

mod atomic;
mod keys;
mod numbers;

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::Builtin;
use crate::vm::heap::Buffer;
use crate::vm::{Cx, Trap};
use atomic::*;
use keys::*;
use numbers::*;

pub const TABLE: &[Builtin] = builtins![
    bytes_find,
    bytes_rfind,
    bytes_find_byte,
    bytes_eq_ignore_case,
    utf8_prefix,
    text_word,
    text_change_case,
    char_has,
    hash_secret,
    digest_bytes,
    map_probe_bytes,
    parse_unsigned,
    parse_signed,
    parse_f32,
    parse_f64,
    sort_integers,
    math_unary,
    math_binary,
    atomic_load32,
    atomic_store32,
    atomic_add32,
    atomic_swap32,
    atomic_compare_swap32,
    atomic_load64,
    atomic_store64,
    atomic_add64,
    atomic_swap64,
    atomic_compare_swap64,
    atomic_fence,
];

/// What a search gives when it finds nothing.
const NOWHERE: usize = usize::MAX;

fn bytes_find(_: &mut Cx, text: &[u8], needle: &[u8]) -> usize {
    match *needle {
        [byte] => memchr(byte, text),
        [first, ..] => {
            // Setting up `memmem` costs more than trying each likely place in a line's worth of text.
            let near = text.len().min(256);
            memchr_iter(first, &text[..near])
                .find(|&at| text[at..].starts_with(needle))
                .or_else(|| (near < text.len()).then(|| Some(near + memmem::find(&text[near..], needle)?))?)
        }
        [] => Some(0),
    }
    .unwrap_or(NOWHERE)
}

fn bytes_rfind(_: &mut Cx, text: &[u8], needle: &[u8]) -> usize {
    match *needle {
        [byte] => memrchr(byte, text),
        _ => memmem::rfind(text, needle),
    }
    .unwrap_or(NOWHERE)
}

fn bytes_find_byte(_: &mut Cx, text: &[u8], byte: u8) -> usize {
    memchr(byte, text).unwrap_or(NOWHERE)
}

fn bytes_eq_ignore_case(_: &mut Cx, a: &[u8], b: &[u8]) -> bool {
    a.eq_ignore_ascii_case(b)
}

fn utf8_prefix(_: &mut Cx, bytes: &[u8]) -> (usize, usize) {
    match str::from_utf8(bytes) {
        Ok(text) => (text.len(), 0),
        Err(error) => (error.valid_up_to(), error.error_len().unwrap_or(bytes.len() - error.valid_up_to())),
    }
}

fn text_word(_: &mut Cx, text: &str) -> (usize, usize) {
    // Most words stand between spaces and are ASCII, and are passed over without decoding them.
    let bytes = text.as_bytes();
    let start = bytes.iter().take_while(|&&byte| byte == b' ').count();
    let end = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_graphic()).count();
    if start < end && bytes.get(end).is_none_or(u8::is_ascii_whitespace) {
        return (start, end);
    }
    let rest = text.trim_start();
    let start = text.len() - rest.len();
    (start, start + rest.find(char::is_whitespace).unwrap_or(rest.len()))
}

fn text_change_case(cx: &mut Cx, text: &str, upper: bool, out: &mut Buffer) -> Result<(), Trap> {
    let changed = if upper { text.to_uppercase() } else { text.to_lowercase() };
    out.extend(&mut cx.heap, changed.as_bytes())
}

/// In the order of `Property` in `std/char.kl`.
const PROPERTIES: [fn(char) -> bool; 5] =
    [char::is_alphabetic, char::is_numeric, char::is_whitespace, char::is_lowercase, char::is_uppercase];

fn char_has(_: &mut Cx, c: char, property: usize) -> bool {
    PROPERTIES[property](c)
}
