//! From types and rows as they are written to what they mean.

use smallvec::SmallVec;

use super::*;
use crate::front::resolve::nearest;
use crate::front::syntax::ast::{self, GenericKind, Ident, Symbol, TypeKind};

/// What a generic parameter's name, or an open `region` block's, stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    Type(Ty),
    Region(Region),
    Row(u16),
}

/// The names that a written type may use, beside those of its module.
#[derive(Clone)]
pub(super) struct Scope {
    pub module: ModuleId,
    pub generics: Generics,
    pub names: Vec<(Ident, Meaning)>,
    pub self_ty: Option<Ty>,
}

impl Scope {
    pub fn new(module: ModuleId) -> Scope {
        Scope { module, generics: Generics::default(), names: Vec::new(), self_ty: None }
    }

    pub fn find(&self, name: Symbol) -> Option<(Ident, Meaning)> {
        self.names.iter().rev().find(|(own, _)| own.name == name).copied()
    }
}

/// What a region that is left out stands for.
#[derive(Clone, Copy)]
pub(super) enum Elided {
    Is(Region),
    NewParam,
    /// The next region that the function type around it binds.
    NewBound(u32),
    /// It must be named, in a struct, an enum or an alias.
    RefusedInItem,
    /// It must be named, in a result that could come from so many parameters.
    RefusedInResult(usize),
}

/// Supplies what a body may leave out.
pub(super) trait Holes {
    fn ty(&mut self, span: Span) -> Ty;
    fn row(&mut self) -> Row;
    fn require(&mut self, ty: Ty, bounds: Bounds, span: Span, adt: AdtId);
}

/// Reads written types.
pub(super) struct Reader<'a> {
    pub types: &'a Types,
    pub scope: &'a mut Scope,
    pub elided: Elided,
    pub holes: Option<&'a mut dyn Holes>,
    /// The regions met so far outside function types, for elision.
    pub met: SmallVec<Region, 4>,
    pub in_alias: bool,
}

/// What the start of a path stands for.
#[derive(Clone, Copy)]
pub(super) enum Prefix {
    Def(Def),
    Ty(Ty),
}

/// A whole row, of which only a function's own may have the last two parts.
#[derive(Default)]
pub(super) struct FullRow {
    pub row: Row,
    pub arenas: Vec<u32>,
    pub exempt: bool,
}

pub fn primitive(name: &str) -> Option<Ty> {
    match name {
        "bool" => Some(Ty::BOOL),
        "char" => Some(Ty::CHAR),
        "str" => Some(Ty::STR),
        "f32" => Some(Ty::F32),
        "f64" => Some(Ty::F64),
        _ if !name.starts_with(['i', 'u']) => None,
        _ => IntTy::named(name).map(Ty::int),
    }
}

pub(super) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

impl<'a> Reader<'a> {
    pub fn new(types: &'a Types, scope: &'a mut Scope, elided: Elided) -> Reader<'a> {
        Reader { types, scope, elided, holes: None, met: SmallVec::new(), in_alias: false }
    }

    fn fail(&self, error: Diagnostic) -> Ty {
        self.types.report(error);
        Ty::ERROR
    }

    /// Reads a type that values may have.
    pub fn ty(&mut self, written: &ast::Type) -> Ty {
        let ty = self.any_ty(written);
        let (name, owned) = match self.types.kind(ty) {
            TyKind::Str => ("str", "String"),
            TyKind::Slice(_) => ("[T]", "Vec[T]"),
            _ => return ty,
        };
        self.fail(
            Diagnostic::error(
                3,
                written.span,
                format!("`{name}` has no size, so it can only stand behind a `&`"),
            )
            .help(format!("write `&{name}` for a view, or `{owned}` to own the contents")),
        )
    }

    /// Reads a type that may also be `str` or `[T]`.
    pub fn any_ty(&mut self, written: &ast::Type) -> Ty {
        let kind = match &written.kind {
            TypeKind::Path(path) => return self.path_ty(&path.segments),
            TypeKind::Ref { region, mutable, target } => {
                let region = self.region(*region, written.span);
                let mutability = if *mutable { Mutability::Mutable } else { Mutability::Shared };
                TyKind::Ref(region, mutability, self.any_ty(target))
            }
            TypeKind::Slice(item) => TyKind::Slice(self.ty(item)),
            TypeKind::Array(item, len) => {
                let item = self.ty(item);
                let Some(len) = self.types.array_len(self.scope.module, self.scope.self_ty, len) else {
                    return Ty::ERROR;
                };
                TyKind::Array(item, len)
            }
            TypeKind::Tuple(items) => TyKind::Tuple(items.iter().map(|item| self.ty(item)).collect()),
            TypeKind::Fn { params, result, row } => {
                TyKind::Fn(self.fn_ty(params, result.as_deref(), row.as_ref()))
            }
            TypeKind::Never => TyKind::Never,
            TypeKind::Infer => return self.hole(written.span),
            TypeKind::Error => TyKind::Error,
        };
        self.intern(kind)
    }

    /// Outside a body, an erased region is the trace of a mistake.
    pub fn intern(&self, kind: TyKind) -> Ty {
        let regions = match &kind {
            TyKind::Ref(region, ..) => std::slice::from_ref(region),
            TyKind::Adt(_, args) => &args.regions[..],
            _ => &[],
        };
        if self.holes.is_none() && regions.contains(&Region::Erased) {
            Ty::ERROR
        } else {
            self.types.intern(kind)
        }
    }

    fn hole(&mut self, span: Span) -> Ty {
        match &mut self.holes {
            Some(holes) => holes.ty(span),
            None => self.fail(
                Diagnostic::error(3, span, "types are inferred only inside a function's body")
                    .help("write the type here"),
            ),
        }
    }

    fn fn_ty(&mut self, params: &[ast::Type], result: Option<&ast::Type>, row: Option<&ast::Row>) -> FnTy {
        let outer = (self.elided, std::mem::take(&mut self.met));
        self.elided = Elided::NewBound(0);
        let params = params.iter().map(|param| self.ty(param)).collect();
        self.elide_in_result();
        let result = result.map_or(Ty::UNIT, |result| self.ty(result));
        (self.elided, self.met) = outer;
        let full = self.row(row);
        if let Some(row) = row.filter(|_| !full.arenas.is_empty()) {
            self.fail(
                Diagnostic::error(7, row.span, "a function type cannot allocate in a region")
                    .note("a function with `alloc(r)` cannot be used as a value"),
            );
        }
        FnTy { params, result, row: full.row }
    }

    /// Applies Rust's elision rule to what is read next, given the regions of the parameters.
    pub fn elide_in_result(&mut self) {
        self.met.dedup();
        self.elided = match self.met[..] {
            [only] => Elided::Is(only),
            _ => Elided::RefusedInResult(self.met.len()),
        };
    }

    pub fn region(&mut self, name: Option<Ident>, span: Span) -> Region {
        let region = match name {
            Some(name) if name.name == "static" => Region::Static,
            Some(name) if name.name != "_" => self.named_region(name),
            _ => self.elided_region(span),
        };
        self.met.push(region);
        region
    }

    fn named_region(&mut self, name: Ident) -> Region {
        if let Some((declared, Meaning::Region(region))) = self.scope.find(name.name) {
            self.types.mention(name.span, Target::Local(declared.span));
            return region;
        }
        self.fail(
            Diagnostic::error(1, name.span, format!("cannot find the region `{}`", name.name))
                .help(format!("declare it among the item's generics: `[{}]`", name.name)),
        );
        // Later uses are the same mistake.
        self.scope.names.push((name, Meaning::Region(Region::Erased)));
        Region::Erased
    }

    fn elided_region(&mut self, span: Span) -> Region {
        let (message, help) = match &mut self.elided {
            Elided::Is(region) => return *region,
            Elided::NewParam => {
                self.scope.generics.regions.push(Symbol::new(""));
                return Region::Param(self.scope.generics.regions.len() as u32 - 1);
            }
            Elided::NewBound(next) => {
                *next += 1;
                return Region::Bound(*next - 1);
            }
            Elided::RefusedInItem => (
                "a type that holds a reference must name its region",
                "declare one, as in `struct Lexer[r] { rest: &r str }`, or write `&static` for a literal",
            ),
            Elided::RefusedInResult(0) => (
                "the result holds a reference, but no parameter lends one",
                "return an owned value, or write `&static` for a literal",
            ),
            Elided::RefusedInResult(_) => (
                "cannot tell which parameter the result is lent from",
                "name a region, as in `fn longer[r](a: &r str, b: &r str) -> &r str`",
            ),
        };
        self.fail(Diagnostic::error(6, span, message).help(help));
        self.elided = Elided::Is(Region::Erased);
        Region::Erased
    }

    pub fn row(&mut self, written: Option<&ast::Row>) -> FullRow {
        let mut full = FullRow::default();
        for effect in written.iter().flat_map(|row| &row.effects) {
            match (effect.name.name.as_str(), effect.argument) {
                ("io", None) => full.row.effects |= Effects::IO,
                ("block", None) => full.row.effects |= Effects::BLOCK,
                ("log", None) => full.row.effects |= Effects::LOG,
                ("hw", None) => full.row.effects |= Effects::HW,
                ("exempt", None) if self.types.module(self.scope.module).is_std => full.exempt = true,
                ("alloc", Some(place)) if place.name == "heap" => full.row.effects |= Effects::HEAP,
                ("alloc", Some(place)) => match self.named_region(place) {
                    Region::Param(index) if !full.arenas.contains(&index) => full.arenas.push(index),
                    Region::Block(_) => full.arenas.push(u32::MAX),
                    _ => {}
                },
                (_, argument) => match self.scope.find(effect.name.name) {
                    Some((_, Meaning::Row(bit))) if argument.is_none() => full.row.params |= bit,
                    _ => {
                        self.fail(unknown_effect(effect));
                        // It may have been meant as any of them.
                        full.exempt = true;
                    }
                },
            }
        }
        full
    }

    fn path_ty(&mut self, segments: &[ast::Segment]) -> Ty {
        let last = &segments[segments.len() - 1];
        match self.prefix(segments, false) {
            Prefix::Ty(ty) => ty,
            Prefix::Def(def) => self.instance(def, last.name, &last.args),
        }
    }

    /// Resolves names of modules and types. A `Def` has not yet been given the last segment's arguments.
    /// `has_more` tells whether the path goes on after them.
    pub fn prefix(&mut self, segments: &[ast::Segment], has_more: bool) -> Prefix {
        let types = self.types;
        let mut found = self.first(&segments[0], has_more || segments.len() > 1);
        for pair in segments.windows(2) {
            let name = pair[1].name;
            let def = match found {
                Prefix::Def(parent @ (Def::Std | Def::Module(_) | Def::Error)) => {
                    types.refuse_args(&pair[0]);
                    types.child(self.scope.module, parent, name, Namespace::Type).unwrap_or_else(|_| {
                        self.fail(match types.child(self.scope.module, parent, name, Namespace::Value) {
                            Ok(value) => self.not_a_type(name, types.noun(value)),
                            Err(_) => types.missing_child(self.scope.module, parent, name),
                        });
                        Def::Error
                    })
                }
                _ => {
                    let message = format!("`{}::{}` is not a type", pair[0].name.name, name.name);
                    self.fail(Diagnostic::error(1, name.span, message));
                    Def::Error
                }
            };
            types.mention(name.span, Target::Item(def));
            found = Prefix::Def(def);
        }
        found
    }

    fn not_a_type(&self, name: Ident, noun: &str) -> Diagnostic {
        Diagnostic::error(1, name.span, format!("expected a type, found the {noun} `{}`", name.name))
    }

    fn first(&mut self, segment: &ast::Segment, has_more: bool) -> Prefix {
        let (types, name) = (self.types, segment.name);
        let ty = match self.scope.find(name.name) {
            Some((declared, Meaning::Type(ty))) => {
                types.mention(name.span, Target::Local(declared.span));
                Some(ty)
            }
            _ if name.name == "Self" => self.scope.self_ty,
            // A primitive wins over a module of its name, such as `std::char`.
            _ => primitive(&name.name),
        };
        if let Some(ty) = ty {
            types.refuse_args(segment);
            return Prefix::Ty(ty);
        }
        if let Some(def) = types.lookup(self.scope.module, name, Namespace::Type) {
            types.mention(name.span, Target::Item(def));
            return Prefix::Def(def);
        }
        if types.is_newly_missing(self.scope.module, name.name) {
            self.fail(self.unknown_type(name, has_more));
        }
        Prefix::Def(Def::Error)
    }

    fn unknown_type(&self, name: Ident, has_more: bool) -> Diagnostic {
        let (types, module) = (self.types, self.scope.module);
        if name.name == "Self" {
            return Diagnostic::error(1, name.span, "`Self` names no type here")
                .note("it does inside an `impl`, but not in the constants of a generic one");
        }
        match self.scope.find(name.name) {
            Some((_, Meaning::Region(_))) => return self.not_a_type(name, "region"),
            Some((_, Meaning::Row(_))) => return self.not_a_type(name, "effect variable"),
            _ => {}
        }
        if let Some(value) = types.lookup(module, name, Namespace::Value).filter(|_| !has_more) {
            return self.not_a_type(name, types.noun(value));
        }
        let noun = if has_more && !name.name.is_capitalised() { "module" } else { "type" };
        let error = Diagnostic::error(1, name.span, format!("cannot find the {noun} `{}`", name.name));
        if let Some(advice) = habits::for_type(&name.name).filter(|_| noun == "type") {
            return error.help(advice);
        }
        if !types.may_search_names() {
            return error;
        }
        let items =
            types.names_in_scope(module, name.span.start).filter(|(_, space, _)| *space == Namespace::Type);
        let params = self.scope.generics.types.iter().map(|param| param.name);
        let primitives = IntTy::ALL.map(IntTy::name).into_iter().chain(["bool", "char", "str", "f32", "f64"]);
        let known = items.map(|(name, ..)| name).chain(params).map(Symbol::as_str).chain(primitives);
        match (types.import_for(module, name.name, Namespace::Type), nearest(&name.name, known)) {
            (Some(path), _) => types.suggest_import(error, module, &path),
            (None, Some(near)) => error.suggest(name.span, near),
            (None, None) if name.name.len() == 1 => error.help(format!(
                "to make it a type parameter, declare it among the item's generics: `[{}]`",
                name.name
            )),
            (None, None) => error,
        }
    }

    /// The type that a struct, an enum or an alias gives with these arguments.
    pub fn instance(&mut self, def: Def, name: Ident, written: &[ast::Type]) -> Ty {
        let types = self.types;
        match def {
            Def::Adt(adt) => {
                let generics = types.adt_generics(adt);
                let Some(args) = self.args(generics, name, written) else { return Ty::ERROR };
                self.require_bounds(adt, &args, name.span);
                self.intern(TyKind::Adt(adt, args))
            }
            Def::Alias(alias) => {
                let Some((generics, ty)) = types.alias(alias, name.span) else { return Ty::ERROR };
                match self.args(generics, name, written).map_or(Ty::ERROR, |args| types.apply(*ty, &args)) {
                    ty if types.is_too_intricate(ty) => self.fail(validate::too_intricate(name.span)),
                    ty if self.in_alias => ty,
                    ty => {
                        self.require_all_bounds(ty, name.span);
                        ty
                    }
                }
            }
            Def::Error => Ty::ERROR,
            _ => self.fail(self.not_a_type(name, types.noun(def))),
        }
    }

    fn require_bounds(&mut self, adt: AdtId, args: &Args, span: Span) {
        let params = args.types.iter().zip(&self.types.adt_generics(adt).types);
        for (&arg, param) in params.filter(|(_, param)| param.bounds != Bounds::NONE) {
            match &mut self.holes {
                Some(holes) => holes.require(arg, param.bounds, span, adt),
                None if self.in_alias => {}
                None => self.types.require_later(self.scope, arg, param.bounds, span, adt),
            }
        }
    }

    /// As in Rust, the bounds inside an alias are checked where it is used.
    fn require_all_bounds(&mut self, ty: Ty, span: Span) {
        let kind = self.types.kind(ty);
        if let TyKind::Adt(adt, args) = kind {
            self.require_bounds(*adt, args, span);
        }
        kind.parts().for_each(|part| self.require_all_bounds(part, span));
    }

    /// Which sort of parameter a written argument is for.
    pub fn sort_of(&self, written: &ast::Type) -> (GenericKind, Option<Ident>) {
        let TypeKind::Path(path) = &written.kind else { return (GenericKind::Type, None) };
        let Some(name) = path.as_name() else { return (GenericKind::Type, None) };
        let is_type = || {
            name.name.is_capitalised()
                || primitive(&name.name).is_some()
                || habits::for_type(&name.name).is_some()
                || self.types.lookup(self.scope.module, name, Namespace::Type).is_some()
        };
        let sort = match self.scope.find(name.name) {
            Some((_, Meaning::Row(_))) => GenericKind::Effect,
            Some((_, Meaning::Region(_))) => GenericKind::Region,
            _ if is_type() => GenericKind::Type,
            _ => GenericKind::Region,
        };
        (sort, Some(name))
    }

    fn args(&mut self, generics: &Generics, name: Ident, written: &[ast::Type]) -> Option<Args> {
        let mut args = Args::default();
        let mut spare = written.len().saturating_sub(generics.types.len());
        for arg in written {
            match self.sort_of(arg) {
                (GenericKind::Effect, Some(row)) => {
                    if let Some((_, Meaning::Row(params))) = self.scope.find(row.name) {
                        args.rows.push(Row { params, ..Row::default() });
                    }
                }
                (GenericKind::Region, region) if spare > 0 || !generics.regions.is_empty() => {
                    spare = spare.saturating_sub(1);
                    args.regions.push(self.region(region, arg.span));
                }
                _ if matches!(arg.kind, TypeKind::Infer)
                    && spare > 0
                    && args.regions.len() < generics.regions.len() =>
                {
                    spare -= 1;
                    args.regions.push(self.region(None, arg.span));
                }
                _ => args.types.push(self.ty(arg)),
            }
        }
        if args.regions.is_empty() {
            args.regions = few(generics.regions.iter().map(|_| self.region(None, name.span)));
        }
        if args.rows.is_empty() {
            args.rows =
                few(generics.rows.iter().map(|_| self.holes.as_mut().map_or(Row::default(), |h| h.row())));
        }
        if let Some(holes) = self.holes.as_mut().filter(|_| args.types.is_empty()) {
            args.types = few(generics.types.iter().map(|_| holes.ty(name.span)));
        }
        let counts = [
            (generics.types.len(), args.types.len(), "type argument"),
            (generics.regions.len(), args.regions.len(), "region"),
            (generics.rows.len(), args.rows.len(), "effect variable"),
        ];
        let Some((wanted, given, noun)) = counts.into_iter().find(|(wanted, given, _)| wanted != given)
        else {
            return Some(args);
        };
        if !args.types.iter().any(|&ty| ty.has_error()) {
            let message = format!("`{}` takes {}, but is given {given}", name.name, count(wanted, noun));
            let error = Diagnostic::error(3, name.span, message);
            let params = generics.regions.iter().chain(generics.types.iter().map(|param| &param.name));
            let params: Vec<&str> = params.chain(&generics.rows).map(|name| name.as_str()).collect();
            self.fail(match name.name.as_str() {
                "Result" if given == 1 => error.help("name the error's type too: `Result[T, Error]`"),
                _ if params.is_empty() => error,
                _ => error.help(format!("it is declared as `{}[{}]`", name.name, params.join(", "))),
            });
        }
        None
    }
}

fn unknown_effect(effect: &ast::Effect) -> Diagnostic {
    let name = effect.name;
    let error = Diagnostic::error(8, effect.span, format!("there is no effect `{}`", name.name));
    match (name.name.as_str(), nearest(&name.name, ["io", "block", "log", "hw"])) {
        ("alloc" | "heap", _) => error.suggest(effect.span, "alloc(heap)"),
        (_, Some(near)) => error.suggest(effect.span, near),
        _ => error.note("the effects are `io`, `block`, `alloc(heap)`, `alloc(r)`, `log` and `hw`").help(
            format!("to pass a row through, declare a variable among the generics: `[effect {}]`", name.name),
        ),
    }
}

impl Types {
    pub(super) fn refuse_args(&self, segment: &ast::Segment) {
        if let Some(first) = segment.args.first() {
            let message = format!("`{}` takes no generic arguments", segment.name.name);
            self.report(Diagnostic::error(3, first.span, message));
        }
    }

    /// Whether a name that a module lacks is worth an error. One missing `use` or item is one mistake.
    pub(super) fn is_newly_missing(&self, module: ModuleId, name: Symbol) -> bool {
        let is_generic = name.len() == 1 || name == "Self";
        !self.module(module).damaged
            && (is_generic || self.declared.missing.borrow_mut().insert((module, name)))
    }

    pub(super) fn suggest_import(&self, error: Diagnostic, module: ModuleId, path: &str) -> Diagnostic {
        let module = self.module(module);
        let text = &self.sources[module.file].text;
        let line_start = |at: u32| text[..at as usize].rfind('\n').map_or(0, |end| end + 1);
        let header = || {
            text.split_inclusive('\n').take_while(|line| line.starts_with("#!") || line.starts_with("//!"))
        };
        let first = module.imports.first().filter(|import| import.within.is_none());
        let at = first
            .map_or_else(|| header().map(str::len).sum(), |import| line_start(import.ast.span.start))
            as u32;
        let line = format!("use {path};");
        error.help(format!("add `{line}`")).fix(
            format!("Add `{line}`"),
            Span::new(module.file, at, at),
            line + "\n",
        )
    }
}
