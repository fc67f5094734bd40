//! `kola fmt`: one style, no options.

mod exprs;
mod items;
mod output;
mod printer;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::error::Error;
use super::project;
use crate::front::diagnostic::render;
use crate::front::syntax;
use crate::front::{Diagnostic, FileId, Sources};

const WIDTH: usize = 100;
const INDENT: isize = 4;

/// Lays out source files in the one standard style
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kola fmt --check src tests")]
pub struct Args {
    /// Change nothing; list the files that would change, and fail if there are any
    #[arg(long)]
    check: bool,
    /// Files or folders; `-` formats standard input to standard output [default: the project]
    paths: Vec<PathBuf>,
}

pub fn run(args: Args) -> ExitCode {
    let is_stdin = args.paths == [Path::new("-")];
    let files = if is_stdin { Ok(args.paths) } else { project::source_files(&args.paths) };
    let is_clean = |path: &PathBuf| {
        format_path(path, args.check)
            .inspect_err(|error| Error::io("format", path, error).print())
            .unwrap_or(false)
    };
    match files.inspect_err(Error::print).map(|files| files.iter().filter(|path| !is_clean(path)).count()) {
        Ok(0) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// Whether the file is now well formatted.
fn format_path(path: &Path, check: bool) -> io::Result<bool> {
    let is_stdin = path == Path::new("-");
    let mut old = Vec::new();
    let input: Box<dyn Read> =
        if is_stdin { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    input.take(crate::front::source::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut old)?;
    let mut sources = Sources::default();
    let file = sources.add(if is_stdin { "<stdin>".into() } else { path.to_string_lossy() }, &old);
    let mut new = match format(&sources, file) {
        Ok(text) => text,
        Err(errors) => {
            render::eprint(&sources, &errors);
            return Ok(false);
        }
    };
    if old.starts_with("\u{feff}".as_bytes()) {
        new.insert(0, '\u{feff}');
    }
    let differs = new.as_bytes() != old;
    if check && differs {
        // A reader that has gone away changes nothing about the answer.
        let _ = writeln!(io::stdout(), "{} is not formatted", sources[file].name);
    } else if is_stdin && !check {
        io::stdout().write_all(new.as_bytes())?;
    } else if differs {
        replace(path, &new)?;
    }
    Ok(!(check && differs))
}

/// Readers see the old file or the new one, never a part. A link stays a link.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let permissions = path.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().expect("a file is in a folder"))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_data()?;
    file.persist(&path)?;
    Ok(())
}

/// The file in the standard style, with the line ends that its first line has; or its syntax errors.
pub fn format(sources: &Sources, file: FileId) -> Result<String, Vec<Diagnostic>> {
    let mut errors = Vec::new();
    let tree = syntax::parse(sources, file, &mut errors);
    if !errors.is_empty() {
        return Err(errors);
    }
    let text = &*sources[file].text;
    let arena = pretty::Arena::new();
    let mut printer = printer::Printer::new(&arena, text, &tree);
    let mut output = output::Output::default();
    let Ok(()) = printer.items(&tree.items).render_raw(WIDTH, &mut output);
    let formatted = output.finish().replace("\r\n", "\n");
    let uses_crlf = text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
    Ok(if uses_crlf { formatted.replace('\n', "\r\n") } else { formatted })
}
