//! Which values should stay in registers, and which in the frame.
//!
//! Cranelift's allocator gives up on a value that lives across a few calls, and reloads it at every
//! use, inner loops included. So a nest of loops that seldom calls gets its own copies of the values
//! that it only reads, and sets all its values aside round the calls that it does make. In a loop that
//! calls often, the values that do not change go to the frame once, rather than being gathered for
//! each place where it might stop.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::bytecode::analysis::{Cfg, Liveness};
use crate::bytecode::ir::{Block, Function, Inst, Op, Value};

/// A nest goes by the header of its outermost loop.
pub type Nest = Block;

#[derive(Default)]
pub struct Nests {
    pub of_block: SecondaryMap<Block, Option<Nest>>,
    /// The operands of a nest's innermost loops that are made outside it.
    pub inputs: FxHashMap<Nest, Vec<Value>>,
    /// The values that are stored to the frame as soon as they are made, and loaded for each use.
    pub residents: EntitySet<Value>,
}

impl Nests {
    pub fn new(function: &Function, cfg: &Cfg, liveness: &Liveness, rare: &EntitySet<Block>) -> Nests {
        let mut nests = Nests::default();
        let mut made_in = function.per_value::<Option<Nest>>();
        for cycle in cfg.loops() {
            let common =
                || cycle.blocks.iter().filter(|&&block| !rare.contains(block)).map(|&b| &function[b]);
            if common().flat_map(|block| &block.insts).any(|inst| always_calls(function, inst)) {
                nests.residents.extend(liveness.live_in[cycle.header].iter().copied());
            } else if nests.of_block[cycle.header].is_none() {
                for &block in &cycle.blocks {
                    nests.of_block[block] = Some(cycle.header);
                    function[block].definitions().for_each(|value| made_in[value] = Some(cycle.header));
                }
                nests.inputs.insert(cycle.header, Vec::new());
            }
            if let Some(nest) = nests.of_block[cycle.header].filter(|_| cycle.is_innermost(cfg)) {
                let operands = common()
                    .flat_map(|block| block.insts.iter().flat_map(|inst| &inst.args).chain(&block.exit.args));
                let inputs = nests.inputs.entry(nest).or_default();
                inputs.extend(
                    operands.filter(|&&value| {
                        function.constant_of(value).is_none() && made_in[value] != Some(nest)
                    }),
                );
                inputs.sort_unstable();
                inputs.dedup();
            }
        }
        for (value, _) in made_in.iter().filter(|(_, nest)| nest.is_some()) {
            nests.residents.remove(value);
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
