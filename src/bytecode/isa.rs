//! The instruction set.
//!
//! A register is an untagged word of the frame. Frames grow downwards, and each looks like this:
//!
//! ```text
//! fp ─► │ caller's pc │ caller's fp │ registers, parameters first │ words for built-ins │ slots │
//! ```
//!
//! Each IR operation has one general instruction. The others are its common 64-bit cases, and
//! common sequences, which save a dispatch. `to` counts instructions from the next one.

use super::ir::{Cond, DataId, ExternId, FloatOp, FuncId, IntOp, Kind, Scalar, UnaryOp};

/// A word of the frame, counted from `fp`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

impl Reg {
    /// The first register past the frame's header, which holds the first parameter.
    pub const FIRST: Reg = Reg(2);

    pub fn plus(self, words: usize) -> Reg {
        Reg(self.0 + words as u16)
    }

    pub fn offset(self) -> i32 {
        8 * i32::from(self.0)
    }
}

impl std::fmt::Debug for Reg {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "r{}", self.0)
    }
}

/// A call carries this many arguments itself. Any more go through `Argument` and `Parameter`.
pub const DIRECT_ARGS: usize = 4;

pub type Regs = [Reg; DIRECT_ARGS];

/// An instruction's index in the program's code.
pub type Pc = u32;

/// Where `Exit` stands. It is the caller's pc in a frame that was not called by bytecode.
pub const EXIT_PC: Pc = 0;

#[rustfmt::skip]
#[derive(Clone, Copy, Debug)]
pub enum Instr {
    /// `dst = src`
    Move { dst: Reg, src: Reg },
    /// `dst = imm`
    Const { dst: Reg, imm: u64 },
    /// `dst = fp + offset`
    FrameAddress { dst: Reg, offset: u32 },
    DataAddress { dst: Reg, data: DataId },

    /// `dst = a op b`, wrapped to `ty`
    Int { op: IntOp, ty: Scalar, dst: Reg, a: Reg, b: Reg },
    IntImm { op: IntOp, ty: Scalar, dst: Reg, a: Reg, imm: u64 },
    Add { dst: Reg, a: Reg, b: Reg },
    AddImm { dst: Reg, a: Reg, imm: u64 },
    Sub { dst: Reg, a: Reg, b: Reg },
    Mul { dst: Reg, a: Reg, b: Reg },
    MulImm { dst: Reg, a: Reg, imm: u64 },
    RemImm { dst: Reg, a: Reg, imm: u64 },
    Xor { dst: Reg, a: Reg, b: Reg },
    AndImm { dst: Reg, a: Reg, imm: u64 },
    ShrImm { dst: Reg, a: Reg, imm: u64 },

    /// `dst = a op b`; traps if that does not fit `ty`
    Checked { op: IntOp, ty: Scalar, dst: Reg, a: Reg, b: Reg },
    AddI64 { dst: Reg, a: Reg, b: Reg },
    AddU64 { dst: Reg, a: Reg, b: Reg },
    SubI64 { dst: Reg, a: Reg, b: Reg },
    SubU64 { dst: Reg, a: Reg, b: Reg },
    MulI64 { dst: Reg, a: Reg, b: Reg },
    MulU64 { dst: Reg, a: Reg, b: Reg },
    AddI64Imm { dst: Reg, a: Reg, imm: u64 },
    AddU64Imm { dst: Reg, a: Reg, imm: u64 },
    SubI64Imm { dst: Reg, a: Reg, imm: u64 },
    SubU64Imm { dst: Reg, a: Reg, imm: u64 },
    MulI64Imm { dst: Reg, a: Reg, imm: u64 },
    MulU64Imm { dst: Reg, a: Reg, imm: u64 },
    /// `dst` = whether `a op b` does not fit `ty`
    Overflows { op: IntOp, ty: Scalar, dst: Reg, a: Reg, b: Reg },

    /// `dst = a op b`
    Float { op: FloatOp, kind: Kind, dst: Reg, a: Reg, b: Reg },
    AddF64 { dst: Reg, a: Reg, b: Reg },
    SubF64 { dst: Reg, a: Reg, b: Reg },
    MulF64 { dst: Reg, a: Reg, b: Reg },
    DivF64 { dst: Reg, a: Reg, b: Reg },
    MulF64Imm { dst: Reg, a: Reg, imm: u64 },
    /// `product = a * b; dst = c + product`, rounding twice
    MulAddF64 { product: Reg, dst: Reg, a: Reg, b: Reg, c: Reg },

    /// `dst = op a`
    Unary { op: UnaryOp, from: Kind, to: Kind, dst: Reg, a: Reg },
    /// `dst = a cond b`
    Compare { cond: Cond, kind: Kind, dst: Reg, a: Reg, b: Reg },
    /// `dst = if test { a } else { b }`
    Select { dst: Reg, test: Reg, a: Reg, b: Reg },
    /// `dst` = the `ty` that lies `at` bytes into `word`
    Extract { ty: Scalar, at: u8, dst: Reg, word: Reg },
    /// `dst = word`, with `part` as the `ty` that lies `at` bytes into it
    Insert { ty: Scalar, at: u8, dst: Reg, word: Reg, part: Reg },

    /// Traps unless `a cond b`
    Check { cond: Cond, kind: Kind, a: Reg, b: Reg },
    CheckBelow { a: Reg, b: Reg },

    /// `dst = base + index * stride`
    Index { dst: Reg, base: Reg, index: Reg, stride: u32 },
    /// `CheckBelow`, then `Index`
    Element { dst: Reg, base: Reg, index: Reg, len: Reg, stride: u32 },
    /// `Element` of stride 8 into `address`, then `Load64`
    LoadElement { dst: Reg, address: Reg, base: Reg, index: Reg, len: Reg },
    /// `Index` of stride 8 into `address`, then `Load64`
    LoadIndexed { dst: Reg, address: Reg, base: Reg, index: Reg },
    /// `dst = *(base + offset)`
    Load { ty: Scalar, dst: Reg, base: Reg, offset: i32 },
    Load8 { dst: Reg, base: Reg, offset: i32 },
    Load64 { dst: Reg, base: Reg, offset: i32 },
    /// `*(base + offset) = src`
    Store { ty: Scalar, src: Reg, base: Reg, offset: i32 },
    Store64 { src: Reg, base: Reg, offset: i32 },
    Store8 { src: Reg, base: Reg, offset: i32 },
    Store64Imm { imm: u64, base: Reg, offset: i32 },
    /// Copies memory; the ranges may overlap
    Copy { to: Reg, from: Reg, bytes: Reg },
    /// `dst` = a new block on the heap; traps if there is no room
    Alloc { dst: Reg, bytes: Reg },
    Free { block: Reg, bytes: Reg },

    Jump { to: i32 },
    IfEq { a: Reg, b: Reg, to: i32 },
    IfNe { a: Reg, b: Reg, to: i32 },
    IfLt { a: Reg, b: Reg, to: i32 },
    IfLe { a: Reg, b: Reg, to: i32 },
    IfBelow { a: Reg, b: Reg, to: i32 },
    IfBelowEq { a: Reg, b: Reg, to: i32 },
    IfEqImm { a: Reg, imm: u64, to: i32 },
    IfNeImm { a: Reg, imm: u64, to: i32 },
    IfLtImm { a: Reg, imm: u64, to: i32 },
    IfGtImm { a: Reg, imm: u64, to: i32 },
    IfBelowImm { a: Reg, imm: u64, to: i32 },
    IfAboveImm { a: Reg, imm: u64, to: i32 },
    /// Jumps if `(a < b) == when`
    IfLtF64 { when: bool, a: Reg, b: Reg, to: i32 },
    /// Skips `min(a - first, count)` of the `count + 1` jumps that follow
    Switch { a: Reg, first: u64, count: u32 },
    /// Stops the thread if it has been interrupted. Hot code leaves for the native tier here
    Poll,

    /// Sets an argument past the direct ones, for the next call
    Argument { index: u8, src: Reg },
    /// Takes such an argument, at a function's start
    Parameter { index: u8, dst: Reg },
    /// Each call is followed by `Results`
    Call { function: FuncId, args: Regs },
    CallIndirect { function: Reg, args: Regs },
    /// Takes the first `count` results of the call before it
    Results { count: u8, dst: Regs },
    Return { count: u8, src: Regs },
    /// Copies `args` to `words` and calls a built-in on them. `BuiltinResults` follows
    Builtin { builtin: ExternId, words: Reg, args: Regs },
    /// Takes the first `count` results of the built-in before it
    BuiltinResults { count: u8, words: Reg, dst: Regs },
    /// Hands the results back to whoever started the interpreter
    Exit,
    Unreachable,
}

impl Instr {
    /// How far it jumps, if it is a jump.
    pub fn jump_mut(&mut self) -> Option<&mut i32> {
        use Instr::*;
        match self {
            Jump { to }
            | IfEq { to, .. }
            | IfNe { to, .. }
            | IfLt { to, .. }
            | IfLe { to, .. }
            | IfBelow { to, .. }
            | IfBelowEq { to, .. }
            | IfEqImm { to, .. }
            | IfNeImm { to, .. }
            | IfLtImm { to, .. }
            | IfGtImm { to, .. }
            | IfBelowImm { to, .. }
            | IfAboveImm { to, .. }
            | IfLtF64 { to, .. } => Some(to),
            _ => None,
        }
    }
}

const _: () = assert!(size_of::<Instr>() == 16);
