//! The tests that choose among patterns. Neighbouring rows that test one place share a switch, and a
//! failure falls through to the rows after them, so the code is no larger than the patterns.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::expr::constant;
use super::{Builder, int};
use crate::front::flow::mir::{BlockId, Operand, Place, Rvalue, Step, TerminatorKind};
use crate::front::types::tree::{self, BinaryOp, Pat, PatId, PatKind, Value};
use crate::front::types::{Mutability, Ty, TyKind};
use crate::front::{Span, deep, few};

/// Which side is taken of each `|` that binds variables. Every combination is matched by itself.
pub type Choices = [(PatId, PatId)];

#[derive(Clone)]
pub struct Row<'c> {
    /// The last is tried first.
    tests: SmallVec<(Place, PatId), 2>,
    choices: &'c Choices,
    success: BlockId,
}

impl<'c> Row<'c> {
    pub fn new(place: Place, pat: PatId, choices: &'c Choices, success: BlockId) -> Row<'c> {
        Row { tests: [(place, pat)].into(), choices, success }
    }
}

pub fn chosen(choices: &Choices, or: PatId) -> Option<PatId> {
    choices.iter().find(|choice| choice.0 == or).map(|choice| choice.1)
}

/// The patterns directly inside one.
pub fn children(tree: &tree::Body, pat: PatId) -> SmallVec<PatId, 4> {
    match &tree[pat].kind {
        PatKind::Bind { inner, .. } => few(*inner),
        PatKind::Deref(inner) | PatKind::Contents(inner) => [*inner].into(),
        PatKind::Fields { fields, .. } => few(fields.iter().map(|field| field.1)),
        PatKind::Slice { prefix, rest, suffix } => prefix.iter().chain(rest).chain(suffix).copied().collect(),
        PatKind::Or(sides) => sides[..].into(),
        PatKind::Wild | PatKind::Range(..) | PatKind::FloatRange { .. } | PatKind::Text(_) => SmallVec::new(),
    }
}

pub fn contains(tree: &tree::Body, pat: PatId, test: &impl Fn(&Pat) -> bool) -> bool {
    test(&tree[pat]) || children(tree, pat).into_iter().any(|child| deep(|| contains(tree, child, test)))
}

impl Builder<'_> {
    /// Ends the current block by jumping to the first row that matches, or else to `failure`.
    pub(super) fn choose(&mut self, mut rows: Vec<Row>, failure: BlockId, span: Span) {
        rows.reverse();
        while let Some(mut row) = self.next_row(&mut rows) {
            let Some((place, pat)) = row.tests.last().copied() else { return self.goto(row.success, span) };
            let rest = self.new_block();
            if self.case(&row).is_some() {
                rows.push(row);
                self.switch(place, &mut rows, rest, span);
            } else {
                row.tests.pop();
                self.test(place, pat, &mut row, rest, span);
                deep(|| self.choose(vec![row], rest, span));
            }
            self.start(rest);
        }
        self.goto(failure, span);
    }

    /// Takes the next row, stepping through its patterns until the first is one that can fail.
    fn next_row<'c>(&mut self, rows: &mut Vec<Row<'c>>) -> Option<Row<'c>> {
        let tree = self.tree;
        let mut row = rows.pop()?;
        while let Some((place, pat)) = row.tests.pop() {
            match &tree[pat].kind {
                PatKind::Or(sides) => match chosen(row.choices, pat) {
                    Some(side) => row.tests.push((place, side)),
                    None if row.tests.is_empty() => {
                        rows.extend(
                            sides.iter().rev().map(|&side| Row::new(place, side, row.choices, row.success)),
                        );
                        row = rows.pop()?;
                    }
                    None => return Some(row.then(place, pat)),
                },
                PatKind::Slice { .. } if matches!(self.types.kind(self.ty(place)), TyKind::Array(..)) => {
                    self.open(place, pat, &mut row);
                }
                PatKind::Wild
                | PatKind::Bind { .. }
                | PatKind::Deref(_)
                | PatKind::Contents(_)
                | PatKind::Fields { variant: None, .. } => self.open(place, pat, &mut row),
                _ => return Some(row.then(place, pat)),
            }
        }
        Some(row)
    }

    /// Adds the tests inside a pattern whose own has passed.
    fn open(&mut self, place: Place, pat: PatId, row: &mut Row) {
        let tree = self.tree;
        let can_fail =
            |part: PatId| !matches!(tree[part].kind, PatKind::Wild | PatKind::Bind { inner: None, .. });
        if children(tree, pat).into_iter().any(can_fail) {
            let parts = self.parts(place, pat);
            row.tests.extend(parts.into_iter().rev());
        }
    }

    /// The patterns directly inside one that is not a `|`, each with its place.
    pub(super) fn parts(&mut self, place: Place, pat: PatId) -> SmallVec<(Place, PatId), 4> {
        let tree = self.tree;
        let part = |builder: &mut Self, step, pat: PatId| (builder.step(place, step, tree[pat].ty), pat);
        match &tree[pat].kind {
            PatKind::Bind { inner, .. } => inner.iter().map(|&inner| (place, inner)).collect(),
            PatKind::Deref(inner) => [part(self, Step::Deref, *inner)].into(),
            PatKind::Contents(inner) => [part(self, Step::Contents, *inner)].into(),
            PatKind::Fields { variant, fields } => {
                fields.iter().map(|&(field, pat)| part(self, field_step(*variant, field), pat)).collect()
            }
            PatKind::Slice { prefix, rest, suffix } => {
                let span = tree[pat].span;
                let mut parts = SmallVec::new();
                for (index, &pat) in prefix.iter().enumerate() {
                    parts.push((self.element(place, index as u64, span), pat));
                }
                let Some(rest) = *rest else { return parts };
                let len = self.store(Rvalue::Len(place), Ty::USIZE, span);
                let back = |builder: &mut Self, count: usize| {
                    let index = builder.offset(len, BinaryOp::WrappingSub, count as u64);
                    let index = builder.store(index, Ty::USIZE, span);
                    builder.local(index)
                };
                if !matches!(tree[rest].kind, PatKind::Wild) {
                    let from = self.store(Rvalue::Use(int(prefix.len() as u64, Ty::USIZE)), Ty::USIZE, span);
                    let range =
                        Step::Range { from: Some(self.local(from)), to: Some(back(self, suffix.len())) };
                    let is_array = matches!(self.types.kind(self.ty(place)), TyKind::Array(..));
                    let all = if is_array { self.step(place, Step::Contents, tree[rest].ty) } else { place };
                    parts.push((self.step(all, range, tree[rest].ty), rest));
                }
                for (index, &pat) in suffix.iter().enumerate() {
                    let step = Step::Element(back(self, suffix.len() - index));
                    parts.push(part(self, step, pat));
                }
                parts
            }
            _ => SmallVec::new(),
        }
    }

    pub(super) fn element(&mut self, items: Place, index: u64, span: Span) -> Place {
        let index = self.store(Rvalue::Use(int(index, Ty::USIZE)), Ty::USIZE, span);
        let (step, ty) = (Step::Element(self.local(index)), self.inner(self.ty(items)));
        self.step(items, step, ty)
    }

    /// The place and value of a row's first test, if a switch can make it.
    fn case(&self, row: &Row) -> Option<(Place, u64)> {
        let &(place, pat) = row.tests.last()?;
        match self.tree[pat].kind {
            PatKind::Fields { variant: Some(variant), .. } => Some((place, variant.into())),
            PatKind::Range(low, high) if low == high => Some((place, low as u64)),
            _ => None,
        }
    }

    /// Takes the leading rows that switch on `place`.
    fn switch(&mut self, place: Place, rows: &mut Vec<Row>, failure: BlockId, span: Span) {
        let mut groups = IndexMap::<u64, Vec<Row>, FxBuildHasher>::default();
        while let Some(row) = self.next_row(rows) {
            match self.case(&row) {
                Some((tested, value)) if tested == place => groups.entry(value).or_default().push(row),
                _ => {
                    rows.push(row);
                    break;
                }
            }
        }
        let mut cases: Vec<_> = groups.keys().map(|&value| (value, self.new_block())).collect();
        let blocks: SmallVec<BlockId, 4> = cases.iter().map(|case| case.1).collect();
        let kind = match self.types.kind(self.ty(place)) {
            TyKind::Bool => {
                let [otherwise, then] =
                    [0, 1].map(|value| groups.get_index_of(&value).map_or(failure, |at| blocks[at]));
                TerminatorKind::If { condition: Operand::Copy(place), then, otherwise }
            }
            kind => {
                let is_full =
                    matches!(kind, TyKind::Adt(adt, _) if self.types.variants(*adt).len() == cases.len());
                let otherwise = cases.pop_if(|_| is_full).map_or(failure, |case| case.1);
                TerminatorKind::Switch { place, cases, otherwise }
            }
        };
        self.terminate(kind, span);
        for (mut group, block) in groups.into_values().zip(blocks) {
            self.start(block);
            for row in &mut group {
                if let Some((_, pat)) = row.tests.pop() {
                    self.open(place, pat, row);
                }
            }
            deep(|| self.choose(group, failure, span));
        }
    }

    /// Makes a test that no switch can, and goes on if it passes.
    fn test(&mut self, place: Place, pat: PatId, row: &mut Row, failure: BlockId, span: Span) {
        let ty = self.ty(place);
        let compare = |op, value: Value| Rvalue::Binary(op, Operand::Copy(place), constant(&value, ty));
        match &self.tree[pat].kind {
            &PatKind::Range(low, high) => {
                self.require(compare(BinaryOp::Ge, Value::Int(low)), failure, span);
                self.require(compare(BinaryOp::Le, Value::Int(high)), failure, span);
            }
            &PatKind::FloatRange { from, to, inclusive } => {
                self.require(compare(BinaryOp::Ge, Value::Float(from)), failure, span);
                let below = if inclusive { BinaryOp::Le } else { BinaryOp::Lt };
                self.require(compare(below, Value::Float(to)), failure, span);
            }
            PatKind::Text(text) => {
                let ty = self.types.reference(Mutability::Shared, Ty::STR);
                let text = self.store(Rvalue::Use(constant(&Value::Text(text.clone()), ty)), ty, span);
                let text = self.pointee(text);
                self.require(Rvalue::Compare(BinaryOp::Eq, place, text), failure, span);
            }
            PatKind::Slice { prefix, rest, suffix } => {
                let len = self.store(Rvalue::Len(place), Ty::USIZE, span);
                let op = if rest.is_some() { BinaryOp::Ge } else { BinaryOp::Eq };
                self.require(self.offset(len, op, (prefix.len() + suffix.len()) as u64), failure, span);
                self.open(place, pat, row);
            }
            _ => {
                let passed = self.new_block();
                deep(|| self.choose(vec![Row::new(place, pat, row.choices, passed)], failure, span));
                self.start(passed);
            }
        }
    }
}

impl Row<'_> {
    fn then(mut self, place: Place, pat: PatId) -> Self {
        self.tests.push((place, pat));
        self
    }
}

pub fn field_step(variant: Option<u32>, field: u32) -> Step {
    variant.map_or(Step::Field(field), |variant| Step::Payload { variant, field })
}
