//! One forward analysis of what each local holds (§2). Its result serves both to find uses after a
//! move and resources that leak, and to place the frees.

mod errors;
mod frees;
mod paths;

use std::ops::Range;

use self::paths::{ABSENT, EMPTY, FULL, MOVED, Parts, State, Status, UNSET};
use super::draft::{Draft, Origin};
use super::mir::{Loan, Local, Note, Operand, Place, Rvalue, StatementKind};
use crate::front::types::Lang;

pub struct Moves {
    parts: Parts,
    /// The events of all blocks in order, each with the index of its statement or terminator.
    events: Vec<(Event, u32)>,
    /// Where each block's events start, and one past the last.
    starts: Vec<usize>,
    /// The state in which each block starts.
    entries: Vec<State>,
}

/// One thing that a statement does to a place, in the order in which it does them.
#[derive(Clone, Copy)]
enum Event {
    Use(Place),
    Move(Place),
    LendMutably(Place),
    /// The old value goes, before a `Write`.
    Replace(Place),
    Write(Place, Written),
    Emptied(Place),
    End(Place),
}

impl Event {
    #[inline]
    fn place(self) -> Place {
        match self {
            Event::Use(place)
            | Event::Move(place)
            | Event::LendMutably(place)
            | Event::Replace(place)
            | Event::Write(place, _)
            | Event::Emptied(place)
            | Event::End(place) => place,
        }
    }
}

#[derive(Clone, Copy)]
enum Written {
    Value,
    None,
    /// Whatever a temporary has just given up.
    Handed,
}

/// Leaves out most events on locals that are not tracked, which change nothing.
#[inline]
fn statement_events(draft: &Draft, kind: &StatementKind, visit: &mut impl FnMut(Event)) {
    let mut visit = |event: Event| {
        if matches!(event, Event::Replace(_)) || draft.is_tracked(event.place()) {
            visit(event)
        }
    };
    match *kind {
        StatementKind::Assign(place, ref value) => {
            value.each_operand(|operand| match *operand {
                Operand::Copy(place) => visit(Event::Use(place)),
                Operand::Move(place) => visit(Event::Move(place)),
                Operand::Constant(..) => {}
            });
            value.each_inspected(|place| visit(Event::Use(place)));
            match *value {
                Rvalue::Borrow(Loan::Mutable | Loan::Activated(_), place) => visit(Event::LendMutably(place)),
                Rvalue::Borrow(_, place) => visit(Event::Use(place)),
                _ => {}
            }
            if !draft.is_tracked(place) {
                return;
            }
            let written = match *value {
                _ if draft.is_plain(place) => Written::Value,
                Rvalue::Variant(0, _) if draft.lang(draft.ty(place)) == Some(Lang::Option) => Written::None,
                Rvalue::Use(Operand::Move(from))
                    if draft.is_tracked(from) && draft.origin(from) == Origin::Temporary =>
                {
                    Written::Handed
                }
                _ => Written::Value,
            };
            visit(Event::Write(place, written));
        }
        StatementKind::Free { place, .. } => visit(Event::Use(place)),
        StatementKind::Note(note) => visit(match note {
            Note::End(local) => Event::End(draft.body[local].place),
            Note::Replace(place) => Event::Replace(place),
            Note::Consume(place) => Event::Move(place),
            Note::Emptied(place) => Event::Emptied(place),
        }),
    }
}

/// The `events` and `starts` of [`Moves`].
fn events(draft: &Draft) -> (Vec<(Event, u32)>, Vec<usize>) {
    let mut events = Vec::with_capacity(draft.body.locals.len() * 2);
    let mut starts = Vec::with_capacity(draft.body.blocks.len() + 1);
    for block in &draft.body.blocks {
        starts.push(events.len());
        for (offset, statement) in (0..).zip(&block.statements) {
            statement_events(draft, &statement.kind, &mut |event| events.push((event, offset)));
        }
        if let Some(place) = block.terminator.kind.tested().filter(|&place| draft.is_tracked(place)) {
            events.push((Event::Use(place), block.statements.len() as u32));
        }
    }
    starts.push(events.len());
    (events, starts)
}

/// Steps a state through the events of a block.
struct Walk<'a> {
    draft: &'a Draft<'a>,
    parts: &'a Parts,
    state: State,
    /// Whether the last value moved was known to be `None`.
    moved_none: bool,
}

impl Walk<'_> {
    /// Applies an event, and gives the parts that it set.
    #[inline(always)]
    fn apply(&mut self, event: Event) -> Range<usize> {
        let is_local = |place: Place| self.draft.body[place].path.is_none();
        let (place, status) = match event {
            Event::Use(_) => return 0..0,
            Event::Move(place) => {
                self.moved_none =
                    self.parts.of(place).next().is_some_and(|part| self.state.get(part) == EMPTY);
                (place, MOVED)
            }
            Event::LendMutably(place) => {
                let local = self.draft.body[self.draft.local(place)].place;
                let Some(part) = self.parts.of(local).next() else { return 0..0 };
                let status = self.state.get(part);
                if status & EMPTY == 0 {
                    return 0..0;
                }
                self.state.set(part, status & ABSENT | FULL);
                return 0..0;
            }
            Event::Replace(place) => (place, MOVED),
            Event::Write(place, Written::None) if is_local(place) => (place, EMPTY),
            Event::Write(place, Written::Handed) if self.moved_none && is_local(place) => (place, EMPTY),
            Event::Write(place, _) => (place, FULL),
            Event::Emptied(place) if is_local(place) && !self.draft.is_plain(place) => (place, EMPTY),
            Event::Emptied(_) => return 0..0,
            Event::End(place) => (place, UNSET),
        };
        self.parts.of(place).for_each(|part| self.state.set(part, status));
        self.parts.of(place)
    }

    fn status(&self, parts: Range<usize>) -> Status {
        parts.fold(0, |status, part| status | self.state.get(part))
    }
}

impl Moves {
    pub fn solve(draft: &mut Draft) -> Moves {
        let (events, starts) = events(draft);
        let moved = events
            .iter()
            .filter_map(|(event, _)| if let Event::Move(place) = event { Some(*place) } else { None });
        let parts = Parts::new(draft, moved);
        let mut start = State::unset(parts.all.len());
        for parameter in 1..=draft.body.parameters {
            parts.of(draft.body[Local(parameter as u32)].place).for_each(|part| start.set(part, FULL));
        }
        let blocks = &draft.body.blocks;
        let mut entries = vec![None; blocks.len()];
        let mut is_stale = vec![false; blocks.len()];
        (entries[0], is_stale[0]) = (Some(start), true);
        // Each loop is settled before the code after it is looked at.
        let mut cursor = 0;
        while let Some(block) = blocks.get(cursor) {
            let index = cursor;
            cursor += 1;
            let Some(state) = std::mem::take(&mut is_stale[index]).then(|| entries[index].clone()).flatten()
            else {
                continue;
            };
            let mut walk = Walk { draft, parts: &parts, state, moved_none: false };
            for &(event, _) in &events[starts[index]..starts[index + 1]] {
                walk.apply(event);
            }
            for next in block.terminator.kind.successors() {
                is_stale[next.index()] |= match &mut entries[next.index()] {
                    Some(entry) => entry.join(&walk.state),
                    entry => entry.replace(walk.state.clone()).is_none(),
                };
                if is_stale[next.index()] {
                    cursor = cursor.min(next.index());
                }
            }
        }
        let entries = entries.into_iter().map(|entry| entry.expect("every block is reached")).collect();
        Moves { parts, events, starts, entries }
    }

    fn events_of(&self, block: usize) -> &[(Event, u32)] {
        &self.events[self.starts[block]..self.starts[block + 1]]
    }

    fn walk<'a>(&'a self, draft: &'a Draft, block: usize) -> Walk<'a> {
        Walk { draft, parts: &self.parts, state: self.entries[block].clone(), moved_none: false }
    }
}
