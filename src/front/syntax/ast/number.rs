//! The types of numbers, which a literal's suffix may name.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntTy {
    U8,
    U16,
    U32,
    U64,
    Usize,
    I8,
    I16,
    I32,
    I64,
    Isize,
}

impl IntTy {
    pub const ALL: [IntTy; 10] = {
        use IntTy::*;
        [U8, U16, U32, U64, Usize, I8, I16, I32, I64, Isize]
    };

    pub fn name(self) -> &'static str {
        ["u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"][self as usize]
    }

    pub fn named(name: &str) -> Option<IntTy> {
        IntTy::ALL.into_iter().find(|int| int.name() == name)
    }

    pub fn bits(self) -> u32 {
        [8, 16, 32, 64, 64][self as usize % 5]
    }

    pub fn is_signed(self) -> bool {
        self as usize >= IntTy::I8 as usize
    }

    pub fn min(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    pub fn max(self) -> i128 {
        (1 << (self.bits() - u32::from(self.is_signed()))) - 1
    }

    pub fn holds(self, value: i128) -> bool {
        (self.min()..=self.max()).contains(&value)
    }

    /// The value of this type that has the same low bits.
    pub fn wrap(self, value: i128) -> i128 {
        value.wrapping_sub(self.min()).rem_euclid(1 << self.bits()) + self.min()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatTy {
    F32,
    F64,
}

impl FloatTy {
    pub fn name(self) -> &'static str {
        ["f32", "f64"][self as usize]
    }
}
