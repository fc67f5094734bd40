//! The tables of modules and items. Each entry owns its syntax.

use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Items, Namespace, index_type};
use crate::front::nesting::Nesting;
use crate::front::syntax::ast::{self, Docs, Ident, Symbol};
use crate::front::{FileId, Span, syntax};

index_type!(ModuleId);
index_type!(FnId);
index_type! {
    /// A struct or an enum.
    AdtId
}
index_type!(ConstId);
index_type!(AliasId);
index_type!(ImplId);

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    /// The `std` of `std::mem::swap`.
    Std,
    Module(ModuleId),
    Fn(FnId),
    Adt(AdtId),
    Variant(AdtId, u32),
    Const(ConstId),
    Alias(AliasId),
    /// Something whose declaration has a mistake that was reported.
    Error,
}

type Names = FxHashMap<(Symbol, Namespace), Binding>;

pub struct Module {
    /// As a `use` writes it: `std::vec`, `store::wal`.
    pub path: String,
    pub file: FileId,
    pub is_std: bool,
    /// The parser skipped some of it, so a name that seems missing may be there.
    pub damaged: bool,
    pub names: Names,
    /// Items inside functions, by the start of the block in which they are visible.
    pub(super) inner_names: FxHashMap<u32, Names>,
    /// Those blocks.
    pub(super) blocks: Nesting,
    pub imports: Vec<Import>,
    /// The modules that define the prelude types which this one names.
    pub(super) named_prelude: Mutex<FxHashSet<ModuleId>>,
}

impl Module {
    /// The path that users know it by: they see `std::http::client` only through `std::http`.
    pub fn public_path(&self) -> &str {
        let inner = self.path.match_indices("::").nth(1).filter(|_| self.is_std);
        inner.map_or(&self.path, |(at, _)| &self.path[..at])
    }

    pub(super) fn named_prelude(&self) -> MutexGuard<'_, FxHashSet<ModuleId>> {
        self.named_prelude.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The items of the blocks around an offset, innermost first, and then those of the file.
    pub(super) fn scopes_at(&self, at: u32) -> impl Iterator<Item = &Names> {
        let inner = self.blocks.around(at).filter_map(|block| self.inner_names.get(&block.start));
        inner.chain([&self.names])
    }

    pub fn name(&self) -> &str {
        self.public_path().rsplit("::").next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub def: Def,
    pub public: bool,
    pub span: Span,
    /// Its place in `Module::imports`.
    pub import: Option<usize>,
}

pub struct Import {
    pub ast: ast::Import,
    pub public: bool,
    /// The block that it stands in, if not at the top of its file.
    pub within: Option<Span>,
    pub(super) start: ImportStart,
    pub(super) bound: bool,
    pub(super) used: AtomicBool,
    pub def: Def,
    /// What the names of its path stand for.
    pub steps: Vec<(Span, Def)>,
}

#[derive(Clone, Copy)]
pub(super) enum ImportStart {
    /// The first so many names of the path are this module's.
    Module(ModuleId, usize),
    /// No file has such a name.
    Missing,
    Failed,
}

/// What every item has.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub name: Ident,
    pub module: ModuleId,
    pub public: bool,
    pub docs: Docs,
    /// The whole item.
    pub span: Span,
}

pub struct Function {
    pub head: Head,
    pub owner: Option<ImplId>,
    pub test: Option<Test>,
    pub ast: Syntax,
}

/// Derefs to a function's tree. A program needs few of std's, so each is parsed when it is first looked at.
pub enum Syntax {
    Read(Box<ast::Function>),
    Unread(Arc<str>, Span, OnceLock<Box<ast::Function>>),
}

impl Deref for Syntax {
    type Target = ast::Function;

    fn deref(&self) -> &ast::Function {
        match self {
            Syntax::Read(function) => function,
            Syntax::Unread(text, span, function) => {
                function.get_or_init(|| syntax::parse_function(text, *span))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Test {
    /// The text of `traps "…"`.
    pub traps: Option<String>,
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.head.name.name.as_str()
    }

    pub fn is_extern(&self) -> bool {
        self.ast.body.is_none()
    }

    pub fn has_receiver(&self) -> bool {
        self.ast.receiver.is_some()
    }
}

pub struct Adt {
    pub head: Head,
    pub is_enum: bool,
    pub is_resource: bool,
    pub lang: Option<Lang>,
    pub generics: Vec<ast::Generic>,
    /// A struct has one, under its own name.
    pub variants: Vec<ast::Variant>,
    /// Empty for a struct.
    pub variant_by_name: FxHashMap<Symbol, u32>,
}

impl Adt {
    pub fn name(&self) -> &'static str {
        self.head.name.name.as_str()
    }
}

/// The std types that the compiler knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lang {
    Option,
    Result,
    Error,
    Vec,
    String,
    Box,
    Map,
    Set,
    Deque,
    Heap,
    Pool,
    Ptr,
    Slot,
    Thread,
    Tx,
    Rx,
    Recv,
    Nursery,
    InterruptGuard,
    Sys,
    Sim,
    Tasks,
    /// Any other capability of §9.
    Capability,
}

impl Lang {
    pub fn is_capability(self) -> bool {
        matches!(self, Lang::Sys | Lang::Sim | Lang::Tasks | Lang::Capability)
    }

    pub(super) fn of(module: &Module, name: &str) -> Option<Lang> {
        if !module.is_std {
            return None;
        }
        Some(match (module.name(), name) {
            ("option", "Option") => Lang::Option,
            ("result", "Result") => Lang::Result,
            ("error", "Error") => Lang::Error,
            ("vec", "Vec") => Lang::Vec,
            ("string", "String") => Lang::String,
            ("boxed", "Box") => Lang::Box,
            ("map", "Map") => Lang::Map,
            ("set", "Set") => Lang::Set,
            ("deque", "Deque") => Lang::Deque,
            ("heap", "Heap") => Lang::Heap,
            ("pool", "Pool") => Lang::Pool,
            ("raw", "Ptr") => Lang::Ptr,
            ("raw", "Slot") => Lang::Slot,
            ("threads", "Thread") => Lang::Thread,
            ("threads", "Tx") => Lang::Tx,
            ("threads", "Rx") => Lang::Rx,
            ("threads", "Recv") => Lang::Recv,
            ("threads", "Nursery") => Lang::Nursery,
            ("threads", "Tasks") => Lang::Tasks,
            ("sys", "InterruptGuard") => Lang::InterruptGuard,
            ("sys", "Sys") => Lang::Sys,
            ("sys", "Sim") => Lang::Sim,
            ("threads", "Daemons")
            | ("sys", "Clock" | "Rand" | "Env" | "Signals")
            | ("io", "Input" | "Output")
            | ("net", "Net")
            | ("fs", "Fs")
            | ("proc", "Proc") => Lang::Capability,
            _ => return None,
        })
    }
}

pub struct Const {
    pub head: Head,
    pub owner: Option<ImplId>,
    pub ast: ast::Const,
}

pub struct Alias {
    pub head: Head,
    pub ast: ast::Alias,
}

pub struct Impl {
    pub module: ModuleId,
    pub generics: Vec<ast::Generic>,
    pub ty: ast::Type,
    /// Each is a `Fn`, a `Const` or an `Error`.
    pub members: Vec<(Ident, Def)>,
}

impl Items {
    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.index()]
    }

    pub fn function(&self, id: FnId) -> &Function {
        &self.functions[id.index()]
    }

    pub fn adt(&self, id: AdtId) -> &Adt {
        &self.adts[id.index()]
    }

    pub fn function_ids(&self) -> impl Iterator<Item = FnId> + use<> {
        (0..self.functions.len()).map(FnId::new)
    }

    /// A variant gives its enum's.
    pub fn head(&self, def: Def) -> Option<&Head> {
        match def {
            Def::Fn(id) => Some(&self.function(id).head),
            Def::Adt(id) | Def::Variant(id, _) => Some(&self.adt(id).head),
            Def::Const(id) => Some(&self.consts[id.index()].head),
            Def::Alias(id) => Some(&self.aliases[id.index()].head),
            Def::Std | Def::Module(_) | Def::Error => None,
        }
    }

    /// Where the name is declared, and its doc comment.
    pub fn declaration(&self, def: Def) -> Option<(Span, Docs)> {
        match def {
            Def::Module(id) => Some((Span::new(self.module(id).file, 0, 0), None)),
            Def::Variant(id, index) => {
                let variant = &self.adt(id).variants[index as usize];
                Some((variant.name.span, variant.docs))
            }
            _ => self.head(def).map(|head| (head.name.span, head.docs)),
        }
    }

    /// Whether code in `from` may use something of `owner`. All of std sees all of std.
    pub fn sees(&self, from: ModuleId, owner: ModuleId, public: bool) -> bool {
        public || from == owner || (self.module(from).is_std && self.module(owner).is_std)
    }

    /// What to call a `Def` in a message.
    pub fn noun(&self, def: Def) -> &'static str {
        match def {
            Def::Std | Def::Module(_) => "module",
            Def::Fn(id) if self.function(id).owner.is_some() => "method",
            Def::Fn(_) => "function",
            Def::Adt(id) if self.adt(id).is_enum => "enum",
            Def::Adt(_) => "struct",
            Def::Variant(..) => "variant",
            Def::Const(_) => "constant",
            Def::Alias(_) => "type alias",
            Def::Error => "item",
        }
    }
}
