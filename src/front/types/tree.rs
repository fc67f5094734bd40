//! The typed tree of one body, in which nothing is implicit.
//!
//! - Every lend, dereference, conversion and binding mode is a node. Two conversions are not: an
//!   expression of type `!` stands for any type, and a function for one with a wider row.
//! - A place (`Local`, `Field`, `Deref`, `Index`, `Slice`, `Contents`, `Len`) used as a value is
//!   copied or moved, as its type's class says. The base of a place may be a temporary.
//! - Regions are erased, but for those that function types bind. Where a value flows into a place,
//!   the two types may differ in those regions and in rows, and in nothing else.
//! - A chain of operators, calls or `else if` may be of any depth: recurse through `front::deep`.

use std::ops::Index;
use std::sync::Arc;

use super::{Callee, FnId, Mutability, Ty};
use crate::front::Diagnostic;
use crate::front::resolve::index_type;
use crate::front::source::Span;
use crate::front::syntax::ast::Symbol;

index_type!(ExprId);
index_type!(PatId);
index_type!(LocalId);
index_type! {
    /// Names a loop, or a `region`, `nursery` or `within` block.
    ScopeId
}

#[derive(Debug)]
pub struct Body {
    pub function: FnId,
    /// One for each parameter of the signature.
    pub params: Vec<LocalId>,
    pub root: ExprId,
    pub locals: Vec<Local>,
    /// May hold nodes that `root` does not reach.
    pub exprs: Vec<Expr>,
    pub pats: Vec<Pat>,
}

#[derive(Clone, Debug)]
pub struct Local {
    /// Empty for a variable that the checker made.
    pub name: Symbol,
    pub ty: Ty,
    /// The annotation of `let x: T`, with the regions that it names.
    pub declared: Option<Ty>,
    pub mutable: bool,
    /// A pattern copied it from behind such a reference, so a user may take it for the original.
    pub copied_through: Option<Mutability>,
    /// Where its name is written.
    pub span: Span,
}

impl Local {
    /// Says how to reach the original of a copy. No edit is offered, since the right one depends on what was meant.
    pub fn advise_lending(&self, error: Diagnostic, otherwise: &str) -> Diagnostic {
        let name = self.name;
        let how = match self.copied_through {
            Some(Mutability::Mutable) => {
                format!("bind it as `ref mut {name}`, or assign the whole of a plain enum")
            }
            _ => "lend that with `&mut`".to_owned(),
        };
        error
            .note("a pattern or a `for` copies plain data from behind a reference (card §4, §5)")
            .help(format!("to change the original, {how}"))
            .help(otherwise)
    }
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Ty,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A literal, a function's name or a scalar constant. Any other constant is the `Deref` of a
    /// `Value::Ref`.
    Literal(Value),

    Local(LocalId),
    /// A field of a struct or a tuple.
    Field {
        base: ExprId,
        index: u32,
    },
    /// What a reference or a `Box` points to.
    Deref(ExprId),
    /// An item of an array, a slice, a `Vec` or a `Deque`.
    Index {
        base: ExprId,
        index: ExprId,
    },
    /// Part of an array, a slice or a `Vec` as `[T]`, or of text as `str`.
    Slice {
        base: ExprId,
        from: Option<ExprId>,
        to: Option<ExprId>,
        inclusive: bool,
    },
    /// All of an array or a `Vec` as `[T]`, of a `String` as `str`, or of a `str` as `[u8]`.
    Contents(ExprId),
    /// The length of an array, a slice, text or a std collection. It is never written or lent by `&mut`.
    Len(ExprId),

    /// `implicit` marks a receiver or a conversion. An implicit `&mut` among a call's arguments
    /// takes effect only when the call starts.
    Ref {
        mutability: Mutability,
        place: ExprId,
        implicit: bool,
    },

    Tuple(Vec<ExprId>),
    Array(Vec<ExprId>),
    /// `[item; N]`, with `N` in the type. The item is plain.
    Repeat(ExprId),
    /// A struct (variant 0) or a variant. The fields are in written order; `base` has the others.
    Construct {
        variant: u32,
        fields: Vec<(u32, ExprId)>,
        base: Option<ExprId>,
    },

    Unary(UnaryOp, ExprId),
    /// On numbers, `bool` or `char`. Both sides have one type, except for a shift.
    Binary(BinaryOp, ExprId, ExprId),
    /// A structural comparison. Both sides are `&T`, where `T` may be `str` or `[U]`.
    Compare(BinaryOp, ExprId, ExprId),
    And(ExprId, ExprId),
    Or(ExprId, ExprId),
    /// To the type of this node.
    Cast {
        value: ExprId,
        wrapping: bool,
    },
    /// `place = value`, or `place op= value` on numbers or `bool`.
    Assign {
        place: ExprId,
        op: Option<BinaryOp>,
        value: ExprId,
    },

    Call(Box<DirectCall>),
    CallValue {
        function: ExprId,
        args: Vec<ExprId>,
    },

    /// Without a tail its type is `()`, or `!` if its end cannot be reached.
    Block {
        stmts: Vec<Stmt>,
        tail: Option<ExprId>,
    },
    If {
        condition: ExprId,
        then: ExprId,
        otherwise: Option<ExprId>,
    },
    /// Whether a pattern matches. It stands only in the condition of an `If`, a `While` or a guard,
    /// alone or under `And`.
    Let {
        pat: PatId,
        value: ExprId,
    },
    Match {
        value: ExprId,
        arms: Vec<Arm>,
    },
    Loop {
        scope: ScopeId,
        body: ExprId,
    },
    While {
        scope: ScopeId,
        condition: ExprId,
        body: ExprId,
    },
    /// `pat` always matches.
    For {
        scope: ScopeId,
        pat: PatId,
        source: ForSource,
        body: ExprId,
    },
    Break {
        scope: ScopeId,
        value: Option<ExprId>,
    },
    Continue {
        scope: ScopeId,
    },
    Return(Option<ExprId>),
    /// `value?`. It gives the payload of `Some` or `Ok`. Otherwise it moves the payload of an `Err`
    /// into `error` and runs `exit`: a `Return`, a `Fail`, or in a test a call that traps.
    Try {
        value: ExprId,
        error: Option<LocalId>,
        exit: ExprId,
    },
    /// Leaves the body of a `nursery` or `within`, with a value of that block's own `Result` type.
    Fail {
        scope: ScopeId,
        value: ExprId,
    },

    Format(Vec<Piece>),
    /// `text` is the condition as written, and `why` a `&str` that is evaluated only on failure.
    Assert {
        condition: ExprId,
        text: Arc<str>,
        why: Option<ExprId>,
    },

    Region {
        scope: ScopeId,
        name: Symbol,
        body: ExprId,
    },
    /// Gives `&mut T`. For `alloc in r [a, b, c]` the value is an array and this node a `&mut [T]`.
    Alloc {
        arena: Arena,
        value: ExprId,
    },
    /// `alloc in r [value; count]`
    AllocFill {
        arena: Arena,
        value: ExprId,
        count: ExprId,
    },
    /// `capability` is a `Tasks`, a `Sys` or a `Sim`, and `handle` the `&Nursery`. The node's type is
    /// `Result[T, Error]`, and the body's `T` or `!`.
    Nursery {
        scope: ScopeId,
        handle: LocalId,
        capability: ExprId,
        body: ExprId,
    },
    Within {
        scope: ScopeId,
        ms: ExprId,
        body: ExprId,
    },
    Shield(ExprId),

    /// Stands where a mistake was reported. A body that has one never leaves the checker.
    Error,
}

#[derive(Clone, Debug)]
pub struct DirectCall {
    pub callee: Callee,
    /// One for each of `Signature::arenas`.
    pub arenas: Vec<Arena>,
    pub args: Vec<ExprId>,
    /// Where the callee is named.
    pub name: Span,
}

#[derive(Clone, Debug)]
pub enum Stmt {
    /// `span` covers the statement. Without `otherwise`, `pat` always matches.
    Let { pat: PatId, value: Option<ExprId>, otherwise: Option<ExprId>, span: Span },
    /// The value is discarded.
    Expr(ExprId),
    /// The value is discarded. `span` covers the statement.
    Defer { action: ExprId, span: Span },
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pat: PatId,
    pub guard: Option<ExprId>,
    pub body: ExprId,
}

#[derive(Clone, Debug)]
pub enum ForSource {
    /// Over integers or `char`s.
    Range { from: ExprId, to: ExprId, inclusive: bool, reversed: bool },
    /// A `&[T]` or `&mut [T]`. The pattern is matched against a `&T` or `&mut T` for each item.
    Slice(ExprId),
    /// `let mut cursor = start; while let Some(PAT) = next { BODY }`, then `finish` if no `break` ended it.
    Cursor { cursor: LocalId, start: ExprId, next: ExprId, finish: Option<ExprId> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arena {
    /// A region parameter that is among the function's own `Signature::arenas`.
    Param(u32),
    Block(ScopeId),
}

#[derive(Clone, Debug)]
pub enum Piece {
    Text(Arc<str>),
    /// The arguments of `fmt::hole`: `value` is a `&T`, and `width` and `precision` are `usize`.
    Hole {
        value: ExprId,
        fill: char,
        width: ExprId,
        precision: ExprId,
        flags: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    WrappingAdd,
    WrappingSub,
    WrappingMul,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }
}

/// Data known at compile time. Its type comes from the node that holds it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Char(char),
    Int(i128),
    /// Already rounded, if its type is `f32`.
    Float(f64),
    /// A `&str`.
    Text(Arc<str>),
    /// A `&[u8]`.
    Bytes(Arc<[u8]>),
    Fn(Arc<Callee>),
    /// A tuple, struct, array or slice (variant 0), or a variant, with its fields in declared order.
    Fields {
        variant: u32,
        fields: Arc<[Value]>,
    },
    /// An array or slice of equal items.
    Repeat(Arc<Value>, u64),
    /// A shared reference to static memory. Every use of one constant has the same `Arc`.
    Ref(Arc<Value>),
}

#[derive(Clone, Debug)]
pub struct Pat {
    pub kind: PatKind,
    /// The type of the place that it is matched against.
    pub ty: Ty,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatKind {
    Wild,
    /// Copies or moves the place, or lends it if `by_ref` is set. `inner` is the `p` of `x @ p`.
    /// The alternatives of an `Or` bind the same locals.
    Bind {
        local: LocalId,
        by_ref: Option<Mutability>,
        inner: Option<PatId>,
    },
    /// Goes through a reference.
    Deref(PatId),
    /// Views a `Vec` as `[T]`, or a `String` as `str`.
    Contents(PatId),
    /// An inclusive range of integers, `char`s or `bool`s (0 and 1). A literal is a range of one.
    Range(i128, i128),
    FloatRange {
        from: f64,
        to: f64,
        inclusive: bool,
    },
    /// Against a `str`.
    Text(Arc<str>),
    /// A tuple or a struct, or with `variant` an enum. Fields that are not listed are under `..`.
    Fields {
        variant: Option<u32>,
        fields: Vec<(u32, PatId)>,
    },
    /// Against an array or a slice. `rest` is the `..`, a `Wild` or a lending `Bind` against `[T]`.
    Slice {
        prefix: Vec<PatId>,
        rest: Option<PatId>,
        suffix: Vec<PatId>,
    },
    Or(Vec<PatId>),
}

impl Body {
    /// Whether an expression names a place rather than computing a value.
    pub fn is_place(&self, expr: ExprId) -> bool {
        self[expr].kind.is_place()
    }
}

impl ExprKind {
    pub fn is_place(&self) -> bool {
        use ExprKind::*;
        matches!(
            self,
            Local(_) | Field { .. } | Deref(_) | Index { .. } | Slice { .. } | Contents(_) | Len(_)
        )
    }
}

impl Index<ExprId> for Body {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.index()]
    }
}

impl Index<PatId> for Body {
    type Output = Pat;

    fn index(&self, id: PatId) -> &Pat {
        &self.pats[id.index()]
    }
}

impl Index<LocalId> for Body {
    type Output = Local;

    fn index(&self, id: LocalId) -> &Local {
        &self.locals[id.index()]
    }
}
