//! Loans, views and regions (§6, §7), as non-lexical lifetimes.
//!
//! A loan is in force from where it is made for as long as its region is in use. Each loan is followed
//! through the graph only if its local has an access that could conflict with it.

mod accesses;
mod constraints;
mod errors;
mod extents;
mod regions;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::accesses::{Access, Effect, Footprint, Kind};
use self::constraints::Constraints;
use self::errors::Explainer;
use self::extents::{Extent, Extents, Graph};
use self::regions::{Regions, Var};
use super::draft::Draft;
use super::mir::{BlockId, Body, Local, Place};
use crate::front::{Diagnostic, Span};

/// The most references that one type may name. Doubling a tuple forty times would otherwise never end.
const MAX_REGIONS: usize = 1 << 14;

/// Explaining an error searches the body, so only this many are explained.
const MAX_ERRORS: usize = 100;

/// With no more accesses than this, it is quicker to see whether any lies in the loan's region at all.
const FEW_ACCESSES: usize = 16;

/// Numbers the statements and terminators of all blocks.
type Point = u32;

struct Points {
    /// Of each block, and one past the last.
    starts: Vec<Point>,
}

impl Points {
    fn new(body: &Body) -> Points {
        let mut starts = vec![0];
        body.blocks
            .iter()
            .for_each(|block| starts.push(starts[starts.len() - 1] + block.statements.len() as Point + 1));
        Points { starts }
    }

    fn count(&self) -> Point {
        self.starts[self.starts.len() - 1]
    }

    fn of(&self, block: BlockId) -> Range<Point> {
        self.starts[block.index()]..self.starts[block.index() + 1]
    }

    fn block_of(&self, point: Point) -> BlockId {
        BlockId(self.starts.partition_point(|&start| start <= point) as u32 - 1)
    }
}

/// A loan.
struct Lent {
    place: Place,
    is_mutable: bool,
    /// Its path is looked at again when it is activated, and must then name the same place.
    is_reserved: bool,
    region: Var,
    /// The reference that is made.
    holder: Local,
    point: Point,
    span: Span,
}

pub fn check(draft: &Draft, diagnostics: &mut Vec<Diagnostic>) {
    let mut measure = Regions::new(draft, Span::default());
    if let Some(local) = draft.body.locals.iter().find(|local| measure.width(local.ty) > MAX_REGIONS) {
        let message = format!("this value's type names more than {MAX_REGIONS} references");
        return diagnostics
            .push(Diagnostic::error(15, local.span, message).help("keep them in an array or a `Vec`"));
    }
    let mut constraints = Constraints::collect(draft);
    let graph = Graph::new(std::mem::take(&mut constraints.regions.edges), constraints.regions.count);
    let mut loans = std::mem::take(&mut constraints.loans);
    errors::signature_errors(&constraints, &graph, diagnostics);
    if loans.is_empty() {
        return;
    }

    let mut is_lent = vec![false; draft.body.locals.len()];
    loans.iter().for_each(|loan| is_lent[draft.local(loan.place).index()] = true);
    loans.sort_by_key(|loan| draft.local(loan.place));
    let (accesses, mentions) = accesses::collect(draft, &is_lent);
    let points = Points::new(&draft.body);
    let mut extents = Extents::new(&constraints, &graph, &points, &mentions);
    let mut search =
        Search { body: &draft.body, points: &points, visited: vec![0; draft.body.blocks.len()], round: 0 };
    let explainer =
        Explainer { constraints: &constraints, graph: &graph, points: &points, mentions: &mentions };

    let limit = diagnostics.len() + MAX_ERRORS;
    let mut relevant = FxHashMap::<_, Vec<_>>::default();
    let by_local = accesses.chunk_by(|a, b| draft.local(a.place) == draft.local(b.place));
    for (loans, accesses) in loans.chunk_by(|a, b| draft.local(a.place) == draft.local(b.place)).zip(by_local)
    {
        let footprints: Vec<_> = accesses.iter().map(|access| Footprint::of(draft, access.place)).collect();
        // What a loan conflicts with is reported once, and so is a loan that is made within a conflict.
        let mut blamed = Vec::new();
        relevant.clear();
        for loan in loans {
            let effects = relevant
                .entry((Footprint::of(draft, loan.place), loan.is_mutable, loan.is_reserved))
                .or_insert_with_key(|(lent, ..)| {
                    let with_effect = |(access, accessed)| {
                        let &Access { kind, .. } = access;
                        Some((access, accesses::effect(kind, accessed, loan, lent)?))
                    };
                    accesses.iter().zip(&footprints).filter_map(with_effect).collect()
                });
            if effects.is_empty() || blamed.contains(&loan.span) || diagnostics.len() >= limit {
                continue;
            }
            let extent = extents.of(loan.region);
            let Some(access) = search.conflict(loan, &extent, effects) else { continue };
            let culprit =
                if access.kind == Kind::End { draft.body[draft.local(loan.place)].span } else { access.span };
            if !blamed.contains(&culprit) {
                blamed.push(culprit);
                diagnostics.push(explainer.conflict(loan, access, &extent));
            }
        }
    }
}

struct Search<'a> {
    body: &'a Body,
    points: &'a Points,
    /// The last round in which each block was entered.
    visited: Vec<u32>,
    round: u32,
}

impl Search<'_> {
    /// The first access that conflicts with a loan while it is in force.
    fn conflict<'e>(
        &mut self,
        loan: &Lent,
        extent: &Extent,
        effects: &[(&'e Access, Effect)],
    ) -> Option<&'e Access> {
        let is_possible = |(access, effect): &(&Access, Effect)| {
            *effect == Effect::Conflict && extent.contains(access.point)
        };
        if effects.len() <= FEW_ACCESSES && !effects.iter().any(is_possible) {
            return None;
        }
        self.round += 1;
        let activation = Kind::LendMutably { reservation: Some(loan.holder) };
        let mut pending = std::collections::VecDeque::new();
        let mut next = Some((self.points.block_of(loan.point), loan.point + 1));
        while let Some((block, start)) = next.take().or_else(|| pending.pop_front()) {
            let end = self.points.of(block).end;
            let gap = extent.first_gap(start..end);
            let ahead = &effects[effects.partition_point(|(access, _)| access.point < start)..];
            let mut within = ahead.iter().take_while(|(access, _)| access.point < gap.unwrap_or(end));
            match within.find(|(access, _)| access.kind != activation) {
                Some((access, Effect::Conflict)) => return Some(access),
                None if gap.is_none() => {
                    for block in self.body[block].terminator.kind.successors() {
                        if std::mem::replace(&mut self.visited[block.index()], self.round) != self.round {
                            pending.push_back((block, self.points.of(block).start));
                        }
                    }
                }
                _ => {}
            }
        }
        None
    }
}
