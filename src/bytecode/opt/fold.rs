//! Algebra on one instruction, given how its operands were made.

use cranelift_entity::SecondaryMap;

use crate::bytecode::ir::*;

/// The operation and the first and last operands that made each value.
pub type Definitions = SecondaryMap<Value, Option<(Op, Value, Value)>>;

/// The first bytes of each piece of read-only data that holds no address.
pub type Data = SecondaryMap<DataId, Vec<u8>>;

pub fn plain_data(module: &Module) -> Data {
    const MAX_BYTES: usize = 256;
    let mut data: Data =
        module.data.iter().map(|(id, bytes)| (id, bytes[..bytes.len().min(MAX_BYTES)].to_vec())).collect();
    module.pointers.iter().for_each(|pointer| data[pointer.holder].clear());
    data
}

pub enum Folded {
    /// Its result is this value, and it has no other effect.
    Value(Value),
    /// It is a check that always passes.
    Nothing,
    /// It does the same as this simpler instruction.
    Inst(Op, Values),
}

/// The result of an operation on constants, unless it traps or touches memory.
pub fn evaluate(op: Op, from: Kind, to: Kind, args: &[u64]) -> Option<u64> {
    Some(match (op, args) {
        (Op::Int(op, ty), &[a, b]) => op.apply(ty, a, b),
        (Op::Checked(op, ty), &[a, b]) => op.checked(ty, a, b)?,
        (Op::Overflows(op, ty), &[a, b]) => op.checked(ty, a, b).is_none().into(),
        (Op::Natural(op), &[a, b]) => op.apply(Scalar::U64, a, b),
        (Op::Float(op), &[a, b]) => op.apply(to, a, b),
        (Op::Unary(op), &[a]) => op.apply(from, to, a),
        (Op::Compare(cond), &[a, b]) => cond.apply(from, a, b).into(),
        (Op::Extract(ty, at), &[word]) => ty.extract(word, at),
        (Op::Insert(ty, at), &[word, part]) => ty.insert(word, part, at),
        _ => return None,
    })
}

pub fn fold(function: &mut Function, definitions: &Definitions, data: &Data, inst: &Inst) -> Option<Folded> {
    let (&a, &b) = (inst.args.first()?, inst.args.last()?);
    let from = function.kind(a);
    let to = inst.results.first().map_or(Kind::Int, |&result| function.kind(result));
    if let (Some(x), Some(y), 1 | 2) = (function.bits(a), function.bits(b), inst.args.len())
        && let Some(bits) = evaluate(inst.op, from, to, &[x, y][..inst.args.len()])
    {
        return Some(Folded::Value(function.constant(to, Constant::Bits(bits))));
    }
    let mut folder = Folder { function, definitions };
    match inst.op {
        Op::Int(op, _) | Op::Checked(op, _)
            if op.commutes() && folder.bits(a).is_some() && folder.bits(b).is_none() =>
        {
            instead(inst.op, &[b, a])
        }
        Op::Float(FloatOp::Add | FloatOp::Mul) | Op::Compare(Cond::Eq | Cond::Ne)
            if folder.bits(a).is_some() =>
        {
            instead(inst.op, &[b, a])
        }
        Op::Int(op, ty) => folder.int(op, ty, a, b),
        Op::Checked(op, ty) => folder
            .int(op, ty, a, b)
            .filter(|folded| matches!(folded, Folded::Value(_)) && folder.bits(b).is_some_and(|b| b <= 1)),
        Op::Compare(cond) => folder.compare(cond, a, b),
        Op::Check(_, cond) | Op::Assume(cond) => (folder.decide(cond, a, b)?).then_some(Folded::Nothing),
        Op::Select => Some(Folded::Value(if folder.bits(a)? != 0 { inst.args[1] } else { b })),
        Op::Unary(UnaryOp::Bitcast) => match definitions[a] {
            _ if from == to => Some(Folded::Value(a)),
            Some((Op::Unary(UnaryOp::Bitcast), original, _))
                if folder.function.kind(original) == to && from != Kind::F32 =>
            {
                Some(Folded::Value(original))
            }
            _ => None,
        },
        Op::Extract(ty, at) => folder.extract(ty, at, a),
        Op::Insert(ty, at) => folder.insert(ty, at, a, b),
        Op::Index(stride) => {
            let offset = folder.function.int(folder.bits(b)?.wrapping_mul(stride.into()));
            instead(Op::Int(IntOp::Add, Scalar::U64), &[a, offset])
        }
        Op::Load(Access { scalar, offset, .. })
            if let Some(Constant::Data(id)) = folder.function.constant_of(a) =>
        {
            let bytes = data[id].get(offset.try_into().ok()?..)?.get(..scalar.bytes() as usize)?;
            let bits = scalar.wrap(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
            Some(Folded::Value(function.constant(to, Constant::Bits(bits))))
        }
        Op::Load(access) => {
            folder.address(access, a).and_then(|(access, base)| instead(Op::Load(access), &[base]))
        }
        Op::Store(access) => {
            folder.address(access, a).and_then(|(access, base)| instead(Op::Store(access), &[base, b]))
        }
        Op::CallIndirect => match function.constant_of(a)? {
            Constant::Func(callee) => instead(Op::Call(callee), &inst.args[1..]),
            _ => None,
        },
        _ => None,
    }
}

fn instead(op: Op, args: &[Value]) -> Option<Folded> {
    Some(Folded::Inst(op, Values::from(args)))
}

struct Folder<'a> {
    function: &'a mut Function,
    definitions: &'a Definitions,
}

impl Folder<'_> {
    fn bits(&self, value: Value) -> Option<u64> {
        self.function.bits(value)
    }

    fn constant(&mut self, bits: u64) -> Option<Folded> {
        Some(Folded::Value(self.function.int(bits)))
    }

    fn with_constant(&mut self, op: Op, a: Value, bits: u64) -> Option<Folded> {
        instead(op, &[a, self.function.int(bits)])
    }

    /// The value and the constant whose 64-bit sum or product this is.
    fn split(&self, wanted: IntOp, value: Value) -> Option<(Value, u64)> {
        match self.definitions[value]? {
            (Op::Int(op, ty), a, b) if op == wanted && ty.bytes() == 8 => Some((a, self.bits(b)?)),
            _ => None,
        }
    }

    fn int(&mut self, op: IntOp, ty: Scalar, a: Value, b: Value) -> Option<Folded> {
        use IntOp::*;
        let Some(k) = self.bits(b) else {
            let (index, stride) = self.split(Mul, b).filter(|_| (op, ty) == (Add, Scalar::U64))?;
            return instead(Op::Index(stride.try_into().ok()?), &[a, index]);
        };
        match (op, k) {
            (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => Some(Folded::Value(a)),
            (Mul | And, 0) | (Rem, 1) => self.constant(0),
            (And, _) if k == ty.wrap(u64::MAX) => Some(Folded::Value(a)),
            (Div, _) if !ty.is_signed() && k.is_power_of_two() => {
                self.with_constant(Op::Int(Shr, ty), a, k.ilog2().into())
            }
            (Rem, _) if !ty.is_signed() && k.is_power_of_two() => {
                self.with_constant(Op::Int(And, ty), a, k - 1)
            }
            (Xor, 1) => self.negation(a),
            (Add, _) if ty.bytes() == 8 => match self.function.constant_of(a) {
                Some(Constant::Slot(slot, at)) => {
                    let at =
                        at.checked_add(k.try_into().ok()?).filter(|&at| at <= self.function.slots[slot])?;
                    Some(Folded::Value(self.function.constant(Kind::Int, Constant::Slot(slot, at))))
                }
                _ => {
                    let (base, earlier) = self.split(Add, a)?;
                    self.with_constant(Op::Int(Add, ty), base, earlier.wrapping_add(k))
                }
            },
            _ => None,
        }
    }

    fn negation(&self, test: Value) -> Option<Folded> {
        let (Op::Compare(cond), a, b) = self.definitions[test]? else { return None };
        instead(Op::Compare(cond.opposite()?), &[b, a])
    }

    fn decide(&self, cond: Cond, a: Value, b: Value) -> Option<bool> {
        let is_address = matches!(self.function.constant_of(a), Some(Constant::Slot(..) | Constant::Data(_)));
        match (self.bits(a), cond, self.bits(b)) {
            (Some(x), _, Some(y)) => Some(cond.apply(self.function.kind(a), x, y)),
            _ if a == b && !cond.is_on_floats() => Some(cond.apply(Kind::Int, 0, 0)),
            (_, Cond::Eq | Cond::Ne, Some(0)) if is_address => Some(cond == Cond::Ne),
            _ => None,
        }
    }

    fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Option<Folded> {
        if let Some(holds) = self.decide(cond, a, b) {
            return self.constant(holds.into());
        }
        let (Op::Compare(_) | Op::Overflows(..), ..) = self.definitions[a]? else { return None };
        match (cond, self.bits(b)?) {
            (Cond::Ne, 0) | (Cond::Eq, 1) => Some(Folded::Value(a)),
            (Cond::Eq, 0) | (Cond::Ne, 1) => self.negation(a),
            _ => None,
        }
    }

    /// Whether the operation that made a value leaves it within an integer type.
    fn fits(&self, value: Value, ty: Scalar) -> bool {
        let (least, most) = match self.definitions[value].map(|definition| definition.0) {
            Some(Op::Compare(_) | Op::Overflows(..)) => (0, 1),
            Some(Op::Int(_, made) | Op::Checked(_, made) | Op::Extract(made, _)) => made.bounds(),
            Some(Op::Load(access)) => access.scalar.bounds(),
            _ => return false,
        };
        ty.bounds().0 <= least && most <= ty.bounds().1
    }

    fn extract(&mut self, ty: Scalar, at: u8, word: Value) -> Option<Folded> {
        if at == 0 && (ty.bytes() == 8 || self.fits(word, ty)) {
            return Some(Folded::Value(word));
        }
        let within = |other: Scalar, start: u8| ty.mask(at) & !other.mask(start) == 0;
        match self.definitions[word]? {
            (Op::Insert(put, start), _, part) if within(put, start) => {
                instead(Op::Extract(ty, at - start), &[part])
            }
            (Op::Insert(put, start), rest, _) if ty.mask(at) & put.mask(start) == 0 => {
                instead(Op::Extract(ty, at), &[rest])
            }
            (Op::Extract(outer, start), whole, _) if within(outer, 0) => {
                instead(Op::Extract(ty, start + at), &[whole])
            }
            _ => None,
        }
    }

    fn insert(&mut self, ty: Scalar, at: u8, word: Value, part: Value) -> Option<Folded> {
        let unsigned = Scalar::unsigned(ty.bytes());
        if at == 0 && (self.bits(word) == Some(0) || self.fits(word, unsigned)) {
            return instead(Op::Extract(unsigned, 0), &[part]);
        }
        match (self.definitions[word], self.definitions[part]) {
            (Some((Op::Insert(put, start), rest, _)), _) if put.mask(start) & !ty.mask(at) == 0 => {
                instead(Op::Insert(ty, at), &[rest, part])
            }
            (_, Some((Op::Extract(taken, start), whole, _)))
                if whole == word && taken.mask(start) == ty.mask(at) =>
            {
                Some(Folded::Value(word))
            }
            _ => None,
        }
    }

    /// Moves a constant offset from the address into the access.
    fn address(&mut self, access: Access, address: Value) -> Option<(Access, Value)> {
        let (base, more) = match self.function.constant_of(address) {
            Some(Constant::Slot(slot, at)) if at != 0 => {
                (self.function.constant(Kind::Int, Constant::Slot(slot, 0)), at.into())
            }
            _ => self.split(IntOp::Add, address)?,
        };
        Some((Access { offset: access.offset.checked_add((more as i64).try_into().ok()?)?, ..access }, base))
    }
}
