//! Removes block parameters that are always the same value, and all that nothing needs.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::Aliases;
use crate::bytecode::ir::{Block, Function, Value};

/// For each block, the edges into it: the block that each leaves, and its number there.
pub type Incoming = SecondaryMap<Block, SmallVec<(Block, usize), 2>>;

pub fn incoming(function: &Function) -> Incoming {
    let mut incoming = function.per_block::<SmallVec<_, _>>();
    for (block, data) in &function.blocks {
        data.exit.targets().enumerate().for_each(|(at, to)| incoming[to].push((block, at)));
    }
    incoming
}

fn arguments<'a>(
    function: &'a Function,
    incoming: &'a Incoming,
    block: Block,
    index: usize,
) -> impl Iterator<Item = Value> {
    incoming[block].iter().map(move |&(from, edge)| function[from].exit.edges[edge].args[index])
}

/// Assumes that a loop leaves each of its parameters unchanged until that is shown false, which
/// sees through nested loops. The function must be tidy.
pub fn remove_redundant(function: &mut Function) -> bool {
    let joins: Vec<_> =
        function.blocks.keys().skip(1).filter(|&block| !function[block].params.is_empty()).collect();
    if joins.is_empty() {
        return false;
    }
    let incoming = incoming(function);
    let mut is_param = EntitySet::new();
    is_param.extend(joins.iter().flat_map(|&block| function[block].params.iter().copied()));
    let mut same_as = function.per_value::<Option<Value>>();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &joins {
            for (index, &param) in function[block].params.iter().enumerate() {
                if same_as[param] == Some(param) {
                    continue;
                }
                let args = arguments(function, &incoming, block, index).filter(|&arg| arg != param);
                let known =
                    args.filter_map(|arg| if is_param.contains(arg) { same_as[arg] } else { Some(arg) });
                let common = known.filter(|&arg| arg != param).reduce(|a, b| if a == b { a } else { param });
                changed |= std::mem::replace(&mut same_as[param], common) != common;
            }
        }
    }
    let mut aliases = Aliases::default();
    let other = |param: Value| same_as[param].filter(|&other| other != param);
    is_param.iter().for_each(|param| other(param).into_iter().for_each(|other| aliases.set(param, other)));
    retain(function, |param| other(param).is_none());
    aliases.apply(function);
    true
}

pub fn remove_dead_code(function: &mut Function) {
    let incoming = incoming(function);
    #[derive(Clone, Copy, Default)]
    enum Source {
        #[default]
        Nothing,
        Param(Block, usize),
        Inst(Block, usize),
    }
    let mut sources = function.per_value::<Source>();
    let mut work = Vec::new();
    for (block, data) in &function.blocks {
        data.params.iter().enumerate().for_each(|(at, &param)| sources[param] = Source::Param(block, at));
        for (at, inst) in data.insts.iter().enumerate() {
            if inst.op.has_effect() {
                work.extend(inst.uses());
            } else {
                sources[inst.results[0]] = Source::Inst(block, at);
            }
        }
        work.extend(&data.exit.args);
    }
    let mut needed = function.per_value::<bool>();
    while let Some(value) = work.pop() {
        match sources[value] {
            _ if std::mem::replace(&mut needed[value], true) => {}
            Source::Nothing => {}
            Source::Param(block, at) => work.extend(arguments(function, &incoming, block, at)),
            Source::Inst(block, at) => work.extend(&function[block].insts[at].args),
        }
    }
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| inst.op.has_effect() || needed[inst.results[0]]);
    }
    retain(function, |param| needed[param]);
}

/// Removes the other parameters, with their arguments. The function's own stay.
fn retain(function: &mut Function, keep: impl Fn(Value) -> bool) {
    if function.blocks.values().skip(1).all(|block| block.params.iter().all(|&param| keep(param))) {
        return;
    }
    for block in function.blocks.keys() {
        let mut edges = std::mem::take(&mut function[block].exit.edges);
        for edge in &mut edges {
            let mut params = function[edge.to].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        function[block].exit.edges = edges;
    }
    for block in function.blocks.values_mut().skip(1) {
        block.params.retain(|param| keep(*param));
    }
}
