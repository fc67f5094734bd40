//! Diagnostics as people and programs read them (card §15).

use std::io::Write;

use annotate_snippets::{self as snippets, AnnotationKind, Group, Renderer, Snippet};
use serde_json::{Value, json};

use crate::front::source::LineColumn;
use crate::front::{Diagnostic, FileId, Level, Sources, Span};

/// Writes to stderr, in colour if that is a terminal and `NO_COLOR` is not set.
pub fn eprint(sources: &Sources, diagnostics: &[Diagnostic]) {
    let mut stderr = anstream::stderr().lock();
    let colour = stderr.current_choice() != anstream::ColorChoice::Never;
    for diagnostic in diagnostics {
        if stderr.write_all(format!("{}\n\n", text(sources, diagnostic, colour)).as_bytes()).is_err() {
            return;
        }
    }
}

/// Several lines, without a last newline.
pub fn text(sources: &Sources, diagnostic: &Diagnostic, colour: bool) -> String {
    let level = match diagnostic.level {
        Level::Error => snippets::Level::ERROR,
        Level::Warning => snippets::Level::WARNING,
    };
    let title = level.primary_title(&diagnostic.message).id(format!("card §{}", diagnostic.section));
    let mut files = vec![diagnostic.span.file];
    for label in &diagnostic.labels {
        if !files.contains(&label.span.file) {
            files.push(label.span.file);
        }
    }
    let report = Group::with_title(title)
        .elements(files.into_iter().map(|file| snippet(sources, diagnostic, file)))
        .elements(diagnostic.notes.iter().map(|note| snippets::Level::NOTE.message(note)))
        .elements(diagnostic.helps.iter().map(|help| snippets::Level::HELP.message(help)));
    if colour { Renderer::styled() } else { Renderer::plain() }.render(&[report])
}

fn snippet<'a>(
    sources: &'a Sources,
    diagnostic: &'a Diagnostic,
    file: FileId,
) -> Snippet<'a, snippets::Annotation<'a>> {
    let own = diagnostic.labels.iter().position(|label| label.span == diagnostic.span);
    let primary = (AnnotationKind::Primary, diagnostic.span, own.map(|at| &*diagnostic.labels[at].text));
    let others = diagnostic.labels.iter().enumerate().filter(|&(at, _)| Some(at) != own);
    let others = others.map(|(_, label)| (AnnotationKind::Context, label.span, Some(&*label.text)));
    let marks: Vec<_> = std::iter::once(primary).chain(others).filter(|mark| mark.1.file == file).collect();

    // The renderer reads all that it is given, so it gets only the lines from the first mark to the last.
    let source = &sources[file];
    let lines = || marks.iter().map(|mark| source.line_index(mark.1.start));
    let (first, last) = (lines().min().unwrap_or(0), lines().max().unwrap_or(0));
    let line_end = |line: usize| source.line_starts()[line] as usize + source.line(line).len();
    let base = source.line_starts()[first] as usize;

    let annotations = marks.iter().map(|&(kind, span, label)| {
        // Of a span of many lines, the first says where it is.
        let limit = line_end(source.line_index(span.start));
        let clip = |offset: u32| source.text.floor_char_boundary(limit.min(offset as usize)) - base;
        kind.span(clip(span.start)..clip(span.end)).label(label)
    });
    let lines = match &source.text[base..line_end(last)] {
        // An empty last line would not count as one.
        lines if source.line(last).is_empty() => format!("{lines} ").into(),
        lines => std::borrow::Cow::Borrowed(lines),
    };
    Snippet::source(lines).path(&source.name).line_start(first + 1).annotations(annotations)
}

/// One line. Lines and columns count from 1, columns in characters, and an end is exclusive.
pub fn json(sources: &Sources, diagnostic: &Diagnostic) -> String {
    let placed = |span: Span, mut value: Value| {
        let file = &sources[span.file];
        let (LineColumn { line, column }, end) = (file.line_column(span.start), file.line_column(span.end));
        value["file"] = json!(file.name);
        (value["line"], value["column"]) = (json!(line), json!(column));
        (value["end_line"], value["end_column"]) = (json!(end.line), json!(end.column));
        value
    };
    let labels = diagnostic.labels.iter().map(|label| placed(label.span, json!({ "message": label.text })));
    let fixes = diagnostic.fixes.iter();
    let fixes =
        fixes.map(|fix| placed(fix.span, json!({ "message": fix.title, "replacement": fix.replacement })));
    let fields = json!({
        "level": if diagnostic.is_error() { "error" } else { "warning" },
        "section": diagnostic.section,
        "message": diagnostic.message,
        "labels": labels.collect::<Value>(),
        "notes": diagnostic.notes,
        "helps": diagnostic.helps,
        "fixes": fixes.collect::<Value>(),
        "rendered": text(sources, diagnostic, false),
    });
    placed(diagnostic.span, fields).to_string()
}
