//! Operators and casts on scalars, with the checks that the card's §4 asks for.

use super::value::{Datum, Writer};
use crate::bytecode::ir::{Cond, Constant, Fault, FloatOp, IntOp, Kind, Op, Scalar, UnaryOp, Value};
use crate::front::types::Ty;
use crate::front::types::tree::BinaryOp;

/// The condition for a comparison, and whether it takes its operands the other way round.
fn condition(op: BinaryOp, scalar: Scalar) -> Option<(Cond, bool)> {
    let [eq, ne, lt, le] = match scalar.kind() {
        Kind::Int if scalar.is_signed() => [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Le],
        Kind::Int => [Cond::Eq, Cond::Ne, Cond::Below, Cond::BelowEq],
        _ => [Cond::FloatEq, Cond::FloatNe, Cond::FloatLt, Cond::FloatLe],
    };
    Some(match op {
        BinaryOp::Eq => (eq, false),
        BinaryOp::Ne => (ne, false),
        BinaryOp::Lt => (lt, false),
        BinaryOp::Le => (le, false),
        BinaryOp::Gt => (lt, true),
        BinaryOp::Ge => (le, true),
        _ => return None,
    })
}

impl Writer<'_, '_> {
    pub fn binary(&mut self, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        let scalar = self.scalar(left.ty);
        let (a, b) = (self.word(left), self.word(right));
        if let Some((cond, swapped)) = condition(op, scalar) {
            let holds = if swapped { self.test(cond, b, a) } else { self.test(cond, a, b) };
            return Datum::values(Ty::BOOL, &[holds]);
        }
        let value = match scalar.kind() {
            Kind::Int => self.on_integers(op, scalar, a, b),
            kind => self.on_floats(op, kind, a, b),
        };
        Datum::values(left.ty, &[value])
    }

    fn on_integers(&mut self, op: BinaryOp, scalar: Scalar, a: Value, b: Value) -> Value {
        let op = match op {
            BinaryOp::Add => Op::Checked(IntOp::Add, scalar),
            BinaryOp::Sub => Op::Checked(IntOp::Sub, scalar),
            BinaryOp::Mul => Op::Checked(IntOp::Mul, scalar),
            BinaryOp::WrappingAdd => Op::Int(IntOp::Add, scalar),
            BinaryOp::WrappingSub => Op::Int(IntOp::Sub, scalar),
            BinaryOp::WrappingMul => Op::Int(IntOp::Mul, scalar),
            BinaryOp::BitAnd => Op::Int(IntOp::And, scalar),
            BinaryOp::BitOr => Op::Int(IntOp::Or, scalar),
            BinaryOp::BitXor => Op::Int(IntOp::Xor, scalar),
            BinaryOp::Div | BinaryOp::Rem => {
                self.check_division(scalar, a, b);
                Op::Int(if op == BinaryOp::Div { IntOp::Div } else { IntOp::Rem }, scalar)
            }
            BinaryOp::Shl | BinaryOp::Shr => {
                let width = self.ir.int((8 * scalar.bytes()).into());
                self.ir.check(Fault::Shift, Cond::Below, b, width);
                Op::Int(if op == BinaryOp::Shl { IntOp::Shl } else { IntOp::Shr }, scalar)
            }
            _ => unreachable!("`&&` and `||` are control flow"),
        };
        self.ir.value(op, &[a, b], Kind::Int)
    }

    fn check_division(&mut self, scalar: Scalar, a: Value, b: Value) {
        let zero = self.ir.int(0);
        self.ir.check(Fault::DivisionByZero, Cond::Ne, b, zero);
        if scalar.is_signed() && self.ir.function().bits(b).is_none_or(|bits| bits == u64::MAX) {
            let (least, minus_one) = (self.ir.int(scalar.bounds().0 as u64), self.ir.int(u64::MAX));
            let (a, b) = (self.ir.compare(Cond::Eq, a, least), self.ir.compare(Cond::Eq, b, minus_one));
            let both = self.ir.int_op(IntOp::And, Scalar::U8, a, b);
            self.ir.check(Fault::Overflow, Cond::Eq, both, zero);
        }
    }

    fn on_floats(&mut self, op: BinaryOp, kind: Kind, a: Value, b: Value) -> Value {
        let op = match op {
            BinaryOp::Add => FloatOp::Add,
            BinaryOp::Sub => FloatOp::Sub,
            BinaryOp::Mul => FloatOp::Mul,
            BinaryOp::Div => FloatOp::Div,
            // A remainder is exact, so it is the same at either width.
            _ => {
                let wide = [a, b].map(|value| Datum::values(Ty::F64, &[self.resize(value, Kind::F64)]));
                let remainder = self.call_builtin("float_rem", &wide, Ty::F64);
                let remainder = self.word(&remainder);
                return self.resize(remainder, kind);
            }
        };
        self.ir.value(Op::Float(op), &[a, b], kind)
    }

    fn resize(&mut self, float: Value, kind: Kind) -> Value {
        if self.ir.function().kind(float) == kind {
            float
        } else {
            self.ir.value(Op::Unary(UnaryOp::Resize), &[float], kind)
        }
    }

    pub fn negate(&mut self, operand: &Datum) -> Datum {
        let kind = self.scalar(operand.ty).kind();
        if kind == Kind::Int {
            let zero = self.number(operand.ty, 0);
            return self.binary(BinaryOp::Sub, &zero, operand);
        }
        let value = self.word(operand);
        Datum::values(operand.ty, &[self.ir.value(Op::Unary(UnaryOp::Negate), &[value], kind)])
    }

    pub fn not(&mut self, operand: &Datum) -> Datum {
        let (op, bits) = match operand.ty {
            Ty::BOOL => (BinaryOp::Eq, 0),
            ty => (BinaryOp::BitXor, self.scalar(ty).wrap(u64::MAX)),
        };
        let other = self.number(operand.ty, bits);
        self.binary(op, operand, &other)
    }

    pub fn cast(&mut self, operand: &Datum, ty: Ty, wrapping: bool) -> Datum {
        let (from, to) = (self.scalar(operand.ty), self.scalar(ty));
        let value = self.word(operand);
        let value = match (from.kind(), to.kind()) {
            (Kind::Int, Kind::Int) => self.between_integers(value, from, to, wrapping),
            (Kind::Int, kind) => {
                let op = if from == Scalar::U64 { UnaryOp::FromUnsigned } else { UnaryOp::FromSigned };
                self.ir.value(Op::Unary(op), &[value], kind)
            }
            (_, Kind::Int) => self.float_to_integer(value, to),
            (_, kind) => self.resize(value, kind),
        };
        Datum::values(ty, &[value])
    }

    fn between_integers(&mut self, value: Value, from: Scalar, to: Scalar, wrapping: bool) -> Value {
        let (least, most) = to.bounds();
        let (too_low, too_high) = (from.bounds().0 < least, from.bounds().1 > most);
        if wrapping {
            let narrows = to.bytes() < 8 && (too_low || too_high);
            return if narrows { self.ir.value(Op::Extract(to, 0), &[value], Kind::Int) } else { value };
        }
        let (least, most) = (self.ir.int(least as u64), self.ir.int(most as u64));
        // As an unsigned word a negative number is too high, so one check does for both ends.
        let both_signed = from.is_signed() && to.is_signed();
        if too_low && (both_signed || !too_high) {
            self.ir.check(Fault::Cast, Cond::Le, least, value);
        }
        if too_high {
            self.ir.check(Fault::Cast, if both_signed { Cond::Le } else { Cond::BelowEq }, value, most);
        }
        value
    }

    fn float_to_integer(&mut self, value: Value, to: Scalar) -> Value {
        let value = self.resize(value, Kind::F64);
        let (least, most) = to.bounds();
        // One below `i64::MIN` is no float, and rounds back to it.
        let above = if to == Scalar::I64 { Cond::FloatLe } else { Cond::FloatLt };
        let [below, beyond] = [least - 1, most + 1]
            .map(|bound| self.ir.constant(Kind::F64, Constant::Bits((bound as f64).to_bits())));
        self.ir.check(Fault::Cast, above, below, value);
        self.ir.check(Fault::Cast, Cond::FloatLt, value, beyond);
        let op = if to == Scalar::U64 { UnaryOp::ToUnsigned } else { UnaryOp::ToSigned };
        self.ir.value(Op::Unary(op), &[value], Kind::Int)
    }
}
