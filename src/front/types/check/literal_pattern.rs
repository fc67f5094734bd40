//! The patterns that compare with a value: literals, constants and ranges (§5).

use ast::PatternKind as Ast;

use super::finish::{HIGHEST, LOWEST, LastCheck};
use super::path::Named;
use super::*;

impl Checker<'_> {
    pub(super) fn literal_pattern(
        &mut self,
        literal: &ast::Literal,
        negative: bool,
        ty: Ty,
        span: Span,
    ) -> Option<PatId> {
        let (value, own) = self.literal_value(literal, negative, ty, span);
        self.constant_pattern(&value, own, ty, span)
    }

    fn literal_value(&mut self, literal: &ast::Literal, negative: bool, ty: Ty, span: Span) -> (Value, Ty) {
        let expr = self.written_literal(literal, negative, Some(ty), span);
        let value = match (literal, &self.exprs[expr.index()].kind) {
            (ast::Literal::Float(digits, _), _) => {
                Value::Float(finish::float(*digits, negative, self.ty_of(expr)))
            }
            (_, ExprKind::Literal(value)) => value.clone(),
            _ => Value::Bool(false),
        };
        (value, self.ty_of(expr))
    }

    /// The pattern that matches just `value`, of type `own`.
    pub(super) fn constant_pattern(&mut self, value: &Value, own: Ty, ty: Ty, span: Span) -> Option<PatId> {
        if let &TyKind::Ref(_, _, target) = self.kind(ty) {
            let inner = self.constant_pattern(value, own, target, span)?;
            return Some(self.pat(PatKind::Deref(inner), ty, span));
        }
        let kind = match value {
            Value::Ref(inner) => {
                return self.constant_pattern(inner, self.kind(own).parts().next()?, ty, span);
            }
            Value::Text(text) => {
                (self.is_text(ty) || self.is_unknown(ty) || self.fits(own, ty, span)).then_some(())?;
                let pat = self.pat(PatKind::Text(text.clone()), Ty::STR, span);
                return Some(self.viewed(pat, ty));
            }
            Value::Bytes(bytes) => {
                let fields = bytes.iter().map(|&byte| Value::Int(byte.into())).collect();
                return self.constant_pattern(
                    &Value::Fields { variant: 0, fields },
                    self.types.slice(Ty::U8),
                    ty,
                    span,
                );
            }
            Value::Repeat(item, len) if *len <= 4096 => {
                let fields = vec![(**item).clone(); *len as usize].into();
                return self.constant_pattern(&Value::Fields { variant: 0, fields }, own, ty, span);
            }
            Value::Fields { fields, .. } if let Some(own_item) = self.item_ty(own) => {
                let (sequence, item) = self.sequence(ty, fields.len(), false, span)?;
                self.fits(own_item, item, span).then_some(())?;
                let prefix = fields
                    .iter()
                    .map(|field| self.constant_pattern(field, own_item, item, span))
                    .collect::<Option<_>>()?;
                let pat = self.pat(PatKind::Slice { prefix, rest: None, suffix: Vec::new() }, sequence, span);
                return Some(self.viewed(pat, ty));
            }
            _ if !self.fits(own, ty, span) => return None,
            Value::Fields { variant, fields } => {
                let parts = (0..).zip(fields.iter().zip(self.types.field_types(own, *variant)));
                let fields = parts
                    .map(|(index, (field, ty))| Some((index, self.constant_pattern(field, ty, ty, span)?)));
                let fields = fields.collect::<Option<_>>()?;
                let is_enum = matches!(self.kind(own), TyKind::Adt(adt, _) if self.types.adt(*adt).is_enum);
                PatKind::Fields { variant: is_enum.then_some(*variant), fields }
            }
            &Value::Float(value) => PatKind::FloatRange { from: value, to: value, inclusive: true },
            _ if let Some(value) = ordinal(value) => PatKind::Range(value, value),
            _ => {
                self.report(
                    Diagnostic::error(5, span, "this constant cannot be a pattern")
                        .help("compare with it in a guard"),
                );
                return None;
            }
        };
        Some(self.pat(kind, own, span))
    }

    pub(super) fn range_pattern(
        &mut self,
        ends: [Option<&ast::Pattern>; 2],
        inclusive: bool,
        ty: Ty,
        span: Span,
    ) -> Option<PatId> {
        let mut values = [None, None];
        for (slot, end) in values.iter_mut().zip(ends).filter_map(|(slot, end)| Some((slot, end?))) {
            let named = match &end.kind {
                Ast::Literal { value, negative } => {
                    let (value, own) = self.literal_value(value, *negative, ty, end.span);
                    *slot = Some(self.fits(own, ty, end.span).then_some(value)?);
                    continue;
                }
                Ast::Path(path) => self.named(path),
                _ => Named::Error,
            };
            let Named::Const(constant) = named else {
                if !matches!(named, Named::Error) {
                    self.report(
                        Diagnostic::error(5, end.span, "the end of a range is a literal or a constant")
                            .help("compare in a guard"),
                    );
                }
                return None;
            };
            let (own, value) = self.types.constant(constant, end.span)?;
            *slot = Some(self.fits(*own, ty, end.span).then(|| (**value).clone())?);
        }
        let float =
            |value: &Option<Value>, open| if let Some(Value::Float(value)) = value { *value } else { open };
        let [from, to] = &values;
        let (kind, is_empty) = if self.is_float(ty) {
            let (inclusive, from, to) =
                (inclusive || to.is_none(), float(from, f64::NEG_INFINITY), float(to, f64::INFINITY));
            (PatKind::FloatRange { from, to, inclusive }, from > to)
        } else if self.is_int(ty) || self.infer.shallow(ty) == Ty::CHAR {
            let from = from.as_ref().and_then(ordinal).unwrap_or(LOWEST);
            let to = to.as_ref().and_then(ordinal).map_or(HIGHEST, |to| to - i128::from(!inclusive));
            (PatKind::Range(from, to), from > to)
        } else {
            self.fail_for(
                ty,
                Diagnostic::error(
                    3,
                    span,
                    format!("a range matches numbers or `char`s, not `{}`", self.show(ty)),
                ),
            );
            return None;
        };
        if is_empty {
            self.report(Diagnostic::error(5, span, "this range is empty").help("write its lower end first"));
        }
        let pat = self.pat(kind, ty, span);
        self.last_checks.push(LastCheck::Range(pat));
        Some(pat)
    }
}

fn ordinal(value: &Value) -> Option<i128> {
    match *value {
        Value::Bool(value) => Some(value.into()),
        Value::Char(value) => Some(u32::from(value).into()),
        Value::Int(value) => Some(value),
        _ => None,
    }
}
