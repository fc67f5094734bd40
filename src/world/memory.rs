//! What happens when the system refuses memory.
//!
//! A request that can end in a trap is made through [`refusable`], and simply fails. Any other, such as for a stack
//! segment, a timer or the trap's own message, would abort the process. So the process holds a *reserve* that it never
//! touches. [`Rescuing`] gives that up to let such a request succeed, and tells the worker, which traps its thread.
//!
//! The reserve comes from the system and not from the allocator, since scattered blocks could not meet one large request.

use std::alloc::{self, GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::lock;

/// The reserve is in pieces, so that a rescue gives up no more than it needs.
const PIECE: usize = 1 << 20;
const PIECES_WITHOUT_A_LIMIT: usize = 16;
const MOST_PIECES: usize = 4096;

/// The reserve grows with the limit on the process, as its queues of threads may.
const SHARE_OF_LIMIT: usize = 8;

/// The addresses of the pieces. Its capacity is the number that there should be, so it never allocates.
static RESERVE: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static SHORT: AtomicBool = AtomicBool::new(false);

/// Beside a block of this size, a system call costs little.
const LARGE: usize = 64 << 10;

thread_local! {
    static MAY_REFUSE: Cell<bool> = const { Cell::new(false) };
    static RESCUED: Cell<bool> = const { Cell::new(false) };
    static ALARM: Cell<Option<NonNull<dyn Fn()>>> = const { Cell::new(None) };
}

/// The system would not give this many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused(pub usize);

/// Makes a request to the global allocator that is allowed to fail, and so leaves the reserve alone.
#[inline]
pub fn refusable<T>(bytes: usize, request: impl FnOnce() -> T) -> T {
    if bytes >= LARGE {
        restore_reserve();
    }
    MAY_REFUSE.set(true);
    let answer = request();
    MAY_REFUSE.set(false);
    answer
}

/// Allocates as [`refusable`] does, for the scheduler. That memory may never be given back, so a large block must leave
/// room: to queue every thread at once, and for the program to go on after it has stopped them.
///
/// # Safety
/// The layout is not empty.
pub unsafe fn obtain(layout: Layout) -> Result<NonNull<u8>, Refused> {
    let mut room = Vec::<u8>::new();
    if layout.size() >= LARGE
        && let Some(limit) = limit()
    {
        let bytes = limit / SHARE_OF_LIMIT;
        refusable(bytes, || room.try_reserve_exact(bytes)).map_err(|_| Refused(layout.size()))?;
        std::hint::black_box(&room);
    }
    // SAFETY: the caller's promise.
    NonNull::new(refusable(layout.size(), || unsafe { alloc::alloc(layout) })).ok_or(Refused(layout.size()))
}

/// Has the system provide a fresh block's pages at once, which costs less than a fault for each.
pub fn populate(block: NonNull<u8>, bytes: usize) {
    const PAGE: usize = 4096;
    let skipped = block.align_offset(PAGE);
    #[cfg(target_os = "linux")]
    if bytes >= 16 * PAGE {
        // SAFETY: the advice changes no contents. Where it is refused, the pages come one by one.
        unsafe {
            libc::madvise(block.add(skipped).as_ptr().cast(), bytes - skipped, libc::MADV_POPULATE_WRITE)
        };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (skipped, bytes);
}

/// How many bytes the process may map, if that is limited.
pub fn limit() -> Option<usize> {
    let limits = [Resource::As, Resource::Data].into_iter().filter_map(|what| getrlimit(what).current);
    limits.min().map(|bytes| bytes as usize)
}

/// Sets the reserve aside, in a process whose global allocator is [`Rescuing`].
pub fn keep_reserve() {
    // glibc would take 64 MiB of address space for each OS thread, though little here uses its allocator.
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no address.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    let pieces = limit().map_or(PIECES_WITHOUT_A_LIMIT, |limit| limit / SHARE_OF_LIMIT / PIECE);
    *lock(&RESERVE) = Vec::with_capacity(pieces.min(MOST_PIECES));
    SHORT.store(true, Relaxed);
    restore_reserve();
}

/// Takes back as much of the reserve as the system will give. It is called at every tick, and before a large request.
pub fn restore_reserve() {
    if !SHORT.load(Relaxed) {
        return;
    }
    let mut pieces = lock(&RESERVE);
    let writable = ProtFlags::READ | ProtFlags::WRITE;
    while pieces.len() < pieces.capacity()
        // SAFETY: the system chooses the address, so nothing is replaced.
        && let Ok(piece) = unsafe { mm::mmap_anonymous(ptr::null_mut(), PIECE, writable, MapFlags::PRIVATE) }
    {
        pieces.push(piece.expose_provenance());
    }
    SHORT.store(pieces.len() < pieces.capacity(), Relaxed);
}

/// Runs `work`, calling `alarm` whenever the reserve rescues this OS thread. The alarm must not allocate.
pub fn with_alarm(alarm: impl Fn() + 'static, work: impl FnOnce()) {
    struct Disarm;
    impl Drop for Disarm {
        fn drop(&mut self) {
            ALARM.set(None);
        }
    }
    ALARM.set(Some(NonNull::from(&alarm as &dyn Fn())));
    let _disarm = Disarm;
    work();
}

/// Whether the reserve has rescued this OS thread since it last asked.
#[inline]
pub fn was_rescued() -> bool {
    RESCUED.take()
}

/// A global allocator that gives up the reserve rather than fail.
pub struct Rescuing<A>(pub A);

#[inline(always)]
fn insist(bytes: usize, request: impl Fn() -> *mut u8) -> *mut u8 {
    let block = request();
    if block.is_null() { rescue(bytes, &request) } else { block }
}

#[cold]
fn rescue(bytes: usize, request: &dyn Fn() -> *mut u8) -> *mut u8 {
    if MAY_REFUSE.get() {
        return ptr::null_mut();
    }
    // It stays locked, so that another OS thread does not take the room back first.
    let mut pieces = lock(&RESERVE);
    SHORT.store(true, Relaxed);
    let mut block = request();
    while block.is_null()
        && bytes <= pieces.capacity() * PIECE
        && let Some(piece) = pieces.pop()
    {
        // SAFETY: the piece was mapped for the reserve, and nothing points into it.
        _ = unsafe { mm::munmap(ptr::with_exposed_provenance_mut(piece), PIECE) };
        block = request();
    }
    if !block.is_null() {
        RESCUED.set(true);
        // SAFETY: `with_alarm` withdraws the alarm before it drops it.
        ALARM.get().inspect(|alarm| unsafe { alarm.as_ref()() });
    }
    block
}

// SAFETY: every call is passed on as it came, and repeated only if it failed and so changed nothing.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Rescuing<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        insist(layout.size(), || unsafe { self.0.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        insist(layout.size(), || unsafe { self.0.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        insist(bytes, || unsafe { self.0.realloc(block, layout, bytes) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { self.0.dealloc(block, layout) }
    }
}
