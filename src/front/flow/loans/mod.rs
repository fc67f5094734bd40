//! Loans, views and regions (§6, §7), as non-lexical lifetimes.
//!
//! A loan is in force from where it is made for as long as its region is in use. Each loan is followed
//! through the graph only if its local has an access that could conflict with it.

mod accesses;
mod constraints;
mod errors;
mod extents;
mod groups;
mod points;
mod regions;

use self::accesses::{Access, Effect, Effects, Kind};
use self::constraints::Constraints;
use self::errors::Explainer;
use self::extents::{Extent, Extents, Graph};
use self::groups::Groups;
use self::points::{Point, Points};
use self::regions::{Regions, Var};
use super::draft::Draft;
use super::mir::{Body, Local, Place};
use crate::front::{Diagnostic, Span};

/// The most references that one type may name. Doubling a tuple forty times would otherwise never end.
const MAX_REGIONS: usize = 1 << 14;

/// Explaining an error searches the body, so only this many are explained.
const MAX_ERRORS: usize = 100;

/// With no more accesses than this, it is quicker to look at each than to follow the loan.
const FEW_ACCESSES: usize = 16;

/// A loan.
#[derive(Clone, Copy)]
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

impl Lent {
    fn is_activated_by(&self, access: &Access) -> bool {
        access.kind == Kind::LendMutably { reservation: Some(self.holder) }
    }
}

pub fn check(draft: &Draft, diagnostics: &mut Vec<Diagnostic>) {
    let mut regions = Regions::new(draft, draft.body[Local::RESULT].span);
    let mut lending = draft.body.locals.iter().filter(|local| draft.types.has_regions(local.ty));
    if let Some(local) = lending.find(|local| regions.width(local.ty) > MAX_REGIONS) {
        let message = format!("this value's type names more than {MAX_REGIONS} references");
        return diagnostics
            .push(Diagnostic::error(15, local.span, message).help("keep them in an array or a `Vec`"));
    }
    let constraints = Constraints::collect(regions);
    let graph = Graph::new(&constraints.regions.edges, constraints.regions.count);
    errors::signature_errors(&constraints, &graph, diagnostics);
    if constraints.loans.is_empty() {
        return;
    }

    let locals = draft.body.locals.len();
    let loans = Groups::new(&constraints.loans, locals, |loan| draft.local(loan.place).index());
    let (accesses, mentions) = accesses::collect(draft, &loans);
    let points = Points::new(&draft.body);
    let mut extents = Extents::new(&constraints, &graph, &points, &mentions);
    let mut search = Search { body: &draft.body, points: &points, visited: Vec::new(), round: 0 };
    let explainer =
        Explainer { constraints: &constraints, graph: &graph, points: &points, mentions: &mentions.items };

    let limit = diagnostics.len() + MAX_ERRORS;
    for local in (0..locals).filter(|&local| loans.has(local)) {
        let mut effects = Effects::new(draft, accesses.of(local));
        // What a loan conflicts with is reported once, and so is a loan that is made within a conflict.
        let mut blamed = Vec::new();
        for loan in loans.of(local) {
            let horizon = extents.horizon(loan.region);
            let repeated = points.loops.around(loan.point).take_while(|points| points.end - 1 <= horizon);
            let effects =
                effects.within(loan, repeated.last().map_or(loan.point + 1, |points| points.start)..=horizon);
            let is_harmless = effects.len() <= FEW_ACCESSES
                && effects
                    .iter()
                    .all(|(access, effect)| *effect == Effect::Detach || loan.is_activated_by(access));
            if is_harmless || blamed.contains(&loan.span) || diagnostics.len() >= limit {
                continue;
            }
            let Some(extent) = extents.of(loan.region) else { continue };
            let Some(access) = search.conflict(loan, &extent, effects) else { continue };
            let culprit = if access.kind == Kind::End { draft.body.locals[local].span } else { access.span };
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
        self.visited.resize(self.body.blocks.len(), 0);
        let mut pending = std::collections::VecDeque::new();
        let mut next = Some((self.points.block_of(loan.point), loan.point + 1));
        while let Some((block, start)) = next.take().or_else(|| pending.pop_front()) {
            let end = self.points.of(block).end;
            let gap = extent.first_gap(start..end);
            let ahead = &effects[effects.partition_point(|(access, _)| access.point < start)..];
            let mut within = ahead.iter().take_while(|(access, _)| access.point < gap.unwrap_or(end));
            match within.find(|(access, _)| !loan.is_activated_by(access)) {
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
