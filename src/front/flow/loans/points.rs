//! Numbers the statements and terminators of all blocks. Control reaches a lower number only by a loop's
//! back edge, and the points of a loop are consecutive.

use std::ops::Range;

use crate::front::flow::mir::{BlockId, Body, TerminatorKind};
use crate::front::nesting::Nesting;

pub type Point = u32;

pub struct Points {
    /// Of each block, and one past the last.
    starts: Vec<Point>,
    pub loops: Nesting,
}

impl Points {
    pub fn new(body: &Body) -> Points {
        let (mut starts, mut end, mut loops) = (Vec::with_capacity(body.blocks.len() + 1), 0, Vec::new());
        for block in &body.blocks {
            starts.push(end);
            end += block.statements.len() as Point + 1;
            if let TerminatorKind::Repeat(head) = block.terminator.kind {
                loops.push(starts[head.index()]..end);
            }
        }
        starts.push(end);
        Points { starts, loops: Nesting::new(loops) }
    }

    pub fn count(&self) -> Point {
        self.starts[self.starts.len() - 1]
    }

    pub fn of(&self, block: BlockId) -> Range<Point> {
        self.starts[block.index()]..self.starts[block.index() + 1]
    }

    pub fn block_of(&self, point: Point) -> BlockId {
        BlockId(self.starts.partition_point(|&start| start <= point) as u32 - 1)
    }
}
