//! Types: what each item and expression is, and the rules that need only that.
//!
//! It checks names in bodies, bounds, effects, `Send`, privacy and exhaustiveness, and leaves moves,
//! mutability and loans to `flow`. Everything about an item is worked out when it is first asked for,
//! so the parts of std that a program does not reach cost nothing.

mod bounds;
mod check;
mod constant;
mod declare;
mod display;
mod facts;
mod habits;
mod instances;
mod members;
mod rewrite;
mod signature;
pub mod tree;
mod ty;
mod validate;
mod written;

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::resolve::Namespace;
pub use super::resolve::{AdtId, ConstId, Def, FnId, Items, Lang, ModuleId};
use super::syntax::ast::Symbol;
pub use super::syntax::ast::{FloatTy, IntTy};
use super::{Diagnostic, Sources, Span, few};
pub use facts::{Class, Variance};
use facts::{Facts, Shape};
pub use instances::Instances;
pub use signature::*;
pub use tree::{ScopeId, Value};
use ty::Interner;
pub use ty::Mentions;
pub use ty::{Args, Bounds, Effects, FnTy, Mutability, Region, Row, Ty, TyKind, Tys};
pub use written::primitive;

/// A program's items and their types. It derefs to the `Items`, for `function(id)`, `adt(id)` and so on.
pub struct Types {
    items: Arc<Items>,
    pub sources: Sources,
    interner: Interner,
    lang_adts: FxHashMap<Lang, AdtId>,
    lang_fns: RefCell<FxHashMap<Symbol, FnId>>,
    members: members::Members,
    declared: declare::Declared,
    type_facts: RefCell<Vec<Option<Facts>>>,
    shape_facts: RefCell<FxHashMap<Shape, Facts>>,
    variances: Vec<OnceCell<Variance>>,
    least_sizes: RefCell<Vec<Option<u64>>>,
    /// The type parameters, by function and index, that reach `std::context`.
    static_params: RefCell<FxHashSet<(FnId, usize)>>,
    is_unsound: Cell<bool>,
    name_searches: Cell<usize>,
    diagnostics: RefCell<Vec<Diagnostic>>,
    mentions: Option<RefCell<Vec<Mention>>>,
}

/// A name in the source and what it stands for, for the editor.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub span: Span,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Item(Def),
    Field {
        adt: AdtId,
        variant: u32,
        index: u32,
    },
    /// A variable or a generic parameter, by the place of its declaration.
    Local(Span),
}

impl Deref for Types {
    type Target = Items;

    fn deref(&self) -> &Items {
        &self.items
    }
}

impl Types {
    pub fn new(items: Arc<Items>, sources: Sources, keep_mentions: bool) -> Types {
        let langs =
            items.adts.iter().enumerate().filter_map(|(index, adt)| Some((adt.lang?, AdtId::new(index))));
        let mut types = Types {
            interner: Interner::new(),
            lang_adts: langs.collect(),
            lang_fns: RefCell::default(),
            members: members::Members::default(),
            declared: declare::Declared::new(&items),
            type_facts: RefCell::default(),
            shape_facts: RefCell::default(),
            variances: vec![OnceCell::new(); items.adts.len()],
            least_sizes: RefCell::default(),
            static_params: RefCell::default(),
            is_unsound: Cell::new(false),
            name_searches: Cell::new(0),
            diagnostics: RefCell::default(),
            mentions: keep_mentions.then(RefCell::default),
            items,
            sources,
        };
        types.members = members::Members::new(&types);
        types
    }

    /// Makes tables for the same program that share nothing with these, on whichever thread calls it.
    pub fn twin(&self) -> impl Fn() -> Types + Sync + use<> {
        let (items, sources) = (self.items.clone(), self.sources.clone());
        move || Types::new(items.clone(), sources.clone(), false)
    }

    #[inline]
    pub fn kind(&self, ty: Ty) -> &TyKind {
        self.interner.kind(ty)
    }

    pub fn intern(&self, kind: TyKind) -> Ty {
        self.interner.intern(kind)
    }

    /// Whether a region stands anywhere in the type, so that a value of it may hold a loan.
    #[inline]
    pub fn has_regions(&self, ty: Ty) -> bool {
        ty.mentions().contains(Mentions::LOAN)
    }

    #[inline]
    pub fn has_params(&self, ty: Ty) -> bool {
        ty.mentions().contains(Mentions::PARAM)
    }

    /// How many levels of types stand inside this one.
    pub fn depth(&self, ty: Ty) -> u32 {
        self.interner.depth(ty)
    }

    /// A reference with an erased region.
    pub fn reference(&self, mutability: Mutability, target: Ty) -> Ty {
        self.intern(TyKind::Ref(Region::Erased, mutability, target))
    }

    pub fn slice(&self, item: Ty) -> Ty {
        self.intern(TyKind::Slice(item))
    }

    pub fn tuple(&self, items: &[Ty]) -> Ty {
        self.intern(TyKind::Tuple(items.into()))
    }

    /// An instance of a struct or enum, with erased regions and empty rows.
    pub fn adt_ty(&self, adt: AdtId, types: &[Ty]) -> Ty {
        let generics = self.adt_generics(adt);
        let regions = few(generics.regions.iter().map(|_| Region::Erased));
        let rows = few(generics.rows.iter().map(|_| Row::default()));
        self.intern(TyKind::Adt(adt, Args { types: Tys::from(types), regions, rows }))
    }

    /// An instance of a type that the compiler knows: `lang_ty(Lang::Option, &[item])`.
    pub fn lang_ty(&self, lang: Lang, types: &[Ty]) -> Ty {
        self.lang_adts.get(&lang).map_or(Ty::ERROR, |&adt| self.adt_ty(adt, types))
    }

    /// Which known type this is, with its type arguments.
    #[inline]
    pub fn as_lang(&self, ty: Ty) -> Option<(Lang, &[Ty])> {
        match self.kind(ty) {
            TyKind::Adt(adt, args) => Some((self.adt(*adt).lang?, &args.types)),
            _ => None,
        }
    }

    fn as_adt(&self, ty: Ty) -> Option<AdtId> {
        if let TyKind::Adt(adt, _) = self.kind(ty) { Some(*adt) } else { None }
    }

    /// What a reference of this mutability points to.
    fn target_of(&self, ty: Ty, mutability: Mutability) -> Option<Ty> {
        match *self.kind(ty) {
            TyKind::Ref(_, own, target) if own == mutability => Some(target),
            _ => None,
        }
    }

    /// Whether it has the read-only field `.len` (§4).
    pub fn has_len(&self, ty: Ty) -> bool {
        use Lang::*;
        matches!(self.kind(ty), TyKind::Array(..) | TyKind::Slice(_) | TyKind::Str)
            || matches!(self.as_lang(ty), Some((Vec | String | Map | Set | Deque | Heap, _)))
    }

    pub fn is_lang(&self, ty: Ty, lang: Lang) -> bool {
        self.as_lang(ty).is_some_and(|(own, _)| own == lang)
    }

    /// A function of a loaded std module, such as `debug::dbg` or `Box::into_inner`.
    pub fn find_lang_fn(&self, path: &str) -> Option<FnId> {
        let def = match path.split_once("::") {
            Some((owner, name)) if owner.starts_with(char::is_uppercase) => {
                let (_, adt) = self.lang_adts.iter().find(|(_, adt)| self.adt(**adt).name() == owner)?;
                *self.members.of_adt(*adt, name.into()).first()?
            }
            _ => self.std_item(path, Namespace::Value)?,
        };
        if let Def::Fn(function) = def { Some(function) } else { None }
    }

    pub fn lang_fn(&self, path: &str) -> FnId {
        let find = || self.find_lang_fn(path).unwrap_or_else(|| panic!("std declares `{path}`"));
        *self.lang_fns.borrow_mut().entry(path.into()).or_insert_with(find)
    }

    /// The types of the fields of a tuple, a struct (variant 0) or a variant.
    pub fn field_types(&self, ty: Ty, variant: u32) -> Tys {
        match self.kind(ty) {
            TyKind::Tuple(items) => items.clone(),
            TyKind::Adt(adt, _) => {
                let count = self.variants(*adt)[variant as usize].fields.len();
                few((0..count).map(|index| self.field_type(ty, variant, index)))
            }
            _ => Tys::new(),
        }
    }

    /// The type of one of those fields.
    pub fn field_type(&self, ty: Ty, variant: u32, index: usize) -> Ty {
        match self.kind(ty) {
            TyKind::Adt(adt, args) => {
                self.erase_regions(self.apply(self.variants(*adt)[variant as usize].fields[index].ty, args))
            }
            TyKind::Tuple(items) => items[index],
            _ => Ty::ERROR,
        }
    }

    pub fn is_std(&self, function: FnId) -> bool {
        self.module(self.function(function).head.module).is_std
    }

    pub fn is_std_adt(&self, adt: AdtId) -> bool {
        self.module(self.adt(adt).head.module).is_std
    }

    /// Looking for a near name takes time in step with the program's size, so only the first errors do.
    fn may_search_names(&self) -> bool {
        self.name_searches.replace(self.name_searches.get() + 1) < 100
    }

    fn nearest<'a>(&self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        self.may_search_names().then(|| super::resolve::nearest(name, candidates)).flatten()
    }

    fn report(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic);
    }

    /// What has been found wrong since the last call.
    pub fn take_diagnostics(&self) -> Vec<Diagnostic> {
        self.diagnostics.take()
    }

    fn mention(&self, span: Span, target: Target) {
        if let Some(mentions) = &self.mentions {
            mentions.borrow_mut().push(Mention { span, target });
        }
    }

    /// Every name that has been resolved so far, if they were to be kept.
    pub fn take_mentions(&self) -> Vec<Mention> {
        self.mentions.as_ref().map(RefCell::take).unwrap_or_default()
    }

    /// Whether some type holds itself, so that a walk over its fields would never end.
    pub fn is_unsound(&self) -> bool {
        self.is_unsound.get()
    }
}
