//! Inlining. An inlined site keeps its source place, and its cleanup runs on into the caller's.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxHashMap;

use crate::bytecode::analysis::Cfg;
use crate::bytecode::ir::*;

/// The largest callee that is inlined on the way to a trap, elsewhere, and in a loop.
const DOOMED_BUDGET: usize = 4;
const BUDGET: usize = 32;
const LOOP_BUDGET: usize = 120;
/// For a function whose only call is in a loop.
const ONLY_CALL_BUDGET: usize = 400;
/// For a function of `std` that calls a built-in: its user's place is then in the same frame.
const WRAPPER_BUDGET: usize = 80;
/// A function grows no further by any but the smallest callees.
const CALLER_BUDGET: usize = 3000;
/// A callee with more frame memory would make every call of its caller pay for it.
const MAX_SLOT_BYTES: u32 = 256;
const RECURSION_BUDGET: usize = 160;

/// Inlines the calls that are worth it, to the functions that `inlinable` gives.
pub fn callees<'a>(
    function: &mut Function,
    inlinable: impl Fn(FuncId) -> Option<&'a Function>,
    shared: &EntitySet<FuncId>,
) -> bool {
    let cfg = Cfg::new(function);
    let (depths, doomed) = (cfg.depths(), cfg.doomed_blocks(function));
    let mut traits = FxHashMap::default();
    let (mut size, mut changed) = (function.size(), false);
    // Inner loops get their share first.
    let mut blocks = cfg.order;
    blocks.sort_by_key(|&block| Reverse(depths[block]));
    for block in blocks {
        for at in (0..function[block].insts.len()).rev() {
            let Op::Call(id) = function[block].insts[at].op else { continue };
            let Some(callee) = inlinable(id) else { continue };
            let Some((cost, budget)) =
                *traits.entry(id).or_insert_with(|| weigh(callee, shared.contains(id)))
            else {
                continue;
            };
            let budget = match () {
                _ if doomed.contains(block) || function.is_cold() || size > CALLER_BUDGET => DOOMED_BUDGET,
                _ if depths[block] > 0 && callee.origin == Origin::User && !shared.contains(id) => {
                    ONLY_CALL_BUDGET
                }
                _ if depths[block] > 0 => LOOP_BUDGET,
                _ => budget,
            };
            if cost <= budget {
                splice(function, block, at, callee);
                (size, changed) = (size + cost, true);
            }
        }
    }
    changed
}

/// A callee's size and the budget for it outside loops, unless it is never inlined.
fn weigh(callee: &Function, is_shared: bool) -> Option<(usize, usize)> {
    let size = callee.size();
    if size > ONLY_CALL_BUDGET || callee.is_cold() {
        return None;
    }
    // Beside a loop in a loop a call costs nothing, and each copy would be compiled apart.
    if is_shared
        && callee.origin == Origin::User
        && Cfg::new(callee).depths().values().any(|&depth| depth > 1)
    {
        return None;
    }
    let is_wrapper =
        callee.origin == Origin::Std && callee.insts().any(|inst| matches!(inst.op, Op::Builtin(_)));
    let slot_bytes =
        callee.used_slots().into_iter().fold(0u32, |sum, slot| sum.saturating_add(callee.slots[slot]));
    (slot_bytes <= MAX_SLOT_BYTES).then_some((size, if is_wrapper { WRAPPER_BUDGET } else { BUDGET }))
}

/// Inlines a small function into itself, so that one call does the work of several.
pub fn recursion(function: &mut Function, id: FuncId) -> bool {
    let calls = |function: &Function| function.insts().filter(|inst| inst.op == Op::Call(id)).count();
    let has_room = |function: &Function, size| {
        (1..).contains(&calls(function)) && function.size() + calls(function) * size <= RECURSION_BUDGET
    };
    if !has_room(function, function.size())
        || !function.used_slots().is_empty()
        || Cfg::new(function).loops().next().is_some()
    {
        return false;
    }
    let original = function.clone();
    for _ in 0..3 {
        if has_room(function, original.size()) {
            for block in function.blocks.keys() {
                while let Some(at) = function[block].insts.iter().rposition(|inst| inst.op == Op::Call(id)) {
                    splice(function, block, at, &original);
                }
            }
        }
    }
    true
}

/// Replaces a call with the callee's blocks. What followed the call moves to a new block.
fn splice(function: &mut Function, block: Block, at: usize, callee: &Function) {
    let insts = function[block].insts.split_off(at + 1);
    let call = function[block].insts.pop().expect("the call is at `at`");
    let site = call.site.expect("a call has a site");
    let exit = std::mem::take(&mut function[block].exit);
    let after = function.blocks.push(BlockData { params: call.results, insts, exit });
    let moved = |block: Block| Block::new(after.index() + 1 + block.index());
    function[block].exit = Exit::jump(moved(Function::ENTRY), &call.args);

    let (values, slots, places, cleanups) = Default::default();
    let mut copier = Copier { function, callee, call: &site, values, slots, places, cleanups };
    for (block, data) in &callee.blocks {
        let mut data = data.clone();
        // The caller polls on entry if any cycle of calls still needs it.
        data.insts.retain(|inst| block != Function::ENTRY || inst.op != Op::Poll);
        data.rename(|value| copier.value(value));
        data.insts.iter_mut().filter_map(|inst| inst.site.as_mut()).for_each(|site| copier.site(site));
        data.exit.edges.iter_mut().for_each(|edge| edge.to = moved(edge.to));
        if data.exit.kind == ExitKind::Return {
            data.exit = Exit::jump(after, &data.exit.args);
        }
        copier.function.blocks.push(data);
    }
}

/// Gives each of the callee's entities a twin in the caller, when it is first met.
struct Copier<'a> {
    function: &'a mut Function,
    callee: &'a Function,
    call: &'a Site,
    values: FxHashMap<Value, Value>,
    slots: FxHashMap<Slot, Slot>,
    places: FxHashMap<PlaceId, PlaceId>,
    cleanups: FxHashMap<CleanupId, CleanupId>,
}

impl Copier<'_> {
    fn value(&mut self, value: Value) -> Value {
        let ValueData { kind, constant } = self.callee.values[value];
        match constant {
            Some(Constant::Slot(slot, at)) => {
                let slot = self.slot(slot);
                self.function.constant(kind, Constant::Slot(slot, at))
            }
            Some(constant) => self.function.constant(kind, constant),
            None => *self.values.entry(value).or_insert_with(|| self.function.new_value(kind)),
        }
    }

    fn slot(&mut self, slot: Slot) -> Slot {
        *self.slots.entry(slot).or_insert_with(|| self.function.slots.push(self.callee.slots[slot]))
    }

    fn site(&mut self, site: &mut Site) {
        site.place = self.place(Some(site.place));
        site.cleanup = self.cleanup(site.cleanup);
        site.held.iter_mut().for_each(|held| held.slot = self.slot(held.slot));
        site.held.extend(&self.call.held);
    }

    /// Recurses only as deep as the inlining, and so does `cleanup` as a small callee's list is long.
    fn place(&mut self, place: Option<PlaceId>) -> PlaceId {
        let Some(id) = place else { return self.call.place };
        self.places.get(&id).copied().unwrap_or_else(|| {
            let place = self.callee.places[id];
            let caller = Some(self.place(place.caller));
            *self.places.entry(id).or_insert(self.function.places.push(Place { caller, ..place }))
        })
    }

    fn cleanup(&mut self, link: Option<CleanupId>) -> Option<CleanupId> {
        let Some(id) = link else { return self.call.cleanup };
        self.cleanups.get(&id).copied().or_else(|| {
            let link = self.callee.cleanups[id];
            let (next, slot, flag) =
                (self.cleanup(link.next), self.slot(link.slot), link.flag.map(|flag| self.slot(flag)));
            Some(*self.cleanups.entry(id).or_insert(self.function.cleanups.push(Cleanup {
                slot,
                flag,
                next,
                ..link
            })))
        })
    }
}
