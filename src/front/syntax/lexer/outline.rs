//! Passes over the parts of functions that an outline leaves for later.

use super::{Extent, IN_NAME, Kind, Lexer};

impl Lexer<'_> {
    /// Skips what `extent` leaves out, if that starts here, and says whether a signature is being read.
    #[inline]
    pub(super) fn skip_any_body(&mut self, in_signature: bool, extent: Extent) -> bool {
        let back = |count: usize| self.out.tokens.iter().nth_back(count).map(|token| token.kind);
        match back(0) {
            Some(Kind::Name) if back(1) == Some(Kind::Fn) && back(2) != Some(Kind::Extern) => {
                extent != Extent::Names || in_signature || !self.skip_as_one(self.at, Self::skip_function)
            }
            // A `!` opens a row, unless it is the result.
            Some(Kind::OpenBrace)
                if in_signature && (back(1) != Some(Kind::Bang) || back(2) == Some(Kind::Arrow)) =>
            {
                if self.holes.is_empty() && self.skip_as_one(self.at - 1, Self::skip_past_closing_brace) {
                    let brace = self.out.tokens.len() - 2;
                    self.out.tokens[brace + 1].starts_line = self.out.tokens[brace].starts_line;
                    self.out.tokens.remove(brace);
                }
                false
            }
            _ => in_signature,
        }
    }

    /// Makes one `Body` of all from `start` to where `skip` ends. If that gives up, nothing has been read.
    fn skip_as_one(&mut self, start: usize, skip: fn(&mut Self) -> bool) -> bool {
        let (tokens, comments, at) = (self.out.tokens.len(), self.out.comments.len(), self.at);
        let is_skipped = skip(self);
        self.out.tokens.truncate(tokens);
        self.out.comments.truncate(comments);
        self.starts_line = false;
        if is_skipped {
            self.push(Kind::Body, start);
        } else {
            self.at = at;
        }
        is_skipped
    }

    fn skip_function(&mut self) -> bool {
        while let Some(len) = memchr::memchr(b'{', self.rest()) {
            let before = &self.text[self.at..self.at + len];
            self.at += len + 1;
            if !self.skip_past_closing_brace() {
                break;
            } else if !before.ends_with('!') || before.ends_with("-> !") {
                return true;
            }
        }
        false
    }

    /// Lexes only what may hide a brace, and gives up at a word that may start an item.
    fn skip_past_closing_brace(&mut self) -> bool {
        let (bytes, mut at, mut depth) = (self.text.as_bytes(), self.at, 0);
        loop {
            let word = at;
            at += bytes[at..].iter().take_while(|&&byte| IN_NAME[usize::from(byte)]).count();
            match bytes.get(at) {
                None => return false,
                _ if at > word + 1
                    && at - word <= "struct".len()
                    && Kind::of_word(&bytes[word..at]).starts_item() =>
                {
                    return false;
                }
                Some(b'{') => depth += 1,
                Some(b'}') if depth == 0 => {
                    self.at = at + 1;
                    return true;
                }
                Some(b'}') => depth -= 1,
                Some(b'"' | b'\'' | b'/' | b'#') => {
                    // The word may be a literal's prefix, unless it is the end of a longer name.
                    self.at = if bytes[word - 1].is_ascii() { word } else { at };
                    let first = self.out.tokens.len();
                    while self.at <= at || (!self.holes.is_empty() && self.at < bytes.len()) {
                        self.step();
                    }
                    if !self.holes.is_empty()
                        || self.out.tokens.drain(first..).any(|it| it.kind.starts_item())
                    {
                        self.holes.clear();
                        return false;
                    }
                    at = self.at;
                    continue;
                }
                _ => {}
            }
            at += 1;
            at += bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
        }
    }
}
