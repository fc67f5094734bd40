//! What a person is told of a trap, and of threads that wait.

use std::fmt::Write;

use indexmap::IndexMap;

use super::{Ending, Task};
use crate::bytecode::ir::{FuncId, Origin};
use crate::bytecode::isa::Pc;
use crate::bytecode::{Location, Program};
use crate::sched::{Kind, Ref, Scope, Source, Thread};
use crate::vm::{Cx, Fiber, Trap};
use crate::world::NEVER;

/// A long backtrace keeps this many frames at each end.
const FRAMES_AT_EACH_END: usize = 12;

/// Threads are grouped if they agree in this many of their innermost frames.
const COMPARED_FRAMES: usize = 32;

const LISTED_GROUPS: usize = 200;
const LISTED_IDS: usize = 4;
const DEEPEST_INDENT: usize = 16;

/// A trap that an isolated thread contains.
pub struct Contained {
    pub message: String,
    pub place: String,
}

impl Contained {
    /// The scheduler keeps one text for a family.
    pub(super) fn into_note(self) -> String {
        format!("{}\0{}", self.place, self.message)
    }

    pub(super) fn from_note(note: String) -> Contained {
        let (place, message) = note.split_once('\0').unwrap_or(("", &note));
        Contained { message: message.to_owned(), place: place.to_owned() }
    }
}

/// The frames of a thread that this worker has just run, or of any while it is the only worker awake.
pub(super) fn fiber(thread: &Ref<Thread>) -> &Fiber {
    // SAFETY: reports are made only of threads that are in the tree and not running.
    unsafe { Task::fiber(*thread).as_ref() }
}

fn task(thread: &Ref<Thread>) -> &Task {
    // SAFETY: as in `fiber`.
    unsafe { Task::of(*thread) }
}

fn is_users(location: &Location) -> bool {
    location.origin == Origin::User
}

/// The innermost of `locations` that the user wrote, or else the innermost.
fn likeliest(mut locations: impl Iterator<Item = Location>) -> Option<Location> {
    let first = locations.next()?;
    std::iter::once(first).chain(locations).find(is_users).or(Some(first))
}

/// Where a thread stands, as `file:line:column`.
pub(super) fn place_of(cx: &Cx, thread: Ref<Thread>) -> String {
    let location = likeliest(fiber(&thread).backtrace(cx.program()));
    location.map(|location| cx.program().sources().place(location.span)).unwrap_or_default()
}

/// The same without the column.
pub(super) fn line_of(cx: &Cx, thread: Ref<Thread>) -> Option<String> {
    place_of(cx, thread).rsplit_once(':').map(|(line, _)| line.to_owned())
}

/// Writes the thread's calls, innermost first, and where it was spawned. Calls within `std` are left out, unless there
/// are no others.
fn write_calls(out: &mut String, program: &Program, thread: Ref<Thread>, indent: &str) {
    let mut calls: Vec<Location> = fiber(&thread).backtrace(program).collect();
    if calls.iter().any(is_users) {
        calls.retain(is_users);
    }
    let hidden = FRAMES_AT_EACH_END..calls.len().saturating_sub(FRAMES_AT_EACH_END);
    for (index, call) in calls.iter().enumerate() {
        if hidden.len() < 2 || !hidden.contains(&index) {
            let (name, place) = (&program.function(call.function).name, program.sources().place(call.span));
            let _ = writeln!(out, "{indent}in {name} at {place}");
        } else if index == hidden.start {
            let _ = writeln!(out, "{indent}… {} more calls", hidden.len());
        }
    }
    if let Some(spawn) = likeliest(program.locations(task(&thread).spawned_at)) {
        let _ = writeln!(out, "{indent}spawned at {}", program.sources().place(spawn.span));
    }
}

fn given_name(thread: Ref<Thread>) -> Option<String> {
    task(&thread).own.as_ref()?.name.clone()
}

/// The thread's name, or its entry's.
fn name_of(cx: &Cx, thread: Ref<Thread>) -> String {
    match given_name(thread) {
        Some(name) => format!("{name:?}"),
        None => cx.program().function(task(&thread).entry).name.clone(),
    }
}

pub(super) fn trap(cx: &Cx, thread: Ref<Thread>, trap: Trap) -> Ending {
    let mut report = format!("trap: {}\n  --> {}\n", trap.message, place_of(cx, thread));
    let _ = writeln!(report, "thread {} ({})", thread.id(), name_of(cx, thread));
    write_calls(&mut report, cx.program(), thread, "    ");
    Ending::Trap { message: trap.message, report }
}

pub(super) fn deadlock(cx: &Cx) -> Ending {
    let message = "deadlock: every thread is waiting, and nothing can wake one".to_owned();
    Ending::Trap { report: with_threads(cx, &format!("trap: {message}")), message }
}

pub(super) fn stranded(count: usize) -> Ending {
    let message =
        format!("{count} resource message(s) still queued at exit, in a channel that holds its own receiver");
    Ending::Trap { report: format!("trap: {message}\n"), message }
}

/// What makes scopes alike enough to be listed once.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    /// The group of the nearest listed ancestor.
    parent: Option<usize>,
    note: Option<String>,
    cancelled: bool,
    /// A thread's entry, spawn site, wait and frames.
    thread: Option<(FuncId, Pc, Option<&'static str>, Vec<Pc>)>,
}

/// A heading, and the tree of all threads. The worker must be the only one awake.
pub(super) fn with_threads(cx: &Cx, heading: &str) -> String {
    let mut groups: IndexMap<Likeness, Vec<Ref<Scope>>> = IndexMap::new();
    let mut ancestors: Vec<(usize, usize)> = Vec::new();
    for (depth, scope) in cx.run.sched.tree() {
        while ancestors.last().is_some_and(|&(above, _)| above >= depth) {
            ancestors.pop();
        }
        if !matches!(scope.kind(), Kind::Thread | Kind::Nursery) {
            continue;
        }
        let thread = scope.thread().map(|thread| {
            let (task, pcs) = (task(&thread), fiber(&thread).pcs().take(COMPARED_FRAMES).collect());
            (task.entry, task.spawned_at, thread.waiting().map(|(what, ..)| what.call), pcs)
        });
        let parent = ancestors.last().map(|&(_, group)| group);
        let entry = groups.entry(Likeness {
            parent,
            note: scope.thread().map_or_else(|| cx.run.sched.note(scope), given_name),
            cancelled: scope.is_cancelled(),
            thread,
        });
        ancestors.push((depth, entry.index()));
        entry.or_default().push(scope);
    }

    let mut children = vec![Vec::new(); groups.len() + 1];
    for (index, likeness) in groups.keys().enumerate().rev() {
        children[likeness.parent.unwrap_or(groups.len())].push(index);
    }
    let mut out = format!("{heading}\n");
    let mut pending: Vec<(usize, usize)> = children[groups.len()].iter().map(|&group| (0, group)).collect();
    for _ in 0..LISTED_GROUPS {
        let Some((depth, group)) = pending.pop() else { break };
        write_group(&mut out, cx, &groups[group], &"  ".repeat(depth.min(DEEPEST_INDENT)));
        pending.extend(children[group].iter().map(|&child| (depth + 1, child)));
    }
    if groups.len() > LISTED_GROUPS {
        let _ = writeln!(out, "… and {} more", groups.len() - LISTED_GROUPS);
    }
    out
}

fn write_group(out: &mut String, cx: &Cx, scopes: &[Ref<Scope>], indent: &str) {
    let (first, count) = (scopes[0], scopes.len());
    let cancelled = if first.is_cancelled() { ", cancelled" } else { "" };
    let Some(thread) = first.thread() else {
        let nurseries = if count == 1 { "nursery".to_owned() } else { format!("{count} nurseries") };
        let failure = cx.run.sched.note(first).map(|failure| format!(" by its first failure: {failure:?}"));
        let _ = writeln!(out, "{indent}{nurseries}{cancelled}{}", failure.unwrap_or_default());
        return;
    };
    let ids = scopes
        .iter()
        .filter_map(|scope| scope.thread())
        .take(LISTED_IDS)
        .map(|thread| thread.id().to_string());
    let (ids, name) = (ids.collect::<Vec<_>>().join(", "), name_of(cx, thread));
    let who = match count {
        1 => format!("thread {ids} ({name})"),
        2..=LISTED_IDS => format!("{count} threads {ids} ({name})"),
        _ => format!("{count} threads {ids}, … ({name})"),
    };
    let _ = writeln!(out, "{indent}{who}{cancelled}: {}", state_of(cx, thread, count == 1));
    write_calls(out, cx.program(), thread, &format!("{indent}    "));
}

/// Details that differ within a group are given only for a thread that is `alone`.
fn state_of(cx: &Cx, thread: Ref<Thread>, alone: bool) -> String {
    let Some((what, source, deadline)) = thread.waiting() else { return "runnable".to_owned() };
    let mut state = format!("waiting in {}", what.call);
    let _ = match source {
        Source::Channel(_) if what.call == "nursery" => write!(state, " for its threads"),
        _ if !alone => Ok(()),
        Source::Outside => Ok(()),
        Source::Thread(other) => write!(state, " for thread {}", other.id()),
        Source::Channel(channel) => match channel.census() {
            (0, senders, _) => write!(state, " for the {senders} sender(s) of channel {}", channel.id()),
            (queued, _, receivers) => {
                write!(
                    state,
                    " for the {receivers} receiver(s) of channel {}, full with {queued}",
                    channel.id()
                )
            }
        },
    };
    if alone && deadline != NEVER {
        let left = deadline.saturating_sub(cx.run.sched.world().time());
        let _ = write!(state, ", for up to {} ms more", left.div_ceil(1_000_000));
    }
    state
}
