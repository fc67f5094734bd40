//! Balances the braces of a broken file, going by its indentation, so that the parser can trust them and
//! one missing brace does not swallow the rest of the file. A balanced file is never touched.

use super::token::{Kind, Token};
use crate::front::{Diagnostic, FileId, Span};

/// A brace that was added or dropped. The parser reports it unless it finds a better explanation.
pub struct Repair {
    pub offset: u32,
    pub error: Diagnostic,
}

/// The width of the blanks that start the line holding `offset`.
pub fn indentation(text: &str, offset: u32) -> usize {
    let bytes = text.as_bytes();
    let start = memchr::memrchr(b'\n', &bytes[..offset as usize]).map_or(0, |at| at + 1);
    let blanks = bytes[start..].iter().take_while(|c| matches!(c, b' ' | b'\t'));
    blanks.map(|&c| if c == b'\t' { 4 } else { 1 }).sum()
}

pub fn balance(file: FileId, text: &str, tokens: &mut Vec<Token>) -> Vec<Repair> {
    if imbalance(tokens) == (0, 0) {
        return Vec::new();
    }
    let starts_item = |token: &Token| {
        let word = &text[token.start as usize..token.end as usize];
        let is_keyword = token.kind.starts_item() || matches!(word, "test" | "resource");
        token.kind == Kind::End || (token.starts_line && is_keyword && indentation(text, token.start) == 0)
    };
    let mut mender = Mender { file, text, tokens: Vec::with_capacity(tokens.len()), repairs: Vec::new() };
    for item in tokens.chunk_by(|_, next| !starts_item(next)) {
        mender.mend(item);
    }
    *tokens = mender.tokens;
    mender.repairs
}

/// How many braces are never closed, and how many close nothing.
fn imbalance(tokens: &[Token]) -> (usize, usize) {
    tokens.iter().fold((0, 0), |(open, stray), token| match token.kind {
        Kind::OpenBrace => (open + 1, stray),
        Kind::CloseBrace if open > 0 => (open - 1, stray),
        Kind::CloseBrace => (0, stray + 1),
        _ => (open, stray),
    })
}

struct Mender<'a> {
    file: FileId,
    text: &'a str,
    tokens: Vec<Token>,
    repairs: Vec<Repair>,
}

impl Mender<'_> {
    fn mend(&mut self, item: &[Token]) {
        let (mut unclosed, mut stray) = imbalance(item);
        // Each open brace, with the indentation of its line.
        let mut open: Vec<(Token, usize)> = Vec::new();
        let mut indent = 0;
        for &token in item {
            let closes = token.kind == Kind::CloseBrace;
            if token.starts_line {
                indent = indentation(self.text, token.start);
                let outdented = |&mut (_, opened): &mut _| indent < opened || (indent == opened && !closes);
                while unclosed > 0
                    && let Some((opener, _)) = open.pop_if(outdented)
                {
                    unclosed -= 1;
                    self.close(opener);
                }
            }
            match open.last() {
                _ if token.kind == Kind::OpenBrace => open.push((token, indent)),
                _ if !closes => {}
                Some(&(_, opened)) if stray == 0 || indent <= opened => drop(open.pop()),
                _ => {
                    stray = stray.saturating_sub(1);
                    self.drop_stray(token);
                    continue;
                }
            }
            self.tokens.push(token);
        }
        while let Some((opener, _)) = open.pop() {
            self.close(opener);
        }
    }

    fn close(&mut self, opener: Token) {
        let end = self.tokens.last().map_or(0, |token| token.end);
        self.tokens.push(Token { kind: Kind::CloseBrace, starts_line: false, start: end, end });
        self.note(end, |file| {
            let gap = Span::new(file, end, end);
            Diagnostic::error(1, Span::new(file, opener.start, opener.end), "this `{` is never closed")
                .label(gap, "going by the indentation, a `}` belongs after this")
        });
    }

    fn drop_stray(&mut self, brace: Token) {
        self.note(brace.start, |file| {
            Diagnostic::error(1, Span::new(file, brace.start, brace.end), "this `}` closes nothing")
                .help("remove it, or add the `{` that it should close")
        });
    }

    fn note(&mut self, offset: u32, error: impl FnOnce(FileId) -> Diagnostic) {
        if self.repairs.len() <= super::MAX_ERRORS {
            self.repairs.push(Repair { offset, error: error(self.file) });
        }
    }
}
