//! A compiled program: bytecode, and the IR it came from, which both tiers and all reports consult.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::ir::{Block, DataId, Fault, FuncId, Function, Inst, Module, Origin, Root, Slot, Test, Value};
use super::isa::{Instr, Pc, Reg};
use crate::front::source::{Sources, Span};

/// Immutable, and shared by every run.
pub struct Program {
    pub module: Module,
    pub code: Vec<Instr>,
    pub routines: PrimaryMap<FuncId, Routine>,
    pub layouts: PrimaryMap<FuncId, FrameLayout>,
    /// The module's data, as aligned words.
    pub(super) data: PrimaryMap<DataId, Box<[u64]>>,
    /// In the order of their pcs.
    pub(super) stops: Vec<StopPoint>,
    pub(super) proofs: Vec<CheckReport>,
}

/// What a call needs to know of its callee.
#[derive(Clone, Copy, Debug, Default)]
pub struct Routine {
    pub start: Pc,
    pub frame_bytes: u32,
    /// The stack that it wants in one piece: for its frame, and for what its loops call.
    pub working_bytes: u32,
    /// Whether it heads a cycle of calls.
    pub recursive: bool,
}

/// Where a function's values and slots lie in its frame. Both tiers keep to it wherever a thread stops.
#[derive(Clone, Default)]
pub struct FrameLayout {
    pub regs: SecondaryMap<Value, Reg>,
    /// Where a built-in finds its arguments and leaves its results.
    pub words: Reg,
    /// Bytes from `fp`; `None` for a slot that the optimiser has split into values.
    pub slots: SecondaryMap<Slot, Option<u32>>,
    /// For each block, the first of its stop points.
    pub(super) first_stop: SecondaryMap<Block, u32>,
}

impl FrameLayout {
    /// Bytes from `fp` to a byte of a slot whose address the code uses.
    pub fn slot_offset(&self, slot: Slot, at: u32) -> u32 {
        self.slots[slot].expect("a slot whose address is used lies in the frame") + at
    }
}

/// An IR instruction that can stop, and the pc that a frame holds when it has: that of the
/// bytecode just after it.
#[derive(Clone, Copy, Debug)]
pub struct StopPoint {
    pub pc: Pc,
    pub function: FuncId,
    pub block: Block,
    pub index: u32,
}

/// One line of a backtrace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub function: FuncId,
    pub span: Span,
    pub origin: Origin,
}

/// A run-time check, and why it is not needed if the optimiser removed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckReport {
    pub function: FuncId,
    pub span: Span,
    pub fault: Fault,
    pub removed: Option<&'static str>,
}

impl Program {
    pub fn sources(&self) -> &Sources {
        &self.module.sources
    }

    pub fn main(&self) -> Option<Root> {
        self.module.main
    }

    pub fn tests(&self) -> &[Test] {
        &self.module.tests
    }

    pub fn function(&self, id: FuncId) -> &Function {
        &self.module.functions[id]
    }

    pub fn data_address(&self, data: DataId) -> u64 {
        self.data[data].as_ptr() as u64
    }

    /// Where a frame that holds `pc` has stopped; `None` if it has not begun.
    pub fn stop_at(&self, pc: Pc) -> Option<StopPoint> {
        self.stops.binary_search_by_key(&pc, |stop| stop.pc).ok().map(|at| self.stops[at])
    }

    /// The stop points of a block, in order.
    pub fn stops_in(&self, function: FuncId, block: Block) -> impl Iterator<Item = &StopPoint> {
        let rest = &self.stops[self.layouts[function].first_stop[block] as usize..];
        rest.iter().take_while(move |stop| (stop.function, stop.block) == (function, block))
    }

    pub fn inst(&self, stop: StopPoint) -> &Inst {
        &self.function(stop.function)[stop.block].insts[stop.index as usize]
    }

    /// The pcs of a function's code; none if it was inlined wherever it is used.
    pub fn code_of(&self, function: FuncId) -> Range<Pc> {
        let next = self.routines.get(FuncId::from_u32(function.as_u32() + 1));
        self.routines[function].start..next.map_or(self.code.len() as Pc, |next| next.start)
    }

    /// The function whose code includes `pc`.
    pub fn function_at(&self, pc: Pc) -> FuncId {
        let after = self.routines.values().as_slice().partition_point(|routine| routine.start <= pc);
        FuncId::from_u32(after as u32 - 1)
    }

    /// The source places of a frame that holds `pc`, innermost first: several where calls were inlined.
    pub fn locations(&self, pc: Pc) -> impl Iterator<Item = Location> {
        let places = self.stop_at(pc).and_then(|stop| {
            Some(self.function(stop.function).inlined_places(self.inst(stop).site.as_ref()?.place))
        });
        places
            .into_iter()
            .flatten()
            .map(|place| {
                let origin = self.function(place.function).origin;
                Location { function: place.function, span: place.span, origin }
            })
            .filter(|location| location.origin != Origin::Generated)
    }

    /// Every check in the user's code, by place. One that remains in any inlined copy or instance
    /// counts as remaining.
    pub fn checks(&self) -> Vec<CheckReport> {
        let remaining =
            self.module.functions.values().flat_map(|function| {
                function.insts().filter_map(|inst| CheckReport::of(function, inst, None))
            });
        let mut checks: Vec<_> = remaining.chain(self.proofs.iter().copied()).collect();
        checks.retain(|check| self.function(check.function).origin == Origin::User);
        checks.sort_by_key(|check| (check.span, check.fault, check.removed));
        checks.dedup_by_key(|check| (check.span, check.fault));
        checks
    }
}

impl CheckReport {
    pub(super) fn of(function: &Function, inst: &Inst, removed: Option<&'static str>) -> Option<CheckReport> {
        let fault = inst.op.fault()?;
        let place = function.places[inst.site.as_ref()?.place];
        Some(CheckReport { function: place.function, span: place.span, fault, removed })
    }
}
