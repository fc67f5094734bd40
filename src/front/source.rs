//! Source files and places in them.

use std::ops::{Index, Range};
use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u32);

impl FileId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A range of bytes in one file's `text`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, start: u32, end: u32) -> Span {
        Span { file, start, end }
    }

    /// The smallest span that covers both.
    pub fn to(self, other: Span) -> Span {
        Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// The empty span just before this one.
    pub fn before(self) -> Span {
        Span { end: self.start, ..self }
    }

    /// The empty span just after this one.
    pub fn after(self) -> Span {
        Span { start: self.end, ..self }
    }

    /// The last byte, such as a block's closing brace.
    pub fn last(self) -> Span {
        Span { start: self.end.saturating_sub(1).max(self.start), ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Whether a cursor at `offset` is inside the span or at either end.
    pub fn touches(self, offset: u32) -> bool {
        self.start <= offset && offset <= self.end
    }
}

/// The largest file that the compiler takes (card §15). A loader need read only one byte more.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Why a file's bytes are not source text. The parser reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    TooLarge,
    Utf16,
    /// The offset of the first bad byte, and that byte.
    InvalidUtf8(u32, u8),
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The path as messages show it.
    pub name: String,
    /// Without its BOM. Line ends are as in the file.
    pub text: Arc<str>,
    pub flaw: Option<Flaw>,
    line_starts: OnceLock<Vec<u32>>,
}

/// A place as people count it: from 1, and the column in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineColumn {
    pub line: u32,
    pub column: u32,
}

impl SourceFile {
    fn new(name: String, bytes: &[u8]) -> SourceFile {
        let body = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let (text, flaw) = if bytes.len() > MAX_FILE_BYTES {
            ("".into(), Some(Flaw::TooLarge))
        } else if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = bytes {
            ("".into(), Some(Flaw::Utf16))
        } else {
            match str::from_utf8(body) {
                Ok(text) => (text.into(), None),
                Err(error) => {
                    let at = error.valid_up_to();
                    (String::from_utf8_lossy(body).into(), Some(Flaw::InvalidUtf8(at as u32, body[at])))
                }
            }
        };
        SourceFile { name, text, flaw, line_starts: OnceLock::new() }
    }

    /// The offset at which each line starts.
    pub fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let after_newlines = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at as u32 + 1);
            std::iter::once(0).chain(after_newlines).collect()
        })
    }

    /// The line that holds `offset`, counted from 0.
    pub fn line_index(&self, offset: u32) -> usize {
        self.line_starts().partition_point(|&start| start <= offset) - 1
    }

    /// The text of a line counted from 0, without its line end.
    pub fn line(&self, index: usize) -> &str {
        let rest = &self.text[self.line_starts()[index] as usize..];
        rest.lines().next().unwrap_or("")
    }

    pub fn line_column(&self, offset: u32) -> LineColumn {
        let line = self.line_index(offset);
        let before = self.line_starts()[line] as usize..self.text.floor_char_boundary(offset as usize);
        LineColumn { line: line as u32 + 1, column: self.text[before].chars().count() as u32 + 1 }
    }
}

/// Every file of one compilation. Cloning shares the texts.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Arc<SourceFile>>,
}

impl Sources {
    /// Takes a file's bytes as they are on disk.
    pub fn add(&mut self, name: impl Into<String>, bytes: impl AsRef<[u8]>) -> FileId {
        self.files.push(Arc::new(SourceFile::new(name.into(), bytes.as_ref())));
        FileId(self.files.len() as u32 - 1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &SourceFile)> {
        (0..).map(FileId).zip(self.files.iter().map(|file| &**file))
    }

    pub fn text(&self, span: Span) -> &str {
        &self[span.file].text[span.range()]
    }

    /// Where a span starts, as `name:line:column`.
    pub fn place(&self, span: Span) -> String {
        let file = &self[span.file];
        let LineColumn { line, column } = file.line_column(span.start);
        format!("{}:{line}:{column}", file.name)
    }
}

impl Index<FileId> for Sources {
    type Output = SourceFile;

    fn index(&self, file: FileId) -> &SourceFile {
        &self.files[file.index()]
    }
}
