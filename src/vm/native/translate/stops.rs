//! Stopping in the middle of a function, with its frame left as the interpreter would have it.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::Translator;
use crate::bytecode::ir::{Block, Inst, Op, Value};
use crate::bytecode::isa::Pc;
use crate::vm::Cx;
use crate::vm::builtins::Status;
use crate::vm::fiber::Link;
use crate::vm::native::compiler::{PROVED, word};

/// An instruction, with what is needed to stop there or to call from there.
pub struct Step<'a> {
    pub inst: &'a Inst,
    /// Where it stops, if it can.
    pc: Option<Pc>,
    /// The values that outlive it, if it can be resumed or may call.
    pub live: Vec<Value>,
}

impl Step<'_> {
    fn pc(&self) -> u64 {
        self.pc.expect("an instruction that can stop has a stop point").into()
    }
}

impl<'a> Translator<'a, '_> {
    pub(super) fn steps(&self, block: Block) -> Vec<Step<'a>> {
        let insts = &self.function[block].insts;
        let mut steps: Vec<_> = insts.iter().map(|inst| Step { inst, pc: None, live: Vec::new() }).collect();
        for point in self.image.program.stops_in(self.id, block) {
            steps[point.index as usize].pc = Some(point.pc);
        }
        let wants_live =
            |inst: &Inst| inst.op.can_resume() || matches!(inst.op, Op::Alloc | Op::Free | Op::Copy);
        if insts.iter().any(wants_live) {
            self.liveness.walk_back(self.function, block, |index, live| {
                let Step { inst, live: outliving, .. } = &mut steps[index];
                if wants_live(inst) {
                    outliving.extend(live.iter().filter(|value| !inst.results.contains(value)));
                }
            });
        }
        steps
    }

    fn spill(&mut self, step: &Step) {
        let live = step.live.iter().copied().filter(|_| step.inst.op.can_resume());
        let mut values: Vec<_> = live.chain(step.inst.held()).collect();
        values.retain(|&value| self.function.constant_of(value).is_none() && !self.in_frame.contains(value));
        values.sort_unstable();
        values.dedup();
        for value in values {
            self.store(value, self.fp, self.layout.regs[value].offset());
        }
    }

    pub(super) fn note_pc(&mut self, step: &Step) {
        let (cx, pc) = (self.cx(), self.int(step.pc()));
        self.b.ins().istore32(PROVED, pc, cx, offset_of!(Cx, pc) as i32);
    }

    pub(super) fn hand_over(&mut self, poll: &Step) {
        self.spill(poll);
        self.note_pc(poll);
        let status = self.int(Status::Handover as u64);
        self.leave(status, status);
    }

    pub(super) fn stop_at(&mut self, step: &Step, status: clif::Value) {
        self.spill(step);
        let pc = self.int(step.pc());
        self.b.ins().jump(self.stop, &[pc.into(), status.into()]);
    }

    pub(super) fn write_stop(&mut self) {
        let (pc, status) = (self.b.block_params(self.stop)[0], self.b.block_params(self.stop)[1]);
        self.b.switch_to_block(self.stop);
        let (cx, link_at) = (self.cx(), offset_of!(Cx, link) as i32);
        let link = self.b.ins().load(I64, PROVED, cx, link_at);
        self.b.ins().store(PROVED, pc, link, offset_of!(Link, pc) as i32);
        self.b.ins().store(PROVED, self.fp, link, offset_of!(Link, fp) as i32);
        self.b.ins().store(PROVED, self.fp, cx, link_at);
        // The trampoline stores the result here, where a failed check has left an operand.
        let unchanged = self.b.ins().load(I64, PROVED, cx, word(0));
        self.leave(status, unchanged);
    }
}
