//! A program made ready to run: its built-ins bound, and its native code as it comes.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;

use super::builtins::{self, BuiltinFn};
use super::native;
use crate::bytecode::Program;
use crate::bytecode::ir::{Extern, ExternId};

/// When functions are compiled to machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Native {
    /// Once they are hot, in the background
    #[default]
    Auto,
    /// Never
    Off,
    /// Before they first run
    Always,
}

/// Any number of runs may share one, at the same time or in turn, and so share its native code.
pub struct Executable {
    image: Arc<Image>,
}

pub(super) struct Image {
    pub program: Program,
    pub builtins: PrimaryMap<ExternId, BuiltinFn>,
    pub native: native::Tier,
}

impl Executable {
    pub fn new(program: Program, mode: Native) -> Executable {
        let builtins = program.module.externs.values().map(bind).collect();
        Executable { image: Arc::new(Image { native: native::Tier::new(&program, mode), program, builtins }) }
    }

    pub fn program(&self) -> &Program {
        &self.image.program
    }

    pub(super) fn image(&self) -> Arc<Image> {
        self.image.clone()
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        self.image.native.stop();
    }
}

fn bind(wanted: &Extern) -> BuiltinFn {
    let found = builtins::all().find(|builtin| builtin.name == wanted.name);
    let builtin = found.unwrap_or_else(|| panic!("std declares `{}`, which is no built-in", wanted.name));
    assert_eq!(
        builtin.shape,
        (wanted.params, wanted.results),
        "`{}` differs from its extern fn",
        wanted.name
    );
    builtin.call
}
