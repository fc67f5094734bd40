//! Choices that wait for a type to be known.

use super::*;

#[derive(Clone, Copy)]
pub(super) enum Pending {
    /// `value` is to become a view, and may be one already or a `String`, a `Vec` or an array.
    Coerce { slot: ExprId, value: ExprId },
    Compare { slot: ExprId, op: BinaryOp, left: ExprId, right: ExprId },
    /// A name behind a reference, which copies or lends (§5).
    Binding { pat: PatId, mode: Mutability },
    /// The conversion of a `?`.
    Convert { slot: ExprId, error: ExprId },
}

impl Checker<'_> {
    /// Makes a choice now if it can, and otherwise later.
    pub(super) fn choose(&mut self, choice: Pending) {
        if !self.try_choice(choice, false) {
            self.pending.push(choice);
        }
    }

    /// A node to be filled in by a choice.
    pub(super) fn placeholder(&mut self, ty: Ty, span: Span) -> ExprId {
        self.node(ExprKind::Error, ty, span)
    }

    /// With `forced`, it goes by what is known and always chooses.
    fn try_choice(&mut self, choice: Pending, forced: bool) -> bool {
        let (slot, chosen) = match choice {
            Pending::Binding { pat, mode } => return self.choose_binding(pat, mode, forced),
            Pending::Coerce { slot, value } => (slot, self.choose_view(value, self.ty_of(slot), forced)),
            Pending::Compare { slot, op, left, right } => (slot, self.choose_comparison(op, left, right, forced)),
            Pending::Convert { slot, error } => (slot, self.choose_conversion(error, self.ty_of(slot), forced)),
        };
        if let Some(chosen) = chosen {
            self.exprs[slot.index()] = self.exprs[chosen.index()].clone();
        }
        chosen.is_some()
    }

    /// Makes every choice that has become clear.
    pub(super) fn settle(&mut self) {
        loop {
            let mut waiting = std::mem::take(&mut self.pending);
            let before = waiting.len();
            waiting.retain(|&choice| !self.try_choice(choice, false));
            let progress = waiting.len() < before;
            waiting.append(&mut self.pending);
            self.pending = waiting;
            if !progress {
                break;
            }
        }
    }

    /// Makes the choices that are left, in order, until `enough`.
    pub(super) fn force(&mut self, enough: impl Fn(&Self) -> bool) {
        // A binding has nothing to go by but its type, which the other choices may yet settle.
        for bindings_too in [false, true] {
            self.settle();
            for choice in std::mem::take(&mut self.pending) {
                let forced = !enough(self) && (bindings_too || !matches!(choice, Pending::Binding { .. }));
                if !self.try_choice(choice, forced) {
                    self.pending.push(choice);
                }
            }
        }
    }

    /// The type, as far as it can be known without guessing.
    pub(super) fn settled(&mut self, ty: Ty) -> Ty {
        if !self.pending.is_empty() && self.is_unknown(ty) {
            self.settle();
        }
        self.infer.shallow(ty)
    }

    pub(super) fn is_unknown(&self, ty: Ty) -> bool {
        self.infer.unknown(ty) == Some(Sort::Any)
    }

    /// The type of something whose field, method or item is wanted, which must be known by now.
    pub(super) fn known(&mut self, expr: ExprId) -> Ty {
        let ty = self.ty_of(expr);
        if self.is_unknown(ty) {
            self.force(|checker| !checker.is_unknown(ty));
        }
        if self.is_unknown(ty) {
            let span = self.span_of(expr);
            if !self.failed {
                self.report(
                    Diagnostic::error(3, span, format!("the type of `{}` must be known here", self.quote(span)))
                        .note("a later use cannot say which field, method or item is meant")
                        .help("write the type where the value is made, as in `let xs: Vec[u64] = Vec::new();`"),
                );
            }
            self.infer.unify(ty, Ty::ERROR, span);
        }
        self.ty_of(expr)
    }
}
