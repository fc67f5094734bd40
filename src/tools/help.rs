//! `kola help`: the card, a section of it, or a command's flags.

use std::process::ExitCode;

use clap::CommandFactory;

use super::error::Error;
use super::{Cli, answer};

const CARD: &str = include_str!("../../docs/spec-card.md");

/// Prints the definition of the language, a section of it, or a command's help
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kola help §11")]
pub struct Args {
    /// `spec-card`, a section such as `§11` or `11`, or a command
    topic: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let mut cli = Cli::command();
    cli.build();
    let Some(topic) = args.topic else { return answer(&cli.render_help().ansi().to_string()) };
    if topic == "spec-card" {
        return answer(CARD);
    }
    if let Some(command) = cli.find_subcommand_mut(&topic) {
        return answer(&command.render_long_help().ansi().to_string());
    }
    let heading = format!("{} ", topic.trim_start_matches('§'));
    let sections: Vec<&str> = CARD.split("\n## §").skip(1).collect();
    match sections.iter().find(|section| section.starts_with(&heading)) {
        Some(section) => answer(&format!("## §{}\n", section.trim_end())),
        None => {
            let known = format!("a command, `spec-card`, or a section from §1 to §{}", sections.len());
            Err(format!("there is no help on `{topic}`; name {known}").into())
        }
    }
}
