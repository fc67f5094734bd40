//! The calls of std whose type arguments follow from each other: a thread's entry, an array of any
//! length, and a key as it is looked up.

use super::finish::{LastCheck, Why};
use super::pending::Pending;
use super::*;

/// The type arguments of a call that starts a thread.
pub(super) struct Start {
    pub entry: Ty,
    pub context: Ty,
    pub result: Ty,
    /// The caller gets the result, which is otherwise only looked at for a failure.
    pub is_joined: bool,
    pub span: Span,
}

impl Checker<'_> {
    /// Checks an argument that must be an `array` of `item`s.
    pub(super) fn any_array(
        &mut self,
        items: &ast::Expr,
        array: Ty,
        item: Ty,
        out: &mut Vec<ExprId>,
    ) -> bool {
        let is_literal = matches!(items.kind, ast::ExprKind::Array(_) | ast::ExprKind::Repeat { .. });
        let value = self.expr(items, is_literal.then(|| self.types.slice(item)));
        let ty = self.known(value);
        let &TyKind::Array(own, _) = self.kind(ty) else {
            let mut error =
                Diagnostic::error(3, items.span, format!("expected an array, found `{}`", self.show(ty)));
            if self.item_ty(self.peeled(ty)).is_some() {
                error = error.help("copy a slice with `.to_vec()`");
            }
            self.fail_for(ty, error);
            return false;
        };
        out.push(value);
        self.demand(items.span, own, item) && self.demand(items.span, ty, array)
    }

    /// Converts the context as in a call of the entry, and packs it into a tuple (§11).
    pub(super) fn start_thread(
        &mut self,
        start: Start,
        entry: &ast::Expr,
        context: &[ast::Expr],
        out: &mut Vec<ExprId>,
        row: &mut Row,
    ) -> bool {
        let value = self.expr(entry, None);
        let ty = self.known(value);
        self.demand(entry.span, ty, start.entry);
        out.push(value);
        let function = match (self.kind(ty), context) {
            (TyKind::Fn(function), _) => function,
            // Std hands on an entry that it was given.
            (&TyKind::Param { index, .. }, [packed])
                if let Some(Relation::Entry { context, result }) =
                    self.scope.generics.types[index as usize].relation =>
            {
                let [context, result] = [context, result].map(|index| self.own_param(index));
                out.push(self.expr_as(packed, context));
                return self.demand(entry.span, context, start.context)
                    && self.demand(entry.span, result, start.result);
            }
            _ => {
                self.skip(context);
                let message = format!("a thread's entry is a function, not `{}`", self.show(ty));
                let error = Diagnostic::error(3, entry.span, message);
                self.fail_for(ty, error.help("name the function, then its arguments: `spawn(work, a, b)`"));
                return false;
            }
        };
        let params: Tys = function.params.iter().map(|&param| self.types.erase_regions(param)).collect();
        let named = match &self.exprs[value.index()].kind {
            ExprKind::Literal(Value::Fn(callee)) => Some(callee.function),
            _ => None,
        };
        let mut items = Vec::new();
        let fits = self.arguments(named, &params, context, None, start.span, &mut items);
        let (packed, result) = (self.types.tuple(&params), self.types.erase_regions(function.result));
        out.push(self.node(ExprKind::Tuple(items), packed, start.span));
        self.demand(start.span, packed, start.context);
        self.demand(entry.span, result, start.result);
        self.need(packed, Bounds::SEND, entry.span, Why::Context);
        if start.is_joined {
            self.need(result, Bounds::SEND, entry.span, Why::ThreadResult);
        } else {
            self.last_checks.push(LastCheck::Started { result, span: entry.span });
        }
        *row = Row { effects: row.effects | function.row.effects, ..function.row };
        fits
    }

    fn own_param(&self, index: usize) -> Ty {
        self.types
            .intern(TyKind::Param { index: index as u32, bounds: self.scope.generics.types[index].bounds })
    }

    /// A key as it is looked up, and the call's `only` argument if that had to be checked to find it.
    pub(super) fn lookup_key(&mut self, key: Ty, only: Option<&ast::Expr>) -> (Ty, Option<ExprId>) {
        let key = self.settled(key);
        let Some(arg) = only.filter(|_| self.is_unknown(key)) else { return (self.as_looked_up(key), None) };
        let given = self.expr(arg, None);
        let view = match *self.kind(self.ty_of(given)) {
            TyKind::Ref(_, _, target) => Some(target),
            _ => self.view_ty(self.ty_of(given)),
        };
        let Some(view) = view.filter(|&view| self.is_unsized(view)) else {
            return (self.as_looked_up(key), Some(given));
        };
        self.choose(Pending::Key { key, view, span: arg.span });
        (view, Some(given))
    }

    /// `str` for a `String` or a `str`, and `[T]` for a `Vec[T]` or a `[T]`, lent or not. Any other key is itself.
    fn as_looked_up(&self, key: Ty) -> Ty {
        let held = if let TyKind::Ref(_, _, target) = *self.kind(key) { target } else { key };
        match *self.kind(held) {
            TyKind::Adt(..) => self.view_ty(held).unwrap_or(key),
            _ if self.is_unsized(held) => held,
            _ => key,
        }
    }

    /// Requires a key that is looked up as `view`. With nothing else to go by, it owns its contents.
    pub(super) fn choose_key(&mut self, key: Ty, view: Ty, span: Span, forced: bool) -> bool {
        if !self.is_unknown(key) {
            let lent = |ty| self.types.reference(Mutability::Shared, ty);
            self.demand(span, lent(view), lent(self.as_looked_up(key)));
            return true;
        }
        let owner = match *self.kind(view) {
            TyKind::Slice(item) => self.types.lang_ty(Lang::Vec, &[item]),
            _ => self.types.lang_ty(Lang::String, &[]),
        };
        if forced {
            self.demand(span, owner, key);
        }
        forced
    }
}
