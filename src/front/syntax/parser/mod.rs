//! A recursive-descent parser: the cursor, errors and recovery. The grammar is in the submodules.
//!
//! A mistake whose meaning is clear is reported and read as what was meant. Any other gives `Err(Reported)`,
//! which travels up to the nearest statement, arm or item; that is skipped, and parsing goes on after it.

mod control;
mod expr;
mod habits;
mod item;
mod pattern;
mod stmt;
mod types;

use std::collections::VecDeque;

use icu_normalizer::ComposingNormalizerBorrowed;

use super::ast::{Block, Docs, File, Function, Ident, Item, Symbol};
use super::braces::{self, Repair};
use super::lexer::{self, Extent, Lexed};
use super::token::{Kind, Token};
use super::{MAX_ERRORS, MAX_NESTING};
use crate::front::{Diagnostic, FileId, Span, deep};

pub fn file(file: FileId, text: &str, extent: Extent) -> (File, Vec<Diagnostic>) {
    let (mut parser, mut errors) = Parser::new(file, text, extent);
    let items = parser.items(item::Home::File);
    parser.report_repairs(parser.errors.len());
    errors.append(&mut parser.errors);
    let Parser { inner_items, comments, damaged, .. } = parser;
    (File { id: file, items, inner_items, comments, damaged }, errors)
}

/// `None` if it has a mistake or declares an item.
pub fn function(span: Span, text: &str) -> Option<Box<Function>> {
    let (mut parser, errors) = Parser::new(span.file, &text[..span.end as usize], Extent::From(span.start));
    parser.eat(Kind::Pub);
    parser
        .function()
        .ok()
        .filter(|_| errors.is_empty() && parser.errors.is_empty() && parser.inner_items.is_empty())
}

/// Also tells whether the block is damaged.
pub fn block(span: Span, text: &str) -> (Block, bool, Vec<Diagnostic>) {
    let (mut parser, mut errors) =
        Parser::new(span.file, &text[..span.end as usize], Extent::From(span.start));
    let block = parser.block().unwrap_or(Block { stmts: Vec::new(), tail: None, span });
    let damaged = parser.failures > 0 || !parser.repairs.is_empty() || !parser.inner_items.is_empty();
    parser.at = parser.tokens.len() - 1;
    parser.report_repairs(0);
    errors.append(&mut parser.errors);
    (block, damaged, errors)
}

/// Proof that an error has been reported.
struct Reported;

type Parsed<T> = Result<T, Reported>;

/// Most of the tree's lists hold one or two items, and `push` would make room for four.
trait Snug<T> {
    fn push_snugly(&mut self, item: T);
}

impl<T> Snug<T> for Vec<T> {
    #[inline(always)]
    fn push_snugly(&mut self, item: T) {
        match self.len() {
            0 => *self = Vec::with_capacity(1),
            1 => self.reserve_exact(1),
            _ => {}
        }
        self.push(item);
    }
}

/// Editors differ in whether they compose accents, so names are compared in NFC, as Rust's are.
#[cold]
fn composed(name: &str) -> Symbol {
    Symbol::new(&ComposingNormalizerBorrowed::new_nfc().normalize(name))
}

struct Parser<'a> {
    file: FileId,
    text: &'a str,
    /// Its braces are balanced, and the cursor never passes its `End`.
    tokens: Vec<Token>,
    at: usize,
    comments: Vec<Span>,
    inner_items: Vec<(Span, Item)>,
    repairs: VecDeque<Repair>,
    depth: u32,
    /// False where a `{` after a path starts a block, as in the condition of an `if`.
    structs_allowed: bool,
    errors: Vec<Diagnostic>,
    /// Where the current item's errors start.
    item_errors: usize,
    /// How many times part of the text has been given up on.
    failures: usize,
    /// Nothing more is said about a statement once part of it has been given up on.
    muted: bool,
    damaged: bool,
}

impl<'a> Parser<'a> {
    /// Also gives the lexer's errors.
    fn new(file: FileId, text: &'a str, extent: Extent) -> (Self, Vec<Diagnostic>) {
        let Lexed { mut tokens, comments, errors } = lexer::lex_extent(file, text, extent);
        let repairs = braces::balance(file, text, &mut tokens).into();
        let parser = Parser {
            file,
            text,
            tokens,
            at: 0,
            comments,
            inner_items: Vec::new(),
            repairs,
            depth: 0,
            structs_allowed: true,
            errors: Vec::new(),
            item_errors: 0,
            failures: 0,
            muted: false,
            damaged: errors.len() > MAX_ERRORS,
        };
        (parser, errors)
    }

    fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    fn kind(&self) -> Kind {
        self.tokens[self.at].kind
    }

    fn peek(&self, ahead: usize) -> Kind {
        self.token(ahead).kind
    }

    fn is(&self, kind: Kind) -> bool {
        self.kind() == kind
    }

    #[inline]
    fn word(&self, ahead: usize) -> &'a str {
        let token = self.token(ahead);
        &self.text[token.start as usize..token.end as usize]
    }

    #[inline]
    fn is_word(&self, word: &str) -> bool {
        self.is(Kind::Name) && self.word(0) == word
    }

    /// Whether no space follows that token.
    fn is_joined(&self, ahead: usize) -> bool {
        self.token(ahead).end == self.token(ahead + 1).start
    }

    fn span(&self) -> Span {
        self.span_of(0)
    }

    fn span_of(&self, ahead: usize) -> Span {
        let token = self.token(ahead);
        Span::new(self.file, token.start, token.end)
    }

    /// The empty span after the last token taken.
    fn gap(&self) -> Span {
        let end = self.at.checked_sub(1).map_or(0, |last| self.tokens[last].end);
        Span::new(self.file, end, end)
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        Span { end: self.gap().end.max(start.start), ..start }
    }

    fn bump(&mut self) -> Span {
        let span = self.span();
        self.at += usize::from(!self.is(Kind::End));
        span
    }

    fn eat(&mut self, kind: Kind) -> bool {
        let found = self.is(kind);
        self.at += usize::from(found);
        found
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.is_word(word) && self.eat(Kind::Name)
    }

    /// Takes the first byte of a token such as `&&`, leaving the rest.
    fn split(&mut self, rest: Kind) {
        let token = &mut self.tokens[self.at];
        *token = Token { kind: rest, starts_line: false, start: token.start + 1, end: token.end };
    }

    fn eat_ampersand(&mut self) -> bool {
        if self.is(Kind::AMPERSANDS) {
            self.split(Kind::AMPERSAND);
            return true;
        }
        self.eat(Kind::AMPERSAND)
    }

    fn expect(&mut self, kind: Kind, what: &str) -> Parsed<()> {
        if self.eat(kind) { Ok(()) } else { self.expected(what) }
    }

    /// Takes a token that is known to be a name.
    fn ident(&mut self) -> Ident {
        let word = self.word(0);
        let word = word.strip_prefix("r#").unwrap_or(word);
        let name = if word.is_ascii() { Symbol::new(word) } else { composed(word) };
        Ident { name, span: self.bump() }
    }

    #[inline]
    fn name(&mut self, what: &str) -> Parsed<Ident> {
        if self.is(Kind::Name) { Ok(self.ident()) } else { self.not_a_name(what) }
    }

    #[cold]
    fn not_a_name(&mut self, what: &str) -> Parsed<Ident> {
        let word = self.word(0);
        if !matches!(Kind::of_word(word.as_bytes()), Kind::Name | Kind::Underscore)
            && !self.token(0).starts_line
        {
            let error =
                Diagnostic::error(1, self.span(), format!("expected {what}, found the keyword `{word}`"));
            return self.fail(error.help(format!("choose another name, or write this one as `r#{word}`")));
        }
        self.expected(what)
    }

    /// The `///` lines just before the cursor.
    fn docs(&self) -> Docs {
        let (from, to) = (self.gap().end, self.span().start);
        let before = &self.comments[..self.comments.partition_point(|comment| comment.start < to)];
        let is_doc = |comment: &&Span| {
            let text = &self.text[comment.range()];
            text.starts_with("///") && !text.starts_with("////")
        };
        before
            .iter()
            .rev()
            .take_while(|comment| comment.start >= from)
            .filter(is_doc)
            .copied()
            .reduce(Span::to)
    }

    /// Parses one level further in.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth > MAX_NESTING {
            return self.refuse_nesting();
        }
        self.depth += 1;
        let parsed = deep(|| parse(self));
        self.depth -= 1;
        parsed
    }

    fn refuse_nesting<T>(&mut self) -> Parsed<T> {
        let message = format!("this is nested more than {MAX_NESTING} levels deep");
        let help = "name the inner parts with `let`, or move them into functions";
        self.report_once(Diagnostic::error(15, self.span(), message).help(help));
        self.give_up()
    }

    fn with_structs<T>(&mut self, allowed: bool, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = std::mem::replace(&mut self.structs_allowed, allowed);
        let parsed = self.nested(parse);
        self.structs_allowed = outer;
        parsed
    }

    /// Items between commas, from the opening bracket at the cursor through `close`.
    fn list<T>(&mut self, close: Kind, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.with_structs(true, |p| {
            let open = p.bump();
            let mut items = Vec::new();
            while !p.eat(close) {
                items.push_snugly(item(p)?);
                if !p.is(close) && !p.eat(Kind::Comma) {
                    p.missing_comma(open, close)?;
                }
            }
            Ok(items)
        })
    }

    fn missing_comma(&mut self, open: Span, close: Kind) -> Parsed<()> {
        let indent = |offset| braces::indentation(self.text, offset);
        let list_goes_on = self.token(0).starts_line
            && !self.kind().closes()
            && !matches!(self.kind(), Kind::Error | Kind::End)
            && indent(self.span().start) > indent(open.start);
        if list_goes_on {
            self.report_missing(",");
            return Ok(());
        }
        if close == Kind::CloseBrace && self.is(Kind::Semicolon) {
            let span = self.bump();
            self.report_once(Diagnostic::error(1, span, "expected `,`, found `;`").fix(
                "Write `,`",
                span,
                ",",
            ));
            return Ok(());
        }
        let closer = match close {
            Kind::CloseParen => ")",
            Kind::CloseBracket => "]",
            _ => "}",
        };
        let error = self.expectation(&format!("`,` or `{closer}`"));
        self.fail_unless_lexical(error.label(open, "the list starts here"))
    }

    /// How far ahead the bracket that is `ahead` of the cursor is closed.
    fn closer(&self, ahead: usize) -> Option<usize> {
        let mut depth = 0usize;
        let length = self.tokens.get(self.at + ahead..)?.iter().position(|token| {
            depth += usize::from(token.kind.opens());
            depth = depth.saturating_sub(usize::from(token.kind.closes()));
            depth == 0
        })?;
        Some(ahead + length)
    }

    // Errors

    /// Marks the start of a statement, an arm or an item.
    fn begin(&mut self) {
        self.muted &= !self.token(0).starts_line && !self.at_item() && !self.is(Kind::Let);
    }

    fn report(&mut self, error: Diagnostic) {
        if self.muted || self.errors.last().is_some_and(|last| last.span.start == error.span.start) {
            return;
        }
        if self.errors.len() > MAX_ERRORS {
            self.damaged = true;
            self.at = self.tokens.len() - 1;
            return;
        }
        self.errors.push(error);
    }

    /// A habit shows many times in one item, and is still one mistake.
    fn report_once(&mut self, error: Diagnostic) {
        let earlier = &self.errors[self.item_errors..];
        if earlier.iter().all(|other| other.message != error.message) {
            self.report(error);
        }
    }

    fn report_missing(&mut self, mark: &str) {
        let gap = self.gap();
        let error =
            Diagnostic::error(1, gap, format!("expected `{mark}`")).here(format!("add `{mark}` here"));
        self.report(error.fix(format!("Add `{mark}`"), gap, mark));
    }

    fn give_up<T>(&mut self) -> Parsed<T> {
        self.failures += 1;
        self.muted = true;
        Err(Reported)
    }

    fn fail<T>(&mut self, error: Diagnostic) -> Parsed<T> {
        self.report(error);
        self.give_up()
    }

    fn fail_unless_lexical<T>(&mut self, error: Diagnostic) -> Parsed<T> {
        let near = self.tokens[self.at.saturating_sub(1)..].iter().take(64).enumerate();
        let mut near = near.take_while(|(index, token)| *index < 2 || !token.starts_line);
        let near_bad_token = near.any(|(_, token)| token.kind == Kind::Error);
        // A brace without a width was added by a repair, which has its own message.
        let at_repair = self.is(Kind::CloseBrace) && self.word(0).is_empty();
        if near_bad_token || at_repair { self.give_up() } else { self.fail(error) }
    }

    fn expectation(&self, what: &str) -> Diagnostic {
        let found = match self.kind() {
            Kind::End => "the end of the file".into(),
            Kind::Text | Kind::FormatOpen => "a text literal".into(),
            _ => format!("`{}`", self.word(0).chars().take(40).collect::<String>()),
        };
        let message = format!("expected {what}, found {found}");
        // What is missing at the end of a line is shown there, not at whatever comes next.
        let line_is_unfinished = self.at > 0
            && self.token(0).starts_line
            && !matches!(
                self.tokens[self.at - 1].kind,
                Kind::Semicolon | Kind::Comma | Kind::OpenBrace | Kind::CloseBrace
            );
        let span = if line_is_unfinished || self.is(Kind::End) { self.gap() } else { self.span() };
        Diagnostic::error(1, span, message)
    }

    fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let error = self.expectation(what);
        self.fail_unless_lexical(error)
    }

    /// Reports the first brace repaired before the cursor, unless an error since `first_error` explains it.
    fn report_repairs(&mut self, first_error: usize) {
        let limit = if self.is(Kind::End) { u32::MAX } else { self.span().start };
        let is_behind = |repair: &mut Repair| repair.offset < limit;
        while let Some(repair) = self.repairs.pop_front_if(is_behind) {
            let after_bad_token = |p: &Self| {
                let before = p.tokens.partition_point(|token| token.start <= repair.offset);
                let since_item = p.tokens[..before].iter().rev().take_while(|token| token.kind != Kind::Fn);
                since_item.into_iter().any(|token| token.kind == Kind::Error)
            };
            if self.errors.len() == first_error && !after_bad_token(self) {
                self.errors.push(repair.error);
            }
        }
    }

    /// Skips the rest of the statement, arm or item that starts at token `start`: up to the next line
    /// that is indented no further, or the brace that closes its block.
    fn recover(&mut self, start: usize) {
        let failed_at = self.at.max(start + 1);
        let indent = |token: Token| braces::indentation(self.text, token.start);
        let first = self.tokens[start];
        let own_indent = std::cell::LazyCell::new(|| indent(first));
        let (mut braces, mut brackets) = (0usize, 0usize);
        for at in start..self.tokens.len() {
            let token = self.tokens[at];
            let continues =
                token.kind.closes() || matches!(token.kind, Kind::Else | Kind::OpenBrace | Kind::Dot);
            let is_next =
                || at >= failed_at && token.starts_line && !continues && indent(token) <= *own_indent;
            if token.kind == Kind::End || (braces == 0 && (token.kind == Kind::CloseBrace || is_next())) {
                self.at = at;
                return;
            }
            match token.kind {
                Kind::OpenBrace => braces += 1,
                Kind::CloseBrace => braces -= 1,
                Kind::OpenParen | Kind::OpenBracket => brackets += 1,
                Kind::CloseParen | Kind::CloseBracket => brackets = brackets.saturating_sub(1),
                // Anything else on this line, or further in, may belong to the same mistake.
                Kind::Semicolon
                    if braces + brackets == 0
                        && at + 1 >= failed_at
                        && self.tokens[at + 1].kind == Kind::Let =>
                {
                    self.at = at + 1;
                    return;
                }
                _ => {}
            }
        }
    }
}
