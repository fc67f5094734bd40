//! Finds and parses the files that a program imports.

use std::io;

use rustc_hash::FxHashMap;

use super::collect::collect;
use super::items::ImportStart;
use super::*;
use crate::front::nesting::Nesting;
use crate::front::{Span, syntax};

/// Reads a project's files. An editor's loader answers from its open buffers first.
pub trait Loader {
    /// The key of the file, which need not exist, that the file `importer` means by `store/wal.kl`.
    /// A file has one key, however it is reached.
    fn key(&self, path: &str, _importer: &str) -> String {
        path.to_string()
    }

    /// The path, from its project's root, of the file that has this key.
    fn path<'a>(&self, key: &'a str) -> &'a str {
        key
    }

    fn load(&self, key: &str) -> io::Result<SourceText>;
}

pub struct SourceText {
    /// The path as messages should show it.
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A project held in memory, as pairs of a path and its text.
impl<const N: usize> Loader for [(&str, &str); N] {
    fn load(&self, path: &str) -> io::Result<SourceText> {
        let (name, text) = self.iter().find(|(name, _)| *name == path).ok_or(io::ErrorKind::NotFound)?;
        Ok(SourceText { name: name.to_string(), bytes: text.as_bytes().to_vec() })
    }
}

#[derive(rust_embed::Embed)]
#[folder = "std"]
struct Std;

/// The modules that generated code calls into, whether or not the program imports them.
const ALWAYS_LOADED: [&str; 9] =
    ["prelude", "raw", "fmt", "glue", "region", "start", "debug", "slice", "threads"];

/// The name of each std module that a program may import, such as `net`.
pub fn std_modules() -> Vec<String> {
    let names = Std::iter().filter_map(|path| path.strip_suffix(".kl").map(String::from));
    names.filter(|name| !is_internal(name) && name != "prelude").collect()
}

/// Whether only std may import the std module at a path such as `raw` or `net/tls`.
pub fn is_internal(name: &str) -> bool {
    name.contains('/') || ["raw", "glue", "start", "region", "fmt"].contains(&name)
}

struct Loading<'a> {
    items: &'a mut Items,
    loader: &'a dyn Loader,
    all_of_std: bool,
    sources: &'a mut Sources,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// By whether it is std's, and its key. `None` if there is no such file.
    by_key: FxHashMap<(bool, String), Option<ModuleId>>,
    /// The key of each module.
    keys: Vec<String>,
}

pub(super) fn load(
    items: &mut Items,
    roots: &[&str],
    loader: &dyn Loader,
    all_of_std: bool,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut loading = Loading {
        items,
        loader,
        all_of_std,
        sources,
        diagnostics,
        by_key: FxHashMap::default(),
        keys: Vec::new(),
    };
    for root in roots {
        loading.root(root);
    }
    for name in ALWAYS_LOADED {
        loading.std(name);
    }
    if all_of_std {
        for path in Std::iter() {
            loading.std(path.trim_end_matches(".kl"));
        }
    }
    loading.items.prelude = loading.std("prelude");
    let mut next = 0;
    while next < loading.items.modules.len() {
        loading.imports_of(ModuleId::new(next));
        next += 1;
    }
}

impl Loading<'_> {
    fn root(&mut self, key: &str) {
        let path = self.loader.path(key);
        match self.file(false, key.to_string(), path) {
            Ok(Some(module)) => self.items.roots.push(module),
            failed => {
                let why = failed.err().map_or("there is no such file".to_string(), |error| error.to_string());
                let span = Span::new(self.sources.add(path, ""), 0, 0);
                self.diagnostics.push(Diagnostic::error(1, span, format!("cannot read `{path}`: {why}")));
            }
        }
    }

    fn std(&mut self, name: &str) -> Option<ModuleId> {
        let path = format!("{name}.kl");
        self.file(true, path.clone(), &path).ok().flatten()
    }

    fn file(&mut self, is_std: bool, key: String, path: &str) -> io::Result<Option<ModuleId>> {
        let key = (is_std, key);
        if let Some(&known) = self.by_key.get(&key) {
            return Ok(known);
        }
        let file = if is_std {
            Std::get(path).map(|file| self.sources.add(format!("std/{path}"), file.data))
        } else {
            use io::ErrorKind::{NotADirectory, NotFound};
            match self.loader.load(&key.1) {
                Ok(text) => Some(self.sources.add(text.name, text.bytes)),
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => None,
                Err(error) => return Err(error),
            }
        };
        let module = file.map(|file| {
            let parse = if is_std && !self.all_of_std { syntax::parse_names } else { syntax::parse_outline };
            let ast = parse(self.sources, file, self.diagnostics);
            let id = ModuleId::new(self.items.modules.len());
            let name = path.strip_suffix(".kl").unwrap_or(path).replace('/', "::");
            if is_std {
                self.items.std_by_name.insert(Symbol::new(&name), id);
            }
            self.items.modules.push(Module {
                path: if is_std { format!("std::{name}") } else { name },
                file,
                is_std,
                damaged: ast.damaged,
                names: FxHashMap::default(),
                inner_names: FxHashMap::default(),
                blocks: Nesting::new(ast.inner_items.iter().map(|(block, _)| block.start..block.end)),
                imports: Vec::new(),
                named_prelude: Default::default(),
            });
            self.keys.push(key.1.clone());
            collect(self.items, id, ast, &self.sources[file].text, self.diagnostics);
            id
        });
        self.by_key.insert(key, module);
        Ok(module)
    }

    fn imports_of(&mut self, module: ModuleId) {
        for index in 0..self.items.module(module).imports.len() {
            let import = &self.items.module(module).imports[index].ast;
            let span = import.span;
            let path: Vec<&str> = import.path.iter().map(|name| name.name.as_str()).collect();
            self.items.modules[module.index()].imports[index].start = self.start_of(module, &path, span);
        }
        // A path such as `std::mem::swap` needs no import.
        if !self.items.module(module).is_std {
            let text = self.sources[self.items.module(module).file].text.clone();
            for at in memchr::memmem::find_iter(text.as_bytes(), "std::") {
                let rest = &text[at + "std::".len()..];
                self.std(rest.split(|c: char| !c.is_alphabetic()).next().unwrap_or(rest));
            }
        }
    }

    /// Loads the file that the longest start of `path` names.
    fn start_of(&mut self, importer: ModuleId, path: &[&str], span: Span) -> ImportStart {
        let is_std = path[0] == "std";
        if !is_std && self.items.module(importer).is_std {
            return ImportStart::Missing;
        }
        let skipped = usize::from(is_std);
        for len in (skipped + 1..=path.len()).rev() {
            // No std module has a capital, and the prelude alone would ask for dozens of such files.
            if is_std && path[len - 1].starts_with(char::is_uppercase) {
                continue;
            }
            let file = format!("{}.kl", path[skipped..len].join("/"));
            let key =
                if is_std { file.clone() } else { self.loader.key(&file, &self.keys[importer.index()]) };
            match self.file(is_std, key, &file) {
                Ok(Some(module)) => return ImportStart::Module(module, len),
                Ok(None) => {}
                Err(error) => {
                    self.diagnostics.push(Diagnostic::error(
                        1,
                        span,
                        format!("cannot read `{file}`: {error}"),
                    ));
                    return ImportStart::Failed;
                }
            }
        }
        ImportStart::Missing
    }
}

/// The std module, loaded or not, whose text declares this public name or passes it on.
pub(super) fn std_module_declaring(name: &str, namespace: Namespace) -> Option<String> {
    let keywords: &[&str] = match namespace {
        Namespace::Type => &["struct", "resource struct", "enum", "type"],
        Namespace::Value => &["fn", "const"],
    };
    let declares = |line: &str| {
        let after =
            |keyword| line.strip_prefix("pub ")?.strip_prefix(keyword)?.strip_prefix(' ')?.strip_prefix(name);
        let passed_on =
            line.strip_prefix("pub use ").and_then(|path| path.rsplit("::").next()).unwrap_or_default();
        keywords.iter().filter_map(after).any(|rest| rest.starts_with([' ', '[', '(', ':']))
            || passed_on.split(['{', '}', ',', ' ', ';']).any(|word| word == name)
    };
    let home = std_modules().into_iter().find(|module| {
        Std::get(&format!("{module}.kl"))
            .is_some_and(|file| String::from_utf8_lossy(&file.data).lines().any(declares))
    });
    home.map(|module| format!("std::{module}"))
}
