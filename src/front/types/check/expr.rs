//! The walk over expressions, and the simplest of them.

use super::finish::{LastCheck, Why};
use super::*;

impl Checker<'_> {
    /// Checks a value and converts it to `ty`.
    pub(super) fn expr_as(&mut self, expr: &ast::Expr, ty: Ty) -> ExprId {
        let value = self.expr(expr, Some(ty));
        self.coerce(value, ty)
    }

    /// Checks a value. `expected` lets its parts be converted; converting the whole is up to the caller.
    pub(super) fn expr(&mut self, expr: &ast::Expr, expected: Option<Ty>) -> ExprId {
        let first_inside = self.locals.len();
        let value = self.place_or_value(expr, expected);
        if self.locals.len() > first_inside
            && matches!(*self.kind(self.ty_of(value)), TyKind::Ref(_, _, view) if self.is_unsized(view))
        {
            self.move_out_before_lending(value, first_inside);
        }
        if !self.is_unsized(self.ty_of(value)) {
            return value;
        }
        let message = format!("`{}` has no size, so it can only be lent", self.show(self.ty_of(value)));
        let is_mutable =
            expected.is_some_and(|ty| matches!(self.kind(ty), TyKind::Ref(_, Mutability::Mutable, _)));
        let loan = if is_mutable { "&mut " } else { "&" };
        let error = Diagnostic::error(3, expr.span, message).fix("Lend it", expr.span.before(), loan);
        self.fail(error.help(format!("write `{loan}{}`", self.quote(expr.span))))
    }

    /// Checks expressions that are of no use after a mistake, for their own mistakes.
    pub(super) fn skip(&mut self, exprs: &[ast::Expr]) {
        for expr in exprs {
            let value = self.place_or_value(expr, None);
            // Before the first error, this could spread to the type that it is about, and silence it.
            if self.failed {
                self.infer.unify(self.ty_of(value), Ty::ERROR, expr.span);
            }
        }
    }

    /// As `expr`, but it may be a `str` or a `[T]`.
    pub(super) fn place_or_value(&mut self, expr: &ast::Expr, expected: Option<Ty>) -> ExprId {
        let value = deep(|| self.any_expr(expr, expected));
        self.diverges |= self.ty_of(value) == Ty::NEVER;
        value
    }

    fn any_expr(&mut self, expr: &ast::Expr, expected: Option<Ty>) -> ExprId {
        use ast::ExprKind as Ast;
        let span = expr.span;
        match &expr.kind {
            Ast::Literal(literal) => self.written_literal(literal, false, expected, span),
            Ast::Format(parts) => self.format(parts, span),
            Ast::Path(path) => self.chain(Err(path), &[], expected),
            Ast::Chain(base, links) => match &base.kind {
                Ast::Path(path) => self.chain(Err(path), links, expected),
                _ => self.chain(Ok(base), links, expected),
            },
            Ast::Paren(inner) => self.place_or_value(inner, expected),
            Ast::Tuple(items) => self.tuple(items, expected, span),
            Ast::Array(items) => self.array(items, expected, span),
            Ast::Repeat { value, count } => self.repeat(value, count, expected, span),
            Ast::Struct(literal) => self.struct_literal(literal, expected, span),
            Ast::Unary(op, operand) => self.unary(*op, operand, expected, span),
            Ast::Borrow { mutable, place } => self.borrow(*mutable, place, expected, span),
            Ast::Binary(first, operations) => self.binary(first, operations),
            Ast::Assign { op, place, value } => self.assign(*op, place, value, span),
            Ast::Range { start, end, .. } => {
                [start, end].into_iter().flatten().for_each(|end| self.skip(std::slice::from_ref(end)));
                self.fail(Diagnostic::error(4, span, "a range is not a value").help(
                    "a range stands only after `for … in`, alone or as `(a..b).rev()`, and in `xs[a..b]`",
                ))
            }
            Ast::Let(pattern, value) => self.let_condition(pattern, value, span),
            Ast::Block { label: None, body } => self.block(body, expected.filter(|&ty| !self.is_unknown(ty))),
            Ast::Block { label: Some(label), body } => self.labelled_block(*label, body, expected, span),
            Ast::If { branches, otherwise } => self.if_chain(branches, otherwise.as_deref(), expected, span),
            Ast::Match { scrutinee, arms } => self.match_arms(scrutinee, arms, expected, span),
            Ast::Loop { label, body } => self.endless_loop(*label, body, expected, span),
            Ast::While { label, condition, body } => self.while_loop(*label, condition, body, span),
            Ast::For { label, pattern, source, body } => self.for_loop(*label, pattern, source, body, span),
            Ast::Break { label, value } => self.break_loop(*label, value.as_deref(), span),
            Ast::Continue { label } => self.continue_loop(*label, span),
            Ast::Return(value) => self.return_value(value.as_deref(), span),
            Ast::Assert { condition, why } => {
                let text = self.types.sources.text(condition.span).into();
                let condition = self.expr_as(condition, Ty::BOOL);
                let view = self.types.reference(Mutability::Shared, Ty::STR);
                let why = why.as_ref().map(|why| self.maybe_skipped(|checker| checker.expr_as(why, view)));
                self.node(ExprKind::Assert { condition, text, why }, Ty::UNIT, span)
            }
            Ast::Region { name, body } => self.region(*name, body, expected, span),
            Ast::Alloc { region, value } => self.alloc(*region, value, expected, span),
            Ast::Nursery { name, tasks, body } => self.nursery(*name, tasks, body, expected, span),
            Ast::Within { millis, body } => self.within(millis, body, expected, span),
            Ast::Shield(body) => {
                let body = self.block(body, expected.filter(|&ty| !self.is_unknown(ty)));
                self.node(ExprKind::Shield(body), self.ty_of(body), span)
            }
            Ast::Error => {
                self.diverges = true;
                self.unread.push(span);
                self.poison(span)
            }
        }
    }

    pub(super) fn written_literal(
        &mut self,
        literal: &ast::Literal,
        negative: bool,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let expected = expected.map(|ty| self.infer.shallow(ty));
        let mut number = |sort, fits: fn(&TyKind) -> bool| {
            expected.filter(|&ty| fits(self.types.kind(ty))).unwrap_or_else(|| self.infer.fresh(sort, span))
        };
        let (value, ty) = match literal {
            ast::Literal::Bool(value) => (Value::Bool(*value), Ty::BOOL),
            ast::Literal::Char(value) => (Value::Char(*value), Ty::CHAR),
            ast::Literal::Byte(value) => (Value::Int(i128::from(*value)), Ty::U8),
            ast::Literal::Text(text) => return self.text(text, span),
            ast::Literal::Bytes(bytes) => (
                Value::Bytes(bytes[..].into()),
                self.types.reference(Mutability::Shared, self.types.slice(Ty::U8)),
            ),
            ast::Literal::Int(value, suffix) => {
                let ty = match suffix {
                    Some(suffix) => Ty::int(*suffix),
                    None => number(Sort::Int, |kind| matches!(kind, TyKind::Int(_))),
                };
                (Value::Int(if negative { -i128::from(*value) } else { i128::from(*value) }), ty)
            }
            ast::Literal::Float(digits, suffix) => {
                let ty = match suffix {
                    Some(FloatTy::F32) => Ty::F32,
                    Some(FloatTy::F64) => Ty::F64,
                    None => number(Sort::Float, |kind| matches!(kind, TyKind::Float(_))),
                };
                let expr = self.literal(Value::Float(0.0), ty, span);
                self.last_checks.push(LastCheck::Float { expr, digits: *digits, negative });
                return expr;
            }
        };
        self.literal(value, ty, span)
    }

    fn borrow(&mut self, mutable: bool, place: &ast::Expr, expected: Option<Ty>, span: Span) -> ExprId {
        use ast::ExprKind as Ast;
        let target = match (expected.map(|ty| self.kind(ty)), &place.kind) {
            (Some(&TyKind::Ref(_, _, target)), Ast::Array(_) | Ast::Repeat { .. } | Ast::Tuple(_)) => {
                Some(target)
            }
            (Some(&TyKind::Ref(_, _, target)), Ast::Chain(..) | Ast::Struct(_))
                if !self.is_unsized(target) =>
            {
                Some(target)
            }
            _ => None,
        };
        let place = self.place_or_value(place, target);
        let mutability = if mutable { Mutability::Mutable } else { Mutability::Shared };
        if mutable {
            self.refuse_writing_len(place);
            if self.ty_of(place) == Ty::STR {
                let error = Diagnostic::error(3, span, "text cannot be lent by `&mut`");
                return self.fail(error.help("lend the whole `String`, or take a view with `&`"));
            }
        }
        let ty = self.types.reference(mutability, self.ty_of(place));
        self.node(ExprKind::Ref { mutability, place, implicit: false }, ty, span)
    }

    fn tuple(&mut self, items: &[ast::Expr], expected: Option<Ty>, span: Span) -> ExprId {
        let wanted = match expected.map(|ty| self.kind(ty)) {
            Some(TyKind::Tuple(wanted)) if wanted.len() == items.len() => &wanted[..],
            _ => &[],
        };
        let (mut values, mut types) = (Vec::with_capacity(items.len()), Tys::new());
        for (index, item) in items.iter().enumerate() {
            let (value, ty) = self.part(item, wanted.get(index).copied());
            values.push(value);
            types.push(ty);
        }
        self.node(ExprKind::Tuple(values), self.types.intern(TyKind::Tuple(types)), span)
    }

    /// A part of a compound value, and the type that it has there.
    pub(super) fn part(&mut self, part: &ast::Expr, wanted: Option<Ty>) -> (ExprId, Ty) {
        if let Some(wanted) = wanted {
            return (self.expr_as(part, wanted), wanted);
        }
        let value = self.expr(part, None);
        let mut ty = self.ty_of(value);
        if ty == Ty::NEVER {
            ty = self.infer.fresh(Sort::Any, part.span);
            self.infer.mark_unreached(ty);
        } else if self.types.is_too_intricate(ty) {
            self.infer.too_large.get_or_insert(part.span);
            ty = Ty::ERROR;
        }
        (value, ty)
    }

    /// The item type that an array literal is expected to have.
    pub(super) fn expected_item(&self, expected: Option<Ty>) -> Option<Ty> {
        self.item_ty(self.peeled(expected?))
    }

    pub(super) fn array(&mut self, items: &[ast::Expr], expected: Option<Ty>, span: Span) -> ExprId {
        let wanted = self.expected_item(expected);
        let mut join = self.join(wanted);
        for item in items {
            let value = self.expr(item, join.expected());
            self.add_branch(&mut join, value);
        }
        let item = match join.ty() {
            Ty::NEVER => wanted.unwrap_or_else(|| self.infer.fresh(Sort::Any, span)),
            item => item,
        };
        let ty = self.types.intern(TyKind::Array(item, items.len() as u64));
        self.node(ExprKind::Array(join.branches), ty, span)
    }

    fn repeat(&mut self, value: &ast::Expr, count: &ast::Expr, expected: Option<Ty>, span: Span) -> ExprId {
        let (item, ty) = self.part(value, self.expected_item(expected));
        self.need(ty, Bounds::PLAIN, value.span, Why::Repeat);
        let is_variable =
            |path: &ast::Path| path.as_name().is_some_and(|name| self.variables.contains_key(&name.name));
        let first = match &count.kind {
            ast::ExprKind::Chain(first, _) | ast::ExprKind::Binary(first, _) => first,
            _ => count,
        };
        if matches!(&first.kind, ast::ExprKind::Path(path) if is_variable(path)) {
            let help = format!(
                "for a computed length, write `Vec::filled({}, {})`",
                self.quote(value.span),
                self.quote(count.span)
            );
            return self
                .fail(Diagnostic::error(3, count.span, "an array's length must be a constant").help(help));
        }
        match self.types.array_len(self.scope.module, self.scope.self_ty, count) {
            Some(len) => self.node(ExprKind::Repeat(item), self.types.intern(TyKind::Array(ty, len)), span),
            None => self.poison(span),
        }
    }

    fn format(&mut self, parts: &[ast::FormatPart], span: Span) -> ExprId {
        let mut pieces = Vec::with_capacity(parts.len());
        for part in parts {
            let hole = match part {
                ast::FormatPart::Text(text) => {
                    pieces.push(Piece::Text(text[..].into()));
                    continue;
                }
                ast::FormatPart::Hole(hole) => hole,
            };
            let place = self.place_or_value(&hole.value, None);
            if hole.flags >> 8 != 0 {
                self.last_checks.push(LastCheck::Format { value: place, flags: hole.flags });
            }
            let value = self.lend(Mutability::Shared, place);
            let mut size = |written: &Option<ast::Expr>, absent: u64| match written {
                Some(written) => self.expr_as(written, Ty::USIZE),
                None => self.literal(Value::Int(absent.into()), Ty::USIZE, hole.span),
            };
            let (width, precision) = (size(&hole.width, 0), size(&hole.precision, u64::MAX));
            pieces.push(Piece::Hole { value, fill: hole.fill, width, precision, flags: hole.flags });
        }
        self.perform(Row::of(Effects::HEAP), span, effects::Cause::Syntax("an f-string"));
        self.node(ExprKind::Format(pieces), self.types.lang_ty(Lang::String, &[]), span)
    }
}
