//! Struct literals and variants.

use super::super::written::Prefix;
use super::path::Named;
use super::*;

/// A struct, or one variant of an enum.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    pub ty: Ty,
    pub adt: AdtId,
    pub args: &'a Args,
    pub index: u32,
    pub variant: &'a Variant,
}

impl<'a> Checker<'a> {
    pub(super) fn shape(&self, ty: Ty, index: u32) -> Option<Shape<'a>> {
        let TyKind::Adt(adt, args) = self.kind(ty) else { return None };
        Some(Shape { ty, adt: *adt, args, index, variant: self.types.variants(*adt).get(index as usize)? })
    }

    /// What stands before the `{` of a literal or a pattern.
    pub(super) fn shape_named(&mut self, path: &ast::Path) -> Option<Shape<'a>> {
        let (last, before) = path.segments.split_last()?;
        let is_variant = match before {
            [] => matches!(
                self.types.lookup(self.scope.module, last.name, Namespace::Value),
                Some(Def::Variant(..))
            ),
            [.., owner] => owner.name.name.is_capitalised(),
        };
        let ty = if is_variant {
            match self.named(path) {
                Named::Variant { ty, variant } => return self.shape(ty, variant),
                Named::Error => return None,
                _ => Ty::UNIT,
            }
        } else {
            self.reading(|reader| match reader.prefix(&path.segments, false) {
                Prefix::Def(def) => reader.instance(def, last.name, &last.args),
                Prefix::Ty(ty) => ty,
            })
        };
        let shape =
            self.shape(self.types.erase_regions(ty), 0).filter(|shape| !self.types.adt(shape.adt).is_enum);
        if shape.is_none() {
            let message = format!("`{}` is not a struct or a variant", self.quote(path.span));
            self.fail_for(ty, Diagnostic::error(1, path.span, message));
        }
        shape
    }

    pub(super) fn shape_name(&self, shape: Shape) -> String {
        let adt = self.types.adt(shape.adt);
        if adt.is_enum && !matches!(adt.lang, Some(Lang::Option | Lang::Result)) {
            return format!("{}::{}", adt.name(), shape.variant.name);
        }
        shape.variant.name.to_string()
    }

    /// Whether this module could write a literal of a struct.
    pub(super) fn may_build(&self, id: AdtId) -> bool {
        let adt = self.types.adt(id);
        let fields = self.types.variants(id).first().map_or(&[][..], |only| &only.fields);
        let is_opaque = adt.is_resource || fields.is_empty() && self.types.module(adt.head.module).is_std;
        adt.is_enum || self.sees(adt.head.module, !is_opaque && fields.iter().all(|field| field.public))
    }

    /// Only its own module may build or destructure a resource struct (§2).
    fn refuse_foreign_resource(&mut self, shape: Shape, verb: &str, span: Span) -> bool {
        let adt = self.types.adt(shape.adt);
        let refused = adt.is_resource && !self.sees(adt.head.module, false);
        if refused {
            let home = self.types.module(adt.head.module).public_path();
            let error =
                Diagnostic::error(2, span, format!("only `{home}` may {verb} the resource `{}`", adt.name()));
            self.report(error.help(format!("use a function that `{home}` offers for it")));
        }
        refused
    }

    /// A pattern would take a std collection apart, and so lose what it holds.
    pub(super) fn refuse_destructuring(&mut self, shape: Shape, span: Span) -> bool {
        let adt = self.types.adt(shape.adt);
        let is_opaque = !adt.is_enum
            && !self.in_std
            && self.types.module(adt.head.module).is_std
            && !shape.variant.fields.iter().any(|field| field.public);
        if self.refuse_foreign_resource(shape, "destructure", span) {
            return true;
        } else if is_opaque {
            self.report(
                Diagnostic::error(1, span, format!("`{}` has no fields that a pattern may name", adt.name()))
                    .help("bind it whole"),
            );
        }
        is_opaque
    }

    fn refuse_building(&mut self, shape: Shape, span: Span) -> bool {
        if self.may_build(shape.adt) || self.refuse_foreign_resource(shape, "build", span) {
            return !self.may_build(shape.adt);
        }
        let adt = self.types.adt(shape.adt);
        let home = self.types.module(adt.head.module);
        self.report(if adt.lang.is_some_and(Lang::is_capability) {
            Diagnostic::error(9, span, format!("the capability `{}` cannot be built", adt.name()))
                .help("take it as a parameter, handed down from the `Sys` that `main` gets")
        } else {
            let message =
                format!("`{}` has private fields, so only `{}` may build one", adt.name(), home.path);
            let error = Diagnostic::error(1, span, message);
            match shape.variant.fields.iter().find(|field| !field.public).filter(|_| !home.is_std) {
                Some(field) => error
                    .label(field.span, "declared here without `pub`")
                    .help("mark its fields `pub`, or call a function that builds it"),
                None => error.help("call a function that builds it"),
            }
        });
        true
    }

    /// The place of a field that a literal or a pattern names. `seen` holds those that came before.
    pub(super) fn written_field(
        &mut self,
        shape: Shape,
        name: Ident,
        value: Span,
        seen: &mut [bool],
    ) -> Option<u32> {
        if value.end == name.span.end {
            self.shorthands.insert(name.span);
        }
        let fields = &shape.variant.fields;
        let owner = self.types.adt(shape.adt).head.module;
        let error = match shape.variant.field_by_name.get(&name.name).map(|&index| index as usize) {
            Some(index) if std::mem::replace(&mut seen[index], true) => {
                Diagnostic::error(1, name.span, format!("the field `{}` is named twice", name.name))
            }
            Some(index) if !self.sees(owner, fields[index].public) => {
                self.types.private(name, "field", owner, fields[index].span)
            }
            Some(index) => {
                let index = index as u32;
                self.types.mention(name.span, Target::Field { adt: shape.adt, variant: shape.index, index });
                return Some(index);
            }
            None => {
                let error = Diagnostic::error(
                    1,
                    name.span,
                    format!("`{}` has no field `{}`", self.shape_name(shape), name.name),
                );
                let unseen = fields
                    .iter()
                    .zip(&*seen)
                    .filter(|(field, seen)| !**seen && self.sees(owner, field.public));
                match self.types.nearest(&name.name, unseen.map(|(field, _)| field.name.as_str())) {
                    Some(near) => error.suggest(name.span, near),
                    None => error.note(self.how_written(shape)),
                }
            }
        };
        self.report(error);
        None
    }

    pub(super) fn how_written(&self, shape: Shape) -> String {
        let fields = &shape.variant.fields;
        let name = self.shape_name(shape);
        match shape.variant.form {
            Form::Unit => format!("it is written `{name}`, with nothing after it"),
            Form::Tuple => format!("it is written `{name}({})`", vec!["_"; fields.len()].join(", ")),
            Form::Named => {
                let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
                format!("it is written `{name} {{ {} }}`", names.join(", "))
            }
        }
    }

    /// The fields that were not seen, as a message lists them.
    pub(super) fn missing_fields(shape: Shape, seen: &[bool]) -> Option<String> {
        let missing = shape.variant.fields.iter().zip(seen).filter(|(_, seen)| !**seen);
        let names: Vec<String> = missing.map(|(field, _)| format!("`{}`", field.name)).collect();
        (!names.is_empty())
            .then(|| format!("the field{} {}", if names.len() == 1 { "" } else { "s" }, names.join(", ")))
    }

    pub(super) fn struct_literal(
        &mut self,
        literal: &ast::StructLiteral,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let shape = self.shape_named(&literal.path);
        let Some(shape) = shape.filter(|&shape| !self.refuse_building(shape, literal.path.span)) else {
            let values = literal.fields.iter().map(|field| &field.value).chain(&literal.base);
            values.for_each(|value| self.skip(std::slice::from_ref(value)));
            return self.poison(span);
        };
        self.expect_result(shape.ty, expected, span);
        let mut seen = vec![false; shape.variant.fields.len()];
        let mut fields = Vec::with_capacity(seen.len());
        for field in &literal.fields {
            match self.written_field(shape, field.name, field.value.span, &mut seen) {
                Some(index) => {
                    let ty = self.field_ty(&shape.variant.fields[index as usize], shape.args);
                    fields.push((index, self.expr_as(&field.value, ty)));
                }
                None => self.skip(std::slice::from_ref(&field.value)),
            }
        }
        let base = literal.base.as_ref().map(|base| self.expr_as(base, shape.ty));
        if let Some(base) = base.filter(|_| self.types.adt(shape.adt).is_enum) {
            self.report(Diagnostic::error(
                3,
                self.span_of(base),
                "only a struct takes its other fields from `..base`",
            ));
        }
        let all_known = fields.len() == literal.fields.len();
        if base.is_none()
            && all_known
            && let Some(missing) = Self::missing_fields(shape, &seen)
        {
            let error = Diagnostic::error(
                3,
                literal.path.span,
                format!("this `{}` lacks {missing}", self.shape_name(shape)),
            );
            self.report(error.help("every field needs a value: there are no defaults"));
        }
        self.node(ExprKind::Construct { variant: shape.index, fields, base }, shape.ty, span)
    }

    /// A variant by itself, or with `args` in parentheses.
    pub(super) fn variant_value(
        &mut self,
        ty: Ty,
        variant: u32,
        args: Option<&[ast::Expr]>,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let shape = self.shape(ty, variant);
        let written = if args.is_some() { Form::Tuple } else { Form::Unit };
        let args = args.unwrap_or_default();
        let Some(shape) = shape else {
            self.skip(args);
            return self.poison(span);
        };
        if shape.variant.form != written || shape.variant.fields.len() != args.len() {
            self.skip(args);
            let message =
                format!("`{}` holds {}", self.shape_name(shape), count(shape.variant.fields.len(), "value"));
            let mut error = Diagnostic::error(3, span, message).help(self.how_written(shape));
            if written == Form::Unit && expected.is_some_and(|ty| matches!(self.kind(ty), TyKind::Fn(_))) {
                error = error.note("a variant is not a function value: wrap it in a function");
            }
            return self.fail(error);
        }
        self.expect_result(ty, expected, span);
        let fields = (0..).zip(shape.variant.fields.iter().zip(args)).map(|(index, (field, arg))| {
            let ty = self.field_ty(field, shape.args);
            (index, self.expr_as(arg, ty))
        });
        let fields = fields.collect();
        self.node(ExprKind::Construct { variant, fields, base: None }, ty, span)
    }

    /// `variant(value)` or a lone `variant`, where the checker knows that it fits.
    pub(super) fn wrap(&mut self, ty: Ty, variant: u32, value: Option<ExprId>, span: Span) -> ExprId {
        let fields = value.map(|value| (0, value)).into_iter().collect();
        self.node(ExprKind::Construct { variant, fields, base: None }, ty, span)
    }
}
