//! Explains conflicts of loans, and references that would outlive what a signature promises.

use std::collections::VecDeque;

use super::accesses::{Access, Footprint, Kind};
use super::constraints::Constraints;
use super::extents::{Extent, Graph, Mention};
use super::regions::Var;
use super::{Lent, Point, Points};
use crate::front::flow::draft::{Draft, Origin, SHARED_EXIT};
use crate::front::flow::mir::Step;
use crate::front::types::tree::ExprKind;
use crate::front::types::{Region, Ty, TyKind};
use crate::front::{Diagnostic, Span};

/// Finds the flows between the caller's regions that the signature does not allow.
pub fn signature_errors(constraints: &Constraints, graph: &Graph, diagnostics: &mut Vec<Diagnostic>) {
    let (draft, universal) = (constraints.regions.draft, &constraints.universal);
    diagnostics.extend(constraints.regions.misfits.iter().map(|&span| {
        Diagnostic::error(6, span, "this function's regions do not fit the function type that is expected")
            .here("it keeps or returns a reference for longer than that type allows")
            .help("name the regions in the function type, so that they tie the same things together")
    }));
    for longer in (1..universal.end.0).map(Var).filter(|&longer| !graph.from(longer).is_empty()) {
        let found = graph.search(longer, universal);
        if !found.iter().any(|edge| universal.contains(&edge.shorter)) {
            continue;
        }
        let mut known = vec![longer];
        while let Some(pair) =
            constraints.assumed.iter().find(|pair| known.contains(&pair.0) && !known.contains(&pair.1))
        {
            known.push(pair.1);
        }
        if known.contains(&Var::STATIC) {
            continue;
        }
        if let Some(edge) =
            found.iter().find(|edge| universal.contains(&edge.shorter) && !known.contains(&edge.shorter))
        {
            // An edge into a parameter's own type is written nowhere; the one before it is.
            let is_declaration =
                |span| draft.body.locals[1..=draft.body.parameters].iter().any(|local| local.span == span);
            let path = std::iter::successors(Some(edge), |edge| {
                found.iter().find(|before| before.shorter == edge.longer)
            });
            let span = path.map(|edge| edge.span).find(|&span| !is_declaration(span)).unwrap_or(edge.span);
            diagnostics.push(escape(draft, longer, edge.shorter, span));
        }
    }
}

fn mentions_region(draft: &Draft, ty: Ty, region: Region) -> bool {
    let kind = draft.types.kind(ty);
    matches!(kind, TyKind::Ref(own, ..) if *own == region)
        || matches!(kind, TyKind::Adt(_, args) if args.regions.contains(&region))
        || kind.parts().any(|part| mentions_region(draft, part, region))
}

/// How a message speaks of a region of the signature, and the first parameter that has it.
fn describe(draft: &Draft, var: Var) -> (String, Option<Span>) {
    let Some(index) = var.0.checked_sub(1) else { return ("the region `static`".into(), None) };
    let signature = draft.types.signature(draft.tree.function);
    let mut parameters = signature.params.iter().zip(&draft.tree.params);
    let parameter = parameters
        .find(|(ty, _)| mentions_region(draft, **ty, Region::Param(index)))
        .map(|(_, &id)| &draft.tree[id]);
    let text = match (&*signature.generics.regions[index as usize], parameter) {
        ("", Some(parameter)) => format!("the region of `{}`", parameter.name),
        ("", None) => "a region of the caller's".into(),
        (name, _) => format!("the region `{name}`"),
    };
    (text, parameter.map(|parameter| parameter.span))
}

fn escape(draft: &Draft, from: Var, to: Var, span: Span) -> Diagnostic {
    let ((source, declared), (target, _)) = (describe(draft, from), describe(draft, to));
    let mut error =
        Diagnostic::error(6, span, format!("a reference in {source} is used where {target} is needed"))
            .here("it may not live that long");
    if let Some(declared) = declared.filter(|&declared| declared != span) {
        error = error.label(declared, "it comes from here");
    }
    error.help(match to {
        Var::STATIC => "ask for `&static` in the signature, or keep an owned copy instead",
        _ => "give both one region in the signature, as in `fn pick[r](a: &r str, b: &r str) -> &r str`",
    })
}

pub struct Explainer<'a> {
    pub constraints: &'a Constraints<'a>,
    pub graph: &'a Graph,
    pub points: &'a Points,
    pub mentions: &'a [Mention],
}

/// Why a loan is still in force.
enum Need {
    Use(Span),
    /// It flows here into a region of the caller's.
    Caller(Span),
}

impl Explainer<'_> {
    fn need(&self, loan: &Lent, point: Point, extent: &Extent) -> Option<Need> {
        let Constraints { universal, owners, regions, .. } = self.constraints;
        let body = &regions.draft.body;
        let found = self.graph.search(loan.region, universal);
        if matches!(extent, Extent::Everywhere) {
            let edge = found.iter().find(|edge| universal.contains(&edge.shorter));
            return Some(Need::Caller(
                edge.filter(|_| !universal.contains(&loan.region)).map_or(loan.span, |edge| edge.span),
            ));
        }
        let mut holds = vec![false; body.locals.len()];
        let holders = found.iter().map(|edge| edge.shorter).chain([loan.region]);
        holders.filter_map(|var| *owners.get(var.index())?).for_each(|local| holds[local.index()] = true);
        let mut uses: Vec<_> = self
            .mentions
            .iter()
            .filter(|it| it.is_use && holds[it.local.index()])
            .map(|it| it.point)
            .collect();
        uses.sort_unstable();
        let mut seen = vec![false; body.blocks.len()];
        let mut pending = VecDeque::from([point]);
        while let Some(point) = pending.pop_front() {
            let id = self.points.block_of(point);
            let (block, points) = (&body[id], self.points.of(id));
            if let Some(used) = uses[uses.partition_point(|&used| used < point)..]
                .first()
                .filter(|used| points.contains(used))
            {
                let statement = block.statements.get((used - points.start) as usize);
                return Some(Need::Use(statement.map_or(block.terminator.span, |statement| statement.span)));
            }
            let unseen = block
                .terminator
                .kind
                .successors()
                .filter(|next| !std::mem::replace(&mut seen[next.index()], true));
            pending.extend(
                unseen.map(|next| self.points.of(next).start).filter(|&start| extent.contains(start)),
            );
        }
        None
    }

    pub fn conflict(&self, loan: &Lent, access: &Access, extent: &Extent) -> Diagnostic {
        let need = self.need(loan, access.point, extent);
        let error = match access.kind {
            _ if self.constraints.regions.draft.origin(loan.place) == Origin::Nursery => {
                Diagnostic::error(6, loan.span, "a reference to a nursery leaves its block")
                    .here("the nursery ends with this block")
                    .help("use it inside the block, or give another thread a `Starter` from `.share()`")
            }
            Kind::End => self.outlived(loan, access.span, matches!(need, Some(Need::Caller(_)))),
            _ => self.clash(loan, access),
        };
        let (span, text) = match need {
            Some(Need::Use(span)) => (span, "still in use here"),
            Some(Need::Caller(span)) => (span, "it must outlive the function here"),
            None => return error,
        };
        // A label around the others would hide them.
        let overlaps = |span: Span| {
            error.labels.iter().any(|label| label.span.start < span.end && span.start < label.span.end)
        };
        let is_loop = self.constraints.regions.draft.types.sources.text(span).starts_with("for ");
        let shorter = if is_loop { span.first_word("for") } else { span.last() };
        match [span, shorter].into_iter().find(|&span| !overlaps(span)) {
            Some(span) => error.label(span, text),
            None => error,
        }
    }

    fn outlived(&self, loan: &Lent, end: Span, reaches_caller: bool) -> Diagnostic {
        let draft = self.constraints.regions.draft;
        let owner = draft.body[draft.local(loan.place)].place;
        let (error, ends) = match (draft.origin(owner), draft.path_text(owner)) {
            (Origin::Arena(block), _) => {
                let ExprKind::Region { name, .. } = &draft.tree[block].kind else {
                    unreachable!("an arena is a region's")
                };
                let error = Diagnostic::error(
                    7,
                    loan.span,
                    format!("a reference into the region `{name}` leaves its block"),
                )
                .here(format!("allocated in `{name}` here"))
                .help("copy the data out, or allocate it in a region that is opened further out");
                (error, format!("`{name}` is freed here"))
            }
            (_, Some(name)) if reaches_caller => {
                let error = Diagnostic::error(
                    6,
                    loan.span,
                    format!("a reference to `{name}` would outlive this function"),
                )
                .here("lent here")
                .help("hand over the value itself, or have the caller lend what is pointed to");
                (error, format!("`{name}` ends here"))
            }
            (_, Some(name)) => {
                let error = Diagnostic::error(6, loan.span, format!("`{name}` ends while it is still lent"))
                    .here("lent here")
                    .help(format!("declare `{name}` in a block that lasts as long as the reference is used"));
                (error, format!("`{name}` ends here"))
            }
            (_, None) => {
                let help = if reaches_caller {
                    "hand over the value itself"
                } else {
                    "keep the value in a `let` of its own first"
                };
                let error = Diagnostic::error(6, loan.span, "a temporary ends while it is still lent");
                return error.here("this value is not kept anywhere").help(help);
            }
        };
        if end == SHARED_EXIT || end.range().contains(&loan.span.range().start) {
            error
        } else {
            error.label(end, ends)
        }
    }

    fn clash(&self, loan: &Lent, access: &Access) -> Diagnostic {
        let draft = self.constraints.regions.draft;
        let how = |is_mutable| if is_mutable { " by `&mut`" } else { "" };
        let (mut first, mut second) = (
            (loan.place, loan.is_mutable, loan.span),
            (access.place, access.kind != Kind::Lend, access.span),
        );
        // A receiver's loan starts with the call, but is written before the arguments.
        if matches!(access.kind, Kind::LendMutably { reservation: Some(_) })
            && loan.point < access.point
            && loan.span > access.span
        {
            std::mem::swap(&mut first, &mut second);
        }
        let [name, lent] = [second.0, first.0].map(|place| draft.name(place).replace('*', ""));
        let (attempt, label) = match access.kind {
            Kind::Lend | Kind::LendMutably { .. } => {
                (format!("lend {name}{}", how(second.1)), format!("lent{} here", how(second.1)))
            }
            Kind::Replace | Kind::Write => (format!("assign to {name}"), "assigned here".into()),
            _ => (format!("move {name}"), "moved here".into()),
        };
        let subject = if name == lent || draft.variable(first.0).is_none() { "it" } else { &lent };
        let mut error = Diagnostic::error(
            6,
            second.2,
            format!("cannot {attempt} while {subject} is lent{}", how(first.1)),
        );
        error = match first.2 == second.2 {
            true => error.here(format!("{label}, and still lent from an earlier turn of the loop")),
            false => error.here(label).label(first.2, format!("{lent} is lent{} here", how(first.1))),
        };
        let has = |place, test: fn(Step) -> bool| draft.body.steps(place).any(|(_, step)| test(step));
        let both = [first.0, second.0];
        if both.iter().all(|&place| has(place, |step| matches!(step, Step::Index(_) | Step::Range { .. }))) {
            error = error.note("all indexes of one collection overlap");
        } else if both.iter().any(|&place| draft.is_plain(place) && !Footprint::of(draft, place).is_loose) {
            error = error.note("even plain data may not be aliased while an enum's payload is lent");
        }
        let copy = if draft.is_plain(first.0) && !has(first.0, |step| step == Step::Contents) {
            "a copy"
        } else {
            "a `.clone()`"
        };
        error.help(match first.1 || draft.is_resource(first.0) {
            true => "finish with the first reference before this, or take it again afterwards".into(),
            false => format!("finish with the reference before this, or let it work on {copy}"),
        })
    }
}
