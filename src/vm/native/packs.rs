//! Finds where the turns of an unrolled loop do the same to neighbouring elements, so that vector
//! instructions can take several at once.

use cranelift_codegen::ir::Type;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::bytecode::ir::{Access, Inst, IntOp, Kind, Op, Scalar, UnaryOp, Value};

/// The widest vector that Cranelift has.
const VECTOR_BYTES: usize = 16;

/// How a vector is made. Operands are positions in `Plan::packs`.
pub enum Pack {
    Repeat(Value),
    Load(Value, i32),
    Apply(Op, Vec<usize>),
}

/// The bytes that a turn touches at one address.
#[derive(Clone, Copy)]
pub struct Stretch {
    /// The address, or its base if all the addresses add the same to theirs.
    pub origin: Value,
    pub start: i32,
    pub end: i32,
}

/// A way to run straight code with all its loads before all its stores.
pub struct Plan {
    scalar: Scalar,
    /// What is loaded, or made from what is. The vectors stand in for these and for the stores.
    pub replaced: FxHashSet<Value>,
    /// By their lanes; each comes after its operands.
    pub packs: IndexMap<Vec<Value>, Pack, FxBuildHasher>,
    /// An address, an offset and a pack.
    pub stores: Vec<(Value, i32, usize)>,
    /// The plan holds only if none of these pairs overlaps.
    pub apart: Vec<(Stretch, Stretch)>,
}

type Made<'a> = FxHashMap<Value, &'a Inst>;

impl Plan {
    /// None of the instructions can stop.
    pub fn new(insts: &[Inst]) -> Option<Plan> {
        let scalar = insts.iter().find_map(|inst| access(inst).filter(|_| is_store(inst)))?.scalar;
        let made: Made = insts.iter().filter_map(|inst| Some((*inst.results.first()?, inst))).collect();
        let (replaced, packs, stores, apart) = Default::default();
        let mut plan = Plan { scalar, replaced, packs, stores, apart };
        let mut streams = IndexMap::<Value, Vec<&Inst>, FxBuildHasher>::default();
        for inst in insts {
            if access(inst).is_some() {
                streams.entry(inst.args[0]).or_default().push(inst);
            } else if inst.op.has_effect() {
                return None;
            }
            if access(inst).is_some() || inst.args.iter().any(|arg| plan.replaced.contains(arg)) {
                plan.replaced.extend(&inst.results);
            }
        }

        let mut stretches = Vec::new();
        let index = made.get(streams.first()?.0)?.args.last();
        for (&address, accesses) in &streams {
            let element = made.get(&address).filter(|made| made.op == Op::Index(scalar.bytes()))?;
            if plan.replaced.contains(&address) || !accesses.iter().all(|inst| plan.is_lane(inst)) {
                return None;
            }
            let written = plan.pack_stores(&made, address, accesses)?;
            let offsets = || accesses.iter().map(|inst| offset(inst));
            let (start, end) = (offsets().min()?, offsets().max()?.checked_add(scalar.bytes() as i32)?);
            stretches.push((Stretch { origin: address, start, end }, element, written));
        }
        if stretches.iter().all(|(_, element, _)| element.args.last() == index) {
            stretches.iter_mut().for_each(|(stretch, element, _)| stretch.origin = element.args[0]);
        }
        for (at, a) in stretches.iter().enumerate() {
            plan.apart.extend(stretches[..at].iter().filter(|b| a.2 || b.2).map(|b| (a.0, b.0)));
        }
        Some(plan)
    }

    pub fn vector_type(&self) -> Type {
        let lane = match self.scalar.kind() {
            Kind::Int => super::arithmetic::narrow_type(self.scalar),
            kind => super::arithmetic::type_of(kind),
        };
        lane.by(self.lanes() as u32).expect("a scalar divides a vector")
    }

    pub fn replaces(&self, inst: &Inst) -> bool {
        inst.results.first().is_none_or(|result| self.replaced.contains(result))
    }

    fn lanes(&self) -> usize {
        VECTOR_BYTES / self.scalar.bytes() as usize
    }

    fn is_lane(&self, inst: &Inst) -> bool {
        access(inst).is_some_and(|Access { scalar, .. }| {
            (scalar.bytes(), scalar.kind()) == (self.scalar.bytes(), self.scalar.kind())
        })
    }

    fn are_neighbours(&self, accesses: &[&Inst]) -> bool {
        let step = i64::from(self.scalar.bytes());
        accesses.is_sorted_by(|a, b| {
            a.args[0] == b.args[0] && i64::from(offset(b)) - i64::from(offset(a)) == step
        })
    }

    /// Says whether there are any. They must fill whole vectors, and no load may follow one of its bytes.
    fn pack_stores(&mut self, made: &Made, address: Value, accesses: &[&Inst]) -> Option<bool> {
        let mut stores: Vec<&Inst> = Vec::new();
        for &inst in accesses {
            if stores.iter().any(|store| offset(store).abs_diff(offset(inst)) < self.scalar.bytes()) {
                return None;
            }
            stores.extend(Some(inst).filter(|inst| is_store(inst)));
        }
        for lanes in stores.chunks(self.lanes()) {
            if lanes.len() < self.lanes() || !self.are_neighbours(lanes) {
                return None;
            }
            let pack = self.pack(made, lanes.iter().map(|store| store.args[1]).collect())?;
            self.stores.push((address, offset(lanes[0]), pack));
        }
        Some(!stores.is_empty())
    }

    /// Recurses no deeper than an unrolled loop is long.
    fn pack(&mut self, made: &Made, lanes: Vec<Value>) -> Option<usize> {
        if let Some(known) = self.packs.get_index_of(&lanes) {
            return Some(known);
        }
        if !self.replaced.contains(&lanes[0]) {
            let pack = lanes.iter().all(|&lane| lane == lanes[0]).then_some(Pack::Repeat(lanes[0]))?;
            return Some(self.packs.insert_full(lanes, pack).0);
        }
        let insts: Vec<_> = lanes.iter().map(|lane| made.get(lane).copied()).collect::<Option<_>>()?;
        let first = insts[0];
        let pack = if insts.iter().all(|inst| self.is_lane(inst)) {
            self.are_neighbours(&insts).then_some(Pack::Load(first.args[0], offset(first)))?
        } else if self.has_vector_form(first.op) && insts.iter().all(|inst| inst.op == first.op) {
            let operand = |at: usize| self.pack(made, insts.iter().map(|inst| inst.args[at]).collect());
            Pack::Apply(first.op, (0..first.args.len()).map(operand).collect::<Option<_>>()?)
        } else {
            return None;
        };
        Some(self.packs.insert_full(lanes, pack).0)
    }

    /// The low bits of these integer operations follow from the low bits of their operands.
    fn has_vector_form(&self, op: Op) -> bool {
        use IntOp::*;
        match op {
            Op::Int(Add | Sub | And | Or | Xor, ty) => ty.bytes() >= self.scalar.bytes(),
            Op::Int(Mul, ty) => ty.bytes() >= self.scalar.bytes() && self.scalar.bytes() == 4,
            _ => matches!(op, Op::Float(_) | Op::Unary(UnaryOp::Negate | UnaryOp::Abs | UnaryOp::Sqrt)),
        }
    }
}

fn access(inst: &Inst) -> Option<Access> {
    if let Op::Load(access) | Op::Store(access) = inst.op { Some(access) } else { None }
}

fn offset(inst: &Inst) -> i32 {
    access(inst).map_or(0, |access| access.offset)
}

fn is_store(inst: &Inst) -> bool {
    matches!(inst.op, Op::Store(_))
}
