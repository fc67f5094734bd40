//! Types, interned so that equal types are equal numbers.

use std::cell::{OnceCell, RefCell};
use std::hash::BuildHasher;
use std::ops::{BitOr, BitOrAssign};

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::validate::MAX_PARTS;
use super::{AdtId, ScopeId};
use crate::front::syntax::MAX_NESTING;
use crate::front::syntax::ast::{FloatTy, IntTy};

/// An interned type; `Types::kind` opens it. Its high bits are its `Mentions`, which most questions need alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ty(u32);

pub type Tys = SmallVec<Ty, 4>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TyKind {
    Bool,
    Char,
    Int(IntTy),
    Float(FloatTy),
    Never,
    /// Has no size, so it stands only behind a reference.
    Str,
    /// Has no size, so it stands only behind a reference.
    Slice(Ty),
    Array(Ty, u64),
    /// `()` is the empty tuple.
    Tuple(Tys),
    Ref(Region, Mutability, Ty),
    /// A struct or an enum.
    Adt(AdtId, Args),
    Fn(FnTy),
    /// A type parameter of the enclosing item. Those of an `impl` come before the method's own.
    Param {
        index: u32,
        bounds: Bounds,
    },
    /// Still being inferred. It never leaves the checker.
    Var(u32),
    /// Stands where a mistake was reported. It never leaves the checker.
    Error,
}

/// The arguments of a struct or an enum, each sort numbered by itself in declared order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Args {
    pub types: Tys,
    pub regions: SmallVec<Region, 2>,
    pub rows: SmallVec<Row, 1>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FnTy {
    pub params: Tys,
    pub result: Ty,
    pub row: Row,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    Static,
    /// A region parameter of the enclosing item. Each elided region of a signature has its own.
    Param(u32),
    /// Chosen afresh at each call of the innermost function type around it.
    Bound(u32),
    /// The arena of a `region` block. It appears only in `Local::declared`.
    Block(ScopeId),
    /// Left for the loan check to infer.
    Erased,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mutability {
    Shared,
    Mutable,
}

/// Declares a set of named bits.
macro_rules! bit_set {
    ($(#[$doc:meta])* $name:ident($bits:ty) { $($(#[$bit_doc:meta])* $bit:ident = $value:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name($bits);

        impl $name {
            pub const NONE: Self = Self(0);
            $($(#[$bit_doc])* pub const $bit: Self = Self($value);)*

            pub fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }

            pub fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }

            pub fn without(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }
        }

        impl BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl BitOrAssign for $name {
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }
    };
}
pub(super) use bit_set;

bit_set! {
    /// What a type parameter promises. Each bound includes the bits of those it implies.
    Bounds(u8) {
        DATA = 0b1,
        PLAIN = 0b11,
        SEND = 0b100,
        /// Only std may write this.
        INT = 0b1111,
        /// Only std may write this.
        FLOAT = 0b1_0111,
    }
}

bit_set! {
    /// The effects of §8, but for `alloc(r)`, which is in `Signature::arenas`.
    Effects(u8) {
        IO = 1,
        BLOCK = 2,
        HEAP = 4,
        LOG = 8,
        HW = 16,
        ALL = 31,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Row {
    pub effects: Effects,
    /// One bit for each effect variable of the enclosing item.
    pub params: u16,
    /// A part that is still being inferred, or 0. It never leaves the checker.
    pub(super) var: u32,
}

impl Row {
    pub fn of(effects: Effects) -> Row {
        Row { effects, ..Row::default() }
    }
}

bit_set! {
    /// What a type mentions at any depth, so that a rewrite can skip it.
    Mentions(u8) {
        PARAM = 1,
        /// A region other than `Erased`.
        REGION = 2,
        ROW = 4,
        VAR = 8,
        ROW_VAR = 16,
        ERROR = 32,
        /// Any region at all.
        LOAN = 64,
    }
}

impl Ty {
    const INDEX_BITS: u32 = 25;

    pub const UNIT: Ty = Ty(0);
    pub const NEVER: Ty = Ty(1);
    pub const BOOL: Ty = Ty(2);
    pub const CHAR: Ty = Ty(3);
    pub const STR: Ty = Ty(4);
    pub const ERROR: Ty = Ty::new(5, Mentions::ERROR);
    pub const F32: Ty = Ty(6);
    pub const F64: Ty = Ty(7);
    pub const U8: Ty = Ty::int(IntTy::U8);
    pub const U32: Ty = Ty::int(IntTy::U32);
    pub const U64: Ty = Ty::int(IntTy::U64);
    pub const USIZE: Ty = Ty::int(IntTy::Usize);
    pub const I64: Ty = Ty::int(IntTy::I64);

    pub const fn int(int: IntTy) -> Ty {
        Ty(8 + int as u32)
    }

    /// Types are numbered densely from 0, so a table by type can be a `Vec`.
    pub fn index(self) -> usize {
        self.0 as usize % (1 << Ty::INDEX_BITS)
    }

    const fn new(index: u32, mentions: Mentions) -> Ty {
        assert!(index < 1 << Ty::INDEX_BITS, "memory runs out before the numbers of types do");
        Ty(index | (mentions.0 as u32) << Ty::INDEX_BITS)
    }

    pub fn mentions(self) -> Mentions {
        Mentions((self.0 >> Ty::INDEX_BITS) as u8)
    }

    pub fn has_error(self) -> bool {
        self.mentions().contains(Mentions::ERROR)
    }
}

struct Entry {
    kind: TyKind,
    depth: u32,
    /// How many types it would take to write this one out.
    parts: u32,
}

type Chunk = Box<[OnceCell<Box<Entry>>]>;

/// Grows through a shared reference. Entries sit in chunks that double in size and never move.
pub(super) struct Interner {
    chunks: [OnceCell<Chunk>; 32],
    /// By the hash of their kinds, or if that is taken the next free number.
    known: RefCell<FxHashMap<u64, Ty>>,
    /// The `TyKind::Var`s in order, which every body asks for anew.
    vars: RefCell<Vec<Ty>>,
}

impl Interner {
    const FIRST_CHUNK: usize = 256;

    pub fn new() -> Interner {
        use TyKind::*;
        let interner =
            Interner { chunks: Default::default(), known: RefCell::default(), vars: RefCell::default() };
        let fixed =
            [Tuple(Tys::new()), Never, Bool, Char, Str, Error, Float(FloatTy::F32), Float(FloatTy::F64)];
        for kind in fixed.into_iter().chain(IntTy::ALL.map(Int)) {
            interner.intern(kind);
        }
        interner
    }

    /// A type's chunk, and its place there.
    #[inline]
    fn locate(ty: Ty) -> (usize, usize) {
        let position = ty.index() + Self::FIRST_CHUNK;
        ((position.ilog2() - Self::FIRST_CHUNK.ilog2()) as usize, position - (1 << position.ilog2()))
    }

    #[inline]
    fn entry(&self, ty: Ty) -> &Entry {
        let (chunk, place) = Self::locate(ty);
        self.chunks[chunk]
            .get()
            .and_then(|chunk| chunk[place].get())
            .expect("a type comes from its own interner")
    }

    #[inline]
    pub fn kind(&self, ty: Ty) -> &TyKind {
        &self.entry(ty).kind
    }

    #[inline]
    pub fn depth(&self, ty: Ty) -> u32 {
        self.entry(ty).depth
    }

    #[inline]
    pub fn is_too_intricate(&self, ty: Ty) -> bool {
        let entry = self.entry(ty);
        entry.depth > MAX_NESTING || entry.parts > MAX_PARTS
    }

    pub fn var(&self, index: usize) -> Ty {
        let mut vars = self.vars.borrow_mut();
        while vars.len() <= index {
            let next = self.intern(TyKind::Var(vars.len() as u32));
            vars.push(next);
        }
        vars[index]
    }

    #[inline]
    pub fn intern(&self, kind: TyKind) -> Ty {
        let mut key = FxBuildHasher.hash_one(&kind);
        while let Some(&ty) = self.known.borrow().get(&key) {
            if *self.kind(ty) == kind {
                return ty;
            }
            key = key.wrapping_add(1);
        }
        self.add(key, kind)
    }

    #[inline(never)]
    fn add(&self, key: u64, kind: TyKind) -> Ty {
        let mut mentions = kind.mentions();
        let (mut depth, mut parts) = (0, 1u32);
        for part in kind.parts() {
            mentions |= part.mentions();
            depth = depth.max(self.depth(part) + 1);
            parts = parts.saturating_add(self.entry(part).parts);
        }
        let mut known = self.known.borrow_mut();
        let ty = Ty::new(known.len() as u32, mentions);
        known.insert(key, ty);
        let (chunk, place) = Self::locate(ty);
        let new_chunk = || (0..Self::FIRST_CHUNK << chunk).map(|_| OnceCell::new()).collect();
        self.chunks[chunk].get_or_init(new_chunk)[place]
            .get_or_init(|| Box::new(Entry { kind, depth, parts }));
        ty
    }
}

impl TyKind {
    /// The types written directly inside this one.
    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = Ty> {
        let (list, last): (&[Ty], _) = match self {
            TyKind::Slice(item) | TyKind::Array(item, _) | TyKind::Ref(_, _, item) => (&[], Some(*item)),
            TyKind::Tuple(types) | TyKind::Adt(_, Args { types, .. }) => (types, None),
            TyKind::Fn(function) => (&function.params, Some(function.result)),
            _ => (&[], None),
        };
        list.iter().copied().chain(last)
    }

    /// What this node mentions, leaving out its parts.
    fn mentions(&self) -> Mentions {
        let of_region = |region: &Region| match region {
            Region::Erased => Mentions::LOAN,
            _ => Mentions::LOAN | Mentions::REGION,
        };
        let of_row = |row: &Row| match row {
            Row { var: 1.., .. } => Mentions::ROW | Mentions::ROW_VAR,
            _ if *row == Row::default() => Mentions::NONE,
            _ => Mentions::ROW,
        };
        match self {
            TyKind::Ref(region, ..) => of_region(region),
            TyKind::Adt(_, args) => args
                .regions
                .iter()
                .map(of_region)
                .chain(args.rows.iter().map(of_row))
                .fold(Mentions::NONE, BitOr::bitor),
            TyKind::Fn(function) => of_row(&function.row),
            TyKind::Param { .. } => Mentions::PARAM,
            TyKind::Var(_) => Mentions::VAR,
            TyKind::Error => Mentions::ERROR,
            _ => Mentions::NONE,
        }
    }

    /// Whether the two are alike but for their parts, regions and rows.
    pub(super) fn same_outside(&self, other: &TyKind) -> bool {
        match (self, other) {
            (TyKind::Slice(_), TyKind::Slice(_)) => true,
            (TyKind::Array(_, a), TyKind::Array(_, b)) => a == b,
            (TyKind::Tuple(a), TyKind::Tuple(b)) => a.len() == b.len(),
            (TyKind::Ref(_, a, _), TyKind::Ref(_, b, _)) => a == b,
            (TyKind::Adt(a, _), TyKind::Adt(b, _)) => a == b,
            (TyKind::Fn(a), TyKind::Fn(b)) => a.params.len() == b.params.len(),
            (a, b) => a == b,
        }
    }
}
