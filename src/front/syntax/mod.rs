//! From text to a tree. Parsing always gives a tree, beside its errors, and knows nothing of what names mean.

pub mod ast;
mod braces;
pub mod lexer;
mod literal;
mod parser;
mod symbol;
pub mod token;

use lexer::Extent;

use super::diagnostic::Diagnostic;
use super::source::{FileId, Flaw, Sources, Span};

/// How deeply brackets, blocks and prefixes may nest (card §15).
pub const MAX_NESTING: u32 = 256;

/// Past this many errors a file is hardly kola, and the rest of it is not read.
const MAX_ERRORS: usize = 50;

/// Parses one file, and also reports a file that is too large or not UTF-8.
pub fn parse(sources: &Sources, file: FileId, diagnostics: &mut Vec<Diagnostic>) -> ast::File {
    let source = &sources[file];
    if let Some(flaw) = source.flaw {
        diagnostics.push(refusal(file, flaw));
        return ast::File { id: file, damaged: true, ..ast::File::default() };
    }
    let (tree, errors) = parser::file(file, &source.text, Extent::Whole);
    report(errors, diagnostics);
    tree
}

/// As `parse` for text that is known to be right, such as std's, but most functions are left unread.
pub fn parse_names(sources: &Sources, file: FileId, diagnostics: &mut Vec<Diagnostic>) -> ast::File {
    let (tree, errors) = parser::file(file, &sources[file].text, Extent::Names);
    report(errors, diagnostics);
    tree
}

/// The function that `parse_names` left unread, given the span of its item and the text of its file.
pub fn parse_function(text: &str, item: Span) -> Box<ast::Function> {
    parser::function(item, text)
        .unwrap_or_else(|| panic!("std is free of mistakes:\n{}", &text[item.range()]))
}

/// As `parse`, but it may leave out the bodies of functions, so that only a few are in memory at a time.
pub fn parse_outline(sources: &Sources, file: FileId, diagnostics: &mut Vec<Diagnostic>) -> ast::File {
    match parser::file(file, &sources[file].text, Extent::Outline) {
        (tree, errors) if errors.is_empty() && sources[file].flaw.is_none() => tree,
        _ => parse(sources, file, diagnostics),
    }
}

/// The body that `parse_outline` left out at this span, and whether it is damaged.
pub fn parse_body(sources: &Sources, body: Span, diagnostics: &mut Vec<Diagnostic>) -> (ast::Block, bool) {
    let (block, damaged, errors) = parser::block(body, &sources[body.file].text);
    report(errors, diagnostics);
    (block, damaged)
}

fn report(mut errors: Vec<Diagnostic>, diagnostics: &mut Vec<Diagnostic>) {
    errors.sort_by_key(|error| error.span.start);
    if errors.len() > MAX_ERRORS {
        errors.truncate(MAX_ERRORS);
        errors[MAX_ERRORS - 1].notes.push(format!("this file has more errors than the {MAX_ERRORS} shown"));
    }
    diagnostics.append(&mut errors);
}

fn refusal(file: FileId, flaw: Flaw) -> Diagnostic {
    let start = Span::new(file, 0, 0);
    match flaw {
        Flaw::TooLarge => {
            Diagnostic::error(15, start, "this file is larger than 64 MiB").help("split it into modules")
        }
        Flaw::Utf16 => Diagnostic::error(1, start, "this file is UTF-16, not UTF-8").help("save it as UTF-8"),
        Flaw::InvalidUtf8(at, byte) => {
            let replacement = Span::new(file, at, at + char::REPLACEMENT_CHARACTER.len_utf8() as u32);
            Diagnostic::error(1, replacement, "this file is not valid UTF-8")
                .here(format!("the byte 0x{byte:02x} is no character here"))
                .help("save it as UTF-8")
        }
    }
}

/// The Markdown of a doc comment, without the slashes.
pub fn doc_text(sources: &Sources, docs: ast::Docs) -> String {
    let lines = docs.map_or("", |span| sources.text(span)).lines();
    let lines = lines.filter_map(|line| line.trim_start().strip_prefix("///"));
    lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
