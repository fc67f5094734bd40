//! The end of a body: defaults, final types, and the checks that needed them.

use std::sync::Arc;

use super::super::validate::too_intricate;
use super::infer::Resolver;
use super::operator::Operands;
use super::*;

/// Stand for the open ends of a range until its type is known.
pub(super) const LOWEST: i128 = i128::MIN;
pub(super) const HIGHEST: i128 = i128::MAX;

pub(super) enum LastCheck {
    Operands {
        ty: Ty,
        operands: Operands,
        op: &'static str,
        span: Span,
    },
    Cast {
        from: Ty,
        to: Ty,
        wrapping: bool,
        span: Span,
    },
    /// A float literal, which is rounded once its width is known.
    Float {
        expr: ExprId,
        digits: Symbol,
        negative: bool,
    },
    Format {
        value: ExprId,
        flags: u64,
    },
    /// The result of an entry that a nursery starts.
    Started {
        result: Ty,
        span: Span,
    },
    Range(PatId),
    Exhaustive(ExprId),
    /// A pattern that must match, and where it stands.
    Irrefutable(PatId, &'static str),
}

/// A type that must meet bounds.
pub(super) struct Need {
    pub ty: Ty,
    pub bounds: Bounds,
    pub span: Span,
    pub why: Why,
}

#[derive(Clone, Copy)]
pub(super) enum Why {
    Param(FnId, u32),
    Adt(AdtId),
    Context,
    ThreadResult,
    Compare,
    Clone,
    Repeat,
    Arena,
    Nursery,
    Iterator,
}

pub(super) fn float(digits: Symbol, negative: bool, ty: Ty) -> f64 {
    let value = if ty == Ty::F32 { digits.parse::<f32>().map(f64::from) } else { digits.parse() };
    value.map_or(f64::NAN, |value| if negative { -value } else { value })
}

/// The least and the greatest value of an integer, a `char` or a `bool`.
pub(super) fn limits(types: &Types, ty: Ty) -> (i128, i128) {
    match types.kind(ty) {
        TyKind::Bool => (0, 1),
        TyKind::Char => (0, u32::from(char::MAX).into()),
        TyKind::Int(int) => (int.min(), int.max()),
        _ => (i64::MIN.into(), u64::MAX.into()),
    }
}

impl Checker<'_> {
    pub(super) fn need(&mut self, ty: Ty, bounds: Bounds, span: Span, why: Why) {
        self.infer.needs.push(Need { ty, bounds, span, why });
    }

    pub(super) fn finish(&mut self) {
        self.force_choices();
        self.apply_defaults();
        let rows = self.solve_rows();
        self.check_effects(&rows);
        self.write_final_types(&rows);
        if let Some(span) = self.infer.too_large {
            return self.report(too_intricate(span));
        }
        self.check_needs();
        // Patterns are judged once their literals are known to be sound.
        let is_coverage =
            |check: &LastCheck| matches!(check, LastCheck::Exhaustive(_) | LastCheck::Irrefutable(..));
        let mut checks = std::mem::take(&mut self.last_checks);
        checks.extract_if(.., |check| !is_coverage(check)).for_each(|check| self.last_check(check));
        self.check_nodes();
        checks.into_iter().for_each(|check| self.last_check(check));
        for (local, _) in
            self.locals.iter().zip(&self.used).filter(|(local, used)| !**used && !local.name.starts_with('_'))
        {
            let warning = Diagnostic::warning(1, local.span, format!("unused variable `{}`", local.name));
            let help = if self.shorthands.contains(&local.span) {
                format!("write `{}: _`, or leave it to `..`", local.name)
            } else {
                format!("remove it, or name it `_{}`", local.name)
            };
            self.types.report(warning.help(help));
        }
    }

    fn apply_defaults(&mut self) {
        for index in 0..self.infer.vars.len() {
            let var = self.infer.vars[index];
            let default = match var.sort {
                _ if var.value.is_some() => continue,
                Sort::Int => Ty::I64,
                Sort::Float => Ty::F64,
                Sort::Any if var.unreached => Ty::UNIT,
                Sort::Any => {
                    if !self.failed
                        && !self.infer.met_error
                        && self.infer.too_large.is_none()
                        && !self.exprs.iter().any(|expr| self.has_error(expr.ty))
                    {
                        self.report(self.cannot_infer(index as u32, var.span));
                    }
                    self.failed = true;
                    Ty::ERROR
                }
            };
            self.infer.vars[index].value = Some(default);
        }
    }

    fn cannot_infer(&self, var: u32, span: Span) -> Diagnostic {
        let mut named = self.locals.iter().filter(|local| !local.name.is_empty());
        match named.find(|local| self.infer.vars_in(local.ty).contains(&var)) {
            Some(local) => {
                Diagnostic::error(3, local.span, format!("cannot infer the whole type of `{}`", local.name))
                    .here(format!("all that is known is `{}`", self.show(local.ty)))
                    .help(format!(
                        "write it out, with a type for each `_`: `{}: {}`",
                        local.name,
                        self.show(local.ty)
                    ))
            }
            None => Diagnostic::error(3, span, format!("cannot infer the types of `{}`", self.quote(span)))
                .help("write them in brackets, as in `Vec[u8]::new()` or `sys.chan[u64](4)`"),
        }
    }

    fn write_final_types(&mut self, rows: &[Row]) {
        let types = self.types;
        let mut resolver = Resolver::new(&self.infer);
        resolver.rows = Some(rows);
        let mut is_flawed = self.infer.met_error;
        let mut too_large = self.infer.too_large;
        let mut write = |ty: &mut Ty| {
            *ty = types.rewrite(*ty, &mut resolver);
            is_flawed |= types.is_flawed(*ty);
        };
        for expr in &mut self.exprs {
            write(&mut expr.ty);
            too_large = too_large.or(types.is_too_intricate(expr.ty).then_some(expr.span));
            match &mut expr.kind {
                ExprKind::Call(call) => call.callee.types.iter_mut().for_each(&mut write),
                ExprKind::Literal(Value::Fn(callee)) => {
                    Arc::make_mut(callee).types.iter_mut().for_each(&mut write)
                }
                _ => {}
            }
        }
        self.pats.iter_mut().for_each(|pat| write(&mut pat.ty));
        for local in &mut self.locals {
            write(&mut local.ty);
            local.declared.iter_mut().for_each(&mut write);
        }
        self.failed |= is_flawed;
        self.infer.too_large = too_large;
    }

    /// Checks literals against their types and values against the limit on size.
    fn check_nodes(&mut self) {
        let mut is_too_large = false;
        for index in 0..self.exprs.len() {
            let Expr { ref kind, ty, span } = self.exprs[index];
            match (kind, self.types.kind(ty)) {
                (ExprKind::Literal(Value::Int(HIGHEST)), _) => {
                    self.exprs[index].kind = ExprKind::Literal(Value::Int(limits(self.types, ty).1));
                }
                (&ExprKind::Literal(Value::Int(value)), TyKind::Int(int)) if !int.holds(value) => {
                    let error = Diagnostic::error(
                        3,
                        span,
                        format!("`{}` does not fit in `{}`", self.quote(span), int.name()),
                    );
                    let error =
                        error.note(format!("`{}` goes from {} to {}", int.name(), int.min(), int.max()));
                    self.report(if *int == IntTy::I64 && value > 0 {
                        error.help("add the suffix `u64`")
                    } else {
                        error
                    });
                }
                (_, TyKind::Array(..) | TyKind::Tuple(_) | TyKind::Adt(..)) if !is_too_large => {
                    if let Some(error) = self.types.too_large(ty, span, &self.scope.generics) {
                        is_too_large = true;
                        self.report(error);
                    }
                }
                _ => {}
            }
        }
    }

    fn check_needs(&mut self) {
        let mut refused: Vec<(Ty, Span)> = Vec::new();
        for Need { ty, bounds, span, why } in std::mem::take(&mut self.infer.needs) {
            let ty = self.infer.resolve(ty);
            if self.types.satisfies(ty, bounds) || ty.has_error() {
                continue;
            }
            // A collection of the wrong type would be refused at each of its methods.
            let is_owners = match why {
                Why::Param(function, index) => (index as usize) < self.types.signature(function).impl_types,
                Why::Adt(adt) if self.types.is_std_adt(adt) && self.types.has_params(ty) => {
                    continue;
                }
                _ => false,
            };
            if refused.iter().any(|&(earlier, at)| at == span || is_owners && earlier == ty) {
                continue;
            }
            refused.push((ty, span));
            self.report(self.unmet(ty, bounds, span, why));
        }
    }

    fn unmet(&self, ty: Ty, bounds: Bounds, span: Span, why: Why) -> Diagnostic {
        let (types, generics) = (self.types, &self.scope.generics);
        let name = self.show(ty);
        let crossing = |place: &str| {
            let what = match types.culprit(ty, Bounds::SEND) {
                culprit if matches!(types.kind(culprit), TyKind::Ref(..)) => "a reference".to_string(),
                culprit => format!("`{}`", self.show(culprit)),
            };
            (11, format!("{what} cannot cross a thread boundary {place}"))
        };
        let (section, message) = match why {
            Why::Param(function, index) => {
                let param = &types.signature(function).generics.types[index as usize];
                return types.unmet_bound(ty, param, types.function(function).name(), generics, span);
            }
            Why::Adt(adt) => return types.unmet_adt_bound(ty, bounds, adt, generics, span),
            Why::Context => crossing("in a spawn context"),
            Why::ThreadResult => crossing("as a thread's result"),
            Why::Compare => (3, format!("`{name}` is not `Data`, so it cannot be compared")),
            Why::Clone => (3, format!("`{name}` is not `Data`, so it cannot be cloned")),
            Why::Repeat => (3, format!("`{name}` is not plain, so `[x; n]` cannot copy it")),
            Why::Arena => (7, format!("an arena holds only plain data, and `{name}` is not")),
            Why::Nursery => (12, format!("a nursery's value must be `Data`, and `{name}` is not")),
            Why::Iterator => {
                (4, format!("`for` runs over a value with `next` only if it is `Data`, and `{name}` is not"))
            }
        };
        let error = Diagnostic::error(section, span, message);
        let error = match (why, self.as_lang(ty)) {
            (Why::Repeat, _) => error.help("list the items, or make a `Vec` with `Vec::filled(x, n)`"),
            (Why::Nursery, _) => {
                error.help("let a resource leave through an `Option` declared outside the block")
            }
            (Why::Iterator, _) => {
                error.help("write `while let Some(x) = it.next() { … }`, and then consume it")
            }
            (Why::Clone, Some((Lang::Tx | Lang::Rx, _))) => {
                error.help("`.share()` gives one more end of a channel")
            }
            _ => error,
        };
        types.explain_unmet(error, ty, bounds, generics)
    }

    fn last_check(&mut self, check: LastCheck) {
        match check {
            LastCheck::Operands { ty, operands, op, span } => {
                _ = self.require_operands(ty, operands, op, span)
            }
            LastCheck::Cast { from, to, wrapping, span } => self.check_cast(from, to, wrapping, span),
            LastCheck::Float { expr, digits, negative } => {
                let (ty, span) = (self.ty_of(expr), self.span_of(expr));
                let value = float(digits, negative, ty);
                self.exprs[expr.index()].kind = ExprKind::Literal(Value::Float(value));
                if value.is_infinite() {
                    self.fail_for(
                        ty,
                        Diagnostic::error(
                            3,
                            span,
                            format!("`{}` does not fit in `{}`", self.quote(span), self.show(ty)),
                        ),
                    );
                }
            }
            LastCheck::Format { value, flags } => {
                let (ty, letter) = (self.peeled(self.ty_of(value)), char::from((flags >> 8) as u8));
                let (fits, what) = if matches!(letter, 'e' | 'E') {
                    (self.is_number(ty), "numbers")
                } else {
                    (self.is_int(ty), "integers")
                };
                if !fits && flags & 1 << 5 == 0 {
                    let message = format!("the format `{letter}` is for {what}, not `{}`", self.show(ty));
                    self.fail_for(ty, Diagnostic::error(4, self.span_of(value), message));
                }
            }
            LastCheck::Started { result, span } => {
                let result = self.infer.resolve(result);
                if !matches!(result, Ty::UNIT | Ty::NEVER) && !self.types.is_unit_result(result) {
                    let message = format!(
                        "a started entry returns `()` or `Result[(), Error]`, not `{}`",
                        self.show(result)
                    );
                    let error = Diagnostic::error(12, span, message);
                    self.fail_for(
                        result,
                        error.help("send the value through a channel, or `spawn` the entry and `join` it"),
                    );
                }
            }
            LastCheck::Range(pat) => {
                let Pat { kind, ty, .. } = &mut self.pats[pat.index()];
                if let PatKind::Range(from, to) = kind {
                    let (lowest, highest) = limits(self.types, *ty);
                    (*from, *to) = ((*from).max(lowest), (*to).min(highest));
                }
            }
            LastCheck::Exhaustive(expr) => self.check_match(expr),
            LastCheck::Irrefutable(pat, place) => {
                let Pat { ty, span, .. } = self.pats[pat.index()];
                if let Some(missing) =
                    self.coverage(ty, &[(pat, false)], span).and_then(|coverage| coverage.missing)
                {
                    let error = Diagnostic::error(
                        5,
                        span,
                        format!("the pattern of {place} must always match, and this one misses `{missing}`"),
                    );
                    self.report(error.help("write `let … else { … }`, `if let` or `match`"));
                }
            }
        }
    }

    fn is_sound(&self, pat: PatId) -> bool {
        let Pat { kind, ty, .. } = &self.pats[pat.index()];
        let sound = |pat: &PatId| self.is_sound(*pat);
        !ty.has_error()
            && match kind {
                PatKind::Bind { inner, .. } => inner.iter().all(sound),
                PatKind::Deref(inner) | PatKind::Contents(inner) => sound(inner),
                PatKind::Fields { fields, .. } => fields.iter().all(|(_, pat)| sound(pat)),
                PatKind::Slice { prefix, suffix, .. } => prefix.iter().chain(suffix).all(sound),
                PatKind::Or(alternatives) => alternatives.iter().all(sound),
                PatKind::Range(from, to) => {
                    let (lowest, highest) = limits(self.types, *ty);
                    lowest <= *from && from <= to && *to <= highest
                }
                _ => true,
            }
    }

    fn coverage(&mut self, ty: Ty, arms: &[(PatId, bool)], span: Span) -> Option<exhaustive::Coverage> {
        let is_doubtful = |&(pat, _): &(PatId, bool)| !self.is_sound(pat);
        if ty == Ty::NEVER
            || self.damaged
            || self.failed && (self.has_error(ty) || arms.iter().any(is_doubtful))
        {
            return None;
        }
        let coverage = exhaustive::coverage(self.types, &self.pats, ty, arms);
        if coverage.is_none() {
            let error = Diagnostic::error(15, span, "these patterns are too intricate to check");
            self.report(error.help("split the `match` into nested ones"));
        }
        coverage
    }

    fn check_match(&mut self, expr: ExprId) {
        let Expr { kind: ExprKind::Match { value, arms }, span, .. } = &self.exprs[expr.index()] else {
            return;
        };
        let head = Span { end: self.span_of(*value).end, ..*span };
        let arms: Vec<(PatId, bool)> = arms.iter().map(|arm| (arm.pat, arm.guard.is_some())).collect();
        let Some(coverage) = self.coverage(self.ty_of(*value), &arms, head) else { return };
        if let Some(missing) = coverage.missing {
            let mut error = Diagnostic::error(5, head, format!("this `match` does not cover `{missing}`"));
            if arms.iter().any(|&(_, guarded)| guarded) {
                error = error.note("an arm with a guard does not count");
            }
            self.report(error.help(format!("add the arm `{missing} => …`")));
        }
        for (&(pat, _), _) in arms.iter().zip(coverage.reached).filter(|(_, reached)| !reached) {
            let warning = Diagnostic::warning(5, self.pats[pat.index()].span, "this arm is unreachable");
            self.report(
                warning
                    .note("the arms above it take every value that it matches")
                    .help("remove it, or move it up"),
            );
        }
    }
}
