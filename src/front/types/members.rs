//! The methods and constants that `impl` blocks give to types.

use smallvec::SmallVec;

use super::*;
use crate::front::resolve::{ImplId, declared_twice};
use crate::front::syntax::ast::Symbol;

/// A type without its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Family {
    Adt(AdtId),
    Exactly(Ty),
    Ints,
    Floats,
    Slices,
    Arrays,
}

#[derive(Default)]
pub(super) struct Members {
    by_name: FxHashMap<(Family, Symbol), SmallVec<Def, 1>>,
}

impl Members {
    pub fn new(types: &Types) -> Members {
        let mut members = Members::default();
        for (index, block) in types.impls.iter().enumerate() {
            let ty = types.impl_ty(ImplId::new(index));
            let own = match types.kind(ty) {
                TyKind::Error => continue,
                TyKind::Adt(adt, _) => types.adt(*adt).head.module == block.module,
                _ => false,
            };
            if !own && !types.module(block.module).is_std {
                let name = types.display(ty, &types.impl_scope(ImplId::new(index)).generics);
                let error = Diagnostic::error(
                    1,
                    block.ty.span,
                    format!("only its own module may give methods to `{name}`"),
                );
                types
                    .report(error.help("write a function that takes it, or wrap it in a struct of your own"));
            }
            let Some(&family) = types.families(ty).first() else { continue };
            for &(name, def) in &block.members {
                let all = members.by_name.entry((family, name.name)).or_default();
                let overlaps = |other: &&Def| {
                    types.owner(**other).is_some_and(|other| types.overlap(ty, types.impl_ty(other)))
                };
                match all.iter().find(overlaps).and_then(|first| types.head(*first)) {
                    Some(first) => types.report(declared_twice(name, first.name.span)),
                    None => all.push(def),
                }
            }
        }
        members
    }

    pub fn of_adt(&self, adt: AdtId, name: Symbol) -> &[Def] {
        self.by_name.get(&(Family::Adt(adt), name)).map_or(&[], |all| all)
    }
}

impl Types {
    /// The narrowest first.
    fn families(&self, ty: Ty) -> SmallVec<Family, 2> {
        let families: &[Family] = match self.kind(ty) {
            TyKind::Adt(adt, _) => &[Family::Adt(*adt)],
            TyKind::Int(_) => &[Family::Exactly(ty), Family::Ints],
            TyKind::Float(_) => &[Family::Exactly(ty), Family::Floats],
            TyKind::Bool | TyKind::Char | TyKind::Str => &[Family::Exactly(ty)],
            TyKind::Param { bounds, .. } if bounds.contains(Bounds::INT) => &[Family::Ints],
            TyKind::Param { bounds, .. } if bounds.contains(Bounds::FLOAT) => &[Family::Floats],
            TyKind::Slice(_) => &[Family::Slices],
            TyKind::Array(..) => &[Family::Arrays],
            _ => &[],
        };
        few(families.iter().copied())
    }

    pub fn impl_ty(&self, id: ImplId) -> Ty {
        self.impl_scope(id).self_ty.unwrap_or(Ty::ERROR)
    }

    pub fn owner(&self, member: Def) -> Option<ImplId> {
        match member {
            Def::Fn(function) => self.function(function).owner,
            Def::Const(constant) => self.consts[constant.index()].owner,
            _ => None,
        }
    }

    /// Whether one type could fit both, taking every parameter and unknown for any type.
    pub(super) fn overlap(&self, a: Ty, b: Ty) -> bool {
        match (self.kind(a), self.kind(b)) {
            (TyKind::Param { .. } | TyKind::Var(_) | TyKind::Error, _)
            | (_, TyKind::Param { .. } | TyKind::Var(_) | TyKind::Error) => true,
            (a, b) => a.same_outside(b) && a.parts().zip(b.parts()).all(|(a, b)| self.overlap(a, b)),
        }
    }

    /// The members of this name that types of the same family have, whatever their arguments.
    pub(super) fn members_named(&self, ty: Ty, name: Symbol) -> impl Iterator<Item = Def> {
        let lists =
            self.families(ty).into_iter().filter_map(move |family| self.members.by_name.get(&(family, name)));
        lists.flatten().copied()
    }

    /// Every method and constant of a type's family that `from` may use.
    pub fn members_of(&self, ty: Ty, from: ModuleId) -> impl Iterator<Item = (Symbol, Def)> {
        let families = self.families(ty);
        let lists = self.members.by_name.iter().filter(move |((family, _), _)| families.contains(family));
        let all = lists.flat_map(|((_, name), all)| all.iter().map(|&def| (*name, def)));
        all.filter(move |(_, def)| {
            self.head(*def).is_some_and(|head| self.sees(from, head.module, head.public))
        })
    }

    /// The method of this name, private or not, for exactly this type. `Callee::types` holds the
    /// arguments of its `impl`; add those of the method's own parameters, if it has any.
    pub fn method(&self, ty: Ty, name: &str) -> Option<Callee> {
        self.members_named(ty, name.into()).find_map(|member| {
            let Def::Fn(function) = member else { return None };
            let scope = self.impl_scope(self.function(function).owner?);
            let mut types = std::iter::repeat_n(Ty::ERROR, scope.generics.types.len()).collect::<Tys>();
            self.fit(scope.self_ty?, ty, &mut types).then_some(Callee { function, types })
        })
    }

    /// A private method of a std type that stands in for generated code: `free`, `duplicate`, `iter`, …
    pub fn hook(&self, ty: Ty, name: &str) -> Option<Callee> {
        self.method(ty, name).filter(|callee| self.is_hook(callee.function))
    }

    fn is_hook(&self, function: FnId) -> bool {
        self.is_std(function)
            && !self.function(function).head.public
            && self.function(function).has_receiver()
    }

    pub(super) fn has_free_hook(&self, adt: AdtId) -> bool {
        let is_hook = |member: &Def| matches!(member, Def::Fn(function) if self.is_hook(*function));
        self.is_std_adt(adt) && self.members.of_adt(adt, "free".into()).iter().any(is_hook)
    }

    /// The method that overrides a type's formatting (§4).
    pub fn show(&self, ty: Ty) -> Option<Callee> {
        self.method(ty, "show").filter(|callee| self.is_show(callee.function))
    }

    /// Whether a function is `show(&self, out: &mut String)`.
    pub(super) fn is_show(&self, function: FnId) -> bool {
        let signature = self.signature(function);
        let [receiver, out] = signature.params[..] else { return false };
        self.function(function).name() == "show"
            && self.function(function).has_receiver()
            && signature.result == Ty::UNIT
            && self.target_of(receiver, Mutability::Shared).is_some()
            && self.target_of(out, Mutability::Mutable).is_some_and(|text| self.is_lang(text, Lang::String))
    }

    /// Finds the parameters of `pattern` that make it `ty`. Those not yet found are `Ty::ERROR`.
    fn fit(&self, pattern: Ty, ty: Ty, found: &mut [Ty]) -> bool {
        match (self.kind(pattern), self.kind(ty)) {
            (TyKind::Param { index, .. }, _) => {
                let earlier = std::mem::replace(&mut found[*index as usize], ty);
                earlier == Ty::ERROR || earlier == ty
            }
            (a, b) => a.same_outside(b) && a.parts().zip(b.parts()).all(|(a, b)| self.fit(a, b, found)),
        }
    }
}
