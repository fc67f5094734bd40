//! Finding bytes and words. Most searches end within a line, so starting one must cost little.

use memchr::{memchr, memmem, memrchr};

use crate::vm::Cx;

/// What a search gives when it finds nothing.
const NOWHERE: usize = usize::MAX;
/// How far a search goes before `memmem` is worth setting up.
const NEAR: usize = 256;
/// A longer needle could make [`find_near`] compare much of it at every place.
const SHORT_NEEDLE: usize = 32;

pub fn bytes_find(_: &mut Cx, text: &[u8], needle: &[u8]) -> usize {
    find(text, needle).unwrap_or(NOWHERE)
}

#[inline(always)]
fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    match needle.len() {
        0 => Some(0),
        1 => find_byte(text, needle[0]),
        len @ 2..=SHORT_NEEDLE => find_near(&text[..text.len().min(NEAR)], needle).or_else(|| {
            let from = NEAR + 1 - len;
            (text.len() > NEAR).then(|| Some(from + memmem::find(&text[from..], needle)?))?
        }),
        _ => memmem::find(text, needle),
    }
}

/// A field of a line is mostly short, and is found before `memchr` would have started.
#[inline(always)]
fn find_byte(text: &[u8], byte: u8) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    if let Some(&start) = text.first_chunk() {
        // A byte that matches becomes 0, and borrows, which sets its top bit.
        let word = u128::from_le_bytes(start) ^ u128::from_ne_bytes([byte; 16]);
        let matches = word.wrapping_sub(ONES) & !word & (ONES * 0x80);
        if matches != 0 {
            return Some(matches.trailing_zeros() as usize / 8);
        }
    }
    memchr(byte, text)
}

/// Tries the places where the needle's first and last bytes both match.
fn find_near(text: &[u8], needle: &[u8]) -> Option<usize> {
    let last = needle.len() - 1;
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        #[cfg(target_arch = "aarch64")]
        use memchr::arch::aarch64::neon::packedpair::Finder;
        use memchr::arch::all::packedpair::Pair;
        #[cfg(target_arch = "x86_64")]
        use memchr::arch::x86_64::sse2::packedpair::Finder;

        let pair = Pair::with_indices(needle, 0, last as u8);
        if let Some(finder) = pair.and_then(|pair| Finder::with_pair(needle, pair))
            && text.len() >= finder.min_haystack_len()
        {
            return finder.find(text, needle);
        }
    }
    text.windows(needle.len())
        .position(|run| run[0] == needle[0] && run[last] == needle[last] && run == needle)
}

pub fn bytes_rfind(_: &mut Cx, text: &[u8], needle: &[u8]) -> usize {
    match *needle {
        [byte] => memrchr(byte, text),
        _ => memmem::rfind(text, needle),
    }
    .unwrap_or(NOWHERE)
}

pub fn bytes_find_byte(_: &mut Cx, text: &[u8], byte: u8) -> usize {
    find_byte(text, byte).unwrap_or(NOWHERE)
}

/// Where the first word starts and ends.
#[inline(always)]
pub fn text_word(_: &mut Cx, text: &str) -> (usize, usize) {
    // Most words stand between spaces and are ASCII, and are passed over without decoding them.
    let bytes = text.as_bytes();
    let start = bytes.iter().take_while(|&&byte| byte == b' ').count();
    let end = start + visible_ascii(&bytes[start..]);
    if start < end && bytes.get(end).is_none_or(u8::is_ascii_whitespace) {
        (start, end)
    } else {
        any_word(text)
    }
}

#[inline(never)]
fn any_word(text: &str) -> (usize, usize) {
    let rest = text.trim_start();
    let start = text.len() - rest.len();
    (start, start + rest.find(char::is_whitespace).unwrap_or(rest.len()))
}

/// How many bytes at the start are ASCII and above the space.
#[inline(always)]
fn visible_ascii(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let (words, tail) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        // A byte below the one subtracted borrows, which sets its top bit.
        let word = u64::from_le_bytes(word);
        let others = (word | word.wrapping_sub(ONES * 0x21)) & (ONES * 0x80);
        if others != 0 {
            return index * 8 + others.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| (0x21..0x80).contains(*byte)).count()
}

#[test]
fn a_needle_is_found_at_every_place_and_only_whole() {
    for len in [2, 3, 15, 16, 17, 32, 33] {
        let needle = [&b"a"[..], &vec![b'b'; len - 2], b"a"].concat();
        for at in 0..NEAR + 40 {
            let text = [&b"ac".repeat(at)[at..], &b"c"[..], &needle, &needle].concat();
            assert_eq!(find(&text, &needle), Some(at + 1));
            assert_eq!(find(&text[..at + 1 + len], &needle), Some(at + 1));
            assert_eq!(find(&text[..at + len], &needle), None);
        }
    }
}

#[test]
fn a_byte_is_found_among_its_neighbours() {
    for (byte, at) in (0..=u8::MAX).flat_map(|byte| (0..20).map(move |at| (byte, at))) {
        for other in [byte ^ 1, byte ^ 0x80, !byte] {
            let mut text = [other; 20];
            assert_eq!(find_byte(&text, byte), None);
            text[at] = byte;
            assert_eq!(find_byte(&text, byte), Some(at));
        }
    }
}
