//! Blocks, statements, branches, `return` and `?`.

use super::call::Call;
use super::finish::LastCheck;
use super::pending::Pending;
use super::*;

/// A loop or a block that the code being checked stands in.
pub(super) struct Enclosing {
    pub scope: ScopeId,
    pub kind: Enclosure,
}

pub(super) enum Enclosure {
    Breakable(loops::Breakable),
    Region,
    /// A `nursery` or `within`, with its `Result` type.
    Catch(Ty, &'static str),
}

impl Checker<'_> {
    /// Runs `inside` within a new loop or block.
    pub(super) fn enclosed<T>(
        &mut self,
        kind: Enclosure,
        inside: impl FnOnce(&mut Self, ScopeId) -> T,
    ) -> (T, Enclosing) {
        let scope = ScopeId::new(self.scope_count);
        self.scope_count += 1;
        self.enclosing.push(Enclosing { scope, kind });
        let result = self.scoped(|checker| inside(checker, scope));
        (result, self.enclosing.pop().expect("it was pushed above"))
    }

    /// Checks code that may not run, so that its not ending says nothing about what follows.
    pub(super) fn maybe_skipped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.diverges;
        let result = inside(self);
        self.diverges = before;
        result
    }

    /// With `expected`, the block has that type or `!`.
    pub(super) fn block(&mut self, block: &ast::Block, expected: Option<Ty>) -> ExprId {
        let before = std::mem::take(&mut self.diverges);
        let (stmts, tail) = self.scoped(|checker| {
            let mut stmts = Vec::with_capacity(block.stmts.len());
            stmts.extend(block.stmts.iter().filter_map(|stmt| checker.stmt(stmt)));
            let tail = block.tail.as_ref().map(|tail| match expected {
                Some(ty) => checker.expr_as(tail, ty),
                None => checker.expr(tail, None),
            });
            (stmts, tail)
        });
        let ty = match (tail.map(|tail| self.ty_of(tail)), expected) {
            (Some(Ty::NEVER), _) => Ty::NEVER,
            (Some(own), _) => expected.unwrap_or(own),
            (None, _) if self.diverges => Ty::NEVER,
            (None, Some(ty)) if !self.infer.unify(Ty::UNIT, ty, block.span) => {
                self.missing_value(block, stmts.last(), ty)
            }
            (None, _) => Ty::UNIT,
        };
        self.diverges |= before;
        self.node(ExprKind::Block { stmts, tail }, ty, block.span)
    }

    fn missing_value(&mut self, block: &ast::Block, last: Option<&Stmt>, wanted: Ty) -> Ty {
        let message = format!("expected `{}`, but the block ends without a value", self.show(wanted));
        let mut error = Diagnostic::error(3, block.span.last(), message);
        if let (Some(&Stmt::Expr(last)), Some(written)) = (last, block.stmts.last()) {
            if self.ty_of(last) == Ty::ERROR {
                return Ty::ERROR;
            }
            if self.infer.could_unify(self.ty_of(last), wanted) {
                error.span = written.span;
                error = error.help("remove the `;` to make this the block's value").fix(
                    "Remove the `;`",
                    written.span.last(),
                    "",
                );
            }
        }
        if error.helps.is_empty()
            && let Some((Lang::Result, &[value, _])) = self.as_lang(wanted)
            && self.infer.shallow(value) == Ty::UNIT
        {
            error = error.help("end it with `Ok(())`");
        }
        self.fail_for(wanted, error);
        Ty::ERROR
    }

    fn stmt(&mut self, stmt: &ast::Stmt) -> Option<Stmt> {
        Some(match &stmt.kind {
            ast::StmtKind::Let(written) => self.let_stmt(written, stmt.span),
            ast::StmtKind::Expr { expr, semicolon: false }
                if !matches!(expr.kind, ast::ExprKind::Nursery { .. } | ast::ExprKind::Within { .. }) =>
            {
                Stmt::Expr(self.expr_as(expr, Ty::UNIT))
            }
            ast::StmtKind::Expr { expr, .. } => {
                let value = self.expr(expr, None);
                if self.is_lang(self.ty_of(value), Lang::Result) {
                    self.report(
                        Diagnostic::warning(10, expr.span, "this `Result` is ignored, and may be an error")
                            .help("pass the error on with `?`, handle it, or drop it with `let _ = …;`"),
                    );
                }
                Stmt::Expr(value)
            }
            ast::StmtKind::Defer(action) => Stmt::Defer {
                action: self.maybe_skipped(|checker| checker.block(action, None)),
                span: stmt.span,
            },
            ast::StmtKind::Item(_) => return None,
        })
    }

    fn let_stmt(&mut self, written: &ast::Let, span: Span) -> Stmt {
        let declared = written.ty.as_ref().map(|ty| self.reading(|reader| reader.ty(ty)));
        let wanted = declared.map(|ty| self.types.erase_regions(ty));
        let (value, ty) = match (&written.value, wanted) {
            (Some(value), None) if written.otherwise.is_some() => {
                let value = self.place_or_value(value, None);
                (Some(value), self.ty_of(value))
            }
            (Some(value), _) => {
                let (value, ty) = self.part(value, wanted);
                (Some(value), ty)
            }
            (None, _) => (None, wanted.unwrap_or_else(|| self.infer.fresh(Sort::Any, written.pattern.span))),
        };
        let otherwise = written.otherwise.as_ref().map(|block| {
            let otherwise = self.maybe_skipped(|checker| checker.block(block, None));
            if self.ty_of(otherwise) != Ty::NEVER {
                let error = Diagnostic::error(3, block.span, "the `else` of a `let` must not reach its end");
                self.fail_for(
                    self.ty_of(otherwise),
                    error.help("leave by `return`, `break`, `continue` or `trap(…)`"),
                );
            }
            otherwise
        });
        let pat = self.bind(&written.pattern, value, ty);
        match self.pats[pat.index()].kind {
            PatKind::Bind { local, by_ref: None, inner: None } => {
                self.locals[local.index()].declared = declared
            }
            _ if otherwise.is_none() => self.last_checks.push(LastCheck::Irrefutable(pat, "a `let`")),
            _ => {}
        }
        Stmt::Let { pat, value, otherwise, span }
    }

    pub(super) fn let_condition(&mut self, pattern: &ast::Pattern, value: &ast::Expr, span: Span) -> ExprId {
        let value = self.place_or_value(value, None);
        let pat = self.bind(pattern, Some(value), self.ty_of(value));
        self.node(ExprKind::Let { pat, value }, Ty::BOOL, span)
    }

    pub(super) fn if_chain(
        &mut self,
        branches: &[ast::Branch],
        otherwise: Option<&ast::Block>,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let lacks_else =
            otherwise.is_none() && expected.is_some_and(|ty| !self.infer.could_unify(ty, Ty::UNIT));
        let mut join = self.join(if otherwise.is_some() || lacks_else { expected } else { Some(Ty::UNIT) });
        let mut conditions = Vec::with_capacity(branches.len());
        let (mut before, mut all_diverge) = (self.diverges, otherwise.is_some());
        let arms = branches.iter().map(|branch| (Some(&branch.condition), &branch.body));
        for (condition, body) in arms.chain(otherwise.map(|body| (None, body))) {
            self.scoped(|checker| {
                checker.diverges = false;
                conditions.extend(condition.map(|condition| checker.expr_as(condition, Ty::BOOL)));
                before |= checker.diverges && join.branches.is_empty();
                let body = checker.block(body, join.expected());
                checker.add_branch(&mut join, body);
                all_diverge &= checker.diverges;
            });
        }
        self.diverges = before || all_diverge;
        if let Some(wanted) = expected.filter(|_| lacks_else) {
            let message = format!("expected `{}`, but this `if` has no `else`", self.show(wanted));
            return self.fail_for(
                wanted,
                Diagnostic::error(3, span, message).help("add an `else` that gives the value"),
            );
        }
        let is_never =
            otherwise.is_some() && join.branches.iter().all(|&branch| self.ty_of(branch) == Ty::NEVER);
        let ty = if is_never { Ty::NEVER } else { join.ty() };
        let mut rest = otherwise.and_then(|_| join.branches.pop());
        for (index, (condition, then)) in conditions.into_iter().zip(join.branches).enumerate().rev() {
            let span =
                if index == 0 { span } else { Span { start: branches[index].condition.span.start, ..span } };
            rest = Some(self.node(ExprKind::If { condition, then, otherwise: rest }, ty, span));
        }
        rest.unwrap_or_else(|| self.poison(span))
    }

    pub(super) fn match_arms(
        &mut self,
        scrutinee: &ast::Expr,
        written: &[ast::Arm],
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let value = self.place_or_value(scrutinee, None);
        let mut join = self.join(expected);
        let (before, mut all_diverge) = (self.diverges, true);
        let mut heads = Vec::with_capacity(written.len());
        for arm in written {
            self.scoped(|checker| {
                let pat = checker.bind(&arm.pattern, Some(value), checker.ty_of(value));
                heads.push((pat, arm.guard.as_ref().map(|guard| checker.expr_as(guard, Ty::BOOL))));
                checker.diverges = false;
                let body = checker.expr(&arm.body, join.expected());
                checker.add_branch(&mut join, body);
                all_diverge &= checker.diverges;
            });
        }
        self.diverges = before || all_diverge;
        let is_never = join.branches.iter().all(|&branch| self.ty_of(branch) == Ty::NEVER);
        let ty = if is_never { Ty::NEVER } else { join.ty() };
        let arms = heads
            .into_iter()
            .zip(join.branches)
            .map(|((pat, guard), body)| Arm { pat, guard, body })
            .collect();
        let expr = self.node(ExprKind::Match { value, arms }, ty, span);
        self.last_checks.push(LastCheck::Exhaustive(expr));
        expr
    }

    pub(super) fn return_value(&mut self, value: Option<&ast::Expr>, span: Span) -> ExprId {
        let Some(signature) = self.signature() else {
            return self.fail(Diagnostic::error(1, span, "`return` stands only in a function"));
        };
        let result = self.types.erase_regions(signature.result);
        let value = value.map(|value| {
            let given = self.expr(value, Some(result));
            let own = self.ty_of(given);
            if result != Ty::UNIT || own == Ty::NEVER || self.infer.unify(own, result, span) {
                return self.coerce(given, result);
            }
            let error = Diagnostic::error(
                3,
                value.span,
                format!("this function returns nothing, but this is `{}`", self.show(own)),
            );
            self.fail_for(own, error.help("write the result's type after `->` in the signature"))
        });
        if value.is_none() && result != Ty::UNIT {
            self.fail_for(
                result,
                Diagnostic::error(
                    3,
                    span,
                    format!("this `return` needs a value of type `{}`", self.show(result)),
                ),
            );
        }
        self.node(ExprKind::Return(value), Ty::NEVER, span)
    }

    /// `value?`, where `mark` is the place of the `?` (§10).
    pub(super) fn try_value(&mut self, value: ExprId, mark: Span, span: Span) -> ExprId {
        let ty = self.known(value);
        let (family, payload, error_ty) = match self.as_lang(ty) {
            Some((Lang::Option, &[payload])) => (Lang::Option, payload, None),
            Some((Lang::Result, &[payload, error])) => (Lang::Result, payload, Some(error)),
            _ => {
                let error = Diagnostic::error(
                    10,
                    mark,
                    format!("`?` takes a `Result` or an `Option`, not `{}`", self.show(ty)),
                );
                let is_lent = matches!(self.as_lang(self.peeled(ty)), Some((Lang::Option | Lang::Result, _)));
                self.fail_for(
                    ty,
                    if is_lent {
                        error.help("match on the reference instead")
                    } else {
                        error.help("remove the `?`")
                    },
                );
                return if is_lent { self.poison(span) } else { value };
            }
        };
        self.infer.mark_unreached(payload);
        let error = error_ty.map(|ty| self.hidden_local(ty, mark));
        let held = error.zip(error_ty).map(|(local, ty)| self.node(ExprKind::Local(local), ty, mark));
        let catch = self.enclosing.iter().rev().find_map(|enclosing| match enclosing.kind {
            Enclosure::Catch(ty, word) => Some((enclosing.scope, ty, word)),
            _ => None,
        });
        let exit =
            if catch.is_none() && self.function.is_some_and(|id| self.types.function(id).test.is_some()) {
                let held = held.unwrap_or_else(|| self.node(ExprKind::Tuple(Vec::new()), Ty::UNIT, mark));
                let lent = self.lend(Mutability::Shared, held);
                self.lang_call("debug::test_failed", &[self.ty_of(held)], vec![lent], Ty::NEVER, mark)
            } else {
                let own =
                    self.signature().map_or(Ty::UNIT, |signature| self.types.erase_regions(signature.result));
                let target = catch.map_or(own, |(_, ty, _)| ty);
                let failure = match (self.as_lang(target), held) {
                    (Some((Lang::Option, _)), None) => self.wrap(target, 0, None, mark),
                    (Some((Lang::Result, &[_, wanted])), Some(error)) => {
                        let slot = self.placeholder(wanted, mark);
                        self.choose(Pending::Convert { slot, error });
                        self.wrap(target, 1, Some(slot), mark)
                    }
                    _ => self.nowhere_to_fail(family, target, catch.map(|(.., word)| word), mark),
                };
                let kind = catch.map_or(ExprKind::Return(Some(failure)), |(scope, ..)| ExprKind::Fail {
                    scope,
                    value: failure,
                });
                self.node(kind, Ty::NEVER, mark)
            };
        self.node(ExprKind::Try { value, error, exit }, payload, span)
    }

    fn nowhere_to_fail(&mut self, family: Lang, target: Ty, block: Option<&str>, mark: Span) -> ExprId {
        let place = block.map_or("function".to_string(), |word| format!("`{word}` block"));
        let failure = if family == Lang::Option { "a `None`" } else { "an `Err`" };
        let message = format!("`?` passes {failure} on, but this {place} gives `{}`", self.show(target));
        let help = match (family, self.as_lang(target)) {
            (Lang::Option, Some((Lang::Result, _))) => {
                "say which error it is first: `.ok_or(Error::msg(\"…\"))?`".to_string()
            }
            (_, Some((Lang::Option, _))) => "drop the error first: `.ok()?`".to_string(),
            (Lang::Option, _) => format!("return `Option[{}]`, or handle the `None` here", self.show(target)),
            _ => format!("return `Result[{}, Error]`, or handle the error here", self.show(target)),
        };
        // The other `?`s of such a function are the same mistake.
        if self.as_lang(target).is_none() && std::mem::replace(&mut self.has_stray_try, true) {
            return self.poison(mark);
        }
        self.fail_for(target, Diagnostic::error(10, mark, message).help(help))
    }

    /// Turns the error of a `?` into the one that it leaves with.
    pub(super) fn choose_conversion(&mut self, error: ExprId, wanted: Ty, forced: bool) -> Option<ExprId> {
        let (ty, span) = (self.ty_of(error), self.span_of(error));
        if self.is_unknown(ty) && !forced {
            return None;
        }
        if ty == Ty::NEVER || self.infer.unify(ty, wanted, span) {
            return Some(error);
        }
        let refusal = |checker: &Self| {
            let (from, to) = (checker.show(ty), checker.show(wanted));
            Diagnostic::error(10, span, format!("`?` cannot turn the error `{from}` into `{to}`"))
        };
        if self.is_lang(wanted, Lang::Error) {
            let found = self.members(ty, Symbol::new("to_error"));
            let converts = |function| {
                let signature = self.types.signature(function);
                self.types.function(function).has_receiver()
                    && signature.params.len() == 1
                    && self.is_lang(signature.result, Lang::Error)
            };
            if let Some(&Def::Fn(function)) =
                found.usable.first().filter(|&&def| matches!(def, Def::Fn(id) if converts(id)))
            {
                return Some(
                    self.call(Call { receiver: Some(error), ..Call::new(function, Some(ty), span, span) }),
                );
            }
            let is_own = self.types.as_adt(ty).is_some_and(|adt| !self.types.is_std_adt(adt));
            let help = if is_own {
                format!("give `{}` a method `pub fn to_error(self) -> Error`", self.family_name(ty))
            } else {
                "convert it first with `.map_err(…)`, or `match` on the result".to_string()
            };
            return Some(self.fail_for(ty, refusal(self).help(help)));
        }
        let mut holders = Vec::new();
        if let TyKind::Adt(adt, args) = self.kind(wanted)
            && self.types.adt(*adt).is_enum
        {
            for index in self.types.wrappers(*adt, ty) {
                let variant = &self.types.variants(*adt)[index as usize];
                let held = self.field_ty(&variant.fields[0], args);
                holders.extend(self.infer.could_unify(ty, held).then_some((index, held, variant.name)));
            }
        }
        let refusal = match holders[..] {
            [(variant, held, _)] => {
                self.infer.unify(ty, held, span);
                return Some(self.wrap(wanted, variant, Some(error), span));
            }
            [(.., first), (.., second), ..] => refusal(self)
                .note(format!("both `{first}` and `{second}` hold `{}`", self.show(ty)))
                .help("say which with `.map_err(…)`, or `match` on the result"),
            [] => refusal(self)
                .note("`?` wraps an error in the one variant of an enum that holds its type")
                .help("add such a variant, or convert it with `.map_err(…)`"),
        };
        Some(if self.has_error(wanted) { self.poison(span) } else { self.fail_for(ty, refusal) })
    }
}
