//! What happens when the system refuses memory.
//!
//! A request that can end in a trap is made through [`refusable`], and simply fails. Any other, such as for a stack
//! segment, a timer or the trap's own message, would abort the process. So the process holds a *reserve* that it never
//! touches. [`Rescuing`] gives that up to let such a request succeed, and tells the worker, which traps its thread.

use std::alloc::{self, GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rustix::process::{Resource, getrlimit};

/// The reserve is in pieces, so that what a rescue leaves of it can be taken back.
const PIECES: usize = 8;
const SMALLEST_PIECE: u64 = 2 << 20;

/// The reserve grows with the limit on the process, as its queues of threads may.
const SHARE_OF_LIMIT: u64 = 8;

static PIECE: OnceLock<Layout> = OnceLock::new();
static RESERVE: [AtomicPtr<u8>; PIECES] = [const { AtomicPtr::new(ptr::null_mut()) }; PIECES];
static SPENT: AtomicBool = AtomicBool::new(false);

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
pub fn refusable<T>(request: impl FnOnce() -> T) -> T {
    if SPENT.load(Relaxed) {
        restore_reserve();
    }
    MAY_REFUSE.set(true);
    let answer = request();
    MAY_REFUSE.set(false);
    answer
}

/// Allocates as [`refusable`] does. This memory may never be given back, so a large block is refused while the reserve
/// is short: it would take what each rescue leaves over, until none was left.
///
/// # Safety
/// The layout is not empty.
pub unsafe fn obtain(layout: Layout) -> Result<NonNull<u8>, Refused> {
    const LARGE: usize = 64 << 10;
    if layout.size() >= LARGE && !restore_reserve() {
        return Err(Refused(layout.size()));
    }
    // SAFETY: the caller's promise.
    NonNull::new(refusable(|| unsafe { alloc::alloc(layout) })).ok_or(Refused(layout.size()))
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

/// Sets the reserve aside, in a process whose global allocator is [`Rescuing`].
pub fn keep_reserve() {
    // glibc would take 64 MiB of address space for each OS thread, though little here uses its allocator.
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no address.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    let limit = [Resource::As, Resource::Data].into_iter().filter_map(|what| getrlimit(what).current).min();
    let piece = (limit.unwrap_or(0) / SHARE_OF_LIMIT / PIECES as u64).clamp(SMALLEST_PIECE, 1 << 28);
    PIECE.get_or_init(|| Layout::array::<u8>(piece as usize).expect("a piece is at most 256 MiB"));
    restore_reserve();
}

/// Takes back as much of the reserve as the system will give, and tells whether that was all.
#[cold]
pub fn restore_reserve() -> bool {
    let Some(&piece) = PIECE.get() else { return true };
    // Read first, so that workers do not pass its cache line about.
    if SPENT.load(Relaxed) {
        SPENT.store(false, Relaxed);
    }
    for place in RESERVE.iter().filter(|place| place.load(Relaxed).is_null()) {
        // SAFETY: a piece is not empty, and whoever swaps one out of its place owns it.
        unsafe {
            let Some(fresh) = NonNull::new(refusable(|| alloc::alloc(piece))) else { return false };
            if let Some(surplus) = NonNull::new(place.swap(fresh.as_ptr(), AcqRel)) {
                alloc::dealloc(surplus.as_ptr(), piece);
            }
        }
    }
    true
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

impl<A: GlobalAlloc> Rescuing<A> {
    #[inline(always)]
    fn insist(&self, bytes: usize, request: impl Fn() -> *mut u8) -> *mut u8 {
        let block = request();
        if block.is_null() { self.rescue(bytes, &request) } else { block }
    }

    #[cold]
    fn rescue(&self, bytes: usize, request: &dyn Fn() -> *mut u8) -> *mut u8 {
        let helps = |piece: &&Layout| !MAY_REFUSE.get() && bytes <= piece.size() * PIECES;
        let Some(&piece) = PIECE.get().filter(helps) else { return ptr::null_mut() };
        // Another OS thread may be giving the reserve up, or taking it back, at this very moment.
        for _attempt in 0..PIECES {
            for held in RESERVE.iter().filter_map(|place| NonNull::new(place.swap(ptr::null_mut(), AcqRel))) {
                // SAFETY: it was allocated as a piece, and the swap made it ours.
                unsafe { self.0.dealloc(held.as_ptr(), piece) }
            }
            let block = request();
            SPENT.store(true, Relaxed);
            if !block.is_null() {
                RESCUED.set(true);
                // SAFETY: `with_alarm` withdraws the alarm before it drops it.
                ALARM.get().inspect(|alarm| unsafe { alarm.as_ref()() });
                return block;
            }
            std::thread::yield_now();
        }
        ptr::null_mut()
    }
}

// SAFETY: every call is passed on as it came, and repeated only if it failed and so changed nothing.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Rescuing<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        self.insist(layout.size(), || unsafe { self.0.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        self.insist(layout.size(), || unsafe { self.0.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        self.insist(bytes, || unsafe { self.0.realloc(block, layout, bytes) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { self.0.dealloc(block, layout) }
    }
}
