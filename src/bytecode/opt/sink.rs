//! Moves a load into the branches that use it, so that a `match` loads only the fields of its arm.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::bytecode::analysis::Cfg;
use crate::bytecode::ir::*;

/// How many blocks further on a load may go.
const REACH: usize = 256;

/// The function must be tidy, and needs simplifying afterwards, as a path may now load twice.
pub fn run(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut users = function.per_value::<SmallVec<Block, 2>>();
    for (block, data) in &function.blocks {
        for value in data.uses() {
            if users[value].last() != Some(&block) {
                users[value].push(block);
            }
        }
    }
    let mut moves = FxHashMap::<Block, Vec<Inst>>::default();
    for (position, &home) in cfg.order.iter().enumerate() {
        let insts = &function[home].insts;
        let unchanged_since = insts.iter().rev().take_while(|inst| !writes(inst));
        let mut loads = unchanged_since
            .filter(|inst| matches!(inst.op, Op::Load(_)) && !users[inst.results[0]].contains(&home))
            .peekable();
        if loads.peek().is_none() {
            continue;
        }
        let reached = reached_unchanged(function, &cfg, position);
        for load in loads.filter(|load| users[load.results[0]].iter().all(|user| reached.contains(user))) {
            users[load.results[0]].iter().for_each(|&user| moves.entry(user).or_default().push(load.clone()));
        }
    }
    let changed = !moves.is_empty();
    for (block, mut loads) in moves {
        let mut copies = FxHashMap::default();
        for load in &mut loads {
            let copy = function.new_value(function.kind(load.results[0]));
            copies.insert(std::mem::replace(&mut load.results[0], copy), copy);
        }
        function[block].uses_mut().for_each(|value| *value = copies.get(value).copied().unwrap_or(*value));
        function[block].insts.splice(..0, loads);
    }
    if changed {
        super::params::remove_dead_code(function);
    }
    changed
}

fn writes(inst: &Inst) -> bool {
    inst.op.is_call() || matches!(inst.op, Op::Store(_) | Op::Copy | Op::Free)
}

/// The blocks that begin with memory as the one at `position` leaves it. A loop's header is never one.
fn reached_unchanged(function: &Function, cfg: &Cfg, position: usize) -> FxHashSet<Block> {
    let (mut reached, mut left_unchanged) =
        (FxHashSet::default(), FxHashSet::from_iter([cfg.order[position]]));
    let mut edges_left = function[cfg.order[position]].exit.edges.len();
    for &block in cfg.order[position + 1..].iter().take(REACH) {
        if edges_left == 0 {
            break;
        }
        edges_left -= cfg.preds[block].iter().filter(|pred| left_unchanged.contains(pred)).count();
        if cfg.preds[block].iter().all(|pred| left_unchanged.contains(pred)) {
            reached.insert(block);
            if !function[block].insts.iter().any(writes) {
                left_unchanged.insert(block);
                edges_left += function[block].exit.edges.len();
            }
        }
    }
    reached
}
