//! The heap of kola values.
//!
//! Every block comes from Rust's global allocator, so any worker may free it. Each worker keeps
//! freed small blocks in lists, which native code pops and pushes without a call.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

use super::Trap;
use crate::world::memory::{self, Refused};

/// Sizes are rounded up to this, so that blocks of one class can stand in for each other.
const GRAIN: usize = 8;
const CLASSES: usize = 16;
/// What one class may keep: enough to rebuild a large tree without going to the allocator.
const CLASS_BYTES: usize = 2 << 20;
/// A worker tells the others of its use of the heap in steps of this size.
const REPORT_BYTES: isize = 16 << 10;

static RECYCLES: AtomicBool = AtomicBool::new(true);

/// Makes later runs give each freed block straight back to the allocator, where a memory checker sees it.
pub fn stop_recycling() {
    RECYCLES.store(false, Relaxed);
}

/// The `--max-heap` of one run, shared by its workers.
pub struct HeapLimit {
    max: isize,
    used: AtomicIsize,
}

impl HeapLimit {
    pub fn new(max_bytes: usize) -> Arc<HeapLimit> {
        Arc::new(HeapLimit { max: max_bytes.try_into().unwrap_or(isize::MAX), used: AtomicIsize::new(0) })
    }
}

/// Free blocks of one size, each holding the address of the next.
#[repr(C)]
pub(super) struct FreeList {
    pub head: *mut u8,
    /// How many more it may take.
    pub room: usize,
}

/// One worker's view of the heap.
#[repr(C)]
pub struct Heap {
    pub(super) lists: [FreeList; CLASSES],
    limit: Option<Arc<HeapLimit>>,
    unreported: isize,
    /// Set while a thread is cleaned up after, which must finish even if it ended for want of memory.
    pub(super) is_lenient: bool,
}

/// The free list for blocks of this size, if they are small.
#[inline(always)]
pub(super) fn class_of(bytes: usize) -> Option<usize> {
    Some(bytes.wrapping_sub(1) / GRAIN).filter(|&class| class < CLASSES)
}

fn layout(bytes: usize) -> Result<Layout, Trap> {
    let layout = Layout::from_size_align(bytes.max(1), GRAIN).map_err(|_| out_of_memory(bytes))?;
    Ok(layout.pad_to_align())
}

#[cold]
fn out_of_memory(bytes: usize) -> Trap {
    Trap::new(format!("out of memory: could not allocate {bytes} bytes"))
}

impl From<Refused> for Trap {
    fn from(Refused(bytes): Refused) -> Trap {
        out_of_memory(bytes)
    }
}

impl Heap {
    pub fn new(limit: Option<Arc<HeapLimit>>) -> Heap {
        let kept_bytes = if RECYCLES.load(Relaxed) { CLASS_BYTES } else { 0 };
        let list = |class| FreeList { head: ptr::null_mut(), room: kept_bytes / ((class + 1) * GRAIN) };
        Heap { lists: std::array::from_fn(list), limit, unreported: 0, is_lenient: false }
    }

    /// A block aligned to 8.
    #[inline(always)]
    pub fn alloc(&mut self, bytes: usize) -> Result<NonNull<u8>, Trap> {
        if let Some(list) = class_of(bytes).map(|class| &mut self.lists[class])
            && let Some(block) = NonNull::new(list.head)
        {
            // SAFETY: a block on a free list holds the address of the next.
            list.head = unsafe { block.cast().read() };
            list.room += 1;
            return Ok(block);
        }
        // SAFETY: `layout` never has the size 0.
        self.obtain(0, bytes, |layout| unsafe { alloc::alloc(layout) })
    }

    pub fn alloc_zeroed(&mut self, bytes: usize) -> Result<NonNull<u8>, Trap> {
        // SAFETY: `layout` never has the size 0.
        self.obtain(0, bytes, |layout| unsafe { alloc::alloc_zeroed(layout) })
    }

    /// On failure the old block is untouched.
    ///
    /// # Safety
    /// `block` is live, and came from a `Heap` with the size `old`.
    pub unsafe fn realloc(&mut self, block: *mut u8, old: usize, new: usize) -> Result<NonNull<u8>, Trap> {
        let old = layout(old)?;
        // SAFETY: the block was allocated with `old`, and `new` is a valid layout.
        self.obtain(old.size(), new, |new| unsafe { alloc::realloc(block, old, new.size()) })
    }

    /// # Safety
    /// `block` is live, and came from a `Heap` with the size `bytes`.
    #[inline(always)]
    pub unsafe fn free(&mut self, block: *mut u8, bytes: usize) {
        match class_of(bytes).map(|class| &mut self.lists[class]) {
            Some(list) if list.room > 0 => {
                // SAFETY: the block is ours now, and has room for an address.
                unsafe { block.cast::<*mut u8>().write(list.head) };
                list.head = block;
                list.room -= 1;
            }
            // SAFETY: as the caller promises.
            _ => unsafe { self.give_back(block, bytes) },
        }
    }

    /// Counts memory that kola values take from elsewhere, such as a region's chunks, against the limit.
    pub fn charge(&mut self, bytes: usize) -> Result<(), Trap> {
        if self.limit.is_none() || self.fits(bytes) {
            return Ok(());
        }
        self.empty_lists();
        if self.fits(bytes) {
            return Ok(());
        }
        Err(Trap::new(format!("out of memory: {bytes} more bytes would take the heap past --max-heap")))
    }

    /// The most that the heap may ever hold.
    pub fn ceiling(&self) -> Option<usize> {
        self.limit.as_ref().map(|limit| limit.max as usize)
    }

    /// Undoes a `charge`.
    pub fn refund(&mut self, bytes: usize) {
        if let Some(limit) = &self.limit {
            self.unreported -= bytes as isize;
            if self.unreported < -REPORT_BYTES {
                limit.used.fetch_add(std::mem::take(&mut self.unreported), Relaxed);
            }
        }
    }

    /// Counts `bytes` if they fit.
    fn fits(&mut self, bytes: usize) -> bool {
        let Some(limit) = &self.limit else { return true };
        let unreported = self.unreported.saturating_add_unsigned(bytes);
        if limit.used.load(Relaxed).saturating_add(unreported) > limit.max && !self.is_lenient {
            return false;
        }
        self.unreported = unreported;
        if unreported > REPORT_BYTES {
            limit.used.fetch_add(std::mem::take(&mut self.unreported), Relaxed);
        }
        true
    }

    /// Gets a block from the allocator, in place of one of `old` bytes.
    #[inline(never)]
    fn obtain(
        &mut self,
        old: usize,
        bytes: usize,
        get: impl FnOnce(Layout) -> *mut u8,
    ) -> Result<NonNull<u8>, Trap> {
        let layout = layout(bytes)?;
        let growth = layout.size().saturating_sub(old);
        self.charge(growth)?;
        let block = NonNull::new(if self.is_lenient {
            get(layout)
        } else {
            memory::refusable(bytes, || get(layout))
        });
        self.refund(if block.is_some() { old.saturating_sub(layout.size()) } else { growth });
        block.ok_or_else(|| out_of_memory(bytes))
    }

    /// # Safety
    /// As for `free`.
    #[inline(never)]
    unsafe fn give_back(&mut self, block: *mut u8, bytes: usize) {
        let bytes = bytes.max(1).next_multiple_of(GRAIN);
        self.refund(bytes);
        // SAFETY: this is the layout that `obtain` gave it.
        unsafe { alloc::dealloc(block, Layout::from_size_align_unchecked(bytes, GRAIN)) }
    }

    fn empty_lists(&mut self) {
        for class in 0..CLASSES {
            let bytes = (class + 1) * GRAIN;
            while !self.lists[class].head.is_null()
                && let Ok(block) = self.alloc(bytes)
            {
                // SAFETY: it has just come off the list for this size.
                unsafe { self.give_back(block.as_ptr(), bytes) };
            }
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.empty_lists();
    }
}

/// A kola `Vec[u8]` or `String`, as a built-in sees it through a reference.
#[repr(C)]
pub struct Buffer {
    ptr: *mut u8,
    len: usize,
    cap: usize,
}

impl Buffer {
    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: a `Vec` has `len` initialised bytes at a pointer that is never null.
        unsafe { std::slice::from_raw_parts(self.ptr, self.len) }
    }

    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: as in `as_slice`, and it is lent to us alone.
        unsafe { std::slice::from_raw_parts_mut(self.ptr, self.len) }
    }

    /// Makes room for at least `more` bytes.
    #[inline]
    pub fn reserve(&mut self, heap: &mut Heap, more: usize) -> Result<(), Trap> {
        if self.cap - self.len >= more { Ok(()) } else { self.grow(heap, more) }
    }

    #[cold]
    fn grow(&mut self, heap: &mut Heap, more: usize) -> Result<(), Trap> {
        let cap = self.len.saturating_add(more).max(self.cap * 2).max(GRAIN);
        let block = match self.cap {
            0 => heap.alloc(cap)?,
            // SAFETY: a `Vec` with a capacity owns a block of that size.
            old => unsafe { heap.realloc(self.ptr, old, cap)? },
        };
        (self.ptr, self.cap) = (block.as_ptr(), cap);
        Ok(())
    }

    #[inline]
    pub fn extend(&mut self, heap: &mut Heap, bytes: &[u8]) -> Result<(), Trap> {
        self.reserve(heap, bytes.len())?;
        self.spare()[..bytes.len()].write_copy_of_slice(bytes);
        self.len += bytes.len();
        Ok(())
    }

    /// The room past its contents.
    #[inline]
    pub fn spare(&mut self) -> &mut [std::mem::MaybeUninit<u8>] {
        // SAFETY: the block has `cap` bytes.
        unsafe { std::slice::from_raw_parts_mut(self.ptr.add(self.len).cast(), self.cap - self.len) }
    }

    /// # Safety
    /// The first `count` bytes of `spare` have been written.
    pub unsafe fn advance(&mut self, count: usize) {
        self.len += count;
    }
}
