//! Reads the flows of references, and the loans, off a body's statements.

use std::ops::Range;

use smallvec::SmallVec;

use super::regions::{Arguments, Regions, Slot, Slots, Var};
use super::{Lent, Point};
use crate::front::flow::draft::Origin;
use crate::front::flow::mir::{
    Call, Constant, Function, Loan, Local, Operand, Place, Rvalue, StatementKind, Step,
};
use crate::front::types::{Callee, Mutability, Relation, Ty, TyKind, Value};
use crate::front::{deep, few};

pub struct Constraints<'a> {
    pub regions: Regions<'a>,
    pub loans: Vec<Lent>,
    /// The regions that the caller chooses, and `static`.
    pub universal: Range<Var>,
    /// What the signature lets the body assume of those: the first outlives the second.
    pub assumed: Vec<(Var, Var)>,
    /// The local in whose type each region stands, for those that stand in one.
    pub owners: Vec<Option<Local>>,
    /// The slots of all locals in order.
    slots: Vec<Slot>,
    /// Where each local's start, and one past the last.
    starts: Vec<u32>,
}

impl<'a> Constraints<'a> {
    pub fn collect(regions: Regions<'a>) -> Constraints<'a> {
        let draft = regions.draft;
        let locals = draft.body.locals.len();
        let mut all = Constraints {
            regions,
            loans: Vec::with_capacity(locals / 4),
            universal: Var::STATIC..Var::STATIC,
            assumed: Vec::new(),
            owners: Vec::with_capacity(locals),
            slots: Vec::with_capacity(locals),
            starts: Vec::with_capacity(locals + 1),
        };
        all.declare();
        let mut point = 0;
        for block in &draft.body.blocks {
            for statement in &block.statements {
                if let StatementKind::Assign(place, value) = &statement.kind {
                    all.regions.span = statement.span;
                    all.assignment(*place, value, point);
                }
                point += 1;
            }
            point += 1;
        }
        all
    }

    fn declare(&mut self) {
        let (draft, regions) = (self.regions.draft, &mut self.regions);
        let signature = draft.types.signature(draft.tree.function);
        let own = Arguments {
            regions: few(signature.generics.regions.iter().map(|_| regions.fresh())),
            types: None,
        };
        self.universal.end = Var(regions.count);
        let result = regions.slots(signature.result, &own);
        regions.implied(signature.result, &result, &mut self.assumed);
        self.starts.push(0);
        self.slots.extend_from_slice(&result);
        for (local, data) in (0..).map(Local).zip(&draft.body.locals).skip(1) {
            self.starts.push(self.slots.len() as u32);
            if !draft.types.has_regions(data.ty) {
                continue;
            }
            self.owners.resize(regions.count as usize, None);
            let slots = regions.slots(data.ty, &Arguments::default());
            self.owners.resize(regions.count as usize, Some(local));
            regions.span = data.span;
            if let Some(&arena) = signature.arenas.get(local.index() - 1) {
                regions.outlives(own.regions[arena as usize], slots[0]);
            } else if let Some(&ty) = signature.params.get(local.index() - 1 - signature.arenas.len()) {
                let given = regions.slots(ty, &own);
                regions.implied(ty, &given, &mut self.assumed);
                regions.flow(ty, &given, &slots, false);
            } else if let Origin::Variable(id) | Origin::Unset(id) = draft.origins[local.index()]
                && let Some(ty) = draft.tree[id].declared
            {
                let promised = regions.slots(ty, &own);
                regions.flow(ty, &slots, &promised, false);
            }
            self.slots.extend_from_slice(&slots);
        }
        self.starts.push(self.slots.len() as u32);
    }

    fn local(&self, local: Local) -> Slots {
        let slots = &self.slots[self.starts[local.index()] as usize..self.starts[local.index() + 1] as usize];
        few(slots.iter().copied())
    }

    #[inline]
    fn place(&mut self, place: Place) -> Slots {
        let draft = self.regions.draft;
        match draft.body[place].path {
            _ if !draft.has_regions(place) => Slots::new(),
            None => self.local(draft.local(place)),
            Some((base, step)) => deep(|| self.step(base, step)),
        }
    }

    #[inline(never)]
    fn step(&mut self, base: Place, step: Step) -> Slots {
        let (draft, slots) = (self.regions.draft, self.place(base));
        match step {
            Step::Deref => Slots::from(&slots[1..]),
            Step::Field(field) => self.regions.field(draft.ty(base), &slots, 0, field),
            Step::Payload { variant, field } => self.regions.field(draft.ty(base), &slots, variant, field),
            _ => slots,
        }
    }

    fn operand(&mut self, operand: &Operand, to: &[Slot]) {
        match *operand {
            _ if !self.holds_regions(operand) => {}
            Operand::Copy(place) | Operand::Move(place) => {
                let from = self.place(place);
                self.regions.flow(self.regions.draft.ty(place), &from, to, false);
            }
            Operand::Constant(Constant::Function(ref callee), ty) => self.function(callee, ty, to),
            Operand::Constant(Constant::Value(ref value), ty) => self.constant(value, ty, to),
            Operand::Constant(..) => {}
        }
    }

    /// All that a constant points to is static, but the functions in it must fit their types.
    fn constant(&mut self, value: &Value, ty: Ty, to: &[Slot]) {
        let draft = self.regions.draft;
        match (value, draft.types.kind(ty)) {
            _ if !draft.types.holds_function(ty) => {}
            (Value::Fn(callee), _) => self.function(callee, ty, to),
            (Value::Ref(target), _) => self.constant(target, draft.inner(ty), &to[1..]),
            (Value::Repeat(item, _), _) => self.constant(item, draft.inner(ty), to),
            (Value::Fields { fields, .. }, TyKind::Array(item, _) | TyKind::Slice(item)) => {
                fields.iter().for_each(|field| deep(|| self.constant(field, *item, to)));
            }
            (Value::Fields { variant, fields }, _) => {
                for ((index, field), part) in
                    (0..).zip(fields.iter()).zip(draft.types.field_types(ty, *variant))
                {
                    let to = self.regions.field(ty, to, *variant, index);
                    deep(|| self.constant(field, part, &to));
                }
            }
            _ => {}
        }
    }

    /// New regions for one use of a function.
    fn instantiate(&mut self, callee: &Callee) -> Arguments {
        let generics = &self.regions.draft.types.signature(callee.function).generics;
        let regions = few(generics.regions.iter().map(|_| self.regions.fresh()));
        if !callee.types.iter().any(|&ty| self.regions.draft.types.has_regions(ty)) {
            return Arguments { regions, types: None };
        }
        let types: SmallVec<Slots, 2> =
            few(callee.types.iter().map(|&ty| self.regions.slots(ty, &Arguments::default())));
        generics.relations().for_each(|(index, relation)| self.relate(callee, &types, index, relation));
        for (index, slots) in types.iter().enumerate() {
            if self.regions.draft.types.must_be_static(callee.function, index) {
                slots.iter().for_each(|&slot| self.regions.outlives(slot, Slot::Free(Var::STATIC)));
            }
        }
        Arguments { regions, types: Some(types) }
    }

    /// Ties the regions of one type argument to those of others, as its bound ties their types.
    fn relate(&mut self, callee: &Callee, slots: &[Slots], index: usize, relation: Relation) {
        let (ty, regions) = (callee.types[index], &mut self.regions);
        match relation {
            Relation::Array { item } => regions.flow(callee.types[item], &slots[index], &slots[item], false),
            Relation::Key { .. } => {}
            Relation::Entry { context, result } => {
                let opened = regions.open(ty, &slots[index]);
                let parts = regions.split(ty, &opened);
                let Some((&(_, given), params)) = parts.split_last() else { return };
                for ((_, from), &(ty, to)) in
                    regions.split(callee.types[context], &slots[context]).into_iter().zip(params)
                {
                    regions.flow(ty, from, to, false);
                    regions.require_implied(ty, to);
                }
                regions.flow(callee.types[result], given, &slots[result], false);
            }
        }
    }

    fn function(&mut self, callee: &Callee, ty: Ty, to: &[Slot]) {
        if to.is_empty() {
            return;
        }
        let (start, signature) = (self.regions.mark(), self.regions.draft.types.signature(callee.function));
        let arguments = self.instantiate(callee);
        let parts = signature.params.iter().chain([&signature.result]);
        let from: Slots = parts.flat_map(|&part| self.regions.slots(part, &arguments)).collect();
        self.regions.flow_function(ty, &from, to, start);
    }

    fn assignment(&mut self, place: Place, value: &Rvalue, point: Point) {
        let draft = self.regions.draft;
        match value {
            Rvalue::Use(operand) if !self.holds_regions(operand) => return,
            Rvalue::Binary(..) | Rvalue::Compare(..) | Rvalue::Len(_) => return,
            _ => {}
        }
        let (ty, to) = (draft.ty(place), self.place(place));
        match value {
            Rvalue::Use(operand) | Rvalue::Repeat(operand) => self.operand(operand, &to),
            Rvalue::Aggregate(items) if matches!(draft.types.kind(ty), TyKind::Array(..)) => {
                items.iter().for_each(|item| self.operand(item, &to));
            }
            Rvalue::Aggregate(fields) => self.fields(ty, &to, 0, fields),
            Rvalue::Variant(variant, fields) => self.fields(ty, &to, *variant, fields),
            Rvalue::Borrow(kind, lent) => self.borrow(*kind, *lent, place, &to, point),
            Rvalue::Call(call) => self.call(call, ty, &to),
            Rvalue::Placed { pointer, arena, .. } => {
                self.regions.outlives(self.local(*arena)[0], to[0]);
                self.regions.flow(draft.inner(ty), &self.local(*pointer), &to[1..], false);
            }
            _ => {}
        }
    }

    #[inline]
    fn holds_regions(&self, operand: &Operand) -> bool {
        let draft = self.regions.draft;
        match operand {
            Operand::Copy(place) | Operand::Move(place) => draft.has_regions(*place),
            Operand::Constant(constant, _) => matches!(constant, Constant::Function(_) | Constant::Value(_)),
        }
    }

    fn fields(&mut self, ty: Ty, slots: &[Slot], variant: u32, fields: &[Operand]) {
        for (index, field) in (0..).zip(fields) {
            if self.holds_regions(field) {
                let to = self.regions.field(ty, slots, variant, index);
                self.operand(field, &to);
            }
        }
    }

    fn borrow(&mut self, kind: Loan, place: Place, reference: Place, to: &[Slot], point: Point) {
        let draft = self.regions.draft;
        let is_mutable =
            matches!(draft.types.kind(draft.ty(reference)), TyKind::Ref(_, Mutability::Mutable, _));
        let target = self.place(place);
        self.regions.flow(draft.ty(place), &target, &to[1..], is_mutable);
        for (base, _) in draft.body.steps(place).filter(|&(_, step)| step == Step::Deref) {
            let through = self.place(base)[0];
            self.regions.outlives(through, to[0]);
            // A reference that copies is not tied up by what is lent through it.
            if draft.is_plain(base) {
                return;
            }
        }
        if let (Slot::Free(region), false) = (to[0], kind == Loan::Each) {
            let (holder, span) = (draft.local(reference), self.regions.span);
            self.loans.push(Lent {
                place,
                is_mutable,
                is_reserved: kind == Loan::Reserved,
                region,
                holder,
                point,
                span,
            });
        }
    }

    fn call(&mut self, call: &Call, result: Ty, to: &[Slot]) {
        if to.is_empty() && !call.arguments.iter().any(|argument| self.holds_regions(argument)) {
            return;
        }
        let draft = self.regions.draft;
        let from = match &call.function {
            Function::Direct(callee) => {
                let (signature, chosen) = (draft.types.signature(callee.function), self.instantiate(callee));
                let (arenas, arguments) = call.arguments.split_at(signature.arenas.len());
                for (arena, &region) in arenas.iter().zip(&signature.arenas) {
                    self.operand(arena, &[chosen.regions[region as usize]]);
                }
                for (argument, &param) in arguments.iter().zip(&signature.params) {
                    let to = self.regions.slots(param, &chosen);
                    self.argument(argument, &to);
                }
                self.regions.slots(signature.result, &chosen)
            }
            Function::Indirect(function) => {
                let ty = draft.body.operand_ty(function);
                let slots = match function.place() {
                    Some(place) => self.place(place),
                    None => {
                        let slots = self.regions.slots(ty, &Arguments::default());
                        self.operand(function, &slots);
                        slots
                    }
                };
                let opened = self.regions.open(ty, &slots);
                let parts = self.regions.split(ty, &opened);
                call.arguments.iter().zip(&parts).for_each(|(argument, (_, to))| self.argument(argument, to));
                Slots::from(parts[parts.len() - 1].1)
            }
        };
        self.regions.require_implied(result, &from);
        self.regions.flow(result, &from, to, false);
    }

    fn argument(&mut self, argument: &Operand, to: &[Slot]) {
        self.operand(argument, to);
        self.regions.require_implied(self.regions.draft.body.operand_ty(argument), to);
    }
}
