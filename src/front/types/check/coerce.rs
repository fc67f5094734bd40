//! The conversions that happen by themselves (§3), and what to say when none does.

use super::pending::Pending;
use super::*;

/// The common type of several branches.
pub(super) struct Join {
    ty: Option<Ty>,
    /// The type was asked for from outside, rather than being that of an earlier branch.
    fixed: bool,
    pub branches: Vec<ExprId>,
}

impl Join {
    pub fn expected(&self) -> Option<Ty> {
        self.ty.filter(|_| self.fixed)
    }

    pub fn ty(&self) -> Ty {
        self.ty.unwrap_or(Ty::NEVER)
    }
}

impl Checker<'_> {
    pub(super) fn join(&self, expected: Option<Ty>) -> Join {
        let ty = expected.filter(|&ty| !self.is_unknown(ty));
        Join { ty, fixed: ty.is_some(), branches: Vec::new() }
    }

    pub(super) fn add_branch(&mut self, join: &mut Join, mut branch: ExprId) {
        let own = self.ty_of(branch);
        match join.ty {
            _ if own == Ty::NEVER => {}
            None => join.ty = Some(own),
            Some(ty) => match self.try_coerce(branch, ty) {
                Some(coerced) => branch = coerced,
                None if !join.fixed && self.retype_branches(join, own) => {}
                None => {
                    let mut error = self.mismatch(self.value_span(branch), own, ty);
                    let earlier = join.branches.iter().find(|&&earlier| self.ty_of(earlier) != Ty::NEVER);
                    if let Some(&earlier) = earlier.filter(|_| !join.fixed) {
                        error = error.label(self.value_span(earlier), format!("this is `{}`", self.show(ty)));
                    }
                    self.fail_mismatch(own, ty, error);
                    if !join.fixed {
                        join.ty = Some(Ty::ERROR);
                    }
                }
            },
        }
        join.branches.push(branch);
    }

    /// Lets `if c { &name } else { "none" }` be a `&str`.
    fn retype_branches(&mut self, join: &mut Join, to: Ty) -> bool {
        if !matches!(self.kind(join.ty()), TyKind::Ref(..) | TyKind::Fn(_)) {
            return false;
        }
        let retyped: Option<Vec<_>> =
            join.branches.iter().map(|&branch| self.try_coerce(branch, to)).collect();
        retyped.map(|branches| (join.branches, join.ty) = (branches, Some(to))).is_some()
    }

    /// Where the value of an expression is written, looking into blocks.
    fn value_span(&self, mut expr: ExprId) -> Span {
        while let ExprKind::Block { tail: Some(tail), .. } = self.exprs[expr.index()].kind {
            expr = tail;
        }
        self.span_of(expr)
    }

    pub(super) fn coerce(&mut self, value: ExprId, to: Ty) -> ExprId {
        self.try_coerce(value, to).unwrap_or_else(|| {
            let from = self.ty_of(value);
            let error = self.mismatch(self.value_span(value), from, to);
            self.fail_mismatch(from, to, error)
        })
    }

    /// Where a branch of `value` gives one of its own variables, converted to a view, lends a temporary that the
    /// variable moves to. The variable itself would end first.
    pub(super) fn move_out_before_lending(&mut self, value: ExprId, first_inside: usize) {
        let mut branches = vec![value];
        while let Some(branch) = branches.pop() {
            match self.exprs[branch.index()].kind {
                ExprKind::Block { tail, .. } => branches.extend(tail),
                ExprKind::If { then, otherwise, .. } => branches.extend(otherwise.into_iter().chain([then])),
                ExprKind::Match { ref arms, .. } => branches.extend(arms.iter().map(|arm| arm.body)),
                ExprKind::Ref { place: mut owner, implicit: true, .. } => {
                    while let ExprKind::Contents(inner) = self.exprs[owner.index()].kind {
                        owner = inner;
                    }
                    let Expr { kind: ExprKind::Local(local), ty, span } = self.exprs[owner.index()] else {
                        continue;
                    };
                    if local.index() >= first_inside {
                        let tail = Some(self.node(ExprKind::Local(local), ty, span));
                        self.exprs[owner.index()].kind = ExprKind::Block { stmts: Vec::new(), tail };
                    }
                }
                _ => {}
            }
        }
    }

    /// Requires a type with no conversion.
    pub(super) fn demand(&mut self, span: Span, found: Ty, wanted: Ty) -> bool {
        let fits = self.infer.unify(found, wanted, span);
        if !fits {
            let error = Diagnostic::error(
                3,
                span,
                format!("expected `{}`, found `{}`", self.show(wanted), self.show(found)),
            );
            self.fail_mismatch(found, wanted, error);
        }
        fits
    }

    fn fail_mismatch(&mut self, found: Ty, wanted: Ty, error: Diagnostic) -> ExprId {
        if self.has_error(found) { self.poison(error.span) } else { self.fail_for(wanted, error) }
    }

    fn try_coerce(&mut self, value: ExprId, to: Ty) -> Option<ExprId> {
        let (from, span) = (self.settled(self.ty_of(value)), self.span_of(value));
        match (self.kind(from), self.kind(to)) {
            (TyKind::Never, _) => {
                self.infer.mark_unreached(to);
                Some(value)
            }
            (_, &TyKind::Ref(_, mutability, target)) => {
                if self.is_unsized(target) && self.is_unknown(self.peeled(from)) {
                    let slot = self.placeholder(to, span);
                    self.choose(Pending::Coerce { slot, value });
                    return Some(slot);
                }
                self.coerce_to_reference(value, mutability, target)
            }
            (TyKind::Fn(from), TyKind::Fn(to)) => self.infer.widen(from, to, span).then_some(value),
            _ => self.infer.unify(from, to, span).then_some(value),
        }
    }

    /// What lies behind all of a type's references.
    pub(super) fn peeled(&self, mut ty: Ty) -> Ty {
        while let TyKind::Ref(_, _, target) = self.kind(ty) {
            ty = *target;
        }
        self.infer.shallow(ty)
    }

    pub(super) fn choose_view(&mut self, value: ExprId, to: Ty, forced: bool) -> Option<ExprId> {
        let from = self.ty_of(value);
        if !self.is_unknown(self.peeled(from)) {
            return Some(self.coerce(value, to));
        }
        forced.then(|| {
            // `&_` must point at something with a size, so it is taken for a reference to a view.
            self.infer.unify(self.peeled(from), to, self.span_of(value));
            self.coerce(value, to)
        })
    }

    fn coerce_to_reference(&mut self, value: ExprId, mutability: Mutability, target: Ty) -> Option<ExprId> {
        let (from, span) = (self.ty_of(value), self.span_of(value));
        let mut place = match *self.kind(from) {
            TyKind::Ref(_, own, _) if own < mutability => return None,
            TyKind::Ref(_, own, pointee) if self.infer.unify(pointee, target, span) => {
                // Only an exclusive reference that is held somewhere needs lending anew.
                let is_held = own == Mutability::Mutable
                    && self.is_place(value)
                    && self.infer.is_plain(from) != Some(true);
                if own == mutability && !is_held {
                    return Some(value);
                }
                let place = self.deref(value)?;
                return Some(self.lend(mutability, place));
            }
            // `str` and `[T]` are no type arguments, so the `T` of a `&T` is the view itself.
            TyKind::Ref(_, Mutability::Shared, pointee)
                if self.is_unsized(pointee) && self.infer.could_unify(from, target) =>
            {
                return self.infer.unify(from, target, span).then(|| self.lend(mutability, value));
            }
            TyKind::Ref(..) => self.deref(value)?,
            TyKind::Var(_) | TyKind::Error => {
                return self
                    .infer
                    .unify(from, self.types.reference(mutability, target), span)
                    .then_some(value);
            }
            _ if mutability == Mutability::Shared && self.is_unsized(target) => value,
            _ => return None,
        };
        loop {
            let is_text = self.is_lang(self.ty_of(place), Lang::String) || self.ty_of(place) == Ty::STR;
            if is_text && mutability == Mutability::Mutable {
                return None;
            }
            place = self.contents(place).or_else(|| self.deref(place))?;
            if self.infer.unify(self.ty_of(place), target, span) {
                return Some(self.lend(mutability, place));
            }
        }
    }

    pub(super) fn lend(&mut self, mutability: Mutability, place: ExprId) -> ExprId {
        let ty = self.types.reference(mutability, self.ty_of(place));
        if mutability == Mutability::Mutable {
            self.refuse_writing_len(place);
        }
        self.node(ExprKind::Ref { mutability, place, implicit: true }, ty, self.span_of(place))
    }

    /// What a reference or a `Box` points to.
    pub(super) fn deref(&mut self, pointer: ExprId) -> Option<ExprId> {
        let ty = self.ty_of(pointer);
        let target = match (self.kind(ty), self.as_lang(ty)) {
            (&TyKind::Ref(_, _, target), _) | (_, Some((Lang::Box, &[target]))) => target,
            _ => return None,
        };
        Some(self.node(ExprKind::Deref(pointer), target, self.span_of(pointer)))
    }

    /// The item of an array, a slice or a `Vec`.
    pub(super) fn item_ty(&self, ty: Ty) -> Option<Ty> {
        match (self.kind(ty), self.as_lang(ty)) {
            (&TyKind::Array(item, _) | &TyKind::Slice(item), _) | (_, Some((Lang::Vec, &[item]))) => {
                Some(item)
            }
            _ => None,
        }
    }

    /// An array or a `Vec` as a slice, a `String` as `str`, or a `str` as bytes.
    pub(super) fn contents(&mut self, place: ExprId) -> Option<ExprId> {
        let ty = self.ty_of(place);
        let view = match self.kind(ty) {
            TyKind::Slice(_) => return None,
            TyKind::Str => self.types.slice(Ty::U8),
            _ if self.is_lang(ty, Lang::String) => Ty::STR,
            _ => self.types.slice(self.item_ty(ty)?),
        };
        Some(self.node(ExprKind::Contents(place), view, self.span_of(place)))
    }

    pub(super) fn is_number(&self, ty: Ty) -> bool {
        self.is_int(ty) || self.is_float(ty)
    }

    pub(super) fn is_int(&self, ty: Ty) -> bool {
        self.infer.unknown(ty) == Some(Sort::Int) || self.types.satisfies(self.infer.shallow(ty), Bounds::INT)
    }

    pub(super) fn is_float(&self, ty: Ty) -> bool {
        self.infer.unknown(ty) == Some(Sort::Float)
            || self.types.satisfies(self.infer.shallow(ty), Bounds::FLOAT)
    }

    pub(super) fn mismatch(&mut self, span: Span, found: Ty, wanted: Ty) -> Diagnostic {
        let (found_name, wanted_name) = (self.show(found), self.show(wanted));
        let error = Diagnostic::error(3, span, format!("expected `{wanted_name}`, found `{found_name}`"));
        let value = self.quote(span);
        let is_simple =
            !value.contains(' ') || value.ends_with([')', '"', ']']) && !value.starts_with(['&', '*', '-']);
        let operand = if is_simple { value.to_string() } else { format!("({value})") };
        let types = self.types;
        let payload = |ty| match types.as_lang(ty) {
            Some((lang @ (Lang::Option | Lang::Result | Lang::Box), args)) => Some((lang, args[0])),
            _ => None,
        };
        let (found, wanted) = (self.infer.shallow(found), self.infer.shallow(wanted));
        let help = match (types.kind(found), types.kind(wanted), payload(found), payload(wanted)) {
            (TyKind::Ref(_, Mutability::Shared, _), TyKind::Ref(_, Mutability::Mutable, _), ..) => {
                "lend it with `&mut`".to_string()
            }
            (_, &TyKind::Ref(_, Mutability::Shared, target), ..) if self.infer.could_unify(found, target) => {
                format!("lend it: `&{operand}`")
            }
            (own, &TyKind::Ref(_, Mutability::Mutable, target), ..) if !matches!(own, TyKind::Ref(..)) => {
                if !self.infer.could_unify(found, target) && self.item_ty(found).is_none() {
                    return error;
                }
                format!("lend it: `&mut {operand}`")
            }
            (&TyKind::Ref(_, _, target), ..) if self.infer.could_unify(target, wanted) => {
                match self.infer.is_plain(target) {
                    _ if value.starts_with('&') => "remove the `&`".to_string(),
                    Some(false) => format!("it is only lent here; `{operand}.clone()` makes a copy to own"),
                    _ => format!("copy what it points to: `*{operand}`"),
                }
            }
            (.., Some((lang, inner))) if self.infer.could_unify(found, inner) => match lang {
                Lang::Option => format!("wrap it: `Some({value})`"),
                Lang::Result => format!("wrap it: `Ok({value})`"),
                _ => format!("put it on the heap: `Box::new({value})`"),
            },
            (_, _, Some((lang, inner)), _) if self.infer.could_unify(inner, wanted) => match lang {
                Lang::Box => format!("take it out of its box: `*{operand}`"),
                _ => "take the value out with `?`, a `match` or `.unwrap()`".to_string(),
            },
            (TyKind::Fn(function), ..) if self.infer.could_unify(function.result, wanted) => {
                format!("call it: `{operand}(…)`")
            }
            (TyKind::Array(..), ..) if self.is_lang(wanted, Lang::Vec) => {
                format!("make a `Vec`: `Vec::from({value})`")
            }
            (&TyKind::Ref(_, _, Ty::STR), ..) if self.is_lang(wanted, Lang::String) => {
                format!("make an owned copy: `{operand}.to_string()`")
            }
            _ if found == Ty::CHAR && self.is_text(self.peeled(wanted)) => match value.strip_prefix('\'') {
                Some(rest) if !rest.contains('"') => {
                    format!("write it as text: `\"{}\"`", rest.strip_suffix('\'').unwrap_or(rest))
                }
                _ => format!("make text of it: `f\"{{{value}}}\"`"),
            },
            _ if wanted == Ty::CHAR && self.is_text(self.peeled(found)) => {
                "a `char` stands in single quotes, as `'a'`; a `String` takes text by `push_str`".to_string()
            }
            _ if self.infer.unknown(found) == Some(Sort::Int)
                && self.is_float(wanted)
                && value.parse::<u64>().is_ok() =>
            {
                format!("write a float: `{value}.0`")
            }
            _ if self.is_number(found) && self.is_number(wanted) && self.infer.unknown(wanted).is_none() => {
                format!("nothing widens or narrows by itself: write `{operand} as {wanted_name}`")
            }
            _ if wanted == Ty::BOOL && self.is_number(found) => format!("compare it: `{operand} != 0`"),
            _ if wanted == Ty::UNIT => "end it with `;` if its value is not wanted".to_string(),
            _ if found_name == wanted_name => {
                return error.note("these are two types of one name, from different modules");
            }
            (TyKind::Var(_), ..) | (_, TyKind::Var(_), ..)
                if self.is_unknown(found) || self.is_unknown(wanted) =>
            {
                "the type would hold itself; a recursive type is a struct or an enum".to_string()
            }
            _ => return error,
        };
        error.help(help)
    }
}
