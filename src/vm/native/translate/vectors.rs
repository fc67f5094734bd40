//! The body of an unrolled loop as vector instructions.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::{Step, Translator};
use crate::bytecode::ir::{Block, ExitKind, Op, Scalar};
use crate::vm::native::arithmetic::{self as math, cast};
use crate::vm::native::compiler::PROVED;
use crate::vm::native::packs::{Pack, Plan, Stretch};

/// A longer block is no unrolled loop's.
const MAX_INSTS: usize = 256;

impl Translator<'_, '_> {
    /// Writes as many of a block's first steps as vectors can take, and says how many.
    pub(super) fn vectorise(&mut self, block: Block, steps: &[Step]) -> usize {
        let data = &self.function[block];
        let count = data.insts.iter().take_while(|inst| !inst.op.can_stop()).count();
        let is_loop_body = data.exit.kind == ExitKind::Jump && self.nest.is_some() && count <= MAX_INSTS;
        let Some(plan) = is_loop_body.then(|| Plan::new(&data.insts[..count])).flatten() else { return 0 };
        let needed_later = (data.insts[count..].iter().flat_map(|inst| inst.uses()))
            .chain(data.exit.uses())
            .chain(self.liveness.live_in[data.exit.edges[0].to].iter().copied());
        if needed_later.into_iter().any(|value| plan.replaced.contains(&value)) {
            return 0;
        }

        let (replaced, kept): (Vec<_>, Vec<_>) =
            steps[..count].iter().partition(|step| plan.replaces(step.inst));
        kept.into_iter().for_each(|step| self.inst(step));
        let (mut overlaps, done) = (self.b.ins().iconst(I8, 0), self.b.create_block());
        for &(a, b) in &plan.apart {
            let these = self.overlap(a, b);
            overlaps = self.b.ins().bor(overlaps, these);
        }
        self.rarely(overlaps, true, |t| {
            replaced.into_iter().for_each(|step| t.inst(step));
            t.b.ins().jump(done, &[]);
        });
        let mut vectors = Vec::new();
        for pack in plan.packs.values() {
            vectors.push(self.vector(pack, plan.vector_type(), &vectors));
        }
        for &(address, offset, pack) in &plan.stores {
            let address = self.get(address);
            self.b.ins().store(PROVED, vectors[pack], address, offset);
        }
        self.rejoin(done);
        count
    }

    fn overlap(&mut self, a: Stretch, b: Stretch) -> clif::Value {
        let (x, y) = (self.get(a.origin), self.get(b.origin));
        let distance = self.b.ins().isub(x, y);
        // How far `a`'s last byte lies past `b`'s first.
        let reach = self.b.ins().iadd_imm_s(distance, i64::from(a.end) - 1 - i64::from(b.start));
        let length = |stretch: Stretch| i64::from(stretch.end) - i64::from(stretch.start);
        self.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, reach, length(a) + length(b) - 1)
    }

    fn vector(&mut self, pack: &Pack, ty: clif::Type, earlier: &[clif::Value]) -> clif::Value {
        match *pack {
            Pack::Repeat(value) => {
                let (value, lane) = (self.get(value), ty.lane_type());
                let is_narrow = lane.is_int() && lane.bytes() < 8;
                let value =
                    if is_narrow { self.b.ins().ireduce(lane, value) } else { cast(self.b, value, lane) };
                self.b.ins().splat(ty, value)
            }
            Pack::Load(address, offset) => {
                let address = self.get(address);
                self.b.ins().load(ty, PROVED, address, offset)
            }
            Pack::Apply(op, ref operands) => {
                let (x, y) = (earlier[operands[0]], earlier[operands[operands.len() - 1]]);
                match op {
                    Op::Int(op, _) => math::int(self.b, op, Scalar::U64, x, y),
                    Op::Float(op) => math::float(self.b, op, x, y),
                    Op::Unary(op) => math::unary(self.b, op, ty, x),
                    _ => unreachable!("no other operation is packed"),
                }
            }
        }
    }
}
