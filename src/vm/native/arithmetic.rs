//! Cranelift's instructions for the operations that touch neither the frame nor the `Cx`.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value};
use cranelift_frontend::FunctionBuilder;

use super::compiler::PROVED;
use crate::bytecode::ir::{Access, Cond, FloatOp, IntOp, Kind, Scalar, UnaryOp};

pub fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::Int => I64,
        Kind::F32 => F32,
        Kind::F64 => F64,
    }
}

pub fn narrow_type(ty: Scalar) -> Type {
    Type::int_with_byte_size(ty.bytes() as u16).expect("a scalar has 1, 2, 4 or 8 bytes")
}

fn extend(b: &mut FunctionBuilder, ty: Scalar, narrow: Value) -> Value {
    if ty.is_signed() { b.ins().sextend(I64, narrow) } else { b.ins().uextend(I64, narrow) }
}

fn wrap(b: &mut FunctionBuilder, ty: Scalar, word: Value) -> Value {
    if ty.bytes() == 8 {
        return word;
    }
    let narrow = b.ins().ireduce(narrow_type(ty), word);
    extend(b, ty, narrow)
}

/// The same bits as another type.
pub fn cast(b: &mut FunctionBuilder, value: Value, to: Type) -> Value {
    match (b.func.dfg.value_type(value), to) {
        (from, _) if from == to => value,
        (F32, _) => {
            let bits = b.ins().bitcast(I32, MemFlagsData::new(), value);
            b.ins().uextend(I64, bits)
        }
        (_, F32) => {
            let bits = b.ins().ireduce(I32, value);
            b.ins().bitcast(F32, MemFlagsData::new(), bits)
        }
        _ => b.ins().bitcast(to, MemFlagsData::new(), value),
    }
}

pub fn int(b: &mut FunctionBuilder, op: IntOp, ty: Scalar, x: Value, y: Value) -> Value {
    // On 32 bits, x86-64 and ARM wrap an unsigned result for nothing.
    let is_narrow = ty == Scalar::U32 && op != IntOp::MulHigh || op == IntOp::Rotate && ty.bytes() < 8;
    if is_narrow {
        let (x, y) = (b.ins().ireduce(narrow_type(ty), x), b.ins().ireduce(narrow_type(ty), y));
        let narrow = int(b, op, Scalar::U64, x, y);
        return extend(b, ty, narrow);
    }
    let ins = b.ins();
    let word = match op {
        IntOp::Add => ins.iadd(x, y),
        IntOp::Sub => ins.isub(x, y),
        IntOp::Mul => ins.imul(x, y),
        IntOp::Shl => ins.ishl(x, y),
        // The rest cannot leave their type.
        IntOp::Div if ty.is_signed() => return ins.sdiv(x, y),
        IntOp::Div => return ins.udiv(x, y),
        IntOp::Rem if ty.is_signed() => return ins.srem(x, y),
        IntOp::Rem => return ins.urem(x, y),
        IntOp::And => return ins.band(x, y),
        IntOp::Or => return ins.bor(x, y),
        IntOp::Xor => return ins.bxor(x, y),
        IntOp::Shr if ty.is_signed() => return ins.sshr(x, y),
        IntOp::Shr => return ins.ushr(x, y),
        IntOp::Rotate => return ins.rotl(x, y),
        IntOp::MulHigh => return ins.umulhi(x, y),
    };
    wrap(b, ty, word)
}

/// With a bit to spare, the rounded-up reciprocal fits a word, and the quotient needs no correction.
pub fn divide_natural(b: &mut FunctionBuilder, op: IntOp, x: Value, divisor: u64) -> Value {
    let shift = divisor.ilog2();
    let reciprocal = b.ins().iconst(I64, (1u128 << (64 + shift)).div_ceil(divisor.into()) as i64);
    let high = b.ins().umulhi(x, reciprocal);
    let quotient = b.ins().ushr_imm_u(high, i64::from(shift));
    if op == IntOp::Div {
        return quotient;
    }
    let multiple = b.ins().imul_imm_u(quotient, divisor as i64);
    b.ins().isub(x, multiple)
}

/// The result of `Add`, `Sub` or `Mul` if it fits, and whether it does not. `known` is `y`, if constant.
pub fn overflowing(
    b: &mut FunctionBuilder,
    op: IntOp,
    ty: Scalar,
    x: Value,
    y: Value,
    known: Option<u64>,
) -> (Value, Value) {
    let result = int(b, op, Scalar::U64, x, y);
    let overflowed = match (op, ty, known) {
        (IntOp::Add, Scalar::U64, _) => return b.ins().uadd_overflow(x, y),
        (IntOp::Sub, Scalar::U64, _) => return b.ins().usub_overflow(x, y),
        (IntOp::Add, Scalar::I64, _) => return b.ins().sadd_overflow(x, y),
        (IntOp::Sub, Scalar::I64, _) => return b.ins().ssub_overflow(x, y),
        // A test of the operand leaves the product free to be a shift.
        (IntOp::Mul, Scalar::U64, Some(k @ 1..)) => {
            b.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, x, (u64::MAX / k) as i64)
        }
        (IntOp::Mul, Scalar::I64, Some(k)) if k as i64 > 1 => {
            let (least, most) = (i64::MIN / k as i64, i64::MAX / k as i64);
            let above_least = b.ins().iadd_imm_s(x, -least);
            b.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, above_least, most - least)
        }
        (_, Scalar::I64, _) => return b.ins().smul_overflow(x, y),
        (_, Scalar::U64, _) => return b.ins().umul_overflow(x, y),
        _ => {
            let wrapped = wrap(b, ty, result);
            b.ins().icmp(IntCC::NotEqual, wrapped, result)
        }
    };
    (result, overflowed)
}

pub fn float(b: &mut FunctionBuilder, op: FloatOp, x: Value, y: Value) -> Value {
    match op {
        FloatOp::Add => b.ins().fadd(x, y),
        FloatOp::Sub => b.ins().fsub(x, y),
        FloatOp::Mul => b.ins().fmul(x, y),
        FloatOp::Div => b.ins().fdiv(x, y),
    }
}

pub fn unary(b: &mut FunctionBuilder, op: UnaryOp, to: Type, x: Value) -> Value {
    match op {
        UnaryOp::CountOnes => b.ins().popcnt(x),
        UnaryOp::LeadingZeros => b.ins().clz(x),
        UnaryOp::TrailingZeros => b.ins().ctz(x),
        UnaryOp::SwapBytes => b.ins().bswap(x),
        UnaryOp::Negate => b.ins().fneg(x),
        UnaryOp::Abs => b.ins().fabs(x),
        UnaryOp::Sqrt => b.ins().sqrt(x),
        UnaryOp::Floor => b.ins().floor(x),
        UnaryOp::Ceil => b.ins().ceil(x),
        UnaryOp::Truncate => b.ins().trunc(x),
        UnaryOp::FromSigned => b.ins().fcvt_from_sint(to, x),
        UnaryOp::FromUnsigned => b.ins().fcvt_from_uint(to, x),
        UnaryOp::ToSigned => b.ins().fcvt_to_sint_sat(to, x),
        UnaryOp::ToUnsigned => b.ins().fcvt_to_uint_sat(to, x),
        UnaryOp::Resize if b.func.dfg.value_type(x) == to => x,
        UnaryOp::Resize if to == F64 => b.ins().fpromote(to, x),
        UnaryOp::Resize => b.ins().fdemote(to, x),
        UnaryOp::Bitcast => cast(b, x, to),
    }
}

/// A byte that is 1 if the comparison gives `when`.
pub fn compare(b: &mut FunctionBuilder, cond: Cond, when: bool, x: Value, y: Value) -> Value {
    fn as_asked<C: CondCode>(code: C, when: bool) -> C {
        if when { code } else { code.complement() }
    }
    match cond {
        Cond::Eq => b.ins().icmp(as_asked(IntCC::Equal, when), x, y),
        Cond::Ne => b.ins().icmp(as_asked(IntCC::NotEqual, when), x, y),
        Cond::Lt => b.ins().icmp(as_asked(IntCC::SignedLessThan, when), x, y),
        Cond::Le => b.ins().icmp(as_asked(IntCC::SignedLessThanOrEqual, when), x, y),
        Cond::Below => b.ins().icmp(as_asked(IntCC::UnsignedLessThan, when), x, y),
        Cond::BelowEq => b.ins().icmp(as_asked(IntCC::UnsignedLessThanOrEqual, when), x, y),
        Cond::FloatEq => b.ins().fcmp(as_asked(FloatCC::Equal, when), x, y),
        Cond::FloatNe => b.ins().fcmp(as_asked(FloatCC::NotEqual, when), x, y),
        Cond::FloatLt => b.ins().fcmp(as_asked(FloatCC::LessThan, when), x, y),
        Cond::FloatLe => b.ins().fcmp(as_asked(FloatCC::LessThanOrEqual, when), x, y),
    }
}

pub fn extract(b: &mut FunctionBuilder, ty: Scalar, at: u8, word: Value) -> Value {
    let shifted = b.ins().ushr_imm_u(word, 8 * i64::from(at));
    wrap(b, ty, shifted)
}

pub fn insert(b: &mut FunctionBuilder, ty: Scalar, at: u8, word: Value, part: Value) -> Value {
    let rest = b.ins().band_imm_u(word, !ty.mask(at) as i64);
    let bits = wrap(b, Scalar::unsigned(ty.bytes()), part);
    let shifted = b.ins().ishl_imm_u(bits, 8 * i64::from(at));
    b.ins().bor(rest, shifted)
}

pub fn load(b: &mut FunctionBuilder, Access { scalar, offset, .. }: Access, address: Value) -> Value {
    if scalar == scalar.kind().scalar() || scalar == Scalar::I64 {
        return b.ins().load(type_of(scalar.kind()), PROVED, address, offset);
    }
    let narrow = b.ins().load(narrow_type(scalar), PROVED, address, offset);
    extend(b, scalar, narrow)
}

pub fn store(
    b: &mut FunctionBuilder,
    Access { scalar, offset, .. }: Access,
    address: Value,
    mut value: Value,
) {
    if scalar.kind() == Kind::Int && scalar.bytes() < 8 {
        value = b.ins().ireduce(narrow_type(scalar), value);
    }
    b.ins().store(PROVED, value, address, offset);
}
