//! The syntax tree.
//!
//! Chains of operators, postfixes and `else if` are lists, so the tree is only as deep as the source is
//! nested (at most `MAX_NESTING` levels, of a few nodes each) and may be walked by recursion.
//! An `Error` node, or a `damaged` flag, stands where the parser has already reported a mistake.

mod expr;
mod number;
mod pattern;

pub use expr::*;
pub use number::*;
pub use pattern::*;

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
    /// A function of which `syntax::parse_names` has read only the name.
    Unread(Ident),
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
    /// The body is left empty, for `syntax::parse_body` to read.
    pub is_outline: bool,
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
    /// Only std gives them arguments.
    pub bounds: Vec<Segment>,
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
    /// Only functions, constants and errors.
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
            | ItemKind::Unread(name)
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
