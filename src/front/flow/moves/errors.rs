//! Uses after a move, and resources that are not consumed exactly once.

use rustc_hash::FxHashSet;

use super::paths::{ABSENT, EMPTY, FULL, MOVED, UNSET};
use super::{Event, Moves, Walk};
use crate::front::flow::draft::{Draft, Origin, SHARED_EXIT};
use crate::front::flow::mir::{BlockId, Local, Place, TerminatorKind};
use crate::front::types::tree::{Expr, ExprKind, Stmt};
use crate::front::types::{Lang, TyKind};
use crate::front::{Diagnostic, Span};

/// Explaining an error searches the body, so only this many are explained.
const MAX_ERRORS: usize = 100;

/// A block, and the index of one of its statements or of its terminator.
type Position = (usize, usize);

#[derive(Clone, Copy)]
enum Fault {
    /// A place is used while this part of it, or around it, may have no value.
    Absent(Place, usize),
    Reassigned(Place),
    Overwritten(Place),
    Leaked(usize),
    Disagreed(usize),
}

struct Finding {
    fault: Fault,
    at: Position,
    span: Span,
}

impl Walk<'_> {
    fn is_owed(&self, part: usize) -> bool {
        let data = &self.parts.all[part];
        data.owns && self.state.get(part) & FULL != 0 && self.draft.is_resource(data.place)
    }

    #[inline]
    fn fault(&self, event: Event) -> Option<Fault> {
        let (draft, parts) = (self.draft, self.parts);
        let is_absent = |part: &usize| self.state.get(*part) & ABSENT != 0;
        let absent_around = |place| Some(Fault::Absent(place, parts.around(draft, place).filter(is_absent)?));
        match event {
            Event::Use(place) | Event::Move(place) | Event::LendMutably(place) => match parts.of(place) {
                own if own.is_empty() => absent_around(place),
                mut own => own.find(is_absent).map(|part| Fault::Absent(place, part)),
            },
            Event::Replace(place) | Event::Write(place, _)
                if draft.body[place].path.is_none() && {
                    matches!(draft.origin(place), Origin::Unset(id) if !draft.tree[id].mutable)
                } =>
            {
                let is_first = !draft.is_plain(place) && matches!(event, Event::Write(..));
                (!is_first && self.status(parts.of(place)) != UNSET).then_some(Fault::Reassigned(place))
            }
            Event::Replace(place) => absent_around(place).or_else(|| {
                let mut own = parts.of(place);
                let is_owed = if own.is_empty() {
                    draft.is_resource(place)
                } else {
                    own.any(|part| self.is_owed(part))
                };
                is_owed.then_some(Fault::Overwritten(place))
            }),
            Event::Write(place, _) => absent_around(place),
            Event::End(place) => parts.of(place).find(|&part| self.is_owed(part)).map(Fault::Leaked),
            Event::Emptied(_) => None,
        }
    }
}

impl Moves {
    pub fn check(&self, draft: &Draft, diagnostics: &mut Vec<Diagnostic>) {
        let mut findings = Vec::new();
        let mut joins = vec![None; self.entries.len()];
        if self.parts.all.iter().any(|part| part.owns && draft.is_resource(part.place)) {
            draft.joins.iter().for_each(|&(block, span)| joins[block.index()] = Some(span));
        }
        for (index, block) in draft.body.blocks.iter().enumerate() {
            let mut walk = self.walk(draft, index);
            for &(event, offset) in self.events_of(index) {
                if let Some(fault) = walk.fault(event) {
                    let span =
                        block.statements.get(offset as usize).map_or(block.terminator.span, |it| it.span);
                    findings.push(Finding { fault, at: (index, offset as usize), span });
                }
                walk.apply(event);
            }
            for next in block.terminator.kind.successors().map(BlockId::index) {
                let Some(span) = joins[next] else { continue };
                let joined = self.walk(draft, next);
                let disagrees = |&part: &usize| joined.is_owed(part) && joined.state.get(part) & ABSENT != 0;
                let parts = walk.state.differences(&joined.state).into_iter().filter(disagrees);
                findings.extend(parts.map(|part| Finding {
                    fault: Fault::Disagreed(part),
                    at: (next, 0),
                    span,
                }));
            }
        }
        if !findings.is_empty() {
            self.report(draft, findings, diagnostics);
        }
    }

    /// One mistake with a variable tends to break several rules, so only the plainest is reported.
    fn report(&self, draft: &Draft, mut findings: Vec<Finding>, diagnostics: &mut Vec<Diagnostic>) {
        findings.sort_by_key(|finding| match finding.fault {
            Fault::Leaked(_) => 1,
            Fault::Disagreed(_) => 2,
            _ => 0,
        });
        let explainer = Explainer { moves: self, draft, predecessors: draft.body.predecessors() };
        let mut blamed = draft.excused.iter().copied().collect::<FxHashSet<Local>>();
        let mut causes = FxHashSet::default();
        for Finding { fault, at, span } in findings {
            let place = match fault {
                Fault::Absent(place, _) | Fault::Reassigned(place) | Fault::Overwritten(place) => place,
                Fault::Leaked(part) | Fault::Disagreed(part) => self.parts.all[part].place,
            };
            let is_new = blamed.insert(draft.local(place));
            if causes.len() == MAX_ERRORS {
                break;
            }
            diagnostics.push(match fault {
                Fault::Absent(place, part) if causes.insert((part, 0)) => {
                    explainer.absent(place, part, at, span)
                }
                Fault::Reassigned(place) if causes.insert((at.0, at.1 + 1)) => {
                    explainer.reassigned(place, span)
                }
                Fault::Overwritten(place) if causes.insert((at.0, at.1 + 1)) => {
                    explainer.overwritten(place, span)
                }
                Fault::Leaked(part) if is_new && causes.insert((part, 0)) => explainer.leaked(part, at, span),
                Fault::Disagreed(part) if is_new && causes.insert((part, 0)) => {
                    explainer.disagreed(part, at, span)
                }
                _ => continue,
            });
        }
    }
}

struct Explainer<'a> {
    moves: &'a Moves,
    draft: &'a Draft<'a>,
    predecessors: Vec<Vec<BlockId>>,
}

impl Explainer<'_> {
    /// The nearest move of a part that reaches a position, and whether it does so only round a loop.
    fn last_move(&self, part: usize, (block, offset): Position) -> Option<(Span, bool)> {
        let blocks = &self.draft.body.blocks;
        let mut seen = vec![false; blocks.len()];
        let mut pending = std::collections::VecDeque::from([(block, offset, false)]);
        'blocks: while let Some((block, end, looped)) = pending.pop_front() {
            for (event, offset) in self.events_before((block, end)).rev() {
                match event {
                    _ if !self.moves.parts.of(event.place()).contains(&part) => {}
                    Event::Move(_) => return Some((blocks[block].statements[offset].span, looped)),
                    Event::Write(..) | Event::End(_) => continue 'blocks,
                    _ => {}
                }
            }
            for previous in self.predecessors[block].iter().map(|block| block.index()) {
                if !std::mem::replace(&mut seen[previous], true) {
                    let next = (previous, blocks[previous].statements.len());
                    match blocks[previous].terminator.kind {
                        TerminatorKind::Repeat(_) => pending.push_back((next.0, next.1, true)),
                        _ => pending.push_front((next.0, next.1, looped)),
                    }
                }
            }
        }
        None
    }

    /// Each with the index of its statement.
    fn events_before(&self, (block, end): Position) -> impl DoubleEndedIterator<Item = (Event, usize)> {
        let events = self.moves.events_of(block).iter().map(|&(event, offset)| (event, offset as usize));
        events.filter(move |&(_, offset)| offset < end)
    }

    fn status(&self, part: usize, at: Position) -> u64 {
        let mut walk = self.moves.walk(self.draft, at.0);
        self.events_before(at).for_each(|(event, _)| _ = walk.apply(event));
        walk.state.get(part)
    }

    /// The `let`, pattern or expression that made a place's value.
    fn origin(&self, place: Place) -> Span {
        self.draft.body[self.draft.local(place)].span
    }

    fn absent(&self, used: Place, part: usize, at: Position, span: Span) -> Diagnostic {
        let draft = self.draft;
        let place = self.moves.parts.all[part].place;
        let (name, status) = (draft.name(place), self.status(part, at));
        let is_certain = status & (FULL | EMPTY) == 0;
        if status & MOVED == 0 && status & UNSET != 0 {
            let verb = if is_certain { "is" } else { "may be" };
            return Diagnostic::error(2, span, format!("{name} {verb} used before it has a value"))
                .here("used here")
                .label(draft.declared(place), "declared here without one")
                .help("assign it on every path that leads here");
        }
        let is_resource = draft.is_resource(place);
        let verb = if is_resource { "consumed" } else { "moved" };
        let message = if used != place && draft.is_within(place, used) {
            format!("{} is used after {name} was {verb}", draft.name(used))
        } else {
            format!("{name} is used after it was {verb}")
        };
        let mut error = Diagnostic::error(2, span, message);
        let last_move = self.last_move(part, at);
        error = match last_move {
            Some((moved, true)) if moved == span => {
                error.here(format!("{verb} here, in an earlier turn of the loop"))
            }
            Some((moved, looped)) => {
                let when = match (looped, is_certain) {
                    (true, _) => ", in an earlier turn of the loop",
                    (false, false) => ", on some paths",
                    (false, true) => "",
                };
                error.here("used here").label(moved, format!("{verb} here{when}"))
            }
            None => error.here("used here"),
        };
        let ty = draft.type_name(draft.ty(place));
        let moved = last_move.map(|(moved, _)| moved);
        let is_matched = |expr: &Expr| match expr.kind {
            ExprKind::Match { value, .. } | ExprKind::Let { value, .. } => {
                Some(draft.tree[value].span) == moved
            }
            _ => false,
        };
        let defers_use = |stmt: &Stmt| match stmt {
            Stmt::Defer { span: whole, .. } => {
                whole.touches(span.start) && moved.is_some_and(|it| it.start > whole.end)
            }
            _ => false,
        };
        let is_deferred =
            |expr: &Expr| matches!(&expr.kind, ExprKind::Block { stmts, .. } if stmts.iter().any(defers_use));
        let help = match draft.types.kind(draft.ty(place)) {
            _ if draft.tree.exprs.iter().any(is_deferred) => {
                "a `defer` runs at every later exit: remove it, or keep the value in an `Option` and `.take()` it".into()
            }
            _ if draft.tree.exprs.iter().any(is_matched) => {
                format!("match on `&{}` to leave it where it is", draft.path_text(place).unwrap_or_default())
            }
            TyKind::Param { .. } => {
                format!("lend it with `&`, or add the bound `{ty}: Plain` so that it copies")
            }
            TyKind::Ref(..) => "reborrow it with `&mut *` instead of moving it".into(),
            _ if matches!(draft.lang(draft.ty(place)), Some(Lang::Tx | Lang::Rx)) => {
                "consume it once, and make another end with `.share()` first if both places need one".into()
            }
            _ if is_resource => {
                "a resource is consumed once: lend it with `&` or `&mut` until its last use".into()
            }
            _ => "lend it with `&` instead of moving it, or move a `.clone()`".into(),
        };
        error.note(format!("`{ty}` is not plain, so using it by value moves it")).help(help)
    }

    fn reassigned(&self, place: Place, span: Span) -> Diagnostic {
        let (name, declared) = (self.draft.path_text(place).unwrap_or_default(), self.draft.declared(place));
        Diagnostic::error(3, span, format!("cannot assign to `{name}` twice, since it is not `mut`"))
            .here("it may have had a value already")
            .label(declared, "declared here")
            .help(format!("declare it as `mut {name}`"))
            .fix(format!("Make `{name}` mutable"), declared.before(), "mut ")
    }

    fn overwritten(&self, place: Place, span: Span) -> Diagnostic {
        let (name, ty) = (self.draft.name(place), self.draft.ty(place));
        let help = match (self.draft.lang(ty), self.moves.parts.of(place).is_empty()) {
            (Some(Lang::Option), _) => "use `.replace(…)` or `.take()`, and consume what it gives back",
            (_, true) => "use `mem::replace`, and consume what it gives back",
            (_, false) => "consume the old value first",
        };
        Diagnostic::error(2, span, format!("assigning to {name} would lose the resource that it holds"))
            .here(format!("the old `{}` may still be owed", self.draft.type_name(ty)))
            .help(help)
    }

    fn leaked(&self, part: usize, at: Position, mut exit: Span) -> Diagnostic {
        let draft = self.draft;
        let place = self.moves.parts.all[part].place;
        let declared = self.origin(place);
        if exit == SHARED_EXIT {
            let owes =
                |(block, _): &&(BlockId, Span)| self.moves.entries[block.index()].get(part) & FULL != 0;
            exit = draft.far_exits.iter().find(owes).map_or(declared, |exit| exit.1);
        }
        let is_early = ["?", "return", "break", "continue"]
            .iter()
            .any(|jump| draft.types.sources.text(exit).starts_with(jump));
        let leaves = if is_early { "leaves here without consuming it" } else { "its scope ends here" };
        let mut error = match (draft.origin(place), draft.path_text(place)) {
            (Origin::Cursor, _) => {
                return Diagnostic::error(
                    2,
                    declared,
                    "a `for` that consumes resources cannot be left early",
                )
                .here("the items that are left would be lost")
                .label(exit, "leaves here")
                .help("let the loop run to its end, or take the items one by one with `.pop()`");
            }
            (_, Some(name)) => {
                Diagnostic::error(2, declared, format!("resource `{name}` is not consumed on this path"))
                    .label(exit, leaves)
            }
            (_, None) => {
                let error =
                    Diagnostic::error(2, declared, "a resource in a temporary is not consumed on this path")
                        .here(format!(
                            "this makes a `{}` that has no name",
                            draft.type_name(draft.ty(place))
                        ));
                return match is_early {
                    true => error
                        .label(exit, "leaves here while it is pending")
                        .help("compute whatever may leave first, in a `let` of its own"),
                    false => error.help("bind it with `let`, and consume it"),
                };
            }
        };
        error = error.here(self.obligation(place));
        match self.last_move(part, at).filter(|_| self.status(part, at) & MOVED != 0) {
            Some((moved, _)) => error
                .label(moved, "consumed here, but only on some paths")
                .help("consume it on the other paths too, or once for all of them in a `defer`"),
            None => error.help(self.how_to_consume(place, is_early)),
        }
    }

    fn disagreed(&self, part: usize, at: Position, join: Span) -> Diagnostic {
        let place = self.moves.parts.all[part].place;
        let message =
            format!("resource {} is consumed on only some of the paths that join", self.draft.name(place));
        let mut error = Diagnostic::error(2, self.origin(place), message).here(self.obligation(place));
        if let Some((moved, _)) = self.last_move(part, at) {
            error = error.label(moved, "consumed here");
        }
        error
            .label(join.last(), "the paths join here")
            .help("consume it on all of them or on none, or keep it in an `Option`")
    }

    fn obligation(&self, place: Place) -> String {
        format!("this `{}` must be consumed exactly once", self.draft.type_name(self.draft.ty(place)))
    }

    fn how_to_consume(&self, place: Place, is_early: bool) -> String {
        let (types, ty) = (self.draft.types, self.draft.ty(place));
        let name = self.draft.path_text(place).unwrap_or_default();
        let method = match (self.draft.lang(ty), types.kind(ty)) {
            (_, TyKind::Param { .. }) => {
                return format!(
                    "pass it on, or add the bound `{}: Data` so that it may be dropped",
                    self.draft.type_name(ty)
                );
            }
            (Some(Lang::Option), _) => {
                return "`match` on it and consume what it holds, or pass it on".into();
            }
            (Some(Lang::Vec | Lang::Deque | Lang::Map), _) => {
                return format!(
                    "consume its items with `for item in {name}`, or call `{name}.finish()` once it is empty"
                );
            }
            (Some(Lang::Thread), _) => "join",
            (Some(Lang::InterruptGuard), _) => "restore",
            (_, TyKind::Adt(adt, _)) if types.adt(*adt).is_resource && types.is_std_adt(*adt) => "close",
            _ if is_early => {
                return "consume it before leaving, or in a `defer` just after it is made".into();
            }
            _ => return "return it, destructure it, or pass it to a function that takes it by value".into(),
        };
        if is_early {
            format!(
                "call `{name}.{method}()` before leaving, or write `defer {name}.{method}();` just after it is made"
            )
        } else {
            format!("call `{name}.{method}()` on every path, or pass it on")
        }
    }
}
