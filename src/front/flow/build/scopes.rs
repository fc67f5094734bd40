//! Scopes, what runs when they end, and the jumps that leave them.
//!
//! An early exit gets its own copy of all that it must run, which keeps most frees unconditional. Where
//! that would make the graph quadratic, it joins a ladder instead: one rung for each action, built when
//! the action's scope ends and shared by all exits that have the same target.

use smallvec::SmallVec;

use super::Builder;
use crate::front::flow::draft::SHARED_EXIT;
use crate::front::flow::mir::{BlockId, Note, Operand, Place, StatementKind, TerminatorKind};
use crate::front::types::Ty;
use crate::front::types::tree::{ExprId, ExprKind, ScopeId};
use crate::front::{Diagnostic, Span, few};

/// The most actions that an early exit copies.
const COPIED_ACTIONS: usize = 48;

/// The most deferred code that an early exit copies, by the length of its source.
const COPIED_BYTES: usize = 400;

#[derive(Default)]
pub struct Scope {
    entries: SmallVec<Entry, 4>,
}

struct Entry {
    action: Action,
    /// The ladders that go on from here.
    rungs: Vec<(Target, BlockId)>,
}

#[derive(Clone, Copy)]
pub enum Action {
    End(Place),
    /// `guards` counts the places that guards had frozen where it was written.
    Defer {
        action: ExprId,
        written: Span,
        guards: usize,
    },
    /// Leaves the cancel scope of a `within` or `shield`, if a jump passes this way.
    Leave(Place),
}

/// Where a jump lands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    /// How many scopes stay open.
    pub depth: usize,
    /// `None` returns.
    pub block: Option<BlockId>,
}

#[derive(Clone, Copy)]
pub enum Exit {
    Loop {
        scope: ScopeId,
        end: Target,
        next: Target,
        value: Option<Place>,
    },
    /// A `nursery` or a `within`.
    Fallible {
        scope: ScopeId,
        end: Target,
        result: Place,
        is_nursery: bool,
        span: Span,
    },
    Defer(Span),
}

impl Builder<'_> {
    #[inline]
    pub(super) fn push_scope(&mut self) {
        self.scopes.push(Scope::default());
    }

    /// A jump to `block` that closes the scopes opened from now on.
    pub(super) fn target(&self, block: BlockId) -> Target {
        Target { depth: self.scopes.len(), block: Some(block) }
    }

    pub(super) fn schedule(&mut self, action: Action) {
        self.schedule_in(self.scopes.len() - 1, action);
    }

    pub(super) fn end_with(&mut self, scope: usize, place: Place) {
        self.schedule_in(scope, Action::End(place));
    }

    /// Makes a temporary last as long as a variable that has just been declared.
    pub(super) fn end_beside(&mut self, variable: Place, place: Place) {
        let ends_variable = |entry: &Entry| matches!(entry.action, Action::End(own) if own == variable);
        let scope = self.scopes.iter().rposition(|scope| scope.entries.iter().rev().any(ends_variable));
        self.end_with(scope.expect("a variable has a scope"), place);
    }

    fn schedule_in(&mut self, scope: usize, action: Action) {
        self.scopes[scope].entries.push(Entry { action, rungs: Vec::new() });
    }

    /// A temporary that may be lent, or be pending when a jump leaves the expression.
    pub(super) fn scoped_temporary(&mut self, ty: Ty, span: Span) -> Place {
        let place = self.temporary(ty, span);
        self.end_with(self.temporaries, place);
        place
    }

    /// Runs `build` in a scope that also ends the temporaries made meanwhile.
    pub(super) fn contained<R>(&mut self, span: Span, build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.temporaries, self.scopes.len());
        self.push_scope();
        let result = build(self);
        self.temporaries = outer;
        self.pop_scope(span);
        result
    }

    /// Ends the innermost scope, which covers `span`.
    pub(super) fn pop_scope(&mut self, span: Span) {
        let scope = self.scopes.len() - 1;
        if self.scopes[scope].entries.is_empty() {
            return self.scopes.truncate(scope);
        }
        let actions: SmallVec<Action, 8> = few(self.scopes[scope].entries.iter().map(|entry| entry.action));
        if self.scopes[scope].entries.iter().any(|entry| !entry.rungs.is_empty()) {
            self.build_rungs(span);
        }
        self.scopes.truncate(scope);
        for &action in actions.iter().rev().filter(|action| !matches!(action, Action::Leave(_))) {
            self.run(action, span.last());
        }
    }

    /// Empties the innermost scope, and builds its part of each ladder.
    fn build_rungs(&mut self, span: Span) {
        let (scope, resume) = (self.scopes.len() - 1, self.new_block());
        self.goto(resume, span);
        while let Some(Entry { action, rungs }) = self.scopes[scope].entries.pop() {
            for (target, rung) in rungs {
                self.start(rung);
                self.run(action, SHARED_EXIT);
                self.join_ladder(target, SHARED_EXIT);
            }
        }
        self.start(resume);
    }

    fn run(&mut self, action: Action, span: Span) {
        match action {
            Action::End(place) => {
                let local = self.local(place);
                self.emit(StatementKind::Note(Note::End(local)), span);
            }
            Action::Defer { action, written, guards } => {
                // A guard that the exit leaves is over by now.
                let left = self.guarded.split_off(guards);
                self.exits.push(Exit::Defer(written));
                self.expression_statement(action);
                self.exits.pop();
                self.guarded.extend(left);
            }
            Action::Leave(scope) => {
                let span = self.body[self.local(scope)].span;
                self.call_std("threads::cancel::leave_scope", &[], vec![Operand::Move(scope)], span);
            }
        }
    }

    /// The block of a target, if nothing need run on the way there.
    pub(super) fn direct(&self, target: Target) -> Option<BlockId> {
        target.block.filter(|_| self.scopes[target.depth..].iter().all(|scope| scope.entries.is_empty()))
    }

    /// Leaves scopes for `target`. Whatever follows cannot be reached.
    pub(super) fn jump(&mut self, target: Target, span: Span) {
        let entries = self.scopes[target.depth..].iter().rev().flat_map(|scope| scope.entries.iter().rev());
        let actions: SmallVec<Action, 16> = few(entries.map(|entry| entry.action).take(COPIED_ACTIONS + 1));
        let bytes = |action: &Action| {
            if let Action::Defer { written, .. } = action { written.range().len() } else { 0 }
        };
        if actions.len() > COPIED_ACTIONS || actions.iter().map(bytes).sum::<usize>() > COPIED_BYTES {
            let block = self.new_block();
            self.enter(block, span);
            self.far_exits.push((block, span));
            self.join_ladder(target, span);
        } else {
            actions.into_iter().for_each(|action| self.run(action, span));
            self.land(target, span);
        }
        self.start_fresh();
    }

    fn land(&mut self, target: Target, span: Span) {
        let span = if span == SHARED_EXIT { self.tree[self.tree.root].span.last() } else { span };
        self.terminate(target.block.map_or(TerminatorKind::Return, TerminatorKind::Goto), span);
    }

    fn join_ladder(&mut self, target: Target, span: Span) {
        let fresh = self.new_block();
        let Some(entry) =
            self.scopes[target.depth..].iter_mut().rev().find_map(|scope| scope.entries.last_mut())
        else {
            return self.land(target, span);
        };
        let rung = entry.rungs.iter().find(|rung| rung.0 == target).map_or(fresh, |rung| rung.1);
        if rung == fresh {
            entry.rungs.push((target, fresh));
        }
        self.land(Target { block: Some(rung), ..target }, span);
    }

    /// Finds the block that `scope` names, or for `None` the function, and refuses a jump to it that
    /// would leave a `defer` or a nursery.
    pub(super) fn find_exit(&mut self, scope: Option<ScopeId>, jump: ExprId) -> Result<Option<Exit>, ()> {
        let span = self.tree[jump].span;
        let word = match self.tree[jump].kind {
            ExprKind::Break { .. } => "`break`",
            ExprKind::Continue { .. } => "`continue`",
            ExprKind::Return(_) => "`return`",
            _ => "`?`",
        };
        for &exit in self.exits.iter().rev() {
            let error = match exit {
                Exit::Loop { scope: own, .. } | Exit::Fallible { scope: own, .. } if Some(own) == scope => {
                    return Ok(Some(exit));
                }
                Exit::Defer(written) => Diagnostic::error(2, span, format!("{word} cannot leave a `defer`"))
                    .label(written.first_word("defer"), "this runs while its block is already being left")
                    .help("handle the case here, with `if` or `match`, or move the code out of the `defer`"),
                Exit::Fallible { is_nursery: true, span: block, .. } => {
                    Diagnostic::error(12, span, format!("{word} cannot leave a nursery"))
                        .label(block.first_word("nursery"), "this block must first wait for its threads")
                        .help("give the block a value that says what to do, and act on it after the block")
                }
                _ => continue,
            };
            self.diagnostics.push(error.here("leaves here"));
            self.start_fresh();
            return Err(());
        }
        Ok(None)
    }
}

impl Span {
    /// The keyword with which a construct starts.
    pub(in crate::front::flow) fn first_word(self, word: &str) -> Span {
        Span { end: self.end.min(self.start + word.len() as u32), ..self }
    }
}
