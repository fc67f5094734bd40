//! The SSA form between checked code and both tiers.
//!
//! Every value is one 64-bit word. An integer is kept sign- or zero-extended from its type's width,
//! a `bool` is 0 or 1, and an address is a `U64`. Aggregates live in [`Slot`]s of frame memory until
//! the optimiser splits them into values.
//!
//! Cleanup is data, not control flow: each instruction that can stop the thread has a [`Site`],
//! which names what the frame owns there.

mod build;
mod op;
mod print;

use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use build::Builder;
pub use op::*;

use crate::front::source::{Sources, Span};

/// The most words that a function or built-in takes. Lowering passes any more through memory.
pub const MAX_PARAMS: usize = 32;
/// The most words that a function or built-in returns.
pub const MAX_RESULTS: usize = 4;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

ids! {
    /// A function. Its number is also its value at run time.
    FuncId "f"
    /// A built-in that the VM supplies.
    ExternId "extern"
    /// Read-only bytes, aligned to 8.
    DataId "data"
    Block "b"
    Value "v"
    /// Frame memory, aligned to 8 and not initialised.
    Slot "slot"
    PlaceId "place"
    CleanupId "cleanup"
}

pub type Values = SmallVec<Value, 4>;

/// Where a thread starts: `start` is called with the number of `entry` as its one argument.
#[derive(Clone, Copy, Debug)]
pub struct Root {
    pub start: FuncId,
    pub entry: FuncId,
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub span: Span,
    /// The text that its trap must contain, if it is meant to trap.
    pub traps: Option<String>,
    pub root: Root,
}

/// A built-in's name, and its signature in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extern {
    pub name: String,
    pub params: usize,
    pub results: usize,
}

/// A word of read-only data that holds the address of other data, or a function.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub holder: DataId,
    pub offset: u32,
    pub target: Constant,
}

/// A whole program.
#[derive(Default)]
pub struct Module {
    pub functions: PrimaryMap<FuncId, Function>,
    pub externs: PrimaryMap<ExternId, Extern>,
    pub data: PrimaryMap<DataId, Vec<u8>>,
    pub pointers: Vec<Pointer>,
    pub main: Option<Root>,
    pub tests: Vec<Test>,
    /// Functions that keep their code even if nothing calls them, so that it can be shown.
    pub kept: Vec<FuncId>,
    pub sources: Sources,
}

impl Module {
    pub fn keep_user_functions(&mut self) {
        self.kept = self.functions.keys().filter(|&id| self.functions[id].origin == Origin::User).collect();
    }
}

/// Who wrote a function. Reports point at the innermost code that the user wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Origin {
    User,
    Std,
    /// Code made for a type, which has no source and never shows in a backtrace.
    #[default]
    Generated,
}

#[derive(Clone, Default)]
pub struct Function {
    /// As a backtrace shows it, such as `Vec::push`.
    pub name: String,
    pub origin: Origin,
    /// The first block is the entry: no edge leads to it, and its parameters are the function's.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub results: SmallVec<Kind, MAX_RESULTS>,
    pub values: PrimaryMap<Value, ValueData>,
    /// The size of each slot in bytes, a multiple of 8.
    pub slots: PrimaryMap<Slot, u32>,
    pub places: PrimaryMap<PlaceId, Place>,
    pub cleanups: PrimaryMap<CleanupId, Cleanup>,
    constants: FxHashMap<(Kind, Constant), Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct ValueData {
    pub kind: Kind,
    /// A constant has no defining instruction, and may be used anywhere.
    pub constant: Option<Constant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An integer, or a float's bits. An `F32` is in the low half.
    Bits(u64),
    /// The address of a byte in a slot.
    Slot(Slot, u32),
    Data(DataId),
    Func(FuncId),
}

#[derive(Clone, Default)]
pub struct BlockData {
    pub params: Values,
    pub insts: Vec<Inst>,
    pub exit: Exit,
}

#[derive(Clone)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    /// Present exactly when [`Op::can_stop`].
    pub site: Option<Box<Site>>,
}

/// A point where the thread can trap, park or be preempted.
#[derive(Clone, Debug)]
pub struct Site {
    pub place: PlaceId,
    /// The first of the things to release if the thread is ended here. A call's arguments are the
    /// callee's, so they are not among them.
    pub cleanup: Option<CleanupId>,
    /// The contents of those slots in the cleanup that the optimiser has split into values.
    pub held: Vec<Held>,
}

#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub slot: Slot,
    pub offset: u32,
    pub scalar: Scalar,
    pub value: Value,
}

/// One link in a list of things to release. Lists share their tails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cleanup {
    /// Takes the address of the value and returns nothing. It may not wait, trap or poll.
    pub release: FuncId,
    pub slot: Slot,
    pub offset: u32,
    /// A slot whose first byte says whether the value is still there.
    pub flag: Option<Slot>,
    /// Always made before this link.
    pub next: Option<CleanupId>,
}

/// A place in the source, and the calls through which it was inlined.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub span: Span,
    pub function: FuncId,
    pub caller: Option<PlaceId>,
}

/// How a block ends.
#[derive(Clone, Default)]
pub struct Exit {
    pub kind: ExitKind,
    pub args: Values,
    pub edges: SmallVec<Edge, 2>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ExitKind {
    #[default]
    Unreachable,
    /// Takes its one edge.
    Jump,
    /// Takes the first edge if its argument is 1, and the second if it is 0.
    Branch,
    /// Takes the edge of the case that equals its argument, or else the extra last edge.
    Switch(Vec<u64>),
    Return,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: Block,
    pub args: Values,
}

impl Function {
    pub const ENTRY: Block = Block(0);

    pub fn new_value(&mut self, kind: Kind) -> Value {
        self.values.push(ValueData { kind, constant: None })
    }

    /// The one value that stands for this constant.
    pub fn constant(&mut self, kind: Kind, constant: Constant) -> Value {
        let data = ValueData { kind, constant: Some(constant) };
        *self.constants.entry((kind, constant)).or_insert_with(|| self.values.push(data))
    }

    pub fn int(&mut self, bits: u64) -> Value {
        self.constant(Kind::Int, Constant::Bits(bits))
    }

    /// Adds an instruction that cannot stop to the end of a block, and gives its result.
    pub fn append(&mut self, block: Block, op: Op, args: &[Value], kind: Kind) -> Value {
        let result = self.new_value(kind);
        self[block].insts.push(Inst::new(op, args, &[result]));
        result
    }

    pub fn kind(&self, value: Value) -> Kind {
        self.values[value].kind
    }

    pub fn constant_of(&self, value: Value) -> Option<Constant> {
        self.values[value].constant
    }

    /// The bits of a value that is a constant number.
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.constant_of(value) {
            Some(Constant::Bits(bits)) => Some(bits),
            _ => None,
        }
    }

    /// A table with an entry for each value. One that grew entry by entry would be far slower.
    pub fn per_value<T: Clone + Default>(&self) -> SecondaryMap<Value, T> {
        table(self.values.len())
    }

    pub fn per_block<T: Clone + Default>(&self) -> SecondaryMap<Block, T> {
        table(self.blocks.len())
    }

    pub fn params(&self) -> &[Value] {
        &self[Self::ENTRY].params
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    /// A measure of how much code the function is.
    pub fn size(&self) -> usize {
        let branches: usize =
            self.blocks.values().map(|block| block.exit.edges.len().saturating_sub(1)).sum();
        branches + self.insts().filter(|inst| !matches!(inst.op, Op::Assume(_))).count()
    }

    /// The links of a cleanup list, in the order they run.
    pub fn cleanup_list(&self, first: Option<CleanupId>) -> impl Iterator<Item = &Cleanup> {
        std::iter::successors(first.map(|id| &self.cleanups[id]), |link| Some(&self.cleanups[link.next?]))
    }

    /// Whether `std` has marked it as a rare path, by a name that ends in `_cold`.
    pub fn is_cold(&self) -> bool {
        self.origin == Origin::Std && self.name.ends_with("_cold")
    }

    /// The slots whose address the code uses, and which therefore lie in the frame.
    pub fn used_slots(&self) -> Vec<Slot> {
        let constants =
            self.blocks.values().flat_map(BlockData::uses).filter_map(|value| self.constant_of(value));
        let mut slots: Vec<_> = constants
            .filter_map(|constant| if let Constant::Slot(slot, _) = constant { Some(slot) } else { None })
            .collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// The cleanup links that some site's list includes.
    pub fn live_cleanups(&self) -> Vec<CleanupId> {
        let (mut seen, mut live) = (EntitySet::new(), Vec::new());
        for site in self.insts().filter_map(|inst| inst.site.as_ref()) {
            let list = std::iter::successors(site.cleanup, |&link| self.cleanups[link].next);
            live.extend(list.take_while(|&link| seen.insert(link)));
        }
        live
    }

    /// A place and then each call through which it was inlined.
    pub fn inlined_places(&self, place: PlaceId) -> impl Iterator<Item = &Place> {
        std::iter::successors(Some(&self.places[place]), |place| Some(&self.places[place.caller?]))
    }
}

fn table<K: EntityRef, T: Clone + Default>(len: usize) -> SecondaryMap<K, T> {
    let mut table = SecondaryMap::new();
    table.resize(len);
    table
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}

impl BlockData {
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.insts.iter().flat_map(Inst::uses).chain(self.exit.uses())
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.insts.iter_mut().flat_map(Inst::uses_mut).chain(self.exit.uses_mut())
    }

    /// Replaces every value that it defines or uses.
    pub fn rename(&mut self, mut rename: impl FnMut(Value) -> Value) {
        self.uses_mut().for_each(|value| *value = rename(*value));
        let results = self.insts.iter_mut().flat_map(|inst| &mut inst.results);
        self.params.iter_mut().chain(results).for_each(|value| *value = rename(*value));
    }

    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(self.insts.iter().flat_map(|inst| &inst.results)).copied()
    }
}

impl Cleanup {
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        std::iter::once(self.slot).chain(self.flag)
    }
}

impl Inst {
    /// An instruction that cannot stop.
    pub fn new(op: Op, args: &[Value], results: &[Value]) -> Inst {
        Inst { op, args: Values::from(args), results: Values::from(results), site: None }
    }

    /// The values that its cleanup needs.
    pub fn held(&self) -> impl Iterator<Item = Value> {
        self.site.iter().flat_map(|site| &site.held).map(|held| held.value)
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.args.iter().copied().chain(self.held())
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let held = self.site.iter_mut().flat_map(|site| &mut site.held).map(|held| &mut held.value);
        self.args.iter_mut().chain(held)
    }
}

impl Exit {
    pub fn jump(to: Block, args: &[Value]) -> Exit {
        let edge = Edge { to, args: Values::from(args) };
        Exit { kind: ExitKind::Jump, args: Values::new(), edges: [edge].into() }
    }

    pub fn targets(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.edges.iter().map(|edge| edge.to)
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.args.iter().chain(self.edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.args.iter_mut().chain(self.edges.iter_mut().flat_map(|edge| &mut edge.args))
    }

    /// The edge that a branch or switch takes when its argument is `bits`.
    pub fn edge_for(&self, bits: u64) -> &Edge {
        match &self.kind {
            ExitKind::Switch(cases) => {
                &self.edges[cases.iter().position(|&c| c == bits).unwrap_or(cases.len())]
            }
            _ => &self.edges[usize::from(bits == 0)],
        }
    }
}
