//! The rules that reach through generic callers: the types that `context` and `json::decode` refuse,
//! and generics whose instances would never end.

use rustc_hash::FxHashSet;

use super::tree::{Body, ExprKind};
use super::*;

/// A generic function or type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Generic {
    Fn(FnId),
    Adt(AdtId),
}

/// One place that gives type arguments.
struct Use {
    by: Generic,
    of: Generic,
    types: Tys,
    span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Rule {
    Context,
    Decode,
}

/// The uses of generics in the user's code.
#[derive(Default)]
pub struct Instances {
    uses: Vec<Use>,
}

fn rule_of(types: &Types, id: FnId) -> Option<Rule> {
    let function = types.function(id);
    match (types.module(function.head.module).path.as_str(), function.name()) {
        _ if !types.is_std(id) || function.owner.is_some() => None,
        ("std::context", "set" | "get") => Some(Rule::Context),
        ("std::json", "decode") => Some(Rule::Decode),
        _ => None,
    }
}

impl Instances {
    pub fn note(&mut self, types: &Types, body: &Body) {
        for expr in &body.exprs {
            let (callee, span) = match &expr.kind {
                ExprKind::Call { callee, name, .. } => (callee, *name),
                ExprKind::Literal(Value::Fn(callee)) => (&**callee, expr.span),
                _ => continue,
            };
            if !callee.types.is_empty()
                && (!types.is_std(callee.function) || rule_of(types, callee.function).is_some())
            {
                let (by, of) = (Generic::Fn(body.function), Generic::Fn(callee.function));
                self.uses.push(Use { by, of, types: callee.types.clone(), span });
            }
        }
    }

    pub fn check(mut self, types: &Types) {
        self.check_rules(types);
        for adt in (0..types.adts.len())
            .map(AdtId::new)
            .filter(|&adt| !types.module(types.adt(adt).head.module).is_std)
        {
            for field in types.variants(adt).iter().flat_map(|variant| &variant.fields) {
                self.note_field(types, adt, field.ty, field.span);
            }
        }
        self.check_growth(types);
    }

    fn note_field(&mut self, types: &Types, by: AdtId, ty: Ty, span: Span) {
        if types.has_params(ty) {
            if let TyKind::Adt(of, args) = types.kind(ty) {
                self.uses.push(Use {
                    by: Generic::Adt(by),
                    of: Generic::Adt(*of),
                    types: args.types.clone(),
                    span,
                });
            }
            types.kind(ty).parts().for_each(|part| self.note_field(types, by, part, span));
        }
    }

    fn check_rules(&self, types: &Types) {
        let mut users: FxHashMap<FnId, Vec<&Use>> = FxHashMap::default();
        for used in &self.uses {
            if let Generic::Fn(function) = used.of {
                users.entry(function).or_default().push(used);
            }
        }
        let mut work: Vec<_> = users.keys().filter_map(|&id| Some((id, 0, rule_of(types, id)?))).collect();
        let mut seen = FxHashSet::default();
        while let Some((function, param, rule)) = work.pop() {
            for used in users.get(&function).into_iter().flatten() {
                let Generic::Fn(caller) = used.by else { continue };
                let mut pass_on =
                    |index| work.extend(seen.insert((caller, index, rule)).then_some((caller, index, rule)));
                if let Some(culprit) = types.refused_part(used.types[param], rule, &mut pass_on) {
                    let generics = &types.signature(caller).generics;
                    types.report(types.refusal(
                        used.types[param],
                        culprit,
                        rule,
                        function,
                        generics,
                        used.span,
                    ));
                }
            }
        }
    }

    /// Finds a parameter that is passed, inside a larger type, to something that leads back to it.
    fn check_growth(&self, types: &Types) {
        let mut edges: FxHashMap<(Generic, usize), Vec<(Generic, usize)>> = FxHashMap::default();
        let mut growing = Vec::new();
        for used in &self.uses {
            for (index, &arg) in used.types.iter().enumerate() {
                types.each_param(arg, &mut FxHashSet::default(), &mut |param| {
                    let (from, to) = ((used.by, param), (used.of, index));
                    edges.entry(from).or_default().push(to);
                    growing.extend((types.depth(arg) > 0).then_some((from, to, used.span)));
                });
            }
        }
        let mut refused = FxHashSet::default();
        for (from, to, span) in growing {
            let (mut work, mut seen) = (vec![to], FxHashSet::default());
            while let Some(node) = work.pop() {
                work.extend(edges.get(&node).into_iter().flatten().filter(|&&next| seen.insert(next)));
            }
            if seen.contains(&from) && !refused.contains(&from.0) {
                refused.extend(seen.iter().map(|(generic, _)| *generic));
                types.report(
                    Diagnostic::error(15, span, "this needs ever larger instances, past the limit of 128 levels of generic instantiation")
                        .note("a generic item is compiled for each instance, and here each one asks for a larger one")
                        .help("recurse with the same type arguments"),
                );
            }
        }
    }
}

impl Types {
    fn each_param(&self, ty: Ty, seen: &mut FxHashSet<Ty>, visit: &mut impl FnMut(usize)) {
        match self.kind(ty) {
            _ if !self.has_params(ty) || !seen.insert(ty) => {}
            TyKind::Param { index, .. } => visit(*index as usize),
            kind => kind.parts().for_each(|part| self.each_param(part, seen, visit)),
        }
    }

    /// A part of `ty` that `rule` refuses. `pass_on` hears of the type parameters that it depends on.
    fn refused_part(&self, ty: Ty, rule: Rule, pass_on: &mut impl FnMut(usize)) -> Option<Ty> {
        let (mut work, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(part) = work.pop() {
            let mut add = |inner: Ty| {
                work.extend(
                    (self.depth(inner) <= 128 && seen.len() < 100_000 && seen.insert(inner)).then_some(inner),
                )
            };
            match self.kind(part) {
                TyKind::Param { index, .. } => pass_on(*index as usize),
                TyKind::Ref(..) | TyKind::Fn(_) if rule == Rule::Decode => return Some(part),
                TyKind::Fn(_) => {}
                TyKind::Adt(id, args) => {
                    let adt = self.adt(*id);
                    let fields = self.variants(*id).iter().flat_map(|variant| &variant.fields);
                    let is_opaque = self.module(adt.head.module).is_std
                        && !adt.is_enum
                        && (fields.clone().count() == 0 || fields.clone().any(|field| !field.public));
                    match adt.lang {
                        Some(lang) if lang.is_capability() => return Some(part),
                        Some(Lang::Vec | Lang::String | Lang::Box | Lang::Map | Lang::Set | Lang::Deque) => {
                            args.types.iter().copied().for_each(add)
                        }
                        _ if is_opaque && rule == Rule::Decode => return Some(part),
                        _ => fields.for_each(|field| add(self.erase_regions(self.apply(field.ty, args)))),
                    }
                    if adt.lang == Some(Lang::Ptr) {
                        work.extend(&args.types);
                    }
                }
                kind => kind.parts().for_each(add),
            }
        }
        None
    }

    fn refusal(
        &self,
        ty: Ty,
        culprit: Ty,
        rule: Rule,
        callee: FnId,
        generics: &Generics,
        span: Span,
    ) -> Diagnostic {
        let (name, part) = (self.display(ty, generics), self.display(culprit, generics));
        let what = match self.kind(culprit) {
            TyKind::Ref(..) => "a reference",
            TyKind::Fn(_) => "a function",
            _ if self.as_lang(culprit).is_some_and(|(lang, _)| lang.is_capability()) => "a capability",
            _ => "a type whose insides are std's own",
        };
        let (message, goal, help) = match rule {
            Rule::Context => (
                format!("`{name}` cannot be kept in the context"),
                "`std::context`",
                "hand capabilities down as parameters",
            ),
            Rule::Decode => (
                format!("`{name}` cannot be decoded from JSON"),
                "`json::decode`",
                "decode into a type of owned data, and build this one from it",
            ),
        };
        let mut error = Diagnostic::error(if what == "a capability" { 9 } else { 3 }, span, message).note(
            if culprit == ty {
                format!("it is {what}")
            } else {
                format!("it holds `{part}`, which is {what}")
            },
        );
        if !self.is_std(callee) {
            error = error.note(format!("`{}` passes the type on to {goal}", self.function(callee).name()));
        }
        error.help(help)
    }
}
