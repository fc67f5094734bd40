//! Replaces the notes of a checked body by frees, and lists what the frame owns wherever it may stop.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::paths::{ABSENT, FULL, State};
use super::{Event, Moves, statement_events};
use crate::front::Span;
use crate::front::flow::draft::{Draft, Origin};
use crate::front::flow::mir::{
    Body, Cleanup, CleanupId, Constant, Loan, Local, Operand, Place, Rvalue, Statement, StatementKind,
};
use crate::front::types::{Ty, TyKind};

/// The most entries of a list that are copied to take out one beneath them. A part that lies deeper is
/// pinned instead: it stays at the bottom of every list, under a flag.
const REBUILT_ENTRIES: usize = 32;

type List = Option<CleanupId>;

/// How a part stands in a list.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    No,
    Yes,
    /// On some paths.
    Maybe,
}

fn held(state: &State, part: usize) -> Held {
    match state.get(part) {
        status if status & FULL == 0 => Held::No,
        status if status & ABSENT == 0 => Held::Yes,
        _ => Held::Maybe,
    }
}

struct Lists<'a> {
    moves: &'a Moves,
    entries: Vec<Cleanup>,
    known: FxHashMap<Cleanup, CleanupId>,
    /// The flag of each part that needs one. Flags are numbered on from the body's locals.
    flags: Vec<Option<Local>>,
    next_flag: u32,
    is_pinned: Vec<bool>,
    newly_pinned: bool,
}

impl Lists<'_> {
    fn flag(&mut self, part: usize) -> Local {
        *self.flags[part].get_or_insert_with(|| {
            self.next_flag += 1;
            Local(self.next_flag - 1)
        })
    }

    fn push(&mut self, next: List, place: Place, flag: Option<Local>) -> List {
        let entry = Cleanup { place, flag, next };
        Some(*self.known.entry(entry).or_insert_with(|| {
            self.entries.push(entry);
            CleanupId(self.entries.len() as u32 - 1)
        }))
    }

    /// Changes how a part stands in a list, keeping its position if it stays.
    fn update(&mut self, list: &mut List, part: usize, old: Held, new: Held) {
        let place = self.moves.parts.all[part].place;
        if old == new || !self.moves.parts.all[part].owns || self.is_pinned[part] {
            return;
        }
        let (mut above, mut below) = (SmallVec::<Cleanup, 8>::new(), *list);
        while let Some(id) = below.filter(|_| old != Held::No) {
            let entry = self.entries[id.index()];
            below = entry.next;
            if entry.place == place {
                break;
            } else if above.len() == REBUILT_ENTRIES {
                (self.is_pinned[part], self.newly_pinned) = (true, true);
                return;
            }
            above.push(entry);
        }
        if new != Held::No {
            let flag = (new == Held::Maybe).then(|| self.flag(part));
            below = self.push(below, place, flag);
        }
        *list = above.into_iter().rev().fold(below, |list, entry| self.push(list, entry.place, entry.flag));
    }

    /// Turns the list of one state into that of another.
    fn patch(&mut self, mut list: List, old: &State, new: &State) -> List {
        let (gained, others): (Vec<_>, Vec<_>) =
            old.differences(new).into_iter().partition(|&part| held(old, part) == Held::No);
        for part in others.into_iter().rev().chain(gained) {
            self.update(&mut list, part, held(old, part), held(new, part));
        }
        list
    }

    /// Gives the list at the entry, and for each block those of its statements and its terminator.
    fn compute(&mut self, draft: &Draft) -> (List, Vec<Vec<List>>) {
        let moves = self.moves;
        let mut pinned = None;
        for (part, data) in moves.parts.all.iter().enumerate() {
            if self.is_pinned[part] {
                let flag = self.flag(part);
                pinned = self.push(pinned, data.place, Some(flag));
            }
        }
        let mut starts = vec![None; moves.entries.len()];
        starts[0] = Some(self.patch(pinned, &State::unset(moves.parts.all.len()), &moves.entries[0]));
        let mut sites = Vec::with_capacity(starts.len());
        for (index, block) in draft.body.blocks.iter().enumerate() {
            let (mut walk, mut list) = (moves.walk(draft, index), starts[index].flatten());
            let mut lists = Vec::with_capacity(block.statements.len() + 1);
            for statement in &block.statements {
                let mut site = list;
                statement_events(draft, &statement.kind, &mut |event| {
                    let parts = moves.parts.of(match event {
                        Event::LendMutably(place) => draft.body[draft.local(place)].place,
                        _ => event.place(),
                    });
                    let old: SmallVec<Held, 4> = parts.clone().map(|part| held(&walk.state, part)).collect();
                    walk.apply(event);
                    parts
                        .zip(old)
                        .for_each(|(part, old)| self.update(&mut list, part, old, held(&walk.state, part)));
                    if matches!(
                        (event, &statement.kind),
                        (Event::Move(_), StatementKind::Assign(_, Rvalue::Call(_)))
                    ) {
                        site = list;
                    }
                });
                lists.push(site);
            }
            lists.push(list);
            sites.push(lists);
            for next in block.terminator.kind.successors() {
                if starts[next.index()].is_none() {
                    starts[next.index()] = Some(self.patch(list, &walk.state, &moves.entries[next.index()]));
                }
            }
        }
        let mut entry = None;
        let parameters = moves
            .parts
            .all
            .iter()
            .enumerate()
            .filter(|(part, _)| held(&moves.entries[0], *part) == Held::Yes);
        for (_, part) in parameters.filter(|(_, part)| part.owns) {
            entry = self.push(entry, part.place, None);
        }
        (entry, sites)
    }
}

impl Moves {
    pub fn place_frees(&self, mut draft: Draft) -> Body {
        let parts = &self.parts;
        let first_flag = draft.body.locals.len() as u32;
        let mut lists = Lists {
            moves: self,
            entries: Vec::new(),
            known: FxHashMap::default(),
            flags: vec![None; parts.all.len()],
            next_flag: first_flag,
            is_pinned: vec![false; parts.all.len()],
            newly_pinned: false,
        };
        let (entry_cleanup, sites) = loop {
            let found = lists.compute(&draft);
            if !std::mem::take(&mut lists.newly_pinned) {
                break found;
            }
            for part in 0..parts.all.len() {
                if lists.is_pinned[part] {
                    parts.shells(&draft, part).for_each(|shell| lists.is_pinned[shell] = true);
                }
            }
            lists.entries.clear();
            lists.known.clear();
        };
        let span = draft.body[Local::RESULT].span;
        for _ in first_flag..lists.next_flag {
            draft.add_local(Ty::BOOL, span, Origin::Temporary);
        }
        let mut blocks = std::mem::take(&mut draft.body.blocks);
        let set_flag = |part: usize, state: &State, span: Span, out: &mut Vec<Statement>| {
            if let Some(flag) = lists.flags[part] {
                let value =
                    Operand::Constant(Constant::Int((state.get(part) & ABSENT == 0).into()), Ty::BOOL);
                out.push(Statement {
                    kind: StatementKind::Assign(draft.body[flag].place, Rvalue::Use(value)),
                    span,
                    cleanup: None,
                });
            }
        };
        for (index, (block, sites)) in blocks.iter_mut().zip(sites).enumerate() {
            let mut walk = self.walk(&draft, index);
            let mut out = Vec::with_capacity(block.statements.len());
            if index == 0 {
                (0..parts.all.len()).for_each(|part| set_flag(part, &walk.state, span, &mut out));
            }
            for (Statement { mut kind, span, .. }, &cleanup) in block.statements.drain(..).zip(&sites) {
                let is_call = matches!(kind, StatementKind::Assign(_, Rvalue::Call(_)));
                let mut after = Vec::new();
                statement_events(&draft, &kind, &mut |event| {
                    if let Event::End(place) | Event::Replace(place) = event {
                        let mut free = |place, flag| {
                            out.push(Statement { kind: StatementKind::Free { place, flag }, span, cleanup })
                        };
                        for part in parts.of(place).rev().filter(|&part| parts.all[part].owns) {
                            match held(&walk.state, part) {
                                Held::No => {}
                                Held::Yes => free(parts.all[part].place, None),
                                Held::Maybe => free(parts.all[part].place, lists.flags[part]),
                            }
                        }
                        let is_reference = matches!(draft.types.kind(draft.ty(place)), TyKind::Ref(..));
                        if matches!(event, Event::Replace(_)) && parts.of(place).is_empty() && !is_reference {
                            free(place, None);
                        }
                    }
                    // A callee owns its arguments from the start, so their flags must be down by then.
                    let flags =
                        if is_call && matches!(event, Event::Move(_)) { &mut out } else { &mut after };
                    walk.apply(event).for_each(|part| set_flag(part, &walk.state, span, flags));
                });
                if let StatementKind::Assign(_, value) = &mut kind
                    && let Rvalue::Borrow(Loan::Activated(reservation), _) = *value
                {
                    *value = Rvalue::Use(Operand::Copy(draft.body[reservation].place));
                }
                if !matches!(kind, StatementKind::Note(_)) {
                    out.push(Statement { kind, span, cleanup });
                }
                out.append(&mut after);
            }
            block.statements = out;
            block.terminator.cleanup = sites.last().copied().flatten();
        }
        Body { blocks, cleanups: lists.entries, entry_cleanup, ..draft.body }
    }
}
