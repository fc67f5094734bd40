//! Finding the method that a call means.

use smallvec::SmallVec;

use super::call::Call;
use super::finish::Why;
use super::*;

/// The members of one name in a type's family.
#[derive(Default)]
pub(super) struct Found {
    /// Several only if the type's arguments are not yet known.
    pub usable: SmallVec<Def, 2>,
    private: Option<Def>,
    for_other_instances: Option<Def>,
}

impl Checker<'_> {
    pub(super) fn members(&self, ty: Ty, name: Symbol) -> Found {
        let mut found = Found::default();
        for member in self.types.members_named(self.family(ty), name) {
            match (self.types.head(member), self.types.owner(member)) {
                (Some(head), _) if !self.sees(head.module, head.public) => found.private = Some(member),
                (_, Some(owner)) if !self.could_fit(self.types.impl_ty(owner), ty) => {
                    found.for_other_instances = Some(member)
                }
                _ => found.usable.push(member),
            }
        }
        found
    }

    /// A number of unknown width has the methods that all widths share.
    fn family(&self, ty: Ty) -> Ty {
        match self.infer.unknown(ty) {
            Some(Sort::Int) => self.types.intern(TyKind::Param { index: 0, bounds: Bounds::INT }),
            Some(Sort::Float) => self.types.intern(TyKind::Param { index: 0, bounds: Bounds::FLOAT }),
            _ => self.infer.shallow(ty),
        }
    }

    /// Whether `ty` may yet be an instance of the type of an `impl`.
    fn could_fit(&self, pattern: Ty, ty: Ty) -> bool {
        match (self.types.kind(pattern), self.kind(ty)) {
            (TyKind::Param { .. } | TyKind::Error, _) | (_, TyKind::Error) => true,
            (wanted, &TyKind::Var(var)) => matches!(
                (self.infer.sort(var), wanted),
                (Sort::Any, _) | (Sort::Int, TyKind::Int(_)) | (Sort::Float, TyKind::Float(_))
            ),
            (a, b) => a.same_outside(b) && a.parts().zip(b.parts()).all(|(a, b)| self.could_fit(a, b)),
        }
    }

    /// The error for a member that is there but cannot be used.
    pub(super) fn unusable_member(&self, found: &Found, ty: Ty, name: Ident) -> Option<Diagnostic> {
        if let Some(member) = found.for_other_instances {
            let owner = self.types.owner(member)?;
            let has = self.types.display(self.types.impl_ty(owner), &self.types.impl_scope(owner).generics);
            let message = format!("`{}` belongs to `{has}`, not to `{}`", name.name, self.show(ty));
            return Some(Diagnostic::error(3, name.span, message));
        }
        let member = found.private?;
        // Std's private methods are no part of what users know.
        let head = self.types.head(member).filter(|head| !self.types.module(head.module).is_std)?;
        Some(self.types.private(name, self.types.noun(member), head.module, head.name.span))
    }

    fn takes_self(&self, member: Def) -> bool {
        member == Def::Error
            || matches!(member, Def::Fn(function) if self.types.function(function).has_receiver())
    }

    /// The type whose methods this one has as well.
    pub(super) fn view_ty(&self, ty: Ty) -> Option<Ty> {
        match self.kind(ty) {
            TyKind::Slice(_) => None,
            _ if self.is_lang(ty, Lang::String) => Some(Ty::STR),
            _ => self.item_ty(ty).map(|item| self.types.slice(item)),
        }
    }

    pub(super) fn has_method(&self, ty: Ty, name: Symbol) -> bool {
        let has = |ty| self.members(ty, name).usable.iter().any(|&member| self.takes_self(member));
        has(ty) || self.view_ty(ty).is_some_and(has)
    }

    pub(super) fn method_call(
        &mut self,
        receiver: ExprId,
        name: Ident,
        brackets: Option<&ast::Brackets>,
        args: &[ast::Expr],
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let mut place = receiver;
        loop {
            let ty = self.known_base(place);
            let usable = self.members(ty, name.name).usable;
            if let Some(member) = usable.into_iter().find(|member| self.takes_self(*member)) {
                self.types.mention(name.span, Target::Item(member));
                let Def::Fn(function) = member else {
                    self.skip(args);
                    return self.poison(span);
                };
                let call = Call::new(function, Some(ty), name.span, span);
                return self.call(Call { receiver: Some(place), brackets, args, expected, ..call });
            }
            if name.name == "clone"
                && args.is_empty()
                && !matches!(self.kind(ty), TyKind::Ref(..) | TyKind::Error)
            {
                return self.clone_of(place, name.span, span);
            }
            place = match self.infer.unknown(ty) {
                Some(sort) => {
                    self.infer.unify(ty, if sort == Sort::Int { Ty::I64 } else { Ty::F64 }, span);
                    place
                }
                None if self.view_ty(ty).is_some() => self.contents(place).unwrap_or(place),
                None => match self.deref(place) {
                    Some(inner) => inner,
                    None => return self.not_a_method(receiver, name, brackets, args, span),
                },
            };
        }
    }

    fn clone_of(&mut self, place: ExprId, name: Span, span: Span) -> ExprId {
        let ty = self.ty_of(place);
        let lent = self.lend(Mutability::Shared, place);
        if self.is_unsized(ty) {
            return lent;
        }
        self.need(ty, Bounds::DATA, name, Why::Clone);
        if self.infer.is_plain(ty) != Some(true) {
            self.perform(Row::of(Effects::HEAP), name, effects::Cause::Syntax("`.clone()`"));
        }
        self.lang_call("raw::duplicate", &[ty], vec![lent], ty, span)
    }

    fn not_a_method(
        &mut self,
        receiver: ExprId,
        name: Ident,
        brackets: Option<&ast::Brackets>,
        args: &[ast::Expr],
        span: Span,
    ) -> ExprId {
        let field_span = self.span_of(receiver).to(name.span);
        let ty = match (self.find_field(receiver, name, field_span), brackets) {
            (Ok(field), Some(brackets)) => {
                let item = self.index(field, brackets, span);
                return self.call_value(item, args, span);
            }
            (Ok(field), None) if matches!(self.kind(self.ty_of(field)), TyKind::Fn(_)) => {
                return self.call_value(field, args, span);
            }
            (Ok(field), None) => {
                self.skip(args);
                let call = Span { start: name.span.end, ..span };
                let error = Diagnostic::error(
                    if name.name == "len" { 4 } else { 3 },
                    name.span,
                    format!("`{}` is a field, not a method", name.name),
                )
                .help(format!("write `.{}`, without the parentheses", name.name))
                .fix("Remove the parentheses", call, "");
                self.fail_for(self.ty_of(field), error);
                return field;
            }
            (Err(ty), _) => ty,
        };
        self.skip(args);
        let found = self.members(ty, name.name);
        let family = self.family_name(ty);
        let error =
            Diagnostic::error(1, name.span, format!("`{}` has no method `{}`", self.show(ty), name.name));
        let families = [Some(self.family(ty)), self.view_ty(ty)].into_iter().flatten();
        let methods = families.flat_map(|ty| self.types.members_of(ty, self.scope.module));
        let names = methods.filter(|(_, member)| self.takes_self(*member)).map(|(name, _)| name.as_str());
        let error = if let Some(error) = self.unusable_member(&found, ty, name) {
            error
        } else if !found.usable.is_empty() {
            error.help(format!("it takes no `self`, so it is called as `{family}::{}(…)`", name.name))
        } else if let Some(advice) = habits::for_method(&family, &name.name) {
            error.help(advice)
        } else if let Some(near) = self.types.nearest(&name.name, names.chain(["clone"])) {
            error.suggest(name.span, near)
        } else {
            self.explain_no_member(error, ty)
        };
        self.fail_for(if matches!(self.kind(ty), TyKind::Error) { ty } else { Ty::UNIT }, error)
    }
}
