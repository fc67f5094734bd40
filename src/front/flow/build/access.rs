//! Taking, lending and changing places, and the rules for them that hold on every path.

use super::Builder;
use crate::front::flow::draft::Origin;
use crate::front::flow::mir::{Constant, Loan, Operand, Place, Rvalue, Step};
use crate::front::types::{Mutability, TyKind};
use crate::front::{Diagnostic, Span};

/// A place that the guard being built may neither move nor change (§5).
pub struct Guarded {
    pub place: Place,
    pub scrutinee: Span,
}

#[derive(Clone, Copy)]
pub enum Change {
    Assign,
    Lend,
}

impl Builder<'_> {
    /// Copies or moves a place, as its class says.
    pub(super) fn take(&mut self, place: Place, span: Span) -> Operand {
        if self.is_plain(place) {
            return Operand::Copy(place);
        }
        match self.guard_error(place, "move", span).or_else(|| self.move_error(place, span)) {
            None => Operand::Move(place),
            Some(error) => {
                self.diagnostics.push(error);
                self.draft.excused.push(self.draft.local(place));
                Operand::Constant(Constant::Unit, self.ty(place))
            }
        }
    }

    /// Why a place that is not plain cannot be moved.
    pub(super) fn move_error(&self, place: Place, span: Span) -> Option<Diagnostic> {
        let types = self.types;
        let is_whole = |base| match types.kind(self.ty(base)) {
            TyKind::Adt(adt, _) => types.adt(*adt).is_resource || types.hook(self.ty(base), "free").is_some(),
            _ => false,
        };
        let is_payload = |&(_, step): &(Place, Step)| matches!(step, Step::Payload { .. });
        let barrier = self.body.steps(place).find(|&(base, step)| match step {
            Step::Field(_) => is_whole(base),
            Step::Unbox | Step::Payload { .. } => false,
            _ => true,
        });
        let (base, step) = barrier.or_else(|| self.body.steps(place).find(is_payload))?;
        let (name, ty) = (self.name(place), self.type_name(self.ty(place)));
        let clone = if self.is_resource(place) { "" } else { "copy it with `.clone()`, " };
        let error = match step {
            Step::Field(_) => {
                let owner = self.type_name(self.ty(base));
                Diagnostic::error(2, span, format!("cannot move {name} out of the resource `{owner}`"))
                    .note("a `resource struct` is consumed only whole or by destructuring")
                    .help(format!("take it apart, in its own module, with `let {owner} {{ … }} = …;`"))
            }
            Step::Deref => Diagnostic::error(2, span, format!("cannot move {name} from behind a reference")).help(
                format!("lend it with `&`, {clone}or leave something in its place with `mem::replace` or `.take()`"),
            ),
            Step::Payload { .. } => Diagnostic::error(2, span, format!("cannot move a part out of {name} here"))
                .note("the pattern also binds the whole of it").help("bind the whole, and match that again in the arm"),
            _ => Diagnostic::error(2, span, format!("cannot move {name} out of its collection")).help(format!(
                "lend it with `&`, {clone}or take it out with `.remove(i)`, `.swap_remove(i)` or `mem::replace`"
            )),
        };
        Some(error.here(format!("`{ty}` moves, since it is not plain")))
    }

    pub(super) fn guard_error(&self, place: Place, verb: &str, span: Span) -> Option<Diagnostic> {
        let overlaps =
            |guarded: &&Guarded| self.is_within(place, guarded.place) || self.is_within(guarded.place, place);
        let guarded = self.guarded.iter().find(overlaps)?;
        Some(
            Diagnostic::error(5, span, format!("a guard cannot {verb} the value that is being matched"))
                .here("later arms would see something else")
                .label(guarded.scrutinee, "matched here")
                .help("only look at it in the guard, and do the rest in the arm's body"),
        )
    }

    /// Refuses a change to a place that is not mutable (§3).
    pub(super) fn check_change(&mut self, place: Place, change: Change, span: Span) {
        let error =
            self.guard_error(place, "change", span).or_else(|| self.change_error(place, change, span));
        self.diagnostics.extend(error);
    }

    fn change_error(&self, place: Place, change: Change, span: Span) -> Option<Diagnostic> {
        let refuse = |why: String| {
            let name = self.name(place);
            let message = match change {
                Change::Assign => format!("cannot assign to {name}, {why}"),
                Change::Lend => format!("cannot lend {name} by `&mut`, {why}"),
            };
            Diagnostic::error(3, span, message)
        };
        let mut behind_reference = false;
        for (base, step) in self.body.steps(place) {
            match (step, self.types.kind(self.ty(base))) {
                (_, TyKind::Str) => {
                    return Some(
                        refuse("which is text".into()).help("change a `String` through its methods"),
                    );
                }
                (Step::Deref, TyKind::Ref(_, Mutability::Shared, target)) => {
                    let source = self.types.sources.text(self.body[self.local(base)].span);
                    let is_constant = self.variable(base).is_none()
                        && source.chars().all(|it| it.is_uppercase() || it.is_ascii_digit() || it == '_');
                    let error = refuse(
                        if is_constant { "which is constant" } else { "which is behind a `&`" }.into(),
                    );
                    let (Some(variable), None) = (self.variable(base), self.body[base].path) else {
                        return Some(
                            error.help("reach it through a `&mut`, or change a copy in a `let mut`"),
                        );
                    };
                    let target = self.type_name(*target);
                    let wanted =
                        if variable.name == "self" { "&mut self".into() } else { format!("&mut {target}") };
                    return Some(
                        error
                            .label(variable.span, format!("`{}` is a `&{target}`", variable.name))
                            .help(format!("make it `{wanted}`")),
                    );
                }
                // A plain `&mut` could be copied out of wherever it is kept.
                (Step::Deref, _) if self.is_plain(base) => return None,
                (Step::Deref, _) => behind_reference = true,
                _ => {}
            }
        }
        let variable = self.variable(place)?;
        let is_whole = self.body[place].path.is_none();
        // Whether it is the first value depends on the path.
        let may_be_first =
            is_whole && matches!((change, self.origin(place)), (Change::Assign, Origin::Unset(_)));
        if behind_reference || variable.mutable || may_be_first {
            return None;
        }
        let name = &variable.name;
        let why = if is_whole { "which is not `mut`".into() } else { format!("since `{name}` is not `mut`") };
        let error = refuse(why).label(variable.span, "declared here");
        if variable.copied_through.is_some() {
            return Some(variable.advise_lending(error, &format!("`mut {name}` changes only the copy")));
        }
        Some(error.help(format!("declare it as `mut {name}`")).fix(
            format!("Make `{name}` mutable"),
            variable.span.before(),
            "mut ",
        ))
    }

    pub(super) fn lend(&mut self, mutability: Mutability, place: Place, span: Span) -> Rvalue {
        self.check_payload(place, span);
        if mutability == Mutability::Shared {
            return Rvalue::Borrow(Loan::Shared, place);
        }
        self.check_change(place, Change::Lend, span);
        Rvalue::Borrow(Loan::Mutable, place)
    }

    /// A new reference to a place.
    pub(super) fn address(&mut self, mutability: Mutability, place: Place, span: Span) -> Place {
        let (ty, loan) =
            (self.types.reference(mutability, self.ty(place)), self.lend(mutability, place, span));
        self.store(loan, ty, span)
    }

    /// The third rule of §6.
    fn check_payload(&mut self, place: Place, span: Span) {
        let mut in_payload = false;
        let last_reference = self.body.steps(place).find(|&(_, step)| {
            in_payload |= matches!(step, Step::Payload { .. });
            step == Step::Deref
        });
        let Some((reference, _)) = last_reference else { return };
        let target = self.inner(self.ty(reference));
        if !in_payload || !self.types.may_be_plain(target) {
            return;
        }
        let (verb, help) = if self.types.is_plain(target) {
            ("is", "bind a copy, and assign the whole enum to change it")
        } else {
            ("may be", "add the bound `Plain` to bind a copy, or match the enum by value")
        };
        self.diagnostics.push(
            Diagnostic::error(6, span, "cannot lend the payload of an enum that an alias could change")
                .here("this would point into the enum")
                .note(format!(
                    "`{}` {verb} plain, so another reference could give it a new variant meanwhile",
                    self.type_name(target)
                ))
                .help(help),
        );
    }
}
