//! The syntax tree.
//!
//! Chains of operators, postfixes and `else if` are lists, so the tree is only as deep as the source is
//! nested (at most `MAX_NESTING` levels, of a few nodes each) and may be walked by recursion.
//! An `Error` node, or a `damaged` flag, stands where the parser has already reported a mistake.

pub use super::symbol::Symbol;
use crate::front::source::{FileId, Span};

/// A name as written. `self` and `Self` are ordinary names here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ident {
    pub name: Symbol,
    pub span: Span,
}

/// The run of `///` lines before something; `syntax::doc_text` gives their text.
pub type Docs = Option<Span>;

#[derive(Clone, Debug, Default)]
pub struct File {
    pub id: FileId,
    pub items: Vec<Item>,
    /// Each item that is declared inside a function, with the span of its block.
    pub inner_items: Vec<(Span, Item)>,
    /// Every comment in order, docs and a `#!` line included.
    pub comments: Vec<Span>,
    /// Text between items was skipped, so a name that seems missing may be declared there.
    pub damaged: bool,
}

// Items

#[derive(Clone, Debug)]
pub struct Item {
    pub docs: Docs,
    pub public: bool,
    pub kind: ItemKind,
    /// From `pub` or the keyword to the end.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Fn(Box<Function>),
    Struct(Struct),
    Enum(Enum),
    Impl(Impl),
    Const(Const),
    Alias(Alias),
    Use(Use),
    /// Its function has the test's name and parameters, and no generics, result or row.
    Test {
        function: Box<Function>,
        traps: Option<(String, Span)>,
    },
    /// An item too broken to read. Say nothing about uses of its name.
    Error(Ident),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub receiver: Option<Receiver>,
    pub params: Vec<Param>,
    pub result: Option<Type>,
    pub row: Option<Row>,
    /// From `fn` to the end of the row; a missing row belongs at its end.
    pub signature: Span,
    /// `None` for an `extern fn`, which the parser takes in any file.
    pub body: Option<Block>,
    /// The body had a syntax error. It holds what could be read, for the editor; report nothing in it.
    pub damaged: bool,
}

#[derive(Clone, Debug)]
pub struct Receiver {
    pub kind: ReceiverKind,
    /// The `r` of `&r self`.
    pub region: Option<Ident>,
    /// The word `self`.
    pub name: Ident,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReceiverKind {
    Value,
    MutValue,
    Ref,
    RefMut,
}

#[derive(Clone, Debug)]
pub struct Param {
    /// Nearly always a binding or `_`.
    pub pattern: Pattern,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Generic {
    pub kind: GenericKind,
    pub name: Ident,
    pub bounds: Vec<Ident>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GenericKind {
    Type,
    Region,
    Effect,
}

/// `!{io, alloc(heap), e}`.
#[derive(Clone, Debug)]
pub struct Row {
    pub effects: Vec<Effect>,
    pub span: Span,
}

/// `name` or `name(argument)`. The parser does not check the names.
#[derive(Clone, Debug)]
pub struct Effect {
    pub name: Ident,
    pub argument: Option<Ident>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub resource: bool,
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub docs: Docs,
    pub public: bool,
    pub name: Ident,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub docs: Docs,
    pub name: Ident,
    pub payload: Payload,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Payload {
    Unit,
    Tuple(Vec<Type>),
    Struct(Vec<Field>),
}

#[derive(Clone, Debug)]
pub struct Impl {
    pub generics: Vec<Generic>,
    pub ty: Type,
    /// Only `Fn`, `Const` and `Error`.
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Const {
    pub name: Ident,
    pub ty: Type,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub ty: Type,
}

/// `use a::b as c;` or `use a::{b, c::d};`.
#[derive(Clone, Debug)]
pub struct Use {
    pub path: Vec<Ident>,
    pub tail: UseTail,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum UseTail {
    Name,
    As(Ident),
    Group(Vec<Use>),
}

/// One name that a `use` brings in.
#[derive(Clone, Debug)]
pub struct Import {
    /// The whole path; never empty. A last `self` is already dropped.
    pub path: Vec<Ident>,
    /// What the file calls it.
    pub name: Ident,
    pub span: Span,
}

impl Use {
    pub fn imports(&self) -> Vec<Import> {
        let mut imports = Vec::new();
        self.collect(&[], &mut imports);
        imports
    }

    fn collect(&self, prefix: &[Ident], imports: &mut Vec<Import>) {
        let mut path = [prefix, &self.path].concat();
        if path.len() > 1 {
            path.pop_if(|last| last.name == "self");
        }
        let name = match &self.tail {
            UseTail::Group(group) => return group.iter().for_each(|tree| tree.collect(&path, imports)),
            UseTail::As(name) => Some(*name),
            UseTail::Name => path.last().copied(),
        };
        imports.extend(name.map(|name| Import { path, name, span: self.span }));
    }
}

impl Item {
    /// `None` for `impl` and `use`.
    pub fn name(&self) -> Option<Ident> {
        match &self.kind {
            ItemKind::Fn(function) | ItemKind::Test { function, .. } => Some(function.name),
            ItemKind::Struct(Struct { name, .. })
            | ItemKind::Enum(Enum { name, .. })
            | ItemKind::Const(Const { name, .. })
            | ItemKind::Alias(Alias { name, .. })
            | ItemKind::Error(name) => Some(*name),
            ItemKind::Impl(_) | ItemKind::Use(_) => None,
        }
    }
}

// Types

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    /// Also the primitives, `str`, `Self`, and a region or an effect variable among generic arguments.
    Path(Path),
    /// `static` is a region name like any other.
    Ref {
        region: Option<Ident>,
        mutable: bool,
        target: Box<Type>,
    },
    /// `[T]`.
    Slice(Box<Type>),
    Array(Box<Type>, Box<Expr>),
    /// `()` is the empty tuple.
    Tuple(Vec<Type>),
    Fn {
        params: Vec<Type>,
        result: Option<Box<Type>>,
        row: Option<Row>,
    },
    Never,
    /// `_`.
    Infer,
    Error,
}

/// `a::B[T]::c`; never empty.
#[derive(Clone, Debug)]
pub struct Path {
    pub segments: Vec<Segment>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub name: Ident,
    pub args: Vec<Type>,
}

impl From<Ident> for Path {
    fn from(name: Ident) -> Path {
        Path { segments: vec![Segment { name, args: Vec::new() }], span: name.span }
    }
}

impl Path {
    /// The name, if the path is nothing more.
    pub fn as_name(&self) -> Option<Ident> {
        match &self.segments[..] {
            [Segment { name, args }] if args.is_empty() => Some(*name),
            _ => None,
        }
    }
}

// Statements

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

// Expressions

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
    Int(u64, Option<IntSuffix>),
    /// The digits without underscores, so that `f32` is rounded only once. They always `parse`.
    Float(Symbol, Option<FloatSuffix>),
    Char(char),
    Byte(u8),
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntSuffix {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatSuffix {
    F32,
    F64,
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

// Patterns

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
