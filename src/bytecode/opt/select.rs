//! Turns a branch that only chooses between a few integers into selects, which cannot be mispredicted.

use crate::bytecode::analysis::Cfg;
use crate::bytecode::ir::*;

const MAX_SELECTS: usize = 2;
/// The instructions that may run although their side was not chosen.
const MAX_SPECULATED: usize = 3;

/// The function must be tidy, and needs tidying afterwards.
pub fn run(function: &mut Function) -> bool {
    let (cfg, mut changed) = (Cfg::new(function), false);
    // Inner choices go first, so that the outer ones see them as plain instructions.
    for &block in cfg.order.iter().rev() {
        if function[block].exit.kind != ExitKind::Branch {
            continue;
        }
        let [(then, yes), (otherwise, no)] = [0, 1].map(|at| {
            let edge = &function[block].exit.edges[at];
            let side = &function[edge.to];
            let is_cheap =
                cfg.preds[edge.to].len() == 1 && side.params.is_empty() && side.exit.kind == ExitKind::Jump;
            if is_cheap && side.insts.iter().all(is_harmless) {
                (&side.insts[..], &side.exit.edges[0])
            } else {
                (&[][..], edge)
            }
        });
        let choices = || yes.args.iter().zip(&no.args).filter(|(a, b)| a != b);
        let is_small = then.len() + otherwise.len() <= MAX_SPECULATED && choices().count() <= MAX_SELECTS;
        if yes.to != no.to || !is_small || choices().any(|(&a, _)| function.kind(a) != Kind::Int) {
            continue;
        }
        let (test, mut edge, others, speculated) =
            (function[block].exit.args[0], yes.clone(), no.args.clone(), [then, otherwise].concat());
        function[block].insts.extend(speculated);
        for (arg, other) in edge.args.iter_mut().zip(others).filter(|(arg, other)| **arg != *other) {
            *arg = function.append(block, Op::Select, &[test, *arg, other], Kind::Int);
        }
        function[block].exit = Exit::jump(edge.to, &edge.args);
        changed = true;
    }
    changed
}

fn is_harmless(inst: &Inst) -> bool {
    match inst.op {
        Op::Int(op, _) => !matches!(op, IntOp::Div | IntOp::Rem),
        op => matches!(op, Op::Compare(_) | Op::Select | Op::Extract(..)),
    }
}
