//! Writing IR that reads, stores, takes apart and passes on values of any type.

use std::rc::Rc;

use super::{Lowering, Mode};
use crate::bytecode::ir::{Access, Alias, Builder, Cond, Constant, IntOp, Kind, Op, Scalar, Value, Values};
use crate::bytecode::layout::{Field, Layout, Tag};
use crate::front::types::{IntTy, Lang, Mutability, Ty, TyKind, Types};

/// A value of a type that has no parameters left, and where it is.
#[derive(Clone)]
pub(super) struct Datum {
    pub ty: Ty,
    pub at: At,
}

#[derive(Clone)]
pub(super) enum At {
    /// One for each piece of the layout.
    Values(Values),
    Memory {
        base: Value,
        offset: u32,
        alias: Alias,
    },
    /// A `[T]` or a `str`.
    Run {
        start: Value,
        len: Value,
    },
}

impl Datum {
    pub fn values(ty: Ty, values: &[Value]) -> Datum {
        Datum { ty, at: At::Values(Values::from(values)) }
    }

    pub fn memory(ty: Ty, base: Value) -> Datum {
        Datum { ty, at: At::Memory { base, offset: 0, alias: Alias::Any } }
    }

    pub fn unit() -> Datum {
        Datum::values(Ty::UNIT, &[])
    }

    pub fn with_alias(mut self, known: Alias) -> Datum {
        if let At::Memory { alias, .. } = &mut self.at {
            *alias = known;
        }
        self
    }
}

/// Writes one function.
pub(super) struct Writer<'a, 't> {
    pub cx: &'a mut Lowering<'t>,
    pub types: &'t Types,
    pub ir: Builder,
    pub mode: Mode,
    /// See `raw::trail`.
    pub trail: Value,
    /// Where a result too big for registers goes.
    pub result_address: Option<Value>,
}

impl Writer<'_, '_> {
    pub fn layout(&self, ty: Ty) -> Rc<Layout> {
        self.cx.layouts.of(ty)
    }

    pub fn scalar(&self, ty: Ty) -> Scalar {
        self.cx.layouts.scalar(ty).expect("arithmetic is on scalars")
    }

    pub fn number(&mut self, ty: Ty, bits: u64) -> Datum {
        let kind = self.scalar(ty).kind();
        Datum::values(ty, &[self.ir.constant(kind, Constant::Bits(bits))])
    }

    pub fn temporary(&mut self, ty: Ty) -> Datum {
        let slot = self.ir.new_slot(self.layout(ty).size);
        Datum::memory(ty, self.ir.slot_address(slot))
    }

    /// A value whose contents do not matter.
    pub fn anything(&mut self, ty: Ty) -> Datum {
        match &self.layout(ty).pieces {
            Some(pieces) => {
                let zeros =
                    pieces.iter().map(|piece| self.ir.constant(piece.scalar.kind(), Constant::Bits(0)));
                Datum { ty, at: At::Values(zeros.collect()) }
            }
            None => self.temporary(ty),
        }
    }

    /// The pieces of a small value.
    pub fn read(&mut self, datum: &Datum) -> Values {
        match datum.at {
            At::Values(ref values) => values.clone(),
            At::Memory { base, offset, alias } => (self.layout(datum.ty).pieces.iter().flatten())
                .map(|piece| {
                    self.ir.load(
                        Access { scalar: piece.scalar, offset: (offset + piece.offset) as i32, alias },
                        base,
                    )
                })
                .collect(),
            At::Run { .. } => unreachable!("a run has no size"),
        }
    }

    /// The one piece of a scalar or a thin pointer.
    pub fn word(&mut self, datum: &Datum) -> Value {
        self.read(datum)[0]
    }

    /// Reads a small value now, so that later stores leave it alone.
    pub fn fetch(&mut self, datum: Datum) -> Datum {
        match datum.at {
            At::Memory { .. } if self.layout(datum.ty).pieces.is_some() => {
                Datum { ty: datum.ty, at: At::Values(self.read(&datum)) }
            }
            _ => datum,
        }
    }

    pub fn store(&mut self, to: &Datum, from: &Datum) {
        let layout = self.layout(to.ty);
        if from.ty == Ty::NEVER || layout.size == 0 {
            return;
        }
        let At::Memory { base, offset, alias } = to.at else { unreachable!("only memory is stored to") };
        let Some(pieces) = &layout.pieces else {
            let (to, from) = (self.address(to), self.address(from));
            return self.ir.copy(to, from, layout.size, layout.align, Alias::Any);
        };
        for (piece, value) in pieces.iter().zip(self.read(from)) {
            self.ir.store(
                Access { scalar: piece.scalar, offset: (offset + piece.offset) as i32, alias },
                base,
                value,
            );
        }
    }

    /// The datum itself if it is in memory, or else a copy that is.
    pub fn spill(&mut self, datum: &Datum) -> Datum {
        let At::Values(_) = datum.at else { return datum.clone() };
        let copy = self.temporary(datum.ty);
        self.store(&copy, datum);
        copy
    }

    pub fn address(&mut self, datum: &Datum) -> Value {
        match self.spill(datum).at {
            At::Memory { base, offset, .. } => self.ir.offset(base, offset),
            At::Run { start, .. } => start,
            At::Values(_) => unreachable!("it was spilled"),
        }
    }

    pub fn reference_to(&self, target: Ty) -> Ty {
        self.types.reference(Mutability::Shared, target)
    }

    pub fn lend(&mut self, datum: &Datum) -> Datum {
        let ty = self.reference_to(datum.ty);
        match datum.at {
            At::Run { start, len } => Datum::values(ty, &[start, len]),
            _ => Datum::values(ty, &[self.address(datum)]),
        }
    }

    /// The first type written inside this one: what a pointer points to, or a collection holds.
    pub fn inner_ty(&self, ty: Ty) -> Ty {
        self.types.kind(ty).parts().next().unwrap_or(Ty::U8)
    }

    pub fn lang(&self, ty: Ty) -> Option<Lang> {
        Some(self.types.as_lang(ty)?.0)
    }

    /// What a reference, a `Box` or a `Ptr` points to.
    pub fn pointee(&mut self, pointer: &Datum) -> Datum {
        let ty = self.inner_ty(pointer.ty);
        let owner = self.lang(pointer.ty) == Some(Lang::Box);
        match self.read(&if owner { pointer.clone().with_alias(Alias::Owner) } else { pointer.clone() })[..] {
            [start, len] => Datum { ty, at: At::Run { start, len } },
            [address] => Datum::memory(ty, address),
            _ => unreachable!("a pointer is one word or two"),
        }
    }

    /// Whatever lies so far into a value.
    fn part(&mut self, whole: &Datum, Field { ty, offset: at }: Field) -> Datum {
        match whole.at {
            At::Memory { base, offset, alias } => {
                Datum { ty, at: At::Memory { base, offset: offset + at, alias } }
            }
            At::Values(ref values) if self.layout(whole.ty).flat => {
                Datum::values(ty, &values[self.layout(whole.ty).pieces_within(at, self.layout(ty).size)])
            }
            At::Values(_) => {
                let whole = self.spill(whole);
                self.part(&whole, Field { ty, offset: at })
            }
            At::Run { .. } => unreachable!("a run has no fields"),
        }
    }

    pub fn field(&mut self, whole: &Datum, variant: usize, index: usize) -> Datum {
        let field = self.layout(whole.ty).variants[variant][index];
        let part = self.part(whole, field);
        if matches!(self.lang(whole.ty), Some(Lang::Vec | Lang::Box)) {
            part.with_alias(Alias::Owner)
        } else {
            part
        }
    }

    /// Where the items of an array, a slice, a `Vec` or text start, and how many there are.
    pub fn run(&mut self, whole: &Datum) -> (Value, Value) {
        match (&whole.at, self.types.kind(whole.ty)) {
            (&At::Run { start, len }, _) => (start, len),
            (_, TyKind::Array(_, len)) => (self.address(whole), self.ir.int(*len)),
            _ if self.lang(whole.ty) == Some(Lang::String) => {
                let bytes = self.field(whole, 0, 0);
                self.run(&bytes)
            }
            _ => {
                let (start, len) = (self.field(whole, 0, 0), self.field(whole, 0, 1));
                (self.word(&start), self.word(&len))
            }
        }
    }

    /// The bytes that `count` items take.
    pub fn bytes_of(&mut self, item: Ty, count: Value) -> Value {
        match (u64::from(self.layout(item).size), self.ir.function().bits(count)) {
            (size, Some(count)) => self.ir.int(size.wrapping_mul(count)),
            (1, _) => count,
            (size, _) => {
                let size = self.ir.int(size);
                self.ir.int_op(IntOp::Mul, Scalar::U64, count, size)
            }
        }
    }

    /// The address `count` items past `start`.
    pub fn advance(&mut self, start: Value, item: Ty, count: Value) -> Value {
        let bytes = self.bytes_of(item, count);
        self.ir.int_op(IntOp::Add, Scalar::U64, start, bytes)
    }

    /// Settles a comparison of constants at once, so that the branch on it can be pruned.
    pub fn test(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        let function = self.ir.function();
        match (function.bits(a), function.bits(b)) {
            (Some(x), Some(y)) => self.ir.int(cond.apply(function.kind(a), x, y).into()),
            _ => self.ir.compare(cond, a, b),
        }
    }

    /// The place of an enum's tag, or of the pointer that stands for one.
    fn tag(&mut self, whole: &Datum, offset: u32, scalar: Scalar) -> Datum {
        let ty = [Ty::U8, Ty::int(IntTy::U16), Ty::U32, Ty::U64][scalar.bytes().ilog2() as usize];
        self.part(whole, Field { ty, offset })
    }

    pub fn variant_of(&mut self, whole: &Datum) -> Value {
        match self.layout(whole.ty).tag {
            Tag::None => self.ir.int(0),
            Tag::Number(scalar) => {
                let tag = self.tag(whole, 0, scalar);
                self.word(&tag)
            }
            Tag::Null { offset, empty } => {
                let pointer = self.tag(whole, offset, Scalar::U64);
                let (pointer, null) = (self.word(&pointer), self.ir.int(0));
                self.test(if empty == 0 { Cond::Ne } else { Cond::Eq }, pointer, null)
            }
        }
    }

    /// Makes a value in memory, whose fields are written, into this variant.
    pub fn set_variant(&mut self, whole: &Datum, variant: Value) {
        let (tag, value) = match self.layout(whole.ty).tag {
            Tag::None => return,
            Tag::Number(scalar) => (self.tag(whole, 0, scalar), variant),
            Tag::Null { offset, empty } => {
                let pointer = self.tag(whole, offset, Scalar::U64);
                let (null, empty) = (self.ir.int(0), self.ir.int(empty.into()));
                let is_empty = self.test(Cond::Eq, variant, empty);
                match self.ir.function().bits(is_empty) {
                    Some(0) => return,
                    Some(_) => (pointer, null),
                    None => {
                        let kept = self.word(&pointer);
                        (pointer, self.ir.value(Op::Select, &[is_empty, null, kept], Kind::Int))
                    }
                }
            }
        };
        self.store(&tag, &Datum::values(tag.ty, &[value]));
    }

    /// Writes a struct, a tuple, an array or a variant into memory.
    pub fn build_in(&mut self, to: &Datum, variant: usize, parts: &[Datum]) {
        self.clear_gaps(to, variant);
        for (index, part) in parts.iter().enumerate() {
            let place = match *self.types.kind(to.ty) {
                TyKind::Array(ty, _) => {
                    self.part(to, Field { ty, offset: (index as u32).wrapping_mul(self.layout(ty).size) })
                }
                _ => self.field(to, variant, index),
            };
            self.store(&place, part);
        }
        let variant = self.ir.int(variant as u64);
        self.set_variant(to, variant);
    }

    /// Zeroes what a variant leaves unwritten in a slot, or the optimiser would keep the old contents alive.
    fn clear_gaps(&mut self, to: &Datum, variant: usize) {
        let (layout, At::Memory { base, offset, alias }) = (self.layout(to.ty), &to.at) else { return };
        if layout.variants.len() < 2
            || !matches!(self.ir.function().constant_of(*base), Some(Constant::Slot(..)))
        {
            return;
        }
        for piece in layout.pieces.iter().flatten().skip(usize::from(matches!(layout.tag, Tag::Number(_)))) {
            let covers = |field: &Field| {
                field.offset <= piece.offset
                    && piece.offset + piece.scalar.bytes() <= field.offset + self.layout(field.ty).size
            };
            if !layout.variants[variant].iter().any(covers) {
                let zero = self.ir.constant(piece.scalar.kind(), Constant::Bits(0));
                self.ir.store(
                    Access { scalar: piece.scalar, offset: (offset + piece.offset) as i32, alias: *alias },
                    *base,
                    zero,
                );
            }
        }
    }

    /// The same as a new value, in registers if it can be.
    pub fn build(&mut self, ty: Ty, variant: usize, parts: &[Datum]) -> Datum {
        let layout = self.layout(ty);
        if !layout.flat {
            let whole = self.temporary(ty);
            self.build_in(&whole, variant, parts);
            return whole;
        }
        let zeros = self.anything(ty);
        let mut values = self.read(&zeros);
        for (field, part) in layout.variants[variant].iter().zip(parts) {
            let within = layout.pieces_within(field.offset, self.layout(field.ty).size);
            values[within].iter_mut().zip(self.read(part)).for_each(|(to, from)| *to = from);
        }
        if let Tag::Number(_) = layout.tag {
            values[0] = self.ir.int(variant as u64);
        }
        Datum { ty, at: At::Values(values) }
    }

    /// The same bytes as another type.
    pub fn reinterpret(&mut self, datum: &Datum, ty: Ty) -> Datum {
        let copy =
            self.temporary(if self.layout(ty).size > self.layout(datum.ty).size { ty } else { datum.ty });
        self.store(&Datum { ty: datum.ty, ..copy.clone() }, datum);
        Datum { ty, ..copy }
    }
}
