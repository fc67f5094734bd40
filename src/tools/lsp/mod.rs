//! `kola lsp`: a language server on the compiler's own front end.
//!
//! It keeps only the text of the open files. A project is checked afresh after each change, once the
//! messages that are waiting have been read.

mod analysis;
mod complete;
mod hover;
mod outline;
mod position;
mod rename;
mod server;
mod workspace;

use std::process::ExitCode;

use super::error::Error;

/// Runs the language server on standard input and output, for an editor
#[derive(clap::Args)]
#[command(after_help = "Example, for Neovim:\n  vim.lsp.start({ name = 'kola', cmd = { 'kola', 'lsp' } })")]
pub struct Args {
    /// Changes nothing; some editors always pass it
    #[arg(long)]
    stdio: bool,
}

pub fn run(_: Args) -> Result<ExitCode, Error> {
    let (connection, threads) = lsp_server::Connection::stdio();
    server::serve(connection).and_then(|()| Ok(threads.join()?)).map_err(|error| error.to_string())?;
    Ok(ExitCode::SUCCESS)
}
