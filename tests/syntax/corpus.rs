//! The repository's own kola source, and ways to parse text.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kola::front::syntax::{self, ast};
use kola::front::{Diagnostic, FileId, Sources};

pub struct Parsed {
    pub sources: Sources,
    pub file: FileId,
    pub tree: ast::File,
    pub errors: Vec<Diagnostic>,
}

pub fn parse(source: impl AsRef<[u8]>) -> Parsed {
    let (mut sources, mut errors) = (Sources::default(), Vec::new());
    let file = sources.add("main.kl", source);
    let tree = syntax::parse(&sources, file, &mut errors);
    Parsed { sources, file, tree, errors }
}

impl Parsed {
    pub fn messages(&self) -> String {
        let text = |error| kola::front::diagnostic::render::text(&self.sources, error, false) + "\n";
        self.errors.iter().map(text).collect()
    }
}

/// Every `.kl` file under these folders of the repository, with its text.
pub fn files(folders: &[&str]) -> Vec<(PathBuf, String)> {
    let mut pending: Vec<_> =
        folders.iter().map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).collect();
    let mut found = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() && !path.ends_with("target") {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "kl")
            && let Ok(text) = std::fs::read_to_string(&path)
        {
            found.push((path, text.trim_start_matches('\u{feff}').into()));
        }
    }
    found.sort();
    found
}

/// All of the repository's files that have no syntax error.
pub fn valid_files() -> Vec<(PathBuf, String)> {
    let mut all = files(&["std", "examples", "benches", "tests"]);
    all.retain(|(_, text)| parse(text).errors.is_empty());
    assert!(all.len() > 200);
    all
}

/// Runs the binary, and gives its exit code, its output and its errors.
pub fn kola(folder: &Path, args: &[&str], input: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kola"));
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.args(args).current_dir(folder).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let done = child.wait_with_output().unwrap();
    (
        done.status.code().unwrap(),
        String::from_utf8(done.stdout).unwrap(),
        String::from_utf8(done.stderr).unwrap(),
    )
}
