//! The commands of the `kola` binary.

mod bundle;
mod check;
pub mod compile;
pub mod doc;
pub mod error;
mod explore;
pub mod fmt;
mod help;
pub mod lsp;
mod new;
mod profile;
pub mod project;
mod report;
mod run;
mod test;
mod trace;
mod trial;
mod units;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use error::Error;

/// A language for concurrent services
#[derive(Parser)]
#[command(name = "kola", version, disable_help_subcommand = true)]
#[command(
    after_help = "Example:\n  kola new hello && cd hello && kola run\n\n`kola help spec-card` prints the whole language."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    New(new::Args),
    Run(run::Args),
    Test(test::Args),
    Check(check::Args),
    Build(bundle::Args),
    Fmt(fmt::Args),
    Doc(doc::Args),
    Lsp(lsp::Args),
    Dis(report::Dis),
    #[command(subcommand)]
    Report(report::Report),
    /// Prints a script that completes kola's commands in a shell
    #[command(
        after_help = "Example:\n  kola completions bash > ~/.local/share/bash-completion/completions/kola"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    Help(help::Args),
}

/// Does what the process's arguments ask or, in an executable that `kola build` wrote, runs its program.
pub fn main() -> ExitCode {
    compile::on_a_big_stack(|| {
        let done = match bundle::own() {
            Some(bundle) => bundle::run(&bundle),
            None => Cli::try_parse_from(run::mark_script_arguments(std::env::args_os().collect()))
                .map_or_else(|error| Ok(refuse(&error)), |cli| dispatch(cli.command)),
        };
        done.unwrap_or_else(|error| {
            error.print();
            ExitCode::FAILURE
        })
    })
}

fn dispatch(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::New(args) => new::run(args),
        Command::Run(args) => run::run(args),
        Command::Test(args) => test::run(args),
        Command::Check(args) => check::run(args),
        Command::Build(args) => bundle::build(args),
        Command::Fmt(args) => Ok(fmt::run(args)),
        Command::Doc(args) => doc::run(args),
        Command::Lsp(args) => lsp::run(args),
        Command::Dis(args) => report::dis(args),
        Command::Report(which) => report::report(which),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kola", &mut script);
            answer(&String::from_utf8_lossy(&script))
        }
        Command::Help(args) => help::run(args),
    }
}

/// Prints help as clap does, and a mistake as one line.
fn refuse(error: &clap::Error) -> ExitCode {
    if error.use_stderr() && error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let text = error.render().to_string();
        let said = text
            .split("\n\n")
            .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
        let lines = said.flat_map(str::lines).map(str::trim).filter(|line| !line.starts_with("tip: to pass"));
        warn(&format!("{}\n", lines.collect::<Vec<_>>().join(" ").replace(" tip: ", "; ")));
    } else {
        _ = error.print();
    }
    ExitCode::from(error.exit_code() as u8)
}

/// Whether a path is named as a user's own work is, so that no command may write its output there.
fn names_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "kl") || path.ends_with(project::MANIFEST)
}

/// Writes to standard output, dropping colours unless it is a terminal. A reader that has left is no error.
fn print(text: &str) -> Result<(), Error> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to", "stdout".as_ref(), &error))
        }
        _ => Ok(()),
    }
}

/// Ends a command whose whole result is `text`.
fn answer(text: &str) -> Result<ExitCode, Error> {
    print(text).map(|()| ExitCode::SUCCESS)
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
fn warn(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}
