//! The built-ins behind `str` and `char`.

mod search;

use std::sync::OnceLock;

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_normalizer::properties::CanonicalCombiningClassMapBorrowed;

use super::Builtin;
use super::format::append;
use crate::vm::heap::Buffer;
use crate::vm::{Cx, Trap};
use search::*;

pub const TABLE: &[Builtin] = builtins![
    bytes_find,
    bytes_rfind,
    bytes_find_byte,
    bytes_eq_ignore_case,
    utf8_prefix,
    text_word,
    text_change_case,
    text_compose,
    char_has,
];

fn bytes_eq_ignore_case(_: &mut Cx, a: &[u8], b: &[u8]) -> bool {
    a.eq_ignore_ascii_case(b)
}

fn utf8_prefix(_: &mut Cx, bytes: &[u8]) -> (usize, usize) {
    // On a line's worth of text this is several times as fast as the full check.
    if bytes.len() <= 256 && bytes.is_ascii() {
        return (bytes.len(), 0);
    }
    match str::from_utf8(bytes) {
        Ok(text) => (text.len(), 0),
        Err(error) => (error.valid_up_to(), error.error_len().unwrap_or(bytes.len() - error.valid_up_to())),
    }
}

/// Goes piece by piece, since Rust's copy of the text could not trap for want of memory.
fn text_change_case(cx: &mut Cx, mut text: &str, upper: bool, out: &mut Buffer) -> Result<(), Trap> {
    const PIECE: usize = 64 << 10;
    // The lower case of a sigma depends on its place in the word.
    let keeps_words = !upper && text.len() > PIECE && text.contains('Σ');
    while !text.is_empty() {
        let mut end = text.ceil_char_boundary(PIECE);
        if keeps_words {
            end = text[end..].find(char::is_whitespace).map_or(text.len(), |gap| end + gap);
        }
        let (piece, rest) = text.split_at(end);
        out.extend(&mut cx.heap, if upper { piece.to_uppercase() } else { piece.to_lowercase() }.as_bytes())?;
        text = rest;
    }
    Ok(())
}

fn text_compose(cx: &mut Cx, text: &str, out: &mut Buffer) -> Result<(), Trap> {
    append(cx, out, |out| ComposingNormalizerBorrowed::new_nfc().normalize_to(text, out))
}

/// In the order of `Property` in `std/char.kl`.
const PROPERTIES: [fn(char) -> bool; 6] = [
    is_alphabetic,
    char::is_numeric,
    char::is_whitespace,
    char::is_lowercase,
    char::is_uppercase,
    is_combining,
];

fn char_has(_: &mut Cx, c: char, property: usize) -> bool {
    PROPERTIES[property](c)
}

fn is_combining(c: char) -> bool {
    CanonicalCombiningClassMapBorrowed::new().get_u8(c) != 0
}

/// Rust's table is compressed, and takes some 30 ns to ask. This unpacks the parts of it that are used.
fn is_alphabetic(c: char) -> bool {
    static PAGES: [OnceLock<u64>; 1024] = [const { OnceLock::new() }; 1024];
    let Some(page) = PAGES.get(c as usize / 64) else { return c.is_alphabetic() };
    let bit = |i| u64::from(char::from_u32(c as u32 & !63 | i).is_some_and(char::is_alphabetic)) << i;
    page.get_or_init(|| (0..64).map(bit).sum()) >> (c as u32 % 64) & 1 == 1
}

#[test]
fn unpacked_letters_are_rusts() {
    assert!(('\0'..='\u{10400}').all(|c| is_alphabetic(c) == c.is_alphabetic()));
}
