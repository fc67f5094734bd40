//! Projects on disk: the root of card §1, `kola.toml`, and the loader that the front end reads through.
//!
//! A file's key is the index of its package, a colon, and its path inside that package.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::error::Error;
use crate::front::source::{MAX_FILE_BYTES, SourceFile};
use crate::front::{Diagnostic, Loader, SourceText, Sources, Span};

pub const MANIFEST: &str = "kola.toml";
/// What a project runs and builds.
pub const MAIN: &str = "main.kl";
/// What `use NAME;` means, for a dependency.
const LIBRARY: &str = "lib.kl";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manifest {
    name: Option<String>,
    dependencies: BTreeMap<Spanned<String>, Dependency>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { path = \"../util\" }")]
struct Dependency {
    path: Spanned<PathBuf>,
}

struct Package {
    root: PathBuf,
    name: Option<String>,
    dependencies: BTreeMap<String, usize>,
}

impl Package {
    /// As `kola.toml` gives it, or else the folder's.
    fn name(&self) -> String {
        self.name
            .clone()
            .unwrap_or_else(|| self.root.file_name().unwrap_or_default().to_string_lossy().into_owned())
    }
}

/// A project and those it depends on. A folder of files without a `kola.toml` is one too.
pub struct Project {
    /// The project itself comes first.
    packages: Vec<Package>,
    current_dir: PathBuf,
}

impl Project {
    /// The project that a file or folder belongs to. A file need not exist, but its folder must.
    pub fn of(path: &Path) -> Result<Project, Error> {
        let folder = folder_of(path).map_err(|error| Error::io("read", path, &error))?;
        let current_dir = std::env::current_dir().unwrap_or_default();
        let mut project = Project { packages: Vec::new(), current_dir };
        match manifest_folder(&folder) {
            Some(root) => drop(project.add(root.to_owned())?),
            None => {
                project.packages.push(Package { root: folder, name: None, dependencies: BTreeMap::new() })
            }
        }
        Ok(project)
    }

    pub fn root(&self) -> &Path {
        &self.packages[0].root
    }

    pub fn name(&self) -> String {
        self.packages[0].name()
    }

    /// The key of a file of this project or of a dependency.
    pub fn key_of(&self, file: &Path) -> Result<String, Error> {
        let folder = folder_of(file).map_err(|error| Error::io("read", file, &error))?;
        let whole = folder.join(file.file_name().unwrap_or_default());
        let inside =
            self.packages.iter().enumerate().filter_map(|(index, package)| {
                Some((index, whole.strip_prefix(&package.root).ok()?.to_str()?))
            });
        match inside.min_by_key(|(_, path)| path.len()) {
            Some((index, path)) => Ok(format!("{index}:{path}")),
            None => Err(format!("`{}` has no UTF-8 path inside the project", file.display()).into()),
        }
    }

    pub fn path_of(&self, key: &str) -> PathBuf {
        let (package, path) = split_key(key);
        self.packages[package].root.join(path)
    }

    /// A file's name with nothing of this machine in it: its path in its project, after that of a dependency.
    pub fn portable_name(&self, key: &str) -> String {
        match split_key(key) {
            (0, path) => path.to_owned(),
            (package, path) => format!("{}/{path}", self.packages[package].name()),
        }
    }

    /// A path as messages show it.
    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.current_dir).unwrap_or(path).display().to_string()
    }

    /// Reads the manifest in `root`, and those it leads to. Cycles are as harmless as among modules.
    fn add(&mut self, root: PathBuf) -> Result<usize, Error> {
        if let Some(known) = self.packages.iter().position(|package| package.root == root) {
            return Ok(known);
        }
        let path = root.join(MANIFEST);
        let mut sources = Sources::default();
        let file =
            sources.add(self.shown(&path), read(&path).map_err(|error| Error::io("read", &path, &error))?);
        let mistake = |at: Range<usize>, message: String| {
            let span = Span::new(file, at.start as u32, at.end as u32);
            Error::Diagnostics(sources.clone(), vec![Diagnostic::error(1, span, message)])
        };
        if sources[file].flaw.is_some() {
            return Err(format!("`{}` must be UTF-8 text of at most 64 MiB", sources[file].name).into());
        }
        let text = &sources[file].text;
        let manifest: Manifest = toml::from_str(text).map_err(|error| {
            let at = error.span().unwrap_or_default();
            match odd_space(&sources[file], at.start) {
                Some((at, space)) => mistake(
                    at..at + space.len_utf8(),
                    format!("U+{:04X} is not a space to TOML; write a plain one", space as u32),
                ),
                None => mistake(at, error.message().replace('\n', ": ")),
            }
        })?;

        let index = self.packages.len();
        self.packages.push(Package {
            root: root.clone(),
            name: manifest.name,
            dependencies: BTreeMap::new(),
        });
        for (name, Dependency { path }) in manifest.dependencies {
            let (at, name) = (name.span(), name.into_inner());
            if !is_module_name(&name) || name == "std" {
                return Err(mistake(
                    at,
                    format!("`{name}` cannot follow `use`, so it cannot name a dependency"),
                ));
            }
            if root.join(format!("{name}.kl")).exists() {
                return Err(mistake(
                    at,
                    format!("the dependency `{name}` would hide the module `{name}.kl`"),
                ));
            }
            let folder =
                root.join(path.get_ref()).canonicalize().ok().filter(|at| at.join(MANIFEST).is_file());
            let Some(folder) = folder else {
                return Err(mistake(
                    path.span(),
                    format!("there is no {MANIFEST} in `{}`", path.get_ref().display()),
                ));
            };
            let dependency = self.add(folder)?;
            self.packages[index].dependencies.insert(name, dependency);
        }
        Ok(index)
    }
}

impl Loader for Project {
    fn key(&self, path: &str, importer: &str) -> String {
        let (package, _) = split_key(importer);
        let (first, rest) = path.split_once('/').unwrap_or((path.trim_end_matches(".kl"), LIBRARY));
        match self.packages[package].dependencies.get(first) {
            Some(dependency) => format!("{dependency}:{rest}"),
            None => format!("{package}:{path}"),
        }
    }

    fn path<'a>(&self, key: &'a str) -> &'a str {
        split_key(key).1
    }

    fn load(&self, key: &str) -> io::Result<SourceText> {
        let path = self.path_of(key);
        Ok(SourceText { bytes: read(&path)?, name: self.shown(&path) })
    }
}

/// The package, and the path inside it.
pub fn split_key(key: &str) -> (usize, &str) {
    let parts = key.split_once(':').and_then(|(package, path)| Some((package.parse().ok()?, path)));
    parts.expect("keys come from this loader")
}

/// A character on the line of `offset` that only looks like a space, as text pasted from a web page may have.
fn odd_space(file: &SourceFile, offset: usize) -> Option<(usize, char)> {
    let line = file.line_index(offset as u32);
    let is_odd = |c: char| !c.is_ascii() && c.is_whitespace() || c == '\u{200b}';
    let (at, space) = file.line(line).char_indices().find(|&(_, c)| is_odd(c))?;
    Some((file.line_starts()[line] as usize + at, space))
}

fn is_module_name(name: &str) -> bool {
    name.starts_with(|c| unicode_ident::is_xid_start(c) || c == '_')
        && name.chars().all(unicode_ident::is_xid_continue)
}

/// Stops just past the limit, which is enough for the front end to refuse the file.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(32 << 10);
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn folder_of(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    path.parent().filter(|_| !path.is_dir()).unwrap_or(&path).canonicalize()
}

fn manifest_folder(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(MANIFEST).is_file())
}

/// The root of the project around the current folder, for a command that was given no path.
pub fn current_root() -> Result<PathBuf, Error> {
    let here = std::env::current_dir().map_err(|error| Error::io("read", ".".as_ref(), &error))?;
    match manifest_folder(&here) {
        Some(root) if root == here => Ok(".".into()),
        Some(root) => Ok(root.to_owned()),
        None => {
            Err(format!("no file was named, and there is no {MANIFEST} here or in a folder above").into())
        }
    }
}

/// The file to run: the one named, or the `main.kl` of the named folder or the current project.
pub fn main_file(path: Option<&Path>) -> Result<PathBuf, Error> {
    let path = path.map_or_else(current_root, |path| Ok(path.to_owned()))?;
    Ok(if path.is_dir() { path.join(MAIN) } else { path })
}

/// The named files and the `.kl` files under the named folders; with no paths, those of the current project.
pub fn source_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    if paths.is_empty() {
        return source_files(&[current_root()?]);
    }
    let mut files = Vec::new();
    for path in paths {
        if path.metadata().map_err(|error| Error::io("read", path, &error))?.is_dir() {
            walk(path, &mut files).map_err(|error| Error::io("list", path, &error))?;
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

/// In order of name. Hidden entries are passed over, and links to folders, which may loop, are not followed.
fn walk(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            walk(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "kl") {
            files.push(path.strip_prefix(".").unwrap_or(&path).to_owned());
        }
    }
    Ok(())
}

/// Files that are checked together: some of one project's, or a lone file outside any.
pub struct Unit {
    pub project: Project,
    pub keys: Vec<String>,
}

impl Unit {
    pub fn of(file: &Path) -> Result<Unit, Error> {
        file.metadata().map_err(|error| Error::io("read", file, &error))?;
        let project = Project::of(file)?;
        Ok(Unit { keys: vec![project.key_of(file)?], project })
    }

    pub fn group(files: &[PathBuf]) -> Result<Vec<Unit>, Error> {
        let mut units: Vec<Unit> = Vec::new();
        for file in files {
            let folder = folder_of(file).map_err(|error| Error::io("read", file, &error))?;
            let root = manifest_folder(&folder);
            match units.iter_mut().find(|unit| Some(unit.project.root()) == root) {
                Some(unit) => unit.keys.push(unit.project.key_of(file)?),
                None => units.push(Unit::of(file)?),
            }
        }
        Ok(units)
    }
}
