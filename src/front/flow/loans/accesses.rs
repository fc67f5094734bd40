//! What statements do to places, and which of those things a loan forbids (§6).

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::extents::Mention;
use super::groups::Groups;
use super::{Lent, Point};
use crate::front::flow::draft::Draft;
use crate::front::flow::mir::{Loan, Local, Note, Place, Rvalue, StatementKind, Step};
use crate::front::{Span, few};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Copying plain data, which conflicts with nothing.
    Read,
    Lend,
    LendMutably {
        /// The local whose reservation this replaces.
        reservation: Option<Local>,
    },
    Move,
    /// Frees the old value of a place that is then written.
    Replace,
    Write,
    /// Frees or gives up what is left of a value.
    Free,
    End,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub place: Place,
    pub kind: Kind,
    pub point: Point,
    pub span: Span,
}

/// The accesses of locals that are lent, and the mentions of locals that may hold a loan. They are
/// grouped by local, in the order of their points.
pub fn collect(draft: &Draft, loans: &Groups<Lent>) -> (Groups<Access>, Groups<Mention>) {
    let locals = draft.body.locals.len();
    let (mut accesses, mut mentions) = (Vec::with_capacity(locals), Vec::with_capacity(locals));
    let matters: Vec<bool> = (0..locals)
        .map(|local| loans.has(local) || draft.types.has_regions(draft.body.locals[local].ty))
        .collect();
    let mut point = 0;
    for block in &draft.body.blocks {
        let mut record = |place: Place, kind: Kind, point: Point, span: Span| {
            let local = draft.local(place);
            if kind != Kind::Read && loans.has(local.index()) && !is_behind_copy(draft, place) {
                accesses.push(Access { place, kind, point, span });
            }
            if draft.types.has_regions(draft.body[local].ty) {
                // Freeing runs no code that could look at a reference.
                let is_use = matches!(kind, Kind::Read | Kind::Lend | Kind::LendMutably { .. } | Kind::Move)
                    || draft.body.steps(place).any(|(_, step)| step == Step::Deref);
                if is_use || (matches!(kind, Kind::Write | Kind::End) && draft.body[place].path.is_none()) {
                    mentions.push(Mention { local, point, is_use });
                }
            }
        };
        for statement in &block.statements {
            statement_accesses(draft, &statement.kind, &mut |place, kind| {
                if matters[draft.local(place).index()] {
                    record(place, kind, point, statement.span)
                }
            });
            point += 1;
        }
        if let Some(place) = block.terminator.kind.tested() {
            record(place, Kind::Read, point, block.terminator.span);
        }
        point += 1;
    }
    let accesses = Groups::new(&accesses, loans.count(), |access| draft.local(access.place).index());
    (accesses, Groups::new(&mentions, loans.count(), |mention| mention.local.index()))
}

fn statement_accesses(draft: &Draft, statement: &StatementKind, visit: &mut impl FnMut(Place, Kind)) {
    let whole = |local: Local| draft.body[local].place;
    match *statement {
        StatementKind::Assign(place, ref value) => {
            value.each_operand(|operand| {
                if let Some(place) = operand.place() {
                    visit(place, if draft.is_plain(place) { Kind::Read } else { Kind::Move });
                }
            });
            value.each_inspected(|place| visit(place, Kind::Read));
            match *value {
                Rvalue::Borrow(Loan::Shared | Loan::Reserved, lent) => visit(lent, Kind::Lend),
                Rvalue::Borrow(Loan::Mutable, lent) => visit(lent, Kind::LendMutably { reservation: None }),
                Rvalue::Borrow(Loan::Activated(reservation), lent) => {
                    visit(whole(reservation), Kind::Read);
                    visit(lent, Kind::LendMutably { reservation: Some(reservation) });
                }
                Rvalue::Borrow(Loan::Each, lent) => visit(lent, Kind::Read),
                Rvalue::Placed { pointer, arena, .. } => {
                    [pointer, arena].into_iter().for_each(|local| visit(whole(local), Kind::Read))
                }
                _ => {}
            }
            visit(place, Kind::Write);
        }
        StatementKind::Free { place, .. } | StatementKind::Note(Note::Consume(place)) => {
            visit(place, Kind::Free)
        }
        StatementKind::Note(Note::Replace(place)) => visit(place, Kind::Replace),
        StatementKind::Note(Note::End(local)) => visit(whole(local), Kind::End),
        StatementKind::Note(Note::Emptied(_)) => {}
    }
}

/// Whether a place is reached through a reference that copies, so that its local is only read.
fn is_behind_copy(draft: &Draft, place: Place) -> bool {
    draft.body.steps(place).any(|(base, step)| step == Step::Deref && draft.is_plain(base))
}

const ANY_INDEX: Step = Step::Index(Local::RESULT);

/// A place as the conflict test sees it.
#[derive(PartialEq, Eq, Hash)]
pub struct Footprint {
    /// From the local outwards. All indexes are alike, and a view is the place that it views.
    steps: SmallVec<Step, 3>,
    pub is_loose: bool,
}

impl Footprint {
    pub fn of(draft: &Draft, place: Place) -> Footprint {
        let mut steps: SmallVec<Step, 3> = few(draft.body.steps(place).filter_map(|(_, step)| match step {
            Step::Contents | Step::Range { .. } => None,
            Step::Index(_) | Step::Element(_) => Some(ANY_INDEX),
            step => Some(step),
        }));
        let mut after_last_reference = steps.iter().take_while(|&&step| step != Step::Deref);
        let is_loose =
            draft.is_plain(place) && !after_last_reference.any(|step| matches!(step, Step::Payload { .. }));
        steps.reverse();
        Footprint { steps, is_loose }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Conflict,
    /// The reference through which the loan was made is gone, so its path now names something else.
    Detach,
}

type Judged<'a> = Vec<(&'a Access, Effect)>;

/// What the accesses of one local do to its loans.
pub struct Effects<'a> {
    draft: &'a Draft<'a>,
    accesses: &'a [Access],
    nearby: Judged<'a>,
    /// Loans that are alike share one list, in case there are many and each is long in force.
    shared: FxHashMap<(Footprint, bool, bool), Judged<'a>>,
}

impl<'a> Effects<'a> {
    pub fn new(draft: &'a Draft, accesses: &'a [Access]) -> Effects<'a> {
        Effects { draft, accesses, nearby: Vec::new(), shared: FxHashMap::default() }
    }

    /// The accesses at these points that matter to a loan.
    pub fn within(&mut self, loan: &Lent, points: RangeInclusive<Point>) -> &[(&'a Access, Effect)] {
        let (draft, all) = (self.draft, self.accesses);
        let nearby = between(all, &points, |access| access.point);
        if nearby.is_empty() {
            return &[];
        }
        let lent = Footprint::of(draft, loan.place);
        let judge = |access: &'a Access, lent: &Footprint| {
            Some((access, effect(access.kind, &Footprint::of(draft, access.place), loan, lent)?))
        };
        if nearby.len() <= super::FEW_ACCESSES {
            self.nearby.clear();
            self.nearby.extend(nearby.iter().filter_map(|access| judge(access, &lent)));
            return &self.nearby;
        }
        let shared = self.shared.entry((lent, loan.is_mutable, loan.is_reserved));
        let shared = shared
            .or_insert_with_key(|(lent, ..)| all.iter().filter_map(|access| judge(access, lent)).collect());
        between(shared, &points, |(access, _)| access.point)
    }
}

fn between<'a, T>(sorted: &'a [T], points: &RangeInclusive<Point>, point: impl Fn(&T) -> Point) -> &'a [T] {
    let rest = &sorted[sorted.partition_point(|item| point(item) < *points.start())..];
    &rest[..rest.partition_point(|item| point(item) <= *points.end())]
}

fn effect(kind: Kind, accessed: &Footprint, loan: &Lent, lent: &Footprint) -> Option<Effect> {
    let are_distinct = accessed.steps.iter().zip(&lent.steps).any(|pair| match pair {
        (Step::Field(a), Step::Field(b)) => a != b,
        (Step::Payload { variant: a, .. }, Step::Payload { variant: b, .. }) => a == b && pair.0 != pair.1,
        _ => false,
    });
    let is_beyond =
        !loan.is_reserved && lent.steps.iter().skip(accessed.steps.len()).any(|&step| step == Step::Deref);
    match kind {
        _ if are_distinct => None,
        Kind::Write | Kind::End if is_beyond => {
            (!accessed.steps.contains(&ANY_INDEX)).then_some(Effect::Detach)
        }
        Kind::Replace | Kind::Free if is_beyond => None,
        Kind::Read => None,
        Kind::Lend if !loan.is_mutable => None,
        Kind::Lend | Kind::LendMutably { .. } | Kind::Write if accessed.is_loose && lent.is_loose => None,
        _ => Some(Effect::Conflict),
    }
}
