//! Writes a function, one instruction after another.

use super::*;

/// A copy that would take more loads than this is one `Copy`, which pins its slots in memory.
const MAX_COPY_PIECES: u32 = 16;

pub struct Builder {
    id: FuncId,
    function: Function,
    block: Block,
    /// The source of the instructions now being written.
    pub span: Span,
    /// What the frame owns at the instructions now being written.
    pub cleanup: Option<CleanupId>,
    cleanups: FxHashMap<Cleanup, CleanupId>,
}

impl Builder {
    pub fn new(id: FuncId, name: String, origin: Origin, params: &[Kind], results: &[Kind]) -> Builder {
        let function = Function { name, origin, results: results.into(), ..Function::default() };
        let mut builder = Builder {
            id,
            function,
            block: Function::ENTRY,
            span: Span::default(),
            cleanup: None,
            cleanups: FxHashMap::default(),
        };
        builder.new_block(params);
        builder
    }

    pub fn finish(self) -> Function {
        self.function
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    /// A block that ends in `Unreachable` until it is given another exit.
    pub fn new_block(&mut self, params: &[Kind]) -> Block {
        let params = params.iter().map(|&kind| self.function.new_value(kind)).collect();
        self.function.blocks.push(BlockData { params, ..BlockData::default() })
    }

    pub fn block_params(&self, block: Block) -> Values {
        self.function[block].params.clone()
    }

    pub fn current_block(&self) -> Block {
        self.block
    }

    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
    }

    /// Rounds the size up, so that a value in a slot can be read and written as whole words.
    pub fn new_slot(&mut self, bytes: u32) -> Slot {
        self.function.slots.push(bytes.next_multiple_of(8))
    }

    pub fn add_cleanup(&mut self, link: Cleanup) -> CleanupId {
        *self.cleanups.entry(link).or_insert_with(|| self.function.cleanups.push(link))
    }

    pub fn constant(&mut self, kind: Kind, constant: Constant) -> Value {
        self.function.constant(kind, constant)
    }

    pub fn int(&mut self, bits: u64) -> Value {
        self.function.int(bits)
    }

    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.constant(Kind::Int, Constant::Slot(slot, 0))
    }

    /// Writes any instruction, with the current span and cleanup if it can stop.
    pub fn emit(&mut self, op: Op, args: &[Value], results: &[Kind]) -> Values {
        let results: Values = results.iter().map(|&kind| self.function.new_value(kind)).collect();
        let site = op.can_stop().then(|| {
            let place = self.function.places.push(Place { span: self.span, function: self.id, caller: None });
            Box::new(Site { place, cleanup: self.cleanup, held: Vec::new() })
        });
        self.function[self.block].insts.push(Inst { site, ..Inst::new(op, args, &results) });
        results
    }

    /// Writes an instruction that has one result.
    pub fn value(&mut self, op: Op, args: &[Value], kind: Kind) -> Value {
        self.emit(op, args, &[kind])[0]
    }

    pub fn int_op(&mut self, op: IntOp, ty: Scalar, a: Value, b: Value) -> Value {
        self.value(Op::Int(op, ty), &[a, b], Kind::Int)
    }

    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.value(Op::Compare(cond), &[a, b], Kind::Int)
    }

    pub fn check(&mut self, fault: Fault, cond: Cond, a: Value, b: Value) {
        self.emit(Op::Check(fault, cond), &[a, b], &[]);
    }

    /// The address so many bytes further on.
    pub fn offset(&mut self, address: Value, bytes: u32) -> Value {
        match self.function.constant_of(address) {
            _ if bytes == 0 => address,
            Some(Constant::Slot(slot, at)) => self.constant(Kind::Int, Constant::Slot(slot, at + bytes)),
            _ => {
                let bytes = self.int(bytes.into());
                self.int_op(IntOp::Add, Scalar::U64, address, bytes)
            }
        }
    }

    pub fn load(&mut self, access: Access, address: Value) -> Value {
        self.value(Op::Load(access), &[address], access.scalar.kind())
    }

    pub fn store(&mut self, access: Access, address: Value, value: Value) {
        self.emit(Op::Store(access), &[address, value], &[]);
    }

    /// Copies a value between two places that are the same or do not overlap.
    pub fn copy(&mut self, to: Value, from: Value, bytes: u32, align: u32, alias: Alias) {
        if bytes / align > MAX_COPY_PIECES {
            let bytes = self.int(bytes.into());
            self.emit(Op::Copy, &[to, from, bytes], &[]);
            return;
        }
        for offset in (0..bytes).step_by(align as usize) {
            let access = Access { scalar: Scalar::unsigned(align), offset: offset as i32, alias };
            let piece = self.load(access, from);
            self.store(access, to, piece);
        }
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.function[self.block].exit = Exit::jump(to, args);
    }

    /// Neither block may have parameters.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.exit(ExitKind::Branch, &[condition], [then, otherwise]);
    }

    /// The cases are distinct, and none of the blocks may have parameters.
    pub fn switch(&mut self, value: Value, cases: &[(u64, Block)], otherwise: Block) {
        let kind = ExitKind::Switch(cases.iter().map(|case| case.0).collect());
        self.exit(kind, &[value], cases.iter().map(|case| case.1).chain([otherwise]));
    }

    pub fn ret(&mut self, results: &[Value]) {
        self.exit(ExitKind::Return, results, []);
    }

    fn exit(&mut self, kind: ExitKind, args: &[Value], targets: impl IntoIterator<Item = Block>) {
        let edges = targets.into_iter().map(|to| Edge { to, args: Values::new() }).collect();
        self.function[self.block].exit = Exit { kind, args: Values::from(args), edges };
    }
}
