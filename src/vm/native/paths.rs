//! The blocks to compile for one way into a function.
//!
//! Code that is entered inside a loop covers that loop, and what follows it only as far as the next
//! poll, where it hands the frame over. So the time to compile it follows the loop and not the
//! function, and an outer loop that proves hot is compiled in its turn, in its natural shape.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::bytecode::analysis::Cfg;
use crate::bytecode::ir::{Block, Function, Op};

/// A block, and whether it is still the turn in which the loop was entered. That turn has its own
/// copy of the blocks, or the loop would have two ways in.
pub type Node = (Block, bool);

pub struct Paths {
    /// The header and the blocks of the innermost loop round the entry.
    scope: Option<(Block, EntitySet<Block>)>,
}

impl Paths {
    pub fn new(cfg: &Cfg, start: Block) -> Paths {
        let innermost = cfg.loops().filter(|cycle| cycle.blocks.contains(&start)).last();
        let scope = innermost.map(|cycle| {
            let mut blocks = EntitySet::new();
            blocks.extend(cycle.blocks);
            (cycle.header, blocks)
        });
        Paths { scope }
    }

    pub fn follow(&self, (_, is_first_turn): Node, to: Block) -> Node {
        let goes_on =
            self.scope.as_ref().is_some_and(|(header, blocks)| to != *header && blocks.contains(to));
        (to, is_first_turn && goes_on)
    }

    /// The index of the poll at which a block hands over, if it does.
    pub fn handover(&self, function: &Function, block: Block) -> Option<usize> {
        self.scope.as_ref().filter(|(_, blocks)| !blocks.contains(block))?;
        function[block].insts.iter().position(|inst| inst.op == Op::Poll)
    }

    /// The nodes that follow `start`'s exit, in reverse postorder, and how many edges lead to each.
    pub fn after(&self, function: &Function, start: Block) -> (Vec<Node>, FxHashMap<Node, usize>) {
        let targets = |block| {
            let goes_on = self.handover(function, block).is_none();
            function[block].exit.targets().rev().filter(move |_| goes_on)
        };
        let (mut order, mut edges) = (Vec::new(), FxHashMap::default());
        let mut stack = vec![((start, true), targets(start))];
        while let Some((node, rest)) = stack.last_mut() {
            let Some(to) = rest.next() else {
                order.push(*node);
                stack.pop();
                continue;
            };
            let next = self.follow(*node, to);
            if *edges.entry(next).and_modify(|count| *count += 1).or_insert(1) == 1 {
                stack.push((next, targets(to)));
            }
        }
        order.pop();
        order.reverse();
        (order, edges)
    }
}
