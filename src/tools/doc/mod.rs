//! `kola doc`: the reference for std and the current project, made from their doc comments.

mod html;
mod reference;
pub mod signature;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;

use super::error::Error;
use super::project::{self, Project};
use crate::front::{Sources, resolve};
pub use reference::Entry;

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
    reference::modules(&items, &sources)
}

/// Mistakes in the project are `kola check`'s business: whatever can be read is listed.
fn project_and_std(root: PathBuf) -> Result<Vec<Entry>, Error> {
    let project = Project::of(&root)?;
    let files = project::source_files(&[root])?;
    let keys = files.iter().map(|file| project.key_of(file)).collect::<Result<Vec<_>, _>>()?;
    let roots: Vec<&str> = keys.iter().map(String::as_str).collect();
    let mut sources = Sources::default();
    let items = resolve::resolve(&roots, &project, true, &mut sources, &mut Vec::new());
    Ok(reference::modules(&items, &sources))
}
