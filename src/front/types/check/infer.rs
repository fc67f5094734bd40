//! Unknown types and rows, and what has been learnt about them.

use smallvec::SmallVec;

use super::super::rewrite::Rewrite;
use super::super::validate::MAX_PARTS;
use super::super::written::Holes;
use super::finish::{Need, Why};
use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
    Any,
    Int,
    Float,
}

#[derive(Clone, Copy)]
pub(super) struct Var {
    pub value: Option<Ty>,
    pub sort: Sort,
    /// It is `()` if nothing says otherwise, since no value of it is ever made.
    pub unreached: bool,
    /// A choice waits for it.
    watched: bool,
    /// Keeps chains of variables short.
    rank: u8,
    pub span: Span,
}

/// `narrow` may do nothing that `wide` may not.
#[derive(Clone, Copy)]
pub(super) struct Subrow {
    pub narrow: Row,
    pub wide: Row,
    pub span: Span,
}

pub(super) struct Inference<'a> {
    types: &'a Types,
    /// Std alone may take `str` or `[T]` for a type parameter.
    in_std: bool,
    pub vars: Vec<Var>,
    /// The earlier states of variables that the current unification changed.
    trail: Vec<(u32, Var)>,
    pub row_vars: u32,
    pub subrows: Vec<Subrow>,
    pub needs: Vec<Need>,
    /// The watched variables of which more has been learnt.
    pub news: Vec<u32>,
    /// Where a type first grew past the limits.
    pub too_large: Option<Span>,
    /// Something was let through because its type is the trace of a mistake.
    pub met_error: bool,
    /// The work of the current unification, whose types may hold one part many times over.
    steps: u32,
}

impl<'a> Inference<'a> {
    pub fn new(types: &'a Types, in_std: bool) -> Inference<'a> {
        let (vars, trail) = (Vec::with_capacity(16), Vec::with_capacity(8));
        let (subrows, needs, news) = Default::default();
        Inference {
            types,
            in_std,
            vars,
            trail,
            row_vars: 0,
            subrows,
            needs,
            news,
            too_large: None,
            met_error: false,
            steps: 0,
        }
    }

    pub fn fresh(&mut self, sort: Sort, span: Span) -> Ty {
        self.vars.push(Var { value: None, sort, unreached: false, watched: false, rank: 0, span });
        self.types.interner.var(self.vars.len() - 1)
    }

    pub fn sort(&self, var: u32) -> Sort {
        self.vars[var as usize].sort
    }

    /// The sort of a type that is wholly unknown.
    #[inline]
    pub fn unknown(&self, ty: Ty) -> Option<Sort> {
        self.as_var(self.shallow(ty)).map(|var| self.vars[var].sort)
    }

    pub fn mark_unreached(&mut self, ty: Ty) {
        if let Some(var) = self.as_var(self.shallow(ty)) {
            self.vars[var].unreached = true;
        }
    }

    #[inline]
    fn as_var(&self, ty: Ty) -> Option<usize> {
        match ty.mentions() == Mentions::VAR {
            true if let TyKind::Var(var) = self.types.kind(ty) => Some(*var as usize),
            _ => None,
        }
    }

    #[inline]
    pub fn shallow(&self, ty: Ty) -> Ty {
        if ty.mentions() == Mentions::VAR { self.follow(ty) } else { ty }
    }

    #[inline(never)]
    fn follow(&self, mut ty: Ty) -> Ty {
        while let Some(value) = self.as_var(ty).and_then(|var| self.vars[var].value) {
            ty = value;
        }
        ty
    }

    /// Fills in all that is known.
    pub fn resolve(&self, ty: Ty) -> Ty {
        self.types.rewrite(ty, &mut Resolver::new(self))
    }

    /// Whether values of the type are copied, if that is known yet.
    pub fn is_plain(&self, ty: Ty) -> Option<bool> {
        let mut resolver = Resolver { numbers_as: Some(Ty::I64), ..Resolver::new(self) };
        match self.types.facts(self.types.rewrite(ty, &mut resolver)) {
            facts if facts.contains(Facts::MOVES) => Some(false),
            facts if facts.contains(Facts::UNKNOWN) => None,
            _ => Some(true),
        }
    }

    /// Makes two types one, regions aside. If it cannot, it changes nothing.
    pub fn unify(&mut self, a: Ty, b: Ty, span: Span) -> bool {
        a == b || self.attempt(true, |infer| infer.join(a, b, span))
    }

    pub fn could_unify(&mut self, a: Ty, b: Ty) -> bool {
        self.attempt(false, |infer| infer.join(a, b, Span::default()))
    }

    /// Lets a function stand for one with the same parameters and result, and a row as wide or wider.
    pub fn widen(&mut self, from: &FnTy, to: &FnTy, span: Span) -> bool {
        let fits = from.params.len() == to.params.len()
            && self.attempt(true, |infer| {
                from.params.iter().zip(&to.params).all(|(&a, &b)| infer.join(a, b, span))
                    && infer.join(from.result, to.result, span)
            });
        if fits {
            self.subrows.push(Subrow { narrow: from.row, wide: to.row, span });
        }
        fits
    }

    fn attempt(&mut self, keep: bool, step: impl FnOnce(&mut Self) -> bool) -> bool {
        let subrows = self.subrows.len();
        self.steps = 0;
        let worked = step(self);
        if !(worked && keep) {
            self.subrows.truncate(subrows);
            for (var, before) in self.trail.drain(..).rev() {
                self.vars[var as usize] = before;
            }
        }
        self.trail.clear();
        worked
    }

    /// The variables in a type, each of which will be among the `news` when it changes.
    pub fn watch(&mut self, ty: Ty) -> Vec<u32> {
        let vars = self.vars_in(ty);
        vars.iter().for_each(|&var| self.vars[var as usize].watched = true);
        vars
    }

    /// The variables in a type that have no value.
    pub fn vars_in(&self, ty: Ty) -> Vec<u32> {
        let mut resolver = Resolver::new(self);
        self.types.rewrite(ty, &mut resolver);
        resolver.unknown.into_vec()
    }

    fn announce(&mut self, var: u32) {
        if self.vars[var as usize].watched {
            self.news.push(var);
        }
    }

    fn change(&mut self, var: u32) -> &mut Var {
        self.trail.push((var, self.vars[var as usize]));
        &mut self.vars[var as usize]
    }

    fn join(&mut self, a: Ty, b: Ty, span: Span) -> bool {
        let (a, b) = (self.shallow(a), self.shallow(b));
        if a == b {
            return true;
        }
        self.steps += 1;
        if self.steps > MAX_PARTS {
            self.too_large.get_or_insert(span);
            return true;
        }
        self.met_error |= a == Ty::ERROR || b == Ty::ERROR;
        let types = self.types;
        match (types.kind(a), types.kind(b)) {
            (&TyKind::Var(x), &TyKind::Var(y)) => self.merge((x, a), (y, b)),
            (&TyKind::Var(var), _) => self.bind(var, b, span),
            (_, &TyKind::Var(var)) => self.bind(var, a, span),
            (TyKind::Error, other) | (other, TyKind::Error) => {
                other.parts().all(|part| self.join(part, Ty::ERROR, span))
            }
            (a, b) => {
                let rows_agree = match (a, b) {
                    (TyKind::Fn(a), TyKind::Fn(b)) => self.join_rows(a.row, b.row, span),
                    (TyKind::Adt(_, a), TyKind::Adt(_, b)) => {
                        a.rows.iter().zip(&b.rows).all(|(&a, &b)| self.join_rows(a, b, span))
                    }
                    _ => true,
                };
                rows_agree
                    && a.same_outside(b)
                    && a.parts().zip(b.parts()).all(|(a, b)| deep(|| self.join(a, b, span)))
            }
        }
    }

    fn join_rows(&mut self, a: Row, b: Row, span: Span) -> bool {
        if a != b && (a.var != 0 || b.var != 0) {
            self.subrows.extend([Subrow { narrow: a, wide: b, span }, Subrow { narrow: b, wide: a, span }]);
            return true;
        }
        a == b
    }

    fn merge(&mut self, a: (u32, Ty), b: (u32, Ty)) -> bool {
        let (root, other) =
            if self.vars[a.0 as usize].rank >= self.vars[b.0 as usize].rank { (a, b) } else { (b, a) };
        let gone = self.vars[other.0 as usize];
        let sort = match (self.sort(root.0), gone.sort) {
            (Sort::Any, sort) | (sort, Sort::Any) => sort,
            (a, b) if a == b => a,
            _ => return false,
        };
        self.change(other.0).value = Some(root.1);
        if sort != self.sort(root.0) {
            self.announce(root.0);
        }
        self.announce(other.0);
        let root = self.change(root.0);
        *root = Var {
            value: None,
            sort,
            unreached: root.unreached || gone.unreached,
            watched: root.watched,
            rank: root.rank.max(gone.rank + 1),
            span: root.span.min(gone.span),
        };
        true
    }

    fn bind(&mut self, var: u32, ty: Ty, span: Span) -> bool {
        let fits = match self.sort(var) {
            Sort::Any => self.in_std || !matches!(self.types.kind(ty), TyKind::Str | TyKind::Slice(_)),
            Sort::Int => self.types.satisfies(ty, Bounds::INT),
            Sort::Float => self.types.satisfies(ty, Bounds::FLOAT),
        };
        let mut resolver = Resolver::new(self);
        let mut ty = self.types.rewrite(ty, &mut resolver);
        if !fits || resolver.unknown.contains(&var) {
            return false;
        }
        drop(resolver);
        if self.types.is_too_intricate(ty) {
            self.too_large.get_or_insert(span);
            ty = Ty::ERROR;
        }
        // The type may come from inside a function type, away from what binds its regions.
        self.change(var).value = Some(self.types.erase_regions(ty));
        self.announce(var);
        true
    }

    /// Replaces an item's parameters by `types` and `rows`, and erases its regions.
    pub fn instantiate(&mut self, ty: Ty, types: &[Ty], rows: &[Row]) -> Ty {
        self.met_error |= ty.has_error();
        self.types.rewrite(ty, &mut Instantiate { infer: self, types, rows })
    }

    pub fn instantiate_row(&mut self, row: Row, rows: &[Row]) -> Row {
        let mut all = Row::of(row.effects);
        for (_, part) in rows.iter().enumerate().filter(|(index, _)| row.params & 1 << index != 0) {
            all.effects |= part.effects;
            all.params |= part.params;
            if all.var != 0 && part.var != 0 {
                // A row has one unknown part, so two unknowns become a third that is their union.
                let only = |var| Row { var, ..Row::default() };
                let (union, span) = (self.row(), Span::default());
                let bounds = [(only(all.var), union), (only(part.var), union), (union, only(all.var))];
                self.subrows.extend(bounds.map(|(narrow, wide)| Subrow { narrow, wide, span }));
                all.var = union.var;
            } else {
                all.var |= part.var;
            }
        }
        all
    }
}

impl Holes for Inference<'_> {
    fn ty(&mut self, span: Span) -> Ty {
        self.fresh(Sort::Any, span)
    }

    fn row(&mut self) -> Row {
        self.row_vars += 1;
        Row { var: self.row_vars, ..Row::default() }
    }

    fn require(&mut self, ty: Ty, bounds: Bounds, span: Span, adt: AdtId) {
        self.needs.push(Need { ty, bounds, span, why: Why::Adt(adt) });
    }
}

struct Instantiate<'a, 'b> {
    infer: &'b mut Inference<'a>,
    types: &'b [Ty],
    rows: &'b [Row],
}

impl Rewrite for Instantiate<'_, '_> {
    fn touches(&self) -> Mentions {
        Mentions::PARAM | Mentions::REGION | Mentions::ROW
    }

    fn ty(&mut self, _: Ty, kind: &TyKind) -> Option<Ty> {
        match kind {
            TyKind::Param { index, .. } => Some(self.infer.shallow(self.types[*index as usize])),
            _ => None,
        }
    }

    fn region(&mut self, region: Region, in_fn: bool) -> Region {
        if in_fn && matches!(region, Region::Bound(_)) { region } else { Region::Erased }
    }

    fn row(&mut self, row: Row) -> Row {
        self.infer.instantiate_row(row, self.rows)
    }
}

pub(super) struct Resolver<'a, 'b> {
    infer: &'b Inference<'a>,
    /// Stands in for each number whose type is not known.
    numbers_as: Option<Ty>,
    /// The variables without a value that it has met.
    unknown: SmallVec<u32, 4>,
    /// The final value of each unknown row.
    pub rows: Option<&'b [Row]>,
    /// A type may hold one part many times over, and so be far larger than its source.
    seen: FxHashMap<Ty, Ty>,
}

impl<'a, 'b> Resolver<'a, 'b> {
    pub fn new(infer: &'b Inference<'a>) -> Self {
        Resolver { infer, numbers_as: None, unknown: SmallVec::new(), rows: None, seen: FxHashMap::default() }
    }
}

impl Rewrite for Resolver<'_, '_> {
    fn touches(&self) -> Mentions {
        if self.rows.is_some() { Mentions::VAR | Mentions::ROW_VAR } else { Mentions::VAR }
    }

    fn ty(&mut self, ty: Ty, kind: &TyKind) -> Option<Ty> {
        let &TyKind::Var(var) = kind else { return self.seen.get(&ty).copied() };
        let Var { value, sort, .. } = self.infer.vars[var as usize];
        if value.is_none() {
            self.unknown.push(var);
        }
        Some(match value {
            Some(value) => self.infer.types.rewrite(value, self),
            None => self.numbers_as.filter(|_| sort != Sort::Any).unwrap_or(ty),
        })
    }

    fn row(&mut self, row: Row) -> Row {
        self.rows.map_or(row, |values| effects::settled(row, values))
    }

    fn done(&mut self, from: Ty, to: Ty) {
        if self.rows.is_some() || self.infer.types.depth(to) > 3 {
            self.seen.insert(from, to);
        }
    }
}
