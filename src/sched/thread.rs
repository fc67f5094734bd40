//! A thread's life: made, started, ended, and joined or abandoned.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::scope::{Block, Kind, Scope};
use super::slab::{Ref, Spares};
use super::sync::{AtomicU8, Cell};
use super::wait::{LENDING, Source, Wait, Waiting};
use super::worker::{Reason, Worker, event};
use crate::world::memory::Refused;
use crate::world::{NEVER, Object};

/// Sizes go up in these steps as far as `FINE_SIZES`, and double from there.
const SIZE_STEP: usize = 8;
const FINE_SIZES: usize = 1024;

/// How a thread has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Fate {
    Running,
    /// It left a result.
    Returned,
    /// It was stopped, and left nothing.
    Stopped,
}

/// The scope that a new thread belongs to.
#[derive(Clone, Copy)]
pub enum Parent {
    /// The innermost scope of the current thread.
    Here,
    /// The same, but beyond the reach of its cancellation. The current thread parks until the new one has ended, even if
    /// both are stopped, so it may lend it what lies in its frames.
    Caller,
    /// A nursery's, which may have closed.
    Block(Block),
    /// The top of the tree, for `main` and daemons.
    Nobody,
}

/// Two facts in a byte, since a million threads each pay for it.
#[derive(Clone, Copy, Default)]
struct Role(u8);

impl Role {
    fn isolated(self) -> bool {
        self.0 & 1 != 0
    }

    fn joinable(self) -> bool {
        self.0 & 2 != 0
    }
}

/// A thread as the scheduler sees it. Its [body](Ref::body) follows it in memory.
#[derive(Default)]
#[repr(C)]
pub struct Thread {
    /// The thread as a scope. It comes first, so that either's address is the other's.
    pub(super) node: Scope,
    id: Cell<u64>,
    /// The innermost open block, or else `node`. Others read it only during a wait, under its lock.
    pub(super) scope: Cell<Option<Ref<Scope>>>,
    /// Under the wait's lock, as are writes to `fate` and `abandoned`.
    joiner: Cell<Option<Ref<Thread>>>,
    /// The simulated machine that it runs on.
    host: Cell<u32>,
    fate: AtomicU8,
    /// Nobody will join it.
    abandoned: Cell<bool>,
    role: Cell<Role>,
    size_class: Cell<u8>,
    pub(super) wait: Wait,
}

impl Thread {
    pub fn id(&self) -> u64 {
        self.id.get()
    }

    pub fn host(&self) -> u32 {
        self.host.get()
    }

    #[inline]
    pub fn fate(&self) -> Fate {
        match self.fate.load(Acquire) {
            0 => Fate::Running,
            1 => Fate::Returned,
            _ => Fate::Stopped,
        }
    }

    /// Whether it contains the traps of itself and its descendants.
    pub fn is_isolated(&self) -> bool {
        self.role.get().isolated()
    }

    pub fn is_joinable(&self) -> bool {
        self.role.get().joinable()
    }

    #[inline(always)]
    pub(super) fn scope(&self) -> Ref<Scope> {
        // SAFETY: `start` sets it before anyone can run or disturb the thread, and it is never cleared.
        unsafe { self.scope.get().unwrap_unchecked() }
    }
}

impl Ref<Thread> {
    /// The bytes asked of [`Worker::create`], aligned to 8. The scheduler never touches them.
    #[inline(always)]
    pub fn body(self) -> NonNull<u8> {
        // SAFETY: the thread's stride reaches at least this far.
        unsafe { NonNull::new_unchecked(self.as_ptr().add(1).cast()) }
    }

    /// Starts fetching what a wake-up touches: the wait, and the start of the body.
    #[inline(always)]
    pub(super) fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        for line in 0..4 {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 has the instruction, and it never faults.
            unsafe { _mm_prefetch::<_MM_HINT_T0>((&raw const self.id).wrapping_byte_add(64 * line).cast()) }
        }
    }

    #[inline(always)]
    pub fn node(self) -> Ref<Scope> {
        // SAFETY: a thread begins with its scope.
        unsafe { Ref::at(self.address()) }
    }
}

#[inline]
fn size_class(bytes: usize) -> usize {
    if bytes <= FINE_SIZES {
        bytes.div_ceil(SIZE_STEP)
    } else {
        FINE_SIZES / SIZE_STEP + bytes.div_ceil(FINE_SIZES).next_power_of_two().ilog2() as usize
    }
}

fn class_size(class: usize) -> usize {
    let bytes =
        class.checked_sub(FINE_SIZES / SIZE_STEP).map_or(class * SIZE_STEP, |over| FINE_SIZES << over);
    bytes.max(size_of::<Thread>())
}

#[inline(always)]
fn spares_of(classes: &mut Vec<Spares<Thread>>, class: usize) -> &mut Spares<Thread> {
    while classes.len() <= class {
        classes.push(Spares::with_stride(class_size(classes.len())));
    }
    &mut classes[class]
}

static JOIN: Waiting = Waiting { call: "join", cancellable: false };

impl Worker {
    /// Makes a thread with room for a body, to be [started](Worker::start) or [recycled](Worker::recycle).
    #[inline]
    pub fn create(&mut self, body_bytes: usize) -> Result<Ref<Thread>, Refused> {
        let class = size_class(size_of::<Thread>() + body_bytes);
        let spares = spares_of(&mut self.spare_threads, class);
        let thread = spares.try_take(&self.shared.threads)?;
        self.growth += spares.stride() as isize;
        thread.size_class.set(class as u8);
        Ok(thread)
    }

    /// Takes back a thread that never started, or has ended and been joined or abandoned.
    #[inline]
    pub fn recycle(&mut self, thread: Ref<Thread>) {
        let spares = spares_of(&mut self.spare_threads, thread.size_class.get().into());
        self.growth -= spares.stride() as isize;
        spares.give(&self.shared.threads, thread);
    }

    /// Lets a thread run, and gives its id; or `None` if its parent block has been stopped. Unless it is `joinable`, it
    /// is abandoned from the start.
    #[inline]
    pub fn start(
        &mut self,
        thread: Ref<Thread>,
        parent: Parent,
        host: u32,
        isolated: bool,
        joinable: bool,
    ) -> Option<u64> {
        let id = self.new_thread_id();
        self.touch(Object::ThreadIds, true);
        self.end_calm();
        let locked = thread.wait.lock.lock(self.access);
        thread.id.set(id);
        thread.host.set(host);
        thread.scope.set(Some(thread.node()));
        thread.fate.store(Fate::Running as u8, Relaxed);
        thread.abandoned.set(!joinable);
        thread.role.set(Role(u8::from(isolated) | u8::from(joinable) << 1));
        thread.wait.reset(false);
        drop(locked);

        thread.node.prepare(Kind::Thread);
        let outermost = if isolated { self.new_family(thread.node()) } else { thread.node() };
        let called = matches!(parent, Parent::Caller);
        if called {
            outermost.shield();
        }
        if !self.adopt(parent, outermost) {
            if isolated {
                self.dissolve_family(outermost);
            }
            return None;
        }
        self.counts.spawns += 1;
        if called {
            thread.joiner.set(Some(self.current));
            self.begin_wait(&LENDING, Source::Thread(thread), NEVER);
            self.make_ready(thread, Reason::Call);
        } else {
            self.make_ready(thread, Reason::Spawned);
        }
        Some(id)
    }

    /// Records that `thread`, which has [left its scopes](Worker::leave_tree), has ended. If it was abandoned, this gives
    /// `true` and the caller must release its result and recycle it; if not, the caller must touch it no more.
    #[inline]
    #[must_use]
    pub fn finish(&mut self, thread: Ref<Thread>, fate: Fate) -> bool {
        self.touch(Object::Thread(thread.id()), false);
        // The pool counts operations by the streak. Without this one, short threads would pass for a long computation.
        self.streak -= i64::from(!self.is_seeded());
        let locked = thread.wait.lock.lock(self.access);
        let (joiner, abandoned) = (thread.joiner.take(), thread.abandoned.get());
        thread.fate.store(fate as u8, Release);
        drop(locked);
        if let Some(joiner) = joiner
            && joiner.wait.claim_on(Source::Thread(thread), self.access)
        {
            self.make_ready(joiner, Reason::Call);
        }
        abandoned
    }

    /// Gives the fate of a thread that has ended. Otherwise the current thread must park, and then ask again.
    #[inline]
    pub fn join(&mut self, thread: Ref<Thread>) -> Option<Fate> {
        self.touch(Object::Thread(thread.id()), false);
        let fate = thread.fate();
        if fate != Fate::Running {
            event!(self, "join", thread = self.current.id(), target = thread.id());
            return Some(fate);
        }
        let joiner = self.current;
        self.begin_wait(&JOIN, Source::Thread(thread), NEVER);
        let locked = thread.wait.lock.lock(self.access);
        let running = thread.fate() == Fate::Running;
        thread.joiner.set(running.then_some(joiner));
        drop(locked);
        if !running && joiner.wait.claim(self.access) {
            self.make_ready(joiner, Reason::Handoff);
        }
        None
    }

    pub fn is_done(&self, thread: Ref<Thread>) -> bool {
        self.touch(Object::Thread(thread.id()), true);
        thread.fate() != Fate::Running
    }

    /// Cancels a thread that nobody will join. Unless it is still running, the caller must release any result and
    /// recycle it.
    pub fn abandon(&mut self, thread: Ref<Thread>) -> Fate {
        self.touch(Object::Thread(thread.id()), true);
        self.cancel_thread(thread);
        let _locked = thread.wait.lock.lock(self.access);
        thread.joiner.set(None);
        thread.abandoned.set(true);
        thread.fate()
    }

    pub fn cancel_thread(&mut self, thread: Ref<Thread>) {
        event!(self, "cancel", thread = self.current.id(), target = thread.id());
        self.cancel_scope(thread.node());
    }
}
