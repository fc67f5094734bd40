//! Checks one body and builds its typed tree.
//!
//! One pass over the syntax infers types and makes nodes. A choice that hangs on a type which is not yet
//! known (`pending`) gets a placeholder node, filled in once a later use settles the type. `finish` then
//! checks all that needed final types. After a mistake, `Ty::ERROR` fits everything and draws no more errors.

mod access;
mod call;
mod coerce;
mod construct;
mod control;
mod effects;
mod exhaustive;
mod expr;
mod finish;
mod infer;
mod literal_pattern;
mod loops;
mod method;
mod operator;
mod path;
mod pattern;
mod pending;
mod relations;
mod scopes;

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::tree::*;
use super::written::{Elided, Reader, Scope, count};
use super::*;
use crate::front::resolve::nearest;
use crate::front::syntax::ast::{self, Ident, Symbol};
use crate::front::{deep, syntax};
use infer::{Inference, Sort};

struct Checker<'a> {
    types: &'a Types,
    /// `None` in a constant.
    function: Option<FnId>,
    scope: Scope,
    in_std: bool,
    freestanding: bool,
    /// The parser gave up on some of it, which may have declared a name or left the function.
    damaged: bool,
    /// The parts given up on so far.
    unread: Vec<Span>,
    infer: Inference<'a>,

    locals: Vec<Local>,
    exprs: Vec<Expr>,
    pats: Vec<Pat>,

    variables: FxHashMap<Symbol, LocalId>,
    /// What each name in `variables` meant before, latest last.
    shadowed: Vec<(Symbol, Option<LocalId>)>,
    used: Vec<bool>,
    /// The variables that are named after fields, as in `Point { x, y }`.
    shorthands: FxHashSet<Span>,
    enclosing: Vec<control::Enclosing>,
    scope_count: usize,
    /// Whether the code being checked cannot be reached.
    diverges: bool,
    failed: bool,
    /// A `?` has been refused because the function cannot fail.
    has_stray_try: bool,

    waiting: pending::Waiting,
    last_checks: Vec<finish::LastCheck>,
    effect_uses: Vec<effects::EffectUse>,
}

/// The syntax of a function's body.
pub struct WrittenBody<'a> {
    function: FnId,
    block: Cow<'a, ast::Block>,
    damaged: bool,
}

impl Types {
    /// Parses the body now, if the outline of its file left it out.
    pub fn written_body(&self, function: FnId) -> Option<WrittenBody<'_>> {
        let ast = &self.function(function).ast;
        let block = ast.body.as_ref()?;
        if !ast.is_outline {
            return Some(WrittenBody { function, block: Cow::Borrowed(block), damaged: ast.damaged });
        }
        let (block, damaged) =
            syntax::parse_body(&self.sources, block.span, &mut self.diagnostics.borrow_mut());
        Some(WrittenBody { function, block: Cow::Owned(block), damaged })
    }

    /// The typed tree of a body, and whether it is free of mistakes.
    pub fn check_body(&self, written: WrittenBody, freestanding: bool) -> (Body, bool) {
        let WrittenBody { function, block, damaged } = written;
        let (ast, (signature, scope)) = (&self.function(function).ast, self.declared_fn(function));
        let mut checker = Checker::new(self, Some(function), scope.clone());
        (checker.freestanding, checker.damaged, checker.failed) = (freestanding, damaged, damaged);
        checker.exprs.reserve(block.span.range().len() / 4);
        let (params, root) = deep(|| checker.function_body(ast, signature, &block));
        checker.finish();
        let sound = !checker.failed;
        let Checker { locals, exprs, pats, .. } = checker;
        (Body { function, params, root, locals, exprs, pats }, sound)
    }

    /// The typed nodes of a constant expression, with its root, unless it has a mistake.
    pub(super) fn check_constant(
        &self,
        scope: Scope,
        value: &ast::Expr,
        ty: Ty,
    ) -> Option<(Vec<Expr>, ExprId)> {
        let mut checker = Checker::new(self, None, scope);
        let root = checker.expr_as(value, self.erase_regions(ty));
        checker.finish();
        if checker.failed {
            return None;
        }
        let functions = checker.exprs.iter().filter_map(|expr| match &expr.kind {
            ExprKind::Literal(Value::Fn(callee)) => Some((callee.clone(), expr.span)),
            _ => None,
        });
        self.declared.named_in_constants.borrow_mut().extend(functions);
        Some((checker.exprs, root))
    }
}

impl<'a> Checker<'a> {
    fn new(types: &'a Types, function: Option<FnId>, scope: Scope) -> Checker<'a> {
        let in_std = types.module(scope.module).is_std;
        Checker {
            types,
            function,
            in_std,
            scope,
            freestanding: false,
            damaged: false,
            unread: Vec::new(),
            infer: Inference::new(types, in_std),
            locals: Vec::with_capacity(16),
            exprs: Vec::new(),
            pats: Vec::with_capacity(16),
            variables: FxHashMap::with_capacity_and_hasher(14, Default::default()),
            shadowed: Vec::with_capacity(16),
            used: Vec::with_capacity(16),
            shorthands: FxHashSet::default(),
            enclosing: Vec::new(),
            scope_count: 0,
            diverges: false,
            failed: false,
            has_stray_try: false,
            waiting: pending::Waiting::default(),
            last_checks: Vec::new(),
            effect_uses: Vec::new(),
        }
    }

    fn function_body(
        &mut self,
        ast: &ast::Function,
        signature: &Signature,
        block: &ast::Block,
    ) -> (Vec<LocalId>, ExprId) {
        let mut types = signature.params.iter().map(|&ty| self.types.erase_regions(ty));
        let mut params = Vec::new();
        if let Some(receiver) = &ast.receiver {
            let ty = types.next().unwrap_or(Ty::ERROR);
            let local = self.local(receiver.name, ty, receiver.kind == ast::ReceiverKind::MutValue);
            self.used[local.index()] = true;
            self.bring_into_scope(local);
            params.push(local);
        }
        let mut stmts = Vec::new();
        let mut bindings = pattern::Bindings::default();
        for (param, ty) in ast.params.iter().zip(types) {
            let span = param.pattern.span;
            let pat = self.pattern(&param.pattern, ty, None, &mut bindings);
            params.push(match self.pats[pat.index()].kind {
                PatKind::Bind { local, by_ref: None, inner: None } => local,
                _ => {
                    let whole = self.hidden_local(ty, span);
                    let value = Some(self.node(ExprKind::Local(whole), ty, span));
                    self.last_checks.push(finish::LastCheck::Irrefutable(pat, "a parameter"));
                    stmts.push(Stmt::Let { pat, value, otherwise: None, span });
                    whole
                }
            });
        }
        self.open(bindings);
        let result = self.types.erase_regions(signature.result);
        self.failed |= result.has_error();
        let mut root = self.block(block, Some(result));
        if !stmts.is_empty() {
            root = self.node(ExprKind::Block { stmts, tail: Some(root) }, self.ty_of(root), block.span);
        }
        (params, root)
    }

    fn signature(&self) -> Option<&'a Signature> {
        self.function.map(|function| self.types.signature(function))
    }

    #[inline]
    fn node(&mut self, kind: ExprKind, ty: Ty, span: Span) -> ExprId {
        self.exprs.push(Expr { kind, ty, span });
        ExprId::new(self.exprs.len() - 1)
    }

    fn literal(&mut self, value: Value, ty: Ty, span: Span) -> ExprId {
        self.node(ExprKind::Literal(value), ty, span)
    }

    fn text(&mut self, text: &str, span: Span) -> ExprId {
        self.literal(Value::Text(text.into()), self.types.reference(Mutability::Shared, Ty::STR), span)
    }

    /// The expression's type, with its outermost part as far known as it is now.
    #[inline]
    fn ty_of(&self, expr: ExprId) -> Ty {
        self.infer.shallow(self.exprs[expr.index()].ty)
    }

    fn span_of(&self, expr: ExprId) -> Span {
        self.exprs[expr.index()].span
    }

    fn is_place(&self, expr: ExprId) -> bool {
        self.exprs[expr.index()].kind.is_place()
    }

    #[inline]
    fn kind(&self, ty: Ty) -> &'a TyKind {
        self.types.kind(self.infer.shallow(ty))
    }

    fn as_lang(&self, ty: Ty) -> Option<(Lang, &'a [Ty])> {
        self.types.as_lang(self.infer.shallow(ty))
    }

    fn is_lang(&self, ty: Ty, lang: Lang) -> bool {
        self.types.is_lang(self.infer.shallow(ty), lang)
    }

    fn is_unsized(&self, ty: Ty) -> bool {
        matches!(self.kind(ty), TyKind::Str | TyKind::Slice(_))
    }

    fn has_error(&self, ty: Ty) -> bool {
        self.infer.resolve(ty).has_error()
    }

    /// The type as a message shows it.
    fn show(&self, ty: Ty) -> String {
        let var = |var| match self.infer.sort(var) {
            Sort::Any => "_",
            Sort::Int => "{integer}",
            Sort::Float => "{float}",
        };
        self.types.display_with(self.infer.resolve(ty), &self.scope.generics, &var)
    }

    /// The source of a short expression, to quote in a help.
    fn quote(&self, span: Span) -> &'a str {
        Some(self.types.sources.text(span))
            .filter(|text| text.len() <= 40 && !text.contains('\n'))
            .unwrap_or("…")
    }

    fn report(&mut self, mut diagnostic: Diagnostic) {
        // Such a name is both a field and a variable, and an edit would change both.
        diagnostic.fixes.retain(|fix| !self.shorthands.contains(&fix.span));
        self.failed |= diagnostic.is_error();
        self.types.report(diagnostic);
    }

    /// Stands for an expression whose mistake has been reported.
    fn poison(&mut self, span: Span) -> ExprId {
        self.failed = true;
        self.node(ExprKind::Error, Ty::ERROR, span)
    }

    fn fail(&mut self, error: Diagnostic) -> ExprId {
        let span = error.span;
        self.report(error);
        self.poison(span)
    }

    /// Reports an error about `ty`, unless that type is itself the trace of an earlier one.
    fn fail_for(&mut self, ty: Ty, error: Diagnostic) -> ExprId {
        if self.has_error(ty) { self.poison(error.span) } else { self.fail(error) }
    }

    /// Runs `read` on a reader of the types written in this body.
    fn reading<T>(&mut self, read: impl FnOnce(&mut Reader) -> T) -> T {
        let reported = self.types.diagnostics.borrow().len();
        let mut reader = Reader::new(self.types, &mut self.scope, Elided::Is(Region::Erased));
        reader.holes = Some(&mut self.infer);
        let result = read(&mut reader);
        self.failed |= self.types.diagnostics.borrow().len() > reported;
        result
    }

    fn written_ty(&mut self, written: &ast::Type) -> Ty {
        let ty = self.reading(|reader| reader.ty(written));
        self.types.erase_regions(ty)
    }

    fn sees(&self, owner: ModuleId, public: bool) -> bool {
        self.types.sees(self.scope.module, owner, public)
    }

    fn local(&mut self, name: Ident, ty: Ty, mutable: bool) -> LocalId {
        self.types.mention(name.span, Target::Local(name.span));
        self.locals.push(Local {
            name: name.name,
            ty,
            declared: None,
            mutable,
            copied_through: None,
            span: name.span,
        });
        self.used.push(false);
        LocalId::new(self.locals.len() - 1)
    }

    fn hidden_local(&mut self, ty: Ty, span: Span) -> LocalId {
        self.locals.push(Local {
            name: Symbol::new(""),
            ty,
            declared: None,
            mutable: true,
            copied_through: None,
            span,
        });
        self.used.push(true);
        LocalId::new(self.locals.len() - 1)
    }

    fn bring_into_scope(&mut self, local: LocalId) {
        let name = self.locals[local.index()].name;
        self.shadowed.push((name, self.variables.insert(name, local)));
    }

    /// Runs `inside`, and then forgets the variables that it declared.
    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.shadowed.len();
        let result = inside(self);
        for (name, before) in self.shadowed.drain(outer..).rev() {
            match before {
                Some(local) => self.variables.insert(name, local),
                None => self.variables.remove(&name),
            };
        }
        result
    }
}
