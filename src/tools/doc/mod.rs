//! `kola doc`: the reference for std and the current project, made from their doc comments.

mod html;
mod reference;
pub mod signature;
mod terminal;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use super::error::Error;
use super::project::{self, Project};
use crate::front::{Loader, SourceText, Sources, resolve};
pub use reference::Entry;
use reference::Listing;

/// Shows the signature and docs of a module or an item
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kola doc Vec.push\n  kola doc std::log\n  kola doc --html target/doc")]
pub struct Args {
    /// Such as `Vec`, `Vec.push`, `log::info` or `std::net` [default: list the modules]
    name: Option<String>,
    /// Write the whole reference, for std and the project, as web pages in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "name")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let modules = match project::current_root() {
        Ok(root) => project_and_std(root)?,
        Err(_) => std_reference(),
    };
    let text = match (args.html, args.name) {
        (Some(folder), _) => {
            html::write(&modules, &folder).map_err(|error| Error::io("write", &folder, &error))?;
            format!("wrote {}\n", folder.join("index.html").display())
        }
        (None, Some(name)) => terminal::look_up(&modules, &name)?,
        (None, None) => terminal::index(&modules),
    };
    super::answer(&text)
}

/// The public modules of std, each with its items and their members.
pub fn std_reference() -> Vec<Entry> {
    let mut sources = Sources::default();
    let items = resolve::resolve(&[], &[], true, &mut sources, &mut Vec::new());
    reference::modules(&items, &sources, |_| unreachable!("only std is loaded"))
}

/// Names each file by its key, which says where in which project it is.
struct Keyed<'a>(&'a Project);

impl Loader for Keyed<'_> {
    fn key(&self, path: &str, importer: &str) -> String {
        self.0.key(path, importer)
    }

    fn load(&self, key: &str) -> io::Result<SourceText> {
        Ok(SourceText { name: key.into(), ..self.0.load(key)? })
    }
}

/// Mistakes in the project are `kola check`'s business: whatever can be read is listed.
fn project_and_std(root: PathBuf) -> Result<Vec<Entry>, Error> {
    let project = Project::of(&root)?;
    let files = project::source_files(&[root])?;
    let keys = files.iter().map(|file| project.key_of(file)).collect::<Result<Vec<_>, _>>()?;
    let roots: Vec<&str> = keys.iter().map(String::as_str).collect();
    let mut sources = Sources::default();
    let items = resolve::resolve(&roots, &Keyed(&project), true, &mut sources, &mut Vec::new());
    Ok(reference::modules(&items, &sources, |file| {
        let own = project.path_of(&sources[file].name);
        match own.with_extension("").strip_prefix(project.root()) {
            Ok(path) => Listing { path: path.to_string_lossy().replace('/', "::"), with_private: true },
            Err(_) => {
                let module = items.modules.iter().find(|module| module.file == file);
                Listing {
                    path: module.map(|module| module.path.clone()).unwrap_or_default(),
                    with_private: false,
                }
            }
        }
    }))
}
