//! One instance of a function's MIR, as IR.
//!
//! A local that is assigned once and never lent is just the values it was given; any other has a
//! slot. A branch on a constant is settled here, so the side not taken is never instantiated.

use super::constant::float_bits;
use super::value::{At, Datum, Writer};
use super::{Job, Mode};
use crate::bytecode::ir::{
    self, Access, Alias, Cond, Constant, Fault, IntOp, Kind, Op, Origin, Scalar, Slot, Value,
};
use crate::front::flow::mir::{
    self, BlockId, Body, CleanupId, Local, Operand, Place, Rvalue, StatementKind, Step, TerminatorKind,
};
use crate::front::types::{Callee, Lang, Ty, TyKind};

/// An array of more copies than this is filled by a loop.
const MAX_UNROLLED: u64 = 8;
/// No machine has more, so no length of items that take room reaches it.
const ADDRESSABLE_BYTES: u64 = 1 << 57;

#[derive(Clone)]
enum Home {
    /// Waits for its one assignment.
    Unassigned,
    Fixed(Datum),
    /// Has a slot from its first mention on.
    Memory(Option<Slot>),
}

pub(super) struct Instance<'w, 'a, 't> {
    out: &'w mut Writer<'a, 't>,
    body: &'w Body,
    type_args: &'w [Ty],
    homes: Vec<Home>,
    /// The blocks that something jumps to.
    blocks: Vec<Option<ir::Block>>,
    cleanups: Vec<Option<Option<ir::CleanupId>>>,
}

impl<'w, 'a, 't> Instance<'w, 'a, 't> {
    pub fn lower(out: &'w mut Writer<'a, 't>, body: &'w Body, type_args: &'w [Ty], arguments: &[Datum]) {
        let mut instance = Instance {
            out,
            body,
            type_args,
            homes: Vec::new(),
            blocks: vec![None; body.blocks.len()],
            cleanups: vec![None; body.cleanups.len()],
        };
        instance.choose_homes();
        if instance.out.cx.refusal.is_some() {
            return;
        }
        for (local, argument) in (1..).map(Local).zip(arguments) {
            instance.assign(body[local].place, argument.clone());
        }
        instance.own(body.entry_cleanup);
        instance.poll();
        instance.blocks[0] = Some(instance.out.ir.current_block());
        for (index, block) in body.blocks.iter().enumerate() {
            let Some(start) = instance.blocks[index] else { continue };
            instance.out.ir.switch_to(start);
            block.statements.iter().for_each(|statement| instance.statement(statement));
            instance.terminator(&block.terminator);
        }
    }

    fn ty(&self, generic: Ty) -> Ty {
        self.out.types.instantiate(generic, self.type_args)
    }

    fn callee(&self, generic: &Callee) -> Callee {
        Callee { function: generic.function, types: generic.types.iter().map(|&ty| self.ty(ty)).collect() }
    }

    fn choose_homes(&mut self) {
        let body = self.body;
        // A use that needs an address counts as many assignments.
        let mut assignments = vec![0u8; body.locals.len()];
        assignments[1..=body.parameters].fill(1);
        let mut count = |place: Place, times: u8| {
            if !body.steps(place).any(|(_, step)| matches!(step, Step::Deref | Step::Unbox)) {
                let total = &mut assignments[body[place].local.index()];
                *total = total.saturating_add(times);
            }
        };
        for statement in body.blocks.iter().flat_map(|block| &block.statements) {
            match statement.kind {
                StatementKind::Assign(place, ref value) => {
                    count(place, if body[place].path.is_none() { 1 } else { 2 });
                    if let Rvalue::Borrow(_, lent) = *value {
                        count(lent, 2);
                    }
                }
                StatementKind::Free { place, .. } if self.needs_free(place) => count(place, 2),
                _ => {}
            }
        }
        for link in body.cleanups.iter().filter(|link| self.needs_free(link.place)) {
            count(link.place, 2);
            link.flag.inspect(|&flag| count(body[flag].place, 2));
        }
        let home = |(local, &times): (&mir::LocalData, &u8)| match times <= 1
            && self.out.layout(self.ty(local.ty)).flat
        {
            true => Home::Unassigned,
            false => Home::Memory(None),
        };
        self.homes = body.locals.iter().zip(&assignments).map(home).collect();
        if self.out.cx.layouts.too_large.get() {
            let layouts = &self.out.cx.layouts;
            let culprit = body.locals.iter().rev().max_by_key(|local| layouts.of(self.ty(local.ty)).size);
            self.out.cx.refuse_size(culprit.map_or(self.out.ir.span, |local| local.span));
        }
    }

    fn needs_free(&self, place: Place) -> bool {
        self.out.layout(self.ty(self.body[place].ty)).needs_free
    }

    fn slot(&mut self, local: Local) -> Slot {
        if let Home::Memory(Some(slot)) = self.homes[local.index()] {
            return slot;
        }
        let size = self.out.layout(self.ty(self.body[local].ty)).size;
        let slot = self.out.ir.new_slot(size);
        self.homes[local.index()] = Home::Memory(Some(slot));
        slot
    }

    fn local(&mut self, local: Local) -> Datum {
        let ty = self.ty(self.body[local].ty);
        match &self.homes[local.index()] {
            Home::Fixed(datum) => datum.clone(),
            Home::Unassigned => self.out.anything(ty),
            Home::Memory(_) => {
                let slot = self.slot(local);
                let address = self.out.ir.slot_address(slot);
                self.classify(Datum::memory(ty, address))
            }
        }
    }

    fn local_word(&mut self, local: Local) -> Value {
        let datum = self.local(local);
        self.out.word(&datum)
    }

    /// Only std can reach the inside of a `Vec` or a `Box` through a place of a plain type.
    fn classify(&self, datum: Datum) -> Datum {
        let plain = self.out.ir.function().origin == Origin::User && self.out.types.is_plain(datum.ty);
        if plain { datum.with_alias(Alias::Plain) } else { datum }
    }

    fn place(&mut self, place: Place) -> Datum {
        let body = self.body;
        let mut path: Vec<Place> =
            std::iter::successors(Some(place), |&place| Some(body[place].path?.0)).collect();
        path.pop();
        let mut datum = self.local(body[place].local);
        for place in path.into_iter().rev() {
            let (ty, step) =
                (self.ty(body[place].ty), body[place].path.expect("only the local has no step").1);
            datum = Datum { ty, ..self.step(&datum, step, ty) };
            datum = self.classify(datum);
        }
        datum
    }

    fn step(&mut self, base: &Datum, step: Step, ty: Ty) -> Datum {
        match step {
            Step::Deref | Step::Unbox => self.out.pointee(base),
            Step::Shell => base.clone(),
            Step::Field(index) => self.out.field(base, 0, index as usize),
            Step::Payload { variant, field } => self.out.field(base, variant as usize, field as usize),
            Step::Contents => {
                let (start, len) = self.out.run(base);
                Datum { ty, at: At::Run { start, len } }
            }
            Step::Index(index) if self.out.lang(base.ty) == Some(Lang::Deque) => {
                let slot =
                    self.out.types.method(base.ty, "slot").expect("a `Deque` is indexed through `slot`");
                let arguments = [self.out.lend(base), self.local(index)];
                let pointer = self.out.call(slot, &arguments);
                self.out.pointee(&pointer)
            }
            Step::Index(index) | Step::Element(index) => {
                let (index, (start, len)) = (self.local_word(index), self.out.run(base));
                if let Step::Index(_) = step {
                    self.out.ir.check(Fault::Index, Cond::Below, index, len);
                }
                let item = Datum::memory(ty, self.out.advance(start, ty, index));
                if self.out.types.is_plain(ty) { item.with_alias(Alias::Plain) } else { item }
            }
            Step::Range { from, to } => self.range(base, from, to, ty),
        }
    }

    fn range(&mut self, base: &Datum, from: Option<Local>, to: Option<Local>, ty: Ty) -> Datum {
        let (mut start, whole) = self.out.run(base);
        let (from, to) = (from.map(|from| self.local_word(from)), to.map(|to| self.local_word(to)));
        let mut len = to.unwrap_or(whole);
        to.inspect(|&to| self.out.ir.check(Fault::SliceEnd, Cond::BelowEq, to, whole));
        from.inspect(|&from| self.out.ir.check(Fault::SliceOrder, Cond::BelowEq, from, len));
        if ty == Ty::STR {
            from.into_iter().chain(to).for_each(|index| self.check_boundary(start, whole, index));
        }
        if let Some(from) = from {
            start = self.out.advance(start, self.out.inner_ty(ty), from);
            len = self.out.ir.int_op(IntOp::Sub, Scalar::U64, len, from);
        }
        Datum { ty, at: At::Run { start, len } }
    }

    fn check_boundary(&mut self, start: Value, len: Value, index: Value) {
        let ir = &mut self.out.ir;
        let (inside, after) = (ir.new_block(&[]), ir.new_block(&[]));
        let is_inside = ir.compare(Cond::Below, index, len);
        ir.branch(is_inside, inside, after);
        ir.switch_to(inside);
        let address = ir.int_op(IntOp::Add, Scalar::U64, start, index);
        // As signed numbers, the bytes that continue a character are those below -64.
        let (byte, least) = (ir.load(Access::any(Scalar::I8, 0), address), ir.int(-64i64 as u64));
        ir.check(Fault::CharBoundary, Cond::Le, least, byte);
        ir.jump(after, &[]);
        ir.switch_to(after);
    }

    fn len(&mut self, whole: &Datum) -> Datum {
        let len = match *self.out.types.kind(whole.ty) {
            TyKind::Array(_, len) => return self.out.number(Ty::USIZE, len),
            TyKind::Adt(id, _) if self.out.lang(whole.ty) != Some(Lang::Vec) => {
                let index =
                    self.out.types.variants(id)[0].fields.iter().position(|field| field.name == "len");
                let field = self.out.field(whole, 0, index.unwrap_or(0));
                return if index.is_some() { field } else { self.len(&field) };
            }
            _ => self.out.run(whole).1,
        };
        if self.out.layout(self.out.inner_ty(whole.ty)).size > 0 {
            let bound = self.out.ir.int(ADDRESSABLE_BYTES);
            self.out.ir.emit(Op::Assume(Cond::Below), &[len, bound], &[]);
        }
        Datum::values(Ty::USIZE, &[len])
    }

    fn operand(&mut self, operand: &Operand) -> Datum {
        let (constant, ty) = match *operand {
            Operand::Copy(place) | Operand::Move(place) => {
                let datum = self.place(place);
                return self.out.fetch(datum);
            }
            Operand::Constant(ref constant, ty) => (constant, self.ty(ty)),
        };
        match *constant {
            // A literal of a type parameter's type is only now known to be narrow, or a float.
            mir::Constant::Int(bits) => match self.out.scalar(ty) {
                Scalar::F32 | Scalar::F64 => self.out.number(ty, float_bits(ty, bits as i64 as f64)),
                scalar => self.out.number(ty, scalar.wrap(bits)),
            },
            mir::Constant::Float(value) => self.out.number(ty, float_bits(ty, value)),
            mir::Constant::Bytes(ref bytes) => self.out.bytes(ty, bytes),
            mir::Constant::Unit => self.out.anything(ty),
            mir::Constant::Function(ref callee) => {
                let function = self.out.function_value(self.callee(callee));
                Datum::values(ty, &[self.out.ir.constant(Kind::Int, function)])
            }
            mir::Constant::Value(ref value) => self.out.constant(ty, value),
        }
    }

    fn operands(&mut self, operands: &[Operand]) -> Vec<Datum> {
        operands.iter().map(|operand| self.operand(operand)).collect()
    }

    /// Whether the place is a local that will simply be the values given to it.
    fn is_fixed(&self, place: Place) -> bool {
        self.body[place].path.is_none()
            && !matches!(self.homes[self.body[place].local.index()], Home::Memory(_))
    }

    fn assign(&mut self, place: Place, value: Datum) {
        let value = self.out.fetch(value);
        if !self.is_fixed(place) {
            let to = self.place(place);
            self.out.store(&to, &value);
        } else if value.ty != Ty::NEVER {
            self.homes[self.body[place].local.index()] =
                Home::Fixed(Datum { ty: self.ty(self.body[place].ty), ..value });
        }
    }

    fn construct(&mut self, place: Place, variant: u32, operands: &[Operand]) {
        let parts = self.operands(operands);
        if self.is_fixed(place) {
            let whole = self.out.build(self.ty(self.body[place].ty), variant as usize, &parts);
            self.assign(place, whole);
        } else {
            let to = self.place(place);
            self.out.build_in(&to, variant as usize, &parts);
        }
    }

    fn repeat(&mut self, place: Place, item: &Operand) {
        let (item, to) = (self.operand(item), self.place(place));
        let TyKind::Array(item_ty, len) = *self.out.types.kind(to.ty) else {
            unreachable!("only an array repeats")
        };
        if len <= MAX_UNROLLED {
            return self.out.build_in(&to, 0, &vec![item; len as usize]);
        }
        let (start, size) = (self.out.lend(&to), self.out.layout(to.ty).size);
        let function = self.out.ir.function();
        if matches!(&item.at, At::Values(values) if values.iter().all(|&value| function.bits(value) == Some(0)))
        {
            let arguments = [start, self.out.number(Ty::U8, 0), self.out.number(Ty::USIZE, size.into())];
            self.out.call_std("raw::set_bytes", &[], &arguments);
        } else if size > 0 {
            let arguments = [start, item, self.out.number(Ty::USIZE, len)];
            self.out.call_std("raw::repeat", &[item_ty], &arguments);
        }
    }

    fn evaluate(&mut self, place: Place, rvalue: &Rvalue) {
        let value = match *rvalue {
            Rvalue::Aggregate(ref parts) => return self.construct(place, 0, parts),
            Rvalue::Variant(variant, ref parts) => return self.construct(place, variant, parts),
            Rvalue::Repeat(ref item) => return self.repeat(place, item),
            Rvalue::Use(ref operand) => self.operand(operand),
            Rvalue::Borrow(_, lent) => {
                let lent = self.place(lent);
                self.out.lend(&lent)
            }
            Rvalue::Negate(ref operand) => {
                let operand = self.operand(operand);
                self.out.negate(&operand)
            }
            Rvalue::Not(ref operand) => {
                let operand = self.operand(operand);
                self.out.not(&operand)
            }
            Rvalue::Binary(op, ref left, ref right) => {
                let (left, right) = (self.operand(left), self.operand(right));
                self.out.binary(op, &left, &right)
            }
            Rvalue::Compare(op, left, right) => {
                let (left, right) = (self.place(left), self.place(right));
                self.out.compare(op, left, right)
            }
            Rvalue::Cast { ref value, wrapping } => {
                let value = self.operand(value);
                self.out.cast(&value, self.ty(self.body[place].ty), wrapping)
            }
            Rvalue::Len(whole) => {
                let whole = self.place(whole);
                self.len(&whole)
            }
            Rvalue::Call(ref call) => {
                let arguments = self.operands(&call.arguments);
                match &call.function {
                    mir::Function::Direct(callee) => self.out.call(self.callee(callee), &arguments),
                    mir::Function::Indirect(function) => {
                        let function = self.operand(function);
                        self.out.call_value(&function, &arguments)
                    }
                }
            }
            Rvalue::Placed { pointer, len, .. } => {
                let words: Vec<Value> =
                    [pointer].into_iter().chain(len).map(|local| self.local_word(local)).collect();
                Datum::values(self.ty(self.body[place].ty), &words)
            }
        };
        self.assign(place, value);
    }

    fn statement(&mut self, statement: &mir::Statement) {
        self.out.ir.span = statement.span;
        self.own(statement.cleanup);
        match statement.kind {
            StatementKind::Assign(place, ref value) => self.evaluate(place, value),
            StatementKind::Free { place, flag } if self.needs_free(place) => self.free(place, flag),
            StatementKind::Free { .. } | StatementKind::Note(_) => {}
        }
    }

    fn free(&mut self, place: Place, flag: Option<Local>) {
        let after = flag.map(|flag| {
            let (flag, owned, after) =
                (self.local_word(flag), self.out.ir.new_block(&[]), self.out.ir.new_block(&[]));
            self.out.ir.branch(flag, owned, after);
            self.out.ir.switch_to(owned);
            after
        });
        let value = self.place(place);
        self.out.free(&value);
        if let Some(after) = after {
            self.out.ir.jump(after, &[]);
            self.out.ir.switch_to(after);
        }
    }

    /// Says what the frame owns at the instructions that follow.
    fn own(&mut self, first: Option<CleanupId>) {
        if self.out.mode != Mode::Ordinary {
            return;
        }
        let body = self.body;
        let list = std::iter::successors(first, |&id| body[id].next);
        let fresh: Vec<CleanupId> = list.take_while(|id| self.cleanups[id.index()].is_none()).collect();
        for id in fresh.into_iter().rev() {
            let link = body[id];
            let next = link.next.and_then(|next| self.cleanups[next.index()].flatten());
            self.cleanups[id.index()] =
                Some(if self.needs_free(link.place) { Some(self.link(link, next)) } else { next });
        }
        self.out.ir.cleanup = first.and_then(|first| self.cleanups[first.index()].flatten());
    }

    fn link(&mut self, link: mir::Cleanup, next: Option<ir::CleanupId>) -> ir::CleanupId {
        // What lies in a box is released through the box, which lies in the frame.
        let body = self.body;
        let boxes = body.steps(link.place).filter(|&(_, step)| step == Step::Unbox);
        let outer = boxes.last().map_or(link.place, |(base, _)| base);
        let inside = std::iter::successors(Some(link.place), |&place| Some(body[place].path?.0));
        let step = |place: Place| Some((body[place].path?.1, self.ty(body[place].ty)));
        let mut path: Vec<_> = inside.take_while(|&place| place != outer).filter_map(step).collect();
        path.reverse();
        let owned = self.place(outer);
        let address = self.out.address(&owned);
        let Some(Constant::Slot(slot, offset)) = self.out.ir.function().constant_of(address) else {
            unreachable!("what a frame owns lies in its slots")
        };
        let release = self.out.cx.request(Job::Release(owned.ty, path), self.out.ir.span).0;
        let flag = link.flag.map(|flag| self.slot(flag));
        self.out.ir.add_cleanup(ir::Cleanup { release, slot, offset, flag, next })
    }

    fn poll(&mut self) {
        if self.out.mode == Mode::Ordinary {
            self.out.ir.emit(Op::Poll, &[], &[]);
        }
    }

    fn block(&mut self, id: BlockId) -> ir::Block {
        *self.blocks[id.index()].get_or_insert_with(|| self.out.ir.new_block(&[]))
    }

    fn jump(&mut self, to: BlockId) {
        let to = self.block(to);
        self.out.ir.jump(to, &[]);
    }

    fn terminator(&mut self, terminator: &mir::Terminator) {
        self.out.ir.span = terminator.span;
        self.own(terminator.cleanup);
        match terminator.kind {
            TerminatorKind::Goto(to) => self.jump(to),
            TerminatorKind::Repeat(to) => {
                self.poll();
                self.jump(to);
            }
            TerminatorKind::If { ref condition, then, otherwise } => {
                let condition = self.operand(condition);
                let condition = self.out.word(&condition);
                if let Some(bits) = self.out.ir.function().bits(condition) {
                    return self.jump(if bits != 0 { then } else { otherwise });
                }
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                self.out.ir.branch(condition, then, otherwise);
            }
            TerminatorKind::Switch { place, ref cases, otherwise } => {
                let subject = self.place(place);
                let is_enum = matches!(self.out.types.kind(subject.ty), TyKind::Adt(..));
                let value = if is_enum { self.out.variant_of(&subject) } else { self.out.word(&subject) };
                let cases: Vec<_> = cases
                    .iter()
                    .filter(|case| case.1 != otherwise)
                    .map(|&(case, to)| (case, self.block(to)))
                    .collect();
                let otherwise = self.block(otherwise);
                self.out.switch(value, &cases, otherwise);
            }
            TerminatorKind::Return => {
                let result = self.local(Local::RESULT);
                self.out.give_back(&result);
            }
            TerminatorKind::NoArm => {
                let zero = self.out.ir.int(0);
                self.out.ir.check(Fault::NoArm, Cond::Ne, zero, zero);
            }
            TerminatorKind::Unreachable => {}
        }
    }
}
