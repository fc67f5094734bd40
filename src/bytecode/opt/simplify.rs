//! One walk down the dominator tree that folds instructions and branches, and reuses what an
//! earlier instruction has computed, checked or loaded.

use rustc_hash::FxHashMap;

use super::Aliases;
use super::fold::{Data, Definitions, Folded, fold};
use super::memory::Memory;
use crate::bytecode::CheckReport;
use crate::bytecode::analysis::{Cfg, Visit};
use crate::bytecode::ir::*;

/// A copy of at most this many bytes becomes loads and stores.
const MAX_UNROLLED_COPY: u64 = 32;

/// An operation and its first and last operands, with its result's kind.
type Expression = (Op, Value, Value, Kind);

/// Says whether it removed any edge. The function must be tidy, and needs tidying afterwards.
pub fn run(function: &mut Function, data: &Data, proofs: &mut Vec<CheckReport>) -> bool {
    let cfg = Cfg::new(function);
    let mut walk = Simplifier {
        definitions: function.per_value(),
        function,
        data,
        proofs,
        aliases: Aliases::default(),
        available: FxHashMap::default(),
        added: Vec::new(),
        memory: Memory::default(),
        insts: Vec::new(),
    };
    // What the edges into each block bring so far; nothing if none of them can be taken.
    let mut arriving = walk.function.per_block::<Option<(Memory, Values, usize)>>();
    arriving[Function::ENTRY] = Some(Default::default());
    let (mut scopes, mut reshaped) = (Vec::new(), false);
    for visit in cfg.dominator_walk() {
        let Visit::Enter(block) = visit else {
            for expression in walk.added.drain(scopes.pop().unwrap_or(0)..) {
                walk.available.remove(&expression);
            }
            continue;
        };
        scopes.push(walk.added.len());
        let Some((memory, args, edges)) = arriving[block].take() else {
            walk.function[block].insts.clear();
            walk.function[block].exit = Exit::default();
            continue;
        };
        walk.memory = memory;
        if cfg.is_loop_header(block) {
            walk.enter_loop(&cfg, block);
        } else if edges == 1 {
            walk.function[block]
                .params
                .iter()
                .zip(args)
                .for_each(|(&param, arg)| walk.aliases.set(param, arg));
        }
        reshaped |= walk.block(block);
        for edge in &walk.function[block].exit.edges {
            let (memory, _, edges) =
                arriving[edge.to].get_or_insert_with(|| (walk.memory.clone(), edge.args.clone(), 0));
            memory.join(&walk.memory);
            *edges += 1;
        }
    }
    reshaped
}

struct Simplifier<'a> {
    function: &'a mut Function,
    data: &'a Data,
    proofs: &'a mut Vec<CheckReport>,
    aliases: Aliases,
    definitions: Definitions,
    /// What the dominating instructions have computed; a check has no value.
    available: FxHashMap<Expression, Option<Value>>,
    added: Vec<Expression>,
    memory: Memory,
    /// The block being written.
    insts: Vec<Inst>,
}

impl Simplifier<'_> {
    fn enter_loop(&mut self, cfg: &Cfg, header: Block) {
        if !self.memory.is_empty() {
            cfg.loop_at(header)
                .insts(self.function)
                .for_each(|inst| self.memory.clobber(self.function, inst));
        }
    }

    fn block(&mut self, block: Block) -> bool {
        let insts = std::mem::take(&mut self.function[block].insts);
        self.insts.reserve(insts.len());
        for mut inst in insts {
            inst.uses_mut().for_each(|value| *value = self.aliases.resolve(*value));
            self.inst(inst);
        }
        let mut exit = std::mem::take(&mut self.function[block].exit);
        exit.uses_mut().for_each(|value| *value = self.aliases.resolve(*value));
        let edges = exit.edges.len();
        self.exit(&mut exit, block);
        let reshaped = exit.edges.len() < edges;
        (self.function[block].insts, self.function[block].exit) = (std::mem::take(&mut self.insts), exit);
        reshaped
    }

    fn inst(&mut self, mut inst: Inst) {
        while let Some(folded) = fold(self.function, &self.definitions, self.data, &inst) {
            match folded {
                Folded::Value(value) => {
                    return self.replace(&inst, Some(value), "its operands are constants");
                }
                Folded::Nothing => return self.replace(&inst, None, "its operands are constants"),
                Folded::Inst(op, args) => (inst.op, inst.args) = (op, args),
            }
        }
        let result = inst.results.first().copied();
        match (inst.op, result) {
            // Neighbouring elements share one address, and differ in their accesses' offsets.
            (Op::Index(stride), Some(result))
                if let Some((Op::Int(op @ (IntOp::Add | IntOp::Sub), Scalar::U64), index, step)) =
                    self.definitions[inst.args[1]]
                    && let Some(step) = self.function.bits(step)
                    && (op == IntOp::Sub
                        || self.available.contains_key(&(inst.op, inst.args[0], index, Kind::Int))) =>
            {
                let base = self.emit(inst.op, &[inst.args[0], index]);
                let offset = self.function.int(op.apply(Scalar::U64, 0, step.wrapping_mul(stride.into())));
                return self.inst(Inst::new(Op::Int(IntOp::Add, Scalar::U64), &[base, offset], &[result]));
            }
            // Whether a power of two divides a number does not depend on its sign.
            (Op::Compare(Cond::Eq | Cond::Ne), Some(result))
                if let Some((Op::Int(IntOp::Rem, ty), number, divisor)) = self.definitions[inst.args[0]]
                    && let Some(divisor) =
                        self.function.bits(divisor).filter(|bits| bits.is_power_of_two())
                    && self.function.bits(inst.args[1]) == Some(0) =>
            {
                let mask = self.function.int(divisor - 1);
                let low_bits = self.emit(Op::Int(IntOp::And, ty), &[number, mask]);
                return self.inst(Inst::new(inst.op, &[low_bits, inst.args[1]], &[result]));
            }
            (Op::Load(access), Some(result)) => match self.memory.recall(inst.args[0], access) {
                Some(value) => {
                    // A store narrows its value, and the bits may have been stored as another kind.
                    let is_narrow = access.scalar.kind() == Kind::Int && access.scalar.bytes() < 8;
                    let op =
                        if is_narrow { Op::Extract(access.scalar, 0) } else { Op::Unary(UnaryOp::Bitcast) };
                    return self.inst(Inst::new(op, &[value], &[result]));
                }
                None => self.memory.remember(inst.args[0], access, result),
            },
            (Op::Store(access), _) => {
                self.memory.clobber(self.function, &inst);
                self.memory.remember(inst.args[0], access, inst.args[1]);
            }
            (Op::Copy, _) if let Some(bytes @ ..=MAX_UNROLLED_COPY) = self.function.bits(inst.args[2]) => {
                return self.unroll_copy(inst.args[0], inst.args[1], bytes as u32);
            }
            (op, _) if op != Op::Select && op.is_repeatable() => {
                let kind = result.map_or(Kind::Int, |result| self.function.kind(result));
                let expression = (op, inst.args[0], inst.args[inst.args.len() - 1], kind);
                if let Some(&earlier) = self.available.get(&expression) {
                    return self.replace(&inst, earlier, "the same check comes before it");
                }
                self.available.insert(expression, result);
                self.added.push(expression);
            }
            _ => self.memory.clobber(self.function, &inst),
        }
        if let (Some(result), Some(&first), Some(&last)) = (result, inst.args.first(), inst.args.last()) {
            self.definitions[result] = Some((inst.op, first, last));
        }
        self.insts.push(inst);
    }

    fn replace(&mut self, inst: &Inst, value: Option<Value>, reason: &'static str) {
        self.proofs.extend(CheckReport::of(self.function, inst, Some(reason)));
        value.into_iter().for_each(|value| self.aliases.set(inst.results[0], value));
    }

    fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        let result = self.function.new_value(Kind::Int);
        self.inst(Inst::new(op, args, &[result]));
        self.aliases.resolve(result)
    }

    /// All loads come first, since the ranges may overlap.
    fn unroll_copy(&mut self, to: Value, from: Value, bytes: u32) {
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < bytes {
            let access = Access::any(Scalar::unsigned(1 << (bytes - done).min(8).ilog2()), done as i32);
            pieces.push((access, self.emit(Op::Load(access), &[from])));
            done += access.scalar.bytes();
        }
        for (access, value) in pieces {
            self.inst(Inst::new(Op::Store(access), &[to, value], &[]));
        }
    }

    fn exit(&mut self, exit: &mut Exit, block: Block) {
        if exit.edges.len() < 2 {
            return;
        }
        let is_impossible = |edge: &Edge| {
            let target = &self.function[edge.to];
            edge.to != block && target.insts.is_empty() && target.exit.kind == ExitKind::Unreachable
        };
        let only = match (self.function.bits(exit.args[0]), &mut exit.kind) {
            (Some(bits), _) => Some(exit.edge_for(bits)),
            (_, ExitKind::Switch(cases)) => {
                if exit.edges.last().is_some_and(is_impossible) {
                    cases.pop();
                    exit.edges.pop();
                }
                if let [case] = cases[..] {
                    let case = self.function.int(case);
                    (exit.kind, exit.args[0]) =
                        (ExitKind::Branch, self.emit(Op::Compare(Cond::Eq), &[exit.args[0], case]));
                    return self.exit(exit, block);
                }
                exit.edges.first().filter(|_| cases.is_empty())
            }
            _ => exit.edges.iter().position(is_impossible).map(|at| &exit.edges[1 - at]),
        };
        if let Some(edge) = only {
            *exit = Exit::jump(edge.to, &edge.args.clone());
        }
    }
}
