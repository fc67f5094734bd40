//! The layout of statements and expressions.

use pretty::DocAllocator;

use super::INDENT;
use super::printer::{Doc, Printer, Shape};
use crate::front::syntax::ast::*;
use crate::front::syntax::token::Kind;

impl<'a> Printer<'a> {
    /// A block of one statement that was written on one line stays there, if the caller's group fits.
    pub fn block(&mut self, block: &Block) -> Doc<'a> {
        let count = block.stmts.len() + usize::from(block.tail.is_some());
        let is_open = count > 1 || self.is_opened_up();
        self.braces(count, is_open, |p, index| match (block.stmts.get(index), &block.tail) {
            (Some(stmt), _) => p.stmt(stmt),
            (None, tail) => p.expr(tail.as_ref().expect("the tail was counted")),
        })
    }

    fn braces(
        &mut self,
        count: usize,
        is_open: bool,
        mut entry: impl FnMut(&mut Self, usize) -> Doc<'a>,
    ) -> Doc<'a> {
        let open = self.token();
        let mut inside = if is_open && count > 0 { self.break_parents() } else { self.nil() };
        for index in 0..count {
            while self.skip(Kind::Semicolon) {}
            inside = inside + self.arena.line() + self.before_entry(index == 0) + entry(self, index);
        }
        while self.skip(Kind::Semicolon) {}
        let edge = if count > 0 || self.has_comments() { self.arena.line() } else { self.nil() };
        open + (inside + self.after_entries(count == 0)).nest(INDENT) + edge + self.token()
    }

    fn stmt(&mut self, stmt: &Stmt) -> Doc<'a> {
        let doc = match &stmt.kind {
            StmtKind::Let(binding) => {
                let mut doc = self.word() + self.pattern(&binding.pattern);
                if let Some(ty) = &binding.ty {
                    doc = doc + self.word() + self.ty(ty);
                }
                if let Some(value) = &binding.value {
                    doc = doc + self.infix() + self.expr(value);
                }
                if let Some(otherwise) = &binding.otherwise {
                    doc = doc + self.infix() + self.block(otherwise).group();
                }
                doc
            }
            StmtKind::Expr { expr, .. } => self.expr(expr),
            StmtKind::Defer(block) if self.peek(1).kind == Kind::OpenBrace => {
                self.word() + self.block(block).group()
            }
            StmtKind::Defer(block) => self.word() + self.stmt(&block.stmts[0]),
            StmtKind::Item(index) => crate::front::deep(|| self.item(&self.inner_items[*index].1)),
        };
        if self.is(Kind::Semicolon) && self.peek(0).end == stmt.span.end { doc + self.token() } else { doc }
    }

    pub fn expr(&mut self, expr: &Expr) -> Doc<'a> {
        self.comments() + crate::front::deep(|| self.bare_expr(expr))
    }

    fn bare_expr(&mut self, expr: &Expr) -> Doc<'a> {
        match &expr.kind {
            ExprKind::Literal(_) | ExprKind::Format(_) | ExprKind::Error => self.through(expr.span.end),
            ExprKind::Path(path) => self.path(path),
            ExprKind::Paren(inner) => self.token() + self.expr(inner) + self.token(),
            ExprKind::Tuple(items) => self.tuple(Shape::Open, items, Self::expr),
            ExprKind::Array(items) => {
                let shape = if items.iter().all(is_small) { Shape::Filled } else { Shape::Open };
                self.each(shape, items, Self::expr)
            }
            ExprKind::Repeat { value, count } => {
                self.token() + self.expr(value) + self.word() + self.expr(count) + self.token()
            }
            ExprKind::Struct(literal) => self.struct_literal(literal),
            ExprKind::Unary(_, operand) => self.token() + self.expr(operand),
            ExprKind::Borrow { place, .. } => self.ampersand() + self.word_if(Kind::Mut) + self.expr(place),
            ExprKind::Binary(first, operations) => self.binary(first, operations).group(),
            ExprKind::Chain(base, links) => self.chain(base, links),
            ExprKind::Assign { place, value, .. } => self.expr(place) + self.infix() + self.expr(value),
            ExprKind::Range { start, end, .. } => self.range(start.as_deref(), end.as_deref(), Self::expr),
            ExprKind::Let(pattern, value) => {
                self.word() + self.pattern(pattern) + self.infix() + self.expr(value)
            }
            ExprKind::Break { label, value } => self.jump(label.is_some(), value.as_deref()),
            ExprKind::Continue { label } => self.jump(label.is_some(), None),
            ExprKind::Return(value) => self.jump(false, value.as_deref()),
            ExprKind::Assert { condition, why } => {
                let doc = self.word() + self.expr(condition);
                let Some(why) = why else { return doc };
                (doc + self.token() + (self.arena.line() + self.expr(why)).nest(INDENT)).group()
            }
            ExprKind::Alloc { value, .. } => self.word() + self.word() + self.word() + self.expr(value),
            _ => self.block_like(expr).group(),
        }
    }

    fn block_like(&mut self, expr: &Expr) -> Doc<'a> {
        let label = if self.is(Kind::Label) { self.token() + self.word() } else { self.nil() };
        let (head, body) = match &expr.kind {
            ExprKind::Block { body, .. } => (self.nil(), body),
            ExprKind::Loop { body, .. } | ExprKind::Shield(body) => (self.word(), body),
            ExprKind::While { condition: head, body, .. } | ExprKind::Within { millis: head, body } => {
                (self.word() + self.head(head), body)
            }
            ExprKind::For { pattern, source, body, .. } => {
                (self.word() + self.pattern(pattern) + self.infix() + self.head(source), body)
            }
            ExprKind::Region { body, .. } => (self.word() + self.word(), body),
            ExprKind::Nursery { tasks, body, .. } => {
                (self.word() + self.word() + self.word() + self.head(tasks), body)
            }
            ExprKind::If { branches, otherwise } => {
                let mut doc = self.nil();
                for (index, branch) in branches.iter().enumerate() {
                    doc += if index > 0 { self.else_keyword() } else { self.nil() };
                    doc = doc + self.word() + self.head(&branch.condition) + self.block(&branch.body);
                }
                return otherwise
                    .iter()
                    .fold(doc, |doc, block| doc + self.else_keyword() + self.block(block));
            }
            ExprKind::Match { scrutinee, arms } => {
                let head = self.word() + self.head(scrutinee);
                let is_open = self.is_opened_up() || arms.iter().any(|arm| arm.body.is_block_like());
                return head
                    + self.braces(arms.len(), is_open, |p, at| p.arm(&arms[at], at + 1 == arms.len()));
            }
            _ => unreachable!("`bare_expr` lays out the rest"),
        };
        label + head + self.block(body)
    }

    fn else_keyword(&mut self) -> Doc<'a> {
        (if self.has_comments() { self.arena.line() } else { self.arena.space() }) + self.word()
    }

    /// An expression and the gap before its block. After one of several lines, the `{` gets its own.
    fn head(&mut self, expr: &Expr) -> Doc<'a> {
        match &expr.kind {
            ExprKind::Binary(first, operations) => {
                self.comments() + (self.binary(first, operations) + self.arena.line()).group()
            }
            _ => self.expr(expr) + " ",
        }
    }

    fn arm(&mut self, arm: &Arm, is_last: bool) -> Doc<'a> {
        let mut doc = self.pattern(&arm.pattern);
        if let Some(guard) = &arm.guard {
            doc = doc + self.infix() + self.expr(guard);
        }
        doc = doc + self.infix() + self.expr(&arm.body);
        self.skip(Kind::Comma);
        match arm.body.kind {
            ExprKind::Block { .. } => doc,
            _ if is_last => doc + self.if_broken(","),
            _ => doc + ",",
        }
    }

    fn jump(&mut self, has_label: bool, value: Option<&Expr>) -> Doc<'a> {
        let doc = if has_label { self.word() + self.token() } else { self.token() };
        value.iter().fold(doc, |doc, value| doc + " " + self.expr(value))
    }

    fn struct_literal(&mut self, literal: &StructLiteral) -> Doc<'a> {
        let count = literal.fields.len() + usize::from(literal.base.is_some());
        let entry = |p: &mut Self, index: usize| match (literal.fields.get(index), &literal.base) {
            (Some(field), _) if field.value.span == field.name.span => p.token(),
            (Some(field), _) => p.token() + p.word() + p.expr(&field.value),
            (None, base) => p.token() + p.expr(base.as_ref().expect("the base was counted")),
        };
        self.path(&literal.path) + " " + self.list(Shape::Braced, count, entry)
    }

    /// Lines break before the loosest operators first.
    fn binary(&mut self, first: &Expr, operations: &[Operation]) -> Doc<'a> {
        let mut doc = self.expr(first);
        for (index, level) in operations.chunk_by(|a, b| a.op.precedence() == b.op.precedence()).enumerate() {
            let mut rest = self.nil();
            for operation in level {
                let hugs = operation.op.is_comparison() && hugs(&operation.right);
                rest += if hugs { self.arena.space() } else { self.arena.line() };
                rest = rest + self.word() + self.expr(&operation.right).nest(if hugs { -INDENT } else { 0 });
            }
            doc = if index > 0 { doc.group() } else { doc } + rest.nest(INDENT);
        }
        doc
    }

    /// With two or more methods, a chain that is too long has one a line.
    fn chain(&mut self, base: &Expr, links: &[Link]) -> Doc<'a> {
        let is_method = |link: &Link| matches!(link.kind, LinkKind::Method { .. });
        let stacks = links.iter().filter(|link| is_method(link)).count() > 1 && !base.is_block_like();
        // A name no longer than the indentation keeps its first method, rather than stand alone.
        let kept =
            usize::from(base.span.range().len() <= INDENT as usize && matches!(base.kind, ExprKind::Path(_)));
        let stack_from =
            (kept..links.len()).find(|&at| stacks && is_method(&links[at])).unwrap_or(links.len());
        let mut doc = self.expr(base);
        for link in &links[..stack_from] {
            doc += self.link(link);
        }
        let mut stack = self.nil();
        for link in &links[stack_from..] {
            stack = if is_method(link) { stack + self.arena.line_() } else { stack } + self.link(link);
        }
        doc + stack.nest(INDENT).group()
    }

    fn link(&mut self, link: &Link) -> Doc<'a> {
        match &link.kind {
            LinkKind::Field(_) | LinkKind::TupleField(_) => self.tokens(2),
            LinkKind::Call(args) => self.arguments(args),
            LinkKind::Method { brackets, args, .. } => {
                let name = self.tokens(2);
                brackets.iter().fold(name, |name, brackets| name + self.brackets(brackets))
                    + self.arguments(args)
            }
            LinkKind::Brackets(brackets) => self.brackets(brackets),
            LinkKind::Try => self.token(),
            LinkKind::Cast { ty, .. } => self.infix() + self.ty(ty),
        }
    }

    fn arguments(&mut self, args: &[Expr]) -> Doc<'a> {
        match args {
            [only] if hugs(only) && !self.has_comments_around(only.span) => {
                let doc = self.token() + self.expr(only);
                self.skip(Kind::Comma);
                doc + self.token()
            }
            _ => self.each(Shape::Open, args, Self::expr),
        }
    }

    fn brackets(&mut self, brackets: &Brackets) -> Doc<'a> {
        match brackets {
            Brackets::Index(index) => self.token() + self.expr(index) + self.token(),
            Brackets::Types(types) => self.tuple(Shape::Tight, types, Self::ty),
        }
    }
}

/// Whether it breaks well inside its own brackets, so that those around it need not.
fn hugs(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Struct(_) | ExprKind::Array(_) => true,
        ExprKind::Tuple(items) => !items.is_empty(),
        ExprKind::Borrow { place: inner, .. } | ExprKind::Alloc { value: inner, .. } => hugs(inner),
        ExprKind::Chain(base, links) => {
            matches!(base.kind, ExprKind::Path(_))
                && matches!(&links[..], [Link { kind: LinkKind::Call(args), .. }] if !args.is_empty())
        }
        _ => expr.is_block_like(),
    }
}

fn is_small(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Literal(Literal::Text(text)) => text.len() <= 16,
        ExprKind::Literal(_) => true,
        ExprKind::Path(path) => path.as_name().is_some(),
        ExprKind::Unary(_, operand) => is_small(operand),
        _ => false,
    }
}
