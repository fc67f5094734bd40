//! Hashing bytes, as `std/glue/digest.kl` hashes words.

use std::hash::{BuildHasher, RandomState};

use super::Builtin;
use crate::vm::Cx;

pub const TABLE: &[Builtin] = builtins![hash_secret, digest_bytes];

/// The first digits of pi's fraction.
const SPREAD: u64 = 0x243f_6a88_85a3_08d3;

/// A map's order does not depend on its secret, so drawing one leaves a seeded run repeatable.
fn hash_secret(_: &mut Cx) -> u64 {
    RandomState::new().hash_one(())
}

fn fold(x: u64, y: u64) -> u64 {
    let product = u128::from(x) * u128::from(y);
    product as u64 ^ (product >> 64) as u64
}

/// Both factors depend on the secret state, so nobody can choose keys that cancel or collide.
fn mix((a, b): (u64, u64), state: u64) -> u64 {
    fold(a ^ state, b ^ state.wrapping_mul(SPREAD) ^ SPREAD)
}

/// Two words that, with the length, tell apart any runs of up to 16 bytes.
#[inline(always)]
fn ends(bytes: &[u8]) -> (u64, u64) {
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from_le_bytes(*first), u64::from_le_bytes(*last))
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
    } else if let (Some(&first), Some(&last)) = (bytes.first(), bytes.last()) {
        (first.into(), u64::from(bytes[bytes.len() / 2]) << 8 | u64::from(last))
    } else {
        (0, 0)
    }
}

#[inline(always)]
fn digest_bytes(_: &mut Cx, bytes: &[u8], mut state: u64) -> u64 {
    let mut rest = bytes;
    while rest.len() > 16 {
        state = mix(ends(&rest[..16]), state);
        rest = &rest[16..];
    }
    // The length goes in after the product, where no choice of bytes can undo it. The last round has
    // a fixed factor, since one drawn at random now and then spreads badly.
    fold(mix(ends(rest), state) ^ bytes.len() as u64, SPREAD)
}
