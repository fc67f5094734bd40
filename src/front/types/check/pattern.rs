//! Patterns and their binding modes (§5).

use ast::PatternKind as Ast;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::construct::Shape;
use super::path::Named;
use super::pending::Pending;
use super::*;

/// The variables of the pattern being checked.
#[derive(Default)]
pub(super) struct Bindings {
    bound: Variables,
    /// Those of the first alternative of each `|` that is open, for the others to bind again.
    again: Vec<Variables>,
}

type Variables = IndexMap<Symbol, LocalId, FxBuildHasher>;

/// Set behind a reference: how the parts that are not plain are lent.
type Mode = Option<Mutability>;

impl Checker<'_> {
    pub(super) fn pat(&mut self, kind: PatKind, ty: Ty, span: Span) -> PatId {
        self.pats.push(Pat { kind, ty, span });
        PatId::new(self.pats.len() - 1)
    }

    /// Checks a pattern against `value`, of type `ty`, and brings its variables into scope.
    pub(super) fn bind(&mut self, pattern: &ast::Pattern, value: Option<ExprId>, ty: Ty) -> PatId {
        let (mut bindings, first) = (Bindings::default(), self.pats.len());
        let pat = self.pattern(pattern, ty, None, &mut bindings);
        self.open(bindings);
        let writes = |pat: &Pat| matches!(pat.kind, PatKind::Bind { by_ref: Some(Mutability::Mutable), .. });
        if let Some(value) = value.filter(|_| self.pats[first..].iter().any(writes)) {
            self.refuse_writing_len(value);
        }
        pat
    }

    pub(super) fn open(&mut self, bindings: Bindings) {
        bindings.bound.into_values().for_each(|local| self.bring_into_scope(local));
    }

    pub(super) fn pattern(
        &mut self,
        pattern: &ast::Pattern,
        ty: Ty,
        mode: Mode,
        bindings: &mut Bindings,
    ) -> PatId {
        let span = pattern.span;
        let kind = match &pattern.kind {
            Ast::Wild | Ast::Rest => PatKind::Wild,
            Ast::Name { name, binding, inner } if !self.is_constant_name(*name, *binding, ty) => {
                let inner = inner.as_ref().map(|inner| self.pattern(inner, ty, mode, bindings));
                return self.binding(*name, *binding, inner, ty, mode, bindings);
            }
            Ast::Or(alternatives) => PatKind::Or(self.alternatives(alternatives, ty, mode, bindings)),
            Ast::Ref { mutable, inner } => {
                return self.reference_pattern(*mutable, inner, ty, bindings, span);
            }
            _ => match *self.types.kind(self.settled(ty)) {
                TyKind::Ref(_, own, target) => {
                    let mode = Some(mode.map_or(own, |outer| outer.min(own)));
                    PatKind::Deref(self.pattern(pattern, target, mode, bindings))
                }
                _ => return deep(|| self.value_pattern(pattern, ty, mode, bindings)),
            },
        };
        self.pat(kind, ty, span)
    }

    /// Whether a lone name is a constant or a variant, or is a slip for one, rather than a new variable.
    fn is_constant_name(&self, name: Ident, binding: ast::Binding, ty: Ty) -> bool {
        if binding != ast::Binding::Value {
            return false;
        }
        match self.types.lookup(self.scope.module, name, Namespace::Value) {
            Some(Def::Const(_) | Def::Variant(..)) => true,
            Some(Def::Error) => name.name.is_capitalised(),
            _ => {
                name.name.is_capitalised()
                    && self.types.as_adt(self.peeled(ty)).is_some_and(|adt| self.types.adt(adt).is_enum)
            }
        }
    }

    fn binding(
        &mut self,
        name: Ident,
        binding: ast::Binding,
        inner: Option<PatId>,
        ty: Ty,
        mode: Mode,
        bindings: &mut Bindings,
    ) -> PatId {
        let mut by_ref = match binding {
            ast::Binding::Ref => Some(Mutability::Shared),
            ast::Binding::RefMut => Some(Mutability::Mutable),
            ast::Binding::Value | ast::Binding::Mut => None,
        };
        let mut waits = None;
        if let (None, Some(mode)) = (by_ref, mode) {
            let ty = self.settled(ty);
            match self.infer.is_plain(ty) {
                Some(true) if !self.is_unsized(ty) => {}
                Some(_) => by_ref = Some(mode),
                None => waits = Some(mode),
            }
        }
        let own = match by_ref {
            _ if waits.is_some() => self.infer.fresh(Sort::Any, name.span),
            Some(mutability) => self.types.reference(mutability, ty),
            None if self.is_unsized(ty) => {
                let error = Diagnostic::error(
                    3,
                    name.span,
                    format!("`{}` has no size, so it can only be lent", self.show(ty)),
                );
                self.report(error.help("match on a reference to it"));
                Ty::ERROR
            }
            None => ty,
        };
        let again = bindings.again.iter().rev().find_map(|first| first.get(&name.name)).copied();
        let local = again.unwrap_or_else(|| self.local(name, own, binding == ast::Binding::Mut));
        self.locals[local.index()].copied_through = mode.filter(|_| by_ref.or(waits).is_none());
        if again.is_some() {
            self.types.mention(name.span, Target::Local(self.locals[local.index()].span));
            self.demand(name.span, own, self.locals[local.index()].ty);
        }
        if let Some(twin) = bindings.bound.insert(name.name, local) {
            self.report(crate::front::resolve::declared_twice(name, self.locals[twin.index()].span));
        }
        let pat = self.pat(PatKind::Bind { local, by_ref, inner }, ty, name.span);
        if let Some(mode) = waits {
            self.choose(Pending::Binding { pat, mode });
        }
        pat
    }

    pub(super) fn choose_binding(&mut self, pat: PatId, mode: Mutability, forced: bool) -> bool {
        let Pat { kind: PatKind::Bind { local, inner, .. }, ty, span } = self.pats[pat.index()] else {
            return true;
        };
        let own = self.locals[local.index()].ty;
        // With nothing else to go by, the variable's own uses tell.
        let copies = self.infer.is_plain(ty).or(forced.then(|| !matches!(self.kind(own), TyKind::Ref(..))));
        let Some(copies) = copies else { return false };
        let by_ref = (!copies).then_some(mode);
        self.locals[local.index()].copied_through = copies.then_some(mode);
        self.pats[pat.index()].kind = PatKind::Bind { local, by_ref, inner };
        self.demand(span, by_ref.map_or(ty, |mode| self.types.reference(mode, ty)), own);
        true
    }

    fn alternatives(
        &mut self,
        written: &[ast::Pattern],
        ty: Ty,
        mode: Mode,
        bindings: &mut Bindings,
    ) -> Vec<PatId> {
        let (start, outer) = (bindings.bound.len(), bindings.again.len());
        bindings.again.push(Variables::default());
        let mut pats = Vec::with_capacity(written.len());
        for alternative in written {
            pats.push(self.pattern(alternative, ty, mode, bindings));
            let own = bindings.bound.split_off(start);
            let first = &mut bindings.again[outer];
            let beyond = |some: &Variables, others: &Variables| {
                some.iter().find(|(name, _)| !others.contains_key(*name)).map(|(_, &local)| local)
            };
            let lacking = beyond(first, &own).map(|local| (local, alternative.span));
            let extra = beyond(&own, first).filter(|_| pats.len() > 1).map(|local| (local, written[0].span));
            if let Some((local, span)) = lacking.or(extra) {
                let local = &self.locals[local.index()];
                let error =
                    Diagnostic::error(5, span, format!("this alternative does not bind `{}`", local.name));
                self.report(
                    error.label(local.span, "bound here").help("every alternative binds the same names"),
                );
            }
            first.extend(own);
        }
        bindings.bound.extend(bindings.again.pop().unwrap_or_default());
        pats
    }

    fn reference_pattern(
        &mut self,
        mutable: bool,
        inner: &ast::Pattern,
        ty: Ty,
        bindings: &mut Bindings,
        span: Span,
    ) -> PatId {
        let mutability = if mutable { Mutability::Mutable } else { Mutability::Shared };
        let mut target = match *self.kind(ty) {
            TyKind::Ref(_, _, target) => target,
            _ => self.infer.fresh(Sort::Any, span),
        };
        if !self.infer.unify(ty, self.types.reference(mutability, target), span) {
            let error = Diagnostic::error(
                3,
                span,
                format!("this pattern is for a reference, but the value is `{}`", self.show(ty)),
            );
            self.fail_for(
                ty,
                error.help("remove the `&`: plain data is bound as a copy, and the rest by reference"),
            );
            target = Ty::ERROR;
        }
        let inner = self.pattern(inner, target, None, bindings);
        self.pat(PatKind::Deref(inner), ty, span)
    }

    /// Requires the matched value to have the pattern's type.
    pub(super) fn fits(&mut self, own: Ty, ty: Ty, span: Span) -> bool {
        if self.infer.unify(own, ty, span) || self.infer.shallow(ty) == Ty::NEVER {
            return true;
        }
        let message =
            format!("this pattern is for `{}`, but the value is `{}`", self.show(own), self.show(ty));
        let mut error = Diagnostic::error(3, span, message);
        if self.is_lang(ty, Lang::Box) {
            error =
                error.help("a pattern does not look into a `Box`: match on `*value`, or lend that with `&`");
        }
        self.fail_for(ty, error);
        false
    }

    /// Stands for a pattern with a mistake, and declares its variables so that their uses draw no more.
    fn broken(&mut self, pattern: &ast::Pattern, bindings: &mut Bindings) -> PatId {
        let mut declare = |part| _ = self.pattern(part, Ty::ERROR, None, bindings);
        match &pattern.kind {
            Ast::Variant(_, parts) | Ast::Tuple(parts) | Ast::Slice(parts) => parts.iter().for_each(declare),
            Ast::Struct { fields, .. } => fields.iter().for_each(|field| declare(&field.pattern)),
            Ast::Error => self.unread.push(pattern.span),
            _ => {}
        }
        self.failed = true;
        self.pat(PatKind::Wild, Ty::ERROR, pattern.span)
    }

    /// A pattern that looks at a value, which is not a reference.
    fn value_pattern(
        &mut self,
        pattern: &ast::Pattern,
        ty: Ty,
        mode: Mode,
        bindings: &mut Bindings,
    ) -> PatId {
        let span = pattern.span;
        let checked = match &pattern.kind {
            Ast::Name { name, .. } => match self.types.lookup(self.scope.module, *name, Namespace::Value) {
                Some(def @ (Def::Const(_) | Def::Variant(..) | Def::Error)) => {
                    let named = self.named_def(def, &ast::Segment { name: *name, args: Vec::new() });
                    self.path_pattern(named, None, ty, mode, bindings, span)
                }
                _ => self.unknown_variant(*name, ty),
            },
            Ast::Path(path) => {
                let named = self.named(path);
                self.path_pattern(named, None, ty, mode, bindings, span)
            }
            Ast::Variant(path, parts) => {
                let named = self.named(path);
                self.path_pattern(named, Some(parts), ty, mode, bindings, span)
            }
            Ast::Literal { value, negative } => self.literal_pattern(value, *negative, ty, span),
            Ast::Range { start, end, inclusive } => {
                self.range_pattern([start.as_deref(), end.as_deref()], *inclusive, ty, span)
            }
            Ast::Struct { path, fields, rest } => match self.shape_named(path) {
                Some(shape) if self.fits(shape.ty, ty, span) && !self.refuse_destructuring(shape, span) => {
                    Some(self.struct_pattern(shape, fields, *rest, mode, bindings, span))
                }
                _ => None,
            },
            Ast::Tuple(parts) => self.tuple_pattern(parts, ty, mode, bindings, span),
            Ast::Slice(parts) => self.slice_pattern(parts, ty, mode, bindings, span),
            _ => None,
        };
        checked.unwrap_or_else(|| self.broken(pattern, bindings))
    }

    fn unknown_variant(&mut self, name: Ident, ty: Ty) -> Option<PatId> {
        let &TyKind::Adt(adt, _) = self.kind(ty) else { return None };
        let variants = self.types.variants(adt);
        let exact = variants.iter().position(|variant| variant.name == name.name);
        let near = || self.types.nearest(&name.name, variants.iter().map(|variant| variant.name.as_str()));
        let index = exact
            .or_else(|| near().and_then(|near| variants.iter().position(|variant| variant.name == near)));
        let error = Diagnostic::error(
            1,
            name.span,
            format!("cannot find the variant or constant `{}` here", name.name),
        );
        self.report(match index.and_then(|index| self.shape(ty, index as u32)) {
            Some(shape) => error.suggest(name.span, &self.shape_name(shape)),
            None => error.help("to bind a variable, start its name with a small letter"),
        });
        None
    }

    /// A constant or a variant, with the `parts` in its parentheses.
    fn path_pattern(
        &mut self,
        named: Named,
        parts: Option<&[ast::Pattern]>,
        ty: Ty,
        mode: Mode,
        bindings: &mut Bindings,
        span: Span,
    ) -> Option<PatId> {
        let shape = match (named, parts) {
            (Named::Variant { ty: own, variant }, _) => {
                self.shape(own, variant).filter(|_| self.fits(own, ty, span))?
            }
            (Named::Const(constant), None) => {
                let (own, value) = self.types.constant(constant, span)?;
                return self.constant_pattern(value, self.types.erase_regions(*own), ty, span);
            }
            (Named::Error, _) => return None,
            (Named::Local(local), _) if self.locals[local.index()].ty == Ty::ERROR => return None,
            _ => {
                self.report(Diagnostic::error(
                    5,
                    span,
                    "only a variant or a constant can stand here in a pattern",
                ));
                return None;
            }
        };
        let written = if parts.is_some() { Form::Tuple } else { Form::Unit };
        let types: Tys = few(shape.variant.fields.iter().map(|field| self.field_ty(field, shape.args)));
        let parts = parts.unwrap_or_default();
        if shape.variant.form != written || !has_arity(parts, types.len()) {
            let message = format!("`{}` holds {}", self.shape_name(shape), count(types.len(), "value"));
            self.report(Diagnostic::error(3, span, message).help(self.how_written(shape)));
            return None;
        }
        let fields = self.positional(parts, &types, mode, bindings);
        Some(self.pat(PatKind::Fields { variant: Some(shape.index), fields }, shape.ty, span))
    }

    fn positional(
        &mut self,
        parts: &[ast::Pattern],
        types: &[Ty],
        mode: Mode,
        bindings: &mut Bindings,
    ) -> Vec<(u32, PatId)> {
        let (mut fields, mut index) = (Vec::with_capacity(parts.len()), 0);
        for part in parts {
            if matches!(part.kind, Ast::Rest) {
                index += types.len() + 1 - parts.len();
            } else if let Some(&ty) = types.get(index) {
                fields.push((index as u32, self.pattern(part, ty, mode, bindings)));
                index += 1;
            }
        }
        fields
    }

    fn tuple_pattern(
        &mut self,
        parts: &[ast::Pattern],
        ty: Ty,
        mode: Mode,
        bindings: &mut Bindings,
        span: Span,
    ) -> Option<PatId> {
        let types = match self.kind(ty) {
            TyKind::Tuple(types) if has_arity(parts, types.len()) => types.clone(),
            _ => {
                let types: Tys = parts.iter().map(|part| self.infer.fresh(Sort::Any, part.span)).collect();
                self.fits(self.types.tuple(&types), ty, span).then_some(types)?
            }
        };
        let fields = self.positional(parts, &types, mode, bindings);
        Some(self.pat(PatKind::Fields { variant: None, fields }, self.types.tuple(&types), span))
    }

    fn struct_pattern(
        &mut self,
        shape: Shape,
        written: &[ast::FieldPattern],
        rest: bool,
        mode: Mode,
        bindings: &mut Bindings,
        span: Span,
    ) -> PatId {
        let mut seen = vec![false; shape.variant.fields.len()];
        let mut fields = Vec::with_capacity(written.len());
        for field in written {
            let index = self.written_field(shape, field.name, field.pattern.span, &mut seen);
            let ty = index
                .map_or(Ty::ERROR, |index| self.field_ty(&shape.variant.fields[index as usize], shape.args));
            let pat = self.pattern(&field.pattern, ty, mode, bindings);
            fields.extend(index.map(|index| (index, pat)));
        }
        if !rest
            && fields.len() == written.len()
            && let Some(missing) = Self::missing_fields(shape, &seen)
        {
            let error = Diagnostic::error(5, span, format!("this pattern leaves out {missing}"));
            self.report(error.help("name every field, or end with `..`"));
        }
        let variant = self.types.adt(shape.adt).is_enum.then_some(shape.index);
        self.pat(PatKind::Fields { variant, fields }, shape.ty, span)
    }

    /// Matches `pat`, which is for a `str` or a slice, against that or what holds one.
    pub(super) fn viewed(&mut self, pat: PatId, ty: Ty) -> PatId {
        let Pat { ty: view, span, .. } = self.pats[pat.index()];
        match self.kind(ty) {
            TyKind::Adt(..) => self.pat(PatKind::Contents(pat), ty, span),
            TyKind::Var(_) => {
                self.infer.unify(ty, self.types.reference(Mutability::Shared, view), span);
                self.pat(PatKind::Deref(pat), ty, span)
            }
            _ => pat,
        }
    }

    /// The type that a slice pattern is matched against, with its item.
    pub(super) fn sequence(&mut self, ty: Ty, fixed: usize, open: bool, span: Span) -> Option<(Ty, Ty)> {
        if let &TyKind::Array(item, len) = self.kind(ty) {
            if len == fixed as u64 || open && len > fixed as u64 {
                return Some((ty, item));
            }
            self.report(Diagnostic::error(
                3,
                span,
                format!("this pattern has {}, but the array has {len}", count(fixed, "item")),
            ));
            return None;
        }
        let item =
            self.item_ty(ty).or_else(|| self.is_unknown(ty).then(|| self.infer.fresh(Sort::Any, span)));
        if item.is_none() {
            self.fail_for(
                ty,
                Diagnostic::error(
                    3,
                    span,
                    format!("this pattern is for a slice, but the value is `{}`", self.show(ty)),
                ),
            );
        }
        item.map(|item| (self.types.slice(item), item))
    }

    fn slice_pattern(
        &mut self,
        parts: &[ast::Pattern],
        ty: Ty,
        mode: Mode,
        bindings: &mut Bindings,
        span: Span,
    ) -> Option<PatId> {
        let is_rest = |part: &ast::Pattern| match &part.kind {
            Ast::Name { inner: Some(inner), .. } => matches!(inner.kind, Ast::Rest),
            kind => matches!(kind, Ast::Rest),
        };
        let at = parts.iter().position(is_rest);
        let (own, item) = self.sequence(ty, parts.len() - usize::from(at.is_some()), at.is_some(), span)?;
        // Nothing moves out of a `Vec` or a slice, so what is not plain is lent.
        let mode =
            if matches!(self.kind(own), TyKind::Slice(_)) { mode.or(Some(Mutability::Shared)) } else { mode };
        let (mut prefix, mut rest, mut suffix) = (Vec::new(), None, Vec::new());
        for (index, part) in parts.iter().enumerate() {
            match &part.kind {
                Ast::Name { name, binding, .. } if Some(index) == at => {
                    let mode = mode.or(Some(Mutability::Shared));
                    rest = Some(self.binding(*name, *binding, None, self.types.slice(item), mode, bindings));
                }
                _ if Some(index) == at => {
                    rest = Some(self.pat(PatKind::Wild, self.types.slice(item), part.span))
                }
                _ if rest.is_some() => suffix.push(self.pattern(part, item, mode, bindings)),
                _ => prefix.push(self.pattern(part, item, mode, bindings)),
            }
        }
        let pat = self.pat(PatKind::Slice { prefix, rest, suffix }, own, span);
        Some(self.viewed(pat, ty))
    }
}

fn has_arity(parts: &[ast::Pattern], len: usize) -> bool {
    if parts.iter().any(|part| matches!(part.kind, Ast::Rest)) {
        parts.len() <= len + 1
    } else {
        parts.len() == len
    }
}
