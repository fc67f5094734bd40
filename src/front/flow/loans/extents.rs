//! The points at which a region is in use: those where some local is live whose regions it outlives.
//! The last such point is cheap to bound, and settles most loans. The rest is worked out on demand.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::constraints::Constraints;
use super::groups::Groups;
use super::points::{Point, Points};
use super::regions::{Edge, Var};
use crate::front::deep;
use crate::front::flow::bits::Bits;
use crate::front::flow::mir::{BlockId, Local};

/// The edges, grouped by the region that must be the longer.
pub struct Graph(Groups<Edge>);

impl Graph {
    pub fn new(edges: &[Edge], regions: u32) -> Graph {
        Graph(Groups::new(edges, regions as usize, |edge| edge.longer.index()))
    }

    pub fn regions(&self) -> usize {
        self.0.count()
    }

    pub fn from(&self, region: Var) -> &[Edge] {
        self.0.of(region.index())
    }

    /// The edges by which a search from `region` first finds each other region. It stops at `ends`.
    pub fn search(&self, region: Var, ends: &Range<Var>) -> Vec<Edge> {
        let mut seen = FxHashSet::with_capacity_and_hasher(28, Default::default());
        seen.insert(region);
        let (mut found, mut next, mut current) = (Vec::<Edge>::with_capacity(16), 0, region);
        loop {
            if current == region || !ends.contains(&current) {
                let is_new = |edge: &&Edge| seen.insert(edge.shorter);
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
}

/// Something known of a region that takes in the same of each region that it outlives.
trait Fact: Clone + Default {
    fn absorb(&mut self, other: &Self);
}

impl Fact for Point {
    fn absorb(&mut self, other: &Point) {
        *self = (*self).max(*other);
    }
}

impl Fact for Option<Extent> {
    fn absorb(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Some(Extent::Points(own)), Some(Extent::Points(other))) => _ = own.union(other),
            (Some(Extent::Everywhere), _) | (_, None) => {}
            _ => self.clone_from(other),
        }
    }
}

#[derive(Clone)]
enum Visit<T> {
    No,
    /// At this height of the stack.
    Open(u32),
    Done(T),
}

/// Tarjan's search, since regions that outlive each other share their facts.
struct Closure<'a, T> {
    graph: &'a Graph,
    visits: Vec<Visit<T>>,
    stack: Vec<Var>,
}

impl<'a, T: Fact> Closure<'a, T> {
    fn new(graph: &'a Graph, constraints: &Constraints, of_universal: T) -> Self {
        let mut visits = vec![Visit::No; graph.regions()];
        visits[..constraints.universal.end.index()].fill(Visit::Done(of_universal));
        Closure { graph, visits, stack: Vec::new() }
    }

    /// Gives what is known so far, and the lowest region on the stack that this one outlives.
    fn visit(&mut self, region: Var, own: &mut impl FnMut(Var) -> T) -> (T, u32) {
        match &self.visits[region.index()] {
            Visit::Done(fact) => return (fact.clone(), u32::MAX),
            Visit::Open(height) => return (T::default(), *height),
            Visit::No => {}
        }
        let height = self.stack.len() as u32;
        self.visits[region.index()] = Visit::Open(height);
        self.stack.push(region);
        let (mut fact, mut lowest) = (own(region), height);
        for edge in self.graph.from(region) {
            let (shorter, low) = deep(|| self.visit(edge.shorter, own));
            fact.absorb(&shorter);
            lowest = lowest.min(low);
        }
        if lowest < height {
            return (fact, lowest);
        }
        for member in self.stack.drain(height as usize..) {
            self.visits[member.index()] = Visit::Done(fact.clone());
        }
        (fact, u32::MAX)
    }
}

pub struct Extents<'a> {
    horizons: Closure<'a, Point>,
    extents: Option<Closure<'a, Option<Extent>>>,
    liveness: Liveness<'a>,
}

impl<'a> Extents<'a> {
    pub fn new(
        constraints: &'a Constraints,
        graph: &'a Graph,
        points: &'a Points,
        mentions: &'a Groups<Mention>,
    ) -> Self {
        let liveness =
            Liveness { constraints, points, mentions, predecessors: None, known: FxHashMap::default() };
        Extents { horizons: Closure::new(graph, constraints, Point::MAX), extents: None, liveness }
    }

    /// A point after which the region is not in use.
    pub fn horizon(&mut self, region: Var) -> Point {
        let liveness = &self.liveness;
        self.horizons
            .visit(region, &mut |region| liveness.owner(region).map_or(0, |local| liveness.horizon(local)))
            .0
    }

    pub fn of(&mut self, region: Var) -> Option<Extent> {
        let liveness = &mut self.liveness;
        let start = || Closure::new(self.horizons.graph, liveness.constraints, Some(Extent::Everywhere));
        let extents = self.extents.get_or_insert_with(start);
        extents.visit(region, &mut |region| Some(Extent::Points(liveness.of(liveness.owner(region)?)))).0
    }
}

struct Liveness<'a> {
    constraints: &'a Constraints<'a>,
    points: &'a Points,
    mentions: &'a Groups<Mention>,
    predecessors: Option<Vec<Vec<BlockId>>>,
    known: FxHashMap<Local, Bits>,
}

impl Liveness<'_> {
    fn owner(&self, region: Var) -> Option<Local> {
        *self.constraints.owners.get(region.index())?
    }

    /// A local is live past its last use only in the loops around that use that start after its first value.
    fn horizon(&self, local: Local) -> Point {
        let mentions = self.mentions.of(local.index());
        let Some(last) = mentions.iter().rfind(|mention| mention.is_use) else { return 0 };
        let is_parameter = local.index() <= self.constraints.regions.draft.body.parameters;
        let loops = self
            .points
            .loops
            .around(last.point)
            .take_while(|points| is_parameter || points.start > mentions[0].point);
        loops.last().map_or(last.point, |points| points.end - 1)
    }

    /// The points on entry to which a local holds a value that may yet be used.
    fn of(&mut self, local: Local) -> Bits {
        if let Some(live) = self.known.get(&local) {
            return live.clone();
        }
        let mentions = self.mentions.of(local.index());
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
        self.known.insert(local, live.clone());
        live
    }
}
