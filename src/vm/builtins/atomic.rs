//! `std::atomic`. A `&mut u32` or `&mut u64` arrives as a reference to the atomic type of its layout.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst, fence};

use super::Builtin;
use crate::vm::Cx;

pub const TABLE: &[Builtin] = builtins![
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

macro_rules! width {
    ($atomic:ty, $word:ty: $load:ident $store:ident $add:ident $swap:ident $compare_swap:ident) => {
        fn $load(_: &mut Cx, place: &$atomic) -> $word {
            place.load(SeqCst)
        }

        fn $store(_: &mut Cx, place: &$atomic, value: $word) {
            place.store(value, SeqCst);
        }

        fn $add(_: &mut Cx, place: &$atomic, amount: $word) -> $word {
            place.fetch_add(amount, SeqCst)
        }

        fn $swap(_: &mut Cx, place: &$atomic, value: $word) -> $word {
            place.swap(value, SeqCst)
        }

        fn $compare_swap(_: &mut Cx, place: &$atomic, old: $word, new: $word) -> $word {
            place.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
        }
    };
}

width!(AtomicU32, u32: atomic_load32 atomic_store32 atomic_add32 atomic_swap32 atomic_compare_swap32);
width!(AtomicU64, u64: atomic_load64 atomic_store64 atomic_add64 atomic_swap64 atomic_compare_swap64);

fn atomic_fence(_: &mut Cx) {
    fence(SeqCst);
}
