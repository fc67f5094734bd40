//! The constructs that are calls into std: f-strings, `assert`, regions, nurseries and cancel scopes.

use std::sync::Arc;

use super::expr::constant;
use super::scopes::{Action, Exit};
use super::{Builder, int};
use crate::front::Span;
use crate::front::flow::draft::Origin;
use crate::front::flow::mir::{Call, Function, Operand, Place, Rvalue, Step};
use crate::front::types::tree::{Arena, ExprId, ExprKind, Piece, ScopeId, Value};
use crate::front::types::{Callee, Lang, Mutability, Ty, TyKind};

impl Builder<'_> {
    pub(super) fn sugar(&mut self, id: ExprId, result: Place) {
        let tree = self.tree;
        let span = tree[id].span;
        match &tree[id].kind {
            ExprKind::Format(pieces) => self.format(pieces, result, span),
            ExprKind::Assert { condition, text, why } => self.assert(*condition, text, *why, span),
            &ExprKind::Region { scope, body, .. } => {
                self.push_scope();
                let ty = self.std_result("region::open", &[]);
                let arena = self.add_local(ty, span, Origin::Arena(id));
                self.schedule(Action::End(arena));
                self.call_std_into(arena, "region::open", &[], Vec::new(), span);
                self.arenas.insert(Arena::Block(scope), arena);
                self.compute(body, result);
                self.pop_scope(span);
            }
            &ExprKind::Alloc { arena, value } => {
                let len = match *self.types.kind(tree[value].ty) {
                    TyKind::Array(_, len)
                        if matches!(self.types.kind(self.inner(tree[id].ty)), TyKind::Slice(_)) =>
                    {
                        Some(self.store(Rvalue::Use(int(len, Ty::USIZE)), Ty::USIZE, span))
                    }
                    _ => None,
                };
                let arguments = vec![self.operand(value)];
                self.allocate(arena, "region::place", arguments, len, result, span);
            }
            &ExprKind::AllocFill { arena, value, count } => {
                let (value, count) = (self.snapshot(value), self.fresh(count));
                self.allocate(
                    arena,
                    "region::fill",
                    vec![value, Operand::Copy(count)],
                    Some(count),
                    result,
                    span,
                );
            }
            &ExprKind::Nursery { scope, handle, capability, body } => {
                let tasks = self.contained(span, |builder| builder.tasks(capability));
                self.push_scope();
                let nursery =
                    self.open_scope("threads::nursery::open_nursery", vec![Operand::Copy(tasks)], span);
                let index = self.local(nursery).index();
                self.origins[index] = Origin::Nursery;
                let handle = self.declare(handle, Origin::Variable(handle));
                let loan = self.lend(Mutability::Shared, nursery, span.first_word("nursery"));
                self.assign(handle, loan, span.first_word("nursery"));
                let outcome = self.fallible(id, scope, body, true);
                let arguments = vec![Operand::Move(nursery), Operand::Move(outcome)];
                self.call_std_into(
                    result,
                    "threads::nursery::close_nursery",
                    &[self.inner(tree[id].ty)],
                    arguments,
                    span,
                );
                self.pop_scope(span);
            }
            &ExprKind::Within { scope, ms, body } => {
                let ms = self.contained(span, |builder| builder.snapshot(ms));
                self.push_scope();
                let deadline = self.open_scope("threads::cancel::open_within", vec![ms], span);
                self.schedule(Action::Leave(deadline));
                let outcome = self.fallible(id, scope, body, false);
                let arguments = vec![Operand::Move(deadline), Operand::Move(outcome)];
                self.call_std_into(
                    result,
                    "threads::cancel::close_within",
                    &[self.inner(tree[id].ty)],
                    arguments,
                    span,
                );
                self.pop_scope(span);
            }
            &ExprKind::Shield(body) => {
                self.push_scope();
                let shield = self.open_scope("threads::cancel::open_shield", Vec::new(), span);
                self.schedule(Action::Leave(shield));
                self.compute(body, result);
                self.call_std("threads::cancel::leave_scope", &[], vec![Operand::Move(shield)], span);
                self.pop_scope(span);
            }
            other => unreachable!("a sound body has no {other:?} here"),
        }
    }

    fn std_result(&self, path: &str, types: &[Ty]) -> Ty {
        let result = self.types.signature(self.types.lang_fn(path)).result;
        self.types.substitute(self.types.erase_regions(result), types)
    }

    pub(super) fn call_std_into(
        &mut self,
        result: Place,
        path: &str,
        types: &[Ty],
        arguments: Vec<Operand>,
        span: Span,
    ) {
        let function = Function::Direct(Callee { function: self.types.lang_fn(path), types: types.into() });
        self.assign(result, Rvalue::Call(Box::new(Call { function, arguments })), span);
    }

    /// Calls a function whose result is plain.
    pub(super) fn call_std(
        &mut self,
        path: &str,
        types: &[Ty],
        arguments: Vec<Operand>,
        span: Span,
    ) -> Place {
        let result = self.temporary(self.std_result(path, types), span);
        self.call_std_into(result, path, types, arguments, span);
        result
    }

    fn text(&self, text: &Arc<str>) -> Operand {
        constant(&Value::Text(text.clone()), self.types.reference(Mutability::Shared, Ty::STR))
    }

    fn format(&mut self, pieces: &[Piece], result: Place, span: Span) {
        let literal_bytes =
            pieces.iter().map(|piece| if let Piece::Text(text) = piece { text.len() as u64 } else { 0 });
        let out = self.scoped_temporary(self.ty(result), span);
        self.call_std_into(out, "fmt::begin", &[], vec![int(literal_bytes.sum(), Ty::USIZE)], span);
        for piece in pieces {
            match *piece {
                Piece::Text(ref text) => {
                    let arguments =
                        vec![Operand::Move(self.address(Mutability::Mutable, out, span)), self.text(text)];
                    self.call_std("fmt::text", &[], arguments, span);
                }
                Piece::Hole { value, fill, width, precision, flags } => {
                    let (ty, span) = (self.inner(self.tree[value].ty), self.tree[value].span);
                    self.contained(span, |builder| {
                        let [value, width, precision] =
                            [value, width, precision].map(|id| builder.snapshot(id));
                        let out = Operand::Move(builder.address(Mutability::Mutable, out, span));
                        let (fill, flags) = (int(fill.into(), Ty::CHAR), int(flags, Ty::U64));
                        let arguments = vec![out, value, fill, width, precision, flags];
                        builder.call_std("fmt::hole", &[ty], arguments, span);
                    });
                }
            }
        }
        self.assign(result, Rvalue::Use(Operand::Move(out)), span);
    }

    fn assert(&mut self, condition: ExprId, text: &Arc<str>, why: Option<ExprId>, span: Span) {
        let tree = self.tree;
        let (held, failed) = (self.new_block(), self.new_block());
        let sides = match tree[condition].kind {
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let (left, right) = (self.fresh(left), self.fresh(right));
                Some((Rvalue::Binary(op, Operand::Copy(left), Operand::Copy(right)), left, right))
            }
            ExprKind::Compare(op, left, right) => {
                let (left, right) = self.compared(left, right);
                Some((Rvalue::Compare(op, left, right), left, right))
            }
            _ => None,
        };
        match &sides {
            Some((comparison, ..)) => {
                self.require(comparison.clone(), failed, tree[condition].span);
                self.goto(held, span);
            }
            None => self.fork(condition, held, failed),
        }
        self.start(failed);
        self.contained(span, |builder| {
            let why = match why {
                Some(why) => builder.snapshot(why),
                None => builder.text(&Arc::default()),
            };
            let mut arguments = vec![builder.text(text), why];
            match sides {
                Some((comparison, left, right)) => {
                    for mut side in [left, right] {
                        if matches!(comparison, Rvalue::Binary(..)) {
                            // Lending a copy lets the value stay in a register on the path that passes.
                            side = builder.store(Rvalue::Use(Operand::Copy(side)), builder.ty(side), span);
                        }
                        arguments.push(Operand::Copy(builder.address(Mutability::Shared, side, span)));
                    }
                    builder.call_std("debug::compare_failed", &[builder.ty(left)], arguments, span)
                }
                None => builder.call_std("debug::assert_failed", &[], arguments, span),
            };
            builder.start_fresh();
        });
        self.start(held);
    }

    /// A new loan of an arena, so that whatever is allocated through it keeps the arena lent.
    pub(super) fn arena_handle(&mut self, arena: Arena, span: Span) -> Place {
        self.address(Mutability::Shared, self.arenas[&arena], span)
    }

    /// Calls `region::place` or `region::fill`, whose arguments after the arena start with the value.
    fn allocate(
        &mut self,
        arena: Arena,
        path: &str,
        mut arguments: Vec<Operand>,
        len: Option<Place>,
        result: Place,
        span: Span,
    ) {
        let (ty, handle) = (self.body.operand_ty(&arguments[0]), self.arena_handle(arena, span));
        arguments.insert(0, Operand::Copy(handle));
        let pointer = self.call_std(path, &[ty], arguments, span);
        let (pointer, len, arena) = (self.local(pointer), len.map(|len| self.local(len)), self.local(handle));
        self.assign(result, Rvalue::Placed { pointer, len, arena }, span);
    }

    /// The value of a `Tasks`, or that field of a `Sys` or `Sim`.
    fn tasks(&mut self, capability: ExprId) -> Place {
        let (place, ty) = (self.fresh(capability), self.types.lang_ty(Lang::Tasks, &[]));
        if self.ty(place) == ty {
            return place;
        }
        let field = self.types.field_types(self.ty(place), 0).iter().position(|&field| field == ty);
        self.step(place, Step::Field(field.expect("a `Sys` and a `Sim` have `tasks`") as u32), ty)
    }

    fn open_scope(&mut self, path: &str, arguments: Vec<Operand>, span: Span) -> Place {
        let place = self.temporary(self.std_result(path, &[]), span);
        self.schedule(Action::End(place));
        self.call_std_into(place, path, &[], arguments, span);
        place
    }

    /// Runs the body of a `nursery` or `within`, and gives the `Result` that it ends with.
    fn fallible(&mut self, id: ExprId, scope: ScopeId, body: ExprId, is_nursery: bool) -> Place {
        let (ty, span) = (self.tree[id].ty, self.tree[id].span);
        let (result, end) = (self.temporary(ty, span), self.new_block());
        self.schedule(Action::End(result));
        self.exits.push(Exit::Fallible { scope, end: self.target(end), result, is_nursery, span });
        self.contained(span, |builder| {
            let value = builder.scoped_temporary(builder.inner(ty), span);
            builder.compute(body, value);
            let value = builder.take(value, span);
            builder.assign(result, Rvalue::Variant(0, vec![value]), span);
        });
        self.exits.pop();
        self.enter_join(end, span);
        result
    }
}
