//! From a function's IR to Cranelift's: its ways in and out, and its control flow.

mod operations;
mod registers;
mod stops;
mod values;
mod vectors;

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, TrapCode};
use cranelift_entity::{EntitySet, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, Switch, Variable};
use rustc_hash::FxHashMap;

use super::Entry;
use super::arithmetic::compare;
use super::compiler::{Linkage, PROVED, begin, call, word};
use super::nests::{Nest, Nests};
use super::paths::{Node, Paths};
use crate::bytecode::analysis::{Cfg, Liveness};
use crate::bytecode::ir::{Block, BlockData, Edge, ExitKind, FuncId, Function, Inst, Op, Value};
use crate::bytecode::isa::DIRECT_ARGS;
use crate::bytecode::{FrameLayout, StopPoint};
use crate::vm::Cx;
use crate::vm::builtins::Status;
use crate::vm::executable::Image;
use stops::Step;

/// `this` names the code being written, if it is the function's ordinary entry.
pub fn function(
    b: &mut FunctionBuilder,
    image: &Image,
    linkage: &Linkage,
    entry: Entry,
    this: Option<clif::FuncRef>,
) {
    let (program, id) = (&image.program, entry.function(&image.program));
    let function = program.function(id);
    let resumed = if let Entry::Resume(pc) = entry { program.stop_at(pc) } else { None };
    let (start, first) = resumed.map_or((Function::ENTRY, 0), |stop| (stop.block, stop.index as usize + 1));
    let cfg = Cfg::new(function);
    let paths = Paths::new(&cfg, start);
    let (order, edges) = paths.after(function, start);
    let (rare, liveness) = (rare_blocks(image, function, &cfg), Liveness::new(function, &cfg));
    let nests = Nests::new(function, &cfg, &liveness, &rare);

    let params = begin(b);
    let stop = b.create_block();
    b.set_cold_block(stop);
    (0..2).for_each(|_| _ = b.append_block_param(stop, I64));
    let nodes = edges.into_iter().map(|(node, edges)| (node, (b.create_block(), edges))).collect();
    let mut t = Translator {
        b,
        image,
        linkage,
        id,
        function,
        layout: &program.layouts[id],
        liveness,
        rare,
        depths: cfg.depths(),
        paths,
        in_frame: nests.residents.clone(),
        nests,
        nest: None,
        is_rare: false,
        nodes,
        variables: SecondaryMap::new(),
        copies: FxHashMap::default(),
        aside: Vec::new(),
        this,
        fp: params[0],
        pinned_before: None,
        stop,
    };
    match entry {
        Entry::Call(_) => t.enter_by_call(&params),
        Entry::Resume(_) => t.enter_by_resume(&params, resumed, &order),
    }
    t.block((start, true), first);
    for node in order {
        t.b.switch_to_block(t.nodes[&node].0);
        t.is_rare = t.rare.contains(node.0);
        if t.is_rare {
            t.b.set_cold_block(t.nodes[&node].0);
        }
        t.block(node, 0);
    }
    t.write_stop();
}

fn rare_blocks(image: &Image, function: &Function, cfg: &Cfg) -> EntitySet<Block> {
    let mut rare = cfg.doomed_blocks(function);
    let is_rare =
        |inst: &Inst| matches!(inst.op, Op::Call(callee) if image.program.function(callee).is_cold());
    rare.extend(cfg.order.iter().copied().filter(|&block| function[block].insts.iter().any(is_rare)));
    rare
}

struct Translator<'a, 'f> {
    b: &'a mut FunctionBuilder<'f>,
    image: &'a Image,
    linkage: &'a Linkage,
    id: FuncId,
    function: &'a Function,
    layout: &'a FrameLayout,
    liveness: Liveness,
    rare: EntitySet<Block>,
    depths: SecondaryMap<Block, u32>,
    paths: Paths,
    nests: Nests,
    /// The nest of the node being written.
    nest: Option<Nest>,
    /// Whether the code being written seldom runs.
    is_rare: bool,
    /// Each node's block, and how many of the edges to it are still to be written.
    nodes: FxHashMap<Node, (clif::Block, usize)>,
    variables: SecondaryMap<Value, Option<Variable>>,
    /// Each nest's own copies of its inputs.
    copies: FxHashMap<(Nest, Value), Variable>,
    /// The residents, and the values that were in the frame on entry and are never set again.
    in_frame: EntitySet<Value>,
    /// Where values wait during a nest's calls.
    aside: Vec<clif::StackSlot>,
    this: Option<clif::FuncRef>,
    fp: clif::Value,
    /// What to put back in the pinned register, if Rust calls this code directly.
    pinned_before: Option<clif::Value>,
    /// Takes a pc and a status, and stops the frame there.
    stop: clif::Block,
}

impl Translator<'_, '_> {
    fn cx(&mut self) -> clif::Value {
        self.b.ins().get_pinned_reg(I64)
    }

    fn int(&mut self, word: u64) -> clif::Value {
        self.b.ins().iconst(I64, word as i64)
    }

    /// Branches to a new cold block if `condition` is `when`. `rare` writes that block.
    fn rarely(&mut self, condition: clif::Value, when: bool, rare: impl FnOnce(&mut Self)) {
        let (cold, next) = (self.b.create_block(), self.b.create_block());
        let (then, otherwise) = if when { (cold, next) } else { (next, cold) };
        self.b.ins().brif(condition, then, &[], otherwise, &[]);
        self.b.set_cold_block(cold);
        self.b.seal_block(cold);
        self.b.switch_to_block(cold);
        let was_rare = std::mem::replace(&mut self.is_rare, true);
        rare(self);
        self.is_rare = was_rare;
        if was_rare {
            self.b.set_cold_block(next);
        }
        self.b.seal_block(next);
        self.b.switch_to_block(next);
    }

    fn enter_by_call(&mut self, params: &[clif::Value]) {
        let routine = self.image.program.routines[self.id];
        let cx = self.cx();
        let lowest = self.b.ins().iadd_imm_s(params[0], -i64::from(routine.working_bytes));
        let limit = self.b.ins().load(I64, PROVED, cx, offset_of!(Cx, bounds.limit) as i32);
        let is_short = self.b.ins().icmp(IntCC::SignedLessThan, lowest, limit);
        self.rarely(is_short, true, |t| {
            let slow_call = t.int(t.linkage.slow_call as u64);
            let params = t.detach(params);
            let results = call(t.b, slow_call, &params, 2);
            t.b.ins().return_(&results);
        });
        self.fp = self.b.ins().iadd_imm_s(params[0], -i64::from(routine.frame_bytes));
        for (index, &param) in self.function.params().iter().enumerate() {
            if index < DIRECT_ARGS {
                self.set(param, params[2 + index])
            } else {
                self.load(param, cx, word(index))
            }
        }
    }

    fn enter_by_resume(&mut self, params: &[clif::Value], resumed: Option<StopPoint>, later: &[Node]) {
        self.pinned_before = Some(self.cx());
        self.b.ins().set_pinned_reg(params[0]);
        self.fp = params[1];
        let mut live = self.function.params().to_vec();
        if let Some(stop) = resumed {
            live = self.steps(stop.block).swap_remove(stop.index as usize).live;
            let inst = self.image.program.inst(stop);
            for (index, &result) in inst.results.iter().enumerate() {
                match inst.op {
                    Op::Builtin(_) => self.load(result, self.fp, self.layout.words.plus(index).offset()),
                    _ => self.load(result, params[0], word(index)),
                }
            }
        }
        self.in_frame.extend(live.iter().copied());
        for value in later.iter().flat_map(|node| self.function[node.0].definitions()) {
            if !self.nests.residents.contains(value) && self.in_frame.remove(value) {
                self.load(value, self.fp, self.layout.regs[value].offset());
            }
        }
    }

    fn leave(&mut self, status: clif::Value, result: clif::Value) {
        if let Some(before) = self.pinned_before {
            self.b.ins().set_pinned_reg(before);
            self.b.ins().return_(&[status]);
        } else {
            self.b.ins().return_(&[status, result]);
        }
    }

    fn nest_of(&self, (block, is_first_turn): Node) -> Option<Nest> {
        self.nests.of_block[block].filter(|_| !is_first_turn)
    }

    fn block(&mut self, node: Node, first: usize) {
        let (data, handover) = (&self.function[node.0], self.paths.handover(self.function, node.0));
        self.nest = self.nest_of(node);
        let steps = self.steps(node.0);
        let first = if first == 0 { self.vectorise(node.0, &steps) } else { first };
        for (index, step) in steps.iter().enumerate().skip(first) {
            if handover == Some(index) {
                return self.hand_over(step);
            }
            self.inst(step);
        }
        match &data.exit.kind {
            ExitKind::Unreachable => _ = self.b.ins().trap(TrapCode::unwrap_user(1)),
            ExitKind::Jump => self.follow(node, &data.exit.edges[0]),
            ExitKind::Return => {
                let in_register = usize::from(self.pinned_before.is_none());
                for (index, &result) in data.exit.args.iter().enumerate().skip(in_register) {
                    let cx = self.cx();
                    self.store(result, cx, word(index));
                }
                let done = self.int(Status::Done as u64);
                let first = data.exit.args.first().map_or(done, |&first| self.get_word(first));
                self.leave(done, first);
            }
            kind => {
                // Each edge gets a block in which to set its target's parameters.
                let tested = self.get(data.exit.args[0]);
                let ways: Vec<_> = data.exit.edges.iter().map(|_| self.b.create_block()).collect();
                if let ExitKind::Switch(cases) = kind {
                    self.switch(tested, cases, &ways);
                } else {
                    self.branch(data, tested, ways[0], ways[1]);
                }
                for (way, edge) in ways.into_iter().zip(&data.exit.edges) {
                    if self.is_rare || self.rare.contains(edge.to) {
                        self.b.set_cold_block(way);
                    }
                    self.b.seal_block(way);
                    self.b.switch_to_block(way);
                    self.follow(node, edge);
                }
            }
        }
    }

    /// On 64 bits, Cranelift would branch round a jump table first.
    fn switch(&mut self, mut tested: clif::Value, cases: &[u64], ways: &[clif::Block]) {
        if cases.iter().all(|&case| case < i32::MAX as u64) {
            let most = self.int(i32::MAX as u64);
            let clamped = self.b.ins().umin(tested, most);
            tested = self.b.ins().ireduce(I32, clamped);
        }
        let mut switch = Switch::new();
        cases.iter().zip(ways).for_each(|(&case, &way)| switch.set_entry(case.into(), way));
        switch.emit(self.b, tested, ways[cases.len()]);
    }

    /// Cranelift lays a branch's second target out next, so that must be the one that stays in a loop.
    fn branch(&mut self, data: &BlockData, tested: clif::Value, then: clif::Block, otherwise: clif::Block) {
        let depth = |edge: usize| self.depths[data.exit.edges[edge].to];
        match data.insts.last().filter(|last| last.results == data.exit.args && depth(0) >= depth(1)) {
            Some(Inst { op: Op::Compare(cond), args, .. }) => {
                let (x, y) = (self.get(args[0]), self.get(args[1]));
                let fails = compare(self.b, *cond, false, x, y);
                self.b.ins().brif(fails, otherwise, &[], then, &[])
            }
            _ => self.b.ins().brif(tested, then, &[], otherwise, &[]),
        };
    }

    fn follow(&mut self, from: Node, edge: &Edge) {
        let args: Vec<_> = edge.args.iter().map(|&arg| self.get(arg)).collect();
        self.function[edge.to].params.iter().zip(args).for_each(|(&param, arg)| self.set(param, arg));
        let to = self.paths.follow(from, edge.to);
        if let Some(nest) = self.nest_of(to).filter(|&nest| Some(nest) != self.nest) {
            self.enter_nest(nest);
        }
        let (block, waiting) = self.nodes.get_mut(&to).expect("every path was followed before");
        self.b.ins().jump(*block, &[]);
        *waiting -= 1;
        if *waiting == 0 {
            self.b.seal_block(*block);
        }
    }
}
