//! Gives each value a register, and so fixes the frame's layout.
//!
//! In SSA form a greedy walk in dominance order never needs more registers than there are values
//! live at once. A value tries for the register of the block parameters it flows into or from,
//! which spares the move.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::bytecode::FrameLayout;
use crate::bytecode::analysis::{Cfg, Liveness};
use crate::bytecode::ir::{Block, Function, Op, Value, Values};
use crate::bytecode::isa::{DIRECT_ARGS, Reg};

/// The layout and the frame's size, unless that is more than instructions can address.
pub fn lay_out(function: &Function, cfg: &Cfg) -> Option<(FrameLayout, u32)> {
    let liveness = Liveness::new(function, cfg);
    let mut allocator = Allocator::new(function, cfg);
    for &block in &cfg.order {
        allocator.block(function, cfg, &liveness, block);
    }
    let words = usize::from(Reg::FIRST.0) + allocator.taken.len();
    // A call writes all its direct arguments, wanted or not.
    let end = (words + scratch_words(function)).max(Reg::FIRST.plus(DIRECT_ARGS).0.into());
    let end = u16::try_from(end).ok()?;

    let mut layout = FrameLayout { words: Reg(words as u16), ..FrameLayout::default() };
    for (value, &index) in allocator.index.iter() {
        layout.regs[value] = Reg::FIRST.plus(index);
    }
    // The small ones go first, where they can be reached as registers.
    let mut slots = function.used_slots();
    slots.sort_by_key(|&slot| function.slots[slot]);
    let mut bytes = Reg(end).offset();
    for slot in slots {
        layout.slots[slot] = Some(bytes as u32);
        bytes = bytes.checked_add_unsigned(function.slots[slot])?;
    }
    Some((layout, bytes as u32))
}

/// The words that built-ins need, and that hold constant operands. Edges and branches need one.
fn scratch_words(function: &Function) -> usize {
    let constants = |args: &[Value]| {
        args.iter()
            .take(DIRECT_ARGS)
            .rposition(|&arg| function.constant_of(arg).is_some())
            .map_or(1, |at| at + 1)
    };
    let insts = function.insts().map(|inst| match inst.op {
        Op::Builtin(_) => inst.args.len().max(DIRECT_ARGS),
        Op::CallIndirect => constants(&inst.args[1..]),
        // The two sides of a comparison may change places.
        Op::Compare(_) => 2,
        _ => constants(&inst.args),
    });
    insts.chain(function.blocks.values().map(|block| constants(&block.exit.args))).max().unwrap_or(1)
}

struct Allocator {
    index: SecondaryMap<Value, usize>,
    /// Values joined by edges form a web, named by the value that this leads to.
    web: Vec<Value>,
    wanted: SecondaryMap<Value, Option<usize>>,
    taken: Vec<bool>,
    /// Registers of loop variables, which short-lived values leave alone.
    carried: Vec<bool>,
}

impl Allocator {
    fn new(function: &Function, cfg: &Cfg) -> Allocator {
        let mut allocator = Allocator {
            index: function.per_value(),
            web: function.values.keys().collect(),
            wanted: SecondaryMap::new(),
            taken: Vec::new(),
            carried: Vec::new(),
        };
        let is_variable = |arg: &Value| function.constant_of(*arg).is_none();
        for &block in &cfg.order {
            for edge in &function[block].exit.edges {
                // What enters a loop often stays live beside it, and is moved only once.
                if cfg.is_loop_header(edge.to) && !cfg.is_back_edge(block, edge.to) {
                    continue;
                }
                for (&arg, &param) in
                    edge.args.iter().zip(&function[edge.to].params).filter(|pair| is_variable(pair.0))
                {
                    let (arg, param) = (allocator.web_of(arg), allocator.web_of(param));
                    allocator.web[arg.index()] = param;
                }
            }
        }
        allocator
    }

    fn web_of(&mut self, mut value: Value) -> Value {
        while self.web[value.index()] != value {
            self.web[value.index()] = self.web[self.web[value.index()].index()];
            value = self.web[value.index()];
        }
        value
    }

    fn block(&mut self, function: &Function, cfg: &Cfg, liveness: &Liveness, block: Block) {
        let insts = &function[block].insts;
        let mut dying = vec![Values::new(); insts.len()];
        let live = liveness.walk_back(function, block, |index, live| {
            let touched = insts[index].uses().chain(insts[index].results.iter().copied());
            dying[index].extend(
                touched.filter(|value| !live.contains(value) && function.constant_of(*value).is_none()),
            );
        });

        self.taken.fill(false);
        for &value in &liveness.live_in[block] {
            self.taken[self.index[value]] = true;
        }
        let params = &function[block].params;
        let is_header = cfg.is_loop_header(block);
        for &param in params {
            let index = self.assign(param, is_header);
            self.carried[index] |= is_header;
        }
        for param in params.iter().filter(|param| !live.contains(param)) {
            self.taken[self.index[*param]] = false;
        }
        for (inst, dying) in insts.iter().zip(dying) {
            // A result may take an operand's register: an instruction traps before it writes.
            for value in dying.iter().filter(|value| !inst.results.contains(value)) {
                self.taken[self.index[*value]] = false;
            }
            for &result in &inst.results {
                self.assign(result, false);
            }
            for value in dying.iter().filter(|value| inst.results.contains(value)) {
                self.taken[self.index[*value]] = false;
            }
        }
    }

    fn assign(&mut self, value: Value, may_carry: bool) -> usize {
        let web = self.web_of(value);
        let is_free = |&index: &usize| !self.taken[index];
        let any = || (0..self.taken.len()).filter(is_free).find(|&index| may_carry || !self.carried[index]);
        let index = self.wanted[web].filter(is_free).or_else(any).unwrap_or_else(|| {
            self.taken.push(false);
            self.carried.push(false);
            self.taken.len() - 1
        });
        if may_carry || self.wanted[web].is_none() {
            self.wanted[web] = Some(index);
        }
        self.taken[index] = true;
        self.index[value] = index;
        index
    }
}
