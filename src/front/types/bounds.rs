//! Saying why a type does not meet a bound.

use rustc_hash::FxHashSet;

use super::*;

fn bound_name(bounds: Bounds) -> &'static str {
    let names =
        [(Bounds::INT, "Int"), (Bounds::FLOAT, "Float"), (Bounds::PLAIN, "Plain"), (Bounds::DATA, "Data")];
    names.into_iter().find(|(bound, _)| bounds.contains(*bound)).map_or("Send", |(_, name)| name)
}

impl Types {
    /// The one of `bounds` to blame.
    fn first_unmet(&self, ty: Ty, bounds: Bounds) -> Bounds {
        let each = [Bounds::INT, Bounds::FLOAT, Bounds::PLAIN, Bounds::DATA];
        each.into_iter()
            .find(|&bound| bounds.contains(bound) && !self.satisfies(ty, bound))
            .unwrap_or(Bounds::SEND)
    }

    /// The innermost part of `ty` that keeps it from meeting one bound.
    pub(super) fn culprit(&self, ty: Ty, bound: Bounds) -> Ty {
        let (mut work, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(part) = work.pop().filter(|_| seen.len() < 10_000) {
            let mut parts: Vec<Ty> = match self.kind(part) {
                TyKind::Ref(..) | TyKind::Fn(_) => Vec::new(),
                TyKind::Adt(adt, _) if self.adt(*adt).is_resource && bound != Bounds::SEND => Vec::new(),
                TyKind::Adt(adt, _) if !self.is_std_adt(*adt) => (0..self.variants(*adt).len() as u32)
                    .flat_map(|variant| self.field_types(part, variant))
                    .collect(),
                kind => kind.parts().collect(),
            };
            parts.retain(|&inner| !self.satisfies(inner, bound));
            if parts.is_empty() {
                return part;
            }
            work.extend(parts.into_iter().rev().filter(|&inner| seen.insert(inner)));
        }
        ty
    }

    pub(super) fn explain_unmet(
        &self,
        error: Diagnostic,
        ty: Ty,
        bounds: Bounds,
        generics: &Generics,
    ) -> Diagnostic {
        let bound = self.first_unmet(ty, bounds);
        let culprit = self.culprit(ty, bound);
        let name = self.display(culprit, generics);
        let (fact, help) = match self.kind(culprit) {
            _ if bound.contains(Bounds::INT) || bound.contains(Bounds::FLOAT) => return error,
            TyKind::Param { bounds: own, .. } => {
                let kept = own.without(bound);
                let kept =
                    if kept == Bounds::NONE { String::new() } else { format!(" + {}", bound_name(kept)) };
                return error.help(format!("add the bound: `{name}: {}{kept}`", bound_name(bound)));
            }
            TyKind::Ref(..) if bound == Bounds::SEND => (
                "is a reference",
                Some("hand over an owned value, such as a `String` for a `&str` or a `Vec` for a slice"),
            ),
            _ if bound == Bounds::SEND && self.is_lang(culprit, Lang::Nursery) => {
                ("stays in its thread", Some("`n.share()` gives a `Starter`, which may go to another thread"))
            }
            _ if bound == Bounds::SEND => ("stays in its thread", None),
            TyKind::Ref(..) => ("is an exclusive reference", None),
            _ if self.class(culprit) == Class::Resource => ("is a resource", None),
            _ => ("owns memory", None),
        };
        let is_whole =
            culprit == ty || matches!(self.kind(ty), TyKind::Tuple(items) if items[..] == [culprit]);
        let error = error.note(if is_whole {
            format!("`{name}` {fact}")
        } else {
            format!("it holds `{name}`, which {fact}")
        });
        help.into_iter().fold(error, Diagnostic::help)
    }

    /// The error for giving `ty` to the parameter `param` of the item `owner`.
    pub(super) fn unmet_bound(
        &self,
        ty: Ty,
        param: &TypeParam,
        owner: &str,
        generics: &Generics,
        span: Span,
    ) -> Diagnostic {
        let bound = self.first_unmet(ty, param.bounds);
        let (name, bound_name) = (self.display(ty, generics), bound_name(bound));
        let message =
            format!("`{name}` is not `{bound_name}`, which `{owner}` needs its `{}` to be", param.name);
        let error = Diagnostic::error(if bound == Bounds::SEND { 11 } else { 3 }, span, message);
        self.explain_unmet(error, ty, bound, generics)
    }

    pub(super) fn unmet_adt_bound(
        &self,
        ty: Ty,
        bounds: Bounds,
        adt: AdtId,
        generics: &Generics,
        span: Span,
    ) -> Diagnostic {
        let param = self.adt_generics(adt).types.iter().find(|param| param.bounds == bounds);
        self.unmet_bound(ty, param.expect("the bound is a parameter's"), self.adt(adt).name(), generics, span)
    }
}
