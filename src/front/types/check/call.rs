//! Calls, and functions as values.

use std::sync::Arc;

use ast::GenericKind;
use smallvec::SmallVec;

use super::super::rewrite::Rewrite;
use super::super::written::Holes;
use super::effects::Cause;
use super::finish::Why;
use super::relations::Start;
use super::*;

/// A use of a function by its name.
#[derive(Clone, Copy)]
pub(super) struct Call<'s> {
    pub function: FnId,
    /// The type that a method was found in.
    pub owner: Option<Ty>,
    /// A place or a value of that type, not yet lent.
    pub receiver: Option<ExprId>,
    pub brackets: Option<&'s ast::Brackets>,
    pub args: &'s [ast::Expr],
    pub expected: Option<Ty>,
    pub name: Span,
    pub span: Span,
}

impl Call<'_> {
    pub fn new(function: FnId, owner: Option<Ty>, name: Span, span: Span) -> Self {
        Call { function, owner, receiver: None, brackets: None, args: &[], expected: None, name, span }
    }
}

/// The generic arguments of one use.
struct Instance {
    types: Tys,
    rows: SmallVec<Row, 1>,
    regions: Vec<Ident>,
    /// The first argument, if it had to be checked to find these.
    first: Option<ExprId>,
}

impl Checker<'_> {
    fn is_dbg(&self, function: FnId) -> bool {
        self.types.function(function).name() == "dbg" && self.types.is_std(function)
    }

    /// Whether the arguments of this function of std follow rules of their own.
    fn is_special(&self, function: FnId) -> bool {
        let mut relations = self.types.signature(function).generics.relations();
        self.is_dbg(function) || relations.any(|(_, relation)| !matches!(relation, Relation::Key { .. }))
    }

    fn instance(&mut self, call: &Call) -> Instance {
        let signature = self.types.signature(call.function);
        let generics = &signature.generics;
        let mut instance = Instance {
            types: few(generics.types.iter().map(|_| self.infer.fresh(Sort::Any, call.name))),
            rows: few(generics.rows.iter().map(|_| self.infer.row())),
            regions: Vec::new(),
            first: None,
        };
        if let (Some(owner), Some(pattern)) = (call.owner, signature.self_ty) {
            let pattern = self.infer.instantiate(pattern, &instance.types, &instance.rows);
            self.demand(call.name, owner, pattern);
        }
        if let Some(brackets) = call.brackets {
            self.explicit_arguments(call, brackets, &mut instance);
        }
        if let Some((own, Relation::Key { key })) = generics.relations().next()
            && !(self.in_std && call.brackets.is_some())
        {
            let only = call.args.first().filter(|_| call.args.len() == 1 && call.receiver.is_some());
            self.infer.mark_unreached(instance.types[own]);
            (instance.types[own], instance.first) = self.lookup_key(instance.types[key], only);
        }
        for (index, (&ty, param)) in (0..).zip(instance.types.iter().zip(&generics.types)) {
            if param.bounds != Bounds::NONE && param.relation.is_none() {
                self.need(ty, param.bounds, call.name, Why::Param(call.function, index));
            }
        }
        instance
    }

    fn explicit_arguments(&mut self, call: &Call, brackets: &ast::Brackets, instance: &mut Instance) {
        let signature = self.types.signature(call.function);
        let name = self.types.function(call.function).name();
        let Some(written) = brackets.types() else {
            let error =
                Diagnostic::error(3, call.span, format!("`{name}` is a function, so it cannot be indexed"));
            return self.report(error.help("brackets after a function hold its generic arguments"));
        };
        let mut given = Tys::new();
        for arg in &written {
            match self.reading(|reader| reader.sort_of(arg)) {
                (GenericKind::Region, Some(region)) if !signature.generics.regions.is_empty() => {
                    instance.regions.push(region)
                }
                (GenericKind::Effect, _) => {}
                _ if self.in_std => {
                    given.push(self.types.erase_regions(self.reading(|reader| reader.any_ty(arg))))
                }
                _ => given.push(self.written_ty(arg)),
            }
        }
        let own = &instance.types[signature.impl_types..];
        if given.len() == own.len() || given.is_empty() {
            return given.iter().zip(own).for_each(|(&ty, &param)| _ = self.demand(call.name, ty, param));
        }
        let message =
            format!("`{name}` takes {}, but is given {}", count(own.len(), "type argument"), given.len());
        let mut error = Diagnostic::error(3, written[0].span.to(written[written.len() - 1].span), message);
        if let Some(owner) = signature.self_ty.filter(|_| given.len() == signature.impl_types) {
            error = error.help(format!(
                "the type's own go after its name: `{}[…]::{name}(…)`",
                self.family_name(owner)
            ));
        }
        self.report(error);
    }

    pub(super) fn call(&mut self, call: Call) -> ExprId {
        if self.is_dbg(call.function) {
            return self.dbg(&call);
        }
        let signature = self.types.signature(call.function);
        let instance = self.instance(&call);
        let mut instantiate = |ty| self.infer.instantiate(ty, &instance.types, &instance.rows);
        let params: Tys = few(signature.params.iter().map(|&param| instantiate(param)));
        let result = instantiate(signature.result);
        self.expect_result(result, call.expected, call.span);

        let mut args = Vec::with_capacity(params.len());
        args.extend(call.receiver.map(|place| match *self.types.kind(signature.params[0]) {
            TyKind::Ref(_, mutability, _) => self.lend(mutability, place),
            _ => place,
        }));
        let relation = signature.generics.relations().next();
        // As in `Tasks::spawn(tasks, entry)`, what comes before the entry is not spread.
        if let (Some((_, Relation::Entry { .. })), None, [first, ..], 3) =
            (relation, call.receiver, call.args, params.len())
        {
            args.push(self.expr_as(first, params[0]));
        }
        let mut row = self.infer.instantiate_row(signature.row, &instance.rows);
        let wanted = &params[args.len()..];
        let written = &call.args[args.len() - usize::from(call.receiver.is_some())..];
        let fits = match (relation, written) {
            (Some((own, Relation::Entry { context, result })), [entry, arguments @ ..]) => {
                let is_joined = self.types.has_params(signature.result);
                let [own, context, result] = [own, context, result].map(|index| instance.types[index]);
                let start = Start { entry: own, context, result, is_joined, span: call.span };
                self.start_thread(start, entry, arguments, &mut args, &mut row)
            }
            (Some((own, Relation::Array { item })), [items]) => {
                self.any_array(items, instance.types[own], instance.types[item], &mut args)
            }
            _ => self.arguments(Some(call.function), wanted, written, instance.first, call.span, &mut args),
        };
        let arenas = self.arenas_for(&call, &instance.regions);
        if !signature.exempt {
            self.perform(row, call.name, Cause::Call(call.function));
        }
        if !fits {
            return self.node(ExprKind::Error, result, call.span);
        }
        let callee = Callee { function: call.function, types: instance.types };
        self.node(
            ExprKind::Call(Box::new(DirectCall { callee, arenas, args, name: call.name })),
            result,
            call.span,
        )
    }

    /// Lets what is expected of a result say what the arguments are to be converted to.
    pub(super) fn expect_result(&mut self, result: Ty, expected: Option<Ty>, span: Span) {
        let converts =
            |ty| matches!(self.kind(ty), TyKind::Ref(..) | TyKind::Fn(_) | TyKind::Never | TyKind::Slice(_));
        if let Some(expected) = expected.filter(|&ty| !converts(ty) && !converts(result))
            && result.mentions().contains(Mentions::VAR)
        {
            self.infer.unify(result, expected, span);
        }
    }

    /// Checks arguments against parameters into `out`, and tells whether there are as many.
    pub(super) fn arguments(
        &mut self,
        function: Option<FnId>,
        params: &[Ty],
        args: &[ast::Expr],
        mut first: Option<ExprId>,
        span: Span,
        out: &mut Vec<ExprId>,
    ) -> bool {
        if params.len() == args.len() {
            for (arg, &param) in args.iter().zip(params) {
                let value = first.take().unwrap_or_else(|| self.expr(arg, Some(param)));
                out.push(self.coerce(value, param));
            }
            return true;
        }
        self.skip(&args[usize::from(first.is_some())..]);
        let name = function.map_or("this".to_string(), |id| format!("`{}`", self.types.function(id).name()));
        let message =
            format!("{name} takes {}, but is given {}", count(params.len(), "argument"), args.len());
        let mut error = Diagnostic::error(3, span, message);
        if let Some(function) = function.filter(|&id| !self.is_special(id)) {
            let written = self.types.sources.text(self.types.function(function).ast.signature);
            error =
                error.note(format!("it is `{}`", written.split_whitespace().collect::<Vec<_>>().join(" ")));
        } else if function.is_none() && !params.is_empty() {
            let types: Vec<String> = params.iter().map(|&param| format!("`{}`", self.show(param))).collect();
            error = error.note(format!("it takes {}", types.join(", ")));
        }
        self.report(error);
        false
    }

    /// A call that the checker writes itself.
    pub(super) fn lang_call(
        &mut self,
        path: &str,
        types: &[Ty],
        args: Vec<ExprId>,
        result: Ty,
        span: Span,
    ) -> ExprId {
        let callee = Callee { function: self.types.lang_fn(path), types: types.into() };
        self.node(
            ExprKind::Call(Box::new(DirectCall { callee, arenas: Vec::new(), args, name: span })),
            result,
            span,
        )
    }

    fn dbg(&mut self, call: &Call) -> ExprId {
        let [arg] = call.args else {
            self.skip(call.args);
            return self.fail(
                Diagnostic::error(3, call.span, "`dbg` takes one value").help("put several in a tuple"),
            );
        };
        let value = self.place_or_value(arg, None);
        let sources = &self.types.sources;
        let place = self.text(&sources.place(call.span), call.span);
        let args =
            vec![place, self.text(sources.text(arg.span), call.span), self.lend(Mutability::Shared, value)];
        self.lang_call("debug::dbg", &[self.ty_of(value)], args, Ty::UNIT, call.span)
    }

    pub(super) fn call_value(&mut self, callee: ExprId, written: &[ast::Expr], span: Span) -> ExprId {
        let (function, ty) = self.look_through(callee);
        let TyKind::Fn(signature) = self.kind(ty) else {
            self.skip(written);
            let name = self.span_of(callee);
            let mut error = Diagnostic::error(
                3,
                name,
                format!("`{}` is a `{}`, not a function", self.quote(name), self.show(ty)),
            );
            if let ExprKind::Local(local) = self.exprs[callee.index()].kind {
                let Local { name, span, .. } = self.locals[local.index()];
                if let Some(Def::Fn(_)) =
                    self.types.lookup(self.scope.module, Ident { name, span }, Namespace::Value)
                {
                    error = error
                        .label(span, "this variable hides the function of its name")
                        .help("rename the variable");
                }
            }
            return self.fail_for(ty, error);
        };
        let params: Tys = signature.params.iter().map(|&param| self.types.erase_regions(param)).collect();
        let mut args = Vec::with_capacity(params.len());
        let fits = self.arguments(None, &params, written, None, span, &mut args);
        self.perform(signature.row, self.span_of(callee), Cause::Value);
        let kind = if fits { ExprKind::CallValue { function, args } } else { ExprKind::Error };
        self.node(kind, self.types.erase_regions(signature.result), span)
    }

    pub(super) fn function_value(&mut self, call: Call) -> ExprId {
        let signature = self.types.signature(call.function);
        let name = self.types.function(call.function).name();
        if !signature.arenas.is_empty() {
            let error = Diagnostic::error(
                7,
                call.span,
                format!("`{name}` allocates in a region, so it cannot be used as a value"),
            );
            return self.fail(error.help("call it directly, where the arena is in scope"));
        }
        if self.is_special(call.function) {
            let error = Diagnostic::error(3, call.span, format!("`{name}` can only be called"));
            return self.fail(error.help("wrap the call in a function of your own"));
        }
        let instance = self.instance(&call);
        let declared =
            FnTy { params: signature.params[..].into(), result: signature.result, row: signature.row };
        let bound = self.bind_regions(declared);
        let ty = self.infer.instantiate(bound, &instance.types, &instance.rows);
        let TyKind::Fn(own) = self.kind(ty) else { return self.poison(call.span) };
        // Its row stays open, so that it may share a variable or a list with functions that do more.
        let row = if own.row.var == 0 { Row { var: self.infer.row().var, ..own.row } } else { own.row };
        let ty = self.types.intern(TyKind::Fn(FnTy { row, ..own.clone() }));
        self.literal(
            Value::Fn(Arc::new(Callee { function: call.function, types: instance.types })),
            ty,
            call.span,
        )
    }

    /// The type of a function in which each call chooses the regions of the parameters afresh.
    fn bind_regions(&self, mut function: FnTy) -> Ty {
        let mut uses = RegionUses::default();
        function.params.iter().for_each(|&param| _ = self.types.rewrite(param, &mut uses));
        let mut bound = std::mem::take(&mut uses.outside);
        self.types.rewrite(function.result, &mut uses);
        bound.retain(|region| !uses.inside.contains(region));
        let bind = |region| {
            bound.iter().position(|&own| own == region).map_or(region, |index| Region::Bound(index as u32))
        };
        for ty in function.params.iter_mut().chain([&mut function.result]) {
            *ty = self.types.map_free_regions(*ty, bind);
        }
        self.types.intern(TyKind::Fn(function))
    }
}

/// The region parameters that stand inside and outside function types, in order.
#[derive(Default)]
struct RegionUses {
    outside: Vec<Region>,
    inside: Vec<Region>,
}

impl Rewrite for RegionUses {
    fn touches(&self) -> Mentions {
        Mentions::REGION
    }

    fn region(&mut self, region: Region, in_fn: bool) -> Region {
        let list = if in_fn { &mut self.inside } else { &mut self.outside };
        if matches!(region, Region::Param(_)) && !list.contains(&region) {
            list.push(region);
        }
        region
    }
}
