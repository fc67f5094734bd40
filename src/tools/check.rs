//! `kola check`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use super::error::Error;
use super::project::{self, Unit};
use super::{compile, warn};
use crate::front::diagnostic::render;
use crate::front::{Diagnostic, Options, Sources};

/// Checks files against the card, without running them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kola check --deny-warnings main.kl")]
pub struct Args {
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Refuse every call that needs a scheduler or a heap
    #[arg(long)]
    freestanding: bool,
    /// How diagnostics are written to standard error
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Files or folders [default: the project]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// One object on each line
    Json,
}

impl Format {
    fn print(self, sources: &Sources, diagnostics: &[Diagnostic]) {
        match self {
            Format::Text => render::eprint(sources, diagnostics),
            Format::Json => diagnostics.iter().for_each(|one| warn(&(render::json(sources, one) + "\n"))),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let units = match Unit::group(&project::source_files(&args.paths)?) {
        Err(Error::Diagnostics(sources, diagnostics)) => {
            args.format.print(&sources, &diagnostics);
            return Ok(ExitCode::FAILURE);
        }
        units => units?,
    };
    if units.is_empty() {
        return Err("there are no `.kl` files to check".to_owned().into());
    }
    let mut failed = false;
    // Lone files may import the same module.
    let mut shown = HashSet::new();
    for (later, unit) in (0..units.len()).rev().zip(units) {
        let mut checked = compile::check(
            &unit.keys,
            &unit.project,
            Options { freestanding: args.freestanding, ..Options::default() },
        );
        let mut diagnostics = std::mem::take(&mut checked.diagnostics);
        failed |= diagnostics.iter().any(|one| one.is_error() || args.deny_warnings);
        diagnostics.retain(|one| shown.insert((checked.sources().place(one.span), one.message.clone())));
        args.format.print(checked.sources(), &diagnostics);
        if later == 0 {
            // The process is about to end, and freeing the tables takes a tenth as long as filling them.
            std::mem::forget(checked);
        }
    }
    Ok(ExitCode::from(u8::from(failed)))
}
