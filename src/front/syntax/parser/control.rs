//! Expressions that start with a keyword.

use super::{Parsed, Parser, Snug};
use crate::front::Diagnostic;
use crate::front::syntax::ast::*;
use crate::front::syntax::token::Kind;

impl Parser<'_> {
    pub(super) fn at_block_like(&self) -> bool {
        match self.kind() {
            Kind::OpenBrace | Kind::If | Kind::Match | Kind::Loop | Kind::While | Kind::For => true,
            Kind::Label => self.peek(1) == Kind::Colon,
            Kind::Name => self.at_scope_keyword(),
            _ => false,
        }
    }

    /// These words are keywords only where no variable of that name could stand.
    fn at_scope_keyword(&self) -> bool {
        let after = |close: Option<usize>| close.map(|close| self.peek(close + 1));
        match (self.word(0).as_bytes(), self.peek(1)) {
            (b"region" | b"nursery", Kind::Name | Kind::Underscore) => true,
            (b"shield", Kind::OpenBrace) => {
                self.structs_allowed
                    || matches!(after(self.closer(1)), Some(Kind::OpenBrace | Kind::Dot | Kind::Question))
            }
            (b"within", Kind::Name | Kind::Number | Kind::If | Kind::Match) => true,
            (b"within", Kind::STAR) => !self.is_joined(0) && self.is_joined(1),
            (b"within", Kind::OpenParen) => {
                !self.is_joined(0) || (self.structs_allowed && after(self.closer(1)) == Some(Kind::OpenBrace))
            }
            _ => false,
        }
    }

    pub(super) fn block_like(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let label = self.label();
        if label.is_some() {
            self.bump();
        }
        let kind = match self.kind() {
            Kind::OpenBrace => ExprKind::Block { label, body: self.boxed_block()? },
            Kind::Loop => {
                self.bump();
                ExprKind::Loop { label, body: self.boxed_block()? }
            }
            Kind::While => {
                self.bump();
                ExprKind::While { label, condition: Box::new(self.condition()?), body: self.boxed_block()? }
            }
            Kind::For => self.for_loop(label)?,
            _ if label.is_some() => return self.expected("a loop or a block after the label"),
            Kind::If => self.if_chain()?,
            Kind::Match => self.match_expr()?,
            _ => self.scope()?,
        };
        Ok(Expr { kind, span: self.since(start) })
    }

    fn boxed_block(&mut self) -> Parsed<Box<Block>> {
        self.block().map(Box::new)
    }

    fn label(&mut self) -> Option<Ident> {
        self.is(Kind::Label).then(|| Ident { name: Symbol::new(&self.word(0)[1..]), span: self.bump() })
    }

    /// An expression that a block follows.
    fn head(&mut self) -> Parsed<Box<Expr>> {
        self.with_structs(false, Self::expr).map(Box::new)
    }

    fn condition(&mut self) -> Parsed<Expr> {
        if self.is(Kind::OpenBrace) && self.closer(0).is_some_and(|close| self.token(close + 1).starts_line) {
            return self.expected("a condition");
        }
        let condition = self.with_structs(false, Self::let_chain)?;
        self.refuse_assignment().map(|()| condition)
    }

    fn refuse_assignment(&mut self) -> Parsed<()> {
        if !self.is(Kind::Assign) {
            return Ok(());
        }
        let error = Diagnostic::error(1, self.span(), "a condition cannot assign").help("compare with `==`");
        self.fail(error.fix("Write `==`", self.span(), "=="))
    }

    fn scope(&mut self) -> Parsed<ExprKind> {
        let word = self.word(0);
        self.bump();
        Ok(match word {
            "region" => {
                let name = self.name("a region's name")?;
                if name.name.is_capitalised() {
                    let message = format!("the region name `{}` starts with a capital", name.name);
                    self.report(Diagnostic::error(1, name.span, message).help("capitals are for types"));
                }
                ExprKind::Region { name, body: self.boxed_block()? }
            }
            "nursery" => {
                let name = self.ident();
                if !self.eat(Kind::In) {
                    let help = format!("say where its threads run: `nursery {} in sys {{ … }}`", name.name);
                    let error = self.expectation("`in`").help(help);
                    return self.fail_unless_lexical(error);
                }
                ExprKind::Nursery { name, tasks: self.head()?, body: self.boxed_block()? }
            }
            "within" => ExprKind::Within { millis: self.head()?, body: self.boxed_block()? },
            _ => ExprKind::Shield(self.boxed_block()?),
        })
    }

    fn for_loop(&mut self, label: Option<Ident>) -> Parsed<ExprKind> {
        self.refuse_foreign_for()?;
        self.bump();
        let pattern = Box::new(self.pattern()?);
        self.expect(Kind::In, "`in`")?;
        Ok(ExprKind::For { label, pattern, source: self.head()?, body: self.boxed_block()? })
    }

    fn if_chain(&mut self) -> Parsed<ExprKind> {
        let mut branches = Vec::new();
        let mut otherwise = None;
        while self.eat(Kind::If) {
            branches.push_snugly(Branch { condition: self.condition()?, body: self.block()? });
            if !self.eat(Kind::Else) {
                break;
            }
            if !self.is(Kind::If) {
                otherwise = Some(self.boxed_block()?);
                break;
            }
        }
        Ok(ExprKind::If { branches, otherwise })
    }

    fn match_expr(&mut self) -> Parsed<ExprKind> {
        self.bump();
        let scrutinee = self.head()?;
        self.expect(Kind::OpenBrace, "`{`")?;
        let arms = self.with_structs(true, |p| {
            let mut arms = Vec::new();
            while !p.eat(Kind::CloseBrace) && !p.is(Kind::End) {
                let (first, start) = (p.at, p.span());
                arms.push_snugly(p.arm().unwrap_or_else(|_| {
                    p.recover(first);
                    let span = p.since(start);
                    let pattern = Pattern { kind: PatternKind::Error, span };
                    Arm { pattern, guard: None, body: Expr { kind: ExprKind::Error, span }, span }
                }));
            }
            Ok(arms)
        })?;
        Ok(ExprKind::Match { scrutinee, arms })
    }

    fn arm(&mut self) -> Parsed<Arm> {
        self.begin();
        let start = self.span();
        let pattern = self.pattern()?;
        let guard = if self.eat(Kind::If) { Some(self.let_chain()?) } else { None };
        if matches!(self.kind(), Kind::Arrow | Kind::Assign) {
            let error = self.expectation("`=>`").fix("Write `=>`", self.bump(), "=>");
            self.report_once(error);
        } else {
            self.expect(Kind::FatArrow, "`=>`")?;
        }
        let body = self.statement_expr()?;
        let span = self.since(start);
        if !self.eat(Kind::Comma) && !self.is(Kind::CloseBrace) && !body.is_block_like() {
            if self.is(Kind::Semicolon) {
                let error =
                    self.expectation("`,`").help("an arm is one expression; statements go in `{ … }`");
                return self.fail(error);
            }
            if !self.token(0).starts_line || self.is(Kind::Error) {
                return self.expected("`,` or `}`");
            }
            self.report_missing(",");
        }
        Ok(Arm { pattern, guard, body, span })
    }

    /// `return`, `break` or `continue`.
    pub(super) fn jump(&mut self) -> Parsed<ExprKind> {
        let keyword = self.kind();
        self.bump();
        let label = if keyword == Kind::Return || self.peek(1) == Kind::Colon { None } else { self.label() };
        if keyword == Kind::Continue {
            return Ok(ExprKind::Continue { label });
        }
        let value = if self.at_expr() { Some(Box::new(self.nested(Self::expr)?)) } else { None };
        Ok(if keyword == Kind::Return { ExprKind::Return(value) } else { ExprKind::Break { label, value } })
    }

    /// Outside a statement, a comma may as well end an arm, so only a literal after it is a reason.
    pub(super) fn assertion(&mut self, is_statement: bool) -> Parsed<Expr> {
        let has_bang = self.peek(1) == Kind::Bang && self.is_joined(0);
        let start = self.bump();
        if has_bang {
            let bang = self.bump();
            let error = Diagnostic::error(4, start.to(bang), "`assert` is a statement and takes no `!`");
            self.report(
                error.help("write `assert cond;` or `assert cond, \"why\";`; to negate, `assert !cond;`"),
            );
            self.failures += 1;
        }
        let condition = Box::new(self.nested(|p| p.binary(0))?);
        self.refuse_assignment()?;
        if !has_bang && matches!(&condition.kind, ExprKind::Tuple(items) if items.len() == 2) {
            let error =
                Diagnostic::error(4, condition.span, "`assert` takes no parentheses around its reason");
            return self.fail(error.help("write `assert cond, \"why\";`"));
        }
        let literal_follows = match self.peek(1) {
            Kind::Text => !matches!(self.peek(2), Kind::FatArrow | Kind::BAR | Kind::If),
            kind => kind == Kind::FormatOpen,
        };
        let has_why = (is_statement || literal_follows) && self.eat(Kind::Comma);
        let why = if has_why { Some(Box::new(self.nested(Self::expr)?)) } else { None };
        let kind = if has_bang { ExprKind::Error } else { ExprKind::Assert { condition, why } };
        Ok(Expr { kind, span: self.since(start) })
    }
}
