//! The passes that copy blocks, so that each copy can be simplified for the path that leads to it.
//!
//! A copied value has two definitions. Rather than mend SSA form here, the values that leave the
//! copied blocks go through new slots, which promotion then turns back into values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fold::evaluate;
use super::params;
use crate::bytecode::analysis::{Cfg, Loop};
use crate::bytecode::ir::*;

const MAX_THREADED_INSTS: usize = 8;
const MAX_PEELED_INSTS: usize = 100;

/// Where an edge brings constants that decide a block's branch, gives the edge its own copy of the
/// block. This is what removes the `Option` or `Result` of an inlined call.
pub fn thread_jumps(function: &mut Function) -> bool {
    let (cfg, incoming) = (Cfg::new(function), params::incoming(function));
    let mut plans = Vec::new();
    for (block, data) in &function.blocks {
        if data.exit.edges.len() < 2
            || data.params.is_empty()
            || data.insts.len() > MAX_THREADED_INSTS
            || cfg.is_loop_header(block)
        {
            continue;
        }
        let decided = incoming[block]
            .iter()
            .filter_map(|&(from, at)| Some((outcome(function, &function[from].exit.edges[at])?, from, at)));
        let mut edges: Vec<_> = decided.collect();
        edges.sort_unstable();
        if !edges.is_empty() {
            plans.push((block, edges));
        }
    }
    seal(function, plans.iter().map(|plan| std::slice::from_ref(&plan.0)));
    for (block, edges) in &plans {
        for alike in edges.chunk_by(|a, b| a.0 == b.0) {
            let copy = copy_blocks(function, &[*block])[block];
            let edge = function[copy].exit.edge_for(alike[0].0).clone();
            function[copy].exit = Exit::jump(edge.to, &edge.args);
            alike.iter().for_each(|&(_, from, at)| function[from].exit.edges[at].to = copy);
        }
    }
    !plans.is_empty()
}

/// The value that an edge's target will branch on, if the edge's constants settle it.
fn outcome(function: &Function, edge: &Edge) -> Option<u64> {
    let target = &function[edge.to];
    let mut known: Vec<_> = target
        .params
        .iter()
        .zip(&edge.args)
        .filter_map(|(&param, &arg)| Some((param, function.bits(arg)?)))
        .collect();
    let bits = |known: &[(Value, u64)], value| {
        function.bits(value).or(known.iter().find(|pair| pair.0 == value).map(|pair| pair.1))
    };
    for inst in target.insts.iter().filter(|inst| inst.results.len() == 1 && !inst.args.is_empty()) {
        let args: Option<Vec<_>> = inst.args.iter().map(|&arg| bits(&known, arg)).collect();
        let (from, to) = (function.kind(inst.args[0]), function.kind(inst.results[0]));
        known.extend(args.and_then(|args| Some((inst.results[0], evaluate(inst.op, from, to, &args)?))));
    }
    bits(&known, target.exit.args[0])
}

/// The loops that have no loop inside and make no calls, with their sizes.
pub fn tight_loops(function: &Function) -> Vec<(Loop, usize)> {
    let cfg = Cfg::new(function);
    let calls = |inst: &Inst| inst.op.is_call() || matches!(inst.op, Op::Alloc | Op::Free | Op::Copy);
    let measure = |cycle: Loop| {
        let size = cycle.insts(function).count();
        (cycle.is_innermost(&cfg) && !cycle.insts(function).any(calls)).then_some((cycle, size))
    };
    cfg.loops().filter_map(measure).collect()
}

/// Runs the first turn of each tight loop ahead of it. What does not change between turns is then
/// computed, loaded and checked only there, and nothing runs that would not have run.
pub fn peel_loops(function: &mut Function) -> bool {
    let mut loops = tight_loops(function);
    loops.retain(|(cycle, size)| *size <= MAX_PEELED_INSTS && repeats_work(function, cycle));
    let incoming = params::incoming(function);
    seal(function, loops.iter().map(|(cycle, _)| &cycle.blocks[..]));
    // Last first, so that a loop's copy takes along an exit that already leads into the next one's.
    for (cycle, _) in loops.iter().rev() {
        let first_turn = copy_turn(function, cycle, cycle.header)[&cycle.header];
        for &(from, at) in incoming[cycle.header].iter().filter(|edge| !cycle.blocks.contains(&edge.0)) {
            function[from].exit.edges[at].to = first_turn;
        }
    }
    !loops.is_empty()
}

fn repeats_work(function: &Function, cycle: &Loop) -> bool {
    let changing: FxHashSet<_> =
        cycle.blocks.iter().flat_map(|&block| function[block].definitions()).collect();
    cycle.insts(function).any(|inst| {
        inst.op.is_repeatable()
            && !matches!(inst.op, Op::Assume(_))
            && inst.args.iter().all(|arg| !changing.contains(arg))
    })
}

/// Copies one turn of a loop, to be followed by `next`, and gives each block's copy.
pub fn copy_turn(function: &mut Function, cycle: &Loop, next: Block) -> FxHashMap<Block, Block> {
    let copies = copy_blocks(function, &cycle.blocks);
    for &copy in copies.values() {
        for edge in &mut function[copy].exit.edges {
            edge.to =
                if edge.to == cycle.header { next } else { copies.get(&edge.to).copied().unwrap_or(edge.to) };
        }
    }
    copies
}

/// Makes each of these disjoint groups of blocks pass its values to the rest through slots.
pub fn seal<'a>(function: &mut Function, groups: impl Iterator<Item = &'a [Block]>) {
    let mut group_of = function.per_block::<Option<usize>>();
    let mut home = function.per_value::<Option<Block>>();
    for (group, blocks) in groups.enumerate() {
        for &block in blocks {
            group_of[block] = Some(group);
            function[block].definitions().for_each(|value| home[value] = Some(block));
        }
    }
    let mut slots = FxHashMap::default();
    let mut stores = Vec::new();
    for block in function.blocks.keys() {
        let mut data = std::mem::take(&mut function[block]);
        let mut loads: Vec<(Value, Inst)> = Vec::new();
        for value in data.uses_mut() {
            let Some(home) = home[*value].filter(|&home| group_of[home] != group_of[block]) else { continue };
            if !loads.iter().any(|load| load.0 == *value) {
                let access = Access::any(function.kind(*value).scalar(), 0);
                let address = *slots.entry(*value).or_insert_with(|| {
                    let slot = function.slots.push(8);
                    let address = function.constant(Kind::Int, Constant::Slot(slot, 0));
                    stores.push((home, Inst::new(Op::Store(access), &[address, *value], &[])));
                    address
                });
                loads.push((
                    *value,
                    Inst::new(Op::Load(access), &[address], &[function.new_value(access.scalar.kind())]),
                ));
            }
            *value = loads.iter().find(|load| load.0 == *value).map_or(*value, |load| load.1.results[0]);
        }
        data.insts.splice(..0, loads.into_iter().map(|load| load.1));
        function[block] = data;
    }
    stores.into_iter().for_each(|(block, store)| function[block].insts.push(store));
}

/// Copies blocks, with new values for those they define. Their edges lead where the originals' do.
fn copy_blocks(function: &mut Function, blocks: &[Block]) -> FxHashMap<Block, Block> {
    let defined: Vec<_> = blocks.iter().flat_map(|&block| function[block].definitions()).collect();
    let renamed: FxHashMap<_, _> =
        defined.into_iter().map(|value| (value, function.new_value(function.kind(value)))).collect();
    let copy = |&block: &Block| {
        let mut data = function[block].clone();
        data.rename(|value| renamed.get(&value).copied().unwrap_or(value));
        (block, function.blocks.push(data))
    };
    blocks.iter().map(copy).collect()
}
