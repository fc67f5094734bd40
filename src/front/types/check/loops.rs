//! Loops, `break` and `continue`.

use super::call::Call;
use super::control::Enclosure;
use super::finish::{LastCheck, Why};
use super::pattern::Bindings;
use super::*;

#[derive(Clone, Copy, PartialEq, Eq)]
enum LoopKind {
    Endless,
    /// `while` or `for`
    Counted,
    /// A labelled block.
    Block,
}

pub(super) struct Breakable {
    kind: LoopKind,
    label: Option<Symbol>,
    /// The type of its value, once that is known.
    ty: Option<Ty>,
    is_left: bool,
}

/// What a `for` gives on each turn.
struct Turn {
    source: ForSource,
    item: Ty,
    /// The item is a shared reference, through which plain data is copied.
    copies: bool,
}

impl Checker<'_> {
    fn breakable<T>(
        &mut self,
        kind: LoopKind,
        label: Option<Ident>,
        ty: Option<Ty>,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> (T, ScopeId, Ty) {
        let ty = ty.filter(|&ty| !self.is_unknown(ty));
        let breakable = Breakable { kind, label: label.map(|label| label.name), ty, is_left: false };
        let (result, enclosing) =
            self.enclosed(Enclosure::Breakable(breakable), |checker, _| checker.maybe_skipped(inside));
        let ty = match enclosing.kind {
            Enclosure::Breakable(Breakable { ty: Some(ty), is_left: true, .. }) => ty,
            _ => Ty::NEVER,
        };
        (result, enclosing.scope, ty)
    }

    pub(super) fn endless_loop(
        &mut self,
        label: Option<Ident>,
        body: &ast::Block,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let (body, scope, ty) =
            self.breakable(LoopKind::Endless, label, expected, |checker| checker.block(body, Some(Ty::UNIT)));
        self.node(ExprKind::Loop { scope, body }, ty, span)
    }

    /// `'a: { … }` is `'a: loop { break 'a { … } }`.
    pub(super) fn labelled_block(
        &mut self,
        label: Ident,
        body: &ast::Block,
        expected: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let (body, scope, ty) = self.breakable(LoopKind::Block, Some(label), expected, |checker| {
            let target = checker.enclosing.len() - 1;
            let value = checker.block(body, expected.filter(|&ty| !checker.is_unknown(ty)));
            checker.leave(target, Some(value), body.span.last())
        });
        self.node(ExprKind::Loop { scope, body }, ty, span)
    }

    pub(super) fn while_loop(
        &mut self,
        label: Option<Ident>,
        condition: &ast::Expr,
        body: &ast::Block,
        span: Span,
    ) -> ExprId {
        let ((condition, body), scope, _) =
            self.breakable(LoopKind::Counted, label, Some(Ty::UNIT), |checker| {
                (checker.expr_as(condition, Ty::BOOL), checker.block(body, Some(Ty::UNIT)))
            });
        self.node(ExprKind::While { scope, condition, body }, Ty::UNIT, span)
    }

    fn breakable_at(&mut self, index: usize) -> Option<&mut Breakable> {
        match &mut self.enclosing[index].kind {
            Enclosure::Breakable(breakable) => Some(breakable),
            _ => None,
        }
    }

    /// The place in `enclosing` of the loop that a `break` or a `continue` means.
    fn target(&mut self, word: &str, label: Option<Ident>, span: Span) -> Option<usize> {
        let found = self.enclosing.iter().rposition(|enclosing| match (&enclosing.kind, label) {
            (Enclosure::Breakable(own), Some(label)) => {
                own.label == Some(label.name) && (word == "break" || own.kind != LoopKind::Block)
            }
            (Enclosure::Breakable(own), None) => own.kind != LoopKind::Block,
            _ => false,
        });
        if found.is_none() {
            self.report(match label {
                Some(label) => Diagnostic::error(
                    1,
                    label.span,
                    format!("no loop around this is labelled `'{}`", label.name),
                ),
                None => Diagnostic::error(1, span, format!("`{word}` stands only in a loop")),
            });
        }
        found
    }

    pub(super) fn continue_loop(&mut self, label: Option<Ident>, span: Span) -> ExprId {
        let target = self.target("continue", label, span);
        let kind = target
            .map_or(ExprKind::Error, |target| ExprKind::Continue { scope: self.enclosing[target].scope });
        self.node(kind, Ty::NEVER, span)
    }

    pub(super) fn break_loop(
        &mut self,
        label: Option<Ident>,
        value: Option<&ast::Expr>,
        span: Span,
    ) -> ExprId {
        let target = self.target("break", label, span);
        let (kind, ty) =
            target.and_then(|target| self.breakable_at(target)).map(|own| (own.kind, own.ty)).unzip();
        let gives_value = kind.is_some_and(|kind| kind != LoopKind::Counted);
        let value = value.map(|value| self.expr(value, ty.flatten().filter(|_| gives_value)));
        match target {
            Some(target) if gives_value || value.is_none() => return self.leave(target, value, span),
            Some(_) => self.report(
                Diagnostic::error(3, span, "only `loop` gives a value through `break`")
                    .help("assign the value to a variable first"),
            ),
            None => {}
        }
        self.node(ExprKind::Error, Ty::NEVER, span)
    }

    fn leave(&mut self, target: usize, mut value: Option<ExprId>, span: Span) -> ExprId {
        let own = value.map_or(Ty::UNIT, |value| self.ty_of(value));
        if let Some(breakable) = self.breakable_at(target).filter(|_| own != Ty::NEVER) {
            breakable.is_left = true;
            let ty = *breakable.ty.get_or_insert(own);
            match value {
                Some(given) => value = Some(self.coerce(given, ty)),
                None => _ = self.demand(span, Ty::UNIT, ty),
            }
        }
        self.node(ExprKind::Break { scope: self.enclosing[target].scope, value }, Ty::NEVER, span)
    }

    pub(super) fn for_loop(
        &mut self,
        label: Option<Ident>,
        pattern: &ast::Pattern,
        source: &ast::Expr,
        body: &ast::Block,
        span: Span,
    ) -> ExprId {
        let turn = self.turn(source);
        let ((pat, body), scope, _) = self.breakable(LoopKind::Counted, label, Some(Ty::UNIT), |checker| {
            let mut bindings = Bindings::default();
            let pat = match turn.as_ref().map(|turn| (turn, checker.kind(turn.item))) {
                Some((turn, &TyKind::Ref(_, _, target))) if turn.copies => {
                    let inner = checker.pattern(pattern, target, Some(Mutability::Shared), &mut bindings);
                    checker.pat(PatKind::Deref(inner), turn.item, pattern.span)
                }
                turn => checker.pattern(
                    pattern,
                    turn.map_or(Ty::ERROR, |(turn, _)| turn.item),
                    None,
                    &mut bindings,
                ),
            };
            checker.open(bindings);
            checker.last_checks.push(LastCheck::Irrefutable(pat, "a `for`"));
            (pat, checker.block(body, Some(Ty::UNIT)))
        });
        self.failed |= turn.is_none();
        let kind =
            turn.map_or(ExprKind::Error, |turn| ExprKind::For { scope, pat, source: turn.source, body });
        self.node(kind, Ty::UNIT, span)
    }

    fn turn(&mut self, source: &ast::Expr) -> Option<Turn> {
        fn bare(expr: &ast::Expr) -> &ast::Expr {
            if let ast::ExprKind::Paren(inner) = &expr.kind { bare(inner) } else { expr }
        }
        let is_rev = |link: &ast::Link| match &link.kind {
            ast::LinkKind::Method { name, args, .. } => name.name == "rev" && args.is_empty(),
            _ => false,
        };
        let (range, reversed) = match &bare(source).kind {
            ast::ExprKind::Chain(base, links) if links.iter().all(is_rev) => {
                (bare(base), links.len() % 2 == 1)
            }
            _ => (bare(source), false),
        };
        if let ast::ExprKind::Range { start, end, inclusive } = &range.kind {
            let (Some(start), true) = (start, end.is_some() || !reversed) else {
                self.report(Diagnostic::error(4, range.span, "a `for` needs a number to start from"));
                return None;
            };
            return Some(self.range_turn(start, end.as_deref(), *inclusive, reversed));
        }
        let value = self.expr(source, None);
        let ty = self.known(value);
        let turn = match *self.kind(ty) {
            TyKind::Ref(_, mutability, _) => self.lent_turn(value, mutability),
            TyKind::Array(item, _) => Some(self.array_turn(value, item)),
            _ => match self.hook_call(value, "into_iter") {
                Some(start) => self.cursor_turn(start, false),
                None => {
                    let turn = self.cursor_turn(value, true);
                    turn.inspect(|_| self.need(ty, Bounds::DATA, source.span, Why::Iterator))
                }
            },
        };
        if turn.is_none() {
            let error =
                Diagnostic::error(3, source.span, format!("`for` cannot run over `{}`", self.show(ty)));
            let help = match self.peeled(ty) {
                inner if self.is_text(inner) => "walk its `.chars()`, `.lines()` or `.as_bytes()`",
                inner if self.is_int(inner) => "count with a range: `for i in 0..n`",
                inner if self.is_lang(inner, Lang::Rx) => {
                    "read a channel with `while let Some(message) = rx.take()? { … }`"
                }
                inner if self.is_lang(inner, Lang::Option) => "write `if let Some(x) = … { … }`",
                inner if self.is_lang(inner, Lang::Result) => "take the value out first, with `?`",
                inner if self.is_lang(inner, Lang::Set) => {
                    "a set's items cannot be changed: lend it with `&`"
                }
                _ => {
                    "it runs over a range, a collection, or a value with a method `next(&mut self) -> Option[T]`"
                }
            };
            self.fail_for(ty, error.help(help));
        }
        turn
    }

    fn range_turn(
        &mut self,
        start: &ast::Expr,
        end: Option<&ast::Expr>,
        inclusive: bool,
        reversed: bool,
    ) -> Turn {
        let (from, item) = self.part(start, None);
        let to = match end {
            Some(end) => self.expr_as(end, item),
            None => self.literal(Value::Int(finish::HIGHEST), item, start.span),
        };
        if self.infer.shallow(item) != Ty::CHAR {
            self.require_operands(item, operator::Operands::Ints, "..", start.span);
        }
        Turn {
            source: ForSource::Range { from, to, inclusive: inclusive || end.is_none(), reversed },
            item,
            copies: false,
        }
    }

    fn slice_turn(&mut self, place: ExprId, item: Ty, mutability: Mutability) -> Turn {
        let items = self.contents(place).unwrap_or(place);
        let source = ForSource::Slice(self.lend(mutability, items));
        Turn {
            source,
            item: self.types.reference(mutability, item),
            copies: mutability == Mutability::Shared,
        }
    }

    fn lent_turn(&mut self, reference: ExprId, mut mutability: Mutability) -> Option<Turn> {
        let mut place = reference;
        while let Some(inner) = self.deref(place) {
            if let TyKind::Ref(_, own, _) = self.kind(self.ty_of(place)) {
                mutability = mutability.min(*own);
            }
            place = inner;
            self.known(place);
        }
        if let Some(item) = self.item_ty(self.ty_of(place)) {
            return Some(self.slice_turn(place, item, mutability));
        }
        let shared = mutability == Mutability::Shared;
        match self.hook_call(place, if shared { "iter" } else { "iter_mut" }) {
            Some(start) => self.cursor_turn(start, false).map(|turn| Turn { copies: shared, ..turn }),
            None if shared => None,
            None => {
                let start = self.lend(mutability, place);
                self.cursor_turn(start, true)
            }
        }
    }

    fn array_turn(&mut self, array: ExprId, item: Ty) -> Turn {
        let (ty, span) = (self.ty_of(array), self.span_of(array));
        if self.infer.is_plain(item) == Some(true) {
            // The loop runs over a copy, which its body cannot change.
            let copy = self.node(ExprKind::Tuple(vec![array]), self.types.tuple(&[ty]), span);
            let copy = self.node(ExprKind::Field { base: copy, index: 0 }, ty, span);
            return self.slice_turn(copy, item, Mutability::Shared);
        }
        let result = self.types.signature(self.types.lang_fn("slice::array_cursor")).result;
        let cursor = self.infer.instantiate(result, &[ty, item], &[]);
        let start = self.lang_call("slice::array_cursor", &[ty, item], vec![array], cursor, span);
        self.cursor_turn(start, false).expect("an array's cursor has `next`")
    }

    /// Calls one of the methods without arguments that std's collections and cursors have for `for`.
    fn hook_call(&mut self, receiver: ExprId, name: &str) -> Option<ExprId> {
        let (ty, span) = (self.ty_of(receiver), self.span_of(receiver));
        let Def::Fn(function) = self.types.members_named(ty, Symbol::new(name)).next()? else { return None };
        let call = Call { receiver: Some(receiver), ..Call::new(function, Some(ty), span, span) };
        self.types.is_std(function).then(|| self.call(call))
    }

    /// `written` tells whether the cursor is the user's own value, rather than one made from a collection.
    fn cursor_turn(&mut self, start: ExprId, written: bool) -> Option<Turn> {
        let (ty, span) = (self.ty_of(start), self.span_of(start));
        let cursor = self.hidden_local(ty, span);
        let place = self.node(ExprKind::Local(cursor), ty, span);
        let (place, owner) = self.look_through(place);
        let next = if written {
            let Def::Fn(function) = *self.members(owner, Symbol::new("next")).usable.first()? else {
                return None;
            };
            let signature = self.types.signature(function);
            let [receiver] = signature.params[..] else { return None };
            if self.types.target_of(receiver, Mutability::Mutable).is_none()
                || !self.types.function(function).has_receiver()
            {
                return None;
            }
            self.call(Call { receiver: Some(place), ..Call::new(function, Some(owner), span, span) })
        } else {
            self.hook_call(place, "next")?
        };
        let (Lang::Option, &[item]) = self.as_lang(self.ty_of(next))? else { return None };
        let whole = self.node(ExprKind::Local(cursor), ty, span);
        let finish = if written { None } else { self.hook_call(whole, "finish") };
        Some(Turn { source: ForSource::Cursor { cursor, start, next, finish }, item, copies: false })
    }
}
