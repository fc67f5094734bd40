//! Arenas (§7), and the `nursery` and `within` blocks (§12).

use super::super::written::Meaning;
use super::call::Call;
use super::control::Enclosure;
use super::effects::Cause;
use super::finish::Why;
use super::*;

impl Checker<'_> {
    pub(super) fn region(
        &mut self,
        name: Ident,
        body: &ast::Block,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let (body, enclosing) = self.enclosed(Enclosure::Region, |checker, scope| {
            let outer = checker.scope.names.len();
            checker.scope.names.push((name, Meaning::Region(Region::Block(scope))));
            let body = checker.block(body, expected.filter(|&ty| !checker.is_unknown(ty)));
            checker.scope.names.truncate(outer);
            body
        });
        self.node(ExprKind::Region { scope: enclosing.scope, name: name.name, body }, self.ty_of(body), span)
    }

    /// The arena of a region that the code names.
    fn arena(&mut self, name: Ident) -> Option<Arena> {
        if self.scope.find(name.name).is_none() && name.name != "static" {
            let error = Diagnostic::error(1, name.span, format!("cannot find the region `{}`", name.name));
            self.report(error.help(format!(
                "open one with `region {0} {{ … }}`, or declare `[{0}]` and `!{{alloc({0})}}`",
                name.name
            )));
            self.scope.names.push((name, Meaning::Region(Region::Erased)));
            return None;
        }
        match self.reading(|reader| reader.region(Some(name), name.span)) {
            Region::Block(scope) => return Some(Arena::Block(scope)),
            Region::Param(index) => {
                self.allocate_in(index, name.span);
                return Some(Arena::Param(index));
            }
            Region::Static => {
                self.report(Diagnostic::error(7, name.span, "`static` has no arena to allocate in"))
            }
            _ => self.failed = true,
        }
        None
    }

    pub(super) fn alloc(
        &mut self,
        region: Ident,
        written: &ast::Expr,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let arena = self.arena(region);
        let target = expected.and_then(|ty| match *self.kind(ty) {
            TyKind::Ref(_, _, target) => Some(target),
            _ => None,
        });
        let (value, count, ty) = match &written.kind {
            ast::ExprKind::Repeat { value, count } => {
                let (value, item) = self.part(value, self.expected_item(target));
                (value, Some(self.expr_as(count, Ty::USIZE)), self.types.slice(item))
            }
            ast::ExprKind::Array(items) => {
                let value = self.array(items, target, written.span);
                (value, None, self.types.slice(self.item_ty(self.ty_of(value)).unwrap_or(Ty::ERROR)))
            }
            _ => {
                let (value, ty) = self.part(written, target.filter(|&ty| !self.is_unsized(ty)));
                (value, None, ty)
            }
        };
        self.need(ty, Bounds::PLAIN, written.span, Why::Arena);
        let kind = match (arena, count) {
            (Some(arena), Some(count)) => ExprKind::AllocFill { arena, value, count },
            (Some(arena), None) => ExprKind::Alloc { arena, value },
            (None, _) => ExprKind::Error,
        };
        self.node(kind, self.types.reference(Mutability::Mutable, ty), span)
    }

    /// The arenas for a callee's `alloc(…)`, given the regions that the call names.
    pub(super) fn arenas_for(&mut self, call: &Call, named: &[Ident]) -> Vec<Arena> {
        let signature = self.types.signature(call.function);
        let wanted = &signature.arenas;
        if wanted.is_empty() {
            named.iter().for_each(|&name| _ = self.reading(|reader| reader.region(Some(name), name.span)));
            return Vec::new();
        }
        let name = self.types.function(call.function).name();
        if !named.is_empty() {
            // A call names either all of the callee's regions or just its arenas, in declared order.
            let declared = (0..).zip(&signature.generics.regions).filter(|(_, name)| !name.is_empty());
            let all = named.len() > wanted.len();
            let order: Vec<u32> =
                declared.map(|(index, _)| index).filter(|index| all || wanted.contains(index)).collect();
            if order.len() != named.len() {
                let message = format!(
                    "`{name}` allocates in {}, but is given {}",
                    count(wanted.len(), "region"),
                    named.len()
                );
                self.report(Diagnostic::error(7, call.name, message));
                return Vec::new();
            }
            let given = wanted.iter().filter_map(|index| order.iter().position(|own| own == index));
            return given.filter_map(|position| self.arena(named[position])).collect();
        }
        let own = self.signature().map_or(&[][..], |signature| &signature.arenas);
        let in_scope: Vec<(Symbol, Arena)> = (self.scope.names.iter())
            .filter_map(|(name, meaning)| match *meaning {
                Meaning::Region(Region::Block(scope)) => Some((name.name, Arena::Block(scope))),
                Meaning::Region(Region::Param(index)) if own.contains(&index) => {
                    Some((name.name, Arena::Param(index)))
                }
                _ => None,
            })
            .collect();
        let mut params = (0..).zip(&self.scope.generics.regions).filter(|(_, name)| !name.is_empty());
        let error = match (&in_scope[..], params.next(), params.next()) {
            ([(_, only)], ..) => return vec![*only; wanted.len()],
            ([], Some((only, _)), None) => {
                self.allocate_in(only, call.name);
                return vec![Arena::Param(only); wanted.len()];
            }
            ([], ..) => Diagnostic::error(
                7,
                call.name,
                format!("`{name}` allocates in a region, but no arena is in scope"),
            )
            .help("call it inside `region r { … }`, or give this function `[r]` and `!{alloc(r)}`"),
            ([.., (last, _)], ..) => {
                let names: Vec<String> = in_scope.iter().map(|(name, _)| format!("`{name}`")).collect();
                Diagnostic::error(
                    7,
                    call.name,
                    format!("`{name}` could allocate in any of {}", names.join(", ")),
                )
                .help(format!("name the arena: `{name}[{last}](…)`"))
            }
        };
        self.report(error);
        Vec::new()
    }

    /// Checks the body of a block that `?` leaves, and gives it with the block's scope and value type.
    fn catching(
        &mut self,
        word: &'static str,
        handle: Option<LocalId>,
        body: &ast::Block,
        expected: Option<Ty>,
    ) -> (ExprId, ScopeId, Ty, Ty) {
        let value = match expected.and_then(|ty| self.as_lang(ty)) {
            Some((Lang::Result, &[value, _])) => value,
            _ => self.infer.fresh(Sort::Any, body.span),
        };
        self.infer.mark_unreached(value);
        let ty = self.types.lang_ty(Lang::Result, &[value, self.types.lang_ty(Lang::Error, &[])]);
        let (body, enclosing) = self.enclosed(Enclosure::Catch(ty, word), |checker, _| {
            handle.inspect(|&handle| checker.bring_into_scope(handle));
            checker.maybe_skipped(|checker| checker.block(body, Some(value)))
        });
        (body, enclosing.scope, value, ty)
    }

    pub(super) fn nursery(
        &mut self,
        name: Ident,
        tasks: &ast::Expr,
        body: &ast::Block,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let keyword = Span { end: span.start + "nursery".len() as u32, ..span };
        let capability = self.expr(tasks, None);
        let (capability, given) = self.look_through(capability);
        if !matches!(self.as_lang(given), Some((Lang::Tasks | Lang::Sys | Lang::Sim, _))) {
            let message =
                format!("a nursery is opened in a `Tasks`, a `Sys` or a `Sim`, not `{}`", self.show(given));
            self.fail_for(given, Diagnostic::error(3, tasks.span, message));
        }
        self.perform(Row::of(Effects::IO | Effects::BLOCK), keyword, Cause::Syntax("a `nursery`"));
        let handle = self.local(
            name,
            self.types.reference(Mutability::Shared, self.types.lang_ty(Lang::Nursery, &[])),
            false,
        );
        let (body, scope, value, ty) = self.catching("nursery", Some(handle), body, expected);
        self.need(value, Bounds::DATA, keyword, Why::Nursery);
        self.node(ExprKind::Nursery { scope, handle, capability, body }, ty, span)
    }

    pub(super) fn within(
        &mut self,
        millis: &ast::Expr,
        body: &ast::Block,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let keyword = Span { end: span.start + "within".len() as u32, ..span };
        let ms = self.expr_as(millis, Ty::U64);
        self.perform(Row::of(Effects::IO), keyword, Cause::Syntax("`within`"));
        let (body, scope, _, ty) = self.catching("within", None, body, expected);
        self.node(ExprKind::Within { scope, ms, body }, ty, span)
    }
}
