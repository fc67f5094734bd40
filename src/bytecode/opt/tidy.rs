//! Straightens the flow graph: drops unreachable blocks, skips empty ones and joins runs.
//! Afterwards every block is reachable, and they are numbered in reverse postorder.

use std::cell::LazyCell;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::Aliases;
use crate::bytecode::analysis::Cfg;
use crate::bytecode::ir::{Edge, Exit, ExitKind, Function, Kind, Op, Value, Values};

pub fn run(function: &mut Function) -> bool {
    if function.blocks.len() == 1 {
        return false;
    }
    skip_empty_blocks(function);
    let cfg = Cfg::new(function);
    let mut aliases = Aliases::default();
    let mut absorbed = function.per_block::<bool>();
    let mut kept = Vec::with_capacity(cfg.order.len());
    for &block in &cfg.order {
        if absorbed[block] {
            continue;
        }
        kept.push(block);
        while function[block].exit.kind == ExitKind::Jump
            && cfg.preds[function[block].exit.edges[0].to].len() == 1
        {
            let edge = function[block].exit.edges.remove(0);
            let mut next = std::mem::take(&mut function[edge.to]);
            next.params.iter().zip(edge.args).for_each(|(&param, arg)| aliases.set(param, arg));
            function[block].insts.append(&mut next.insts);
            function[block].exit = next.exit;
            absorbed[edge.to] = true;
        }
    }

    aliases.apply(function);
    if kept.iter().copied().eq(function.blocks.keys()) {
        return true;
    }

    let mut old = std::mem::replace(&mut function.blocks, PrimaryMap::with_capacity(kept.len()));
    let mut renamed = SecondaryMap::with_default(Function::ENTRY);
    renamed.resize(old.len());
    for block in kept {
        renamed[block] = function.blocks.push(std::mem::take(&mut old[block]));
    }
    for edge in function.blocks.values_mut().flat_map(|block| &mut block.exit.edges) {
        edge.to = renamed[edge.to];
    }
    true
}

/// Leads edges past blocks that only jump on, and copies bare returns into the jumps to them.
fn skip_empty_blocks(function: &mut Function) {
    let use_counts = LazyCell::new(|| {
        let mut counts = function.per_value::<u32>();
        function.blocks.values().for_each(|block| block.uses().for_each(|value| counts[value] += 1));
        counts
    });
    let mut is_empty = function.per_block::<bool>();
    for (block, data) in &function.blocks {
        let only_passed_on = |&param: &Value| {
            use_counts[param] as usize == data.exit.uses().filter(|&used| used == param).count()
        };
        let passes_on = matches!(data.exit.kind, ExitKind::Jump | ExitKind::Return);
        is_empty[block] = data.insts.is_empty() && passes_on && data.params.iter().all(only_passed_on);
    }
    // Later blocks go first, so that one step skips a whole run.
    for block in function.blocks.keys().rev() {
        for at in 0..function[block].exit.edges.len() {
            let edge = &function[block].exit.edges[at];
            if !is_empty[edge.to] || edge.to == block {
                continue;
            }
            let target = &function[edge.to];
            let passed_on = |values: &Values| {
                let mut values = values.clone();
                for value in &mut values {
                    let at = target.params.iter().position(|param| param == value);
                    *value = at.map_or(*value, |at| edge.args[at]);
                }
                values
            };
            if let Some(onward) = target.exit.edges.first() {
                function[block].exit.edges[at] = Edge { to: onward.to, args: passed_on(&onward.args) };
            } else if function[block].exit.kind == ExitKind::Jump {
                let args = passed_on(&target.exit.args);
                function[block].exit = Exit { kind: ExitKind::Return, args, ..Exit::default() };
            }
        }
        let exit = &mut function[block].exit;
        if exit.edges.len() > 1 && exit.edges.iter().all(|edge| *edge == exit.edges[0]) {
            *exit = Exit::jump(exit.edges[0].to, &exit.edges[0].args.clone());
        }
    }
}

/// Drops the assumptions, and repeats each comparison just before the branch on it, where both
/// tiers can fuse the two.
pub fn finish(function: &mut Function) -> bool {
    let mut tests = function.per_value::<Option<(Op, Values)>>();
    for inst in function.insts().filter(|inst| matches!(inst.op, Op::Compare(_))) {
        tests[inst.results[0]] = Some((inst.op, inst.args.clone()));
    }
    for block in function.blocks.keys() {
        function[block].insts.retain(|inst| !matches!(inst.op, Op::Assume(_)));
        if function[block].exit.kind == ExitKind::Branch
            && let Some((op, args)) = &tests[function[block].exit.args[0]]
        {
            function[block].exit.args[0] = function.append(block, *op, args, Kind::Int);
        }
    }
    super::params::remove_dead_code(function);
    true
}
