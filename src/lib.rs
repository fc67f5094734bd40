//! kola, a language for concurrent services.
//!
//! Compile a [`Program`] once, and run it as often as you like, from any number of OS threads:
//!
//! ```
//! use kola::{Mode, Native, Program, Settings};
//!
//! let source = r#"
//!     fn main(sys: Sys) !{io, block, alloc(heap)} {
//!         sys.clock.sleep(60_000);
//!         sys.out.println(f"hello, {sys.env.args()[0]}");
//!     }
//! "#;
//! let program = Program::from_source(source, Native::Auto)?;
//! let outcome = program.run(Settings {
//!     mode: Mode::Simulated,
//!     args: vec!["world".to_owned()],
//!     capture: true,
//!     ..Settings::default()
//! });
//! assert_eq!(outcome.output, "hello, world\n");
//! assert_eq!(outcome.ending.code(), 0);
//! # Ok::<(), kola::Error>(())
//! ```
//!
//! What this page lists is the whole interface. The modules behind it are public for the project's
//! own tests, and may change.

#[doc(hidden)]
pub mod bytecode;
#[doc(hidden)]
pub mod front;
#[doc(hidden)]
pub mod sched;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod vm;
#[doc(hidden)]
pub mod world;

use std::path::Path;

#[doc(inline)]
pub use {
    tools::error::Error,
    vm::Native,
    vm::run::{Ending, Mode, Outcome, Settings, Stats},
    world::Decisions,
};

use bytecode::lower::Wanted;
use front::diagnostic::render;
use front::{Diagnostic, Loader};
use tools::compile::{self, Compiled};
use tools::project::{MAIN, Unit};

/// A checked and compiled program with a `main`. Its runs share their machine code and nothing else.
pub struct Program {
    executable: vm::Executable,
    warnings: Vec<Diagnostic>,
}

impl Program {
    /// Compiles a file and what it imports, as `kola run` does.
    pub fn from_file(path: impl AsRef<Path>, native: Native) -> Result<Program, Error> {
        let unit = Unit::of(path.as_ref())?;
        Program::new(&unit.keys, &unit.project, native)
    }

    /// Compiles one file's text, which may import only `std`. Messages call it `main.kl`.
    pub fn from_source(text: &str, native: Native) -> Result<Program, Error> {
        Program::new(&[MAIN.to_owned()], &[(MAIN, text)], native)
    }

    fn new(keys: &[String], loader: &dyn Loader, native: Native) -> Result<Program, Error> {
        let Compiled { program, warnings } = compile::program(keys, loader, Wanted::Main, true)?;
        Ok(Program { executable: vm::Executable::new(program, native), warnings })
    }

    /// The compiler's warnings, each as the command line would print it.
    pub fn warnings(&self) -> Vec<String> {
        let sources = self.executable.program().sources();
        self.warnings.iter().map(|warning| render::text(sources, warning, false)).collect()
    }

    /// Runs `main` to its end. A trap ends the run and not the process; its report is in the outcome.
    pub fn run(&self, settings: Settings) -> Outcome {
        let root = self.executable.program().main().expect("a program without a main is refused");
        compile::on_a_big_stack(|| vm::run::run(&self.executable, root, settings))
    }
}
