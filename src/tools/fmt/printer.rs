//! The cursor over a file's tokens and comments, and the layouts that all syntax shares.
//!
//! The tree says what comes next and the cursor supplies its text, so nothing can be lost or reordered.
//! Only optional commas and empty statements are added or dropped.

use pretty::{Arena, DocAllocator, DocBuilder};

use super::INDENT;
use super::output::{Comment, Note};
use crate::front::Span;
use crate::front::syntax::ast::{File, Item};
use crate::front::syntax::lexer;
use crate::front::syntax::token::{Kind, Token};

pub type Doc<'a> = DocBuilder<'a, Arena<'a, Note<'a>>, Note<'a>>;

pub struct Printer<'a> {
    pub arena: &'a Arena<'a, Note<'a>>,
    pub inner_items: &'a [(Span, Item)],
    text: &'a str,
    tokens: Vec<Token>,
    at: usize,
    comments: &'a [Span],
    /// The end of the last token or comment taken.
    taken: usize,
}

/// How a list between brackets is laid out.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Always on one line.
    Tight,
    /// On one line, or an item a line.
    Open,
    /// On one line, or as many items a line as fit.
    Filled,
    /// As `Open`, with spaces inside the braces; one that the author opened up stays open.
    Braced,
}

impl<'a> Printer<'a> {
    pub fn new(arena: &'a Arena<'a, Note<'a>>, text: &'a str, tree: &'a File) -> Self {
        let tokens = lexer::lex(tree.id, text).tokens;
        Printer {
            arena,
            inner_items: &tree.inner_items,
            text,
            tokens,
            at: 0,
            comments: &tree.comments,
            taken: 0,
        }
    }

    pub fn peek(&self, ahead: usize) -> Token {
        self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.peek(0).kind == kind
    }

    pub fn nil(&self) -> Doc<'a> {
        self.arena.nil()
    }

    /// Keeps every group around it from going on one line.
    pub fn break_parents(&self) -> Doc<'a> {
        self.nil().flat_alt(self.arena.fail())
    }

    pub fn if_broken(&self, text: &'static str) -> Doc<'a> {
        self.arena.text(text).flat_alt(self.nil())
    }

    /// The next token, after the comments before it.
    pub fn token(&mut self) -> Doc<'a> {
        self.through(self.peek(0).end)
    }

    pub fn tokens(&mut self, count: usize) -> Doc<'a> {
        (0..count).fold(self.nil(), |doc, _| doc + self.token())
    }

    /// A token and a space.
    pub fn word(&mut self) -> Doc<'a> {
        self.token() + " "
    }

    pub fn word_if(&mut self, kind: Kind) -> Doc<'a> {
        if self.is(kind) { self.word() } else { self.nil() }
    }

    /// A token between spaces.
    pub fn infix(&mut self) -> Doc<'a> {
        self.arena.space() + self.word()
    }

    /// The text from the next token up to `end`, as it is.
    pub fn through(&mut self, end: u32) -> Doc<'a> {
        let comments = self.comments();
        let text = &self.text[self.peek(0).start as usize..end as usize];
        while self.peek(0).end <= end && !self.is(Kind::End) {
            self.at += 1;
        }
        // Half of a `&&` may remain.
        self.tokens[self.at].start = self.tokens[self.at].start.max(end);
        self.comments = &self.comments[self.comments.iter().take_while(|inner| inner.start < end).count()..];
        self.taken = end as usize;
        match text.contains('\n') {
            true => comments + self.note(Note::Verbatim(text)) + self.break_parents(),
            // The dot of `1.` must not join another.
            false
                if text.starts_with(|c: char| c.is_ascii_digit())
                    && text.ends_with('.')
                    && self.is_at_dot() =>
            {
                comments + text + " "
            }
            false => comments + text,
        }
    }

    fn is_at_dot(&self) -> bool {
        self.text[self.peek(0).start as usize..].starts_with('.')
    }

    pub fn ampersand(&mut self) -> Doc<'a> {
        self.through(self.peek(0).start + 1)
    }

    /// Drops a token, but not the comments before it.
    pub fn skip(&mut self, kind: Kind) -> bool {
        let found = self.is(kind);
        self.at += usize::from(found);
        found
    }

    fn note(&self, note: Note<'a>) -> Doc<'a> {
        self.nil().annotate(note)
    }

    pub fn has_comments(&self) -> bool {
        self.comments.first().is_some_and(|comment| comment.start < self.peek(0).start)
    }

    /// Whether a comment stands between the bracket at the cursor and the only item in it, or after that item.
    pub fn has_comments_around(&self, item: Span) -> bool {
        let after = self.tokens.partition_point(|token| token.start < item.end);
        let close = self.tokens[after + usize::from(self.tokens[after].kind == Kind::Comma)];
        let any_within = |start: u32, end: u32| {
            let first = self.comments.partition_point(|comment| comment.start < start);
            self.comments.get(first).is_some_and(|comment| comment.start < end)
        };
        any_within(self.peek(0).end, item.start) || any_within(item.end, close.start)
    }

    /// The comments before the next token.
    pub fn comments(&mut self) -> Doc<'a> {
        let mut doc = self.nil();
        while self.has_comments() {
            doc += self.comment();
        }
        doc
    }

    fn comment(&mut self) -> Doc<'a> {
        let span = self.comments[0].range();
        let (text, after) = (&self.text[span.clone()], &self.text[span.end..]);
        let starts_line = self.taken == 0 || self.text[self.taken..span.start].contains('\n');
        let ends_line =
            !text.starts_with("/*") || after.trim_start_matches([' ', '\t', '\r']).starts_with('\n');
        (self.taken, self.comments) = (span.end, &self.comments[1..]);
        let leads_token = !self.text[span.end..self.peek(0).start as usize].contains('\n');
        let note = self.note(Note::Comment(Comment { text, starts_line, ends_line, leads_token }));
        if starts_line || ends_line || text.contains('\n') { note + self.break_parents() } else { note }
    }

    fn blank_line(&self, until: u32) -> Doc<'a> {
        let mut lines = self.text[self.taken..until as usize].split_inclusive('\n').skip(1);
        match lines.any(|line| line.ends_with('\n') && line.trim().is_empty()) {
            true => self.note(Note::BlankLine) + self.break_parents(),
            false => self.nil(),
        }
    }

    /// Comments and the blank lines before them, but none at the top of a block; and whether this is still the top.
    fn spaced_comments(&mut self, mut at_top: bool) -> (Doc<'a>, bool) {
        let mut doc = self.nil();
        while self.has_comments() {
            let start = self.comments[0].start;
            if !at_top {
                doc += self.blank_line(start);
            }
            at_top &= self.taken > 0 && !self.text[self.taken..start as usize].contains('\n');
            doc += self.comment();
        }
        (doc, at_top)
    }

    /// The comments and blank lines before an entry of a block or a list.
    pub fn before_entry(&mut self, is_first: bool) -> Doc<'a> {
        match self.spaced_comments(is_first) {
            (comments, true) => comments,
            (comments, false) => comments + self.blank_line(self.peek(0).start),
        }
    }

    /// The comments after the last entry, which are indented as entries are.
    pub fn after_entries(&mut self, is_empty: bool) -> Doc<'a> {
        let ends_line =
            self.has_comments() && self.text[self.taken..self.peek(0).start as usize].contains('\n');
        (if ends_line { self.arena.hardline() } else { self.nil() }) + self.spaced_comments(is_empty).0
    }

    /// Whether the author ended the line after the bracket at the cursor.
    pub fn is_opened_up(&self) -> bool {
        self.peek(1).starts_line
    }

    /// The brackets at the cursor with `count` items between commas.
    pub fn list(
        &mut self,
        shape: Shape,
        count: usize,
        mut item: impl FnMut(&mut Self, usize) -> Doc<'a>,
    ) -> Doc<'a> {
        let stays_open = shape == Shape::Braced && count > 0 && self.is_opened_up();
        let open = self.token();
        let edge = match shape {
            _ if count == 0 => self.nil(),
            Shape::Tight => self.nil(),
            Shape::Braced => self.arena.line(),
            Shape::Open | Shape::Filled => self.arena.line_(),
        };
        let mut inside = if stays_open { self.break_parents() + edge.clone() } else { edge.clone() };
        for index in 0..count {
            let is_rest = self.is(Kind::Dots);
            inside += if stays_open || self.has_comments() {
                self.before_entry(index == 0)
            } else {
                self.comments()
            };
            inside += item(self, index);
            if index + 1 < count {
                inside += self.token();
                inside += match shape {
                    Shape::Tight => self.arena.space(),
                    Shape::Filled if !self.has_comments() => self.arena.softline(),
                    _ => self.arena.line(),
                };
            } else if shape != Shape::Tight && !is_rest {
                inside += self.if_broken(",");
            }
        }
        self.skip(Kind::Comma);
        let edge = match shape {
            Shape::Braced if self.has_comments() => self.arena.line(),
            Shape::Open | Shape::Filled if self.has_comments() => self.arena.line_(),
            _ => edge,
        };
        inside += self.after_entries(count == 0);
        open + (inside.nest(INDENT) + edge).group() + self.token()
    }

    /// As `list`, over a slice.
    pub fn each<T>(&mut self, shape: Shape, items: &[T], item: impl Fn(&mut Self, &T) -> Doc<'a>) -> Doc<'a> {
        self.list(shape, items.len(), |printer, index| item(printer, &items[index]))
    }

    /// The comma after an only item is not optional: it tells a tuple from parentheses, and types from an index.
    pub fn tuple<T>(
        &mut self,
        shape: Shape,
        items: &[T],
        item: impl Fn(&mut Self, &T) -> Doc<'a>,
    ) -> Doc<'a> {
        match items {
            [only] => self.token() + item(self, only) + self.tokens(1 + usize::from(self.is(Kind::Comma))),
            _ => self.each(shape, items, item),
        }
    }

    /// The tree has no node for parentheses around a type or a pattern. `is_extra` tells them from a tuple's.
    pub fn parenthesised(
        &mut self,
        is_extra: impl Fn(&Self) -> bool,
        inside: impl FnOnce(&mut Self) -> Doc<'a>,
    ) -> Doc<'a> {
        let (mut doc, mut depth) = (self.comments(), 0);
        while self.skip(Kind::BAR) || (self.is(Kind::OpenParen) && is_extra(self)) {
            if self.is(Kind::OpenParen) && is_extra(self) {
                doc += self.token();
                depth += 1;
            }
        }
        doc + self.comments() + inside(self) + self.tokens(depth)
    }
}
