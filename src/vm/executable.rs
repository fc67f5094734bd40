//! A program made ready to run: its built-ins bound, and its native code as it comes.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;

use super::Cx;
use super::builtins::{self, BuiltinFn, Status};
use crate::bytecode::Program;
use crate::bytecode::ir::{Extern, ExternId};
use crate::bytecode::isa::Pc;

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
}

impl Executable {
    pub fn new(program: Program, _native: Native) -> Executable {
        let builtins = program.module.externs.values().map(bind).collect();
        Executable { image: Arc::new(Image { program, builtins }) }
    }

    pub fn program(&self) -> &Program {
        &self.image.program
    }

    pub(super) fn image(&self) -> Arc<Image> {
        self.image.clone()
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

type Code = std::convert::Infallible;

impl Cx {
    pub(super) fn native_call(&mut self, _: crate::bytecode::ir::FuncId) -> Option<Code> {
        self.countdown = 1;
        None
    }
    pub(super) fn native_resume(&mut self, _: Pc) -> Option<Code> {
        None
    }
    pub(super) fn native_loop(&mut self, _: impl FnOnce() -> Pc) -> Option<Code> {
        None
    }
    pub(super) unsafe fn resume_native(&mut self, code: Code, _: *mut u64) -> Status {
        match code {}
    }
    pub(super) unsafe fn call_native(
        &mut self,
        code: Code,
        _: crate::bytecode::ir::FuncId,
        _: *mut u64,
        _: [u64; 4],
    ) -> Status {
        match code {}
    }
}
