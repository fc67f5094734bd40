//! The tree along which cancellation and traps travel.
//!
//! Every thread is a scope, and so is each `within`, `shield` and nursery that it has open. A *family* is a scope around
//! an isolated thread. A scope that closes leaves its children to its parent, so nothing stays behind.
//!
//! Cancelling *marks* a scope and then, one lock at a time, its descendants. Passing a scope's marks on to its children
//! is right for any scope at any time, so it does no harm if one has been reused by the time that the walk reaches it.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::lock::{Access, Guard, Lock};
use super::slab::Ref;
use super::sync::{AtomicPtr, AtomicU8, AtomicU32, Cell};
use super::thread::{Parent, Thread};
use super::worker::{Reason, Worker};
use crate::world::{NEVER, Object, Time};

const CANCELLED: u8 = 1;
const STOPPED: u8 = 2;
/// This very scope was cancelled, before any cancellation reached it from above. Children do not inherit it.
const ORIGIN: u8 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Top,
    Thread,
    Family,
    /// A `within` whose deadline is the first that its thread must keep.
    Deadline,
    /// One whose deadline also has a timer, for the sake of other threads.
    ArmedDeadline,
    Shield,
    Nursery,
    /// Any other block.
    Plain,
}

/// A node of the tree.
#[derive(Default)]
pub struct Scope {
    /// Guards `first`, and the sibling links and `shielded` of the children.
    lock: Lock,
    marks: AtomicU8,
    kind: AtomicKind,
    /// Its parent's cancellation does not reach it.
    shielded: Cell<bool>,
    /// Goes up, under the lock, when the scope closes.
    generation: AtomicU32,
    /// Changes under the parent's lock. Null outside the tree.
    parent: AtomicPtr<Scope>,
    first: Cell<Option<Ref<Scope>>>,
    next: Cell<Option<Ref<Scope>>>,
    previous: Cell<Option<Ref<Scope>>>,
    /// The nearest family, which outlives the scope.
    family: Cell<Option<Ref<Scope>>>,
}

/// A scope that is not a thread. Threads are many, and do without these fields.
#[derive(Default)]
#[repr(C)]
pub(super) struct Enclosure {
    scope: Scope,
    /// The thread whose waits the scope governs. For a family, the stopped thread that awaits its end.
    owner: Cell<Option<Ref<Thread>>>,
    /// The earliest deadline that the owner must keep here.
    deadline: Cell<Time>,
    /// A nursery's first failure, or the trap that stopped a family. Under the scope's lock.
    note: Cell<Option<String>>,
}

impl Ref<Enclosure> {
    #[inline(always)]
    pub(super) fn scope(self) -> Ref<Scope> {
        // SAFETY: an enclosure begins with its scope.
        unsafe { Ref::at(self.address()) }
    }
}

/// Only a scope's owner changes its kind, but a closing child reads it.
#[derive(Default)]
struct AtomicKind(AtomicU8);

impl AtomicKind {
    #[inline]
    fn get(&self) -> Kind {
        // SAFETY: only `set` and `default` write the byte, and `Top` is 0.
        unsafe { std::mem::transmute::<u8, Kind>(self.0.load(Relaxed)) }
    }

    #[inline]
    fn set(&self, kind: Kind) {
        self.0.store(kind as u8, Relaxed);
    }
}

/// A block that may have closed since.
#[derive(Clone, Copy)]
pub struct Block {
    pub scope: Ref<Scope>,
    pub generation: u32,
}

impl Block {
    pub fn is_open(self) -> bool {
        self.scope.generation.load(Relaxed) == self.generation
    }
}

impl Scope {
    #[inline]
    pub(super) fn prepare(&self, kind: Kind) {
        self.marks.store(0, Relaxed);
        self.kind.set(kind);
        self.shielded.set(kind == Kind::Shield);
    }

    #[inline(always)]
    pub(super) fn is_marked(&self) -> bool {
        self.marks.load(Relaxed) != 0
    }

    pub fn kind(&self) -> Kind {
        self.kind.get()
    }

    pub fn is_cancelled(&self) -> bool {
        self.marks.load(Relaxed) & CANCELLED != 0
    }

    /// Whether this very scope was cancelled, before any cancellation reached it from above.
    pub fn was_cancelled_itself(&self) -> bool {
        self.marks.load(Relaxed) & ORIGIN != 0
    }

    pub fn is_in_tree(&self) -> bool {
        self.parent().is_some()
    }

    /// Keeps the cancellation of its future parent from a scope that is not yet in the tree.
    pub(super) fn shield(&self) {
        self.shielded.set(true);
    }

    #[inline]
    fn parent(&self) -> Option<Ref<Scope>> {
        // SAFETY: only scopes are stored there.
        unsafe { Ref::from_ptr(self.parent.load(Acquire)) }
    }

    /// Newest first.
    #[inline]
    fn children(&self, _locked: &Guard<'_, ()>) -> impl Iterator<Item = Ref<Scope>> + use<> {
        std::iter::successors(self.first.get(), |child| child.next.get())
    }
}

impl Ref<Scope> {
    /// The thread that this scope is.
    #[inline(always)]
    pub fn thread(self) -> Option<Ref<Thread>> {
        // SAFETY: a thread begins with its scope, and no other scope ever has this kind.
        (self.kind() == Kind::Thread).then(|| unsafe { Ref::at(self.address()) })
    }

    #[inline(always)]
    fn enclosure(self) -> Option<Ref<Enclosure>> {
        // SAFETY: a thread's scope is prepared before anything sees it, and every other begins an enclosure.
        (self.kind() != Kind::Thread).then(|| unsafe { Ref::at(self.address()) })
    }

    #[inline(always)]
    pub(super) fn deadline(self) -> Time {
        self.enclosure().map_or(NEVER, |enclosure| enclosure.deadline.get())
    }

    fn owner(self) -> Option<Ref<Thread>> {
        self.enclosure().map_or(self.thread(), |enclosure| enclosure.owner.get())
    }

    pub fn block(self) -> Block {
        Block { scope: self, generation: self.generation.load(Relaxed) }
    }

    #[inline]
    fn link(self, child: Ref<Scope>, _locked: &Guard<'_, ()>) {
        let first = self.first.replace(Some(child));
        child.previous.set(None);
        child.next.set(first);
        if let Some(first) = first {
            first.previous.set(Some(child));
        }
        child.parent.store(self.as_ptr(), Release);
    }

    #[inline]
    fn unlink(self, child: Ref<Scope>, _locked: &Guard<'_, ()>) {
        let (previous, next) = (child.previous.get(), child.next.get());
        match previous {
            Some(previous) => previous.next.set(next),
            None => self.first.set(next),
        }
        if let Some(next) = next {
            next.previous.set(previous);
        }
        child.parent.store(ptr::null_mut(), Relaxed);
    }
}

/// Scopes whose marks have yet to reach their children.
type Pending = Vec<Ref<Scope>>;

impl Worker {
    /// Whether a cancellable call of the current thread must fail.
    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        let scope = self.current.scope();
        scope.is_marked() || (scope.deadline() != NEVER && self.has_passed(scope.deadline()))
    }

    /// Whether [`Worker::is_cancelled`] could be true, as far as can be told without a call.
    #[inline(always)]
    pub(super) fn may_be_cancelled(&self) -> bool {
        let scope = self.current.scope();
        scope.is_marked()
            || (scope.deadline() != NEVER && (scope.deadline() <= self.recent || self.world().is_simulated()))
    }

    /// Has [`Worker::is_cancelled`] go by the clock as it is now.
    pub fn freshen_deadline(&mut self) {
        if self.current.scope().deadline() != NEVER {
            self.time();
        }
    }

    #[inline]
    fn has_passed(&self, deadline: Time) -> bool {
        deadline <= self.recent_time()
    }

    /// Opens a `within`.
    #[inline]
    pub fn open_deadline(&mut self, ms: u64) -> Ref<Scope> {
        self.end_calm();
        let (own, outer) = (self.deadline_in(ms), self.current.scope().deadline());
        let kind = if own <= outer && own != NEVER { Kind::Deadline } else { Kind::Plain };
        self.open(kind, own.min(outer))
    }

    pub fn open_shield(&mut self) -> Ref<Scope> {
        self.open(Kind::Shield, NEVER)
    }

    /// Opens a nursery, and gives the scope of the whole and, within that, the one for its children alone.
    pub fn open_nursery(&mut self) -> (Block, Block) {
        self.arm_deadlines();
        let whole = self.open(Kind::Nursery, self.current.scope().deadline());
        let children = self.new_scope(Kind::Plain, None, NEVER);
        self.attach(whole, children, &whole.lock.lock(self.access));
        (whole.block(), children.block())
    }

    #[inline]
    fn open(&mut self, kind: Kind, deadline: Time) -> Ref<Scope> {
        let thread = self.current;
        let (outer, scope) = (thread.scope(), self.new_scope(kind, Some(thread), deadline));
        self.attach(outer, scope, &outer.lock.lock(self.access));
        thread.scope.set(Some(scope));
        scope
    }

    #[inline]
    fn new_scope(&mut self, kind: Kind, owner: Option<Ref<Thread>>, deadline: Time) -> Ref<Scope> {
        let enclosure = self.spare_scopes.take(&self.shared.scopes);
        enclosure.scope.prepare(kind);
        enclosure.owner.set(owner);
        enclosure.deadline.set(deadline);
        enclosure.scope()
    }

    /// Takes back a scope that has left the tree, where nothing can reach its note.
    #[inline]
    fn recycle_scope(&mut self, scope: Ref<Scope>) {
        if let Some(enclosure) = scope.enclosure() {
            enclosure.note.set(None);
            self.spare_scopes.give(&self.shared.scopes, enclosure);
        }
    }

    /// Whether the cancellation that `scope`, the innermost `within`, has seen came from its own deadline.
    pub fn has_timed_out(&mut self, scope: Ref<Scope>) -> bool {
        self.time();
        matches!(scope.kind(), Kind::Deadline | Kind::ArmedDeadline)
            && (!scope.is_marked() || scope.was_cancelled_itself())
            && self.has_passed(scope.deadline())
    }

    /// Closes the current thread's innermost block.
    #[inline]
    pub fn close_block(&mut self, scope: Ref<Scope>) {
        debug_assert!(scope == self.current.scope(), "blocks close in order");
        if scope.kind() == Kind::ArmedDeadline && scope.deadline() <= self.time() {
            self.cancel_scope(scope);
        }
        self.current.scope.set(scope.parent());
        self.close_scope(scope);
    }

    /// Closes a scope that no thread runs in.
    #[inline]
    pub fn close_scope(&mut self, scope: Ref<Scope>) {
        self.detach(scope);
        self.recycle_scope(scope);
    }

    /// A thread checks its own deadlines as it goes, but the threads that it starts need timers for them.
    #[inline]
    fn arm_deadlines(&mut self) {
        let mut scope = self.current.scope();
        while scope.deadline() != NEVER && scope.kind() != Kind::ArmedDeadline {
            if scope.kind() == Kind::Deadline {
                scope.kind.set(Kind::ArmedDeadline);
                if self.has_passed(scope.deadline()) {
                    self.cancel_scope(scope);
                } else {
                    self.arm_block(scope.block(), scope.deadline());
                }
            }
            scope = scope.parent().expect("a block is inside its thread");
        }
    }

    /// Makes `child`, which is new, a child of `parent`. Gives `false` if that is a block that was stopped.
    #[inline]
    pub(super) fn adopt(&mut self, parent: Parent, child: Ref<Scope>) -> bool {
        let scope = match parent {
            Parent::Here | Parent::Caller => {
                self.arm_deadlines();
                self.current.scope()
            }
            Parent::Block(block) => block.scope,
            Parent::Nobody => self.shared.top,
        };
        let locked = scope.lock.lock(self.access);
        if let Parent::Block(block) = parent
            && (!block.is_open() || scope.marks.load(Relaxed) & STOPPED != 0)
        {
            return false;
        }
        self.attach(scope, child, &locked);
        true
    }

    #[inline]
    fn attach(&mut self, parent: Ref<Scope>, child: Ref<Scope>, locked: &Guard<'_, ()>) {
        if child.kind() != Kind::Family {
            child.family.set(parent.family.get());
        }
        parent.link(child, locked);
        if parent.is_marked() {
            self.mark_new(parent, child);
        }
    }

    #[cold]
    fn mark_new(&mut self, parent: Ref<Scope>, child: Ref<Scope>) {
        let mut pending = Pending::new();
        self.inherit(child, parent.marks.load(Relaxed), &mut pending);
        self.spread(pending);
    }

    /// Puts a family around the new `thread`.
    pub(super) fn new_family(&mut self, thread: Ref<Scope>) -> Ref<Scope> {
        let family = self.new_scope(Kind::Family, None, NEVER);
        family.family.set(Some(family));
        self.attach(family, thread, &family.lock.lock(self.access));
        family
    }

    /// Undoes `new_family`.
    pub(super) fn dissolve_family(&mut self, family: Ref<Scope>) {
        let locked = family.lock.lock(self.access);
        family.children(&locked).for_each(|thread| family.unlink(thread, &locked));
        drop(locked);
        self.recycle_scope(family);
    }

    /// Takes the current thread out of the tree as it ends.
    #[inline]
    pub fn leave_tree(&mut self) {
        self.detach(self.current.node());
    }

    /// Takes the current thread, which is isolated and was stopped, out of the tree. It becomes ready once more when all
    /// its descendants have ended, and must then [close its family](Worker::close_family).
    pub fn outwait_family(&mut self) {
        let family = self.own_family();
        let locked = family.lock.lock(self.access);
        family.enclosure().inspect(|family| family.owner.set(Some(self.current)));
        drop(locked);
        self.leave_tree();
    }

    fn own_family(&self) -> Ref<Scope> {
        self.current.node.family.get().expect("an isolated thread has a family")
    }

    /// The trap that stopped the current thread's family, if it came from within.
    pub fn family_trap(&self) -> Option<String> {
        self.note(self.own_family())
    }

    pub fn close_family(&mut self) {
        self.close_scope(self.own_family());
    }

    /// Removes a scope from the tree, along with each family that this leaves empty.
    #[inline]
    fn detach(&mut self, scope: Ref<Scope>) {
        if let Some(emptied) = self.detach_one(scope) {
            self.close_emptied(emptied);
        }
    }

    #[inline(never)]
    fn close_emptied(&mut self, mut emptied: Ref<Scope>) {
        while emptied.kind() == Kind::Family {
            if let Some(heir) = emptied.owner() {
                return self.make_ready(heir, Reason::Handoff);
            }
            let parent = self.detach_one(emptied);
            self.recycle_scope(emptied);
            let Some(parent) = parent else { return };
            emptied = parent;
        }
        self.shared.end();
    }

    /// Gives the parent if it is a family or the top, and now empty.
    #[inline]
    fn detach_one(&mut self, scope: Ref<Scope>) -> Option<Ref<Scope>> {
        loop {
            let parent = scope.parent().expect("an open scope has a parent");
            let parent_locked = parent.lock.lock(self.access);
            // The parent may have closed, and left this scope to its own parent.
            if scope.parent() != Some(parent) {
                continue;
            }
            let locked = scope.lock.lock(self.access);
            parent.unlink(scope, &parent_locked);
            scope.generation.store(scope.generation.load(Relaxed).wrapping_add(1), Relaxed);
            if scope.first.get().is_some() {
                self.bequeath(scope, locked, parent, parent_locked);
                return None;
            }
            let emptied = parent.first.get().is_none() && matches!(parent.kind(), Kind::Family | Kind::Top);
            return emptied.then_some(parent);
        }
    }

    #[cold]
    fn bequeath(
        &mut self,
        scope: Ref<Scope>,
        locked: Guard<'_, ()>,
        parent: Ref<Scope>,
        parent_locked: Guard<'_, ()>,
    ) {
        let mut pending = Pending::new();
        let from_above = parent.marks.load(Relaxed) & if scope.shielded.get() { STOPPED } else { !0 };
        while let Some(child) = scope.first.get() {
            scope.first.set(child.next.get());
            // A walk that has marked either scope may no longer find this child.
            self.inherit(child, scope.marks.load(Relaxed) | from_above, &mut pending);
            child.shielded.set(child.shielded.get() || scope.shielded.get());
            parent.link(child, &parent_locked);
        }
        drop((locked, parent_locked));
        self.spread(pending);
    }

    /// Cancels a block, unless it has closed. `failure` is kept for reports if it is the first.
    pub fn cancel_block(&mut self, block: Block, failure: Option<&str>) {
        self.mark(block, CANCELLED, failure);
    }

    pub(super) fn cancel_scope(&mut self, scope: Ref<Scope>) {
        self.cancel_block(scope.block(), None);
    }

    /// Cancels every thread, as when `main` has ended.
    pub fn cancel_all(&mut self) {
        self.cancel_scope(self.shared.top);
    }

    pub(super) fn stop_scope(&mut self, scope: Ref<Scope>) {
        self.mark(scope.block(), STOPPED, None);
    }

    /// Whether the current thread is the only one, with no block open. No other worker may be awake.
    pub(super) fn is_alone(&self) -> bool {
        let node = self.current.node();
        self.shared.top.first.get() == Some(node) && node.next.get().is_none() && node.first.get().is_none()
    }

    /// Stops the current thread's family for a trap. Gives `false` if it has none.
    pub fn contain_trap(&mut self, message: &str) -> bool {
        let family = self.current.node.family.get();
        family.inspect(|family| self.mark(family.block(), STOPPED, Some(message))).is_some()
    }

    /// Stops the threads of a simulated host, and their descendants. They are unwound once the current thread yields.
    pub fn crash_host(&mut self, host: u64) {
        for (_, scope) in self.tree() {
            if scope.thread().is_some_and(|thread| u64::from(thread.host()) == host) {
                self.stop_scope(scope);
            }
        }
        self.hasten_stopped();
    }

    fn mark(&mut self, block: Block, mark: u8, note: Option<&str>) {
        self.touch(Object::Cancellation, true);
        let scope = block.scope;
        let locked = scope.lock.lock(self.access);
        if !block.is_open() {
            return;
        }
        if let (Some(note), Some(enclosure)) = (note, scope.enclosure()) {
            enclosure.note.set(enclosure.note.take().or_else(|| Some(note.to_owned())));
        }
        let mut pending = Pending::new();
        let origin = if scope.is_marked() { 0 } else { ORIGIN };
        if self.add_marks(scope, mark | origin) {
            pending.push(scope);
        }
        drop(locked);
        self.spread(pending);
    }

    /// Passes a parent's marks to `child`, under that parent's lock.
    fn inherit(&mut self, child: Ref<Scope>, marks: u8, pending: &mut Pending) {
        let inherited = if child.shielded.get() { STOPPED } else { STOPPED | CANCELLED };
        if self.add_marks(child, marks & inherited) {
            // A crowd may be stopped for want of memory, so those with nobody below take no room.
            let _locked = child.lock.lock(self.access);
            pending.extend(child.first.get().and(Some(child)));
        }
    }

    /// Tells whether any is new.
    fn add_marks(&mut self, scope: Ref<Scope>, marks: u8) -> bool {
        let new = marks & !scope.marks.fetch_or(marks, Relaxed);
        if new != 0
            && scope.kind() != Kind::Family
            && let Some(owner) = scope.owner()
        {
            self.disturb(owner, new & STOPPED != 0);
        }
        new != 0
    }

    fn spread(&mut self, mut pending: Pending) {
        while let Some(scope) = pending.pop() {
            let locked = scope.lock.lock(self.access);
            let marks = scope.marks.load(Relaxed);
            for child in scope.children(&locked) {
                self.inherit(child, marks, &mut pending);
            }
        }
    }

    /// A nursery's first failure, or the trap that stopped a family.
    pub fn note(&self, scope: Ref<Scope>) -> Option<String> {
        let (enclosure, _locked) = (scope.enclosure()?, scope.lock.lock(self.access));
        let note = enclosure.note.take();
        enclosure.note.set(note.clone());
        note
    }

    /// Every open scope with its depth, each before its children, and those oldest first. The worker must be the only
    /// one awake.
    pub fn tree(&self) -> Vec<(usize, Ref<Scope>)> {
        let (mut found, mut pending) = (Vec::new(), vec![(0, self.shared.top)]);
        while let Some((depth, scope)) = pending.pop() {
            found.push((depth, scope));
            pending.extend(scope.children(&scope.lock.lock(Access::Sole)).map(|child| (depth + 1, child)));
        }
        found
    }
}
