//! Turns slots into SSA values, where their address is only ever loaded from and stored to.
//!
//! Each word of a slot becomes one variable for each field in it or, if the accesses overlap, one
//! for the whole word, whose fields are then inserted and extracted.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Aliases, params};
use crate::bytecode::ir::*;

const MAX_SLOT_BYTES: u32 = 256;
/// A slot further down a cleanup list stays in memory, or every site would hold all the values of a
/// long function.
const MAX_CLEANUP_DEPTH: u32 = 12;
/// Promoting a slot costs in proportion to the blocks that it spans. If more than this many each
/// span more than `NEAR_BLOCKS`, those stay in memory.
const MAX_FAR_SLOTS: usize = 256;
const NEAR_BLOCKS: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
struct Field {
    offset: u32,
    scalar: Scalar,
}

impl Field {
    fn end(self) -> u32 {
        self.offset + self.scalar.bytes()
    }
}

/// The function must be tidy.
pub fn run(function: &mut Function) -> bool {
    let mut promoter = Promoter::default();
    for (slot, fields) in candidates(function).iter_mut().filter(|(_, fields)| !fields.is_empty()) {
        let first = promoter.variables.len();
        fields.sort_by_key(|field| field.offset);
        for word in fields.chunk_by(|a, b| a.offset / 8 == b.offset / 8) {
            if word.is_sorted_by(|a, b| a.end() <= b.offset) {
                promoter.variables.extend(word);
            } else {
                let is_float = word.iter().all(|field| field.scalar.bytes() == 8)
                    && word.iter().any(|field| field.scalar == Scalar::F64);
                let scalar = if is_float { Scalar::F64 } else { Scalar::U64 };
                promoter.variables.push(Field { offset: word[0].offset / 8 * 8, scalar });
            }
        }
        promoter.of_slot[slot] = first..promoter.variables.len();
    }
    if promoter.variables.is_empty() {
        return false;
    }
    for block in function.blocks.keys() {
        promoter.rewrite(function, block);
    }
    promoter.connect(function);
    true
}

/// The part of a slot that a load or store touches.
fn accessed(function: &Function, inst: &Inst) -> Option<(Slot, Field)> {
    let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
    let Constant::Slot(slot, at) = function.constant_of(inst.args[0])? else { return None };
    let field = Field { offset: at.checked_add_signed(access.offset)?, scalar: access.scalar };
    let size = function.slots[slot];
    let in_one_word = field.offset % 8 + field.scalar.bytes() <= 8;
    (in_one_word && field.offset < size && size <= MAX_SLOT_BYTES).then_some((slot, field))
}

/// The distinct accesses to each slot that can be promoted.
fn candidates(function: &Function) -> SecondaryMap<Slot, SmallVec<Field, 4>> {
    let mut fields = SecondaryMap::<Slot, SmallVec<Field, 4>>::new();
    let mut pinned = Vec::new();
    let mut depths = SecondaryMap::<CleanupId, u32>::new();
    let slot_of = |value| {
        if let Some(Constant::Slot(slot, _)) = function.constant_of(value) { Some(slot) } else { None }
    };
    let (mut first_block, mut far) = (SecondaryMap::<Slot, Option<u32>>::new(), FxHashSet::default());
    fields.resize(function.slots.len());
    first_block.resize(function.slots.len());
    for (at, block) in (0..).zip(function.blocks.values()) {
        for inst in &block.insts {
            let access = accessed(function, inst);
            if let Some((slot, field)) = access {
                if !fields[slot].contains(&field) {
                    fields[slot].push(field);
                }
                if at - *first_block[slot].get_or_insert(at) > NEAR_BLOCKS {
                    far.insert(slot);
                }
            }
            pinned.extend(inst.uses().skip(access.iter().len()).filter_map(slot_of));
            inst.site.iter().filter_map(|site| site.cleanup).for_each(|first| depths[first] = 1);
        }
        pinned.extend(block.exit.uses().filter_map(slot_of));
    }
    for (id, link) in function.cleanups.iter().rev() {
        let depth = depths[id];
        if let Some(next) = link.next.filter(|_| depth > 0) {
            depths[next] = depths[next].max(depth + 1);
        }
        if depth > MAX_CLEANUP_DEPTH {
            pinned.extend(link.slots());
        }
    }
    if far.len() > MAX_FAR_SLOTS {
        pinned.extend(far);
    }
    pinned.into_iter().for_each(|slot| fields[slot].clear());
    fields
}

/// An index into `Promoter::variables`.
type Variable = usize;

#[derive(Default)]
struct Promoter {
    variables: Vec<Field>,
    of_slot: SecondaryMap<Slot, Range<Variable>>,
    /// A variable's latest value in a block.
    latest: FxHashMap<(Block, Variable), Value>,
    /// Values that stand for a variable at the start of a block, not yet tied to its predecessors.
    loose: Vec<(Block, Variable, Value)>,
    aliases: Aliases,
}

impl Promoter {
    fn read(&mut self, function: &mut Function, block: Block, variable: Variable) -> Value {
        *self.latest.entry((block, variable)).or_insert_with(|| {
            let value = function.new_value(self.variables[variable].scalar.kind());
            self.loose.push((block, variable, value));
            value
        })
    }

    fn variable_of(&self, slot: Slot, field: Field) -> Option<Variable> {
        self.of_slot[slot].clone().find(|&variable| field.end() <= self.variables[variable].end())
    }

    fn rewrite(&mut self, function: &mut Function, block: Block) {
        for mut inst in std::mem::take(&mut function[block].insts) {
            let access = accessed(function, &inst);
            let Some((variable, field)) =
                access.and_then(|(slot, field)| Some((self.variable_of(slot, field)?, field)))
            else {
                if let Some(site) = &mut inst.site {
                    self.hold(function, block, site);
                }
                function[block].insts.push(inst);
                continue;
            };
            let whole = self.variables[variable].scalar;
            let (part, at) = (field.scalar.as_integer(), field.offset as u8 % 8);
            let is_part = field.scalar.bytes() < whole.bytes();
            if let Op::Load(_) = inst.op {
                let mut value = self.read(function, block, variable);
                if is_part {
                    value = function.append(block, Op::Extract(part, at), &[value], Kind::Int);
                }
                self.aliases.set(inst.results[0], cast(function, block, value, field.scalar.kind()));
            } else {
                let mut value = cast(function, block, inst.args[1], whole.kind());
                if is_part {
                    let word = self.read(function, block, variable);
                    value = function.append(block, Op::Insert(part, at), &[word, value], Kind::Int);
                } else if whole.kind() == Kind::Int && whole.bytes() < 8 {
                    // A store narrows its value.
                    value = function.append(block, Op::Extract(whole, 0), &[value], Kind::Int);
                }
                self.latest.insert((block, variable), value);
            }
        }
    }

    /// Makes a site hold the values of the promoted slots in its cleanup.
    fn hold(&mut self, function: &mut Function, block: Block, site: &mut Site) {
        let links = function.cleanup_list(site.cleanup).take(MAX_CLEANUP_DEPTH as usize);
        let mut slots: SmallVec<Slot, 8> = links.flat_map(Cleanup::slots).collect();
        slots.sort_unstable();
        slots.dedup();
        for slot in slots {
            for variable in self.of_slot[slot].clone() {
                let Field { offset, scalar } = self.variables[variable];
                site.held.push(Held { slot, offset, scalar, value: self.read(function, block, variable) });
            }
        }
    }

    /// Ties each loose value to the predecessors, as a block parameter where there are several.
    fn connect(mut self, function: &mut Function) {
        let incoming = params::incoming(function);
        while let Some((block, variable, value)) = self.loose.pop() {
            match incoming[block][..] {
                [] => self.aliases.set(value, function.constant(function.kind(value), Constant::Bits(0))),
                [(from, _)] => {
                    let earlier = self.read(function, from, variable);
                    self.aliases.set(value, earlier);
                }
                ref edges => {
                    function[block].params.push(value);
                    for &(from, edge) in edges {
                        let arg = self.read(function, from, variable);
                        function[from].exit.edges[edge].args.push(arg);
                    }
                }
            }
        }
        self.aliases.apply(function);
    }
}

fn cast(function: &mut Function, block: Block, value: Value, kind: Kind) -> Value {
    if function.kind(value) == kind {
        value
    } else {
        function.append(block, Op::Unary(UnaryOp::Bitcast), &[value], kind)
    }
}
