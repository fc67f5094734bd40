//! From IR to bytecode.

mod control;
mod registers;
mod select;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::analysis::{CallGraph, Cfg};
use super::ir::{Block, Constant, DataId, FuncId, Function, Module, Op, Value};
use super::isa::{Instr, Pc, Reg};
use super::{CheckReport, FrameLayout, Program, Routine, StopPoint};
use crate::front::diagnostic::Diagnostic;

/// The most stack that a function reserves for what its loops call.
const MAX_RESERVE: u32 = 512;
/// The reserve for a call whose callee is not known.
const UNKNOWN_RESERVE: u32 = 128;

pub fn encode(mut module: Module, proofs: Vec<CheckReport>) -> Result<Program, Box<Diagnostic>> {
    let graph = CallGraph::new(&module);
    let (mut code, mut stops) = (vec![Instr::Exit], Vec::new());
    let (mut routines, mut layouts) = (PrimaryMap::new(), PrimaryMap::new());
    let mut loop_calls = SecondaryMap::<FuncId, Vec<Option<FuncId>>>::new();
    for (id, function) in &mut module.functions {
        let start = code.len() as Pc;
        if !graph.needed.contains(id) {
            function.blocks.clear();
            routines.push(Routine { start, ..Routine::default() });
            layouts.push(FrameLayout::default());
            continue;
        }
        let cfg = Cfg::new(function);
        let (layout, frame_bytes) = registers::lay_out(function, &cfg).ok_or_else(|| too_large(function))?;
        let depths = cfg.depths();
        loop_calls[id] = function
            .blocks
            .keys()
            .filter(|&block| depths[block] > 0)
            .flat_map(|block| callees(function, block))
            .collect();
        layouts.push(Encoder::new(id, function, layout, &mut code, &mut stops).function(&cfg));
        routines.push(Routine {
            start,
            frame_bytes,
            working_bytes: frame_bytes,
            recursive: graph.reentered.contains(id),
        });
    }

    // A call in a loop should not cross a segment's end at every turn.
    let mut depth = SecondaryMap::<FuncId, u32>::with_default(MAX_RESERVE);
    for &id in &graph.order {
        let (function, routine) = (&module.functions[id], &mut routines[id]);
        let deepest = |callees: &mut dyn Iterator<Item = Option<FuncId>>| {
            callees.map(|callee| callee.map_or(UNKNOWN_RESERVE, |callee| depth[callee])).max().unwrap_or(0)
        };
        routine.working_bytes += deepest(&mut loop_calls[id].iter().copied());
        let below = deepest(&mut function.blocks.keys().flat_map(|block| callees(function, block)));
        depth[id] = MAX_RESERVE.min(routine.frame_bytes + below);
    }
    Ok(Program { data: place_data(&module), module, code, routines, layouts, stops, proofs })
}

/// The callee of each call in a block, where it is known.
fn callees(function: &Function, block: Block) -> impl Iterator<Item = Option<FuncId>> {
    function[block].insts.iter().filter_map(|inst| match inst.op {
        Op::Call(callee) => Some(Some(callee)),
        Op::CallIndirect => Some(None),
        _ => None,
    })
}

fn too_large(function: &Function) -> Box<Diagnostic> {
    let span = function.places.values().next().map(|place| place.span).unwrap_or_default();
    Diagnostic::error(
        15,
        span,
        format!("the local variables of `{}` are too many or too large", function.name),
    )
    .help("split the function, or keep large values in a `Vec`")
    .into()
}

/// Copies the data to aligned words, and fills in the addresses within it.
fn place_data(module: &Module) -> PrimaryMap<DataId, Box<[u64]>> {
    let word =
        |chunk: &[u8]| u64::from_le_bytes(std::array::from_fn(|at| chunk.get(at).copied().unwrap_or(0)));
    let mut data: PrimaryMap<DataId, Box<[u64]>> =
        module.data.values().map(|bytes| bytes.chunks(8).map(word).collect()).collect();
    for pointer in &module.pointers {
        data[pointer.holder][pointer.offset as usize / 8] = match pointer.target {
            Constant::Data(target) => data[target].as_ptr() as u64,
            Constant::Func(function) => function.as_u32().into(),
            Constant::Bits(_) | Constant::Slot(..) => unreachable!("data points only at data and functions"),
        };
    }
    data
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Label(u32);
entity_impl!(Label);

struct Encoder<'a> {
    id: FuncId,
    function: &'a Function,
    layout: FrameLayout,
    code: &'a mut Vec<Instr>,
    stops: &'a mut Vec<StopPoint>,
    use_counts: SecondaryMap<Value, u32>,
    /// Each block has the label of its own number.
    labels: PrimaryMap<Label, usize>,
    jumps: Vec<(usize, Label)>,
    /// Where the latest label stands. Nothing fuses across it.
    fence: usize,
    /// The block that will follow the one being written.
    next_block: Option<Block>,
}

impl<'a> Encoder<'a> {
    fn new(
        id: FuncId,
        function: &'a Function,
        layout: FrameLayout,
        code: &'a mut Vec<Instr>,
        stops: &'a mut Vec<StopPoint>,
    ) -> Self {
        let mut use_counts = function.per_value::<u32>();
        function.blocks.values().flat_map(|block| block.uses()).for_each(|value| use_counts[value] += 1);
        let (labels, fence) = (function.blocks.keys().map(|_| 0).collect(), code.len());
        Encoder {
            id,
            function,
            layout,
            code,
            stops,
            use_counts,
            labels,
            jumps: Vec::new(),
            fence,
            next_block: None,
        }
    }

    fn function(mut self, cfg: &Cfg) -> FrameLayout {
        self.take_parameters();
        let doomed = cfg.doomed_blocks(self.function);
        let mut order = cfg.order.clone();
        order[1..].sort_by_key(|&block| doomed.contains(block));
        for (at, &block) in order.iter().enumerate() {
            self.next_block = order.get(at + 1).copied();
            self.bind(Label(block.as_u32()));
            self.layout.first_stop[block] = self.stops.len() as u32;
            let insts = &self.function[block].insts;
            let fused = usize::from(self.fused_comparison(block).is_some());
            for (index, inst) in (0..).zip(&insts[..insts.len() - fused]) {
                self.inst(inst);
                if inst.op.can_stop() {
                    let pc = (self.code.len() - usize::from(inst.op.is_call())) as Pc;
                    self.stops.push(StopPoint { pc, function: self.id, block, index });
                }
            }
            self.exit(block);
        }
        for (at, label) in self.jumps {
            let to = self.code[at].jump_mut().expect("only jumps name labels");
            *to = self.labels[label] as i32 - at as i32 - 1;
        }
        self.layout
    }

    fn bind(&mut self, label: Label) {
        self.fence = self.code.len();
        self.labels[label] = self.fence;
    }

    fn emit(&mut self, instr: Instr) {
        let previous = self.code[self.fence..].last().copied();
        match previous.and_then(|previous| select::fuse(previous, instr)) {
            Some(fused) => {
                self.code.pop();
                self.emit(fused);
            }
            None => self.code.push(instr),
        }
    }

    /// Puts a value in a given register.
    fn put(&mut self, dst: Reg, value: Value) {
        self.emit(match self.function.constant_of(value) {
            None if self.layout.regs[value] == dst => return,
            None => Instr::Move { dst, src: self.layout.regs[value] },
            Some(Constant::Bits(imm)) => Instr::Const { dst, imm },
            Some(Constant::Slot(slot, at)) => {
                Instr::FrameAddress { dst, offset: self.layout.slot_offset(slot, at) }
            }
            Some(Constant::Data(data)) => Instr::DataAddress { dst, data },
            Some(Constant::Func(function)) => Instr::Const { dst, imm: function.as_u32().into() },
        });
    }

    /// A register that holds the value. The words for built-ins double as scratch for constants.
    fn reg(&mut self, value: Value, scratch: usize) -> Reg {
        if self.function.constant_of(value).is_none() {
            return self.layout.regs[value];
        }
        let dst = self.layout.words.plus(scratch);
        self.put(dst, value);
        dst
    }
}
