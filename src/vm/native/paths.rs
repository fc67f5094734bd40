//! The blocks to compile for one way into a function.
//!
//! Entering in the middle of nested loops would merge them into one, and spoil the code of the
//! innermost. So the rest of each enclosing loop's current turn gets its own copy of the blocks, and
//! from the next turn on, that loop runs in its natural shape.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::bytecode::analysis::Cfg;
use crate::bytecode::ir::{Block, Function};

/// Only this many of the innermost enclosing loops are kept apart.
const MAX_COPIES: usize = 3;

/// A block, and how many of the enclosing loops have begun a new turn on the way to it.
pub type Node = (Block, usize);

pub struct Paths {
    /// The headers of the loops round the entry, innermost first.
    headers: Vec<Block>,
    /// How many of those loops each block lies outside.
    outside: SecondaryMap<Block, usize>,
}

impl Paths {
    pub fn new(cfg: &Cfg, start: Block) -> Paths {
        let around: Vec<_> = cfg.loops().filter(|cycle| cycle.blocks.contains(&start)).collect();
        let around = &around[around.len().saturating_sub(MAX_COPIES)..];
        let mut outside = SecondaryMap::with_default(around.len());
        around.iter().flat_map(|cycle| &cycle.blocks).for_each(|&block| outside[block] -= 1);
        Paths { headers: around.iter().rev().map(|cycle| cycle.header).collect(), outside }
    }

    pub fn follow(&self, (_, turns): Node, to: Block) -> Node {
        let begun = self.headers.iter().position(|&header| header == to).map_or(0, |at| at + 1);
        // What lies outside a loop needs no copy for that loop's sake.
        (to, turns.max(begun).max(self.outside[to]))
    }

    /// The nodes that follow `start`'s exit, in reverse postorder, and how many edges lead to each.
    pub fn after(&self, function: &Function, start: Block) -> (Vec<Node>, FxHashMap<Node, usize>) {
        let (mut order, mut edges) = (Vec::new(), FxHashMap::default());
        let mut stack = vec![((start, 0), function[start].exit.targets().rev())];
        while let Some((node, targets)) = stack.last_mut() {
            let Some(to) = targets.next() else {
                order.push(*node);
                stack.pop();
                continue;
            };
            let next = self.follow(*node, to);
            if *edges.entry(next).and_modify(|count| *count += 1).or_insert(1) == 1 {
                stack.push((next, function[to].exit.targets().rev()));
            }
        }
        order.pop();
        order.reverse();
        (order, edges)
    }
}
