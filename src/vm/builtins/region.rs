//! Memory that kola code borrows from outside its heap: the chunks of a region, and the list of
//! values that wait to be freed.

use std::alloc::Layout;

use bumpalo::Bump;

use super::{Builtin, Bytes};
use crate::vm::{Cx, Trap};

pub const TABLE: &[Builtin] = builtins![region_grow, region_free, backlog_open, backlog_push, backlog_pop];

/// Enough for a small region to need one chunk.
const FIRST_CHUNK: usize = 2048;

#[derive(Default)]
struct Chunks {
    bump: Bump,
    /// What the heap's limit has been told of.
    charged: usize,
}

/// Gives the start and end of all that is left of a chunk with room for `bytes`.
fn region_grow(cx: &mut Cx, chunks: &mut Option<Box<Chunks>>, bytes: usize) -> Result<(usize, usize), Trap> {
    let Chunks { bump, charged } = &mut **chunks.get_or_insert_default();
    let take = |bytes| {
        let block =
            Layout::from_size_align(bytes, 8).ok().and_then(|layout| bump.try_alloc_layout(layout).ok());
        let block = block
            .ok_or_else(|| Trap::new(format!("out of memory: a region could not grow by {bytes} bytes")));
        block.map(|block| block.as_ptr() as usize)
    };
    let bytes = bytes.max(FIRST_CHUNK);
    let end = take(bytes)? + bytes;
    // A `Bump` fills its chunk downwards, so the rest adjoins what was just taken.
    let start = take(bump.chunk_capacity() & !7)?;
    cx.heap.charge(bump.allocated_bytes() - *charged)?;
    *charged = bump.allocated_bytes();
    Ok((start, end))
}

fn region_free(cx: &mut Cx, chunks: *mut Chunks) {
    // SAFETY: an arena frees the chunks that `region_grow` boxed for it, once.
    cx.heap.refund(unsafe { Box::from_raw(chunks) }.charged);
}

fn backlog_open(_: &mut Cx) -> *mut Vec<u8> {
    Box::into_raw(Box::default())
}

fn backlog_push(_: &mut Cx, list: &mut Vec<u8>, value: &[u8]) {
    list.extend_from_slice(value);
}

fn backlog_pop(_: &mut Cx, list: *mut Vec<u8>, to: Bytes) -> bool {
    // SAFETY: `std` passes a list that is open and room for the latest value pushed, and forgets
    // the list once it has been found empty.
    unsafe {
        let Some(rest) = (*list).len().checked_sub(to.len) else {
            drop(Box::from_raw(list));
            return false;
        };
        to.ptr.copy_from_nonoverlapping((*list).as_ptr().add(rest), to.len);
        (*list).truncate(rest);
    }
    true
}
