//! Types and effect rows.

use super::{Parsed, Parser, Snug};
use crate::front::Diagnostic;
use crate::front::syntax::ast::*;
use crate::front::syntax::token::Kind;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let start = self.span();
        let kind = match self.kind() {
            Kind::Name if !self.at_foreign_type() => TypeKind::Path(self.type_path()?),
            Kind::Label => TypeKind::Path(self.region_name().into()),
            Kind::AMPERSAND | Kind::AMPERSANDS => self.nested(Self::reference_type)?,
            Kind::OpenBracket if self.peek(1) != Kind::CloseBracket && self.peek(1) != Kind::Number => {
                self.with_structs(true, Self::slice_or_array)?
            }
            Kind::OpenParen => match self.parenthesised(Self::ty)? {
                Ok(inner) => inner.kind,
                Err(items) => TypeKind::Tuple(items),
            },
            Kind::Fn => {
                self.bump();
                if !self.is(Kind::OpenParen) {
                    return self.expected("`(`");
                }
                let params = self.list(Kind::CloseParen, Self::parameter_type)?;
                let (result, row) = self.nested(Self::result_and_row)?;
                TypeKind::Fn { params, result: result.map(Box::new), row }
            }
            Kind::Bang => {
                self.bump();
                TypeKind::Never
            }
            Kind::Underscore => {
                self.bump();
                TypeKind::Infer
            }
            _ => return self.foreign_type(),
        };
        Ok(Type { kind, span: self.since(start) })
    }

    /// `Ok` for one item in parentheses, `Err` for the items of a tuple.
    pub(super) fn parenthesised<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Result<T, Vec<T>>> {
        let mut items = self.list(Kind::CloseParen, item)?;
        let is_single = items.len() == 1 && self.tokens[self.at - 2].kind != Kind::Comma;
        Ok(items.pop_if(|_| is_single).ok_or(items))
    }

    fn parameter_type(&mut self) -> Parsed<Type> {
        if self.is(Kind::Name) && self.peek(1) == Kind::Colon {
            let error =
                Diagnostic::error(1, self.bump().to(self.bump()), "a function type names no parameters");
            self.report_once(error.help("write only the types: `fn(A, B) -> R`"));
        }
        self.ty()
    }

    fn type_path(&mut self) -> Parsed<Path> {
        let start = self.span();
        let mut segments = Vec::new();
        loop {
            let name = self.name("a type")?;
            let args = match self.kind() {
                Kind::OpenBracket => self.list(Kind::CloseBracket, Self::ty)?,
                // In `x as u64 < y` it is a comparison.
                Kind::LESS if name.name.is_capitalised() && self.angles_close(0).is_some() => {
                    self.angle_list(Self::ty)?
                }
                _ => Vec::new(),
            };
            segments.push_snugly(Segment { name, args });
            if !self.eat(Kind::Colons) {
                return Ok(Path { segments, span: self.since(start) });
            }
        }
    }

    fn reference_type(&mut self) -> Parsed<TypeKind> {
        self.eat_ampersand();
        let region = self.at_region(0).then(|| self.region_name());
        let mutable = self.eat(Kind::Mut);
        Ok(TypeKind::Ref { region, mutable, target: Box::new(self.ty()?) })
    }

    /// Whether that token, which follows a `&`, is a region before a type rather than the type.
    pub(super) fn at_region(&self, ahead: usize) -> bool {
        let word = self.word(ahead);
        match (self.peek(ahead), self.peek(ahead + 1)) {
            (Kind::Label, _) => true,
            (Kind::Name, _) if word.starts_with(char::is_uppercase) || word == "dyn" => false,
            // With a colon it is the next field, after a forgotten comma.
            (Kind::Name, Kind::Name) => self.peek(ahead + 2) != Kind::Colon,
            (Kind::Name, next) => matches!(
                next,
                Kind::Mut
                    | Kind::OpenBracket
                    | Kind::OpenParen
                    | Kind::AMPERSAND
                    | Kind::AMPERSANDS
                    | Kind::Fn
                    | Kind::Underscore
            ),
            _ => false,
        }
    }

    fn slice_or_array(&mut self) -> Parsed<TypeKind> {
        self.bump();
        let item = Box::new(self.ty()?);
        let kind = match self.eat(Kind::Semicolon) {
            true => TypeKind::Array(item, Box::new(self.expr()?)),
            false => TypeKind::Slice(item),
        };
        self.expect(Kind::CloseBracket, "`]`")?;
        Ok(kind)
    }

    pub(super) fn result_and_row(&mut self) -> Parsed<(Option<Type>, Option<Row>)> {
        let mut result = if self.eat(Kind::Arrow) { Some(self.ty()?) } else { None };
        if !self.is(Kind::Bang) {
            return Ok((result, None));
        }
        let start = self.bump();
        if !self.is(Kind::OpenBrace) {
            let error = self.expectation("`{`").help("effects are written `!{io, block}`");
            return self.fail_unless_lexical(error);
        }
        let row = Row { effects: self.list(Kind::CloseBrace, Self::effect)?, span: self.since(start) };
        if result.is_none() && self.eat(Kind::Arrow) {
            let error = Diagnostic::error(1, row.span, "the effects come after the result");
            self.report(error.help("write `fn name(…) -> Result !{effects}`"));
            result = Some(self.nested(Self::ty)?);
        }
        Ok((result, Some(row)))
    }

    fn effect(&mut self) -> Parsed<Effect> {
        let name = self.name("an effect")?;
        let mut argument = None;
        if self.eat(Kind::OpenParen) {
            argument = Some(self.name("`heap` or a region")?);
            self.expect(Kind::CloseParen, "`)`")?;
        }
        Ok(Effect { name, argument, span: self.since(name.span) })
    }

    /// Whether the brackets at the cursor hold something that only a list of types can. Brackets after a
    /// name inside them are passed over, since those are decided in their turn.
    pub(super) fn brackets_hold_types(&self) -> bool {
        let (mut ahead, mut depth) = (0, 0);
        loop {
            let follows_value = ahead > 0
                && matches!(self.peek(ahead - 1), Kind::Name | Kind::CloseBracket | Kind::CloseParen);
            match self.peek(ahead) {
                Kind::OpenBracket | Kind::OpenParen if follows_value => match self.closer(ahead) {
                    Some(close) => ahead = close,
                    None => return false,
                },
                Kind::OpenBracket | Kind::OpenParen => depth += 1,
                Kind::CloseBracket | Kind::CloseParen if depth > 1 => depth -= 1,
                Kind::Comma if depth == 1 => return true,
                Kind::Fn | Kind::Underscore => return true,
                Kind::Bang if self.peek(ahead + 1).closes() || self.peek(ahead + 1) == Kind::Comma => {
                    return true;
                }
                Kind::AMPERSAND | Kind::AMPERSANDS if !follows_value => {
                    if self.at_region(ahead + 1) {
                        return true;
                    }
                }
                Kind::Name | Kind::Colons | Kind::Mut | Kind::Comma => {}
                // The length of an array type may be any expression.
                Kind::Semicolon if depth > 1 => {
                    while !matches!(self.peek(ahead + 1), Kind::CloseBracket | Kind::End) {
                        ahead += 1;
                    }
                }
                _ => return false,
            }
            ahead += 1;
        }
    }
}
