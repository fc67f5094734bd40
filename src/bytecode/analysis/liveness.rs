//! Which values are still needed where. Constants never count.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::Cfg;
use crate::bytecode::ir::{Block, Function, Value};

pub struct Liveness {
    /// Needed on entering a block, its own parameters aside.
    pub live_in: SecondaryMap<Block, Vec<Value>>,
}

impl Liveness {
    /// Walks back from each use to the definition, so it costs only as much as its answer is large.
    pub fn new(function: &Function, cfg: &Cfg) -> Liveness {
        let mut home = function.per_value::<Option<Block>>();
        let mut uses = Vec::new();
        for &block in &cfg.order {
            function[block].definitions().for_each(|value| home[value] = Some(block));
            let from_elsewhere = |&value: &Value| home[value].is_some_and(|home| home != block);
            uses.extend(function[block].uses().filter(from_elsewhere).map(|value| (value, block)));
        }
        uses.sort_unstable();
        let mut live_in = function.per_block::<Vec<Value>>();
        let mut work = Vec::new();
        for (value, block) in uses {
            work.push(block);
            while let Some(block) = work.pop() {
                if home[value] != Some(block) && live_in[block].last() != Some(&value) {
                    live_in[block].push(value);
                    work.extend(&cfg.preds[block]);
                }
            }
        }
        Liveness { live_in }
    }

    /// Shows `visit` each instruction of a block, last first, with the values needed after it.
    /// Gives those needed before the first.
    pub fn walk_back(
        &self,
        function: &Function,
        block: Block,
        mut visit: impl FnMut(usize, &FxHashSet<Value>),
    ) -> FxHashSet<Value> {
        let is_variable = |&value: &Value| function.constant_of(value).is_none();
        let exit = &function[block].exit;
        let mut live: FxHashSet<Value> = exit.uses().filter(is_variable).collect();
        live.extend(exit.targets().flat_map(|to| &self.live_in[to]));
        for (index, inst) in function[block].insts.iter().enumerate().rev() {
            visit(index, &live);
            for result in &inst.results {
                live.remove(result);
            }
            live.extend(inst.uses().filter(is_variable));
        }
        live
    }
}
