//! Choices that wait for a type to be known.

use smallvec::SmallVec;

use super::*;

#[derive(Clone, Copy)]
pub(super) enum Pending {
    /// `value` is to become a view, and may be one already or a `String`, a `Vec` or an array.
    Coerce {
        slot: ExprId,
        value: ExprId,
    },
    Compare {
        slot: ExprId,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
    },
    /// A name behind a reference, which copies or lends (§5).
    Binding {
        pat: PatId,
        mode: Mutability,
    },
    /// A collection's key, which has been looked up as `view` and may own its contents or not.
    Key {
        key: Ty,
        view: Ty,
        span: Span,
    },
    /// The conversion of a `?`.
    Convert {
        slot: ExprId,
        error: ExprId,
    },
}

#[derive(Default)]
pub(super) struct Waiting {
    /// In written order. Each is `None` once it is made.
    choices: Vec<Option<Pending>>,
    /// The choices to try again when more is learnt of a variable.
    by_var: FxHashMap<u32, SmallVec<usize, 2>>,
    /// The pattern of each variable that may yet be a copy or a reference.
    bindings: FxHashMap<LocalId, PatId>,
    /// The uses of such variables that stand for the matched value either way.
    seen_through: Vec<(ExprId, PatId)>,
}

impl Checker<'_> {
    /// Makes a choice now if it can, and otherwise later.
    pub(super) fn choose(&mut self, choice: Pending) {
        if let Pending::Binding { pat, .. } = choice
            && let PatKind::Bind { local, .. } = self.pats[pat.index()].kind
        {
            self.waiting.bindings.insert(local, pat);
        }
        self.waiting.choices.push(Some(choice));
        self.try_choice(self.waiting.choices.len() - 1, false);
    }

    /// A node to be filled in by a choice.
    pub(super) fn placeholder(&mut self, ty: Ty, span: Span) -> ExprId {
        self.node(ExprKind::Error, ty, span)
    }

    /// With `forced`, it goes by what is known and always chooses.
    fn try_choice(&mut self, index: usize, forced: bool) {
        let Some(choice) = self.waiting.choices[index].take() else { return };
        let (slot, chosen, sides) = match choice {
            Pending::Binding { pat, mode } => {
                if !self.choose_binding(pat, mode, forced) {
                    self.wait(index, choice, self.pats[pat.index()].ty);
                }
                return;
            }
            Pending::Key { key, view, span } => {
                if !self.choose_key(key, view, span, forced) {
                    self.wait(index, choice, key);
                }
                return;
            }
            Pending::Coerce { slot, value } => {
                (slot, self.choose_view(value, self.ty_of(slot), forced), [value; 2])
            }
            Pending::Compare { slot, op, left, right } => {
                (slot, self.choose_comparison(op, left, right, forced), [left, right])
            }
            Pending::Convert { slot, error } => {
                (slot, self.choose_conversion(error, self.ty_of(slot), forced), [error; 2])
            }
        };
        match chosen {
            Some(chosen) => self.exprs[slot.index()] = self.exprs[chosen.index()].clone(),
            None => self.wait(index, choice, self.types.tuple(&sides.map(|side| self.ty_of(side)))),
        }
    }

    fn wait(&mut self, index: usize, choice: Pending, on: Ty) {
        self.waiting.choices[index] = Some(choice);
        for var in self.infer.watch(on) {
            let watchers = self.waiting.by_var.entry(var).or_default();
            if watchers.last() != Some(&index) {
                watchers.push(index);
            }
        }
    }

    /// Makes every choice that has become clear.
    pub(super) fn settle(&mut self) {
        while let Some(var) = self.infer.news.pop() {
            for index in self.waiting.by_var.remove(&var).unwrap_or_default() {
                self.try_choice(index, false);
            }
        }
    }

    /// Makes the choices that are left.
    pub(super) fn force_choices(&mut self) {
        // A binding has nothing to go by but its type, which the other choices may yet settle.
        for bindings_too in [false, true] {
            let mut index = 0;
            while let Some(&choice) = self.waiting.choices.get(index) {
                self.settle();
                if bindings_too || !matches!(choice, Some(Pending::Binding { .. })) {
                    self.try_choice(index, true);
                }
                index += 1;
            }
        }
        for (expr, pat) in std::mem::take(&mut self.waiting.seen_through) {
            if let PatKind::Bind { local, by_ref: Some(_), .. } = self.pats[pat.index()].kind {
                let reference =
                    self.node(ExprKind::Local(local), self.locals[local.index()].ty, self.span_of(expr));
                self.exprs[expr.index()].kind = ExprKind::Deref(reference);
            }
        }
    }

    /// The type, as far as it can be known without guessing.
    #[inline]
    pub(super) fn settled(&mut self, ty: Ty) -> Ty {
        if !self.infer.news.is_empty() {
            self.settle();
        }
        self.infer.shallow(ty)
    }

    pub(super) fn is_unknown(&self, ty: Ty) -> bool {
        self.infer.unknown(ty) == Some(Sort::Any)
    }

    /// As `known`, for the base of a field, a method or an index. Those look through references, so they
    /// need not wait to learn whether a variable is one.
    pub(super) fn known_base(&mut self, expr: ExprId) -> Ty {
        let ty = self.settled(self.ty_of(expr));
        if let ExprKind::Local(local) = self.exprs[expr.index()].kind
            && self.is_unknown(ty)
            && let Some(&pat) = self.waiting.bindings.get(&local)
        {
            self.exprs[expr.index()].ty = self.pats[pat.index()].ty;
            self.waiting.seen_through.push((expr, pat));
        }
        self.known(expr)
    }

    /// The type of an expression that is looked into, and so must be known by now.
    pub(super) fn known(&mut self, expr: ExprId) -> Ty {
        let ty = self.settled(self.ty_of(expr));
        if let &TyKind::Var(var) = self.kind(ty)
            && self.is_unknown(ty)
        {
            for index in self.waiting.by_var.get(&var).cloned().unwrap_or_default() {
                self.try_choice(index, self.is_unknown(ty));
            }
        }
        if self.is_unknown(ty) {
            let span = self.span_of(expr);
            if !self.failed {
                self.report(
                    Diagnostic::error(
                        3,
                        span,
                        format!("the type of `{}` must be known here", self.quote(span)),
                    )
                    .note("a later use cannot say which field, method or item is meant")
                    .help("write the type where the value is made, as in `let xs: Vec[u64] = Vec::new();`"),
                );
            }
            self.infer.unify(ty, Ty::ERROR, span);
        }
        self.ty_of(expr)
    }
}
