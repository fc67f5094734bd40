//! The VM's part of a thread, from its start to its end.
//!
//! A thread's body is a [`Task`], its fiber with the first segment, and a *parcel*, which holds the context until the
//! thread takes it, and later the result. The runtime knows neither's type, so the thread's outermost function, its
//! *runner* in `std::threads`, is also called to release them.

use std::ptr::NonNull;
use std::sync::Arc;

use super::inherit::{Inherited, Kept, Own};
use super::report::Contained;
use crate::bytecode::ir::{FuncId, Root};
use crate::bytecode::isa::{EXIT_PC, Pc};
use crate::sched::{Block, Fate, Parcel, Parent, Ref, Stranded, Thread};
use crate::vm::{Cx, Fiber, Trap};
use crate::world::memory::Refused;

/// An entry that wants more than this gets a segment of its own, which is freed when it returns.
const LARGEST_FIRST_SEGMENT: usize = 4096;

/// What a runner is called for, in the order of `std::threads::Job`.
#[derive(Clone, Copy)]
enum Job {
    Run,
    /// The thread has been unwound: release what is left in the parcel, and make an isolated thread's result.
    Stopped,
    DropResult,
}

#[repr(C)]
pub struct Task {
    pub inherited: Option<Arc<Inherited>>,
    pub own: Option<Box<Own>>,
    pub(super) spawned_at: Pc,
    pub(super) entry: FuncId,
    runner: FuncId,
    /// Bytes from the fiber to the parcel, or 0 for `main`, which has none.
    parcel: u32,
}

/// A release that has been put off.
pub enum Chore {
    /// Calls a function with one word.
    Call(FuncId, u64),
    /// Releases the result of a thread that ended and was then abandoned.
    Bury(Ref<Thread>),
}

/// A thread to start.
pub struct Launch {
    pub runner: FuncId,
    pub entry: FuncId,
    /// Holds the context, and is left empty if the thread starts.
    pub context: Parcel,
    pub context_bytes: usize,
    pub result_bytes: usize,
    pub parent: Parent,
    pub host: u32,
    pub isolated: bool,
    pub joinable: bool,
}

impl Task {
    /// # Safety
    /// The thread has started and is not recycled, and no other worker is running it.
    #[inline(always)]
    pub unsafe fn of<'a>(thread: Ref<Thread>) -> &'a mut Task {
        // SAFETY: the body begins with a task, and the caller has it to itself.
        unsafe { thread.body().cast().as_mut() }
    }

    #[inline(always)]
    pub(super) fn fiber(thread: Ref<Thread>) -> NonNull<Fiber> {
        // SAFETY: the body reaches past the task.
        unsafe { thread.body().add(size_of::<Task>()).cast() }
    }

    /// # Safety
    /// As for [`Task::of`].
    #[inline(always)]
    pub unsafe fn parcel(thread: Ref<Thread>) -> Parcel {
        // SAFETY: `launch` left room for the parcel there.
        unsafe { Parcel::at(Task::fiber(thread).byte_add(Task::of(thread).parcel as usize).cast().as_ptr()) }
    }

    fn is_main(&self) -> bool {
        self.parcel == 0
    }
}

/// Starts the first thread, and gives its scope.
pub(super) fn start_main(cx: &mut Cx, root: Root) -> Result<Block, Refused> {
    let bytes = Fiber::bytes_for(cx.program(), &[root.start]) + LARGEST_FIRST_SEGMENT / 2;
    let thread = cx.run.sched.create(size_of::<Task>() + bytes)?;
    let task = Task {
        inherited: None,
        own: None,
        spawned_at: EXIT_PC,
        entry: root.entry,
        runner: root.start,
        parcel: 0,
    };
    // SAFETY: the body has room for both, and `start` takes the number of its entry.
    unsafe {
        thread.body().cast().write(task);
        Fiber::init(
            Task::fiber(thread).cast().as_ptr(),
            bytes,
            cx.program(),
            root.start,
            &[root.entry.as_u32().into()],
        );
    }
    cx.run.sched.start(thread, Parent::Nobody, 0, false, false);
    Ok(thread.node().block())
}

impl Cx {
    /// The running thread's task.
    #[inline(always)]
    pub fn task(&mut self) -> &mut Task {
        // SAFETY: this worker is running the thread.
        unsafe { Task::of(self.run.sched.current()) }
    }

    /// Starts a thread. One that is not joinable may be gone at once.
    ///
    /// # Safety
    /// The runner, the entry, the context and the sizes agree on their types.
    #[inline(always)]
    pub unsafe fn launch(&mut self, launch: Launch) -> Result<Ref<Thread>, Trap> {
        let Launch { runner, entry, context, .. } = launch;
        let both = Fiber::bytes_for(self.program(), &[runner, entry]);
        let fiber_bytes =
            if both <= LARGEST_FIRST_SEGMENT { both } else { Fiber::bytes_for(self.program(), &[runner]) };
        let parcel_bytes =
            size_of::<u64>() + launch.context_bytes.max(launch.result_bytes).next_multiple_of(8);
        let thread = self.run.sched.create(size_of::<Task>() + fiber_bytes + parcel_bytes)?;
        let inherited = self.task().inherited.clone();
        let task =
            Task { inherited, own: None, spawned_at: self.pc, entry, runner, parcel: fiber_bytes as u32 };
        // SAFETY: the body has room for the task, the fiber and the parcel, and nothing else knows of it yet.
        unsafe {
            thread.body().cast().write(task);
            let parcel = Task::parcel(thread);
            parcel.fill(context.message(), launch.context_bytes.div_ceil(8));
            let args = [entry.as_u32().into(), parcel.address(), Job::Run as u64];
            Fiber::init(Task::fiber(thread).cast().as_ptr(), fiber_bytes, self.program(), runner, &args);
        }
        let Some(id) =
            self.run.sched.start(thread, launch.parent, launch.host, launch.isolated, launch.joinable)
        else {
            // SAFETY: it never ran. The current thread still shares what it inherited, so no value is lost.
            unsafe { Task::of(thread).inherited = None };
            self.run.sched.recycle(thread);
            return Err(Trap::new("started a thread in the nursery of a thread that was stopped"));
        };
        context.set(Parcel::EMPTY);
        if self.run.sched.is_observed() {
            self.trace_spawn(id, entry);
        }
        Ok(thread)
    }

    #[cold]
    fn trace_spawn(&self, child: u64, entry: FuncId) {
        let (thread, name) = (self.run.sched.current().id(), self.program().function(entry).name.as_str());
        tracing::trace!(target: "kola", kind = "spawn", thread, child, name);
    }

    /// Ends the current thread, whose runner has returned.
    #[inline]
    pub(super) fn end_returned(&mut self, thread: Ref<Thread>) {
        let is_main = self.task().is_main();
        if is_main {
            self.run.run.verdict().exit_code = self.result() as u8;
        } else if thread.is_stopped() {
            // It may have finished only because it saw its family's channels close.
            self.call_runner(thread, Job::DropResult);
            return self.end_stopped(thread);
        }
        self.release_kept();
        if is_main {
            self.run.sched.cancel_all();
        }
        self.run.sched.leave_tree();
        self.publish(thread, Fate::Returned);
    }

    /// Unwinds and ends the current thread. An isolated one comes here twice: again when its descendants have ended.
    #[cold]
    pub(super) fn end_stopped(&mut self, thread: Ref<Thread>) {
        if thread.node().is_in_tree() {
            // SAFETY: this worker holds the thread, which has stopped.
            unsafe { self.unwind(Task::fiber(thread)) };
            self.do_chores();
            if thread.is_isolated() {
                return self.run.sched.outwait_family();
            }
        } else {
            self.run.contained = self.run.sched.family_trap().map(Contained::from_note);
        }
        self.call_runner(thread, Job::Stopped);
        self.release_kept();
        if thread.is_isolated() {
            self.run.sched.close_family();
            self.publish(thread, Fate::Returned);
        } else {
            self.run.sched.leave_tree();
            self.publish(thread, Fate::Stopped);
        }
    }

    #[inline]
    fn publish(&mut self, thread: Ref<Thread>, fate: Fate) {
        let detached = !thread.is_joinable();
        if self.run.sched.finish(thread, fate) {
            if detached {
                self.run.sched.recycle(thread);
            } else {
                self.run.chores.push(Chore::Bury(thread));
                self.do_chores();
            }
        }
    }

    fn call_runner(&mut self, thread: Ref<Thread>, job: Job) {
        // SAFETY: the thread's fiber has ended, so this worker alone has its body; and these are a runner's arguments.
        unsafe {
            let task = Task::of(thread);
            if !task.is_main() {
                self.call(
                    task.runner,
                    &[task.entry.as_u32().into(), Task::parcel(thread).address(), job as u64],
                );
            }
        }
    }

    #[inline]
    fn release_kept(&mut self) {
        let task = self.task();
        if task.inherited.is_some() || task.own.is_some() {
            let inherited = task.inherited.take().into_iter().flat_map(Inherited::release);
            let kept = inherited.chain(task.own.take().into_iter().flat_map(|own| own.values));
            self.run.chores.extend(kept.map(Kept::into_chore));
        }
        if !self.run.chores.is_empty() {
            self.do_chores();
        }
    }

    /// Frees the messages left in channels once every thread has ended. Gives the number that no trap accounts for.
    pub(super) fn release_stranded(&mut self) -> usize {
        // Freeing one queue loses the receivers in it, which accounts for their channels too.
        while self.release_queues(|stranded| stranded.lost_an_end) > 0 {}
        self.release_queues(|_| true)
    }

    fn release_queues(&mut self, chosen: impl Fn(&Stranded) -> bool) -> usize {
        let mut channels = self.run.sched.stranded_channels();
        channels.retain(|stranded| stranded.tag != 0 && chosen(stranded));
        for &Stranded { channel, tag, .. } in &channels {
            // The chore closes this receiver last of all, so the channel outlives those in its queue.
            self.run.sched.add_receiver(channel);
            self.run.chores.push(Chore::Call(FuncId::from_u32(tag - 1), channel.address() as u64));
        }
        self.do_chores();
        channels.iter().map(|stranded| stranded.messages as usize).sum()
    }

    fn do_chores(&mut self) {
        while let Some(chore) = self.run.chores.pop() {
            match chore {
                // SAFETY: `std` made the chore for this function and word, and no fiber is running.
                Chore::Call(function, word) => unsafe { self.call(function, &[word]) },
                Chore::Bury(thread) => {
                    if thread.fate() == Fate::Returned {
                        self.call_runner(thread, Job::DropResult);
                    }
                    self.run.sched.recycle(thread);
                }
            }
        }
    }
}
