//! From text to a tree. Parsing always gives a tree, beside its errors, and knows nothing of what names mean.

pub mod ast;
mod symbol;

use super::diagnostic::Diagnostic;
use super::source::{FileId, Sources};

/// How deeply brackets, blocks and prefixes may nest (card §15).
pub const MAX_NESTING: u32 = 256;

/// Parses one file, and also reports a file that is too large or not UTF-8.
pub fn parse(_sources: &Sources, file: FileId, _diagnostics: &mut Vec<Diagnostic>) -> ast::File {
    ast::File { id: file, ..ast::File::default() }
}

/// The Markdown of a doc comment, without the slashes.
pub fn doc_text(sources: &Sources, docs: ast::Docs) -> String {
    let lines = docs.map_or("", |span| sources.text(span)).lines();
    let lines = lines.filter_map(|line| line.trim_start().strip_prefix("///"));
    lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
