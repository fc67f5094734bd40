//! The points at which a region is in use: those where some local is live whose regions it outlives.
//! Only the regions that a loan may need are ever worked out.

use std::ops::Range;

use super::constraints::Constraints;
use super::regions::{Edge, Var};
use super::{Point, Points};
use crate::front::deep;
use crate::front::flow::bits::Bits;
use crate::front::flow::mir::{BlockId, Local};

/// The edges, grouped by the region that must be the longer.
pub struct Graph {
    edges: Vec<Edge>,
    starts: Vec<u32>,
}

impl Graph {
    pub fn new(mut edges: Vec<Edge>, regions: u32) -> Graph {
        edges.sort_by_key(|edge| edge.longer);
        let mut starts = vec![0; regions as usize + 1];
        edges.iter().for_each(|edge| starts[edge.longer.index() + 1] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        Graph { edges, starts }
    }

    pub fn regions(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn from(&self, region: Var) -> &[Edge] {
        &self.edges[self.starts[region.index()] as usize..self.starts[region.index() + 1] as usize]
    }

    /// The edges by which a search from `region` first finds each other region. It stops at `ends`.
    pub fn search(&self, region: Var, ends: &Range<Var>) -> Vec<Edge> {
        let mut seen = vec![false; self.regions()];
        seen[region.index()] = true;
        let (mut found, mut next, mut current) = (Vec::<Edge>::new(), 0, region);
        loop {
            if current == region || !ends.contains(&current) {
                let is_new = |edge: &&Edge| !std::mem::replace(&mut seen[edge.shorter.index()], true);
                found.extend(self.from(current).iter().filter(is_new));
            }
            let Some(edge) = found.get(next) else { return found };
            (current, next) = (edge.shorter, next + 1);
        }
    }
}

/// A use of a local, or the end of its old value.
#[derive(Clone, Copy)]
pub struct Mention {
    pub local: Local,
    pub point: Point,
    pub is_use: bool,
}

#[derive(Clone)]
pub enum Extent {
    /// The region outlives the call.
    Everywhere,
    Points(Bits),
}

impl Extent {
    pub fn contains(&self, point: Point) -> bool {
        self.first_gap(point..point + 1).is_none()
    }

    pub fn first_gap(&self, points: Range<Point>) -> Option<Point> {
        let Extent::Points(bits) = self else { return None };
        bits.first_gap(points.start as usize..points.end as usize).map(|point| point as Point)
    }

    fn absorb(&mut self, other: &Extent) {
        match (&mut *self, other) {
            (Extent::Points(own), Extent::Points(other)) => _ = own.union(other),
            _ => *self = Extent::Everywhere,
        }
    }
}

#[derive(Clone)]
enum Visit {
    No,
    /// At this height of the stack.
    Open(usize),
    Done(Extent),
}

pub struct Extents<'a> {
    constraints: &'a Constraints<'a>,
    graph: &'a Graph,
    points: &'a Points,
    /// Ordered by local, then by point.
    mentions: &'a [Mention],
    predecessors: Option<Vec<Vec<BlockId>>>,
    live: Vec<Option<Bits>>,
    visits: Vec<Visit>,
    stack: Vec<Var>,
}

impl<'a> Extents<'a> {
    pub fn new(
        constraints: &'a Constraints,
        graph: &'a Graph,
        points: &'a Points,
        mentions: &'a [Mention],
    ) -> Self {
        let mut visits = vec![Visit::No; graph.regions()];
        visits[..constraints.universal.end.index()].fill(Visit::Done(Extent::Everywhere));
        let live = vec![None; constraints.regions.draft.body.locals.len()];
        Extents { constraints, graph, points, mentions, predecessors: None, live, visits, stack: Vec::new() }
    }

    pub fn of(&mut self, region: Var) -> Extent {
        self.visit(region).0
    }

    /// Tarjan's search, since regions that outlive each other have one extent. Gives what is known of the
    /// extent, and the lowest region on the stack that this one outlives.
    fn visit(&mut self, region: Var) -> (Extent, usize) {
        let nothing = Bits::new(self.points.count() as usize);
        match &self.visits[region.index()] {
            Visit::Done(extent) => return (extent.clone(), usize::MAX),
            Visit::Open(height) => return (Extent::Points(nothing), *height),
            Visit::No => {}
        }
        let height = self.stack.len();
        self.visits[region.index()] = Visit::Open(height);
        self.stack.push(region);
        let owner = self.constraints.owners.get(region.index()).copied().flatten();
        let (mut extent, mut lowest) =
            (Extent::Points(owner.map_or(nothing, |local| self.liveness(local))), height);
        for edge in self.graph.from(region) {
            let (shorter, low) = deep(|| self.visit(edge.shorter));
            extent.absorb(&shorter);
            lowest = lowest.min(low);
        }
        if lowest < height {
            return (extent, lowest);
        }
        for member in self.stack.drain(height..) {
            self.visits[member.index()] = Visit::Done(extent.clone());
        }
        (extent, usize::MAX)
    }

    /// The points on entry to which a local holds a value that may yet be used.
    fn liveness(&mut self, local: Local) -> Bits {
        if let Some(live) = &self.live[local.index()] {
            return live.clone();
        }
        let mentions = &self.mentions[self.mentions.partition_point(|mention| mention.local < local)..];
        let mentions = &mentions[..mentions.partition_point(|mention| mention.local == local)];
        let mut live = Bits::new(self.points.count() as usize);
        let mut pending = Vec::new();
        for used in mentions.iter().filter(|mention| mention.is_use) {
            let mut next = Some(used.point);
            while let Some(point) = next.take().or_else(|| pending.pop()) {
                if live.contains(point as usize) {
                    continue;
                }
                let block = self.points.block_of(point);
                let start = self.points.of(block).start;
                // An earlier use in the block is followed back by itself, so any mention ends the run.
                let earlier = mentions[..mentions.partition_point(|mention| mention.point < point)].last();
                let from = earlier.map_or(start, |mention| start.max(mention.point + 1));
                live.insert(from as usize..point as usize + 1);
                if earlier.is_none_or(|mention| mention.point < start) {
                    let body = &self.constraints.regions.draft.body;
                    let before = &self.predecessors.get_or_insert_with(|| body.predecessors())[block.index()];
                    pending.extend(before.iter().map(|&block| self.points.of(block).end - 1));
                }
            }
        }
        self.live[local.index()].insert(live).clone()
    }
}
