//! Statements and expressions.

use super::{FloatTy, Ident, IntTy, Path, Pattern, Symbol, Type, TypeKind};
use crate::front::Span;

#[derive(Clone, Debug)]
pub struct Block {
    pub stmts: Vec<Stmt>,
    pub tail: Option<Box<Expr>>,
    /// Braces included.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Let(Box<Let>),
    /// Without a semicolon the expression ends in a block, and must be `()` as in Rust.
    Expr {
        expr: Expr,
        semicolon: bool,
    },
    /// `defer stmt;` is a block of that one statement.
    Defer(Block),
    /// Its place in `File::inner_items`. It is visible in the whole block.
    Item(usize),
}

#[derive(Clone, Debug)]
pub struct Let {
    pub pattern: Pattern,
    pub ty: Option<Type>,
    pub value: Option<Expr>,
    pub otherwise: Option<Block>,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    Format(Vec<FormatPart>),
    /// Its last segment never has `args`: those arrive as a `Link` of `Brackets`. The `_` of `(a, _) = pair`
    /// is a path too.
    Path(Path),
    Paren(Box<Expr>),
    /// `()` is the empty tuple.
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat {
        value: Box<Expr>,
        count: Box<Expr>,
    },
    Struct(Box<StructLiteral>),
    /// `-5` is `Neg` of the literal 5.
    Unary(UnaryOp, Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    /// Folds from the left: `a * b + c * d - e` is `a`, then `* b`, `+ (c * d)` and `- e`.
    Binary(Box<Expr>, Vec<Operation>),
    /// Folds from the left: `a.b(c)[d]? as T`. The list is never empty.
    Chain(Box<Expr>, Vec<Link>),
    /// `op` is that of a compound assignment.
    Assign {
        op: Option<BinaryOp>,
        place: Box<Expr>,
        value: Box<Expr>,
    },
    /// Parsed anywhere, though only `for` and brackets take one.
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    /// `let P = e`, only as the condition of `if`, `while` or a guard, or an operand of its `&&`.
    Let(Box<Pattern>, Box<Expr>),
    Block {
        label: Option<Ident>,
        body: Box<Block>,
    },
    /// One branch for the `if` and one for each `else if`.
    If {
        branches: Vec<Branch>,
        otherwise: Option<Box<Block>>,
    },
    Match {
        scrutinee: Box<Expr>,
        arms: Vec<Arm>,
    },
    /// A label's name has no quote.
    Loop {
        label: Option<Ident>,
        body: Box<Block>,
    },
    While {
        label: Option<Ident>,
        condition: Box<Expr>,
        body: Box<Block>,
    },
    For {
        label: Option<Ident>,
        pattern: Box<Pattern>,
        source: Box<Expr>,
        body: Box<Block>,
    },
    Break {
        label: Option<Ident>,
        value: Option<Box<Expr>>,
    },
    Continue {
        label: Option<Ident>,
    },
    Return(Option<Box<Expr>>),
    Assert {
        condition: Box<Expr>,
        why: Option<Box<Expr>>,
    },
    Region {
        name: Ident,
        body: Box<Block>,
    },
    Alloc {
        region: Ident,
        value: Box<Expr>,
    },
    Nursery {
        name: Ident,
        tasks: Box<Expr>,
        body: Box<Block>,
    },
    Within {
        millis: Box<Expr>,
        body: Box<Block>,
    },
    Shield(Box<Block>),
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    Int(u64, Option<IntTy>),
    /// The digits without underscores, so that `f32` is rounded only once. They always `parse`.
    Float(Symbol, Option<FloatTy>),
    Char(char),
    Byte(u8),
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug)]
pub enum FormatPart {
    Text(String),
    Hole(Box<Hole>),
}

#[derive(Clone, Debug)]
pub struct Hole {
    pub value: Expr,
    /// A space unless given.
    pub fill: char,
    /// An integer literal, or the path of `name$`; a `usize`.
    pub width: Option<Expr>,
    pub precision: Option<Expr>,
    /// As `fmt::hole` takes them: bits 0-1 align (none, left, centre, right), 2 `+`, 3 `#`, 4 `0`, 5 `?`,
    /// and 8-15 the letter `x`, `X`, `o`, `b`, `e` or `E`, or 0.
    pub flags: u64,
    /// Braces included.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct StructLiteral {
    pub path: Path,
    pub fields: Vec<FieldValue>,
    pub base: Option<Expr>,
}

/// In the shorthand, `value` is a path with the span of `name`.
#[derive(Clone, Debug)]
pub struct FieldValue {
    pub name: Ident,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    Not,
    Deref,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub op: BinaryOp,
    pub op_span: Span,
    pub right: Expr,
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
    And,
    Or,
}

impl BinaryOp {
    pub fn text(self) -> &'static str {
        use BinaryOp::*;
        match self {
            Add => "+",
            Sub => "-",
            Mul => "*",
            Div => "/",
            Rem => "%",
            WrappingAdd => "+%",
            WrappingSub => "-%",
            WrappingMul => "*%",
            BitAnd => "&",
            BitOr => "|",
            BitXor => "^",
            Shl => "<<",
            Shr => ">>",
            Eq => "==",
            Ne => "!=",
            Lt => "<",
            Le => "<=",
            Gt => ">",
            Ge => ">=",
            And => "&&",
            Or => "||",
        }
    }

    /// Higher binds tighter.
    pub fn precedence(self) -> u8 {
        use BinaryOp::*;
        match self {
            Or => 1,
            And => 2,
            Eq | Ne | Lt | Le | Gt | Ge => 3,
            BitOr => 4,
            BitXor => 5,
            BitAnd => 6,
            Shl | Shr => 7,
            Add | Sub | WrappingAdd | WrappingSub => 8,
            Mul | Div | Rem | WrappingMul => 9,
        }
    }

    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }
}

#[derive(Clone, Debug)]
pub struct Link {
    pub kind: LinkKind,
    /// Of the link alone; the value so far is `base.span.to(link.span)`.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum LinkKind {
    /// In a damaged body the name is empty after a lone `.`, where the editor wants completions.
    Field(Ident),
    TupleField(u32),
    Call(Vec<Expr>),
    /// `.name(args)` or `.name[…](args)`. With brackets it may also be a call of an element of the field
    /// `name`, which only types can tell.
    Method {
        name: Ident,
        brackets: Option<Box<Brackets>>,
        args: Vec<Expr>,
    },
    Brackets(Brackets),
    Try,
    /// `as`, or `as%`.
    Cast {
        ty: Box<Type>,
        wrapping: bool,
    },
}

/// What stands in `[…]` after a value or a function's name. `xs[i]`, `cons[outer]` and `parse[u8]` look
/// alike, so whatever reads as one expression is an `Index`; after a function, ask for `types`.
#[derive(Clone, Debug)]
pub enum Brackets {
    Index(Expr),
    Types(Vec<Type>),
}

impl Brackets {
    /// The contents as generic arguments, if they can be read so.
    pub fn types(&self) -> Option<Vec<Type>> {
        match self {
            Brackets::Index(expr) => Some(vec![expr.as_type()?]),
            Brackets::Types(types) => Some(types.clone()),
        }
    }
}

impl Expr {
    /// The type that is spelt like this expression.
    pub fn as_type(&self) -> Option<Type> {
        let boxed = |expr: &Expr| expr.as_type().map(Box::new);
        let kind = match &self.kind {
            ExprKind::Path(path) => TypeKind::Path(path.clone()),
            ExprKind::Paren(inner) => return inner.as_type(),
            ExprKind::Tuple(items) => {
                TypeKind::Tuple(items.iter().map(Expr::as_type).collect::<Option<_>>()?)
            }
            ExprKind::Array(items) if items.len() == 1 => TypeKind::Slice(boxed(&items[0])?),
            ExprKind::Repeat { value, count } => TypeKind::Array(boxed(value)?, count.clone()),
            ExprKind::Borrow { mutable, place } => {
                TypeKind::Ref { region: None, mutable: *mutable, target: boxed(place)? }
            }
            ExprKind::Chain(base, links) => match (&base.kind, &links[..]) {
                (ExprKind::Path(path), [Link { kind: LinkKind::Brackets(brackets), .. }]) => {
                    let mut segments = path.segments.clone();
                    segments.last_mut()?.args = brackets.types()?;
                    TypeKind::Path(Path { segments, span: self.span })
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(Type { kind, span: self.span })
    }

    /// Whether it ends a statement without a semicolon.
    pub fn is_block_like(&self) -> bool {
        use ExprKind::*;
        matches!(
            self.kind,
            Block { .. }
                | If { .. }
                | Match { .. }
                | Loop { .. }
                | While { .. }
                | For { .. }
                | Region { .. }
                | Nursery { .. }
                | Within { .. }
                | Shield(_)
        )
    }
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub condition: Expr,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
    /// Without its comma.
    pub span: Span,
}
