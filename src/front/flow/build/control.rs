//! Blocks, conditions, loops and jumps.

use super::scopes::{Action, Exit, Target};
use super::{Builder, int};
use crate::front::flow::draft::Origin;
use crate::front::flow::mir::{
    BlockId, Loan, Local, Note, Operand, Place, Rvalue, StatementKind, Step, TerminatorKind,
};
use crate::front::types::tree::{
    BinaryOp, ExprId, ExprKind, ForSource, LocalId, PatId, ScopeId, Stmt, UnaryOp,
};
use crate::front::types::{Lang, Ty};
use crate::front::{Diagnostic, Span, deep};

/// The blocks of a loop that is being built.
#[derive(Clone, Copy)]
struct Loop {
    head: BlockId,
    /// Where `continue` lands, just before the back edge.
    latch: BlockId,
    span: Span,
}

impl Builder<'_> {
    pub(super) fn control(&mut self, id: ExprId, result: Place) {
        let tree = self.tree;
        let span = tree[id].span;
        match &tree[id].kind {
            ExprKind::Block { stmts, tail } => {
                self.push_scope();
                stmts.iter().for_each(|stmt| self.statement(stmt));
                if let Some(tail) = tail {
                    self.branch_value(*tail, result);
                }
                self.pop_scope(span);
            }
            ExprKind::If { .. } => self.if_chain(id, result),
            ExprKind::And(..) | ExprKind::Or(..) | ExprKind::Let { .. } => {
                let (no, end) = (self.new_block(), self.new_block());
                let failure = self.target(no);
                self.contained(span, |builder| builder.condition(id, failure));
                self.assign(result, Rvalue::Use(int(1, Ty::BOOL)), span);
                self.goto(end, span);
                self.start(no);
                self.assign(result, Rvalue::Use(int(0, Ty::BOOL)), span);
                self.enter(end, span);
            }
            ExprKind::Match { value, arms } => {
                self.yielding(id, |builder| builder.match_arms(*value, arms, result, span));
            }
            &ExprKind::Loop { scope, body } => {
                let end = self.new_block();
                let cycle = self.start_loop(span);
                self.loop_body(scope, cycle, self.target(end), Some(result), |builder| builder.discard(body));
                self.repeat(cycle);
                self.enter_join(end, cycle.span);
            }
            &ExprKind::While { scope, condition, body } => {
                let end = self.new_block();
                let (end_target, cycle) = (self.target(end), self.start_loop(span));
                self.loop_body(scope, cycle, end_target, None, |builder| {
                    builder.condition(condition, end_target);
                    builder.discard(body);
                });
                self.repeat(cycle);
                self.enter_join(end, cycle.span);
            }
            ExprKind::For { scope, pat, source, body } => self.for_loop(*scope, *pat, source, *body, span),
            ExprKind::Break { .. }
            | ExprKind::Continue { .. }
            | ExprKind::Return(_)
            | ExprKind::Fail { .. } => {
                self.leave(id, id);
            }
            &ExprKind::Try { value, error, exit } => self.question_mark(id, value, error, exit, result),
            _ => self.sugar(id, result),
        }
    }

    /// Builds part of an expression. Its temporaries end with it, unless its value might point to them.
    pub(super) fn yielding(&mut self, id: ExprId, build: impl FnOnce(&mut Self)) {
        if self.types.has_regions(self.tree[id].ty) {
            build(self);
        } else {
            self.contained(self.tree[id].span, build);
        }
    }

    pub(super) fn branch_value(&mut self, id: ExprId, result: Place) {
        self.yielding(id, |builder| builder.compute(id, result));
    }

    fn statement(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let { pat, value, otherwise, span } => self.let_statement(pat, value, otherwise, span),
            Stmt::Expr(id) => self.expression_statement(id),
            Stmt::Defer { action, span } => {
                self.schedule(Action::Defer { action, written: span, guards: self.guarded.len() })
            }
        }
    }

    pub(super) fn expression_statement(&mut self, id: ExprId) {
        self.contained(self.tree[id].span, |builder| builder.discard(id));
    }

    pub(super) fn discard(&mut self, id: ExprId) {
        let (place, span) = (self.fresh(id), self.tree[id].span);
        if self.is_resource(place) {
            let ty = self.type_name(self.ty(place));
            let error = Diagnostic::error(2, span, "this statement discards a resource")
                .here(format!("`{ty}` can hold a resource"))
                .help("bind it with `let` or `match` on it, and consume the resource");
            self.diagnostics.push(error);
            self.emit(StatementKind::Note(Note::Consume(place)), span);
        }
    }

    fn if_chain(&mut self, whole: ExprId, result: Place) {
        let tree = self.tree;
        let end = self.new_block();
        let mut rest = Some(whole);
        while let Some(id) = rest {
            let span = tree[id].span;
            let ExprKind::If { condition, then, otherwise } = tree[id].kind else {
                self.branch_value(id, result);
                break;
            };
            let next = self.new_block();
            let failure = self.target(next);
            self.push_scope();
            self.yielding(id, |builder| {
                builder.condition(condition, failure);
                builder.compute(then, result);
            });
            self.pop_scope(tree[then].span);
            self.goto(end, span);
            self.start(next);
            rest = otherwise;
        }
        self.enter_join(end, tree[whole].span);
    }

    /// Goes on if the condition holds, with what it binds in the innermost scope, and otherwise jumps.
    pub(super) fn condition(&mut self, id: ExprId, failure: Target) {
        let span = self.tree[id].span;
        match self.tree[id].kind {
            ExprKind::And(left, right) => {
                deep(|| self.condition(left, failure));
                self.condition(right, failure);
            }
            ExprKind::Let { pat, value } => self.let_condition(pat, value, failure),
            _ => {
                let (yes, direct) = (self.new_block(), self.direct(failure));
                let no = direct.unwrap_or_else(|| self.new_block());
                self.fork(id, yes, no);
                if direct.is_none() {
                    self.start(no);
                    self.jump(failure, span);
                }
                self.start(yes);
            }
        }
    }

    /// Ends the current block by a choice on a `bool`, which binds nothing.
    pub(super) fn fork(&mut self, id: ExprId, then: BlockId, otherwise: BlockId) {
        let span = self.tree[id].span;
        match self.tree[id].kind {
            ExprKind::Unary(UnaryOp::Not, inner) => deep(|| self.fork(inner, otherwise, then)),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let undecided = self.new_block();
                let is_and = matches!(self.tree[id].kind, ExprKind::And(..));
                let (yes, no) = if is_and { (undecided, otherwise) } else { (then, undecided) };
                deep(|| self.fork(left, yes, no));
                self.start(undecided);
                self.fork(right, then, otherwise);
            }
            _ => {
                let condition = self.contained(span, |builder| builder.snapshot(id));
                self.terminate(TerminatorKind::If { condition, then, otherwise }, span);
            }
        }
    }

    fn start_loop(&mut self, span: Span) -> Loop {
        let cycle = Loop { head: self.new_block(), latch: self.new_block(), span };
        self.enter_join(cycle.head, span);
        cycle
    }

    /// Builds one turn of a loop, and goes on at its latch.
    fn loop_body(
        &mut self,
        scope: ScopeId,
        cycle: Loop,
        end: Target,
        value: Option<Place>,
        turn: impl FnOnce(&mut Self),
    ) {
        let next = self.target(cycle.latch);
        self.exits.push(Exit::Loop { scope, end, next, value });
        self.contained(cycle.span, turn);
        self.exits.pop();
        self.enter(cycle.latch, cycle.span);
    }

    fn repeat(&mut self, cycle: Loop) {
        self.terminate(TerminatorKind::Repeat(cycle.head), cycle.span);
        self.start_fresh();
    }

    fn for_loop(&mut self, scope: ScopeId, pat: PatId, source: &ForSource, body: ExprId, span: Span) {
        let (end, done) = (self.new_block(), self.new_block());
        let end_target = self.target(end);
        let turn = |builder: &mut Self, cycle, item: &dyn Fn(&mut Self)| {
            builder.loop_body(scope, cycle, end_target, None, |builder| {
                item(builder);
                builder.discard(body);
            });
        };
        self.contained(span, |builder| match *source {
            ForSource::Range { from, to, inclusive, reversed } => {
                let (from, to) = (builder.counter(from), builder.counter(to));
                let (counter, last) = if reversed { (to, from) } else { (from, to) };
                let compare = |op, a, b| Rvalue::Binary(op, Operand::Copy(a), Operand::Copy(b));
                let op = if reversed { BinaryOp::WrappingSub } else { BinaryOp::WrappingAdd };
                let advance = builder.offset(counter, op, 1);
                if inclusive {
                    builder.require(compare(BinaryOp::Le, from, to), done, span);
                }
                let cycle = builder.start_loop(span);
                if !inclusive {
                    builder.require(compare(BinaryOp::Lt, from, to), done, span);
                    if reversed {
                        builder.assign(counter, advance.clone(), span);
                    }
                }
                let item = builder.counted(counter, builder.tree[pat].ty, cycle);
                turn(builder, cycle, &|builder| {
                    let copy = builder.scoped_temporary(builder.ty(item), span);
                    builder.assign(copy, Rvalue::Use(Operand::Copy(item)), span);
                    builder.bind_all(pat, copy);
                });
                if inclusive {
                    builder.require(compare(BinaryOp::Ne, counter, last), done, span);
                }
                if inclusive || !reversed {
                    builder.assign(counter, advance, span);
                }
                builder.repeat(cycle);
                builder.start(done);
            }
            ForSource::Slice(items) => {
                let items = builder.fresh(items);
                let items = builder.pointee(items);
                let len = builder.store(Rvalue::Len(items), Ty::USIZE, span);
                let index = builder.store(Rvalue::Use(int(0, Ty::USIZE)), Ty::USIZE, span);
                let cycle = builder.start_loop(span);
                builder.require(
                    Rvalue::Binary(BinaryOp::Lt, Operand::Copy(index), Operand::Copy(len)),
                    done,
                    span,
                );
                let (step, ty) = (Step::Element(builder.local(index)), builder.inner(builder.ty(items)));
                let element = builder.step(items, step, ty);
                turn(builder, cycle, &|builder| {
                    let item = builder.scoped_temporary(builder.tree[pat].ty, span);
                    builder.assign(item, Rvalue::Borrow(Loan::Each, element), span);
                    builder.bind_all(pat, item);
                });
                builder.assign(index, builder.offset(index, BinaryOp::WrappingAdd, 1), span);
                builder.repeat(cycle);
                builder.start(done);
            }
            ForSource::Cursor { cursor, start, next, finish } => {
                let cursor = builder.declare(cursor, Origin::Cursor);
                let local = builder.local(cursor);
                builder.body.locals[local.index()].span = builder.tree[start].span;
                builder.compute(start, cursor);
                let cycle = builder.start_loop(span);
                let exhausted = builder.target(done);
                turn(builder, cycle, &|builder| {
                    let item = builder.fresh(next);
                    let (some, none) = (builder.new_block(), builder.new_block());
                    builder.terminate(
                        TerminatorKind::Switch { place: item, cases: vec![(0, none)], otherwise: some },
                        span,
                    );
                    builder.start(none);
                    builder.emit(StatementKind::Note(Note::Consume(item)), span);
                    builder.jump(exhausted, span);
                    builder.start(some);
                    let payload = builder.scoped_temporary(builder.tree[pat].ty, span);
                    builder.extract(item, 1, payload, span);
                    builder.bind_all(pat, payload);
                });
                builder.repeat(cycle);
                builder.start(done);
                finish.into_iter().for_each(|finish| builder.discard(finish));
            }
        });
        self.enter_join(end, span);
    }

    /// A bound of a range as an integer.
    fn counter(&mut self, bound: ExprId) -> Place {
        let place = self.fresh(bound);
        if self.ty(place) != Ty::CHAR {
            return place;
        }
        self.store(
            Rvalue::Cast { value: Operand::Copy(place), wrapping: true },
            Ty::U32,
            self.tree[bound].span,
        )
    }

    /// The item that a range's counter stands for. The surrogates are no `char`s, and are skipped.
    fn counted(&mut self, counter: Place, ty: Ty, cycle: Loop) -> Place {
        if ty != Ty::CHAR {
            return counter;
        }
        let page = self.store(self.offset(counter, BinaryOp::Shr, 11), Ty::U32, cycle.span);
        self.require(self.offset(page, BinaryOp::Ne, 0xD800 >> 11), cycle.latch, cycle.span);
        self.store(Rvalue::Cast { value: Operand::Copy(counter), wrapping: true }, ty, cycle.span)
    }

    /// Moves the only field of a variant out of the temporary that holds it.
    fn extract(&mut self, from: Place, variant: u32, to: Place, span: Span) {
        let ty = self.ty(to);
        let payload = self.step(from, Step::Payload { variant, field: 0 }, ty);
        self.assign(to, Rvalue::Use(Operand::Copy(payload)), span);
        self.emit(StatementKind::Note(Note::Consume(from)), span);
    }

    fn question_mark(
        &mut self,
        id: ExprId,
        value: ExprId,
        error: Option<LocalId>,
        exit: ExprId,
        result: Place,
    ) {
        let span = self.tree[id].span;
        let outcome = self.fresh(value);
        let good = u32::from(self.lang(self.ty(outcome)) == Some(Lang::Option));
        let (success, failure) = (self.new_block(), self.new_block());
        let cases = vec![(u64::from(good), success)];
        self.terminate(TerminatorKind::Switch { place: outcome, cases, otherwise: failure }, span);
        self.start(failure);
        self.contained(span, |builder| {
            match error {
                Some(error) => {
                    let error = builder.declare(error, Origin::Temporary);
                    builder.extract(outcome, 1, error, span);
                }
                None => builder.emit(StatementKind::Note(Note::Consume(outcome)), span),
            }
            match builder.tree[exit].kind {
                ExprKind::Return(_) | ExprKind::Fail { .. } => builder.leave(exit, id),
                _ => builder.discard(exit),
            }
        });
        self.start(success);
        self.extract(outcome, good, result, span);
    }

    /// Builds a jump, which is `written` as itself or as a `?`.
    fn leave(&mut self, id: ExprId, written: ExprId) {
        let kind = &self.tree[id].kind;
        let (scope, value) = match *kind {
            ExprKind::Break { scope, value } => (Some(scope), value),
            ExprKind::Fail { scope, value } => (Some(scope), Some(value)),
            ExprKind::Continue { scope } => (Some(scope), None),
            ExprKind::Return(value) => (None, value),
            _ => unreachable!("only a jump leaves"),
        };
        let (target, result) = match self.find_exit(scope, written) {
            Ok(Some(Exit::Loop { next, .. })) if matches!(kind, ExprKind::Continue { .. }) => (next, None),
            Ok(Some(Exit::Loop { end, value, .. })) => (end, value),
            Ok(Some(Exit::Fallible { end, result, .. })) => (end, Some(result)),
            Ok(_) => (Target { depth: 0, block: None }, Some(self.body[Local::RESULT].place)),
            Err(()) => return,
        };
        match (value, result) {
            (Some(value), Some(result)) => self.compute(value, result),
            (Some(value), None) => self.discard(value),
            (None, _) => {}
        }
        let span = self.tree[written].span;
        self.jump(target, if id == written { span } else { span.last() });
    }
}
