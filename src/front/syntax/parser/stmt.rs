//! Blocks and statements.

use super::item::Home;
use super::{Parsed, Parser, Snug};
use crate::front::Diagnostic;
use crate::front::syntax::ast::*;
use crate::front::syntax::token::Kind;

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Parsed<Block> {
        if !self.is(Kind::OpenBrace) {
            self.refuse_foreign_operator()?;
            return self.expected("`{`");
        }
        self.with_structs(true, |p| {
            let start = p.bump();
            let mut stmts = Vec::new();
            while !p.eat(Kind::CloseBrace) && !p.is(Kind::End) {
                if !p.eat(Kind::Semicolon) {
                    p.statement_into(&mut stmts);
                }
            }
            let is_tail = |last: &mut Stmt| matches!(last.kind, StmtKind::Expr { semicolon: false, .. });
            let tail = match stmts.pop_if(is_tail) {
                Some(Stmt { kind: StmtKind::Expr { expr, .. }, .. }) => Some(Box::new(expr)),
                _ => None,
            };
            let span = p.since(start);
            for stmt in &stmts {
                if let StmtKind::Item(index) = stmt.kind {
                    p.inner_items[index].0 = span;
                }
            }
            Ok(Block { stmts, tail, span })
        })
    }

    fn statement_into(&mut self, stmts: &mut Vec<Stmt>) {
        self.begin();
        self.skip_attributes();
        let (first, start) = (self.at, self.span());
        let kind = if self.at_item() {
            let Some(item) = self.item(Home::Block) else { return };
            self.inner_items.push((start, item));
            StmtKind::Item(self.inner_items.len() - 1)
        } else {
            self.statement().unwrap_or_else(|_| {
                self.recover(first);
                StmtKind::Expr {
                    expr: Expr { kind: ExprKind::Error, span: self.since(start) },
                    semicolon: false,
                }
            })
        };
        stmts.push_snugly(Stmt { kind, span: self.since(start) });
    }

    fn statement(&mut self) -> Parsed<StmtKind> {
        match self.kind() {
            Kind::Let => return self.let_statement(),
            Kind::Defer => return self.defer(),
            Kind::Name => {
                if let Some(statement) = self.foreign_statement()? {
                    return Ok(statement);
                }
            }
            _ => {}
        }
        let expr = if self.is(Kind::Assert) { self.assertion(true)? } else { self.statement_expr()? };
        let ends_itself = expr.is_block_like() || self.is(Kind::CloseBrace);
        let semicolon = self.eat(Kind::Semicolon) || (!ends_itself && self.semicolon().map(|()| true)?);
        Ok(StmtKind::Expr { expr, semicolon })
    }

    /// A `;` forgotten at the end of a line is reported and taken as written.
    pub(super) fn semicolon(&mut self) -> Parsed<()> {
        if self.eat(Kind::Semicolon) {
            return Ok(());
        }
        let at_line_end = self.token(0).starts_line && !self.is(Kind::Error) && !self.kind().closes();
        if at_line_end || self.is(Kind::CloseBrace) {
            self.report_missing(";");
            return Ok(());
        }
        self.refuse_foreign_operator()?;
        self.expected("`;`")
    }

    fn let_statement(&mut self) -> Parsed<StmtKind> {
        let first = self.at;
        self.bump();
        let pattern = self.pattern()?;
        Ok(self.let_rest(first, pattern))
    }

    /// The variables are declared whatever is wrong with the rest, so that their uses are not errors too.
    pub(super) fn let_rest(&mut self, first: usize, pattern: Pattern) -> StmtKind {
        let mut binding = Box::new(Let { pattern, ty: None, value: None, otherwise: None });
        if self.let_parts(&mut binding).is_err() {
            self.recover(first);
            // What was read before the mistake may be only the start of what was meant.
            binding.value =
                Some(Expr { kind: ExprKind::Error, span: self.since(binding.pattern.span.after()) });
        }
        StmtKind::Let(binding)
    }

    fn let_parts(&mut self, binding: &mut Let) -> Parsed<()> {
        if self.at_walrus(0) {
            self.report_walrus(0, "write `let name = value;`");
            self.bump();
        } else if self.eat(Kind::Colon) {
            binding.ty = Some(self.ty()?);
        }
        if self.eat(Kind::Assign) {
            binding.value = Some(self.expr()?);
            if self.eat(Kind::Else) {
                binding.otherwise = Some(self.block()?);
            }
        } else if !self.is(Kind::Semicolon) && !self.token(0).starts_line {
            let mut error = self.expectation("`=` or `;`");
            if self.is(Kind::Comma) {
                error = error.help("several variables are a tuple: `let (a, b) = …;`");
            }
            return self.fail_unless_lexical(error);
        }
        self.semicolon()
    }

    fn defer(&mut self) -> Parsed<StmtKind> {
        self.bump();
        if self.is(Kind::OpenBrace) {
            return Ok(StmtKind::Defer(self.block()?));
        }
        let start = self.span();
        if self.is(Kind::Let) {
            let error = Diagnostic::error(1, start, "a deferred `let` would declare a variable for nothing");
            return self.fail(error.help("defer a block: `defer { let …; … }`"));
        }
        let mut kind = self.nested(Self::statement)?;
        if let StmtKind::Expr { expr, semicolon } = &mut kind {
            *semicolon |= !expr.is_block_like();
        }
        let span = self.since(start);
        Ok(StmtKind::Defer(Block { stmts: vec![Stmt { kind, span }], tail: None, span }))
    }
}
