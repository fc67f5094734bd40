//! Places, operands and the expressions that do not branch, in the order of evaluation of §4.

use std::sync::Arc;

use smallvec::SmallVec;

use super::access::Change;
use super::{Builder, unit};
use crate::front::flow::mir::{
    Call, Constant, Function, Loan, Note, Operand, Place, Rvalue, StatementKind, Step,
};
use crate::front::types::tree::{BinaryOp, DirectCall, ExprId, ExprKind, UnaryOp, Value};
use crate::front::types::{Lang, Mutability, Ty, TyKind};
use crate::front::{Span, deep, few};

/// The longest `&[x; n]` that is put in static memory.
const PROMOTED_ITEMS: u64 = 1 << 12;

pub fn constant(value: &Value, ty: Ty) -> Operand {
    let constant = match value {
        Value::Bool(value) => Constant::Int(u64::from(*value)),
        Value::Char(value) => Constant::Int(u64::from(*value)),
        Value::Int(value) => Constant::Int(*value as u64),
        Value::Float(value) => Constant::Float(*value),
        Value::Text(text) => Constant::Bytes(text.clone().into()),
        Value::Bytes(bytes) => Constant::Bytes(bytes.clone()),
        Value::Fn(callee) => Constant::Function(callee.clone()),
        _ if ty == Ty::UNIT => Constant::Unit,
        _ => Constant::Value(Box::new(value.clone())),
    };
    Operand::Constant(constant, ty)
}

impl Builder<'_> {
    /// Computes an expression into a local that holds nothing yet.
    pub(super) fn compute(&mut self, id: ExprId, result: Place) {
        self.budget = self.budget.saturating_sub(1);
        deep(|| {
            if self.budget == 0 {
                self.start_fresh();
            } else if self.tree[id].ty == Ty::NEVER {
                let never = self.temporary(Ty::NEVER, self.tree[id].span);
                self.compute_node(id, never);
                self.start_fresh();
            } else {
                self.compute_node(id, result);
            }
        });
    }

    fn compute_node(&mut self, id: ExprId, result: Place) {
        let tree = self.tree;
        let span = tree[id].span;
        let value = match &tree[id].kind {
            ExprKind::Literal(value) => Rvalue::Use(constant(value, tree[id].ty)),
            ExprKind::Len(base) => Rvalue::Len(self.place(*base)),
            kind if kind.is_place() => {
                let place = self.place(id);
                Rvalue::Use(self.take(place, span))
            }
            &ExprKind::Ref { mutability, place, .. } => {
                if let Some(value) = self.promoted(id) {
                    Rvalue::Use(constant(&value, tree[id].ty))
                } else if let Some(reference) = self.same_reference(id) {
                    return self.compute(reference, result);
                } else {
                    let place = self.place(place);
                    self.lend(mutability, place, span)
                }
            }
            ExprKind::Tuple(items) if items.is_empty() => Rvalue::Use(unit()),
            ExprKind::Tuple(items) | ExprKind::Array(items) => {
                Rvalue::Aggregate(self.operands(items).into_vec())
            }
            ExprKind::Repeat(item) => Rvalue::Repeat(self.operand(*item)),
            ExprKind::Construct { variant, fields, base } => self.construct(id, *variant, fields, *base),
            ExprKind::Unary(UnaryOp::Neg, value) => Rvalue::Negate(self.operand(*value)),
            ExprKind::Unary(UnaryOp::Not, value) => Rvalue::Not(self.operand(*value)),
            &ExprKind::Binary(op, left, right) => {
                let left = if self.is_inert(right) { self.operand(left) } else { self.snapshot(left) };
                Rvalue::Binary(op, left, self.operand(right))
            }
            &ExprKind::Compare(op, left, right) => {
                let (left, right) = self.compared(left, right);
                Rvalue::Compare(op, left, right)
            }
            &ExprKind::Cast { value, wrapping } => Rvalue::Cast { value: self.operand(value), wrapping },
            &ExprKind::Assign { place, op, value } => return self.assignment(place, op, value, span),
            ExprKind::Call(call) => return self.call(call, result, span),
            ExprKind::CallValue { function, args } => {
                let function = Function::Indirect(self.snapshot(*function));
                Rvalue::Call(Box::new(Call { function, arguments: self.arguments(args) }))
            }
            _ => return self.control(id, result),
        };
        self.assign(result, value, span);
    }

    /// The place that an expression names, or a temporary that holds its value. Nothing is walked yet.
    pub(super) fn place(&mut self, id: ExprId) -> Place {
        let (place, span) = (self.locate(id), self.tree[id].span);
        // A `!` stands for any type, so what follows would not fit it. It is read first, since it may be unset.
        if self.tree[id].ty == Ty::NEVER && self.tree.is_place(id) {
            self.store(Rvalue::Use(Operand::Copy(place)), Ty::NEVER, span);
            self.start_fresh();
        }
        place
    }

    fn locate(&mut self, id: ExprId) -> Place {
        let tree = self.tree;
        let (ty, span) = (tree[id].ty, tree[id].span);
        let (base, step) = match tree[id].kind {
            ExprKind::Local(local) => return self.variables[local.index()],
            ExprKind::Field { base, index } => (deep(|| self.place(base)), Step::Field(index)),
            ExprKind::Deref(base) => {
                let step =
                    if self.lang(tree[base].ty) == Some(Lang::Box) { Step::Unbox } else { Step::Deref };
                (deep(|| self.place(base)), step)
            }
            ExprKind::Contents(base) => (deep(|| self.place(base)), Step::Contents),
            ExprKind::Index { base, index } => {
                let (base, index) = (deep(|| self.place(base)), self.fresh(index));
                (base, Step::Index(self.local(index)))
            }
            ExprKind::Slice { base, from, to, inclusive } => {
                let mut base = deep(|| self.place(base));
                if !matches!(self.types.kind(self.ty(base)), TyKind::Slice(_) | TyKind::Str) {
                    base = self.step(base, Step::Contents, ty);
                }
                let (from, mut to) = (from.map(|from| self.fresh(from)), to.map(|to| self.fresh(to)));
                if inclusive {
                    to = to.map(|last| self.store(self.offset(last, BinaryOp::Add, 1), Ty::USIZE, span));
                }
                let [from, to] = [from, to].map(|bound| bound.map(|bound| self.local(bound)));
                (base, Step::Range { from, to })
            }
            _ => {
                let place = self.temporary(ty, span);
                self.end_with(self.extended.get(&id).copied().unwrap_or(self.temporaries), place);
                self.compute(id, place);
                return place;
            }
        };
        self.step(base, step, ty)
    }

    /// Computes an expression into a new temporary, which must not be lent.
    pub(super) fn fresh(&mut self, id: ExprId) -> Place {
        let (ty, span) = (self.tree[id].ty, self.tree[id].span);
        let place = self.temporary(ty, span);
        // A reference that moves on at once has nothing to free, and nothing can lend it.
        if !self.is_plain(place) && !matches!(self.types.kind(ty), TyKind::Ref(..)) {
            self.end_with(self.temporaries, place);
        }
        self.compute(id, place);
        place
    }

    /// The value of an expression now, whatever is computed before the operand is used.
    pub(super) fn snapshot(&mut self, id: ExprId) -> Operand {
        if let ExprKind::Literal(value) = &self.tree[id].kind {
            return constant(value, self.tree[id].ty);
        }
        let place = self.fresh(id);
        if self.is_plain(place) { Operand::Copy(place) } else { Operand::Move(place) }
    }

    /// An operand that must be used before anything that is not inert is computed.
    pub(super) fn operand(&mut self, id: ExprId) -> Operand {
        let id = self.same_reference(id).unwrap_or(id);
        // A move gets a statement of its own, whose span a later use can point to.
        if self.tree.is_place(id) && self.is_inert(id) && self.types.is_plain(self.tree[id].ty) {
            return Operand::Copy(self.place(id));
        }
        self.snapshot(id)
    }

    pub(super) fn operands(&mut self, ids: &[ExprId]) -> SmallVec<Operand, 2> {
        let last_active = ids.iter().rposition(|&id| !self.is_inert(id)).unwrap_or(0);
        let operand = |(index, &id)| if index < last_active { self.snapshot(id) } else { self.operand(id) };
        few(ids.iter().enumerate().map(operand))
    }

    /// Whether an expression is a literal, or a plain variable or a field of one, which needs no code.
    fn is_inert(&self, id: ExprId) -> bool {
        let mut part = self.same_reference(id).unwrap_or(id);
        if matches!(self.tree[part].kind, ExprKind::Literal(_)) {
            return true;
        }
        while let ExprKind::Field { base, .. } = self.tree[part].kind {
            part = base;
        }

        matches!(self.tree[part].kind, ExprKind::Local(_)) && self.types.is_plain(self.tree[part].ty)
    }

    /// For a reborrow that is only a copy, the reference that it copies.
    fn same_reference(&self, id: ExprId) -> Option<ExprId> {
        let ExprKind::Ref { place, .. } = self.tree[id].kind else { return None };
        let ExprKind::Deref(reference) = self.tree[place].kind else { return None };
        let ty = self.tree[id].ty;
        (self.tree[reference].ty == ty && self.types.is_plain(ty)).then_some(reference)
    }

    /// The value of an expression that is only literals. A `&` to one points to static memory.
    fn promoted(&self, id: ExprId) -> Option<Value> {
        let all =
            |ids: &mut dyn Iterator<Item = ExprId>| ids.map(|id| self.promoted(id)).collect::<Option<_>>();
        let ty = self.tree[id].ty;
        let value = match &self.tree[id].kind {
            ExprKind::Literal(Value::Fn(callee))
                if callee.types.iter().any(|&ty| self.types.has_params(ty)) =>
            {
                return None;
            }
            ExprKind::Literal(value) => value.clone(),
            ExprKind::Tuple(items) | ExprKind::Array(items) => {
                Value::Fields { variant: 0, fields: all(&mut items.iter().copied())? }
            }
            ExprKind::Construct { variant, fields, base: None } => {
                let mut fields = fields.clone();
                fields.sort_by_key(|field| field.0);
                Value::Fields { variant: *variant, fields: all(&mut fields.iter().map(|field| field.1))? }
            }
            ExprKind::Repeat(item) => match *self.types.kind(ty) {
                TyKind::Array(_, len @ ..=PROMOTED_ITEMS) => {
                    Value::Repeat(Arc::new(self.promoted(*item)?), len)
                }
                _ => return None,
            },
            ExprKind::Contents(array)
                if matches!(self.types.kind(self.tree[*array].ty), TyKind::Array(..)) =>
            {
                self.promoted(*array)?
            }
            &ExprKind::Ref { mutability: Mutability::Shared, place, .. } => match self.same_reference(id) {
                Some(reference) => self.promoted(reference)?,
                None => Value::Ref(Arc::new(self.promoted(place)?)),
            },
            &ExprKind::Deref(reference) => match self.promoted(reference)? {
                Value::Ref(value) if matches!(self.tree[reference].kind, ExprKind::Ref { .. }) => {
                    Value::clone(&value)
                }
                _ => return None,
            },
            _ => return None,
        };
        (self.types.is_plain(ty) && !self.types.has_params(ty)).then_some(value)
    }

    /// Keeps the temporaries that the value of a `let` lends directly until `scope` ends.
    pub(super) fn extend_temporaries(&mut self, value: ExprId, scope: usize) {
        let tree = self.tree;
        let mut pending = SmallVec::<ExprId, 4>::from([value]);
        while let Some(id) = pending.pop() {
            if !self.types.has_regions(tree[id].ty) {
                continue;
            }
            match &tree[id].kind {
                ExprKind::Ref { place, .. } => pending.push(self.extend_place(*place, scope)),
                ExprKind::Tuple(items) | ExprKind::Array(items) => pending.extend(items),
                ExprKind::Construct { fields, .. } => pending.extend(fields.iter().map(|field| field.1)),
                ExprKind::Repeat(item) | ExprKind::Shield(item) => pending.push(*item),
                ExprKind::Block { tail, .. } => pending.extend(*tail),
                ExprKind::If { then, otherwise, .. } => {
                    pending.extend(otherwise.iter().copied().chain([*then]))
                }
                ExprKind::Match { arms, .. } => pending.extend(arms.iter().map(|arm| arm.body)),
                _ => {}
            }
        }
    }

    /// Keeps the temporary from which a place starts until `scope` ends, and gives its expression.
    pub(super) fn extend_place(&mut self, mut id: ExprId, scope: usize) -> ExprId {
        while let ExprKind::Field { base, .. }
        | ExprKind::Index { base, .. }
        | ExprKind::Slice { base, .. }
        | ExprKind::Deref(base)
        | ExprKind::Contents(base) = self.tree[id].kind
        {
            id = base;
        }
        self.extended.insert(id, scope);
        id
    }

    /// The two sides of a structural comparison, given as references.
    pub(super) fn compared(&mut self, left: ExprId, right: ExprId) -> (Place, Place) {
        let tree = self.tree;
        let right_is_inert = matches!(tree[right].kind, ExprKind::Ref { place, .. } if self.is_inert(place));
        let left = match tree[left].kind {
            // The right side may write to plain data that the left has already been read from.
            ExprKind::Ref { place, implicit: true, .. }
                if !right_is_inert
                    && self.types.is_plain(tree[place].ty)
                    && !matches!(self.types.kind(tree[place].ty), TyKind::Slice(_) | TyKind::Str) =>
            {
                let copy = self.scoped_temporary(tree[place].ty, tree[place].span);
                self.compute(place, copy);
                copy
            }
            _ => {
                let reference = self.fresh(left);
                self.pointee(reference)
            }
        };
        let right = self.fresh(right);
        (left, self.pointee(right))
    }

    fn construct(
        &mut self,
        id: ExprId,
        variant: u32,
        fields: &[(u32, ExprId)],
        base: Option<ExprId>,
    ) -> Rvalue {
        let ty = self.tree[id].ty;
        let values: SmallVec<ExprId, 4> = few(fields.iter().map(|field| field.1));
        let values = match base {
            Some(_) => values.iter().map(|&value| self.snapshot(value)).collect(),
            None => self.operands(&values),
        };
        let mut parts: Vec<_> = fields.iter().map(|field| field.0).zip(values).collect();
        if let Some(base) = base {
            let (span, place) = (self.tree[base].span, self.place(base));
            let mut missing: Vec<_> = self.types.field_types(ty, variant).into_iter().map(Some).collect();
            fields.iter().for_each(|field| missing[field.0 as usize] = None);
            for (index, ty) in (0..).zip(missing) {
                if let Some(ty) = ty {
                    let field = self.step(place, Step::Field(index), ty);
                    parts.push((index, self.take(field, span)));
                }
            }
        }
        parts.sort_by_key(|part| part.0);
        let parts = parts.into_iter().map(|part| part.1).collect();
        match self.types.kind(ty) {
            TyKind::Adt(adt, _) if self.types.adt(*adt).is_enum => Rvalue::Variant(variant, parts),
            _ => Rvalue::Aggregate(parts),
        }
    }

    fn assignment(&mut self, target: ExprId, op: Option<BinaryOp>, value: ExprId, span: Span) {
        let value = if self.is_inert(target) { self.operand(value) } else { self.snapshot(value) };
        let place = self.place(target);
        self.check_change(place, Change::Assign, self.tree[target].span);
        if let Some(op) = op {
            return self.assign(place, Rvalue::Binary(op, Operand::Copy(place), value), span);
        }
        if !self.is_plain(place) {
            self.emit(StatementKind::Note(Note::Replace(place)), span);
        }
        self.assign(place, Rvalue::Use(value), span);
    }

    fn call(&mut self, call: &DirectCall, result: Place, span: Span) {
        let DirectCall { callee, arenas, args, .. } = call;
        let mut arguments = self.arguments(args);
        for (index, &arena) in arenas.iter().enumerate() {
            arguments.insert(index, Operand::Copy(self.arena_handle(arena, span)));
        }
        let call = Call { function: Function::Direct(callee.clone()), arguments };
        self.assign(result, Rvalue::Call(Box::new(call)), span);
        if let [receiver] = args[..]
            && let ExprKind::Ref { place, .. } = self.tree[receiver].kind
            && let ExprKind::Local(local) = self.tree[place].kind
            && self.lang(self.tree[local].ty) == Some(Lang::Option)
            && callee.function == self.types.lang_fn("Option::take")
        {
            let place = self.variables[local.index()];
            self.emit(StatementKind::Note(Note::Emptied(place)), span);
        }
    }

    /// An implicit `&mut` is only reserved while later arguments are computed, so they may read it.
    fn arguments(&mut self, args: &[ExprId]) -> Vec<Operand> {
        let tree = self.tree;
        let last_active = args.iter().rposition(|&arg| !self.is_inert(arg)).unwrap_or(0);
        let mut operands = Vec::with_capacity(args.len());
        let mut reserved = SmallVec::<_, 1>::new();
        for (index, &arg) in args.iter().enumerate() {
            let (ty, span) = (tree[arg].ty, tree[arg].span);
            operands.push(match tree[arg].kind {
                _ if index >= last_active => self.operand(arg),
                ExprKind::Ref { mutability: Mutability::Mutable, place, implicit: true }
                    if !self.types.is_plain(ty) =>
                {
                    let place = self.place(place);
                    self.lend(Mutability::Mutable, place, span);
                    let reservation = self.types.reference(Mutability::Shared, self.ty(place));
                    reserved.push((
                        index,
                        place,
                        self.store(Rvalue::Borrow(Loan::Reserved, place), reservation, span),
                    ));
                    unit()
                }
                _ => self.snapshot(arg),
            });
        }
        for (index, place, reservation) in reserved {
            let loan = Rvalue::Borrow(Loan::Activated(self.local(reservation)), place);
            operands[index] = Operand::Move(self.store(loan, tree[args[index]].ty, tree[args[index]].span));
        }
        operands
    }
}
