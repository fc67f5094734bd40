//! The operations of the IR, and what the arithmetic ones compute.
//!
//! Constant folding and the interpreter both use the `apply` functions here, so they cannot disagree.

use super::{ExternId, FuncId};

/// Which kind of machine register holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    F32,
    F64,
}

/// A number as it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `(a, b)`: integer arithmetic, wrapped to the type.
    Int(IntOp, Scalar),
    /// `(a, b)`: `Add`, `Sub` or `Mul` that traps on overflow.
    Checked(IntOp, Scalar),
    /// `(a, b)`: whether `Add`, `Sub` or `Mul` overflows.
    Overflows(IntOp, Scalar),
    /// `(a, b)`: `Div` or `Rem` of words below 2^63, where `b` is a constant and no power of two.
    Natural(IntOp),
    /// `(a, b)`: arithmetic on two floats of the result's kind.
    Float(FloatOp),
    Unary(UnaryOp),
    /// `(a, b)`: 1 if the condition holds, else 0.
    Compare(Cond),
    /// `(a, b)`: traps unless the condition holds.
    Check(Fault, Cond),
    /// `(a, b)`: the condition is known to hold. It informs the optimiser, and makes no code.
    Assume(Cond),
    /// `(condition, a, b)`: `a` if the condition is 1, else `b`.
    Select,
    /// `(word)`: the integer that lies this many bytes into the word. At 0, it wraps to the type.
    Extract(Scalar, u8),
    /// `(word, part)`: the word with the integer that lies this many bytes into it replaced.
    Insert(Scalar, u8),
    /// `(base, index)`: the address `base + index * stride`.
    Index(u32),
    /// `(address)`
    Load(Access),
    /// `(address, value)`
    Store(Access),
    /// `(to, from, bytes)`: the ranges may overlap.
    Copy,
    /// `(bytes)`: the address of a new block on the heap. Traps if there is no room.
    Alloc,
    /// `(address, bytes)`
    Free,
    Call(FuncId),
    /// `(function, arguments…)`
    CallIndirect,
    Builtin(ExternId),
    /// Lets the thread be preempted, and raises a pending stack overflow. Every loop and every
    /// cycle of calls has one, apart from those that only free memory.
    Poll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    /// Checks before it have ruled out a divisor of 0 and `MIN / -1`.
    Div,
    /// Checked as `Div` is.
    Rem,
    And,
    Or,
    Xor,
    /// The count is below the type's width.
    Shl,
    /// The count is below the type's width. A signed type shifts its sign in.
    Shr,
    /// Rotates the type's bits to the left, by the count modulo its width.
    Rotate,
    /// The high half of an unsigned 128-bit product.
    MulHigh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Truncate,
    /// From a signed integer to a float.
    FromSigned,
    FromUnsigned,
    /// From a float to an `I64`, truncating and saturating; NaN gives 0.
    ToSigned,
    ToUnsigned,
    /// Between `F32` and `F64`.
    Resize,
    /// The same bits as another kind, to or from `Int`.
    Bitcast,
}

/// A comparison. Those on floats are false when either side is NaN, except `FloatNe`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Le,
    /// `<` on unsigned integers.
    Below,
    BelowEq,
    FloatEq,
    FloatNe,
    FloatLt,
    FloatLe,
}

/// What a failed check means. Some messages show the two values compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fault {
    Overflow,
    DivisionByZero,
    /// `(count, width)`
    Shift,
    /// An `as` whose result does not fit.
    Cast,
    /// `(index, length)`
    Index,
    /// `(start, end)`
    SliceOrder,
    /// `(end, length)`
    SliceEnd,
    CharBoundary,
    /// A `match` that ran out of arms after a guard changed what it was matching.
    NoArm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub scalar: Scalar,
    pub offset: i32,
    pub alias: Alias,
}

/// What is known of the memory that an access touches. `Plain` and `Owner` never overlap while a
/// collection is alive, so writing an element leaves the collection's pointer and length known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alias {
    Any,
    /// A place of a plain type, in the user's code or as an element of a collection.
    Plain,
    /// The pointer or length of a `Vec`, `String` or `Box`.
    Owner,
}

impl Op {
    pub fn can_stop(self) -> bool {
        matches!(self, Op::Checked(..) | Op::Check(..) | Op::Alloc) || self.can_resume()
    }

    /// Whether a thread that stops here may go on later.
    pub fn can_resume(self) -> bool {
        self.is_call() || self == Op::Poll
    }

    pub fn is_call(self) -> bool {
        matches!(self, Op::Call(_) | Op::CallIndirect | Op::Builtin(_))
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        self.can_stop() || matches!(self, Op::Store(_) | Op::Copy | Op::Free | Op::Assume(_))
    }

    /// Whether doing it again on the same operands and memory adds nothing.
    pub fn is_repeatable(self) -> bool {
        !self.has_effect() || matches!(self, Op::Checked(..) | Op::Check(..) | Op::Assume(_))
    }

    /// The fault that it raises, if it is a check.
    pub fn fault(self) -> Option<Fault> {
        match self {
            Op::Checked(..) => Some(Fault::Overflow),
            Op::Check(fault, _) => Some(fault),
            _ => None,
        }
    }
}

impl Kind {
    /// The scalar that fills a register of this kind.
    pub fn scalar(self) -> Scalar {
        match self {
            Kind::Int => Scalar::U64,
            Kind::F32 => Scalar::F32,
            Kind::F64 => Scalar::F64,
        }
    }

    #[inline(always)]
    fn read(self, bits: u64) -> f64 {
        if self == Kind::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// For `+ - * /` and `sqrt`, rounding to `f64` and then to `f32` equals rounding once.
    #[inline(always)]
    fn write(self, x: f64) -> u64 {
        if self == Kind::F32 { (x as f32).to_bits().into() } else { x.to_bits() }
    }
}

impl Scalar {
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        match self {
            Scalar::I8 | Scalar::U8 => 1,
            Scalar::I16 | Scalar::U16 => 2,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 4,
            Scalar::I64 | Scalar::U64 | Scalar::F64 => 8,
        }
    }

    #[inline(always)]
    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    pub fn kind(self) -> Kind {
        match self {
            Scalar::F32 => Kind::F32,
            Scalar::F64 => Kind::F64,
            _ => Kind::Int,
        }
    }

    /// The unsigned integer of 1, 2, 4 or 8 bytes.
    pub fn unsigned(bytes: u32) -> Scalar {
        [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][bytes.ilog2() as usize]
    }

    /// Itself, or the integer that holds a float's bits.
    pub fn as_integer(self) -> Scalar {
        if self.kind() == Kind::Int { self } else { Scalar::unsigned(self.bytes()) }
    }

    /// Keeps the low bits that the type has, and extends them to a word.
    #[inline(always)]
    pub fn wrap(self, word: u64) -> u64 {
        let spare = 64 - 8 * self.bytes();
        if self.is_signed() { ((word << spare) as i64 >> spare) as u64 } else { word << spare >> spare }
    }

    /// The number that a word of this integer type stands for.
    #[inline(always)]
    pub fn number(self, word: u64) -> i128 {
        if self.is_signed() { (word as i64).into() } else { word.into() }
    }

    /// The least and greatest numbers of this integer type.
    pub fn bounds(self) -> (i128, i128) {
        let bits = 8 * self.bytes();
        if self.is_signed() { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
    }

    #[inline(always)]
    pub fn extract(self, word: u64, at: u8) -> u64 {
        self.wrap(word >> (8 * at))
    }

    /// The bits of a word that this scalar covers when it lies `at` bytes into it.
    #[inline(always)]
    pub fn mask(self, at: u8) -> u64 {
        u64::MAX >> (64 - 8 * self.bytes()) << (8 * at)
    }

    #[inline(always)]
    pub fn insert(self, word: u64, part: u64, at: u8) -> u64 {
        word & !self.mask(at) | part << (8 * at) & self.mask(at)
    }
}

impl IntOp {
    pub fn commutes(self) -> bool {
        matches!(self, IntOp::Add | IntOp::Mul | IntOp::And | IntOp::Or | IntOp::Xor | IntOp::MulHigh)
    }

    /// The wrapped result. Operands that a check rules out give some value, and never a panic.
    #[inline(always)]
    pub fn apply(self, ty: Scalar, a: u64, b: u64) -> u64 {
        ty.wrap(match self {
            IntOp::Add => a.wrapping_add(b),
            IntOp::Sub => a.wrapping_sub(b),
            IntOp::Mul => a.wrapping_mul(b),
            IntOp::Div if ty.is_signed() => (a as i64).checked_div(b as i64).unwrap_or(0) as u64,
            IntOp::Div => a.checked_div(b).unwrap_or(0),
            IntOp::Rem if ty.is_signed() => (a as i64).checked_rem(b as i64).unwrap_or(0) as u64,
            IntOp::Rem => a.checked_rem(b).unwrap_or(0),
            IntOp::And => a & b,
            IntOp::Or => a | b,
            IntOp::Xor => a ^ b,
            IntOp::Shl => a.wrapping_shl(b as u32),
            IntOp::Shr if ty.is_signed() => (a as i64).wrapping_shr(b as u32) as u64,
            IntOp::Shr => a.wrapping_shr(b as u32),
            IntOp::Rotate => {
                let (bits, last) = (a & ty.mask(0), u64::from(8 * ty.bytes() - 1));
                bits << (b & last) | bits >> (b.wrapping_neg() & last)
            }
            IntOp::MulHigh => ((u128::from(a) * u128::from(b)) >> 64) as u64,
        })
    }

    /// The result of `Add`, `Sub` or `Mul`, if it fits the type.
    #[inline(always)]
    pub fn checked(self, ty: Scalar, a: u64, b: u64) -> Option<u64> {
        let word = match (self, ty.is_signed()) {
            (IntOp::Add, true) => (a as i64).checked_add(b as i64)? as u64,
            (IntOp::Sub, true) => (a as i64).checked_sub(b as i64)? as u64,
            (_, true) => (a as i64).checked_mul(b as i64)? as u64,
            (IntOp::Add, false) => a.checked_add(b)?,
            (IntOp::Sub, false) => a.checked_sub(b)?,
            (_, false) => a.checked_mul(b)?,
        };
        (ty.wrap(word) == word).then_some(word)
    }
}

impl FloatOp {
    #[inline(always)]
    pub fn apply(self, kind: Kind, a: u64, b: u64) -> u64 {
        let (a, b) = (kind.read(a), kind.read(b));
        kind.write(match self {
            FloatOp::Add => a + b,
            FloatOp::Sub => a - b,
            FloatOp::Mul => a * b,
            FloatOp::Div => a / b,
        })
    }
}

impl UnaryOp {
    #[inline(always)]
    pub fn apply(self, from: Kind, to: Kind, a: u64) -> u64 {
        let sign = if from == Kind::F32 { 1 << 31 } else { 1 << 63 };
        match self {
            UnaryOp::CountOnes => a.count_ones().into(),
            UnaryOp::LeadingZeros => a.leading_zeros().into(),
            UnaryOp::TrailingZeros => a.trailing_zeros().into(),
            UnaryOp::SwapBytes => a.swap_bytes(),
            UnaryOp::Negate => a ^ sign,
            UnaryOp::Abs => a & !sign,
            UnaryOp::Sqrt => to.write(from.read(a).sqrt()),
            UnaryOp::Floor => to.write(from.read(a).floor()),
            UnaryOp::Ceil => to.write(from.read(a).ceil()),
            UnaryOp::Truncate => to.write(from.read(a).trunc()),
            UnaryOp::FromSigned if to == Kind::F32 => (a as i64 as f32).to_bits().into(),
            UnaryOp::FromSigned => (a as i64 as f64).to_bits(),
            UnaryOp::FromUnsigned if to == Kind::F32 => (a as f32).to_bits().into(),
            UnaryOp::FromUnsigned => (a as f64).to_bits(),
            UnaryOp::ToSigned => from.read(a) as i64 as u64,
            UnaryOp::ToUnsigned => from.read(a) as u64,
            UnaryOp::Resize => to.write(from.read(a)),
            UnaryOp::Bitcast if to == Kind::F32 => Scalar::U32.wrap(a),
            UnaryOp::Bitcast => a,
        }
    }
}

impl Cond {
    #[inline(always)]
    pub fn apply(self, kind: Kind, a: u64, b: u64) -> bool {
        match self {
            Cond::Eq => a == b,
            Cond::Ne => a != b,
            Cond::Lt => (a as i64) < b as i64,
            Cond::Le => a as i64 <= b as i64,
            Cond::Below => a < b,
            Cond::BelowEq => a <= b,
            Cond::FloatEq => kind.read(a) == kind.read(b),
            Cond::FloatNe => kind.read(a) != kind.read(b),
            Cond::FloatLt => kind.read(a) < kind.read(b),
            Cond::FloatLe => kind.read(a) <= kind.read(b),
        }
    }

    pub fn is_on_floats(self) -> bool {
        matches!(self, Cond::FloatEq | Cond::FloatNe | Cond::FloatLt | Cond::FloatLe)
    }

    /// The condition on `(b, a)` that holds exactly when this one on `(a, b)` does not.
    pub fn opposite(self) -> Option<Cond> {
        Some(match self {
            Cond::Eq => Cond::Ne,
            Cond::Ne => Cond::Eq,
            Cond::Lt => Cond::Le,
            Cond::Le => Cond::Lt,
            Cond::Below => Cond::BelowEq,
            Cond::BelowEq => Cond::Below,
            Cond::FloatEq => Cond::FloatNe,
            Cond::FloatNe => Cond::FloatEq,
            Cond::FloatLt | Cond::FloatLe => return None,
        })
    }
}

impl Access {
    pub fn any(scalar: Scalar, offset: i32) -> Access {
        Access { scalar, offset, alias: Alias::Any }
    }
}

impl Fault {
    /// The trap's message, given the two values that were compared.
    pub fn message(self, a: u64, b: u64) -> String {
        match self {
            Fault::Overflow => "integer overflow".into(),
            Fault::DivisionByZero => "division by zero".into(),
            Fault::Shift => format!("shift overflow: the count is {} but the width is {b}", a as i64),
            Fault::Cast => "overflow: the value does not fit the type it is converted to".into(),
            Fault::Index => format!("index out of bounds: the index is {a} but the length is {b}"),
            Fault::SliceOrder => format!("index out of bounds: the slice starts at {a} but ends at {b}"),
            Fault::SliceEnd => format!("index out of bounds: the slice ends at {a} but the length is {b}"),
            Fault::CharBoundary => "index out of bounds: the slice splits a character".into(),
            Fault::NoArm => "no arm of this `match` fits, since a guard changed the value".into(),
        }
    }

    /// Whether its message shows the values compared.
    pub fn shows_operands(self) -> bool {
        matches!(self, Fault::Shift | Fault::Index | Fault::SliceOrder | Fault::SliceEnd)
    }
}
