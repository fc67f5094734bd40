//! Cuts text into tokens and comments. Literals are only delimited here; `literal` reads their values.

mod outline;

use super::MAX_ERRORS;
use super::ast::BinaryOp;
use super::token::{Kind, Token};
use crate::front::{Diagnostic, FileId, Span};

pub struct Lexed {
    /// The last is `End`.
    pub tokens: Vec<Token>,
    pub comments: Vec<Span>,
    pub errors: Vec<Diagnostic>,
}

/// How much of a file is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// A function's body is one token, unless it may declare an item.
    Outline,
    /// All of a function after its name is one token. It trusts that its only braces are a row's and a body's.
    Names,
    /// From this offset on.
    From(u32),
}

pub fn lex(file: FileId, text: &str) -> Lexed {
    lex_extent(file, text, Extent::Whole)
}

pub fn lex_extent(file: FileId, text: &str, extent: Extent) -> Lexed {
    let at = if let Extent::From(start) = extent { start as usize } else { 0 };
    let bytes_a_token = if matches!(extent, Extent::Outline | Extent::Names) { 10 } else { 3 };
    let tokens = Vec::with_capacity((text.len() - at) / bytes_a_token + 8);
    let out = Lexed { tokens, comments: Vec::new(), errors: Vec::new() };
    let mut lexer = Lexer { file, text, at, starts_line: true, holes: Vec::new(), quiet_until: 0, out };
    let mut in_signature = false;
    if at == 0 && text.starts_with("#!") && !text.starts_with("#![") {
        lexer.line_comment();
    }
    while lexer.at < text.len() && lexer.out.errors.len() <= MAX_ERRORS {
        lexer.step();
        if matches!(extent, Extent::Outline | Extent::Names) {
            in_signature = lexer.skip_any_body(in_signature, extent);
        }
    }
    if let Some(hole) = lexer.holes.pop() {
        lexer.report_open_hole(&hole);
        lexer.push(Kind::Error, lexer.at);
    }
    lexer.starts_line = true;
    lexer.push(Kind::End, lexer.at);
    lexer.out
}

pub fn starts_name(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

/// Which bytes are characters of a name by themselves.
const IN_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 0x80 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

/// An f-string's hole that is being read.
struct Hole {
    string_start: usize,
    start: usize,
    /// How many are open inside it.
    braces: u32,
    other_brackets: u32,
}

struct Lexer<'a> {
    file: FileId,
    text: &'a str,
    at: usize,
    starts_line: bool,
    holes: Vec<Hole>,
    quiet_until: usize,
    out: Lexed,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn char(&self, ahead: usize) -> char {
        self.text[self.at + ahead..].chars().next().unwrap_or('\0')
    }

    fn line_end(&self, from: usize) -> usize {
        memchr::memchr(b'\n', &self.text.as_bytes()[from..]).map_or(self.text.len(), |n| from + n)
    }

    fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.file, start as u32, end as u32)
    }

    #[inline]
    fn push(&mut self, kind: Kind, start: usize) {
        let starts_line = std::mem::take(&mut self.starts_line);
        self.out.tokens.push(Token { kind, starts_line, start: start as u32, end: self.at as u32 });
    }

    fn take(&mut self, kind: Kind, len: usize) {
        self.at += len;
        self.push(kind, self.at - len);
    }

    fn report(&mut self, start: usize, end: usize, message: &str, help: &str) {
        // What follows a mistake on its line is likely to be misread.
        if self.out.errors.is_empty() || start > self.quiet_until {
            self.quiet_until = self.line_end(start).min(start + 200);
            self.out.errors.push(Diagnostic::error(1, self.span(start, end), message).help(help));
        }
    }

    #[inline(always)]
    fn step(&mut self) {
        self.at += self.rest().iter().take_while(|&&byte| byte == b' ').count();
        match self.byte(0) {
            b'\t' | b'\r' => self.at += 1,
            b'\n' => {
                self.at += 1;
                self.starts_line = true;
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word(),
            b'0'..=b'9' => self.number(),
            b'/' if self.byte(1) == b'/' => self.line_comment(),
            b'/' if self.byte(1) == b'*' => self.block_comment(),
            b'"' => self.text_literal(self.at),
            b'\'' => self.char_or_label(self.at),
            _ if !self.holes.is_empty() && self.hole_punctuation() => {}
            _ => match punctuation(self.rest()) {
                Some((kind, len)) => self.take(kind, len),
                None => self.other(),
            },
        }
    }

    fn line_comment(&mut self) {
        let start = self.at;
        self.at = self.line_end(start);
        // An editor shows the rest as code, so it must not pass for a comment.
        if let Some(at) = self.text[start..self.at].trim_end().find('\r') {
            let help = "save the file with LF or CRLF line ends";
            self.report(
                start + at,
                start + at,
                "a lone CR does not end a line, so this comment would go on",
                help,
            );
            self.push(Kind::Error, self.at);
        }
        self.out.comments.push(self.span(start, start + self.text[start..self.at].trim_end().len()));
    }

    fn block_comment(&mut self) {
        let start = self.at;
        let mut depth = 0;
        loop {
            match self.rest() {
                [b'/', b'*', ..] => (depth, self.at) = (depth + 1, self.at + 2),
                [b'*', b'/', ..] => (depth, self.at) = (depth - 1, self.at + 2),
                [byte, ..] => {
                    self.starts_line |= *byte == b'\n';
                    self.at += 1;
                }
                [] => {
                    self.report(start, start + 2, "this comment never ends", "close it with `*/`");
                    return self.push(Kind::Error, start);
                }
            }
            if depth == 0 {
                return self.out.comments.push(self.span(start, self.at));
            }
        }
    }

    #[inline]
    fn skip_name(&mut self) {
        loop {
            self.at += self.rest().iter().take_while(|&&byte| IN_NAME[usize::from(byte)]).count();
            if self.byte(0).is_ascii() || !unicode_ident::is_xid_continue(self.char(0)) {
                return;
            }
            self.at += self.char(0).len_utf8();
        }
    }

    fn word(&mut self) {
        let start = self.at;
        self.skip_name();
        let word = &self.text[start..self.at];
        match (word.as_bytes(), self.byte(0)) {
            (_, b' ' | b'(' | b')' | b',' | b'.' | b':' | b';') => {}
            // In `f"{b"` the quote ends the f-string.
            (_, b'"') if !self.holes.is_empty() && !self.quote_closes_on_this_line() => {}
            (b"f", b'"') => {
                self.at += 1;
                self.push(Kind::FormatOpen, start);
                return self.format_text(start);
            }
            (b"b", b'"') => return self.text_literal(start),
            (b"b", b'\'') => return self.char_or_label(start),
            (b"r" | b"br", b'"' | b'#') if self.raw_text(start) => return,
            (b"r", b'#') if starts_name(self.char(1)) => {
                self.at += 1;
                self.skip_name();
            }
            (b"as", b'%') => {
                self.at += 1;
                return self.push(Kind::AsWrapping, start);
            }
            _ => {}
        }
        self.push(Kind::of_word(word.as_bytes()), start);
    }

    fn number(&mut self) {
        let start = self.at;
        let skip_digits = |lexer: &mut Self| {
            while matches!(lexer.byte(0), b'0'..=b'9' | b'_') {
                lexer.at += 1;
            }
        };
        skip_digits(self);
        let is_tuple_field = self.out.tokens.last().is_some_and(|token| token.kind == Kind::Dot);
        if !is_tuple_field && self.byte(0) == b'.' && self.byte(1) != b'.' && !starts_name(self.char(1)) {
            self.at += 1;
            skip_digits(self);
        }
        if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.rest() {
            self.at += 2;
        }
        self.skip_name();
        self.push(Kind::Number, start);
    }

    fn char_or_label(&mut self, start: usize) {
        self.at += 1;
        let (inside, first) = (self.at, self.char(0));
        if first != '\\' && first != '\n' && self.byte(first.len_utf8()) == b'\'' {
            self.at += first.len_utf8() + 1;
            return self.push(Kind::Char, start);
        }
        if starts_name(first) && inside == start + 1 {
            self.skip_name();
            if self.byte(0) != b'\'' {
                return self.push(Kind::Label, start);
            }
        }
        loop {
            match self.rest() {
                [b'\\', b'\\' | b'\'', ..] => self.at += 2,
                [b'\'', ..] => {
                    self.at += 1;
                    return self.push(Kind::Char, start);
                }
                [] | [b'\n', ..] => break,
                _ => self.at += 1,
            }
        }
        self.report(start, inside, "this character literal never ends", "close it with `'`");
        self.push(Kind::Error, start);
    }

    /// The offset of the next quote that is not escaped.
    fn closing_quote(&self, mut from: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        loop {
            from += memchr::memchr2(b'"', b'\\', bytes.get(from..)?)?;
            if bytes[from] == b'"' {
                return Some(from);
            }
            from += 2;
        }
    }

    fn quote_closes_on_this_line(&self) -> bool {
        self.closing_quote(self.at + 1).is_some_and(|close| !self.text[self.at..close].contains('\n'))
    }

    /// A forgotten quote pairs with the one that opens the next literal, and turns the rest of the file
    /// inside out. That shows as a literal of several lines with something impossible right after it.
    fn is_runaway(&self, start: usize, close: usize) -> bool {
        let after = self.text.as_bytes().get(close + 1);
        let possible = after.is_none_or(|c| c.is_ascii_whitespace() || b".,;:)]}[?=!<>+&|/".contains(c));
        !possible && self.text[start..close].contains('\n')
    }

    fn report_open_text(&mut self, start: usize) {
        self.report(start, start + 1, "this text literal never ends", "close it with `\"`");
        self.push(Kind::Error, start);
    }

    fn text_literal(&mut self, start: usize) {
        if !self.holes.is_empty() && !self.quote_closes_on_this_line() {
            let hole = self.holes.pop().expect("checked above");
            self.report_open_hole(&hole);
            return self.take(Kind::Error, 1);
        }
        match self.closing_quote(self.at + 1) {
            Some(close) if !self.is_runaway(start, close) => {
                self.at = close + 1;
                self.push(Kind::Text, start);
            }
            _ => {
                self.at = self.line_end(start);
                self.report_open_text(start);
            }
        }
    }

    fn raw_text(&mut self, start: usize) -> bool {
        let hashes = self.rest().iter().take_while(|&&byte| byte == b'#').count();
        if self.byte(hashes) != b'"' {
            return false;
        }
        self.at += hashes + 1;
        let close = format!("\"{}", "#".repeat(hashes));
        match self.text[self.at..].find(&close) {
            Some(len) => {
                self.at += len + close.len();
                self.push(Kind::Text, start);
            }
            None => {
                self.report(start, self.at, "this raw text never ends", &format!("close it with `{close}`"));
                self.at = self.text.len();
                self.push(Kind::Error, start);
            }
        }
        true
    }

    /// Reads an f-string up to its next hole or its end.
    fn format_text(&mut self, string_start: usize) {
        let start = self.at;
        loop {
            match self.rest() {
                [b'\\', b'u', b'{', digits @ ..] => {
                    self.at += 3 + digits.iter().take_while(|c| c.is_ascii_hexdigit() || **c == b'_').count();
                    self.at += usize::from(self.byte(0) == b'}');
                }
                [b'\\', b'\\' | b'"' | b'{', ..] | [b'{', b'{', ..] | [b'}', b'}', ..] => self.at += 2,
                [b'"' | b'{', ..] | [] => break,
                _ => self.at += 1,
            }
        }
        if self.rest().is_empty() || (self.byte(0) == b'"' && self.is_runaway(start, self.at)) {
            self.at = self.line_end(start);
            self.report(string_start, string_start + 2, "this f-string never ends", "close it with `\"`");
            return self.push(Kind::Error, start);
        }
        if self.at > start {
            self.push(Kind::FormatText, start);
        }
        if self.byte(0) == b'{' {
            self.holes.push(Hole { string_start, start: self.at, braces: 0, other_brackets: 0 });
            self.take(Kind::HoleOpen, 1);
        } else {
            self.take(Kind::FormatClose, 1);
        }
    }

    fn report_open_hole(&mut self, hole: &Hole) {
        let help = "close it with `}`, or write `{{` for a brace";
        self.report(hole.start, hole.start + 1, "this hole of an f-string never ends", help);
    }

    /// Tracks the brackets in a hole, and takes the tokens that only a hole has.
    fn hole_punctuation(&mut self) -> bool {
        let rest = self.rest();
        let hole = self.holes.last_mut().expect("the caller is in a hole");
        match (rest, hole.braces) {
            ([b'(' | b'[', ..], _) => hole.other_brackets += 1,
            ([b')' | b']', ..], _) => hole.other_brackets = hole.other_brackets.saturating_sub(1),
            ([b'{', ..], _) => hole.braces += 1,
            ([b'}', ..], 1..) => hole.braces -= 1,
            ([b'}', ..], 0) => {
                let string_start = hole.string_start;
                self.holes.pop();
                self.take(Kind::HoleClose, 1);
                self.format_text(string_start);
                return true;
            }
            ([b':', b':', after, ..], _) if !b"<^>".contains(after) => {}
            ([b':', spec @ ..], 0) if hole.other_brackets == 0 => {
                let fill = usize::from(matches!(spec, [b'"', b'<' | b'^' | b'>', ..]));
                let len = spec[fill..].iter().take_while(|c| !b"}\"\n".contains(c)).count();
                self.take(Kind::HoleSpec, 1 + fill + len);
                return true;
            }
            ([b'\\', b'"', ..], _) => {
                let start = self.at;
                let line = &self.text[start + 2..self.line_end(start)];
                self.at += 2 + line.find("\\\"").map_or(0, |len| len + 2);
                let help = "write the literal as anywhere else: `f\"{find(\"key\")}\"`";
                self.report(start, start + 2, "quotes inside a hole are not escaped", help);
                self.push(Kind::Error, start);
                return true;
            }
            _ => {}
        }
        false
    }

    fn other(&mut self) {
        let (start, c) = (self.at, self.char(0));
        if start == self.text.len() {
            return;
        } else if starts_name(c) {
            return self.word();
        }
        self.at += c.len_utf8();
        if matches!(c, '\u{b}' | '\u{c}' | '\u{85}' | '\u{200e}' | '\u{200f}' | '\u{2028}' | '\u{2029}') {
            return;
        }
        let mut skip_to = |close: char| {
            let line = &self.text[self.at..self.line_end(self.at)];
            self.at += line.find(close).map_or(0, |len| len + close.len_utf8());
        };
        let help = match c {
            '`' => {
                skip_to('`');
                "raw text is written `r\"…\"` or `r#\"…\"#`"
            }
            '“' | '„' | '‘' => {
                skip_to(if c == '‘' { '’' } else { '”' });
                "this is a typographic quote; write a plain `\"` or `'`"
            }
            '~' => "bitwise not is written `!`",
            '−' | '–' | '—' => "this is not the ASCII minus sign, `-`",
            c if c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}') => "write a plain space",
            _ => "remove it, or put it inside a literal or a comment",
        };
        let message = match c {
            '`' => "unexpected backtick".into(),
            '!'..='~' => format!("unexpected character `{c}`"),
            c if c.is_control() || c.is_whitespace() => format!("unexpected character U+{:04X}", c as u32),
            c => format!("unexpected character `{c}` (U+{:04X})", c as u32),
        };
        self.report(start, start + c.len_utf8(), &message, help);
        self.push(Kind::Error, start);
    }
}

#[inline]
fn punctuation(text: &[u8]) -> Option<(Kind, usize)> {
    use BinaryOp::*;
    let operator = |op, len| match text.get(len) {
        Some(b'=') => (Kind::OpAssign(op), len + 1),
        _ => (Kind::Op(op), len),
    };
    Some(match text {
        [b'(', ..] => (Kind::OpenParen, 1),
        [b')', ..] => (Kind::CloseParen, 1),
        [b'[', ..] => (Kind::OpenBracket, 1),
        [b']', ..] => (Kind::CloseBracket, 1),
        [b'{', ..] => (Kind::OpenBrace, 1),
        [b'}', ..] => (Kind::CloseBrace, 1),
        [b',', ..] => (Kind::Comma, 1),
        [b';', ..] => (Kind::Semicolon, 1),
        [b':', b':', ..] => (Kind::Colons, 2),
        [b':', ..] => (Kind::Colon, 1),
        [b'.', b'.', b'=', ..] => (Kind::DotsEq, 3),
        [b'.', b'.', ..] => (Kind::Dots, 2),
        [b'.', ..] => (Kind::Dot, 1),
        [b'?', ..] => (Kind::Question, 1),
        [b'@', ..] => (Kind::At, 1),
        [b'#', ..] => (Kind::Hash, 1),
        [b'=', b'>', ..] => (Kind::FatArrow, 2),
        [b'=', b'=', ..] => (Kind::Op(Eq), 2),
        [b'=', ..] => (Kind::Assign, 1),
        [b'!', b'=', ..] => (Kind::Op(Ne), 2),
        [b'!', ..] => (Kind::Bang, 1),
        [b'<', b'<', ..] => operator(Shl, 2),
        [b'<', b'=', ..] => (Kind::Op(Le), 2),
        [b'<', ..] => (Kind::Op(Lt), 1),
        [b'>', b'>', ..] => operator(Shr, 2),
        [b'>', b'=', ..] => (Kind::Op(Ge), 2),
        [b'>', ..] => (Kind::Op(Gt), 1),
        [b'&', b'&', ..] => (Kind::Op(And), 2),
        [b'&', ..] => operator(BitAnd, 1),
        [b'|', b'|', ..] => (Kind::Op(Or), 2),
        [b'|', ..] => operator(BitOr, 1),
        [b'^', ..] => operator(BitXor, 1),
        [b'+', b'%', ..] => operator(WrappingAdd, 2),
        [b'+', ..] => operator(Add, 1),
        [b'-', b'>', ..] => (Kind::Arrow, 2),
        [b'-', b'%', ..] => operator(WrappingSub, 2),
        [b'-', ..] => operator(Sub, 1),
        [b'*', b'%', ..] => operator(WrappingMul, 2),
        [b'*', ..] => operator(Mul, 1),
        [b'/', ..] => operator(Div, 1),
        [b'%', ..] => operator(Rem, 1),
        _ => return None,
    })
}
