//! Writes a laid-out document, and fits the comments in.
//!
//! To the layout a comment has no width. It stays between the same two tokens, on its own line or not as it
//! was, which is why formatting twice changes nothing.

use pretty::{Render, RenderAnnotated};

use super::INDENT;

#[derive(Clone)]
pub enum Note<'a> {
    Comment(Comment<'a>),
    /// A literal of several lines, which must not be indented.
    Verbatim(&'a str),
    /// Makes the line break just before it a blank line.
    BlankLine,
}

#[derive(Clone, Copy)]
pub struct Comment<'a> {
    pub text: &'a str,
    pub starts_line: bool,
    pub ends_line: bool,
    /// The next token is on the same line, so the comment is about that.
    pub leads_token: bool,
}

#[derive(Default)]
pub struct Output {
    text: String,
    /// Line ends and spaces are held back until something follows them.
    newlines: usize,
    spaces: usize,
    /// That of the last line which the layout started.
    indent: usize,
    /// A comment has ended the line, whether or not the layout does.
    line_is_over: bool,
    /// Nothing but comments has been written since the layout last ended a line.
    at_line_start: bool,
    after_comment: bool,
}

impl Output {
    pub fn finish(mut self) -> String {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text
    }

    fn put(&mut self, text: &str) {
        if self.text.is_empty() {
            (self.newlines, self.spaces) = (0, 0);
        } else if self.newlines > 0 {
            self.indent = self.spaces;
        } else if self.line_is_over {
            self.newlines = 1;
            self.spaces = self.indent + if self.at_line_start { 0 } else { INDENT as usize };
        } else if self.after_comment && !text.starts_with([',', ';', ')', ']']) {
            self.spaces = 1;
        }
        self.text
            .extend(std::iter::repeat_n('\n', self.newlines).chain(std::iter::repeat_n(' ', self.spaces)));
        self.text.push_str(text);
        (self.newlines, self.spaces, self.line_is_over, self.after_comment) = (0, 0, false, false);
    }

    fn comment(&mut self, Comment { text, starts_line, ends_line, leads_token }: Comment) {
        if starts_line {
            self.line_is_over = true;
            self.put(text);
        } else if self.newlines > 0 && leads_token {
            self.put(text);
        } else {
            // It goes before any line end that is being held back.
            if !self.text.ends_with(['(', '[']) || !leads_token {
                self.text.push(' ');
            }
            self.text.push_str(text);
        }
        (self.line_is_over, self.after_comment) = (ends_line, true);
    }
}

impl Render for Output {
    type Error = !;

    fn write_str(&mut self, text: &str) -> Result<usize, !> {
        if text == "\n" {
            (self.newlines, self.spaces, self.at_line_start) = (self.newlines.max(1), 0, true);
            return Ok(1);
        }
        let word = text.trim_matches(' ');
        self.spaces += text.len() - text.trim_start_matches(' ').len();
        if !word.is_empty() {
            self.put(word);
            self.at_line_start = false;
            self.spaces = text.len() - text.trim_end_matches(' ').len();
        }
        Ok(text.len())
    }

    fn fail_doc(&self) -> ! {
        unreachable!("`fail` stands only where a group is measured")
    }
}

impl RenderAnnotated<'_, Note<'_>> for Output {
    fn push_annotation(&mut self, note: &Note) -> Result<(), !> {
        match *note {
            Note::Comment(comment) => self.comment(comment),
            Note::Verbatim(text) => {
                self.put(text);
                self.at_line_start = false;
            }
            Note::BlankLine if self.newlines > 0 => self.newlines = 2,
            Note::BlankLine if self.at_line_start || self.text.is_empty() => {
                (self.newlines, self.spaces) = (2, self.indent);
            }
            Note::BlankLine => {}
        }
        Ok(())
    }

    fn pop_annotation(&mut self) -> Result<(), !> {
        Ok(())
    }
}
