//! The way from files to a program, which every command and the library share.

use super::error::Error;
use super::project::Unit;
use crate::bytecode::ir::Module;
use crate::bytecode::lower::{Wanted, lower};
use crate::bytecode::{self, Program};
use crate::front::diagnostic::render;
use crate::front::{self, Checked, Diagnostic, FileId, Loader, Options, Span};
use crate::world::memory;

/// Enough for the 256 levels of nesting that card §15 allows, in an unoptimised build. Only what is used costs memory.
const STACK_BYTES: usize = 64 << 20;

pub fn on_a_big_stack<T>(work: impl FnOnce() -> T) -> T {
    // Under a limit on memory, what is not used counts too.
    let share = memory::limit().map_or(STACK_BYTES, |limit| limit / 16);
    let bytes = share.min(STACK_BYTES);
    stacker::maybe_grow(bytes / 2, bytes, work)
}

pub fn check(keys: &[String], loader: &dyn Loader, options: Options) -> Checked {
    front::check(&keys.iter().map(String::as_str).collect::<Vec<_>>(), loader, options)
}

pub struct Compiled {
    pub program: Program,
    pub warnings: Vec<Diagnostic>,
}

impl Compiled {
    /// Prints the warnings.
    pub fn warn(self) -> Program {
        render::eprint(self.program.sources(), &self.warnings);
        self.program
    }
}

pub fn program(
    keys: &[String],
    loader: &dyn Loader,
    wanted: Wanted,
    optimise: bool,
) -> Result<Compiled, Error> {
    on_a_big_stack(|| {
        let mut checked = check(keys, loader, Options::default());
        let refused = |checked: &Checked, errors| Err(Error::Diagnostics(checked.sources().clone(), errors));
        if checked.has_errors() {
            return refused(&checked, checked.diagnostics.clone());
        }
        if wanted == Wanted::Main && checked.main.is_none() {
            let missing =
                Diagnostic::error(1, Span::new(FileId(0), 0, 0), "there is no `main` to run in this file");
            return refused(
                &checked,
                vec![missing.help("write `fn main(sys: Sys) { … }`, or run tests with `kola test`")],
            );
        }
        let assemble = |mut module: Module| {
            if wanted == Wanted::All {
                module.keep_user_functions();
            }
            bytecode::assemble(module, optimise)
        };
        match lower(&checked, wanted).and_then(assemble) {
            Ok(program) => Ok(Compiled { program, warnings: std::mem::take(&mut checked.diagnostics) }),
            Err(limit) => refused(&checked, vec![*limit]),
        }
    })
}

// What every command that compiles takes.
#[derive(Default, clap::Args)]
pub struct Flags {
    /// Skip the optimiser, to see whether a fault is its doing
    #[arg(long, hide = true)]
    no_opt: bool,
}

impl Flags {
    /// Compiles, and prints the warnings.
    pub fn compile(&self, unit: &Unit, wanted: Wanted) -> Result<Program, Error> {
        program(&unit.keys, &unit.project, wanted, !self.no_opt).map(Compiled::warn)
    }
}
