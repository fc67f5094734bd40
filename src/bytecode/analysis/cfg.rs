//! The shape of a function: order, predecessors, dominators and loops. Nothing here recurses, since
//! a function may have any number of blocks.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::bytecode::ir::{Block, ExitKind, Function, Inst};

const UNREACHED: u32 = u32::MAX;

pub struct Cfg {
    /// The reachable blocks in reverse postorder: each comes after those that dominate it.
    pub order: Vec<Block>,
    position: SecondaryMap<Block, u32>,
    /// One entry for each edge from a reachable block.
    pub preds: SecondaryMap<Block, SmallVec<Block, 2>>,
}

/// A step of a walk over the dominator tree.
#[derive(Clone, Copy)]
pub enum Visit {
    Enter(Block),
    Leave,
}

#[derive(Clone)]
pub struct Loop {
    pub header: Block,
    /// In reverse postorder, so the header is first.
    pub blocks: Vec<Block>,
}

impl Loop {
    pub fn insts<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = &'a Inst> {
        self.blocks.iter().flat_map(|&block| &function[block].insts)
    }

    pub fn is_innermost(&self, cfg: &Cfg) -> bool {
        !self.blocks[1..].iter().any(|&block| cfg.is_loop_header(block))
    }
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let start = Function::ENTRY;
        let mut order = Vec::with_capacity(function.blocks.len());
        let mut preds = function.per_block::<SmallVec<Block, 2>>();
        // Taking the last edge first puts a branch's first target right after it.
        let mut stack = Vec::with_capacity(function.blocks.len());
        stack.push((start, function[start].exit.targets().rev()));
        while let Some((block, targets)) = stack.last_mut() {
            let Some(next) = targets.next() else {
                order.push(*block);
                stack.pop();
                continue;
            };
            preds[next].push(*block);
            if preds[next].len() == 1 {
                stack.push((next, function[next].exit.targets().rev()));
            }
        }
        order.reverse();
        let mut position = SecondaryMap::with_default(UNREACHED);
        position.resize(function.blocks.len());
        for (at, &block) in (0..).zip(&order) {
            position[block] = at;
        }
        Cfg { order, position, preds }
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position[to] <= self.position[from]
    }

    pub fn is_loop_header(&self, block: Block) -> bool {
        self.preds[block].iter().any(|&pred| self.is_back_edge(pred, block))
    }

    /// The position of each block's immediate dominator, by Cooper, Harvey and Kennedy's iteration.
    fn dominators(&self) -> Vec<u32> {
        let mut parents = vec![UNREACHED; self.order.len()];
        parents[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (at, &block) in self.order.iter().enumerate().skip(1) {
                let preds = self.preds[block].iter().map(|&pred| self.position[pred]);
                let common =
                    preds.filter(|&pred| parents[pred as usize] != UNREACHED).reduce(|mut a, mut b| {
                        while a != b {
                            let later = if a > b { &mut a } else { &mut b };
                            *later = parents[*later as usize];
                        }
                        a
                    });
                let parent = common.expect("some predecessor comes earlier in the order");
                changed |= std::mem::replace(&mut parents[at], parent) != parent;
            }
        }
        parents
    }

    /// Enters each block after all its predecessors but those of back edges, and leaves it after
    /// all the blocks that it dominates.
    pub fn dominator_walk(&self) -> Vec<Visit> {
        let mut children = vec![SmallVec::<u32, 2>::new(); self.order.len()];
        for (at, parent) in (0..).zip(self.dominators()).skip(1) {
            children[parent as usize].push(at);
        }
        let mut walk = Vec::with_capacity(2 * self.order.len());
        let mut stack = vec![Some(0)];
        while let Some(step) = stack.pop() {
            walk.push(step.map_or(Visit::Leave, |at: u32| Visit::Enter(self.order[at as usize])));
            if let Some(at) = step {
                stack.push(None);
                stack.extend(children[at as usize].iter().rev().map(|&child| Some(child)));
            }
        }
        walk
    }

    /// The blocks on the cycles through a header, which include its inner loops.
    pub fn loop_at(&self, header: Block) -> Loop {
        let mut inside = rustc_hash::FxHashSet::from_iter([header]);
        let mut work: Vec<_> = self.preds[header].to_vec();
        while let Some(block) = work.pop() {
            if self.position[block] > self.position[header] && inside.insert(block) {
                work.extend(&self.preds[block]);
            }
        }
        let mut blocks: Vec<_> = inside.into_iter().collect();
        blocks.sort_by_key(|&block| self.position[block]);
        Loop { header, blocks }
    }

    /// Outer loops come before those inside them.
    pub fn loops(&self) -> impl Iterator<Item = Loop> {
        self.order.iter().filter(|&&block| self.is_loop_header(block)).map(|&header| self.loop_at(header))
    }

    /// How many loops each block lies in.
    pub fn depths(&self) -> SecondaryMap<Block, u32> {
        let mut depths = SecondaryMap::new();
        self.loops().flat_map(|cycle| cycle.blocks).for_each(|block| depths[block] += 1);
        depths
    }

    /// The blocks from which every path ends in a trap.
    pub fn doomed_blocks(&self, function: &Function) -> EntitySet<Block> {
        let mut doomed = EntitySet::new();
        for &block in self.order.iter().rev() {
            let exit = &function[block].exit;
            if exit.kind != ExitKind::Return && exit.targets().all(|to| doomed.contains(to)) {
                doomed.insert(block);
            }
        }
        doomed
    }
}
