//! Operators, postfixes and the expressions that they apply to.

use super::{Parsed, Parser, Snug};
use crate::front::syntax::ast::*;
use crate::front::syntax::literal;
use crate::front::syntax::token::Kind;
use crate::front::{Diagnostic, Span};

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Parsed<Expr> {
        if matches!(self.kind(), Kind::Dots | Kind::DotsEq) {
            return self.range(None);
        }
        let first = self.unary()?;
        self.expr_from(first)
    }

    /// Here an expression that ends in a block is complete, unless `?` or `.` follows.
    pub(super) fn statement_expr(&mut self) -> Parsed<Expr> {
        if !self.at_block_like() {
            return self.expr();
        }
        let expr = self.block_like()?;
        if !matches!(self.kind(), Kind::Dot | Kind::Question) {
            return Ok(expr);
        }
        let first = self.postfixes(expr)?;
        self.expr_from(first)
    }

    pub(super) fn at_expr(&self) -> bool {
        use Kind::*;
        match self.kind() {
            OpenBrace => self.structs_allowed,
            Name | Label | Number | Char | Text | FormatOpen | True | False | OpenParen | OpenBracket => true,
            If | Match | Loop | While | For | Return | Break | Continue | Bang | Dots | DotsEq | Error => {
                true
            }
            kind => matches!(kind, Kind::MINUS | Kind::STAR | Kind::AMPERSAND | Kind::AMPERSANDS | Kind::BAR),
        }
    }

    fn expr_from(&mut self, first: Expr) -> Parsed<Expr> {
        let left = self.operations(first, 0)?;
        let op = match self.kind() {
            Kind::Dots | Kind::DotsEq => return self.range(Some(left)),
            Kind::Assign => None,
            Kind::OpAssign(op) => Some(op),
            _ => return Ok(left),
        };
        self.bump();
        let value = Box::new(self.nested(Self::expr)?);
        let span = self.since(left.span);
        Ok(Expr { kind: ExprKind::Assign { op, place: Box::new(left), value }, span })
    }

    fn range(&mut self, start: Option<Expr>) -> Parsed<Expr> {
        let inclusive = self.is(Kind::DotsEq);
        let dots = self.bump();
        let has_end = inclusive || (self.at_expr() && !matches!(self.kind(), Kind::Dots | Kind::DotsEq));
        let end = if has_end { Some(Box::new(self.binary(0)?)) } else { None };
        let span = self.since(start.as_ref().map_or(dots, |start| start.span));
        Ok(Expr { kind: ExprKind::Range { start: start.map(Box::new), end, inclusive }, span })
    }

    /// A condition, in which `let` may be an operand of `&&`.
    pub(super) fn let_chain(&mut self) -> Parsed<Expr> {
        let first = self.let_or_test()?;
        let mut has_let = matches!(first.kind, ExprKind::Let(..));
        let mut operations = Vec::new();
        while self.is(Kind::AMPERSANDS) {
            let op_span = self.bump();
            has_let |= self.is(Kind::Let);
            operations.push_snugly(Operation { op: BinaryOp::And, op_span, right: self.let_or_test()? });
        }
        if has_let && self.is(Kind::BARS) {
            let error = Diagnostic::error(1, self.span(), "`||` cannot join a condition that has a `let`");
            return self.fail(error.help("use `|` inside the pattern, or a `match`"));
        }
        let chain = self.fold(first, operations);
        self.operations(chain, 0)
    }

    fn let_or_test(&mut self) -> Parsed<Expr> {
        let above_and = BinaryOp::And.precedence() + 1;
        let start = self.span();
        if !self.eat(Kind::Let) {
            return self.binary(above_and);
        }
        let pattern = Box::new(self.pattern()?);
        self.expect(Kind::Assign, "`=`")?;
        let kind = ExprKind::Let(pattern, Box::new(self.binary(above_and)?));
        Ok(Expr { kind, span: self.since(start) })
    }

    pub(super) fn binary(&mut self, min_precedence: u8) -> Parsed<Expr> {
        let first = self.unary()?;
        self.operations(first, min_precedence)
    }

    fn operations(&mut self, mut first: Expr, min_precedence: u8) -> Parsed<Expr> {
        if !matches!(self.kind(), Kind::Op(_) | Kind::As | Kind::AsWrapping) {
            return Ok(first);
        }
        while matches!(self.kind(), Kind::As | Kind::AsWrapping) {
            let wrapping = self.is(Kind::AsWrapping);
            let start = self.bump();
            let kind = LinkKind::Cast { ty: Box::new(self.ty()?), wrapping };
            first = chain(first, vec![Link { kind, span: self.since(start) }]);
        }
        let mut operations: Vec<Operation> = Vec::new();
        while let Kind::Op(op) = self.kind()
            && op.precedence() >= min_precedence
        {
            self.refuse_foreign_operator()?;
            if op.is_comparison() && operations.last().is_some_and(|last| last.op.is_comparison()) {
                let error = Diagnostic::error(4, self.span(), "comparisons cannot be chained");
                return self.fail(error.help("write `a < b && b < c`, or add parentheses"));
            }
            let op_span = self.bump();
            operations.push_snugly(Operation { op, op_span, right: self.binary(op.precedence() + 1)? });
        }
        Ok(self.fold(first, operations))
    }

    fn fold(&self, first: Expr, mut operations: Vec<Operation>) -> Expr {
        if operations.is_empty() {
            return first;
        }
        let span = self.since(first.span);
        let kind = match first.kind {
            ExprKind::Binary(first, mut earlier) => {
                earlier.append(&mut operations);
                ExprKind::Binary(first, earlier)
            }
            _ => ExprKind::Binary(Box::new(first), operations),
        };
        Expr { kind, span }
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let op = match self.kind() {
            Kind::MINUS => UnaryOp::Neg,
            Kind::Bang => UnaryOp::Not,
            Kind::STAR => UnaryOp::Deref,
            Kind::AMPERSAND | Kind::AMPERSANDS => {
                self.eat_ampersand();
                let mutable = self.eat(Kind::Mut);
                let kind = ExprKind::Borrow { mutable, place: Box::new(self.nested(Self::unary)?) };
                return Ok(Expr { kind, span: self.since(start) });
            }
            _ => {
                let base = self.primary()?;
                return self.postfixes(base);
            }
        };
        self.bump();
        let kind = ExprKind::Unary(op, Box::new(self.nested(Self::unary)?));
        Ok(Expr { kind, span: self.since(start) })
    }

    fn postfixes(&mut self, base: Expr) -> Parsed<Expr> {
        let mut links = Vec::new();
        loop {
            let start = self.span();
            let kind = match self.kind() {
                Kind::Dot => self.member()?,
                Kind::OpenParen => LinkKind::Call(self.arguments()?),
                Kind::OpenBracket => LinkKind::Brackets(self.brackets()?),
                Kind::Question => {
                    self.bump();
                    LinkKind::Try
                }
                _ if links.is_empty() => return Ok(base),
                _ => return Ok(chain(base, links)),
            };
            links.push_snugly(Link { kind, span: self.since(start) });
        }
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        self.list(Kind::CloseParen, Self::expr)
    }

    fn member(&mut self) -> Parsed<LinkKind> {
        self.bump();
        if self.is(Kind::Number) {
            let Ok(index) = self.word(0).parse() else { return self.expected("a field's name or number") };
            self.bump();
            return Ok(LinkKind::TupleField(index));
        }
        if !self.is(Kind::Name) {
            // The value before the dot is kept, since an editor completes its fields.
            let name = Ident { name: Symbol::new(""), span: self.gap() };
            let _reported = self.expected::<()>("a field or a method");
            return Ok(LinkKind::Field(name));
        }
        self.refuse_await()?;
        let name = self.ident();
        let brackets = match self.kind() {
            Kind::OpenParen => None,
            Kind::OpenBracket
                if self.closer(0).is_some_and(|close| self.peek(close + 1) == Kind::OpenParen) =>
            {
                Some(Box::new(self.brackets()?))
            }
            _ => match self.angle_arguments()? {
                Some(types) => Some(Box::new(Brackets::Types(types))),
                None => return Ok(LinkKind::Field(name)),
            },
        };
        if !self.is(Kind::OpenParen) {
            return self.expected("`(`");
        }
        Ok(LinkKind::Method { name, brackets, args: self.arguments()? })
    }

    fn brackets(&mut self) -> Parsed<Brackets> {
        if self.brackets_hold_types() {
            return self.list(Kind::CloseBracket, Self::ty).map(Brackets::Types);
        }
        self.with_structs(true, |p| {
            p.bump();
            let index = if p.is(Kind::Colon) { None } else { Some(p.expr()?) };
            if let Some(index) = index
                && p.eat(Kind::CloseBracket)
            {
                return Ok(Brackets::Index(index));
            }
            let mut error = p.expectation("`]`");
            if p.is(Kind::Colon) {
                error = error.help("a slice is written `&xs[a..b]`");
            }
            p.fail_unless_lexical(error)
        })
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.kind() {
            _ if self.at_block_like() => return self.block_like(),
            Kind::Name if self.peek(1) == Kind::In && self.word(0) == "alloc" => {
                self.at += 2;
                let region = self.name("a region's name")?;
                ExprKind::Alloc { region, value: Box::new(self.nested(Self::expr)?) }
            }
            Kind::Name => return self.path_expr(),
            Kind::Underscore if matches!(self.peek(1), Kind::Assign | Kind::Comma | Kind::CloseParen) => {
                ExprKind::Path(self.ident().into())
            }
            Kind::Number | Kind::Char | Kind::Text | Kind::True | Kind::False => {
                self.literal().map_or(ExprKind::Error, ExprKind::Literal)
            }
            Kind::FormatOpen => self.with_structs(true, Self::format)?,
            Kind::OpenParen => match self.parenthesised(Self::expr)? {
                Ok(inner) => ExprKind::Paren(Box::new(inner)),
                Err(items) => ExprKind::Tuple(items),
            },
            Kind::OpenBracket => self.array()?,
            Kind::Return | Kind::Break | Kind::Continue => self.jump()?,
            Kind::Assert => return self.assertion(false),
            _ => return self.foreign_expr(),
        };
        Ok(Expr { kind, span: self.since(start) })
    }

    /// Takes the literal at the cursor, even if it is malformed.
    pub(super) fn literal(&mut self) -> Parsed<Literal> {
        let (kind, text, span) = (self.kind(), self.word(0), self.bump());
        let value = match kind {
            Kind::True | Kind::False => Ok(Literal::Bool(kind == Kind::True)),
            Kind::Number => literal::number(text, span),
            _ => literal::quoted(text, span),
        };
        value.or_else(|error| self.fail(*error))
    }

    fn format(&mut self) -> Parsed<ExprKind> {
        self.bump();
        let mut parts = Vec::new();
        loop {
            let start = self.span();
            match self.kind() {
                Kind::FormatText => match literal::format_text(self.word(0), self.bump()) {
                    Ok(text) => parts.push_snugly(FormatPart::Text(text)),
                    Err(error) => self.report(*error),
                },
                Kind::HoleOpen => parts.push_snugly(FormatPart::Hole(self.hole(start)?)),
                _ => {
                    self.expect(Kind::FormatClose, "`\"`")?;
                    return Ok(ExprKind::Format(parts));
                }
            }
        }
    }

    fn hole(&mut self, start: Span) -> Parsed<Box<Hole>> {
        self.bump();
        if matches!(self.kind(), Kind::HoleClose | Kind::HoleSpec) {
            let error = Diagnostic::error(4, start.to(self.span()), "this hole is empty");
            return self
                .fail(error.help("the value goes inside it: `f\"{name}\"`; `{{` and `}}` are braces"));
        }
        let value = self.expr()?;
        let mut hole =
            Box::new(Hole { value, fill: ' ', width: None, precision: None, flags: 0, span: start });
        if self.is(Kind::HoleSpec)
            && let Err(error) = literal::format_spec(self.word(0), self.bump(), &mut hole)
        {
            return self.fail(*error);
        }
        self.expect(Kind::HoleClose, "`}`")?;
        hole.span = self.since(start);
        Ok(hole)
    }

    fn array(&mut self) -> Parsed<ExprKind> {
        let (mut count, mut is_first) = (None, true);
        let mut items = self.list(Kind::CloseBracket, |p| {
            let item = p.expr()?;
            if std::mem::take(&mut is_first) && p.eat(Kind::Semicolon) {
                count = Some(Box::new(p.expr()?));
                if !p.is(Kind::CloseBracket) {
                    return p.expected("`]`");
                }
            }
            Ok(item)
        })?;
        Ok(match count {
            Some(count) => ExprKind::Repeat { value: Box::new(items.remove(0)), count },
            None => ExprKind::Array(items),
        })
    }

    fn path_expr(&mut self) -> Parsed<Expr> {
        if let Some(expr) = self.foreign_name()? {
            return Ok(expr);
        }
        let start = self.span();
        let mut segments = Vec::new();
        let (name, brackets) = loop {
            let name = self.name("a name")?;
            let open = self.span();
            let brackets = match self.kind() {
                Kind::OpenBracket => Some(self.brackets()?),
                _ => self.angle_arguments()?.map(Brackets::Types),
            };
            let is_struct = self.is(Kind::OpenBrace) && self.at_struct_literal(name);
            if !is_struct && !self.is(Kind::Colons) {
                break (name, brackets.map(|brackets| (brackets, self.since(open))));
            }
            let Some(args) = brackets.map_or(Some(Vec::new()), |brackets| brackets.types()) else {
                return self.fail(Diagnostic::error(1, self.since(open), "expected types in these brackets"));
            };
            segments.push_snugly(Segment { name, args });
            if is_struct {
                return self.struct_literal(Path { segments, span: self.since(start) });
            }
            self.bump();
            if self.is(Kind::OpenBracket) {
                let error = Diagnostic::error(
                    1,
                    self.tokens_span(self.at - 1),
                    "no `::` comes before type arguments",
                );
                return self.fail(error.help(format!("write `{}[T]`", name.name)));
            }
        };
        segments.push_snugly(Segment { name, args: Vec::new() });
        let span = start.to(name.span);
        let path = Expr { kind: ExprKind::Path(Path { segments, span }), span };
        Ok(match brackets {
            Some((brackets, span)) => chain(path, vec![Link { kind: LinkKind::Brackets(brackets), span }]),
            None => path,
        })
    }

    fn tokens_span(&self, index: usize) -> Span {
        Span::new(self.file, self.tokens[index].start, self.tokens[index].end)
    }

    /// Whether the `{` at the cursor, after a path that ends in `name`, starts a struct's fields.
    fn at_struct_literal(&mut self, name: Ident) -> bool {
        if !name.name.is_capitalised() {
            // A variant's name may be in lower case, but a variable before a block is likelier a mistake.
            let is_qualified = self.at > 1 && self.tokens[self.at - 2].kind == Kind::Colons;
            return self.structs_allowed && (is_qualified || self.peek(2) == Kind::Colon);
        }
        let has_field = self.peek(1) == Kind::Name && matches!(self.peek(2), Kind::Colon | Kind::Comma);
        if !self.structs_allowed && has_field {
            let error = Diagnostic::error(1, name.span, "a struct literal here needs parentheses around it");
            self.report(
                error.help(format!("write `({} {{ … }})`, or its `{{` would start the block", name.name)),
            );
        }
        self.structs_allowed || has_field
    }

    fn struct_literal(&mut self, path: Path) -> Parsed<Expr> {
        let (mut fields, mut base) = (Vec::new(), None);
        self.list(Kind::CloseBrace, |p| {
            if base.is_some() {
                return p.expected("`}` after `..base`");
            }
            if p.eat(Kind::Dots) {
                base = Some(p.expr()?);
                return Ok(());
            }
            let name = p.name("a field's name")?;
            if p.is(Kind::Assign) {
                let error = p.expectation("`:`").help("a field is given as `name: value`");
                p.report_once(error.fix("Write `:`", p.span(), ":"));
            }
            let value = match p.eat(Kind::Colon) || p.eat(Kind::Assign) {
                true => p.expr()?,
                false => Expr { kind: ExprKind::Path(name.into()), span: name.span },
            };
            fields.push_snugly(FieldValue { name, value });
            Ok(())
        })?;
        let span = self.since(path.span);
        Ok(Expr { kind: ExprKind::Struct(Box::new(StructLiteral { path, fields, base })), span })
    }
}

/// Appends to `base`'s own chain, if it is one.
fn chain(base: Expr, mut links: Vec<Link>) -> Expr {
    let span = links.last().map_or(base.span, |last| base.span.to(last.span));
    let kind = match base.kind {
        ExprKind::Chain(base, mut earlier) => {
            links.drain(..).for_each(|link| earlier.push_snugly(link));
            ExprKind::Chain(base, earlier)
        }
        _ => ExprKind::Chain(Box::new(base), links),
    };
    Expr { kind, span }
}
