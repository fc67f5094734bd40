//! Patterns.

use super::{Parsed, Parser, Snug};
use crate::front::Diagnostic;
use crate::front::syntax::ast::*;
use crate::front::syntax::token::Kind;

impl Parser<'_> {
    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        self.eat(Kind::BAR);
        let first = self.single_pattern()?;
        if !self.is(Kind::BAR) {
            return Ok(first);
        }
        let start = first.span;
        let mut choices = vec![first];
        while self.eat(Kind::BAR) {
            choices.push(self.single_pattern()?);
        }
        Ok(Pattern { kind: PatternKind::Or(choices), span: self.since(start) })
    }

    /// A pattern without a `|` outside brackets.
    pub(super) fn single_pattern(&mut self) -> Parsed<Pattern> {
        let pattern = self.pattern_or_rest()?;
        self.refuse_rest(&pattern)?;
        Ok(pattern)
    }

    fn refuse_rest(&mut self, pattern: &Pattern) -> Parsed<()> {
        if !is_rest(pattern) {
            return Ok(());
        }
        let error = Diagnostic::error(5, pattern.span, "`..` stands only once, among the items of a pattern");
        self.fail(error.help("`_` matches any one value"))
    }

    fn pattern_or_rest(&mut self) -> Parsed<Pattern> {
        let start = self.span();
        let kind = match self.kind() {
            Kind::Underscore => {
                self.bump();
                PatternKind::Wild
            }
            Kind::Dots if !self.at_bound(1) => {
                self.bump();
                PatternKind::Rest
            }
            Kind::Dots | Kind::DotsEq => self.range_pattern(None)?,
            Kind::AMPERSAND | Kind::AMPERSANDS => {
                self.eat_ampersand();
                let mutable = self.eat(Kind::Mut);
                PatternKind::Ref { mutable, inner: Box::new(self.nested(Self::single_pattern)?) }
            }
            Kind::OpenParen => {
                let mut has_rest = false;
                match self.parenthesised(|p| p.item_pattern(&mut has_rest, false))? {
                    Ok(inner) if has_rest => PatternKind::Tuple(vec![inner]),
                    Ok(inner) => inner.kind,
                    Err(items) => PatternKind::Tuple(items),
                }
            }
            Kind::OpenBracket => PatternKind::Slice(self.item_patterns(Kind::CloseBracket)?),
            Kind::Mut | Kind::Ref => self.binding()?,
            Kind::Name if !self.at_path_pattern() => self.binding()?,
            _ if self.at_bound(0) => {
                let bound = self.bound()?;
                match (bound.kind, self.kind()) {
                    (kind, Kind::Dots | Kind::DotsEq) => {
                        self.range_pattern(Some(Pattern { kind, ..bound }))?
                    }
                    (PatternKind::Path(path), Kind::OpenParen) => {
                        PatternKind::Variant(path, self.item_patterns(Kind::CloseParen)?)
                    }
                    (PatternKind::Path(path), Kind::OpenBrace) => self.struct_pattern(path)?,
                    (kind, _) => kind,
                }
            }
            _ => {
                self.name("a pattern")?;
                return self.give_up();
            }
        };
        Ok(Pattern { kind, span: self.since(start) })
    }

    fn at_path_pattern(&self) -> bool {
        match self.peek(1) {
            Kind::Colons | Kind::OpenParen | Kind::OpenBracket | Kind::Dots | Kind::DotsEq => true,
            Kind::OpenBrace => self.word(0).starts_with(char::is_uppercase),
            _ => false,
        }
    }

    fn at_bound(&self, ahead: usize) -> bool {
        use Kind::*;
        matches!(self.peek(ahead), Name | Number | Char | Text | True | False | Kind::MINUS)
    }

    /// A literal or a path.
    fn bound(&mut self) -> Parsed<Pattern> {
        let start = self.span();
        let kind = if self.is(Kind::Name) {
            let mut segments = Vec::new();
            loop {
                let name = self.name("a name")?;
                let has_args = self.is(Kind::OpenBracket);
                let args = if has_args { self.list(Kind::CloseBracket, Self::ty)? } else { Vec::new() };
                segments.push_snugly(Segment { name, args });
                if !self.eat(Kind::Colons) {
                    break PatternKind::Path(Path { segments, span: self.since(start) });
                }
            }
        } else {
            let negative = self.eat(Kind::MINUS);
            if negative && !self.is(Kind::Number) {
                return self.expected("a number");
            }
            PatternKind::Literal { value: self.literal()?, negative }
        };
        Ok(Pattern { kind, span: self.since(start) })
    }

    fn range_pattern(&mut self, start: Option<Pattern>) -> Parsed<PatternKind> {
        let inclusive = self.is(Kind::DotsEq);
        self.bump();
        let end = match self.at_bound(0) {
            true => Some(Box::new(self.bound()?)),
            false if inclusive || self.is(Kind::Dot) => {
                let error = self.expectation("the end of the range").help("a range is `1..=9` or `1..10`");
                return self.fail_unless_lexical(error);
            }
            false => None,
        };
        Ok(PatternKind::Range { start: start.map(Box::new), end, inclusive })
    }

    fn binding(&mut self) -> Parsed<PatternKind> {
        let binding = match (self.eat(Kind::Ref), self.eat(Kind::Mut)) {
            (false, false) => Binding::Value,
            (false, true) => Binding::Mut,
            (true, false) => Binding::Ref,
            (true, true) => Binding::RefMut,
        };
        if binding == Binding::Mut && self.is(Kind::OpenParen) {
            let error = self.expectation("a variable's name");
            return self.fail(error.help("`mut` goes before each name: `(mut a, mut b)`"));
        }
        let name = self.name("a variable's name")?;
        let inner =
            if self.eat(Kind::At) { Some(Box::new(self.nested(Self::pattern_or_rest)?)) } else { None };
        Ok(PatternKind::Name { name, binding, inner })
    }

    fn item_patterns(&mut self, close: Kind) -> Parsed<Vec<Pattern>> {
        let mut has_rest = false;
        self.list(close, |p| p.item_pattern(&mut has_rest, close == Kind::CloseBracket))
    }

    fn item_pattern(&mut self, has_rest: &mut bool, in_slice: bool) -> Parsed<Pattern> {
        let mut dots = 0;
        if in_slice && let Some(at) = (1..4).find(|&ahead| self.peek(ahead) == Kind::At) {
            let is_binding =
                (0..at).all(|ahead| matches!(self.peek(ahead), Kind::Name | Kind::Ref | Kind::Mut));
            dots = if is_binding { at + 1 } else { 0 };
        }
        if self.peek(dots) == Kind::Dots && !self.at_bound(dots + 1) && !std::mem::replace(has_rest, true) {
            return self.pattern_or_rest();
        }
        self.pattern()
    }

    fn struct_pattern(&mut self, path: Path) -> Parsed<PatternKind> {
        let (mut fields, mut rest) = (Vec::new(), false);
        self.list(Kind::CloseBrace, |p| {
            if rest {
                return p.expected("`}` after `..`");
            }
            rest = p.eat(Kind::Dots);
            if !rest {
                fields.push_snugly(p.field_pattern()?);
            }
            Ok(())
        })?;
        Ok(PatternKind::Struct { path, fields, rest })
    }

    fn field_pattern(&mut self) -> Parsed<FieldPattern> {
        if self.peek(1) == Kind::Colon {
            let name = self.name("a field's name")?;
            self.bump();
            return Ok(FieldPattern { name, pattern: self.pattern()? });
        }
        let start = self.span();
        let kind = self.binding()?;
        let PatternKind::Name { name, inner: None, .. } = kind else {
            return self.fail(Diagnostic::error(1, self.since(start), "expected `field: pattern`"));
        };
        Ok(FieldPattern { name, pattern: Pattern { kind, span: self.since(start) } })
    }
}

fn is_rest(pattern: &Pattern) -> bool {
    match &pattern.kind {
        PatternKind::Name { inner: Some(inner), .. } => is_rest(inner),
        kind => matches!(kind, PatternKind::Rest),
    }
}
