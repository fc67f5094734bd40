//! The warnings of §11, about channels whose messages would be abandoned.

use crate::front::types::tree::{
    Arm, Body, ExprId, ExprKind, LocalId, PatId, PatKind, ScopeId, Stmt, UnaryOp,
};
use crate::front::types::{Callee, Class, Lang, TyKind, Types, Value};
use crate::front::{Diagnostic, Span, deep};

pub fn check(types: &Types, tree: &Body, diagnostics: &mut Vec<Diagnostic>) {
    let lints = Lints { types, tree };
    let uses_channels = tree.exprs.iter().any(|expr| match &expr.kind {
        ExprKind::Call(call) => {
            lints.is_receiver_method(&call.callee, "recv") || lints.closes_resources(&call.callee)
        }
        _ => false,
    });
    if uses_channels {
        lints.scan(diagnostics);
    }
}

struct Lints<'a> {
    types: &'a Types,
    tree: &'a Body,
}

struct Loop {
    scope: ScopeId,
    /// Each variable that ends the loop, and the value with which it does.
    flags: Vec<(LocalId, bool)>,
}

/// What is known around one `match` on a `recv`.
struct Reader<'a> {
    loops: &'a [(Span, Loop)],
    /// What the `Closed` arm returns, as written.
    closed_returns: Option<String>,
    /// Where the body has a `continue`, in order.
    continues: &'a [u32],
}

impl Lints<'_> {
    fn is_receiver_method(&self, callee: &Callee, name: &str) -> bool {
        self.types.function(callee.function).name() == name
            && self
                .types
                .signature(callee.function)
                .self_ty
                .is_some_and(|ty| self.types.is_lang(ty, Lang::Rx))
    }

    fn closes_resources(&self, callee: &Callee) -> bool {
        self.is_receiver_method(callee, "close") && self.types.class(callee.types[0]) == Class::Resource
    }

    fn scan(&self, diagnostics: &mut Vec<Diagnostic>) {
        let tree = self.tree;
        let (mut continues, mut defers) = (Vec::new(), Vec::new());
        let mut values = vec![None; tree.locals.len()];
        for expr in &tree.exprs {
            match &expr.kind {
                ExprKind::Continue { .. } => continues.push(expr.span.start),
                ExprKind::Block { stmts, .. } => stmts.iter().for_each(|stmt| match *stmt {
                    Stmt::Defer { span, .. } => defers.push(span),
                    Stmt::Let { pat, value, .. } => {
                        if let PatKind::Bind { local, .. } = tree[pat].kind {
                            values[local.index()] = value.filter(|_| !tree[local].mutable);
                        }
                    }
                    Stmt::Expr(_) => {}
                }),
                _ => {}
            }
        }
        continues.sort_unstable();
        let is_notable = |kind: &ExprKind| {
            use ExprKind::*;
            matches!(kind, Loop { .. } | While { .. } | For { .. } | Match { .. })
                || matches!(kind, Call(call) if self.closes_resources(&call.callee))
        };
        let mut notable: Vec<_> = tree.exprs.iter().filter(|expr| is_notable(&expr.kind)).collect();
        notable.sort_by_key(|expr| expr.span.start);
        let mut loops: Vec<(Span, Loop)> = Vec::new();
        for expr in notable {
            loops.retain(|(span, _)| span.end > expr.span.start);
            match expr.kind {
                ExprKind::Loop { scope, body } | ExprKind::For { scope, body, .. } => {
                    loops.push((expr.span, self.describe_loop(scope, None, body)));
                }
                ExprKind::While { scope, condition, body } => {
                    if let ExprKind::Let { pat, value } = tree[condition].kind
                        && self.may_time_out(value).is_some()
                        && !self.matches(pat, "Timeout")
                    {
                        diagnostics.push(stops_at_timeout(
                            tree[pat].span,
                            "a `Timeout` does not match, and ends the loop",
                        ));
                    }
                    loops.push((expr.span, self.describe_loop(scope, Some(condition), body)));
                }
                ExprKind::Match { mut value, ref arms } => {
                    if let ExprKind::Local(local) = tree[value].kind {
                        value = values[local.index()].unwrap_or(value);
                    }
                    let around = self
                        .may_time_out(value)
                        .map_or(0, |call| loops.partition_point(|(span, _)| span.start < call.start));
                    let Some(timeout) = self.arm(arms, "Timeout").filter(|_| around > 0) else { continue };
                    let closed_returns = self.arm(arms, "Closed").and_then(|arm| self.returned(arm.body));
                    let reader = Reader { loops: &loops[..around], closed_returns, continues: &continues };
                    if self.ends_loop(timeout.body, &reader) {
                        diagnostics
                            .push(stops_at_timeout(tree[timeout.pat].span, "this arm always ends the loop"));
                    }
                }
                _ if defers.iter().any(|defer| defer.touches(expr.span.start)) => diagnostics.push(
                    Diagnostic::warning(
                        11,
                        expr.span,
                        "a deferred `close` traps if a resource is still queued",
                    )
                    .here("this channel carries resources")
                    .help("take them back with `drain()`, which closes the receiver once it is empty"),
                ),
                _ => {}
            }
        }
    }

    /// Where an expression calls `recv`, if that can wait and then give `Timeout`.
    fn may_time_out(&self, id: ExprId) -> Option<Span> {
        let ExprKind::Call(call) = &self.tree[id].kind else { return None };
        let (callee, args) = (&call.callee, &call.args);
        let is_exempt = |ms: &ExprKind| matches!(ms, ExprKind::Literal(Value::Int(ms)) if [0, u64::MAX.into()].contains(ms));
        (self.is_receiver_method(callee, "recv") && !is_exempt(&self.tree[args[1]].kind))
            .then_some(self.tree[id].span)
    }

    fn matches(&self, pat: PatId, name: &str) -> bool {
        match (&self.tree[pat].kind, self.types.kind(self.tree[pat].ty)) {
            (PatKind::Fields { variant: Some(variant), .. }, TyKind::Adt(adt, _)) => {
                self.types.variants(*adt)[*variant as usize].name == name
            }
            (PatKind::Or(sides), _) => sides.iter().any(|&side| self.matches(side, name)),
            _ => true,
        }
    }

    /// The arm that always takes a variant.
    fn arm<'a>(&self, arms: &'a [Arm], variant: &str) -> Option<&'a Arm> {
        arms.iter().find(|arm| self.matches(arm.pat, variant)).filter(|arm| arm.guard.is_none())
    }

    /// The statements and the tail of a block.
    fn steps(&self, id: ExprId) -> Option<Vec<Result<ExprId, Span>>> {
        let ExprKind::Block { stmts, tail } = &self.tree[id].kind else { return None };
        let step = |stmt: &Stmt| match *stmt {
            Stmt::Expr(id) => Ok(id),
            Stmt::Let { span, .. } | Stmt::Defer { span, .. } => Err(span),
        };
        Some(stmts.iter().map(step).chain(tail.map(Ok)).collect())
    }

    /// The text of the `return` that an expression ends with, without its spaces.
    fn returned(&self, id: ExprId) -> Option<String> {
        if let ExprKind::Return(value) = self.tree[id].kind {
            return Some(
                value
                    .map_or("", |value| self.types.sources.text(self.tree[value].span))
                    .split_whitespace()
                    .collect(),
            );
        }
        self.returned(self.steps(id)?.pop()?.ok()?)
    }

    fn describe_loop(&self, scope: ScopeId, condition: Option<ExprId>, body: ExprId) -> Loop {
        let mut exits: Vec<_> = condition.map(|condition| (condition, false)).into_iter().collect();
        for step in self.steps(body).into_iter().flatten().flatten() {
            if let ExprKind::If { condition, then, .. } = self.tree[step].kind
                && let Some(Ok(last)) = self.steps(then).and_then(|mut steps| steps.pop())
                && matches!(self.tree[last].kind, ExprKind::Break { .. })
            {
                exits.push((condition, true));
            }
        }
        let mut flags = Vec::new();
        while let Some((condition, ends_when)) = exits.pop() {
            match (&self.tree[condition].kind, ends_when) {
                (&ExprKind::Local(flag), _) => flags.push((flag, ends_when)),
                (&ExprKind::Unary(UnaryOp::Not, inner), _) => exits.push((inner, !ends_when)),
                (&ExprKind::And(left, right), false) | (&ExprKind::Or(left, right), true) => {
                    exits.extend([(left, ends_when), (right, ends_when)]);
                }
                _ => {}
            }
        }
        Loop { scope, flags }
    }

    fn ends_loop(&self, id: ExprId, reader: &Reader) -> bool {
        let tree = self.tree;
        let ends = |id| deep(|| self.ends_loop(id, reader));
        match tree[id].kind {
            ExprKind::Break { scope, .. } => reader.loops.iter().any(|(_, around)| around.scope == scope),
            ExprKind::Return(_) => self.returned(id) == reader.closed_returns,
            ExprKind::Assign { place, op: None, value } => match (&tree[place].kind, &tree[value].kind) {
                (&ExprKind::Local(flag), &ExprKind::Literal(Value::Bool(value))) => {
                    reader.loops.last().is_some_and(|(_, innermost)| innermost.flags.contains(&(flag, value)))
                }
                _ => false,
            },
            ExprKind::If { then, otherwise, .. } => ends(then) && otherwise.is_some_and(ends),
            ExprKind::Match { ref arms, .. } => arms.iter().all(|arm| ends(arm.body)),
            _ => {
                for step in self.steps(id).unwrap_or_default() {
                    let span = step.map_or_else(|span| span, |id| tree[id].span);
                    let next_continue =
                        reader.continues.get(reader.continues.partition_point(|&at| at < span.start));
                    if step.is_ok_and(ends) {
                        return true;
                    } else if next_continue.is_some_and(|&at| at < span.end) {
                        break;
                    }
                }
                false
            }
        }
    }
}

fn stops_at_timeout(span: Span, label: &str) -> Diagnostic {
    Diagnostic::warning(
        11,
        span,
        "this loop stops reading at `Timeout`, which abandons messages still on their way",
    )
    .here(label)
    .help("go round again on `Recv::Timeout`, and stop only at `Recv::Closed`")
}
