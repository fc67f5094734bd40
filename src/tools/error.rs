//! Why a command could not do its job.

use std::path::Path;
use std::{fmt, io};

use crate::front::diagnostic::render;
use crate::front::{Diagnostic, Sources};

/// Why a program could not be read or compiled. It displays as the command line would print it.
pub enum Error {
    /// One line, such as that a file is missing.
    Message(String),
    /// Mistakes in the program or in its `kola.toml`.
    Diagnostics(Sources, Vec<Diagnostic>),
}

impl Error {
    /// Such as "cannot read `main.kl`: no such file or directory".
    pub fn io(verb: &str, path: &Path, error: &io::Error) -> Error {
        let why = error.to_string().to_lowercase();
        let why = why.split(" (os error").next().unwrap_or_default();
        Error::Message(format!("cannot {verb} `{}`: {why}", path.display()))
    }

    /// Writes to standard error, in colour on a terminal.
    pub fn print(&self) {
        match self {
            Error::Message(_) => super::warn(&format!("{self}\n")),
            Error::Diagnostics(sources, diagnostics) => render::eprint(sources, diagnostics),
        }
    }
}

impl From<String> for Error {
    fn from(message: String) -> Error {
        Error::Message(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::Message(message) => write!(f, "error: {message}"),
            Error::Diagnostics(sources, diagnostics) => diagnostics
                .iter()
                .try_for_each(|diagnostic| writeln!(f, "{}", render::text(sources, diagnostic, false))),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
