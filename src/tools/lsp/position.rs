//! Places as the protocol counts them: lines from 0, and columns in UTF-16 units.

use lsp_types::{Position, Range};

use crate::front::source::SourceFile;
use crate::front::{Sources, Span};

/// A position past the end of its line, or of the file, means that end.
pub fn offset(file: &SourceFile, position: Position) -> u32 {
    let Some(&start) = file.line_starts().get(position.line as usize) else { return file.text.len() as u32 };
    let mut units = 0;
    let before = file.line(position.line as usize).chars().take_while(|c| {
        units += c.len_utf16() as u32;
        units <= position.character
    });
    start + before.map(|c| c.len_utf8() as u32).sum::<u32>()
}

pub fn position(file: &SourceFile, offset: u32) -> Position {
    let line = file.line_index(offset);
    let before =
        &file.text[file.line_starts()[line] as usize..file.text.floor_char_boundary(offset as usize)];
    Position::new(line as u32, before.encode_utf16().count() as u32)
}

pub fn range(sources: &Sources, span: Span) -> Range {
    let file = &sources[span.file];
    Range::new(position(file, span.start), position(file, span.end))
}
