//! Arithmetic on ranges of integers.

use crate::bytecode::ir::{Cond, IntOp, Scalar};

/// The words that equal, modulo 2^64, some number from `least` to `most`. A word has no sign of
/// its own, so each operation first reads the interval `as_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub least: i128,
    pub most: i128,
}

impl Default for Interval {
    fn default() -> Interval {
        Interval::of_type(Scalar::U64)
    }
}

impl Interval {
    pub fn new(least: i128, most: i128) -> Interval {
        Interval { least, most }
    }

    pub fn exactly(word: u64) -> Interval {
        Interval::new((word as i64).into(), (word as i64).into())
    }

    pub fn of_type(ty: Scalar) -> Interval {
        Interval::new(ty.bounds().0, ty.bounds().1)
    }

    pub fn single(self) -> Option<u64> {
        (self.least == self.most).then_some(self.least as u64)
    }

    pub fn is_within(self, other: Interval) -> bool {
        other.least <= self.least && self.most <= other.most
    }

    pub fn fits(self, ty: Scalar) -> bool {
        self.is_within(Interval::of_type(ty))
    }

    /// Whether both readings of its words agree.
    pub fn is_natural(self) -> bool {
        self.as_type(Scalar::I64).least >= 0
    }

    /// The numbers that its words stand for, given that they are values of this type.
    pub fn as_type(self, ty: Scalar) -> Interval {
        let word = if ty.is_signed() { Scalar::I64 } else { Scalar::U64 };
        let mut readings = [0, 1 << 64, -1 << 64]
            .into_iter()
            .map(|shift| Interval::new(self.least + shift, self.most + shift));
        readings
            .find(|reading| reading.fits(word))
            .unwrap_or(Interval::of_type(word))
            .meet(Interval::of_type(ty))
    }

    /// Where they have nothing in common the code cannot run, and any answer will do.
    pub fn meet(self, other: Interval) -> Interval {
        let common = Interval::new(self.least.max(other.least), self.most.min(other.most));
        if common.least <= common.most { common } else { other }
    }

    pub fn join(self, other: Interval) -> Interval {
        let hull = Interval::new(self.least.min(other.least), self.most.max(other.most));
        if hull.fits(Scalar::I64) || hull.fits(Scalar::U64) { hull } else { Interval::default() }
    }

    /// The exact results of an operation, before they are wrapped to its type.
    pub fn apply(op: IntOp, ty: Scalar, a: Interval, b: Interval) -> Option<Interval> {
        let (a, b) =
            (a.as_type(ty), b.as_type(if matches!(op, IntOp::Shl | IntOp::Shr) { Scalar::U64 } else { ty }));
        let corners = |f: fn(i128, i128) -> i128| {
            let all = [f(a.least, b.least), f(a.least, b.most), f(a.most, b.least), f(a.most, b.most)];
            Some(Interval::new(all.into_iter().min()?, all.into_iter().max()?))
        };
        let natural = a.least >= 0 && b.least >= 0;
        match op {
            IntOp::Add => corners(|a, b| a + b),
            IntOp::Sub => corners(|a, b| a - b),
            IntOp::Mul => corners(i128::saturating_mul),
            IntOp::Div if b.least > 0 => corners(|a, b| a / b),
            IntOp::Div if natural => Some(Interval::new(0, a.most)),
            IntOp::Rem => {
                let most = (b.most.abs().max(b.least.abs()) - 1).max(0);
                Some(Interval::new(if a.least < 0 { -most } else { 0 }, most.min(a.most.max(0))))
            }
            IntOp::And => [a, b]
                .iter()
                .filter(|side| side.least >= 0)
                .map(|side| side.most)
                .min()
                .map(|most| Interval::new(0, most)),
            IntOp::Or | IntOp::Xor if natural => {
                Some(Interval::new(0, (a.most.max(b.most) as u128 + 1).next_power_of_two() as i128 - 1))
            }
            IntOp::Shl if b.most < 64 => corners(|a, b| a << b),
            IntOp::Shr => corners(|a, b| a >> b.min(63)),
            _ => None,
        }
    }

    /// Whether a comparison of integers holds, if that is the same for all their values.
    pub fn decide(cond: Cond, a: Interval, b: Interval) -> Option<bool> {
        let less = |ty, a: Interval, b: Interval| {
            let (a, b) = (a.as_type(ty), b.as_type(ty));
            (a.most < b.least || a.least >= b.most).then_some(a.most < b.least)
        };
        match cond {
            Cond::Lt => less(Scalar::I64, a, b),
            Cond::Below => less(Scalar::U64, a, b),
            Cond::Eq if a.single().is_some() && a.single() == b.single() => Some(true),
            Cond::Eq => {
                let apart = |ty| less(ty, a, b) == Some(true) || less(ty, b, a) == Some(true);
                (apart(Scalar::I64) || apart(Scalar::U64)).then_some(false)
            }
            Cond::Le | Cond::BelowEq | Cond::Ne => Some(!Interval::decide(cond.opposite()?, b, a)?),
            _ => None,
        }
    }
}
