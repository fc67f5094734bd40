//! An allocator that counts, to show that a run frees all it allocated. The fuzz targets use it too.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

const TRIES: usize = 5;

/// Bytes, so that a block freed with the wrong size shows too.
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

/// It stands on the system's allocator, which valgrind can watch.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(block: *mut u8, bytes: isize) -> *mut u8 {
    if !block.is_null() {
        LIVE_BYTES.fetch_add(bytes, Relaxed);
    }
    block
}

// SAFETY: every call is passed on as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        count(unsafe { System.alloc(layout) }, layout.size() as isize)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        count(unsafe { System.alloc_zeroed(layout) }, layout.size() as isize)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(block, -(layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The bytes that each of several runs leaves allocated, if they all do. One run may fill a table that the process
/// keeps, but a leak comes back every time. The count is of the whole process, so nothing else may run meanwhile.
pub fn leaks(mut run: impl FnMut()) -> Option<Vec<isize>> {
    let mut kept = || {
        let before = settled_bytes();
        run();
        // The run's OS threads may still be ending.
        let start = Instant::now();
        while settled_bytes() > before && start.elapsed() < Duration::from_millis(20) {
            std::thread::sleep(Duration::from_millis(1));
        }
        settled_bytes() - before
    };
    let leaked: Vec<isize> = (0..TRIES).map(|_| kept()).take_while(|&bytes| bytes > 0).collect();
    (leaked.len() == TRIES).then_some(leaked)
}

/// The pool's deques hand their garbage to a collector, which frees it a few epochs later.
fn settled_bytes() -> isize {
    for _ in 0..8 {
        crossbeam_epoch::pin().flush();
    }
    LIVE_BYTES.load(Relaxed)
}
