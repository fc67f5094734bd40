//! One IR instruction as Cranelift's.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_entity::EntityRef;

use super::{Step, Translator};
use crate::bytecode::ir::{ExternId, Op, UnaryOp, Value};
use crate::bytecode::isa::DIRECT_ARGS;
use crate::vm::Cx;
use crate::vm::builtins::Status;
use crate::vm::heap::{FreeList, class_of};
use crate::vm::native::arithmetic::{self as math, type_of};
use crate::vm::native::compiler::{PROVED, call, word};
use crate::vm::native::runtime;

impl Translator<'_, '_> {
    pub(super) fn inst(&mut self, step: &Step) {
        let inst = step.inst;
        // A call fetches its own, and Cranelift keeps a load that nothing uses.
        let operands = if inst.op.is_call() { &[] } else { &inst.args[..] };
        let args: Vec<_> = operands.iter().map(|&arg| self.get(arg)).collect();
        let known = |index: usize| self.function.bits(inst.args[index]);
        let b = &mut *self.b;
        let result = match inst.op {
            Op::Int(op, ty) => math::int(b, op, ty, args[0], args[1]),
            Op::Checked(op, ty) => {
                let (result, overflowed) = math::overflowing(b, op, ty, args[0], args[1], known(1));
                self.rarely(overflowed, true, |t| t.stop_with(step, Status::Fault));
                result
            }
            Op::Overflows(op, ty) => {
                let overflowed = math::overflowing(b, op, ty, args[0], args[1], known(1)).1;
                b.ins().uextend(I64, overflowed)
            }
            Op::Natural(op) => {
                math::divide_natural(b, op, args[0], known(1).expect("the divisor is a constant"))
            }
            Op::Float(op) => math::float(b, op, args[0], args[1]),
            Op::Unary(UnaryOp::FromUnsigned) => return self.convert_unsigned(inst.results[0], args[0]),
            Op::Unary(op) => math::unary(b, op, type_of(self.function.kind(inst.results[0])), args[0]),
            Op::Compare(cond) => {
                let holds = math::compare(b, cond, true, args[0], args[1]);
                b.ins().uextend(I64, holds)
            }
            Op::Check(fault, cond) => {
                let holds = math::compare(b, cond, true, args[0], args[1]);
                return self.rarely(holds, false, |t| {
                    if fault.shows_operands() {
                        t.pass_in_words(&inst.args, 0);
                    }
                    t.stop_with(step, Status::Fault);
                });
            }
            Op::Assume(_) => return,
            Op::Select => b.ins().select(args[0], args[1], args[2]),
            Op::Extract(ty, at) => math::extract(b, ty, at, args[0]),
            Op::Insert(ty, at) => math::insert(b, ty, at, args[0], args[1]),
            Op::Index(stride) => {
                let offset = b.ins().imul_imm_u(args[1], i64::from(stride));
                b.ins().iadd(args[0], offset)
            }
            Op::Load(access) => math::load(b, access, args[0]),
            Op::Store(access) => return math::store(b, access, args[0], args[1]),
            Op::Copy => {
                self.call_rust(step, libc::memmove as *const (), &args, 1);
                return;
            }
            Op::Alloc => return self.alloc(step),
            Op::Free => return self.free(step, args[0], args[1]),
            Op::Call(_) | Op::CallIndirect => return self.call(step),
            Op::Builtin(builtin) => return self.builtin(builtin, step),
            Op::Poll => {
                let cx = self.cx();
                let at = self.b.ins().iadd_imm_s(cx, i64::from(Cx::FLAG_OFFSET));
                // Cranelift would take a plain load out of the loop.
                let flag = self.b.ins().atomic_load(I8, PROVED, at);
                return self.rarely(flag, true, |t| t.stop_with(step, Status::Interrupted));
            }
        };
        self.set(inst.results[0], result);
    }

    fn stop_with(&mut self, step: &Step, status: Status) {
        let status = self.int(status as u64);
        self.stop_at(step, status);
    }

    fn call_rust(
        &mut self,
        step: &Step,
        function: *const (),
        args: &[clif::Value],
        results: usize,
    ) -> Vec<clif::Value> {
        let address = self.int(function as u64);
        self.calling(step, args, |t, args| call(t.b, address, args, results))
    }

    /// Puts the values from `first` on in the same places of `Cx::words`.
    fn pass_in_words(&mut self, values: &[Value], first: usize) {
        for (index, &value) in values.iter().enumerate().skip(first) {
            let cx = self.cx();
            self.store(value, cx, word(index));
        }
    }

    fn call(&mut self, step: &Step) {
        let inst = step.inst;
        let (callee, args) = match inst.op {
            Op::Call(callee) => (self.int(callee.as_u32().into()), &inst.args[..]),
            _ => (self.get(inst.args[0]), &inst.args[1..]),
        };
        self.pass_in_words(args, DIRECT_ARGS);
        let mut words = vec![self.fp, callee];
        words.extend(args.iter().take(DIRECT_ARGS).map(|&arg| self.get_word(arg)));
        let results = if let Some(this) = self.this.filter(|_| inst.op == Op::Call(self.id)) {
            let call = self.calling(step, &words, |t, words| t.b.ins().call(this, words));
            self.b.inst_results(call).to_vec()
        } else {
            let entry = match inst.op {
                Op::Call(callee) => self.int(&raw const self.linkage.table[callee.index()] as u64),
                _ => {
                    let offset = self.b.ins().imul_imm_u(callee, 8);
                    self.b.ins().iadd_imm_u(offset, self.linkage.table.as_ptr() as i64)
                }
            };
            let code = self.b.ins().atomic_load(I64, PROVED, entry);
            self.calling(step, &words, |t, words| call(t.b, code, words, 2))
        };
        self.rarely(results[0], true, |t| t.stop_at(step, results[0]));
        for (index, &result) in inst.results.iter().enumerate() {
            if index == 0 {
                self.set(result, results[1]);
            } else {
                let cx = self.cx();
                self.load(result, cx, word(index));
            }
        }
    }

    fn builtin(&mut self, builtin: ExternId, step: &Step) {
        let inst = step.inst;
        let at = |index| self.layout.words.plus(index).offset();
        inst.args.iter().enumerate().for_each(|(index, &arg)| self.store(arg, self.fp, at(index)));
        self.note_pc(step);
        let cx = self.cx();
        let words = self.b.ins().iadd_imm_u(self.fp, i64::from(at(0)));
        let status = self.call_rust(step, self.image.builtins[builtin] as *const (), &[cx, words], 1)[0];
        self.rarely(status, true, |t| t.stop_at(step, status));
        inst.results.iter().enumerate().for_each(|(index, &result)| self.load(result, self.fp, at(index)));
    }

    /// Where the head and the room of the free list for this size lie in the `Cx`, if it is known and small.
    fn free_list(&self, bytes: Value) -> Option<(i32, i32)> {
        let list = offset_of!(Cx, heap.lists)
            + class_of(self.function.bits(bytes)? as usize)? * size_of::<FreeList>();
        Some(((list + offset_of!(FreeList, head)) as i32, (list + offset_of!(FreeList, room)) as i32))
    }

    /// Ends the common path of a `rarely` whose rare one has jumped to `done`.
    pub(super) fn rejoin(&mut self, done: clif::Block) {
        self.b.ins().jump(done, &[]);
        if self.is_rare {
            self.b.set_cold_block(done);
        }
        self.b.seal_block(done);
        self.b.switch_to_block(done);
    }

    /// Cranelift's own conversion makes the result wait for whatever was last in its register.
    fn convert_unsigned(&mut self, result: Value, x: clif::Value) {
        let (to, done) = (type_of(self.function.kind(result)), self.b.create_block());
        let is_huge = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, x, 0);
        self.rarely(is_huge, true, |t| {
            let float = math::unary(t.b, UnaryOp::FromUnsigned, to, x);
            t.set(result, float);
            t.b.ins().jump(done, &[]);
        });
        let float = math::unary(self.b, UnaryOp::FromSigned, to, x);
        self.set(result, float);
        self.rejoin(done);
    }

    /// The list's part is `Heap::alloc`'s, without the call.
    fn alloc(&mut self, step: &Step) {
        let inst = step.inst;
        let ask_the_heap = |t: &mut Self| {
            let args = [t.cx(), t.get(inst.args[0])];
            let block = t.call_rust(step, runtime::alloc as *const (), &args, 1)[0];
            t.rarely(block, false, |t| t.stop_with(step, Status::Trap));
            t.set(inst.results[0], block);
        };
        let Some((head, room)) = self.free_list(inst.args[0]) else { return ask_the_heap(self) };
        let (cx, done) = (self.cx(), self.b.create_block());
        let block = self.b.ins().load(I64, PROVED, cx, head);
        self.rarely(block, false, |t| {
            ask_the_heap(t);
            t.b.ins().jump(done, &[]);
        });
        let next = self.b.ins().load(I64, PROVED, block, 0);
        self.b.ins().store(PROVED, next, cx, head);
        let left = self.b.ins().load(I64, PROVED, cx, room);
        let left = self.b.ins().iadd_imm_s(left, 1);
        self.b.ins().store(PROVED, left, cx, room);
        self.set(inst.results[0], block);
        self.rejoin(done);
    }

    /// The list's part is `Heap::free`'s, without the call.
    fn free(&mut self, step: &Step, block: clif::Value, bytes: clif::Value) {
        let cx = self.cx();
        let tell_the_heap =
            |t: &mut Self| _ = t.call_rust(step, runtime::free as *const (), &[cx, block, bytes], 0);
        let Some((head, room)) = self.free_list(step.inst.args[1]) else { return tell_the_heap(self) };
        let done = self.b.create_block();
        let left = self.b.ins().load(I64, PROVED, cx, room);
        self.rarely(left, false, |t| {
            tell_the_heap(t);
            t.b.ins().jump(done, &[]);
        });
        let left = self.b.ins().iadd_imm_s(left, -1);
        self.b.ins().store(PROVED, left, cx, room);
        let next = self.b.ins().load(I64, PROVED, cx, head);
        self.b.ins().store(PROVED, next, block, 0);
        self.b.ins().store(PROVED, block, cx, head);
        self.rejoin(done);
    }
}
