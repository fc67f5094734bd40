//! Memory that keeps its type for as long as the scheduler lives.
//!
//! An object given back stays a valid `T`, and is handed out again as it was left. Each worker keeps its own spare
//! objects, and trades them with the others in batches.

use std::alloc::{self, Layout};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Mutex;

use super::lock::unpoisoned;
use crate::world::memory::{self, Refused};

/// How many spare objects change hands at once.
const BATCH: usize = 256;

/// Chunks double up to this size, so that a short test pays for little and a million threads for few calls. It leaves
/// room for the allocator's header, which would otherwise round each chunk up by an eighth.
const LARGEST_CHUNK: usize = (2 << 20) - 4096;

/// Objects this close together touch every page of their chunk.
const DENSE_STRIDE: usize = 4096;

const CACHE_LINE: usize = 64;

/// An object in a [`Slab`]. It must not be used after its scheduler is dropped.
#[repr(transparent)]
pub struct Ref<T>(NonNull<T>);

// SAFETY: what lives in slabs guards each field by a lock or an atomic, or leaves it to the worker that runs its thread.
unsafe impl<T> Send for Ref<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Ref<T> {}

impl<T> Ref<T> {
    /// # Safety
    /// `address` came from [`Ref::address`] of a `Ref<T>` whose scheduler still lives.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Ref<T> {
        // SAFETY: the address of an object is not null.
        Ref(unsafe { NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(address)) })
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.0.as_ptr()
    }

    /// # Safety
    /// `pointer` is null or came from [`Ref::as_ptr`].
    #[inline(always)]
    pub(super) unsafe fn from_ptr(pointer: *mut T) -> Option<Ref<T>> {
        NonNull::new(pointer).map(Ref)
    }
}

impl<T> Deref for Ref<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a slab initialises every object, and frees none before the scheduler goes.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

struct Chunk<T> {
    first: Ref<T>,
    stride: usize,
    count: usize,
}

impl<T> Chunk<T> {
    fn layout(stride: usize, count: usize) -> Layout {
        Layout::from_size_align(stride * count, CACHE_LINE).expect("a value is at most a gibibyte")
    }

    fn objects(&self) -> impl DoubleEndedIterator<Item = Ref<T>> {
        // SAFETY: each offset is within the chunk.
        (0..self.count).map(|index| Ref(unsafe { self.first.0.byte_add(index * self.stride) }))
    }
}

struct Stock<T> {
    chunks: Vec<Chunk<T>>,
    /// Batches that workers had no use for, with their strides.
    batches: Vec<(usize, Vec<Ref<T>>)>,
}

/// All the objects of one type. Each may be followed by bytes that the slab does not touch.
pub struct Slab<T>(Mutex<Stock<T>>);

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Slab(Mutex::new(Stock { chunks: Vec::new(), batches: Vec::new() }))
    }
}

impl<T> Slab<T> {
    /// Visits every object, spare ones too.
    pub fn for_each(&self, visit: impl FnMut(Ref<T>)) {
        unpoisoned(self.0.lock()).chunks.iter().flat_map(Chunk::objects).for_each(visit);
    }

    /// The memory that the objects take.
    pub fn bytes(&self) -> usize {
        unpoisoned(self.0.lock()).chunks.iter().map(|chunk| chunk.stride * chunk.count).sum()
    }
}

/// Runs no destructor: a spare object owns nothing, and the scheduler empties the others.
impl<T> Drop for Slab<T> {
    fn drop(&mut self) {
        for chunk in &unpoisoned(self.0.get_mut()).chunks {
            // SAFETY: `refill` allocated it with this layout.
            unsafe {
                alloc::dealloc(chunk.first.as_ptr().cast(), Chunk::<T>::layout(chunk.stride, chunk.count))
            }
        }
    }
}

type Allocate = fn(Layout) -> Result<NonNull<u8>, Refused>;

/// One worker's spare objects of one size.
pub struct Spares<T> {
    objects: Vec<Ref<T>>,
    stride: usize,
    next_chunk: usize,
}

impl<T: Default> Default for Spares<T> {
    fn default() -> Self {
        Spares::with_stride(size_of::<T>())
    }
}

impl<T: Default> Spares<T> {
    pub fn with_stride(stride: usize) -> Self {
        assert!(stride >= size_of::<T>() && stride.is_multiple_of(align_of::<T>()));
        Spares { objects: Vec::new(), stride, next_chunk: 4 }
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// Whether `give` would call nothing.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.objects.len() < 2 * BATCH && self.objects.len() != self.objects.capacity()
    }

    #[inline(always)]
    pub fn try_take(&mut self, slab: &Slab<T>) -> Result<Ref<T>, Refused> {
        // SAFETY: a chunk is not empty.
        self.objects.pop().map_or_else(|| self.refill(slab, |layout| unsafe { memory::obtain(layout) }), Ok)
    }

    /// For a caller that cannot fail, and so relies on the [reserve](memory).
    #[inline]
    pub fn take(&mut self, slab: &Slab<T>) -> Ref<T> {
        let insist = |layout| {
            // SAFETY: a chunk is not empty.
            Ok(NonNull::new(unsafe { alloc::alloc(layout) })
                .unwrap_or_else(|| alloc::handle_alloc_error(layout)))
        };
        self.objects.pop().unwrap_or_else(|| self.refill(slab, insist).expect("it is never refused"))
    }

    #[inline(always)]
    pub fn give(&mut self, slab: &Slab<T>, object: Ref<T>) {
        if self.objects.len() >= 2 * BATCH {
            self.share(slab);
        }
        self.objects.push(object);
    }

    #[cold]
    fn share(&mut self, slab: &Slab<T>) {
        let oldest = self.objects.drain(..BATCH).collect();
        unpoisoned(slab.0.lock()).batches.push((self.stride, oldest));
    }

    #[cold]
    fn refill(&mut self, slab: &Slab<T>, allocate: Allocate) -> Result<Ref<T>, Refused> {
        let mut stock = unpoisoned(slab.0.lock());
        if let Some(index) = stock.batches.iter().rposition(|(stride, _)| *stride == self.stride) {
            self.objects.append(&mut stock.batches.swap_remove(index).1);
        } else {
            drop(stock);
            let chunk = self.new_chunk(allocate)?;
            self.objects.extend(chunk.objects().rev());
            unpoisoned(slab.0.lock()).chunks.push(chunk);
        }
        Ok(self.objects.pop().expect("batches and chunks are not empty"))
    }

    fn new_chunk(&mut self, allocate: Allocate) -> Result<Chunk<T>, Refused> {
        let count = self.next_chunk.min(LARGEST_CHUNK / self.stride).max(1);
        let first = allocate(Chunk::<T>::layout(self.stride, count))?;
        self.next_chunk = count * 2;
        if self.stride <= DENSE_STRIDE {
            memory::populate(first, self.stride * count);
        }
        let chunk = Chunk { first: Ref(first.cast::<T>()), stride: self.stride, count };
        for object in chunk.objects() {
            // SAFETY: the memory is fresh, aligned, and a stride holds a `T`.
            unsafe { object.0.write(T::default()) }
        }
        Ok(chunk)
    }
}
