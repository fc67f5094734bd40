//! Range analysis: removes the checks and branches whose outcome follows from what is known of
//! their operands, as intervals and as orderings between values.
//!
//! A loop's counter is assumed never to go back past where it began. Each walk tests the
//! assumptions that it makes, and only a walk in which all of them held may change the function.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::fold::Definitions;
use super::intervals::Interval;
use super::params::{self, Incoming};
use crate::bytecode::CheckReport;
use crate::bytecode::analysis::{Cfg, Visit};
use crate::bytecode::ir::*;

/// After this many walks with a false assumption, the last one assumes nothing.
const MAX_WALKS: usize = 3;
/// How many of a value's latest orderings are tried, and how many in a row.
const MAX_ORDERINGS: usize = 6;
const MAX_STEPS: usize = 2;
/// How many values are followed to find what a loop's parameter may become.
const MAX_SOURCES: usize = 32;

enum Edit {
    /// A check that passes.
    Remove(&'static str),
    Become(Op, &'static str),
    Constant(u64),
}

/// Says whether it changed anything. The function must be tidy.
pub fn run(function: &mut Function, proofs: &mut Vec<CheckReport>) -> bool {
    let cfg = Cfg::new(function);
    let visits = cfg.dominator_walk();
    let incoming = params::incoming(function);
    let mut homes: Homes = function.per_value();
    for (block, data) in function.blocks.iter().skip(1) {
        data.params.iter().enumerate().for_each(|(index, &param)| homes[param] = Some((block, index)));
    }
    let mut definitions: Definitions = function.per_value();
    for inst in function.insts().filter(|inst| inst.results.len() == 1 && !inst.args.is_empty()) {
        definitions[inst.results[0]] = Some((inst.op, inst.args[0], inst.args[inst.args.len() - 1]));
    }
    let mut refuted = EntitySet::new();
    let mut walks = 0;
    let (edits, exits) = loop {
        walks += 1;
        let mut walk = Walk::new(function, &cfg, &incoming, &homes, &definitions);
        visits
            .iter()
            .for_each(|&visit| walk.visit(visit, |param| walks <= MAX_WALKS && !refuted.contains(param)));
        if walk.refuted.is_empty() {
            break (walk.edits, walk.exits);
        }
        refuted.extend(walk.refuted);
    };

    let changed = !edits.is_empty() || !exits.is_empty();
    for (block, bits) in exits {
        function[block].exit.args[0] = function.int(bits);
    }
    for (block, at, edit) in edits {
        if let Edit::Remove(reason) | Edit::Become(_, reason) = edit {
            proofs.extend(CheckReport::of(function, &function[block].insts[at], Some(reason)));
        }
        // What is left computes a constant, which the next simplification folds away.
        let (op, bits) = match edit {
            Edit::Become(op, _) => (op, None),
            Edit::Remove(_) => (Op::Unary(UnaryOp::Bitcast), Some(0)),
            Edit::Constant(bits) => (Op::Unary(UnaryOp::Bitcast), Some(bits)),
        };
        let old = function[block].insts[at].clone();
        let args = bits.map_or(old.args, |bits| Values::from([function.int(bits)]));
        let result = old.results.first().copied().unwrap_or_else(|| function.new_value(Kind::Int));
        function[block].insts[at] = Inst::new(op, &args, &[result]);
    }
    changed
}

/// The block and the position of each block parameter.
type Homes = SecondaryMap<Value, Option<(Block, usize)>>;

enum Undo {
    Interval(Value, Interval),
    Ordering(Value),
}

struct Walk<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    incoming: &'a Incoming,
    homes: &'a Homes,
    definitions: &'a Definitions,
    intervals: SecondaryMap<Value, Interval>,
    /// The comparisons known to hold with each value on the left.
    orderings: SecondaryMap<Value, SmallVec<(Cond, Value), 2>>,
    undo: Vec<Undo>,
    scopes: Vec<usize>,
    /// What the edges so far bring to each block parameter.
    arriving: SecondaryMap<Value, Option<Interval>>,
    assumed: SecondaryMap<Value, Option<(Scalar, Interval)>>,
    refuted: Vec<Value>,
    edits: Vec<(Block, usize, Edit)>,
    exits: Vec<(Block, u64)>,
}

impl<'a> Walk<'a> {
    fn new(
        function: &'a Function,
        cfg: &'a Cfg,
        incoming: &'a Incoming,
        homes: &'a Homes,
        definitions: &'a Definitions,
    ) -> Self {
        let (intervals, orderings, arriving, assumed) =
            (function.per_value(), function.per_value(), function.per_value(), Default::default());
        let (undo, scopes, refuted, edits, exits) = Default::default();
        Walk {
            function,
            cfg,
            incoming,
            homes,
            definitions,
            intervals,
            orderings,
            undo,
            scopes,
            arriving,
            assumed,
            refuted,
            edits,
            exits,
        }
    }

    fn interval(&self, value: Value) -> Interval {
        self.function.bits(value).map_or(self.intervals[value], Interval::exactly)
    }

    fn visit(&mut self, visit: Visit, may_assume: impl Fn(Value) -> bool) {
        let Visit::Enter(block) = visit else {
            for undo in self.undo.drain(self.scopes.pop().unwrap_or(0)..).rev() {
                match undo {
                    Undo::Interval(value, interval) => self.intervals[value] = interval,
                    Undo::Ordering(value) => _ = self.orderings[value].pop(),
                }
            }
            return;
        };
        self.scopes.push(self.undo.len());
        let BlockData { params, insts, exit } = &self.function[block];
        let is_header = self.cfg.is_loop_header(block);
        for (index, &param) in params.iter().enumerate() {
            let Some(first) = self.arriving[param] else { continue };
            if !is_header {
                self.intervals[param] = first;
            } else if let Some(assumed) = self.guess(block, index, first).filter(|_| may_assume(param)) {
                (self.assumed[param], self.intervals[param]) = (Some(assumed), assumed.1);
            }
        }
        if let [from] = self.cfg.preds[block][..] {
            self.learn_from_edge(from, block);
        }
        for (at, inst) in insts.iter().enumerate() {
            let edit = self.inst(inst);
            self.edits.extend(edit.map(|edit| (block, at, edit)));
        }
        if exit.edges.len() > 1 {
            let outcome =
                self.interval(exit.args[0]).single().or_else(|| match self.definitions[exit.args[0]]? {
                    (Op::Compare(cond), a, b) => Some(self.decide(cond, a, b)?.0.into()),
                    _ => None,
                });
            self.exits.extend(outcome.map(|bits| (block, bits)));
        }
        for edge in &exit.edges {
            for (&param, &arg) in self.function[edge.to].params.iter().zip(&edge.args) {
                let brought = self.interval(arg);
                self.arriving[param] =
                    Some(self.arriving[param].map_or(brought, |other| other.join(brought)));
                if self.assumed[param].is_some_and(|(ty, assumed)| !brought.as_type(ty).is_within(assumed)) {
                    self.refuted.push(param);
                }
            }
        }
    }

    /// The interval that a loop's parameter keeps to, if each turn leaves it alone, steps it one way
    /// or gives it a small value.
    fn guess(&self, header: Block, index: usize, first: Interval) -> Option<(Scalar, Interval)> {
        let brought = |block: Block, index: usize| {
            self.incoming[block]
                .iter()
                .map(move |&(from, at)| (from, self.function[from].exit.edges[at].args[index]))
        };
        let mut sources: SmallVec<Value, MAX_SOURCES> = [self.function[header].params[index]].into();
        sources.extend(
            brought(header, index).filter(|edge| self.cfg.is_back_edge(edge.0, header)).map(|edge| edge.1),
        );
        let (mut word, mut interval) = (Scalar::I64, first);
        for at in 1..=MAX_SOURCES {
            let Some(&source) = sources.get(at) else {
                return Some((word, interval.as_type(word)))
                    .filter(|guess| guess.1 != Interval::of_type(word));
            };
            if sources[..at].contains(&source) {
                continue;
            } else if let Some((block, index)) = self.homes[source] {
                sources.extend(brought(block, index).map(|edge| edge.1));
                continue;
            } else if let Some(bits) = self.function.bits(source) {
                interval = interval.join(Interval::exactly(bits));
                continue;
            }
            let (op, made, step) = match self.definitions[source]? {
                (Op::Int(op, ty) | Op::Checked(op, ty), _, step) => (op, ty, self.function.bits(step)?),
                (Op::Natural(op), _, step) => (op, Scalar::U64, self.function.bits(step)?),
                _ => return None,
            };
            word = if made.is_signed() { Scalar::I64 } else { Scalar::U64 };
            let (so_far, all) = (interval.as_type(word), Interval::of_type(made));
            interval = so_far.join(match op {
                IntOp::Add => Interval::new(so_far.least, all.most),
                IntOp::Sub => Interval::new(all.least, so_far.most),
                IntOp::Rem | IntOp::And if step as i64 > 0 => Interval::new(0, step.into()),
                _ => return None,
            });
        }
        None
    }

    fn learn_from_edge(&mut self, from: Block, to: Block) {
        let exit = &self.function[from].exit;
        let taken = exit.targets().position(|target| target == to).unwrap_or(0);
        match &exit.kind {
            ExitKind::Switch(cases) if taken < cases.len() => {
                self.narrow(exit.args[0], Interval::exactly(cases[taken]))
            }
            ExitKind::Branch => {
                self.narrow(exit.args[0], Interval::exactly((taken == 0).into()));
                match self.definitions[exit.args[0]] {
                    Some((Op::Compare(cond), a, b)) if taken == 0 => self.learn(cond, a, b),
                    Some((Op::Compare(cond), a, b)) => {
                        cond.opposite().into_iter().for_each(|cond| self.learn(cond, b, a))
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn narrow(&mut self, value: Value, interval: Interval) {
        self.undo.push(Undo::Interval(value, std::mem::replace(&mut self.intervals[value], interval)));
    }

    fn learn(&mut self, cond: Cond, a: Value, b: Value) {
        let (x, y) = (self.interval(a), self.interval(b));
        match cond {
            _ if cond.is_on_floats() => return,
            Cond::Eq if y.single().is_some() => self.narrow(a, y),
            Cond::Eq if x.single().is_some() => self.narrow(b, x),
            Cond::Ne if y.single() == Some(0) => {
                self.narrow(a, x.as_type(Scalar::U64).meet(Interval::new(1, u64::MAX.into())))
            }
            Cond::Ne if x.single() == Some(0) && y.single().is_none() => return self.learn(cond, b, a),
            Cond::Eq | Cond::Ne => {}
            _ => {
                let ty = if matches!(cond, Cond::Lt | Cond::Le) { Scalar::I64 } else { Scalar::U64 };
                let (x, y, gap) =
                    (x.as_type(ty), y.as_type(ty), i128::from(matches!(cond, Cond::Lt | Cond::Below)));
                self.narrow(a, Interval::new(x.least, y.most - gap).meet(x));
                self.narrow(b, Interval::new(x.least + gap, y.most).meet(y));
            }
        }
        self.order(cond, a, b);
    }

    fn order(&mut self, cond: Cond, a: Value, b: Value) {
        self.orderings[a].push((cond, b));
        self.undo.push(Undo::Ordering(a));
    }

    /// Whether the known orderings show `a cond b`.
    fn follows(&self, cond: Cond, a: Value, b: Value, steps: usize) -> bool {
        let parts = |cond| (matches!(cond, Cond::Lt | Cond::Le), matches!(cond, Cond::Lt | Cond::Below));
        let (signed, strict) = parts(cond);
        self.orderings[a].iter().rev().take(MAX_ORDERINGS).any(|&(known, next)| match (cond, known) {
            (Cond::Eq | Cond::Ne, _) => next == b && (known == cond || cond == Cond::Ne && parts(known).1),
            (_, Cond::Ne) => false,
            _ if known != Cond::Eq
                && parts(known).0 != signed
                && !(self.interval(a).is_natural() && self.interval(next).is_natural()) =>
            {
                false
            }
            _ if next == b => parts(known).1 || !strict,
            _ => {
                let rest = if !parts(known).1 {
                    cond
                } else if signed {
                    Cond::Le
                } else {
                    Cond::BelowEq
                };
                steps > 1 && self.follows(rest, next, b, steps - 1)
            }
        })
    }

    /// Whether a comparison holds, and how that is known.
    fn decide(&self, cond: Cond, a: Value, b: Value) -> Option<(bool, &'static str)> {
        if let Some(holds) = Interval::decide(cond, self.interval(a), self.interval(b)) {
            return Some((holds, "the ranges of its operands rule it out"));
        }
        let opposite = cond.opposite().filter(|_| !cond.is_on_floats())?;
        let shows = |cond, a, b| {
            self.follows(cond, a, b, MAX_STEPS)
                || matches!(cond, Cond::Eq | Cond::Ne) && self.follows(cond, b, a, 1)
        };
        let holds = shows(cond, a, b);
        (holds || shows(opposite, b, a)).then_some((holds, "an earlier comparison rules it out"))
    }

    fn inst(&mut self, inst: &Inst) -> Option<Edit> {
        let (&a, &b) = (inst.args.first()?, inst.args.last()?);
        let (x, y) = (self.interval(a), self.interval(b));
        let mut edit = None;
        let interval = match inst.op {
            Op::Check(_, cond) | Op::Assume(cond) => {
                let reason = self.decide(cond, a, b).filter(|outcome| outcome.0).map(|outcome| outcome.1);
                self.learn(cond, a, b);
                return reason.map(Edit::Remove);
            }
            Op::Int(op, ty) | Op::Checked(op, ty) => return self.arithmetic(inst, op, ty),
            Op::Natural(op) => return self.arithmetic(inst, op, Scalar::U64),
            Op::Compare(cond) => self
                .decide(cond, a, b)
                .map_or(Interval::new(0, 1), |outcome| Interval::exactly(outcome.0.into())),
            Op::Overflows(op, ty) => Interval::new(0, (!Interval::apply(op, ty, x, y)?.fits(ty)).into()),
            Op::Select if self.function.kind(b) == Kind::Int => self.interval(inst.args[1]).join(y),
            Op::Extract(ty, 0) if x.as_type(Scalar::I64).fits(ty) => {
                edit = Some(Edit::Become(Op::Unary(UnaryOp::Bitcast), ""));
                x
            }
            Op::Extract(ty, _) => Interval::of_type(ty),
            Op::Load(access) if access.scalar.kind() == Kind::Int => Interval::of_type(access.scalar),
            Op::Unary(UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros) => {
                Interval::new(0, 64)
            }
            // The signed conversion is one instruction, and the unsigned one several.
            Op::Unary(UnaryOp::FromUnsigned) if x.is_natural() => {
                return Some(Edit::Become(Op::Unary(UnaryOp::FromSigned), ""));
            }
            _ => return None,
        };
        self.intervals[inst.results[0]] = interval;
        interval.single().map(Edit::Constant).or(edit)
    }

    fn arithmetic(&mut self, inst: &Inst, op: IntOp, ty: Scalar) -> Option<Edit> {
        let (a, b, result) = (inst.args[0], inst.args[1], inst.results[0]);
        let (x, y) = (self.interval(a).as_type(ty), self.interval(b).as_type(ty));
        let all = Interval::of_type(ty);
        let (less, at_most) =
            if ty.is_signed() { (Cond::Lt, Cond::Le) } else { (Cond::Below, Cond::BelowEq) };
        let mut exact = Interval::apply(op, ty, self.interval(a), self.interval(b));
        if op == IntOp::Sub && self.follows(at_most, b, a, MAX_STEPS) {
            let least = self.follows(less, b, a, MAX_STEPS).into();
            exact = exact.map(|exact| Interval::new(least, exact.most).meet(exact));
        }
        let (fits, is_checked) = (exact.is_some_and(|exact| exact.fits(ty)), inst.op.fault().is_some());
        self.intervals[result] = exact.filter(|_| fits || is_checked).map_or(all, |exact| exact.meet(all));

        let natural = x.least >= 0 && y.least >= 0;
        match op {
            _ if !fits && !is_checked => {}
            IntOp::Sub if y.least >= 0 => self.order(if y.least > 0 { less } else { at_most }, result, a),
            IntOp::Add if y.least >= 0 => {
                let bound = self.orderings[a]
                    .iter()
                    .rev()
                    .take(MAX_ORDERINGS)
                    .find(|known| known.0 == less)
                    .map(|known| known.1);
                bound
                    .filter(|_| y.most <= 1)
                    .into_iter()
                    .for_each(|bound| self.order(at_most, result, bound));
                self.order(if y.least > 0 { less } else { at_most }, a, result);
            }
            IntOp::Rem if natural => self.order(less, result, b),
            IntOp::And if natural => self.order(at_most, result, b),
            IntOp::Div | IntOp::Shr if natural => self.order(at_most, result, a),
            // A square that fits bounds its root, and so the indexes of a square table.
            IntOp::Mul if a == b => {
                let root = all.most.isqrt();
                self.narrow(a, Interval::new(-root, root).meet(x));
            }
            IntOp::Mul if y.least > 1 => {
                self.narrow(a, Interval::new(all.least / y.least, all.most / y.least).meet(x));
            }
            _ => {}
        }
        let is_awkward = self.function.bits(b).is_some_and(|divisor| divisor.count_ones() > 1);
        match op {
            _ if is_checked => {
                fits.then_some(Edit::Become(Op::Int(op, ty), "the ranges of its operands rule it out"))
            }
            IntOp::Div | IntOp::Rem if x.is_natural() && y.is_natural() && ty.bytes() == 8 && is_awkward => {
                (inst.op != Op::Natural(op)).then_some(Edit::Become(Op::Natural(op), ""))
            }
            IntOp::Div | IntOp::Rem if natural && ty.is_signed() => {
                Some(Edit::Become(Op::Int(op, Scalar::unsigned(ty.bytes())), ""))
            }
            _ => None,
        }
    }
}
