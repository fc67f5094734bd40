//! Where a value is found and where it is put: a variable, a nest's copy, the frame or a constant.

use cranelift_codegen::ir::types::{F32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_frontend::Variable;

use super::Translator;
use crate::bytecode::ir::{Constant, Kind, Value};
use crate::vm::native::arithmetic::{cast, type_of};
use crate::vm::native::compiler::PROVED;

impl Translator<'_, '_> {
    fn variable(&mut self, value: Value) -> Variable {
        *self.variables[value].get_or_insert_with(|| self.b.declare_var(type_of(self.function.kind(value))))
    }

    /// The variable that holds a value here, unless it is only in the frame.
    pub(super) fn holder(&mut self, value: Value) -> Option<Variable> {
        let copy = self.nest.and_then(|nest| self.copies.get(&(nest, value)).copied());
        copy.or_else(|| (!self.in_frame.contains(value)).then(|| self.variable(value)))
    }

    pub(super) fn get(&mut self, value: Value) -> clif::Value {
        match (self.function.constant_of(value), self.function.kind(value)) {
            (None, kind) => match self.holder(value) {
                Some(variable) => self.b.use_var(variable),
                // Loading it on entry would only move it to the native stack.
                None => self.b.ins().load(type_of(kind), PROVED, self.fp, self.layout.regs[value].offset()),
            },
            (Some(Constant::Bits(bits)), Kind::Int) => self.int(bits),
            (Some(Constant::Bits(bits)), Kind::F32) => self.b.ins().f32const(f32::from_bits(bits as u32)),
            (Some(Constant::Bits(bits)), Kind::F64) => self.b.ins().f64const(f64::from_bits(bits)),
            (Some(Constant::Slot(slot, at)), _) => {
                self.b.ins().iadd_imm_u(self.fp, i64::from(self.layout.slot_offset(slot, at)))
            }
            (Some(Constant::Data(data)), _) => self.int(self.image.program.data_address(data)),
            (Some(Constant::Func(function)), _) => self.int(function.as_u32().into()),
        }
    }

    pub(super) fn get_word(&mut self, value: Value) -> clif::Value {
        let value = self.get(value);
        cast(self.b, value, I64)
    }

    /// Takes a word for a float too.
    pub(super) fn set(&mut self, value: Value, to: clif::Value) {
        let to = cast(self.b, to, type_of(self.function.kind(value)));
        if self.nests.residents.contains(value) {
            return self.put(to, self.fp, self.layout.regs[value].offset());
        }
        let variable = self.variable(value);
        self.b.def_var(variable, to);
    }

    pub(super) fn load(&mut self, value: Value, base: clif::Value, offset: i32) {
        let loaded = self.b.ins().load(type_of(self.function.kind(value)), PROVED, base, offset);
        self.set(value, loaded);
    }

    pub(super) fn store(&mut self, value: Value, base: clif::Value, offset: i32) {
        let value = self.get(value);
        self.put(value, base, offset);
    }

    /// Fills a whole word.
    fn put(&mut self, value: clif::Value, base: clif::Value, offset: i32) {
        let word = if self.b.func.dfg.value_type(value) == F32 { cast(self.b, value, I64) } else { value };
        self.b.ins().store(PROVED, word, base, offset);
    }
}
