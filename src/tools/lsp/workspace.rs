//! The open files, and which files are checked together.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use lsp_types::Uri;

use super::analysis::Analysis;
use crate::front::{self, Loader, Options, SourceText};
use crate::tools::error::Error;
use crate::tools::project::{self, MANIFEST, Project};

#[derive(Clone)]
pub struct Buffer {
    /// As the editor spells it.
    pub uri: Uri,
    pub text: String,
}

/// By real path, since that is how the project knows a file.
#[derive(Clone, Default)]
pub struct Buffers(pub HashMap<PathBuf, Buffer>);

/// A buffer that is no file yet is given a path of its own, where nothing else is found.
pub fn path_of(uri: &Uri) -> PathBuf {
    let Some(path) = url::Url::parse(uri.as_str()).ok().and_then(|url| url.to_file_path().ok()) else {
        return Path::new("/").join(uri.as_str().replace('/', "-"));
    };
    let real = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    real().unwrap_or(path)
}

/// Where std's files are written out when an editor is sent to one.
pub fn std_home() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache"))).unwrap_or_default();
    cache.canonicalize().unwrap_or(cache).join(concat!("kola-", env!("CARGO_PKG_VERSION")))
}

/// What stands for all the files that are checked with this one: its project's manifest, or else itself.
pub fn unit_of(file: &Path) -> PathBuf {
    let manifests = file.ancestors().skip(1).map(|folder| folder.join(MANIFEST));
    manifests.into_iter().find(|manifest| manifest.is_file()).unwrap_or_else(|| file.into())
}

impl Buffers {
    pub fn uri_of(&self, path: &Path) -> Option<Uri> {
        match self.0.get(path) {
            Some(buffer) => Some(buffer.uri.clone()),
            None => url::Url::from_file_path(path).ok()?.as_str().parse().ok(),
        }
    }

    /// Checks the unit that `file` belongs to.
    pub fn analyse(&self, file: &Path) -> Result<Analysis, Error> {
        let options = Options { for_editor: true, ..Options::default() };
        if file.starts_with(std_home()) {
            return Ok(Analysis::new(
                front::check(&[], &[], Options { all_of_std: true, ..options }),
                std_home(),
            ));
        }
        let project = Project::of(file)?;
        let unit = unit_of(file);
        let mut files = if unit == file {
            self.importers(file)
        } else {
            project::source_files(&[project.root().into()])?
        };
        if unit != file {
            files.extend(self.0.keys().cloned());
            files.retain(|other| unit_of(other) == unit);
        }
        files.push(file.into());
        files.sort();
        files.dedup();
        let keys = files.iter().map(|file| project.key_of(file)).collect::<Result<Vec<_>, _>>()?;
        let roots: Vec<&str> = keys.iter().map(String::as_str).collect();
        let checked = front::check(&roots, &Overlay { project: &project, buffers: self }, options);
        Ok(Analysis::new(checked, project.root().into()))
    }

    /// Outside a project, the files beside this one that seem to import it, so that a rename reaches them.
    fn importers(&self, file: &Path) -> Vec<PathBuf> {
        let import = format!("use {}", file.file_stem().unwrap_or_default().display());
        let imports = |path: &PathBuf| match self.0.get(path) {
            Some(buffer) => buffer.text.contains(&import),
            None => std::fs::read_to_string(path).is_ok_and(|text| text.contains(&import)),
        };
        let beside = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let sources =
            beside.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "kl"));
        sources.filter(imports).collect()
    }
}

/// Reads open files from their buffers, and names each file by its whole path.
struct Overlay<'a> {
    project: &'a Project,
    buffers: &'a Buffers,
}

impl Loader for Overlay<'_> {
    fn key(&self, path: &str, importer: &str) -> String {
        self.project.key(path, importer)
    }

    fn path<'k>(&self, key: &'k str) -> &'k str {
        self.project.path(key)
    }

    fn load(&self, key: &str) -> io::Result<SourceText> {
        let path = self.project.path_of(key);
        let bytes = match self.buffers.0.get(&path) {
            Some(buffer) => buffer.text.clone().into_bytes(),
            None => self.project.load(key)?.bytes,
        };
        Ok(SourceText { name: path.to_string_lossy().into(), bytes })
    }
}
