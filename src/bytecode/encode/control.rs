//! Writes the ends of blocks: branches, switches, and the moves along edges.

use super::{Encoder, Label};
use crate::bytecode::ir::{Block, Cond, Edge, ExitKind, Inst, Kind, Op, Value};
use crate::bytecode::isa::{Instr, Reg};

/// A switch with no more cases than this compares them one by one.
const FEW_CASES: usize = 3;

impl<'a> Encoder<'a> {
    /// The block's last instruction, if it is a comparison that only its branch uses.
    pub(super) fn fused_comparison(&self, block: Block) -> Option<&'a Inst> {
        let block = &self.function[block];
        let last = block.insts.last().filter(|last| matches!(last.op, Op::Compare(_)))?;
        let feeds_branch = block.exit.kind == ExitKind::Branch && block.exit.args == last.results;
        (feeds_branch && self.use_counts[last.results[0]] == 1).then_some(last)
    }

    pub(super) fn exit(&mut self, block: Block) {
        let exit = &self.function[block].exit;
        match &exit.kind {
            ExitKind::Unreachable => self.emit(Instr::Unreachable),
            ExitKind::Return => {
                let src = self.regs(&exit.args);
                self.emit(Instr::Return { count: exit.args.len() as u8, src });
            }
            ExitKind::Jump => {
                let edge = &exit.edges[0];
                // Repeating a bare test spares a loop the jump back to it.
                let is_bare_test =
                    self.function[edge.to].insts.len() == 1 && self.fused_comparison(edge.to).is_some();
                if is_bare_test && self.next_block != Some(edge.to) {
                    self.moves(edge);
                    self.branch(edge.to);
                } else {
                    self.follow(edge, true);
                }
            }
            ExitKind::Branch => self.branch(block),
            ExitKind::Switch(cases) => self.switch(exit.args[0], cases, &exit.edges),
        }
    }

    fn jump(&mut self, instr: Instr, label: Label) {
        self.emit(instr);
        self.jumps.push((self.code.len() - 1, label));
    }

    /// Takes an edge. If this is the block's last code, it may run on into the next block.
    fn follow(&mut self, edge: &Edge, is_last: bool) {
        self.moves(edge);
        if !is_last || self.next_block != Some(edge.to) {
            self.jump(Instr::Jump { to: 0 }, Label(edge.to.as_u32()));
        }
    }

    fn pending_moves(&self, edge: &Edge) -> Vec<(Reg, Value)> {
        let pairs = self.function[edge.to].params.iter().zip(&edge.args);
        let in_place = |dst, arg| self.function.constant_of(arg).is_none() && self.layout.regs[arg] == dst;
        pairs
            .map(|(&param, &arg)| (self.layout.regs[param], arg))
            .filter(|&(dst, arg)| !in_place(dst, arg))
            .collect()
    }

    /// Passes an edge's arguments as if all at once.
    fn moves(&mut self, edge: &Edge) {
        let (constants, variables): (Vec<_>, Vec<_>) = self
            .pending_moves(edge)
            .into_iter()
            .partition(|&(_, arg)| self.function.constant_of(arg).is_some());
        let mut moves: Vec<_> =
            variables.into_iter().map(|(dst, arg)| (dst, self.layout.regs[arg])).collect();
        while let Some(&(blocked, _)) = moves.first() {
            if let Some(at) = moves.iter().position(|&(dst, _)| moves.iter().all(|&(_, src)| src != dst)) {
                let (dst, src) = moves.swap_remove(at);
                self.emit(Instr::Move { dst, src });
            } else {
                let scratch = self.layout.words;
                self.emit(Instr::Move { dst: scratch, src: blocked });
                moves.iter_mut().filter(|(_, src)| *src == blocked).for_each(|(_, src)| *src = scratch);
            }
        }
        for (dst, constant) in constants {
            self.put(dst, constant);
        }
    }

    /// Where to jump to take an edge: its block, or a label that `detours` must later write.
    fn label_for(&mut self, edge: &'a Edge, detours: &mut Vec<(Label, &'a Edge)>) -> Label {
        if self.pending_moves(edge).is_empty() {
            return Label(edge.to.as_u32());
        }
        let label = self.labels.push(0);
        detours.push((label, edge));
        label
    }

    fn detours(&mut self, detours: Vec<(Label, &Edge)>) {
        for (left, (label, edge)) in detours.into_iter().enumerate().rev() {
            self.bind(label);
            self.follow(edge, left == 0);
        }
    }

    fn branch(&mut self, block: Block) {
        let exit = &self.function[block].exit;
        let cost = |edge: &Edge| (!self.pending_moves(edge).is_empty(), self.next_block == Some(edge.to));
        let when = cost(&exit.edges[0]) <= cost(&exit.edges[1]);
        let (taken, other) = (&exit.edges[usize::from(!when)], &exit.edges[usize::from(when)]);
        let test = match self.fused_comparison(block) {
            Some(Inst { op: Op::Compare(cond), args, .. }) => self.comparison(*cond, args[0], args[1], when),
            _ => is_nonzero(self.reg(exit.args[0], 0), when),
        };
        let mut detours = Vec::new();
        let label = self.label_for(taken, &mut detours);
        self.jump(test, label);
        self.follow(other, detours.is_empty());
        self.detours(detours);
    }

    /// A jump that is taken when the comparison gives `when`.
    fn comparison(&mut self, cond: Cond, a: Value, b: Value, when: bool) -> Instr {
        let (kind, to) = (self.function.kind(a), 0);
        let (cond, a, b) = match cond.opposite() {
            Some(_) if kind == Kind::Int && when => (cond, a, b),
            Some(opposite) if kind == Kind::Int => (opposite, b, a),
            _ => {
                let ([a, b, ..], dst) = (self.regs(&[a, b]), self.layout.words);
                if (cond, kind) == (Cond::FloatLt, Kind::F64) {
                    return Instr::IfLtF64 { when, a, b, to };
                }
                self.emit(Instr::Compare { cond, kind, dst, a, b });
                return is_nonzero(dst, when);
            }
        };
        self.comparison_with_immediate(cond, a, b).unwrap_or_else(|| {
            let [a, b, ..] = self.regs(&[a, b]);
            match cond {
                Cond::Eq => Instr::IfEq { a, b, to },
                Cond::Ne => Instr::IfNe { a, b, to },
                Cond::Lt => Instr::IfLt { a, b, to },
                Cond::Le => Instr::IfLe { a, b, to },
                Cond::Below => Instr::IfBelow { a, b, to },
                _ => Instr::IfBelowEq { a, b, to },
            }
        })
    }

    fn comparison_with_immediate(&mut self, cond: Cond, left: Value, right: Value) -> Option<Instr> {
        let on_right = self.function.bits(right);
        let imm = on_right.or(self.function.bits(left))?;
        let (a, to) = (self.reg(if on_right.is_some() { left } else { right }, 0), 0);
        Some(match (cond, on_right.is_some()) {
            (Cond::Eq, _) => Instr::IfEqImm { a, imm, to },
            (Cond::Ne, _) => Instr::IfNeImm { a, imm, to },
            (Cond::Lt, true) => Instr::IfLtImm { a, imm, to },
            (Cond::Lt, false) => Instr::IfGtImm { a, imm, to },
            (Cond::Le, true) => Instr::IfLtImm { a, imm: (imm as i64).checked_add(1)? as u64, to },
            (Cond::Le, false) => Instr::IfGtImm { a, imm: (imm as i64).checked_sub(1)? as u64, to },
            (Cond::Below, true) => Instr::IfBelowImm { a, imm, to },
            (Cond::Below, false) => Instr::IfAboveImm { a, imm, to },
            (_, true) => Instr::IfBelowImm { a, imm: imm.checked_add(1)?, to },
            (_, false) => Instr::IfAboveImm { a, imm: imm.checked_sub(1)?, to },
        })
    }

    fn switch(&mut self, value: Value, cases: &[u64], edges: &'a [Edge]) {
        let mut detours = Vec::new();
        let labels: Vec<_> = edges.iter().map(|edge| self.label_for(edge, &mut detours)).collect();
        let mut sorted: Vec<_> = cases.iter().copied().zip(labels.iter().copied()).collect();
        sorted.sort_unstable_by_key(|case| case.0);
        let value = self.reg(value, 0);
        self.search(value, &sorted, labels[cases.len()]);
        self.detours(detours);
    }

    /// Halves the sorted cases until they are few, or dense enough for a table.
    fn search(&mut self, a: Reg, cases: &[(u64, Label)], otherwise: Label) {
        if cases.len() <= FEW_CASES {
            cases.iter().for_each(|&(imm, label)| self.jump(Instr::IfEqImm { a, imm, to: 0 }, label));
            return self.jump(Instr::Jump { to: 0 }, otherwise);
        }
        let (first, last) = (cases[0].0, cases[cases.len() - 1].0);
        if last - first < 4 * cases.len() as u64 {
            self.emit(Instr::Switch { a, first, count: (last - first + 1) as u32 });
            for value in first..=last {
                let found = cases.binary_search_by_key(&value, |case| case.0);
                self.jump(Instr::Jump { to: 0 }, found.map_or(otherwise, |at| cases[at].1));
            }
            return self.jump(Instr::Jump { to: 0 }, otherwise);
        }
        let (low, high) = cases.split_at(cases.len() / 2);
        let lower = self.labels.push(0);
        self.jump(Instr::IfBelowImm { a, imm: high[0].0, to: 0 }, lower);
        self.search(a, high, otherwise);
        self.bind(lower);
        self.search(a, low, otherwise);
    }
}

fn is_nonzero(a: Reg, when: bool) -> Instr {
    if when { Instr::IfNeImm { a, imm: 0, to: 0 } } else { Instr::IfEqImm { a, imm: 0, to: 0 } }
}
