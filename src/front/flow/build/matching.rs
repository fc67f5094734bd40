//! `match`, `let` and `if let`: where the scrutinee is, and what a pattern binds once it has matched (§5).
//!
//! A scrutinee stays whole and in place through all tests and guards. Only then are its parts taken
//! out or freed, in one run of statements that cannot stop the thread.

use smallvec::SmallVec;

use super::Builder;
use super::access::Guarded;
use super::discards::Discarder;
use super::patterns::{Choices, Row, children, chosen, contains, field_step};
use super::scopes::Target;
use crate::front::flow::draft::Origin;
use crate::front::flow::mir::{
    BlockId, Loan, Note, Operand, Place, Rvalue, StatementKind, Step, TerminatorKind,
};
use crate::front::types::tree::{self, Arm, ExprId, ExprKind, LocalId, Pat, PatId, PatKind};
use crate::front::types::{Mutability, TyKind};
use crate::front::{Diagnostic, Span, deep};

/// The most ways in which one pattern may bind its variables.
const MAX_ALTERNATIVES: usize = 1 << 13;

#[derive(Clone, Copy)]
struct Scrutinee {
    place: Place,
    /// Whether matching consumes it, so that whatever is not bound must be freed.
    is_consumed: bool,
    span: Span,
}

/// One way for a pattern to match, and the block that is reached when it does.
struct Alternative {
    choices: Vec<(PatId, PatId)>,
    matched: BlockId,
}

/// What waits for the guard.
enum Deferred {
    /// Moves a place by the ordinary rules.
    Move(LocalId, Place),
    /// Takes a part out of a scrutinee that is being consumed.
    Extract(LocalId, Place),
    Free(Place),
}

fn is_binding(pat: &Pat) -> bool {
    matches!(pat.kind, PatKind::Bind { .. })
}

fn lends_mutably(pat: &Pat) -> bool {
    matches!(pat.kind, PatKind::Bind { by_ref: Some(Mutability::Mutable), .. })
}

/// Whether a condition has a `let`.
fn binds(tree: &tree::Body, condition: ExprId) -> bool {
    match tree[condition].kind {
        ExprKind::And(left, right) => deep(|| binds(tree, right) || binds(tree, left)),
        ref kind => matches!(kind, ExprKind::Let { .. }),
    }
}

/// Whether a pattern lends a part of the scrutinee itself, rather than of something that it points to.
fn lends_in_place(tree: &tree::Body, pat: PatId) -> bool {
    match tree[pat].kind {
        PatKind::Bind { by_ref: Some(_), .. } => true,
        PatKind::Deref(_) => false,
        _ => children(tree, pat).into_iter().any(|child| deep(|| lends_in_place(tree, child))),
    }
}

/// Every combination of the sides of the `|`s that bind variables, or `None` if there are too many.
fn combinations(tree: &tree::Body, pat: PatId) -> Option<Vec<Vec<(PatId, PatId)>>> {
    let mut all = vec![Vec::new()];
    match &tree[pat].kind {
        PatKind::Or(_) if !contains(tree, pat, &is_binding) => {}
        PatKind::Or(sides) => {
            all.clear();
            for &side in sides {
                let inner = deep(|| combinations(tree, side))?;
                all.extend(inner.into_iter().map(|choices| [&choices[..], &[(pat, side)]].concat()));
            }
        }
        _ => {
            for child in children(tree, pat) {
                let inner = deep(|| combinations(tree, child))
                    .filter(|inner| inner.len() * all.len() <= MAX_ALTERNATIVES)?;
                if inner.len() > 1 || !inner[0].is_empty() {
                    all = all
                        .iter()
                        .flat_map(|outer| inner.iter().map(move |inner| [&outer[..], inner].concat()))
                        .collect();
                }
            }
        }
    }
    Some(all)
}

impl Builder<'_> {
    pub(super) fn let_statement(
        &mut self,
        pat: PatId,
        value: Option<ExprId>,
        otherwise: Option<ExprId>,
        span: Span,
    ) {
        let tree = self.tree;
        let Some(value) = value else { return self.declare_all(pat, Origin::Unset) };
        let scope = self.scopes.len() - 1;
        self.extend_temporaries(value, scope);
        if let (&PatKind::Bind { local, by_ref: None, inner: None }, None) = (&tree[pat].kind, otherwise) {
            let variable = self.declare(local, Origin::Variable(local));
            let index = self.local(variable).index();
            self.body.locals[index].span.start = span.start;
            return self.contained(span, |builder| builder.compute(value, variable));
        }
        if lends_in_place(tree, pat) {
            self.extend_place(value, scope);
        }
        self.declare_all(pat, Origin::Variable);
        self.contained(span, |builder| {
            let scrutinee = builder.scrutinee(value, &[pat], false);
            builder.bind_or(scrutinee, pat, otherwise.is_some(), |builder| {
                otherwise.into_iter().for_each(|otherwise| builder.expression_statement(otherwise));
            });
        });
    }

    /// An `if let` or `while let`.
    pub(super) fn let_condition(&mut self, pat: PatId, value: ExprId, failure: Target) {
        let scrutinee = self.scrutinee(value, &[pat], false);
        self.declare_all(pat, Origin::Variable);
        self.bind_or(scrutinee, pat, true, |builder| builder.jump(failure, scrutinee.span));
    }

    /// Binds a pattern that always matches to a temporary, in the innermost scope.
    pub(super) fn bind_all(&mut self, pat: PatId, place: Place) {
        let is_consumed = self.takes_apart(place, &[pat]);
        self.declare_all(pat, Origin::Variable);
        self.bind_or(Scrutinee { place, is_consumed, span: self.tree[pat].span }, pat, false, |_| {});
    }

    /// Goes on with the pattern bound. If it does not match, `otherwise` runs and must not end.
    fn bind_or(
        &mut self,
        scrutinee: Scrutinee,
        pat: PatId,
        can_fail: bool,
        otherwise: impl FnOnce(&mut Self),
    ) {
        let Scrutinee { place, is_consumed, span } = scrutinee;
        if is_consumed && self.is_resource(place) {
            let mut discarder = Discarder::new(&self.draft);
            let error =
                discarder.arm(pat, false).or_else(|| can_fail.then(|| discarder.failing_side(pat))?);
            self.diagnostics.extend(error);
        }
        let (alternatives, failure) = (self.alternatives(pat), self.new_block());
        let rows = alternatives.iter().map(|way| Row::new(place, pat, &way.choices, way.matched)).collect();
        self.choose(rows, failure, span);
        self.start(failure);
        if can_fail {
            self.finish(scrutinee, is_consumed.then_some(Deferred::Free(place)));
            otherwise(self);
        }
        self.bind_alternatives(scrutinee, pat, &alternatives);
    }

    pub(super) fn match_arms(&mut self, value: ExprId, arms: &[Arm], result: Place, span: Span) {
        let pats: SmallVec<PatId, 8> = arms.iter().map(|arm| arm.pat).collect();
        let has_guards = arms.iter().any(|arm| arm.guard.is_some());
        let scrutinee = self.scrutinee(value, &pats, has_guards);
        if scrutinee.is_consumed && self.is_resource(scrutinee.place) {
            let mut discarder = Discarder::new(&self.draft);
            let errors: Vec<_> =
                arms.iter().filter_map(|arm| discarder.arm(arm.pat, arm.guard.is_some())).collect();
            self.diagnostics.extend(errors);
        }
        let end = self.new_block();
        // A guard may change what lies behind a reference, so nothing is known after one has failed.
        for run in arms.chunk_by(|a, b| a.guard.is_none() && b.guard.is_none()) {
            let mut rest = self.new_block();
            let ways: Vec<_> = run.iter().map(|arm| self.alternatives(arm.pat)).collect();
            if run[0].guard.is_none() {
                let rows = run.iter().zip(&ways).flat_map(|(arm, ways)| {
                    ways.iter().map(|way| Row::new(scrutinee.place, arm.pat, &way.choices, way.matched))
                });
                self.choose(rows.collect(), rest, scrutinee.span);
            }
            for (arm, ways) in run.iter().zip(&ways) {
                // What a guard binds is its own in each alternative, and then so is the body.
                let shared =
                    if arm.guard.is_some_and(|guard| binds(self.tree, guard)) { 1 } else { usize::MAX };
                for (index, ways) in ways.chunks(shared).enumerate() {
                    if index > 0 {
                        let failed = std::mem::replace(&mut rest, self.new_block());
                        self.start(failed);
                    }
                    let failure = self.target(rest);
                    self.push_scope();
                    self.declare_all(arm.pat, Origin::Variable);
                    match arm.guard {
                        Some(guard) => self.guarded_arm(scrutinee, arm.pat, guard, ways, failure),
                        None => self.bind_alternatives(scrutinee, arm.pat, ways),
                    }
                    self.branch_value(arm.body, result);
                    self.pop_scope(self.tree[arm.body].span);
                    self.goto(end, span);
                }
            }
            self.start(rest);
        }
        if has_guards {
            self.terminate(TerminatorKind::NoArm, scrutinee.span);
        }
        self.start_fresh();
        self.enter_join(end, span);
    }

    fn guarded_arm(
        &mut self,
        scrutinee: Scrutinee,
        pat: PatId,
        guard: ExprId,
        ways: &[Alternative],
        failure: Target,
    ) {
        let Scrutinee { place, span, .. } = scrutinee;
        let body = self.new_block();
        for way in ways {
            let next = self.new_block();
            self.choose(vec![Row::new(place, pat, &way.choices, way.matched)], next, span);
            self.start(way.matched);
            let outer = self.guarded.len();
            let mut frozen = Vec::new();
            if !self.is_plain(place) {
                // This finds any `&mut` to the scrutinee that was made before the `match`.
                self.address(Mutability::Shared, place, span);
                frozen.push(place);
                self.each_binding(pat, &mut |builder, local, by_ref| {
                    frozen.extend(by_ref.map(|_| builder.variables[local.index()]));
                });
            }
            let deferred = self.bind_parts(scrutinee, pat, &way.choices);
            // Until the guard has passed, a variable that moves stands for its part of the scrutinee.
            let mut homes = Vec::new();
            for step in &deferred {
                if let &(Deferred::Move(local, part) | Deferred::Extract(local, part)) = step {
                    homes.push((local, std::mem::replace(&mut self.variables[local.index()], part)));
                }
            }
            self.guarded.extend(frozen.into_iter().map(|place| Guarded { place, scrutinee: span }));
            self.condition(guard, self.target(next));
            self.guarded.truncate(outer);
            homes.into_iter().for_each(|(local, home)| self.variables[local.index()] = home);
            self.finish(scrutinee, deferred);
            self.goto(body, span);
            self.start(next);
        }
        self.jump(failure, span);
        self.start(body);
    }

    /// Whether matching moves a place, given that it can be moved. One that the patterns lend stays where
    /// it is, unless they also move something out of an enum.
    fn takes_apart(&self, place: Place, pats: &[PatId]) -> bool {
        let tree = self.tree;
        let moves = |pat: &Pat| {
            matches!(pat.kind, PatKind::Bind { by_ref: None, .. }) && !self.types.is_plain(pat.ty)
        };
        let moves_payload = |pat: &Pat| matches!(&pat.kind, PatKind::Fields { variant: Some(_), fields } if fields.iter().any(|field| contains(tree, field.1, &moves)));
        !self.is_plain(place)
            && !matches!(self.types.kind(self.ty(place)), TyKind::Ref(..))
            && (!pats.iter().any(|&pat| lends_in_place(tree, pat))
                || pats.iter().any(|&pat| contains(tree, pat, &moves_payload)))
    }

    fn scrutinee(&mut self, value: ExprId, pats: &[PatId], has_guards: bool) -> Scrutinee {
        let (mut place, span) = (self.place(value), self.tree[value].span);
        let is_lent = pats.iter().any(|&pat| lends_in_place(self.tree, pat));
        let is_indexed =
            self.body.steps(place).any(|(_, step)| matches!(step, Step::Index(_) | Step::Range { .. }));
        let is_sized = !matches!(self.types.kind(self.ty(place)), TyKind::Slice(_) | TyKind::Str);
        let is_consumed = self.takes_apart(place, pats)
            && self.move_error(place, span).is_none()
            && self.guard_error(place, "move", span).is_none();
        if is_consumed {
            return Scrutinee { place, is_consumed, span };
        }
        if (has_guards || is_indexed) && !is_lent && is_sized && self.is_plain(place) {
            place = self.store(Rvalue::Use(Operand::Copy(place)), self.ty(place), span);
        } else if is_indexed || (has_guards && !is_sized) {
            // Checks the index even if no pattern looks, and keeps a guard from shortening the items.
            let reference = self.address(Mutability::Shared, place, span);
            if !is_sized && !is_lent {
                place = self.pointee(reference);
            }
        }
        Scrutinee { place, is_consumed, span }
    }

    fn alternatives(&mut self, pat: PatId) -> Vec<Alternative> {
        let all = combinations(self.tree, pat).unwrap_or_else(|| {
            let message = format!("this pattern binds its variables in more than {MAX_ALTERNATIVES} ways");
            let error =
                Diagnostic::error(15, self.tree[pat].span, message).help("match its parts one at a time");
            self.diagnostics.push(error);
            Vec::new()
        });
        all.into_iter().map(|choices| Alternative { choices, matched: self.new_block() }).collect()
    }

    fn each_binding(&mut self, pat: PatId, visit: &mut impl FnMut(&mut Self, LocalId, Option<Mutability>)) {
        let mut inside = children(self.tree, pat);
        match self.tree[pat].kind {
            PatKind::Bind { local, by_ref, .. } => visit(self, local, by_ref),
            PatKind::Or(_) => inside.truncate(1),
            _ => {}
        }
        inside.into_iter().for_each(|child| deep(|| self.each_binding(child, visit)));
    }

    fn declare_all(&mut self, pat: PatId, origin: fn(LocalId) -> Origin) {
        self.each_binding(pat, &mut |builder, local, _| {
            builder.declare(local, origin(local));
        });
    }

    /// Goes on from wherever an alternative has matched, with its variables bound.
    fn bind_alternatives(&mut self, scrutinee: Scrutinee, pat: PatId, alternatives: &[Alternative]) {
        let bound = self.new_block();
        for way in alternatives {
            self.start(way.matched);
            let deferred = self.bind_parts(scrutinee, pat, &way.choices);
            self.finish(scrutinee, deferred);
            self.goto(bound, scrutinee.span);
        }
        self.start(bound);
    }

    /// Makes the bindings that copy or lend, and gives what must wait for the guard.
    fn bind_parts(&mut self, scrutinee: Scrutinee, pat: PatId, choices: &Choices) -> Vec<Deferred> {
        let mut deferred = Vec::new();
        self.bind_part(scrutinee.place, pat, scrutinee.is_consumed, choices, &mut deferred);
        deferred
    }

    fn bind_part(
        &mut self,
        place: Place,
        pat: PatId,
        consume: bool,
        choices: &Choices,
        deferred: &mut Vec<Deferred>,
    ) {
        let tree = self.tree;
        let span = tree[pat].span;
        if consume && self.is_plain(place) && lends_in_place(tree, pat) {
            // The original is about to go, so a copy is lent.
            let copy = self.store(Rvalue::Use(Operand::Copy(place)), self.ty(place), span);
            let mut variable = place;
            self.each_binding(pat, &mut |builder, local, _| variable = builder.variables[local.index()]);
            self.end_beside(variable, copy);
            return self.bind_part(copy, pat, false, choices, deferred);
        }
        let consume = consume && !self.is_plain(place);
        let (mut whole, mut consume_parts, mut binding) = (place, false, None);
        match &tree[pat].kind {
            &PatKind::Bind { local, by_ref, .. } => {
                let variable = self.variables[local.index()];
                match by_ref {
                    Some(mutability) => {
                        let loan = self.lend(mutability, place, span);
                        self.assign(variable, loan, span);
                        deferred.extend(consume.then_some(Deferred::Free(place)));
                    }
                    None if self.is_plain(place) => {
                        self.assign(variable, Rvalue::Use(Operand::Copy(place)), span)
                    }
                    None if consume => binding = Some(Deferred::Extract(local, place)),
                    None => binding = Some(Deferred::Move(local, place)),
                }
            }
            PatKind::Or(_) => match chosen(choices, pat) {
                Some(side) => return deep(|| self.bind_part(place, side, consume, choices, deferred)),
                None => return deferred.extend(consume.then_some(Deferred::Free(place))),
            },
            PatKind::Fields { variant, fields }
                if consume && (!fields.is_empty() || variant.is_some() || self.is_resource(place)) =>
            {
                consume_parts = true;
                let mut unlisted: Vec<_> = self
                    .types
                    .field_types(self.ty(place), variant.unwrap_or(0))
                    .into_iter()
                    .map(Some)
                    .collect();
                fields.iter().for_each(|field| unlisted[field.0 as usize] = None);
                for (field, ty) in (0..).zip(unlisted) {
                    if let Some(ty) = ty.filter(|&ty| !self.types.is_plain(ty)) {
                        deferred.push(Deferred::Free(self.step(place, field_step(*variant, field), ty)));
                    }
                }
            }
            PatKind::Slice { prefix, suffix, .. } if consume && contains(tree, pat, &is_binding) => {
                consume_parts = true;
                if let TyKind::Array(_, len) = *self.types.kind(self.ty(place)) {
                    for index in prefix.len() as u64..len - suffix.len() as u64 {
                        deferred.push(Deferred::Free(self.element(place, index, span)));
                    }
                }
            }
            PatKind::Slice { .. } if !self.is_plain(place) && contains(tree, pat, &lends_mutably) => {
                let reference = self.address(Mutability::Mutable, place, span);
                whole = self.pointee(reference);
            }
            _ if consume => deferred.push(Deferred::Free(place)),
            _ => {}
        }
        if consume_parts || children(tree, pat).into_iter().any(|child| contains(tree, child, &is_binding)) {
            for (mut part, pat) in self.parts(whole, pat) {
                if whole != place {
                    // The items that one pattern lends are distinct, though indexes in general overlap.
                    let ty = self.types.reference(Mutability::Mutable, self.ty(part));
                    let item = self.store(Rvalue::Borrow(Loan::Each, part), ty, span);
                    part = self.pointee(item);
                }
                deep(|| self.bind_part(part, pat, consume_parts, choices, deferred));
            }
        }
        deferred.extend(binding);
    }

    fn finish(&mut self, scrutinee: Scrutinee, deferred: impl IntoIterator<Item = Deferred>) {
        let span = scrutinee.span;
        let (frees, bindings): (Vec<_>, Vec<_>) =
            deferred.into_iter().partition(|step| matches!(step, Deferred::Free(_)));
        for step in bindings.into_iter().chain(frees) {
            let (local, value) = match step {
                Deferred::Move(local, part) => (local, self.take(part, span)),
                Deferred::Extract(local, part) => (local, Operand::Copy(part)),
                Deferred::Free(place) => {
                    self.emit(StatementKind::Free { place, flag: None }, span);
                    continue;
                }
            };
            self.assign(self.variables[local.index()], Rvalue::Use(value), span);
        }
        if scrutinee.is_consumed {
            self.emit(StatementKind::Note(Note::Consume(scrutinee.place)), span);
        }
    }
}
