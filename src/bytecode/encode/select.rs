//! Chooses the instructions for each operation.

use super::Encoder;
use crate::bytecode::ir::{Access, Cond, Constant, FloatOp, Inst, IntOp, Kind, Op, Scalar, Value};
use crate::bytecode::isa::{DIRECT_ARGS, Instr, Reg, Regs};

impl Encoder<'_> {
    pub(super) fn take_parameters(&mut self) {
        for (index, &param) in (0..).zip(self.function.params()).skip(DIRECT_ARGS) {
            self.emit(Instr::Parameter { index, dst: self.layout.regs[param] });
        }
    }

    pub(super) fn inst(&mut self, inst: &Inst) {
        let function = self.function;
        let dst = inst.results.first().map_or(Reg::default(), |&result| self.layout.regs[result]);
        let kind = |values: &[Value]| function.kind(values[0]);
        let instr = match inst.op {
            Op::Call(_) | Op::CallIndirect | Op::Builtin(_) => return self.call(inst),
            Op::Assume(_) => return,
            Op::Load(access) => self.load(access, dst, inst.args[0]),
            Op::Store(access) => return self.store(access, inst.args[0], inst.args[1]),
            op => self.with_immediate(inst, dst).unwrap_or_else(|| {
                let [a, b, c, _] = self.regs(&inst.args);
                match op {
                    Op::Int(op, ty) => int(op, ty, dst, a, b),
                    Op::Natural(op) => int(op, Scalar::U64, dst, a, b),
                    Op::Checked(op, ty) => checked(op, ty, dst, a, b),
                    Op::Overflows(op, ty) => Instr::Overflows { op, ty, dst, a, b },
                    Op::Float(op) => float(op, kind(&inst.args), dst, a, b),
                    Op::Unary(op) => {
                        Instr::Unary { op, from: kind(&inst.args), to: kind(&inst.results), dst, a }
                    }
                    Op::Compare(cond) => Instr::Compare { cond, kind: kind(&inst.args), dst, a, b },
                    Op::Check(_, Cond::Below) => Instr::CheckBelow { a, b },
                    Op::Check(_, cond) => Instr::Check { cond, kind: kind(&inst.args), a, b },
                    Op::Select => Instr::Select { dst, test: a, a: b, b: c },
                    Op::Extract(ty, at) => Instr::Extract { ty, at, dst, word: a },
                    Op::Insert(ty, at) => Instr::Insert { ty, at, dst, word: a, part: b },
                    Op::Index(stride) => Instr::Index { dst, base: a, index: b, stride },
                    Op::Copy => Instr::Copy { to: a, from: b, bytes: c },
                    Op::Alloc => Instr::Alloc { dst, bytes: a },
                    Op::Free => Instr::Free { block: a, bytes: b },
                    Op::Poll => Instr::Poll,
                    Op::Assume(_)
                    | Op::Load(_)
                    | Op::Store(_)
                    | Op::Call(_)
                    | Op::CallIndirect
                    | Op::Builtin(_) => {
                        unreachable!("chosen above")
                    }
                }
            }),
        };
        self.emit(instr);
    }

    /// Registers for the first few values.
    pub(super) fn regs(&mut self, values: &[Value]) -> Regs {
        std::array::from_fn(|at| values.get(at).map_or(Reg::default(), |&value| self.reg(value, at)))
    }

    /// The form that holds its second operand, if there is one.
    fn with_immediate(&self, inst: &Inst, dst: Reg) -> Option<Instr> {
        use {IntOp::*, Scalar::I64, Scalar::U8, Scalar::U64};
        let (&first, imm) = (inst.args.first()?, self.function.bits(*inst.args.get(1)?)?);
        let a = self.function.constant_of(first).is_none().then(|| self.layout.regs[first])?;
        Some(match inst.op {
            Op::Int(Add, I64 | U64) => Instr::AddImm { dst, a, imm },
            Op::Int(Sub, I64 | U64) => Instr::AddImm { dst, a, imm: imm.wrapping_neg() },
            Op::Int(Mul, I64 | U64) => Instr::MulImm { dst, a, imm },
            Op::Int(Shl, I64 | U64) => Instr::MulImm { dst, a, imm: Shl.apply(U64, 1, imm) },
            Op::Int(Rem, U64) | Op::Natural(Rem) => Instr::RemImm { dst, a, imm },
            Op::Int(And, _) => Instr::AndImm { dst, a, imm },
            Op::Int(Shr, U8 | U64) => Instr::ShrImm { dst, a, imm },
            Op::Int(op, ty) => Instr::IntImm { op, ty, dst, a, imm },
            Op::Natural(op) => Instr::IntImm { op, ty: U64, dst, a, imm },
            Op::Checked(Add, I64) => Instr::AddI64Imm { dst, a, imm },
            Op::Checked(Add, U64) => Instr::AddU64Imm { dst, a, imm },
            Op::Checked(Sub, I64) => Instr::SubI64Imm { dst, a, imm },
            Op::Checked(Sub, U64) => Instr::SubU64Imm { dst, a, imm },
            Op::Checked(Mul, I64) => Instr::MulI64Imm { dst, a, imm },
            Op::Checked(Mul, U64) => Instr::MulU64Imm { dst, a, imm },
            Op::Float(FloatOp::Mul) if self.function.kind(first) == Kind::F64 => {
                Instr::MulF64Imm { dst, a, imm }
            }
            _ => return None,
        })
    }

    /// The register that is this word of a slot, if it is a whole word and near enough.
    fn as_register(&self, access: Access, address: Value) -> Option<Reg> {
        let Constant::Slot(slot, at) = self.function.constant_of(address)? else { return None };
        let offset = self.layout.slot_offset(slot, at).checked_add_signed(access.offset)?;
        (access.scalar.bytes() == 8 && offset.is_multiple_of(8))
            .then_some(Reg((offset / 8).try_into().ok()?))
    }

    fn load(&mut self, access: Access, dst: Reg, address: Value) -> Instr {
        if let Some(src) = self.as_register(access, address) {
            return Instr::Move { dst, src };
        }
        let (base, offset) = (self.reg(address, 0), access.offset);
        match access.scalar {
            Scalar::I64 | Scalar::U64 | Scalar::F64 => Instr::Load64 { dst, base, offset },
            Scalar::U8 => Instr::Load8 { dst, base, offset },
            ty => Instr::Load { ty, dst, base, offset },
        }
    }

    fn store(&mut self, access: Access, address: Value, value: Value) {
        if let Some(dst) = self.as_register(access, address) {
            return self.put(dst, value);
        }
        if let (8, Some(imm)) = (access.scalar.bytes(), self.function.bits(value)) {
            let base = self.reg(address, 0);
            return self.emit(Instr::Store64Imm { imm, base, offset: access.offset });
        }
        let ([base, src, ..], offset) = (self.regs(&[address, value]), access.offset);
        self.emit(match access.scalar {
            ty if ty.bytes() == 8 => Instr::Store64 { src, base, offset },
            ty if ty.bytes() == 1 => Instr::Store8 { src, base, offset },
            ty => Instr::Store { ty, src, base, offset },
        });
    }

    fn call(&mut self, inst: &Inst) {
        let (count, words) = (inst.results.len() as u8, self.layout.words);
        let dst = self.regs(&inst.results);
        let args = &inst.args[usize::from(inst.op == Op::CallIndirect)..];
        for (index, &arg) in args.iter().enumerate().skip(DIRECT_ARGS) {
            if let Op::Builtin(_) = inst.op {
                self.put(words.plus(index), arg);
            } else {
                let src = self.reg(arg, 0);
                self.emit(Instr::Argument { index: index as u8, src });
            }
        }
        let args = self.regs(args);
        let results = Instr::Results { count, dst };
        self.code.extend(
            match (inst.op, inst.args.first().and_then(|&callee| self.function.constant_of(callee))) {
                (Op::Builtin(builtin), _) => {
                    [Instr::Builtin { builtin, words, args }, Instr::BuiltinResults { count, words, dst }]
                }
                (Op::Call(function), _) | (_, Some(Constant::Func(function))) => {
                    [Instr::Call { function, args }, results]
                }
                _ => [Instr::CallIndirect { function: self.layout.regs[inst.args[0]], args }, results],
            },
        );
    }
}

fn int(op: IntOp, ty: Scalar, dst: Reg, a: Reg, b: Reg) -> Instr {
    match (op, ty.bytes()) {
        (IntOp::Add, 8) => Instr::Add { dst, a, b },
        (IntOp::Sub, 8) => Instr::Sub { dst, a, b },
        (IntOp::Xor, _) => Instr::Xor { dst, a, b },
        (IntOp::Mul, 8) => Instr::Mul { dst, a, b },
        _ => Instr::Int { op, ty, dst, a, b },
    }
}

fn checked(op: IntOp, ty: Scalar, dst: Reg, a: Reg, b: Reg) -> Instr {
    match (op, ty) {
        (IntOp::Add, Scalar::I64) => Instr::AddI64 { dst, a, b },
        (IntOp::Add, Scalar::U64) => Instr::AddU64 { dst, a, b },
        (IntOp::Sub, Scalar::I64) => Instr::SubI64 { dst, a, b },
        (IntOp::Sub, Scalar::U64) => Instr::SubU64 { dst, a, b },
        (IntOp::Mul, Scalar::I64) => Instr::MulI64 { dst, a, b },
        (IntOp::Mul, Scalar::U64) => Instr::MulU64 { dst, a, b },
        _ => Instr::Checked { op, ty, dst, a, b },
    }
}

fn float(op: FloatOp, kind: Kind, dst: Reg, a: Reg, b: Reg) -> Instr {
    match (op, kind) {
        (FloatOp::Add, Kind::F64) => Instr::AddF64 { dst, a, b },
        (FloatOp::Sub, Kind::F64) => Instr::SubF64 { dst, a, b },
        (FloatOp::Mul, Kind::F64) => Instr::MulF64 { dst, a, b },
        (FloatOp::Div, Kind::F64) => Instr::DivF64 { dst, a, b },
        _ => Instr::Float { op, kind, dst, a, b },
    }
}

/// One instruction that does all that these two do in turn. Only the first may be able to stop.
pub(super) fn fuse(first: Instr, second: Instr) -> Option<Instr> {
    use Instr::*;
    Some(match (first, second) {
        (CheckBelow { a, b: len }, Index { dst, base, index, stride }) if a == index => {
            Element { dst, base, index, len, stride }
        }
        (Element { dst: address, base, index, len, stride: 8 }, Load64 { dst, base: from, offset: 0 })
            if from == address =>
        {
            LoadElement { dst, address, base, index, len }
        }
        (Index { dst: address, base, index, stride: 8 }, Load64 { dst, base: from, offset: 0 })
            if from == address =>
        {
            LoadIndexed { dst, address, base, index }
        }
        (MulF64 { dst: product, a, b }, AddF64 { dst, a: x, b: y }) if (x == product) != (y == product) => {
            MulAddF64 { product, dst, a, b, c: if x == product { y } else { x } }
        }
        _ => return None,
    })
}
