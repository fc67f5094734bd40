//! Chains of postfixes, and among them fields and indexes.

use ast::{Brackets, Link, LinkKind};

use super::call::Call;
use super::path::Named;
use super::*;

impl Checker<'_> {
    /// `base` is a path, which may name what is not a value, or else any other expression.
    pub(super) fn chain(
        &mut self,
        base: Result<&ast::Expr, &ast::Path>,
        mut links: &[Link],
        expected: Option<Ty>,
    ) -> ExprId {
        let (mut value, start) = match base {
            Ok(base) => (self.place_or_value(base, None), base.span),
            Err(path) => (self.chain_from_path(path, &mut links, expected), path.span),
        };
        for (index, link) in links.iter().enumerate() {
            let span = start.to(link.span);
            let expected = expected.filter(|_| index + 1 == links.len());
            self.diverges |= self.ty_of(value) == Ty::NEVER;
            value = match &link.kind {
                LinkKind::Field(name) => self.field(value, *name, span),
                LinkKind::TupleField(index) => self.tuple_field(value, *index, span),
                LinkKind::Call(args) => self.call_value(value, args, span),
                LinkKind::Method { name, brackets, args } => {
                    self.method_call(value, *name, brackets.as_deref(), args, expected, span)
                }
                LinkKind::Brackets(brackets) => self.index(value, brackets, span),
                LinkKind::Try => self.try_value(value, link.span, span),
                LinkKind::Cast { ty, wrapping } => self.cast(value, ty, *wrapping, span),
            };
        }
        value
    }

    /// Checks a path, with the generic arguments and the call that follow it if it is not yet a value.
    fn chain_from_path(&mut self, path: &ast::Path, links: &mut &[Link], expected: Option<Ty>) -> ExprId {
        let named = self.named(path);
        let name = path.segments[path.segments.len() - 1].name;
        let mut span = path.span;
        match named {
            Named::Local(local) => {
                return self.node(ExprKind::Local(local), self.locals[local.index()].ty, span);
            }
            Named::Const(constant) => return self.constant(constant, span),
            _ => {}
        }
        let mut brackets = None;
        if let [Link { kind: LinkKind::Brackets(written), span: end }, rest @ ..] = links {
            (brackets, span, *links) = (Some(written), span.to(*end), rest);
        }
        let mut args = None;
        if let [Link { kind: LinkKind::Call(written), span: end }, rest @ ..] = links {
            (args, span, *links) = (Some(&written[..]), span.to(*end), rest);
        }
        let expected = expected.filter(|_| links.is_empty());
        match (named, args) {
            (Named::Fn { function, owner }, Some(args)) => {
                self.call(Call { brackets, args, expected, ..Call::new(function, owner, name.span, span) })
            }
            (Named::Fn { function, owner }, None) => {
                self.function_value(Call { brackets, ..Call::new(function, owner, name.span, span) })
            }
            (Named::Variant { ty, variant }, _) => {
                if let (Some(written), &TyKind::Adt(adt, _)) =
                    (brackets.and_then(Brackets::types), self.kind(ty))
                {
                    let given = self.reading(|reader| reader.instance(Def::Adt(adt), name, &written));
                    self.demand(span, self.types.erase_regions(given), ty);
                }
                self.variant_value(ty, variant, args, expected, span)
            }
            _ => {
                self.skip(args.unwrap_or_default());
                self.poison(span)
            }
        }
    }

    pub(super) fn field_named(&self, adt: AdtId, name: Symbol) -> Option<(u32, &Field)> {
        let only = self.types.variants(adt).first().filter(|_| !self.types.adt(adt).is_enum)?;
        only.field_by_name.get(&name).map(|&index| (index, &only.fields[index as usize]))
    }

    pub(super) fn field_ty(&mut self, field: &Field, args: &Args) -> Ty {
        self.infer.instantiate(field.ty, &args.types, &args.rows)
    }

    fn has_len(&self, ty: Ty) -> bool {
        self.types.has_len(self.infer.shallow(ty))
    }

    /// The field, if the value or what it points to has one that may be used here.
    pub(super) fn find_field(&mut self, mut base: ExprId, name: Ident, span: Span) -> Result<ExprId, Ty> {
        loop {
            let ty = self.known_base(base);
            if let TyKind::Adt(adt, args) = self.kind(ty)
                && let Some((index, field)) = self.field_named(*adt, name.name)
                && self.sees(self.types.adt(*adt).head.module, field.public)
            {
                self.types.mention(name.span, Target::Field { adt: *adt, variant: 0, index });
                let ty = self.field_ty(&self.types.variants(*adt)[0].fields[index as usize], args);
                return Ok(self.node(ExprKind::Field { base, index }, ty, span));
            }
            if name.name == "len" && self.has_len(ty) {
                return Ok(self.node(ExprKind::Len(base), Ty::USIZE, span));
            }
            base = self.deref(base).ok_or(ty)?;
        }
    }

    fn field(&mut self, base: ExprId, name: Ident, span: Span) -> ExprId {
        let ty = match self.find_field(base, name, span) {
            Ok(field) => return field,
            Err(ty) => ty,
        };
        let error =
            Diagnostic::error(1, name.span, format!("`{}` has no field `{}`", self.show(ty), name.name));
        let (owner, fields) = match self.kind(ty) {
            TyKind::Adt(adt, _) if !self.types.adt(*adt).is_enum => {
                (self.types.adt(*adt).head.module, &self.types.variants(*adt)[0].fields[..])
            }
            _ => (self.scope.module, &[][..]),
        };
        let usable =
            fields.iter().filter(|field| self.sees(owner, field.public)).map(|field| field.name.as_str());
        let near = self.types.nearest(&name.name, usable.chain(self.has_len(ty).then_some("len")));
        let error = if self.has_method(ty, name.name) {
            error.help(format!("it is a method: call it, as `.{}()`", name.name)).fix(
                "Call it",
                name.span.after(),
                "()",
            )
        } else if let Some((_, field)) =
            self.types.as_adt(ty).and_then(|adt| self.field_named(adt, name.name))
        {
            self.types.private(name, "field", owner, field.span)
        } else if let Some(near) = near {
            error.suggest(name.span, near)
        } else if self.has_len(ty) && ["length", "size", "count"].contains(&name.name.as_str()) {
            error.suggest(name.span, "len")
        } else {
            self.explain_no_member(error, ty)
        };
        self.fail_for(ty, error)
    }

    pub(super) fn explain_no_member(&self, error: Diagnostic, ty: Ty) -> Diagnostic {
        match (self.kind(ty), self.as_lang(ty)) {
            (_, Some((Lang::Option | Lang::Result, _))) => {
                error.help("if the value inside is meant, take it out with `?`, a `match` or `.unwrap()`")
            }
            (TyKind::Param { .. }, _) => error
                .note("a type parameter has no fields or methods")
                .help("take a function as a parameter instead"),
            (TyKind::Tuple(items), _) if !items.is_empty() => {
                error.help("a tuple's fields are `.0`, `.1` and so on")
            }
            _ => error,
        }
    }

    /// The place behind all of a value's references and boxes.
    pub(super) fn look_through(&mut self, mut value: ExprId) -> (ExprId, Ty) {
        loop {
            let ty = self.known_base(value);
            match self.deref(value) {
                Some(inner) => value = inner,
                None => return (value, ty),
            }
        }
    }

    fn tuple_field(&mut self, base: ExprId, index: u32, span: Span) -> ExprId {
        let (base, ty) = self.look_through(base);
        if let TyKind::Tuple(items) = self.kind(ty)
            && let Some(&item) = items.get(index as usize)
        {
            return self.node(ExprKind::Field { base, index }, item, span);
        }
        let mut error = Diagnostic::error(3, span, format!("`{}` has no field `{index}`", self.show(ty)));
        if self.item_ty(ty).is_some() {
            error = error.help(format!("index it: `[{index}]`"));
        }
        self.fail_for(ty, error)
    }

    pub(super) fn index(&mut self, base: ExprId, brackets: &Brackets, span: Span) -> ExprId {
        let (base, ty) = self.look_through(base);
        let Brackets::Index(index) = brackets else {
            return self.fail_for(
                ty,
                Diagnostic::error(3, span, "only a function or a type takes generic arguments"),
            );
        };
        if let ast::ExprKind::Range { start, end, inclusive } = &index.kind {
            let [from, to] = [start, end].map(|end| end.as_ref().map(|end| self.expr_as(end, Ty::USIZE)));
            let view = if self.is_text(ty) {
                Some(Ty::STR)
            } else {
                self.item_ty(ty).map(|item| self.types.slice(item))
            };
            return match view {
                Some(view) => {
                    self.node(ExprKind::Slice { base, from, to, inclusive: *inclusive }, view, span)
                }
                None => self.fail_for(
                    ty,
                    Diagnostic::error(3, span, format!("`{}` cannot be sliced", self.show(ty))),
                ),
            };
        }
        let item = match self.as_lang(ty) {
            Some((Lang::Deque, &[item])) => Some(item),
            _ => self.item_ty(ty),
        };
        if let Some(item) = item {
            let index = self.expr_as(index, Ty::USIZE);
            return self.node(ExprKind::Index { base, index }, item, span);
        }
        self.skip(std::slice::from_ref(index));
        let error = Diagnostic::error(3, span, format!("`{}` cannot be indexed", self.show(ty)));
        let error = match self.kind(ty) {
            _ if self.is_text(ty) => {
                error.help("take a byte with `.as_bytes()[i]`, a part with `&text[a..b]`, or walk `.chars()`")
            }
            _ if self.is_lang(ty, Lang::Map) => {
                error.help("look a key up with `.get(&key)`, and set one with `.insert(key, value)`")
            }
            _ => self.explain_no_member(error, ty),
        };
        self.fail_for(ty, error)
    }
}
