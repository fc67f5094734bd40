//! The typed side of items: generics, fields and signatures. All keep their regions.

use rustc_hash::FxHashMap;

use super::{Bounds, FnId, Row, Ty, Tys};
use crate::front::source::Span;
use crate::front::syntax::ast::Symbol;

/// An item's parameters, each sort numbered by itself. Those of an `impl` come first.
#[derive(Clone, Debug, Default)]
pub struct Generics {
    pub types: Vec<TypeParam>,
    /// The name of each region; an elided one has the empty name.
    pub regions: Vec<Symbol>,
    pub rows: Vec<Symbol>,
}

#[derive(Clone, Debug)]
pub struct TypeParam {
    pub name: Symbol,
    pub bounds: Bounds,
    pub relation: Option<Relation>,
}

/// A bound that only std may write, which ties a type parameter to others, given by their indexes.
/// Inference ties their types and the loan check their regions, both from this alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// `A: Array[T]`, an array of any length. The function's one parameter is the `A`.
    Array { item: usize },
    /// `F: Entry[C, R]`, a thread's entry, whose parameters make the tuple `C`. The function's last
    /// two parameters are the `F` and the `C`, which a call spreads over its remaining arguments.
    Entry { context: usize, result: usize },
    /// `Q: Key[K]`, a `K` as it is looked up: `str` for a `String`. It is only compared, and never kept.
    Key { key: usize },
}

impl Generics {
    /// Each parameter that is tied to others, by its index.
    pub fn relations(&self) -> impl Iterator<Item = (usize, Relation)> {
        self.types.iter().enumerate().filter_map(|(index, param)| Some((index, param.relation?)))
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub generics: Generics,
    /// How many of the type parameters come from the `impl`.
    pub impl_types: usize,
    /// The receiver, if there is one, comes first.
    pub params: Vec<Ty>,
    pub result: Ty,
    pub row: Row,
    /// The region parameters named in `alloc(…)`, in the order of the hidden arena arguments.
    pub arenas: Vec<u32>,
    /// The row is `!{exempt}`.
    pub exempt: bool,
    /// The type of the `impl` around it.
    pub self_ty: Option<Ty>,
}

/// A variant of an enum. A struct has exactly one, under its own name.
#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Symbol,
    pub span: Span,
    pub form: Form,
    pub fields: Vec<Field>,
    /// Empty unless its form is `Named`.
    pub field_by_name: FxHashMap<Symbol, u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `Empty`
    Unit,
    /// `Circle(f64)`, whose fields are named `0`, `1`, …
    Tuple,
    /// `Rect { w: f64, h: f64 }`
    Named,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Symbol,
    pub span: Span,
    pub public: bool,
    /// In terms of the parameters of its struct or enum.
    pub ty: Ty,
}

/// A function with all of its type arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    pub function: FnId,
    pub types: Tys,
}
