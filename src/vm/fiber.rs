//! A thread's frames.
//!
//! They lie in segments, which never move, so references to locals stay valid and a waker may
//! write into a parked thread's frame. The first segment follows the `Fiber` in the same
//! allocation. Later ones are borrowed from the worker for as long as they hold a frame.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

use super::builtins::BuiltinFn;
use crate::bytecode::ir::FuncId;
use crate::bytecode::isa::{DIRECT_ARGS, EXIT_PC, Pc, Reg};
use crate::bytecode::{Location, Program, Routine};

/// Twice what the card promises, since inlining makes frames larger than their source suggests.
const STACK_LIMIT: usize = 16 << 20;
const SMALLEST_SEGMENT: usize = 512;
/// Native code checks its own stack only where a segment begins, so segments stay small.
const SEGMENT_CLASSES: usize = 8;
/// Recursion calls most often near its leaves, which should not lie across a segment's end.
const RECURSION_SEGMENT: usize = 16 << 10;
const SPARES_PER_CLASS: usize = 16;

/// A stopped frame. Each frame begins with the `Link` to its caller.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub pc: usize,
    pub fp: *mut u64,
}

impl Link {
    pub const EXIT: Link = Link { pc: EXIT_PC as usize, fp: ptr::null_mut() };
}

#[repr(C)]
pub struct Fiber {
    pub(super) top: Link,
    /// What a parked built-in has left to do.
    pub(super) pending: Option<BuiltinFn>,
    /// The newest segment past the first.
    segment: Option<NonNull<Segment>>,
}

#[repr(C)]
struct Segment {
    older: Option<NonNull<Segment>>,
    bytes: usize,
    /// Of this segment and all older ones.
    total_bytes: usize,
    first_frame: *mut u64,
}

/// The bounds of the segment in use.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// No frame may begin below this.
    pub limit: *mut u64,
    /// The frame whose return leaves the segment.
    pub first_frame: *mut u64,
}

impl Fiber {
    /// The bytes, a multiple of 8, for a fiber whose first segment fits these functions, each calling the next.
    #[inline]
    pub fn bytes_for(program: &Program, calls: &[FuncId]) -> usize {
        let frames = calls.iter().map(|&function| program.routines[function].working_bytes as usize);
        size_of::<Fiber>() + frames.sum::<usize>()
    }

    /// Makes a fiber that will call `function` with at most four arguments.
    ///
    /// # Safety
    /// `memory` is aligned to 8 and has `bytes` bytes, at least `bytes_for` the function. It must not
    /// move, and may be freed once the fiber has returned or been unwound.
    #[inline]
    pub unsafe fn init(
        memory: *mut u8,
        bytes: usize,
        program: &Program,
        function: FuncId,
        args: &[u64],
    ) -> NonNull<Fiber> {
        assert!(args.len() <= DIRECT_ARGS);
        let routine = program.routines[function];
        // SAFETY: the frame lies at the end of the memory, and every frame has room for four arguments.
        unsafe {
            let fp = memory.add(bytes - routine.frame_bytes as usize).cast::<u64>();
            fp.cast::<Link>().write(Link::EXIT);
            ptr::copy_nonoverlapping(args.as_ptr(), fp.add(Reg::FIRST.0.into()), args.len());
            let fiber = NonNull::new_unchecked(memory).cast();
            fiber.write(Fiber { top: Link { pc: routine.start as usize, fp }, pending: None, segment: None });
            fiber
        }
    }

    /// The frames of a stopped fiber, innermost first.
    pub(super) fn frames(&self) -> impl Iterator<Item = Link> {
        let live = |link: Link| (link.pc != EXIT_PC as usize).then_some(link);
        // SAFETY: every frame of a stopped fiber begins with the link to its caller.
        std::iter::successors(live(self.top), move |link| live(unsafe { link.fp.cast::<Link>().read() }))
    }

    /// Where each frame of a stopped fiber stands, innermost first; `Program::locations` explains one.
    pub fn pcs(&self) -> impl Iterator<Item = Pc> {
        self.frames().map(|link| link.pc as Pc)
    }

    /// The source places of a stopped fiber's calls, innermost first, inlined ones included.
    pub fn backtrace(&self, program: &Program) -> impl Iterator<Item = Location> {
        self.pcs().flat_map(|pc| program.locations(pc))
    }

    fn newest(&self) -> Option<&Segment> {
        // SAFETY: a fiber owns its segments.
        self.segment.map(|segment| unsafe { segment.as_ref() })
    }

    pub(super) fn has_overflowed(&self) -> bool {
        self.newest().is_some_and(|segment| segment.total_bytes > STACK_LIMIT)
    }

    /// # Safety
    /// The fiber is live.
    #[inline(always)]
    pub(super) unsafe fn bounds(fiber: NonNull<Fiber>) -> Bounds {
        // SAFETY: frames may use all that follows the header of the fiber or of a segment.
        unsafe {
            match fiber.as_ref().segment {
                None => Bounds { limit: fiber.add(1).cast().as_ptr(), first_frame: ptr::null_mut() },
                Some(at) => Bounds { limit: at.add(1).cast().as_ptr(), first_frame: at.as_ref().first_frame },
            }
        }
    }

    /// Begins a segment with a frame for this routine, and gives that frame.
    pub(super) fn push_segment(&mut self, spares: &mut Spares, routine: Routine) -> *mut u64 {
        let (last, total) = self.newest().map_or((0, 0), |segment| (segment.bytes, segment.total_bytes));
        let least = if routine.recursive { RECURSION_SEGMENT } else { SMALLEST_SEGMENT };
        let doubled = (2 * last).clamp(least, SMALLEST_SEGMENT << (SEGMENT_CLASSES - 1));
        let needed = size_of::<Segment>() + routine.working_bytes as usize;
        let bytes = if class_of(needed).is_some() { doubled.max(needed.next_power_of_two()) } else { needed };
        let segment = spares.take(bytes);
        // SAFETY: the segment has room for its header and the frame.
        unsafe {
            let first_frame = segment.byte_add(bytes - routine.frame_bytes as usize).cast().as_ptr();
            segment.write(Segment { older: self.segment, bytes, total_bytes: total + bytes, first_frame });
            self.segment = Some(segment);
            first_frame
        }
    }

    /// Gives up the newest segment, if there is one past the first.
    pub(super) fn pop_segment(&mut self, spares: &mut Spares) -> bool {
        let Some(segment) = self.segment else { return false };
        // SAFETY: a fiber owns its segments.
        let Segment { older, bytes, .. } = unsafe { segment.read() };
        self.segment = older;
        spares.keep(segment, bytes);
        true
    }
}

fn class_of(bytes: usize) -> Option<usize> {
    let class = bytes.div_ceil(SMALLEST_SEGMENT).next_power_of_two().ilog2() as usize;
    (class < SEGMENT_CLASSES).then_some(class)
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 8).expect("a frame is smaller than 4 GiB")
}

/// A worker's unused segments. A loop whose calls cross a segment's end takes and returns one each turn.
#[derive(Default)]
pub(super) struct Spares([Vec<NonNull<Segment>>; SEGMENT_CLASSES]);

impl Spares {
    fn take(&mut self, bytes: usize) -> NonNull<Segment> {
        class_of(bytes).and_then(|class| self.0[class].pop()).unwrap_or_else(|| {
            // SAFETY: the size is not 0.
            let memory = NonNull::new(unsafe { alloc::alloc(layout(bytes)) });
            memory.unwrap_or_else(|| alloc::handle_alloc_error(layout(bytes))).cast()
        })
    }

    fn keep(&mut self, segment: NonNull<Segment>, bytes: usize) {
        match class_of(bytes).map(|class| &mut self.0[class]) {
            Some(spares) if spares.len() < SPARES_PER_CLASS => spares.push(segment),
            // SAFETY: `take` allocated it with this size, and it holds no frame.
            _ => unsafe { alloc::dealloc(segment.cast().as_ptr(), layout(bytes)) },
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        for (class, spares) in self.0.iter().enumerate() {
            for segment in spares {
                // SAFETY: `take` allocated it with the size of its class.
                unsafe { alloc::dealloc(segment.cast().as_ptr(), layout(SMALLEST_SEGMENT << class)) }
            }
        }
    }
}
