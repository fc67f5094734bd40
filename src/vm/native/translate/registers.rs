//! Keeps calls from costing the common path its registers. `nests` gives the reason.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder, StackSlotData, StackSlotKind};

use super::{Step, Translator};
use crate::vm::native::arithmetic::{cast, type_of};
use crate::vm::native::nests::Nest;

impl Translator<'_, '_> {
    /// Copies that get registers of their own. Cranelift would see through a plain copy, or move
    /// it, but not one that goes through the pinned register.
    pub(super) fn detach(&mut self, values: &[clif::Value]) -> Vec<clif::Value> {
        let cx = self.cx();
        let copy = |&value: &clif::Value| {
            let (ty, word) = (self.b.func.dfg.value_type(value), cast(self.b, value, I64));
            self.b.ins().set_pinned_reg(word);
            let word = self.b.ins().get_pinned_reg(I64);
            cast(self.b, word, ty)
        };
        let copies = values.iter().map(copy).collect();
        self.b.ins().set_pinned_reg(cx);
        copies
    }

    /// Gives a nest its copies.
    pub(super) fn enter_nest(&mut self, nest: Nest) {
        for value in self.nests.inputs[&nest].clone() {
            let mut copy = self.get(value);
            if !self.in_frame.contains(value) {
                copy = self.detach(&[copy])[0];
            }
            let ty = type_of(self.function.kind(value));
            let variable = *self.copies.entry((nest, value)).or_insert_with(|| self.b.declare_var(ty));
            self.b.def_var(variable, copy);
        }
    }

    /// Has `call` write a call. In a nest, the values that outlive it wait on the stack meanwhile.
    pub(super) fn calling<T>(
        &mut self,
        step: &Step,
        args: &[clif::Value],
        call: impl FnOnce(&mut Self, &[clif::Value]) -> T,
    ) -> T {
        let args = if self.is_rare { self.detach(args) } else { args.to_vec() };
        if self.nest.is_none() {
            return call(self, &args);
        }
        let function = self.function;
        let held = step.inst.held().filter(|&value| function.constant_of(value).is_none());
        let outliving = step.live.iter().copied().chain(held);
        let waiting: Vec<_> =
            outliving.filter_map(|value| Some((self.holder(value)?, function.kind(value)))).collect();
        while self.aside.len() < waiting.len() {
            self.aside.push(self.b.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                8,
                3,
            )));
        }
        for (&(variable, _), &slot) in waiting.iter().zip(&self.aside) {
            let value = self.b.use_var(variable);
            self.b.ins().stack_store(I64, value, slot, 0);
        }
        let result = call(self, &args);
        for (&(variable, kind), &slot) in waiting.iter().zip(&self.aside) {
            let value = self.b.ins().stack_load(I64, type_of(kind), slot, 0);
            self.b.def_var(variable, value);
        }
        result
    }
}
