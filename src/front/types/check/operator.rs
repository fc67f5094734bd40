//! Operators, casts and assignment (§4).

use super::finish::{LastCheck, Why};
use super::pending::Pending;
use super::*;

/// What an operator works on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operands {
    Numbers,
    Ints,
    Bits,
    Signed,
}

fn operator(op: ast::BinaryOp) -> Option<(BinaryOp, Operands)> {
    use ast::BinaryOp as Ast;
    use {BinaryOp::*, Operands::*};
    Some(match op {
        Ast::Add => (Add, Numbers),
        Ast::Sub => (Sub, Numbers),
        Ast::Mul => (Mul, Numbers),
        Ast::Div => (Div, Numbers),
        Ast::Rem => (Rem, Numbers),
        Ast::WrappingAdd => (WrappingAdd, Ints),
        Ast::WrappingSub => (WrappingSub, Ints),
        Ast::WrappingMul => (WrappingMul, Ints),
        Ast::BitAnd => (BitAnd, Bits),
        Ast::BitOr => (BitOr, Bits),
        Ast::BitXor => (BitXor, Bits),
        Ast::Shl => (Shl, Ints),
        Ast::Shr => (Shr, Ints),
        Ast::Eq => (Eq, Numbers),
        Ast::Ne => (Ne, Numbers),
        Ast::Lt => (Lt, Numbers),
        Ast::Le => (Le, Numbers),
        Ast::Gt => (Gt, Numbers),
        Ast::Ge => (Ge, Numbers),
        Ast::And | Ast::Or => return None,
    })
}

impl Checker<'_> {
    pub(super) fn unary(
        &mut self,
        op: ast::UnaryOp,
        operand: &ast::Expr,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let (op, text, operands) = match (op, &operand.kind) {
            (
                ast::UnaryOp::Neg,
                ast::ExprKind::Literal(literal @ (ast::Literal::Int(..) | ast::Literal::Float(..))),
            ) => {
                return self.written_literal(literal, true, expected, span);
            }
            (ast::UnaryOp::Deref, _) => return self.dereference(operand, span),
            (ast::UnaryOp::Neg, _) => (UnaryOp::Neg, "-", Operands::Signed),
            (ast::UnaryOp::Not, _) => (UnaryOp::Not, "!", Operands::Bits),
        };
        let value = self.expr(operand, None);
        let value = self.operand(value);
        let ty = self.ty_of(value);
        if !self.require_operands(ty, operands, text, span) {
            return self.poison(span);
        }
        self.node(ExprKind::Unary(op, value), ty, span)
    }

    fn dereference(&mut self, operand: &ast::Expr, span: Span) -> ExprId {
        let pointer = self.expr(operand, None);
        let ty = self.known(pointer);
        if let Some(place) = self.deref(pointer) {
            self.exprs[place.index()].span = span;
            return place;
        }
        let mut error =
            Diagnostic::error(3, span, format!("`{}` is not a reference or a `Box`", self.show(ty)));
        let before = &self.types.sources[span.file].text[..span.start as usize];
        let ends_a_value = |c: char| c.is_alphanumeric() || c == ')' || c == ']';
        if before.strip_suffix('*').is_some_and(|before| before.trim_end_matches(' ').ends_with(ends_a_value))
        {
            return self
                .fail_for(ty, error.help("kola has no `**`: a power is `x.pow(3)`, or `x.powf(0.5)`"));
        }
        if let ExprKind::Local(local) = self.exprs[pointer.index()].kind
            && self.locals[local.index()].copied_through == Some(Mutability::Mutable)
        {
            let error = self.locals[local.index()].advise_lending(error, "to read the copy, remove the `*`");
            return self.fail_for(ty, error);
        }
        if self.infer.is_plain(ty) == Some(true) {
            error = error
                .note("a pattern or a `for` over a shared loan gives plain data as a copy (card §4, §5)");
        }
        self.fail_for(
            ty,
            error.help("remove the `*`").fix("Remove the `*`", Span { end: operand.span.start, ..span }, ""),
        )
    }

    /// As in Rust, an operator reads a number through a reference.
    fn operand(&mut self, value: ExprId) -> ExprId {
        let ty = self.settled(self.ty_of(value));
        if matches!(self.kind(ty), TyKind::Ref(..)) && self.is_scalar(self.peeled(ty)) {
            self.peel(value)
        } else {
            value
        }
    }

    /// The place behind all of a value's references.
    pub(super) fn peel(&mut self, mut value: ExprId) -> ExprId {
        while let &TyKind::Ref(_, _, target) = self.kind(self.ty_of(value)) {
            value = self.node(ExprKind::Deref(value), target, self.span_of(value));
        }
        value
    }

    fn is_scalar(&self, ty: Ty) -> bool {
        matches!(self.kind(ty), TyKind::Bool | TyKind::Char) || self.is_number(ty)
    }

    /// Checks the type of an operator's operands, now if it is known and otherwise at the end.
    pub(super) fn require_operands(
        &mut self,
        ty: Ty,
        operands: Operands,
        op: &'static str,
        span: Span,
    ) -> bool {
        let ty = self.infer.shallow(ty);
        let fits = match (self.infer.unknown(ty), operands) {
            (Some(Sort::Any), _) | (Some(Sort::Int), Operands::Signed) => {
                self.last_checks.push(LastCheck::Operands { ty, operands, op, span });
                true
            }
            (_, Operands::Numbers) => self.is_number(ty),
            (_, Operands::Ints) => self.is_int(ty),
            (_, Operands::Bits) => self.is_int(ty) || ty == Ty::BOOL,
            (_, Operands::Signed) => {
                self.is_number(ty) && !matches!(self.kind(ty), TyKind::Int(int) if !int.is_signed())
            }
        };
        if fits || ty == Ty::NEVER {
            return true;
        }
        let error = Diagnostic::error(3, span, format!("`{op}` does not work on `{}`", self.show(ty)));
        let error = match self.kind(ty) {
            _ if op == "+" && self.is_text(self.peeled(ty)) => {
                error.help("join text with an f-string, `f\"{a}{b}\"`, or append with `push_str`")
            }
            TyKind::Int(_) => {
                error.help("an unsigned number has no negative: cast it to a signed type, or write `0 -% x`")
            }
            TyKind::Param { .. } => {
                error.help("no bound allows arithmetic: take a function that does it as a parameter")
            }
            TyKind::Char | TyKind::Bool => error.help("cast it to a number with `as`"),
            _ if matches!(self.as_lang(ty), Some((Lang::Option | Lang::Result, _))) => {
                error.help("take the value out with `?`, a `match` or `.unwrap()`")
            }
            _ => error,
        };
        self.fail_for(ty, error);
        false
    }

    pub(super) fn is_text(&self, ty: Ty) -> bool {
        self.infer.shallow(ty) == Ty::STR || self.is_lang(ty, Lang::String)
    }

    pub(super) fn binary(&mut self, first: &ast::Expr, operations: &[ast::Operation]) -> ExprId {
        let mut left = self.place_or_value(first, None);
        for operation in operations {
            let span = first.span.to(operation.right.span);
            left = match operator(operation.op) {
                None => {
                    let left = self.operand(left);
                    let left = self.coerce(left, Ty::BOOL);
                    let right = self.maybe_skipped(|checker| checker.expr_as(&operation.right, Ty::BOOL));
                    let make = if operation.op == ast::BinaryOp::And { ExprKind::And } else { ExprKind::Or };
                    self.node(make(left, right), Ty::BOOL, span)
                }
                Some((op, _)) if op.is_comparison() => {
                    let right = self
                        .place_or_value(&operation.right, self.hint_for_other_side(left, &operation.right));
                    self.settle();
                    let compared = self.choose_comparison(op, left, right, false).unwrap_or_else(|| {
                        let slot = self.placeholder(Ty::BOOL, span);
                        self.choose(Pending::Compare { slot, op, left, right });
                        slot
                    });
                    self.exprs[compared.index()].span = span;
                    compared
                }
                Some((op, operands)) => {
                    let left = self.operand(left);
                    match self.right_operand(self.ty_of(left), operation.op, operands, &operation.right, span)
                    {
                        Some((right, ty)) => self.node(ExprKind::Binary(op, left, right), ty, span),
                        None => self.poison(span),
                    }
                }
            };
        }
        left
    }

    /// Lets the parts of `Some(name)` or `(a, b)` be converted to those of what they are compared with.
    fn hint_for_other_side(&self, left: ExprId, right: &ast::Expr) -> Option<Ty> {
        use ast::ExprKind as Ast;
        let ty = self.ty_of(left);
        match (&right.kind, self.kind(ty)) {
            (Ast::Literal(_), _) | (Ast::Tuple(_), TyKind::Tuple(_)) => Some(ty),
            (Ast::Chain(..), _) if matches!(self.as_lang(ty), Some((Lang::Option | Lang::Result, _))) => {
                Some(ty)
            }
            _ => None,
        }
    }

    /// Checks the right side of an arithmetic operator, and gives it with the type of the result.
    fn right_operand(
        &mut self,
        ty: Ty,
        op: ast::BinaryOp,
        operands: Operands,
        right: &ast::Expr,
        span: Span,
    ) -> Option<(ExprId, Ty)> {
        let is_shift = matches!(op, ast::BinaryOp::Shl | ast::BinaryOp::Shr);
        let hint = (!is_shift && matches!(right.kind, ast::ExprKind::Literal(_))).then_some(ty);
        let value = self.expr(right, hint);
        let value = self.operand(value);
        let own = self.ty_of(value);
        let ty = if ty == Ty::NEVER { own } else { ty };
        if !self.require_operands(ty, operands, op.text(), span) {
            return None;
        }
        let fits = if is_shift {
            self.require_operands(own, Operands::Ints, op.text(), right.span)
        } else {
            own == Ty::NEVER || self.infer.unify(own, ty, right.span) || self.differing_operands(ty, value)
        };
        fits.then_some((value, ty))
    }

    fn differing_operands(&mut self, left: Ty, right: ExprId) -> bool {
        let own = self.ty_of(right);
        let error =
            self.mismatch(self.span_of(right), own, left).note("both operands have the same type (card §4)");
        if !self.has_error(left) {
            self.fail_for(own, error);
        }
        self.failed = true;
        false
    }

    pub(super) fn choose_comparison(
        &mut self,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
        forced: bool,
    ) -> Option<ExprId> {
        let span = self.span_of(left).to(self.span_of(right));
        let written = self.ty_of(left);
        let (a, b) = (self.peeled(written), self.peeled(self.ty_of(right)));
        if self.is_unknown(a) || self.is_unknown(b) {
            let may_differ = |ty| self.is_unknown(ty) || self.is_text(ty) || self.item_ty(ty).is_some();
            if !forced && may_differ(a) && may_differ(b) {
                return None;
            }
            if !self.infer.unify(written, self.ty_of(right), span) {
                self.infer.unify(a, b, span);
            }
        }
        let (mut left, mut right) = (self.peel(left), self.peel(right));
        let (a, b) = (self.ty_of(left), self.ty_of(right));
        if a == Ty::NEVER || b == Ty::NEVER {
            let stmts = vec![Stmt::Expr(left), Stmt::Expr(right)];
            return Some(self.node(ExprKind::Block { stmts, tail: None }, Ty::NEVER, span));
        }
        let same = match (self.kind(a), self.kind(b)) {
            (TyKind::Fn(f), TyKind::Fn(g)) => self.infer.widen(f, &FnTy { row: f.row, ..g.clone() }, span),
            _ => self.infer.unify(a, b, span),
        };
        if !same {
            let both_text = self.is_text(a) && self.is_text(b);
            let both_lists = matches!((self.kind(a), self.kind(b)), (TyKind::Array(..), TyKind::Array(..)))
                .then_some(false);
            let views =
                both_text || both_lists.unwrap_or(self.item_ty(a).is_some() && self.item_ty(b).is_some());
            let whole = right;
            if views {
                [left, right] = [left, right].map(|side| {
                    if self.is_unsized(self.ty_of(side)) { side } else { self.contents(side).unwrap_or(side) }
                });
            }
            if !views || !self.infer.unify(self.ty_of(left), self.ty_of(right), span) {
                self.differing_operands(if self.is_unsized(a) { written } else { a }, whole);
                return Some(self.node(ExprKind::Error, Ty::BOOL, span));
            }
        }
        if self.is_scalar(self.ty_of(left)) {
            return Some(self.node(ExprKind::Binary(op, left, right), Ty::BOOL, span));
        }
        // A shared reference is plain, and so `Data`, whatever it points to.
        if !matches!(self.kind(written), TyKind::Ref(_, Mutability::Shared, _)) {
            self.need(self.ty_of(left), Bounds::DATA, span, Why::Compare);
        }
        let (left, right) = (self.lend(Mutability::Shared, left), self.lend(Mutability::Shared, right));
        Some(self.node(ExprKind::Compare(op, left, right), Ty::BOOL, span))
    }

    pub(super) fn cast(
        &mut self,
        mut value: ExprId,
        written: &ast::Type,
        wrapping: bool,
        span: Span,
    ) -> ExprId {
        let to = self.written_ty(written);
        if matches!(self.ty_of(value), Ty::BOOL | Ty::CHAR) && self.is_float(to) {
            value = self.node(ExprKind::Cast { value, wrapping: false }, Ty::U32, span);
        }
        let from = self.ty_of(value);
        if self.infer.unknown(from) == Some(Sort::Int) {
            let is_huge = match self.exprs[value.index()].kind {
                ExprKind::Literal(Value::Int(n)) => !IntTy::I64.holds(n) && n > 0,
                _ => false,
            };
            if to == Ty::CHAR || is_huge {
                self.infer.unify(from, if is_huge { Ty::U64 } else { Ty::U8 }, span);
            }
        }
        let cast = self.node(ExprKind::Cast { value, wrapping }, to, span);
        self.last_checks.push(LastCheck::Cast { from, to, wrapping, span });
        cast
    }

    pub(super) fn check_cast(&mut self, from: Ty, to: Ty, wrapping: bool, span: Span) {
        let fits = match (self.kind(from), self.kind(to)) {
            (TyKind::Never, _) => true,
            _ if wrapping => self.is_int(from) && self.is_int(to),
            (TyKind::Bool | TyKind::Char, _) => self.is_int(to) || self.kind(from) == self.kind(to),
            (TyKind::Int(IntTy::U8), TyKind::Char) => true,
            _ => self.is_number(from) && self.is_number(to),
        };
        if fits || self.has_error(to) {
            return;
        }
        let op = if wrapping { "as%" } else { "as" };
        let error = Diagnostic::error(
            3,
            span,
            format!("`{op}` cannot turn `{}` into `{}`", self.show(from), self.show(to)),
        );
        let help = match (self.kind(from), self.kind(to)) {
            (TyKind::Ref(..), _) if self.is_scalar(self.peeled(from)) => {
                "copy what it points to first, with `*`"
            }
            _ if wrapping => "`as%` keeps the low bits of an integer; `as` converts between any numbers",
            (TyKind::Int(_), TyKind::Char) => "`char::from_u32(n)` gives an `Option[char]`",
            (_, TyKind::Bool) => "compare it instead: `x != 0`",
            (TyKind::Bool | TyKind::Char, _) if self.is_float(to) => "cast it to an integer first",
            (TyKind::Adt(adt, _), _) if self.types.adt(*adt).is_enum => {
                "give each variant its number in a `match`"
            }
            _ if self.is_text(self.peeled(from)) => "each number type parses text: `u64::parse(text)`",
            _ if self.is_text(self.peeled(to)) => "format it with an f-string: `f\"{value}\"`",
            _ => "`as` goes between numbers, from `bool` or `char` to a number, and from `u8` to `char`",
        };
        self.fail_for(from, error.help(help));
    }

    pub(super) fn assign(
        &mut self,
        op: Option<ast::BinaryOp>,
        target: &ast::Expr,
        value: &ast::Expr,
        span: Span,
    ) -> ExprId {
        if op.is_none() && (matches!(target.kind, ast::ExprKind::Tuple(_)) || is_discard(target)) {
            return self.assign_parts(target, value, span);
        }
        let place = self.assignable(target);
        let ty = self.settled(self.ty_of(place));
        let Some((written, (op, operands))) = op.and_then(|op| Some((op, operator(op)?))) else {
            let value = self.expr(value, Some(ty));
            let value =
                self.refuse_assigning_reference(place, value).unwrap_or_else(|| self.coerce(value, ty));
            return self.node(ExprKind::Assign { place, op: None, value }, Ty::UNIT, span);
        };
        if matches!(self.kind(ty), TyKind::Ref(..)) && self.is_scalar(self.peeled(ty)) {
            self.skip(std::slice::from_ref(value));
            return self.missing_star(target.span);
        }
        match self.right_operand(ty, written, operands, value, span) {
            Some((value, _)) => self.node(ExprKind::Assign { place, op: Some(op), value }, Ty::UNIT, span),
            None => self.poison(span),
        }
    }

    fn refuse_assigning_reference(&mut self, place: ExprId, value: ExprId) -> Option<ExprId> {
        let &TyKind::Ref(_, Mutability::Mutable, target) = self.kind(self.ty_of(place)) else { return None };
        let own = self.ty_of(value);
        let is_value = !matches!(self.kind(own), TyKind::Ref(..) | TyKind::Never | TyKind::Error)
            && !self.is_unknown(own);
        (is_value && self.infer.could_unify(own, target)).then(|| self.missing_star(self.span_of(place)))
    }

    fn missing_star(&mut self, span: Span) -> ExprId {
        let name = self.quote(span);
        self.fail(
            Diagnostic::error(3, span, format!("`{name}` is a reference, not the value that it points to"))
                .help(format!("write `*{name}`"))
                .fix("Add `*`", span.before(), "*"),
        )
    }

    fn assignable(&mut self, target: &ast::Expr) -> ExprId {
        let place = self.expr(target, None);
        self.refuse_writing_len(place);
        if self.is_place(place) {
            return place;
        }
        let error =
            Diagnostic::error(3, target.span, format!("cannot assign to `{}`", self.quote(target.span)));
        self.fail_for(
            self.ty_of(place),
            error.note("only a variable, a field, an item or `*reference` can be assigned"),
        )
    }

    pub(super) fn refuse_writing_len(&mut self, place: ExprId) {
        if matches!(self.exprs[place.index()].kind, ExprKind::Len(_)) {
            let error = Diagnostic::error(4, self.span_of(place), "`.len` is read-only");
            self.report(
                error.help("change the length through methods such as `push`, `truncate` and `clear`"),
            );
        }
    }

    /// `(a, b) = value` is `{ let (x, y) = value; a = x; b = y; }`.
    fn assign_parts(&mut self, target: &ast::Expr, value: &ast::Expr, span: Span) -> ExprId {
        let mut stmts = Vec::new();
        let pat = self.target_pattern(target, &mut stmts);
        let value = Some(self.expr_as(value, self.pats[pat.index()].ty));
        stmts.insert(0, Stmt::Let { pat, value, otherwise: None, span });
        self.node(ExprKind::Block { stmts, tail: None }, Ty::UNIT, span)
    }

    fn target_pattern(&mut self, target: &ast::Expr, stmts: &mut Vec<Stmt>) -> PatId {
        let span = target.span;
        let (kind, ty) = match &target.kind {
            ast::ExprKind::Tuple(parts) => {
                let fields: Vec<_> =
                    (0..).zip(parts.iter().map(|part| self.target_pattern(part, stmts))).collect();
                let types = fields.iter().map(|(_, pat)| self.pats[pat.index()].ty).collect();
                (PatKind::Fields { variant: None, fields }, self.types.intern(TyKind::Tuple(types)))
            }
            _ if is_discard(target) => (PatKind::Wild, self.infer.fresh(Sort::Any, span)),
            _ => {
                let place = self.assignable(target);
                let ty = self.ty_of(place);
                let local = self.hidden_local(ty, span);
                let value = self.node(ExprKind::Local(local), ty, span);
                stmts.push(Stmt::Expr(self.node(
                    ExprKind::Assign { place, op: None, value },
                    Ty::UNIT,
                    span,
                )));
                (PatKind::Bind { local, by_ref: None, inner: None }, ty)
            }
        };
        self.pat(kind, ty, span)
    }
}

fn is_discard(target: &ast::Expr) -> bool {
    matches!(&target.kind, ast::ExprKind::Path(path) if path.as_name().is_some_and(|name| name.name == "_"))
}
