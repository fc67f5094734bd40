//! Numbers the statements and terminators of all blocks. Control reaches a lower number only by a loop's
//! back edge, and the points of a loop are consecutive.

use std::ops::Range;

use crate::front::flow::mir::{BlockId, Body, TerminatorKind};

pub type Point = u32;

pub struct Points {
    /// Of each block, and one past the last.
    starts: Vec<Point>,
    /// In the order of their starts, each with the index of the loop around it.
    loops: Vec<(Range<Point>, Option<usize>)>,
}

impl Points {
    pub fn new(body: &Body) -> Points {
        let mut points = Points { starts: Vec::with_capacity(body.blocks.len() + 1), loops: Vec::new() };
        let (mut end, mut loops) = (0, Vec::new());
        for block in &body.blocks {
            points.starts.push(end);
            end += block.statements.len() as Point + 1;
            if let TerminatorKind::Repeat(head) = block.terminator.kind {
                loops.push(points.starts[head.index()]..end);
            }
        }
        points.starts.push(end);
        loops.sort_by_key(|range| range.start);
        for range in loops {
            let outer = points.innermost_loop(range.start);
            points.loops.push((range, outer));
        }
        points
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

    fn innermost_loop(&self, point: Point) -> Option<usize> {
        let latest = self.loops.partition_point(|(range, _)| range.start <= point).checked_sub(1);
        std::iter::successors(latest, |&index| self.loops[index].1)
            .find(|&index| point < self.loops[index].0.end)
    }

    /// Innermost first.
    pub fn loops_around(&self, point: Point) -> impl Iterator<Item = &Range<Point>> {
        std::iter::successors(self.innermost_loop(point), |&index| self.loops[index].1)
            .map(|index| &self.loops[index].0)
    }
}
