//! The rules for whole items: recursive types, sizes, `main`, tests and `show`.

use super::*;
use crate::front::deep;
use crate::front::resolve::{AliasId, ImplId};
use crate::front::syntax::MAX_NESTING;

/// The most bytes that one value may take (card §15).
const MAX_VALUE_BYTES: u64 = 1 << 30;

/// The most types that it may take to write one out. A few lines can double a type many times over.
pub(super) const MAX_PARTS: u32 = 1 << 17;

pub(super) fn too_intricate(span: Span) -> Diagnostic {
    let message = format!(
        "this type is nested more than {MAX_NESTING} levels deep, or has more than {MAX_PARTS} parts"
    );
    Diagnostic::error(15, span, message).help("give a part of it a name of its own, as a struct")
}

impl Types {
    #[inline]
    pub(super) fn is_too_intricate(&self, ty: Ty) -> bool {
        self.interner.is_too_intricate(ty)
    }

    /// Checks all but the function bodies of some modules.
    pub fn check_items(&self, is_checked: impl Fn(ModuleId) -> bool) {
        let modules = (0..self.modules.len()).map(ModuleId::new).filter(|&id| is_checked(id));
        for &(span, def) in modules.flat_map(|id| &self.module(id).imports).flat_map(|import| &import.steps) {
            self.mention(span, Target::Item(def));
        }
        let adts = (0..self.adts.len()).map(AdtId::new).filter(|&id| is_checked(self.adt(id).head.module));
        let mut inline = Inline { types: self, params: FxHashMap::default() };
        adts.clone().for_each(|adt| _ = inline.params_of(adt));
        for adt in adts {
            let (ty, name) = (self.adt_self_ty(adt), self.adt(adt).head.name);
            let mut fields = self.variants(adt).iter().flat_map(|variant| &variant.fields);
            let is_first = fields.all(|field| {
                !matches!(self.kind(field.ty), TyKind::Adt(..))
                    || self.least_size(field.ty) <= MAX_VALUE_BYTES
            });
            self.too_large(ty, name.span, self.adt_generics(adt))
                .filter(|_| is_first)
                .into_iter()
                .for_each(|error| self.report(error));
        }
        for (index, alias) in
            self.aliases.iter().enumerate().filter(|(_, alias)| is_checked(alias.head.module))
        {
            self.alias(AliasId::new(index), alias.head.name.span);
        }
        for (index, constant) in
            self.consts.iter().enumerate().filter(|(_, constant)| is_checked(constant.head.module))
        {
            self.constant(ConstId::new(index), constant.head.name.span);
        }
        (0..self.impls.len())
            .filter(|&index| is_checked(self.impls[index].module))
            .for_each(|index| self.check_impl(ImplId::new(index)));
        self.function_ids()
            .filter(|&id| is_checked(self.function(id).head.module))
            .for_each(|id| self.check_signature(id));
        self.roots.iter().filter_map(|&root| self.main_of(root)).for_each(|main| self.check_main(main));
        for (ty, bounds, span, adt, generics) in self.declared.unchecked_bounds.take() {
            if !self.satisfies(ty, bounds) {
                self.report(self.unmet_adt_bound(ty, bounds, adt, &generics, span));
            }
        }
    }

    fn check_impl(&self, id: ImplId) {
        let (scope, ty) = (self.impl_scope(id), self.impl_ty(id));
        for (name, meaning) in &scope.names {
            if matches!(meaning, written::Meaning::Type(param) if !self.holds(ty, *param)) && !ty.has_error()
            {
                let error = Diagnostic::error(
                    3,
                    name.span,
                    format!("`{}` is not part of the type of this `impl`", name.name),
                );
                self.report(error.help("declare it on the methods that use it"));
            }
        }
    }

    /// Whether the type parameter `param` is written anywhere in `ty`.
    pub(super) fn holds(&self, ty: Ty, param: Ty) -> bool {
        ty == param || self.has_params(ty) && self.kind(ty).parts().any(|part| self.holds(part, param))
    }

    fn check_signature(&self, id: FnId) {
        let (function, signature) = (self.function(id), self.signature(id));
        let ast = &function.ast;
        if function.test.is_some()
            && !matches!(signature.params[..], [] | [Ty::ERROR])
            && !self.is_only(&signature.params, Lang::Sim)
        {
            let error = Diagnostic::error(
                14,
                ast.params.first().map_or(ast.name.span, |param| param.ty.span),
                "a test takes a `Sim` or nothing",
            );
            self.report(error.help("`sim.sys()` gives a `Sys` in the simulated world"));
        }
        if self.is_show(id) && !self.is_std(id) {
            self.check_show(id);
        }
    }

    fn is_only(&self, params: &[Ty], lang: Lang) -> bool {
        matches!(params, [only] if self.is_lang(*only, lang))
    }

    /// Whether it is `Result[(), Error]`.
    pub(super) fn is_unit_result(&self, ty: Ty) -> bool {
        matches!(self.as_lang(ty), Some((Lang::Result, &[Ty::UNIT, error])) if self.is_lang(error, Lang::Error))
    }

    fn check_main(&self, main: FnId) {
        let (ast, signature) = (&self.function(main).ast, self.signature(main));
        let is_flawed = |&ty: &Ty| ty.has_error();
        let (span, message) = if signature.params.iter().chain([&signature.result]).any(is_flawed) {
            return;
        } else if let Some(generic) = ast.generics.first() {
            (generic.span, "`main` takes no generic parameters")
        } else if !signature.params.is_empty() && !self.is_only(&signature.params, Lang::Sys) {
            (ast.name.span, "`main` takes a `Sys` or nothing")
        } else if !matches!(signature.result, Ty::UNIT | Ty::U8 | Ty::NEVER)
            && !self.is_unit_result(signature.result)
        {
            (
                ast.result.as_ref().map_or(ast.name.span, |ty| ty.span),
                "`main` returns `()`, `u8` or `Result[(), Error]`",
            )
        } else {
            return;
        };
        self.report(Diagnostic::error(1, span, message));
    }

    /// Any value may be formatted anywhere, so `show` may ask for nothing that formatting lacks (§4).
    fn check_show(&self, show: FnId) {
        let (ast, signature) = (&self.function(show).ast, self.signature(show));
        let Some(TyKind::Adt(adt, args)) = signature.self_ty.map(|ty| self.kind(ty)) else { return };
        let declared = &self.adt_generics(*adt).types;
        let is_any_type = |(index, &arg): (usize, &Ty)| match self.kind(arg) {
            TyKind::Param { bounds, .. } => {
                declared[index].bounds.contains(*bounds) && !args.types[..index].contains(&arg)
            }
            _ => false,
        };
        let is_any_region = |(index, region): (usize, &Region)| {
            matches!(region, Region::Param(_)) && !args.regions[..index].contains(region)
        };
        let is_elided = |&param: &Ty| match *self.kind(param) {
            TyKind::Ref(Region::Param(index), ..) => signature.generics.regions[index as usize].is_empty(),
            _ => false,
        };
        let is_general = args.types.len() == signature.generics.types.len()
            && args.types.iter().enumerate().all(is_any_type)
            && args.regions.iter().enumerate().all(is_any_region)
            && signature.params.iter().all(is_elided);
        if !is_general {
            let message = format!("`show` must exist for every instance of `{}`", self.adt(*adt).name());
            self.report(
                Diagnostic::error(4, ast.name.span, message)
                    .help("put it in an `impl` with the type's own parameters and no further bounds"),
            );
        } else if !Effects::HEAP.contains(signature.row.effects)
            || signature.row.params != 0
            || !signature.arenas.is_empty()
        {
            let span = ast.row.as_ref().map_or(ast.name.span, |row| row.span);
            self.report(
                Diagnostic::error(4, span, "`show` may have no effect but `alloc(heap)`")
                    .note("any f-string may call it"),
            );
        }
    }

    #[inline]
    pub(super) fn too_large(&self, ty: Ty, span: Span, generics: &Generics) -> Option<Diagnostic> {
        (self.least_size(ty) > MAX_VALUE_BYTES).then(|| {
            Diagnostic::error(
                15,
                span,
                format!("a value of `{}` would take more than 1 GiB", self.display(ty, generics)),
            )
            .help("keep large data in a `Vec`")
        })
    }

    /// The bytes that a value takes, without tags or padding.
    #[inline]
    fn least_size(&self, ty: Ty) -> u64 {
        let known = self.least_sizes.borrow().get(ty.index()).copied().flatten();
        known.unwrap_or_else(|| self.find_least_size(ty))
    }

    #[cold]
    fn find_least_size(&self, ty: Ty) -> u64 {
        let sum = |types: &[Ty]| {
            types.iter().fold(0u64, |sum, &part| sum.saturating_add(deep(|| self.least_size(part))))
        };
        let size = match self.kind(ty) {
            _ if self.is_unsound.get() => 0,
            TyKind::Bool => 1,
            TyKind::Char | TyKind::Float(FloatTy::F32) => 4,
            TyKind::Int(int) => u64::from(int.bits() / 8),
            TyKind::Float(_) | TyKind::Ref(..) | TyKind::Fn(_) => 8,
            TyKind::Array(item, len) => sum(&[*item]).saturating_mul(*len),
            TyKind::Tuple(items) => sum(items),
            TyKind::Adt(adt, args) if args.types.is_empty() && self.is_std_adt(*adt) => 1,
            TyKind::Adt(adt, _) => (0..self.variants(*adt).len() as u32)
                .map(|variant| sum(&self.field_types(ty, variant)))
                .max()
                .unwrap_or(0),
            _ => 0,
        };
        let mut sizes = self.least_sizes.borrow_mut();
        let len = sizes.len().max(ty.index() + 1);
        sizes.resize(len, None);
        sizes[ty.index()] = Some(size);
        size
    }
}

/// Finds the types that hold themselves with no pointer between.
struct Inline<'a> {
    types: &'a Types,
    /// Which of its parameters each type holds in place. `None` while its fields are being walked.
    params: FxHashMap<AdtId, Option<Vec<bool>>>,
}

impl Inline<'_> {
    fn params_of(&mut self, adt: AdtId) -> Option<Vec<bool>> {
        if let Some(known) = self.params.get(&adt) {
            return known.clone();
        }
        self.params.insert(adt, None);
        let mut held = vec![false; self.types.adt_generics(adt).types.len()];
        for field in self.types.variants(adt).iter().flat_map(|variant| &variant.fields) {
            if let Some(again) = deep(|| self.walk(field.ty, &mut held)) {
                let name = self.types.adt(again).name();
                self.types.is_unsound.set(true);
                self.types.report(
                    Diagnostic::error(
                        3,
                        field.span,
                        format!("`{name}` holds itself, so it would have no end"),
                    )
                    .help(format!("go through a `Box`, a collection or a reference, as in `Box[{name}]`")),
                );
                break;
            }
        }
        self.params.insert(adt, Some(held.clone()));
        Some(held)
    }

    /// Gives a type that is met while its own fields are being walked.
    fn walk(&mut self, ty: Ty, held: &mut [bool]) -> Option<AdtId> {
        match self.types.kind(ty) {
            TyKind::Param { index, .. } => held[*index as usize] = true,
            kind @ (TyKind::Array(..) | TyKind::Tuple(_)) => {
                return kind.parts().find_map(|part| self.walk(part, held));
            }
            TyKind::Adt(adt, args) => {
                let Some(inline) = self.params_of(*adt) else { return Some(*adt) };
                return args
                    .types
                    .iter()
                    .zip(inline)
                    .filter(|(_, inline)| *inline)
                    .find_map(|(&arg, _)| self.walk(arg, held));
            }
            _ => {}
        }
        None
    }
}
