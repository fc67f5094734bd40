//! Patterns.

use super::{Ident, Literal, Path};
use crate::front::Span;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Wild,
    /// `..`, at most once among the items of a `Tuple`, `Variant` or `Slice`; in a slice, also `name @ ..`.
    Rest,
    /// A lone name with `Binding::Value` may turn out to be a constant or a variant such as `None`.
    /// `inner` is the `P` of `name @ P`.
    Name {
        name: Ident,
        binding: Binding,
        inner: Option<Box<Pattern>>,
    },
    Literal {
        value: Literal,
        negative: bool,
    },
    /// Each end is a `Literal` or a `Path`.
    Range {
        start: Option<Box<Pattern>>,
        end: Option<Box<Pattern>>,
        inclusive: bool,
    },
    /// A constant or a variant without a payload.
    Path(Path),
    Variant(Path, Vec<Pattern>),
    Struct {
        path: Path,
        fields: Vec<FieldPattern>,
        rest: bool,
    },
    Tuple(Vec<Pattern>),
    Slice(Vec<Pattern>),
    /// `&P` or `&mut P`.
    Ref {
        mutable: bool,
        inner: Box<Pattern>,
    },
    Or(Vec<Pattern>),
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Value,
    Mut,
    Ref,
    RefMut,
}

/// In the shorthand, `pattern` is a `Name` with the same `name`.
#[derive(Clone, Debug)]
pub struct FieldPattern {
    pub name: Ident,
    pub pattern: Pattern,
}
