//! The rules that reach through generic callers: the types that `context` and `json::decode` refuse,
//! and generics whose instances would never end.

use rustc_hash::FxHashSet;

use super::tree::{Body, ExprKind};
use super::*;

/// How deep a type argument may be (card §15).
const MAX_LEVELS: u32 = 128;

/// What gives or takes type arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Generic {
    Fn(FnId),
    Adt(AdtId),
    Constant,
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
    /// The context finds a value by its type, of which an instance keeps no regions or effect variables.
    /// So all regions must be `static`, and there may be no such variables.
    Exact,
    /// That, and no capabilities.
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
            match &expr.kind {
                ExprKind::Call(call) => {
                    self.note_use(types, Generic::Fn(body.function), &call.callee, call.name)
                }
                ExprKind::Literal(Value::Fn(callee)) => {
                    self.note_use(types, Generic::Fn(body.function), callee, expr.span)
                }
                _ => {}
            }
        }
    }

    fn note_use(&mut self, types: &Types, by: Generic, callee: &Callee, span: Span) {
        if !callee.types.is_empty()
            && (!types.is_std(callee.function) || rule_of(types, callee.function).is_some())
        {
            self.uses.push(Use { by, of: Generic::Fn(callee.function), types: callee.types.clone(), span });
        }
    }

    /// Adds the uses that were noted with the tables of a twin.
    pub fn adopt(&mut self, types: &Types, twin: &Types, noted: Instances) {
        for mut used in noted.uses {
            used.types.iter_mut().for_each(|ty| *ty = types.adopt(twin, *ty));
            self.uses.push(used);
        }
    }

    /// Tells whether a type with regions reaches `std::context`, so that loans must be checked again
    /// now that `Types::must_be_static` knows of it.
    pub fn check(mut self, types: &Types) -> bool {
        // A constant's value is copied to where it is used, and a mistake in it gets one error.
        let named = types.declared.named_in_constants.take();
        let copied: FxHashSet<_> =
            named.iter().map(|(it, _)| (Generic::Fn(it.function), &it.types)).collect();
        self.uses.retain(|used| !copied.contains(&(used.of, &used.types)));
        for (callee, span) in named.iter().cloned() {
            self.note_use(types, Generic::Constant, &callee, span);
        }
        let has_regions = self.check_rules(types);
        for adt in (0..types.adts.len()).map(AdtId::new).filter(|&adt| !types.is_std_adt(adt)) {
            for field in types.variants(adt).iter().flat_map(|variant| &variant.fields) {
                self.note_field(types, adt, field.ty, field.span);
            }
        }
        self.check_growth(types);
        has_regions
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

    fn check_rules(&self, types: &Types) -> bool {
        let mut users: FxHashMap<FnId, Vec<&Use>> = FxHashMap::default();
        for used in &self.uses {
            if let Generic::Fn(function) = used.of {
                users.entry(function).or_default().push(used);
            }
        }
        let mut work: Vec<_> = users.keys().filter_map(|&id| Some((id, 0, rule_of(types, id)?))).collect();
        let (mut seen, mut has_regions) = (FxHashSet::default(), false);
        let none = Generics::default();
        while let Some((function, param, rule)) = work.pop() {
            if rule != Rule::Decode {
                types.static_params.borrow_mut().insert((function, param));
            }
            for used in users.get(&function).into_iter().flatten() {
                let caller = if let Generic::Fn(caller) = used.by { Some(caller) } else { None };
                let (ty, generics) =
                    (used.types[param], caller.map_or(&none, |id| &types.signature(id).generics));
                let mut passed_on = Vec::new();
                let mut pass_on = |index| passed_on.push((index, rule));
                let culprit =
                    (rule != Rule::Exact).then(|| types.refused_part(ty, rule, &mut pass_on)).flatten();
                if rule != Rule::Decode {
                    types.each_param(ty, 0, &mut |index, _| passed_on.push((index, Rule::Exact)));
                    has_regions |= types.has_regions(ty);
                }
                if let Some(culprit) = culprit {
                    types.report(types.refusal(ty, culprit, rule, function, generics, used.span));
                } else if rule != Rule::Decode && types.has_effect_variable(ty) {
                    let name = types.display(ty, generics);
                    let message = format!("`{name}` cannot be told from other types in the context");
                    let error = Diagnostic::error(3, used.span, message)
                        .note("its effect variable is gone at run time");
                    types.report(error.help("write out the row in full, as in `fn() !{io, block}`"));
                } else if !passed_on.is_empty() && caller.is_some_and(|caller| types.is_show(caller)) {
                    let message =
                        "`show` must exist for every instance of its type, and this call refuses some";
                    types.report(Diagnostic::error(4, used.span, message));
                }
                let demands = passed_on.into_iter().filter_map(|(index, rule)| Some((caller?, index, rule)));
                work.extend(demands.filter(|&demand| seen.insert(demand)));
            }
        }
        has_regions
    }

    /// Follows how deep the argument of each parameter can get. A cycle that grows gets past any limit.
    fn check_growth(&self, types: &Types) {
        let mut edges: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let mut work = Vec::new();
        for used in &self.uses {
            for (index, &arg) in used.types.iter().enumerate() {
                let to = (used.of, index);
                work.push((to, types.depth(arg), used.span));
                types.each_param(arg, 0, &mut |param, depth| {
                    edges.entry((used.by, param)).or_default().push((to, depth, used.span))
                });
            }
        }
        work.reverse();
        let mut deepest = FxHashMap::default();
        let mut refused = FxHashSet::default();
        while let Some((param, depth, span)) = work.pop() {
            let known = deepest.entry(param).or_insert(0);
            if depth <= *known || refused.contains(&param.0) {
                continue;
            }
            *known = depth;
            if depth <= MAX_LEVELS {
                let onward = edges.get(&param).into_iter().flatten();
                work.extend(onward.map(|&(to, more, span)| (to, depth + more, span)));
                continue;
            }
            // One error covers all that this leads to.
            let (mut rest, mut seen) = (vec![param], FxHashSet::default());
            while let Some(param) = rest.pop() {
                rest.extend(
                    edges.get(&param).into_iter().flatten().map(|edge| edge.0).filter(|&to| seen.insert(to)),
                );
            }
            let is_known = seen.iter().any(|(generic, _)| refused.contains(generic));
            refused.extend(seen.into_iter().chain([param]).map(|(generic, _)| generic));
            if is_known {
                continue;
            }
            types.report(
                Diagnostic::error(
                    15,
                    span,
                    format!("this goes past the limit of {MAX_LEVELS} levels of generic instantiation"),
                )
                .note("a generic item is compiled for each instance, and here each one asks for a larger one")
                .help("recurse with the same type arguments"),
            );
        }
    }
}

impl Types {
    /// Visits each type parameter in `ty`, with how deep it stands.
    fn each_param(&self, ty: Ty, depth: u32, visit: &mut impl FnMut(usize, u32)) {
        match self.kind(ty) {
            TyKind::Param { index, .. } => visit(*index as usize, depth),
            kind if self.has_params(ty) => {
                kind.parts().for_each(|part| self.each_param(part, depth + 1, visit))
            }
            _ => {}
        }
    }

    /// Whether every region in this type argument of a function must be `static`.
    pub fn must_be_static(&self, function: FnId, param: usize) -> bool {
        self.static_params.borrow().contains(&(function, param))
    }

    fn has_effect_variable(&self, ty: Ty) -> bool {
        let kind = self.kind(ty);
        let is_open = match kind {
            TyKind::Adt(_, args) => args.rows.iter().any(|row| row.params != 0),
            TyKind::Fn(function) => function.row.params != 0,
            _ => false,
        };
        is_open || kind.parts().any(|part| self.has_effect_variable(part))
    }

    /// A part of `ty` that `rule` refuses. `pass_on` hears of the type parameters that it depends on.
    fn refused_part(&self, ty: Ty, rule: Rule, pass_on: &mut impl FnMut(usize)) -> Option<Ty> {
        let (mut work, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(part) = work.pop() {
            let mut add = |inner: Ty| {
                work.extend(
                    (self.depth(inner) <= MAX_LEVELS && seen.len() < 100_000 && seen.insert(inner))
                        .then_some(inner),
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
            Rule::Exact | Rule::Context => (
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
