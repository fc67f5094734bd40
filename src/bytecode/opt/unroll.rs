//! Gives a small counted loop a fast twin that takes several turns at a time.
//!
//! The twin runs while the counter is well short of the loop's end and of every length that it
//! indexes, so it needs none of those tests, and polls once. The loop itself takes the last turns,
//! and traps if any would. Any other tiny loop polls on every second turn.

use rustc_hash::{FxHashMap, FxHashSet};

use super::duplicate::{copy_turn, seal, tight_loops};
use super::params::{self, Incoming};
use crate::bytecode::analysis::Loop;
use crate::bytecode::ir::*;

const TURNS: u64 = 4;
/// For a tiny loop that stores one value, which the native tier may run as vectors.
const MORE_TURNS: u64 = 8;
const TINY_INSTS: usize = 14;
const MAX_INSTS: usize = 48;
/// A loop that takes at most this many turns needs no poll of its own.
const BRIEF_TURNS: u64 = 256;

/// A loop that goes on while `counter cond end`, adding 1 each turn.
struct Counted {
    cycle: Loop,
    counter: usize,
    turns: u64,
    cond: Cond,
    end: Value,
    /// Lengths that the counter, plus a fixed offset, must stay below.
    limits: Vec<(Option<Value>, Value)>,
    /// The checks that those limits settle: a block, and which of its checks.
    settled: Vec<(Block, usize)>,
}

pub fn run(function: &mut Function) -> bool {
    let incoming = params::incoming(function);
    let (mut loops, mut tiny) = (Vec::new(), Vec::new());
    for (cycle, size) in tight_loops(function) {
        let Some(counted) = recognise(function, &cycle) else {
            tiny.extend((size <= TINY_INSTS).then_some(cycle));
            continue;
        };
        if is_brief(function, &counted, &incoming) {
            remove_polls(function, &cycle);
        }
        // A loop with other ways out is seldom long, or is bound by something else.
        let ways_out = cycle.blocks.iter().flat_map(|&block| function[block].exit.targets());
        if size <= MAX_INSTS && ways_out.filter(|to| !cycle.blocks.contains(to)).count() == 1 {
            loops.push(counted);
        }
    }
    let gates: Vec<_> = loops.iter().map(|counted| add_gate(function, counted, &incoming)).collect();
    seal(function, loops.iter().map(|counted| &counted.cycle).chain(&tiny).map(|cycle| &cycle.blocks[..]));
    for cycle in &tiny {
        let second = copy_turn(function, cycle, cycle.header)[&cycle.header];
        remove_polls(function, cycle);
        for &block in &cycle.blocks {
            let back_edges = function[block].exit.edges.iter_mut().filter(|edge| edge.to == cycle.header);
            back_edges.for_each(|edge| edge.to = second);
        }
    }
    for (counted, gate) in loops.iter().zip(gates) {
        let mut next = gate;
        for turn in 0..counted.turns {
            let copies = copy_turn(function, &counted.cycle, next);
            next = copies[&counted.cycle.header];
            trim(function, counted, &copies, turn == 0);
        }
        function[gate].exit.edges[0].to = next;
    }
    !loops.is_empty() || !tiny.is_empty()
}

fn remove_polls(function: &mut Function, cycle: &Loop) {
    cycle.blocks.iter().for_each(|&block| function[block].insts.retain(|inst| inst.op != Op::Poll));
}

fn is_brief(function: &Function, counted: &Counted, incoming: &Incoming) -> bool {
    let is_small = |value| function.bits(value).is_some_and(|bits| bits <= BRIEF_TURNS);
    let mut ways_in =
        incoming[counted.cycle.header].iter().filter(|edge| !counted.cycle.blocks.contains(&edge.0));
    is_small(counted.end)
        && ways_in.all(|&(from, at)| is_small(function[from].exit.edges[at].args[counted.counter]))
}

fn recognise(function: &Function, cycle: &Loop) -> Option<Counted> {
    let changing: FxHashSet<_> =
        cycle.blocks.iter().flat_map(|&block| function[block].definitions()).collect();
    let is_fixed = |value: &Value| !changing.contains(value);
    let made: FxHashMap<_, _> =
        cycle.insts(function).filter_map(|inst| Some((*inst.results.first()?, inst))).collect();

    let header = &function[cycle.header];
    let stays = |edge: usize| cycle.blocks.contains(&header.exit.edges[edge].to);
    let ends_it = header.exit.kind == ExitKind::Branch && stays(0) && !stays(1);
    let test = made.get(header.exit.args.first().filter(|_| ends_it)?)?;
    let (Op::Compare(cond @ (Cond::Below | Cond::Lt)), &[i, end]) = (test.op, &test.args[..]) else {
        return None;
    };
    let counter = header.params.iter().position(|&param| param == i).filter(|_| is_fixed(&end))?;
    // What a 64-bit sum adds to the counter.
    let added = |sum: &Inst| match (sum.op, &sum.args[..]) {
        (Op::Int(IntOp::Add, ty) | Op::Checked(IntOp::Add, ty), &[a, b]) if ty.bytes() == 8 => {
            Some(if a == i { b } else { a }).filter(|other| (a == i || b == i) && is_fixed(other))
        }
        _ => None,
    };
    let steps_by_one =
        |edge: &Edge| made.get(&edge.args[counter]).and_then(|sum| function.bits(added(sum)?)) == Some(1);
    let edges = cycle.blocks.iter().flat_map(|&block| &function[block].exit.edges);
    if !edges.filter(|edge| edge.to == cycle.header).all(steps_by_one) {
        return None;
    }

    let (mut limits, mut needless) = (Vec::new(), Vec::<&Inst>::new());
    for check in cycle
        .insts(function)
        .filter(|inst| matches!(inst.op, Op::Check(_, Cond::Below)) && is_fixed(&inst.args[1]))
    {
        let sum =
            made.get(&check.args[0]).copied().filter(|sum| sum.op != Op::Checked(IntOp::Add, Scalar::I64));
        let offset = sum.and_then(added);
        if cond == Cond::Below && (check.args[0] == i || offset.is_some()) {
            limits.push((offset, check.args[1]));
            needless.extend(sum.into_iter().chain([check]));
        }
    }
    let settled = cycle.blocks.iter().flat_map(|&block| {
        let checks = function[block].insts.iter().filter(|inst| inst.op.fault().is_some()).enumerate();
        checks
            .filter(|(_, check)| needless.iter().any(|&other| std::ptr::eq(other, *check)))
            .map(move |(nth, _)| (block, nth))
    });
    let stores = cycle.insts(function).filter(|inst| matches!(inst.op, Op::Store(_))).count();
    let turns = if stores == 1 && cycle.insts(function).count() <= TINY_INSTS { MORE_TURNS } else { TURNS };
    Some(Counted { settled: settled.collect(), counter, turns, cond, end, limits, cycle: cycle.clone() })
}

/// Leads the ways into a loop through a block that tests whether there is room for the twin's
/// turns, and gives that block. For now both of its edges go to the loop.
fn add_gate(function: &mut Function, counted: &Counted, incoming: &Incoming) -> Block {
    let Counted { cycle, cond, .. } = counted;
    let [before, gate] = [(); 2].map(|()| {
        let params = function[cycle.header]
            .params
            .clone()
            .iter()
            .map(|&param| function.new_value(function.kind(param)))
            .collect();
        function.blocks.push(BlockData { params, ..BlockData::default() })
    });
    let mut end = counted.end;
    for &(offset, length) in &counted.limits {
        let room =
            offset.map_or(length, |offset| saturating_sub(function, before, Cond::Below, length, offset));
        let is_nearer = function.append(before, Op::Compare(Cond::Below), &[room, end], Kind::Int);
        end = function.append(before, Op::Select, &[is_nearer, room, end], Kind::Int);
    }
    let spare = function.int(counted.turns - 1);
    let end = saturating_sub(function, before, *cond, end, spare);
    function[before].exit = Exit::jump(gate, &function[before].params);

    let has_room =
        function.append(gate, Op::Compare(*cond), &[function[gate].params[counted.counter], end], Kind::Int);
    let edge = Edge { to: cycle.header, args: function[gate].params.clone() };
    function[gate].exit =
        Exit { kind: ExitKind::Branch, args: Values::from([has_room]), edges: [edge.clone(), edge].into() };
    for &(from, at) in incoming[cycle.header].iter().filter(|edge| !cycle.blocks.contains(&edge.0)) {
        function[from].exit.edges[at].to = before;
    }
    gate
}

/// `a - b`, or the least number in the order of `less` if that would wrap. `b` is not negative.
fn saturating_sub(function: &mut Function, block: Block, less: Cond, a: Value, b: Value) -> Value {
    let least = function.int(if less == Cond::Lt { i64::MIN as u64 } else { 0 });
    let difference = function.append(block, Op::Int(IntOp::Sub, Scalar::U64), &[a, b], Kind::Int);
    let wrapped = function.append(block, Op::Compare(less), &[a, difference], Kind::Int);
    function.append(block, Op::Select, &[wrapped, least, difference], Kind::Int)
}

/// Takes from one turn of the twin the tests that its gate has made.
fn trim(function: &mut Function, counted: &Counted, copies: &FxHashMap<Block, Block>, polls: bool) {
    function[copies[&counted.cycle.header]].exit.args[0] = function.int(1);
    for &block in &counted.cycle.blocks {
        let mut checks = 0..;
        function[copies[&block]].insts.retain_mut(|inst| {
            let nth = inst.op.fault().and_then(|_| checks.next());
            match inst.op {
                _ if !nth.is_some_and(|nth| counted.settled.contains(&(block, nth))) => {
                    polls || inst.op != Op::Poll
                }
                Op::Checked(op, ty) => {
                    (inst.op, inst.site) = (Op::Int(op, ty), None);
                    true
                }
                _ => false,
            }
        });
    }
}
