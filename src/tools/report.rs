//! What the compiler made of a program: `kola dis` and `kola report`.

use std::path::PathBuf;
use std::process::ExitCode;

use indexmap::IndexMap;

use super::error::Error;
use super::project::{self, Unit};
use super::{answer, compile};
use crate::bytecode::CheckReport;
use crate::bytecode::ir::{Fault, Origin};
use crate::bytecode::lower::Wanted;

/// Prints a program's bytecode
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kola dis main.kl")]
pub struct Dis {
    /// Also list the functions of std that it uses, and generated ones
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    compiler: compile::Flags,
    /// The file, or a folder with a main.kl [default: the project]
    file: Option<PathBuf>,
}

/// Prints what the optimiser could prove
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  kola report checks main.kl")]
pub enum Report {
    /// Lists, function by function, the run-time checks that remain and those proved needless
    #[command(after_help = "Example:\n  kola report checks main.kl")]
    Checks {
        /// The file, or a folder with a main.kl [default: the project]
        file: Option<PathBuf>,
    },
}

fn unit(file: Option<PathBuf>) -> Result<Unit, Error> {
    Unit::of(&project::main_file(file.as_deref())?)
}

pub fn dis(args: Dis) -> Result<ExitCode, Error> {
    let program = args.compiler.compile(&unit(args.file)?, Wanted::All)?;
    answer(&program.disassemble(|function| args.all || function.origin == Origin::User))
}

pub fn report(Report::Checks { file }: Report) -> Result<ExitCode, Error> {
    let program = compile::Flags::default().compile(&unit(file)?, Wanted::All)?;
    let checks = program.checks();
    let mut functions: IndexMap<&str, Vec<CheckReport>> = IndexMap::new();
    for &check in &checks {
        functions.entry(&program.function(check.function).name).or_default().push(check);
    }
    let tally = |checks: &[CheckReport]| {
        let removed = checks.iter().filter(|check| check.removed.is_some()).count();
        format!("{} remaining, {removed} removed", checks.len() - removed)
    };
    let mut text = String::new();
    for (name, checks) in functions {
        text += &format!("fn {name}: {}\n", tally(&checks));
        let places: Vec<String> = checks.iter().map(|check| program.sources().place(check.span)).collect();
        let width = places.iter().map(|place| place.chars().count()).max().unwrap_or(0);
        for (check, place) in checks.iter().zip(places) {
            let fate = check.removed.map_or("remains".to_owned(), |reason| format!("removed: {reason}"));
            text += &format!("  {place:width$}  {:<16}  {fate}\n", subject(check.fault));
        }
        text += "\n";
    }
    answer(&format!("{text}checks: {}\n", tally(&checks)))
}

fn subject(fault: Fault) -> &'static str {
    match fault {
        Fault::Overflow => "overflow",
        Fault::DivisionByZero => "division by zero",
        Fault::Shift => "shift count",
        Fault::Cast => "conversion",
        Fault::Index => "index bounds",
        Fault::SliceOrder => "slice order",
        Fault::SliceEnd => "slice bounds",
        Fault::CharBoundary => "char boundary",
        Fault::NoArm => "match arm",
    }
}
