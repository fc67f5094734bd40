//! The loops whose values should stay in registers, and those values.
//!
//! Cranelift's allocator gives up on a value that lives across a few calls, and reloads it at every
//! use, inner loops included. So a nest of loops that seldom calls gets its own copies of the values
//! that it only reads, and sets all its values aside round the calls that it does make.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::bytecode::analysis::Cfg;
use crate::bytecode::ir::{Block, Function, Inst, Op, Value};

/// A nest goes by the header of its outermost loop.
pub type Nest = Block;

#[derive(Default)]
pub struct Nests {
    pub of_block: SecondaryMap<Block, Option<Nest>>,
    /// The operands of a nest's innermost loops that are made outside it.
    pub inputs: FxHashMap<Nest, Vec<Value>>,
}

impl Nests {
    pub fn new(function: &Function, cfg: &Cfg, rare: &EntitySet<Block>) -> Nests {
        let mut nests = Nests::default();
        let mut made_in = function.per_value();
        for cycle in cfg.loops() {
            let common =
                || cycle.blocks.iter().filter(|&&block| !rare.contains(block)).map(|&b| &function[b]);
            let calls = || common().flat_map(|block| &block.insts).any(|inst| always_calls(function, inst));
            if nests.of_block[cycle.header].is_none() && !calls() {
                for &block in &cycle.blocks {
                    nests.of_block[block] = Some(cycle.header);
                    function[block].definitions().for_each(|value| made_in[value] = Some(cycle.header));
                }
            }
            let Some(nest) = nests.of_block[cycle.header] else { continue };
            let inputs = nests.inputs.entry(nest).or_default();
            if cycle.is_innermost(cfg) {
                let operands = common().flat_map(|block| {
                    block.insts.iter().flat_map(|inst| &inst.args).chain(&block.exit.args).copied()
                });
                inputs.extend(
                    operands.filter(|&value| {
                        function.constant_of(value).is_none() && made_in[value] != Some(nest)
                    }),
                );
                inputs.sort_unstable();
                inputs.dedup();
            }
        }
        nests
    }
}

/// Blocks of a known size come from lists, and go back to them, mostly without a call.
fn always_calls(function: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Alloc | Op::Free => inst.args.last().is_some_and(|&bytes| function.bits(bytes).is_none()),
        op => op.is_call() || op == Op::Copy,
    }
}
