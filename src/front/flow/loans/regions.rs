//! Gives every reference in a body a region, and finds which regions must outlive which.
//!
//! The regions of a type are kept beside it as a flat list of slots, in the order in which they would be
//! written. Types that differ only in regions have lists of the same shape.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::front::flow::draft::Draft;
use crate::front::types::{Mutability, Region, Ty, TyKind};
use crate::front::{Span, deep, few};

/// `static`, then the function's own region parameters, then those to be inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

impl Var {
    pub const STATIC: Var = Var(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Free(Var),
    /// Chosen at each call of the innermost function type around it.
    Bound(u32),
}

pub type Slots = SmallVec<Slot, 4>;

/// `longer` must outlive `shorter`, because a value flows from one to the other.
#[derive(Clone, Copy)]
pub struct Edge {
    pub longer: Var,
    pub shorter: Var,
    pub span: Span,
}

/// What the parameters of an item stand for.
#[derive(Default)]
pub struct Arguments {
    pub regions: Slots,
    /// `None` if no type parameter has regions, as in the function being checked.
    pub types: Option<SmallVec<Slots, 2>>,
}

/// Marks the regions and edges that are made from now on.
#[derive(Clone, Copy)]
pub struct Mark {
    var: Var,
    edge: usize,
}

/// How far into the fields of structs the relations that a type implies are followed.
const IMPLIED_DEPTH: u32 = 3;

pub struct Regions<'a> {
    pub draft: &'a Draft<'a>,
    pub count: u32,
    pub edges: Vec<Edge>,
    /// What is being looked at.
    pub span: Span,
    /// Where a function is used at a type that promises more than it does.
    pub misfits: Vec<Span>,
    widths: FxHashMap<Ty, usize>,
}

impl<'a> Regions<'a> {
    pub fn new(draft: &'a Draft<'a>, span: Span) -> Regions<'a> {
        Regions {
            draft,
            count: 1,
            edges: Vec::with_capacity(draft.body.locals.len()),
            span,
            misfits: Vec::new(),
            widths: FxHashMap::default(),
        }
    }

    pub fn fresh(&mut self) -> Slot {
        self.count += 1;
        Slot::Free(Var(self.count - 1))
    }

    pub fn mark(&self) -> Mark {
        Mark { var: Var(self.count), edge: self.edges.len() }
    }

    #[inline]
    pub fn outlives(&mut self, longer: Slot, shorter: Slot) {
        if let (Slot::Free(longer), Slot::Free(shorter)) = (longer, shorter)
            && longer != shorter
        {
            self.edges.push(Edge { longer, shorter, span: self.span });
        }
    }

    /// How many slots a type has.
    pub fn width(&mut self, ty: Ty) -> usize {
        let types = self.draft.types;
        if !types.has_regions(ty) {
            return 0;
        }
        let kind = types.kind(ty);
        if matches!(kind, TyKind::Ref(_, _, target) if !types.has_regions(*target)) {
            return 1;
        } else if let Some(&width) = self.widths.get(&ty) {
            return width;
        }
        let width = kind
            .parts()
            .fold(own_regions(kind).len(), |sum, part| sum.saturating_add(deep(|| self.width(part))));
        self.widths.insert(ty, width);
        width
    }

    /// The slots of a type in an item's terms. Each erased region gets a new one.
    #[inline]
    pub fn slots(&mut self, ty: Ty, arguments: &Arguments) -> Slots {
        let mut slots = Slots::new();
        self.push_slots(ty, arguments, false, &mut slots);
        slots
    }

    #[inline]
    fn push_slots(&mut self, ty: Ty, arguments: &Arguments, in_function: bool, out: &mut Slots) {
        let types = self.draft.types;
        if types.has_regions(ty) || arguments.types.is_some() && types.has_params(ty) {
            deep(|| self.push_slots_of(types.kind(ty), arguments, in_function, out));
        }
    }

    #[inline(never)]
    fn push_slots_of(&mut self, kind: &TyKind, arguments: &Arguments, in_function: bool, out: &mut Slots) {
        if let (TyKind::Param { index, .. }, Some(types)) = (kind, &arguments.types) {
            out.extend_from_slice_copy(&types[*index as usize]);
        }
        for region in own_regions(kind) {
            out.push(match *region {
                Region::Static => Slot::Free(Var::STATIC),
                Region::Param(index) if (index as usize) < arguments.regions.len() => {
                    arguments.regions[index as usize]
                }
                Region::Bound(index) if in_function => Slot::Bound(index),
                _ => self.fresh(),
            });
        }
        for part in kind.parts() {
            self.push_slots(part, arguments, in_function || matches!(kind, TyKind::Fn(_)), out);
        }
    }

    /// The types written inside `ty`, each with its share of the slots.
    pub fn split<'s>(&mut self, ty: Ty, slots: &'s [Slot]) -> SmallVec<(Ty, &'s [Slot]), 4> {
        let kind = self.draft.types.kind(ty);
        let mut rest = &slots[own_regions(kind).len()..];
        let share = |part| (part, rest.split_off(..self.width(part)).expect("a type has all its slots"));
        few(kind.parts().map(share))
    }

    /// The slots of one field of a tuple, struct or variant.
    pub fn field(&mut self, ty: Ty, slots: &[Slot], variant: u32, field: u32) -> Slots {
        let (types, parts) = (self.draft.types, self.split(ty, slots));
        let TyKind::Adt(adt, args) = types.kind(ty) else {
            return Slots::from(parts[field as usize].1);
        };
        let arguments = Arguments {
            regions: Slots::from(&slots[..args.regions.len()]),
            types: Some(few(parts.iter().map(|part| Slots::from(part.1)))),
        };
        self.slots(types.variants(*adt)[variant as usize].fields[field as usize].ty, &arguments)
    }

    /// Requires that a value with the slots `from` may be used as one with the slots `to`.
    pub fn flow(&mut self, ty: Ty, from: &[Slot], to: &[Slot], is_invariant: bool) {
        // A `!` stands for any type, and an arena's `&` for a `Ptr`.
        if from == to || from.is_empty() || to.is_empty() {
            return;
        }
        let types = self.draft.types;
        let kind = types.kind(ty);
        if let (TyKind::Ref(..), [from], [to], false) = (kind, from, to, is_invariant) {
            return self.outlives(*from, *to);
        }
        if matches!(kind, TyKind::Fn(_)) {
            self.flow_function(ty, from, to, self.mark());
            if is_invariant {
                self.flow_function(ty, to, from, self.mark());
            }
            return;
        }
        let variance = if let TyKind::Adt(adt, _) = kind { Some(types.variance(*adt)) } else { None };
        for index in 0..own_regions(kind).len() {
            self.outlives(from[index], to[index]);
            if is_invariant || variance.is_some_and(|variance| variance.invariant_regions[index]) {
                self.outlives(to[index], from[index]);
            }
        }
        // Through a channel's end, as through a `&mut`, values go both ways.
        let is_mutable = matches!(kind, TyKind::Ref(_, Mutability::Mutable, _))
            || matches!(*kind, TyKind::Adt(adt, _) if types.adt(adt).is_resource && types.is_std_adt(adt));
        for (index, ((part, from), (_, to))) in
            self.split(ty, from).into_iter().zip(self.split(ty, to)).enumerate()
        {
            let is_pinned = is_mutable || variance.is_some_and(|variance| variance.invariant_types[index]);
            deep(|| self.flow(part, from, to, is_invariant || is_pinned));
        }
    }

    /// The slots of a function type with a new region for each that it binds.
    pub fn open(&mut self, ty: Ty, slots: &[Slot]) -> Slots {
        let (mut opened, mut chosen) = (Slots::new(), Vec::new());
        for (part, slots) in self.split(ty, slots) {
            self.open_part(part, slots, &mut chosen, &mut opened);
        }
        opened
    }

    fn open_part(&mut self, ty: Ty, slots: &[Slot], chosen: &mut Vec<(Slot, Slot)>, out: &mut Slots) {
        let kind = self.draft.types.kind(ty);
        if slots.is_empty() || matches!(kind, TyKind::Fn(_)) {
            return out.extend_from_slice_copy(slots);
        }
        for &slot in &slots[..own_regions(kind).len()] {
            if matches!(slot, Slot::Bound(_)) && chosen.iter().all(|choice| choice.0 != slot) {
                chosen.push((slot, self.fresh()));
            }
            out.push(chosen.iter().find(|choice| choice.0 == slot).map_or(slot, |choice| choice.1));
        }
        for (part, slots) in self.split(ty, slots) {
            deep(|| self.open_part(part, slots, chosen, out));
        }
    }

    /// Requires that a function serves whatever regions a caller of the type `to` picks. The regions made
    /// since `start` belong to `from`, and may depend on that pick.
    pub fn flow_function(&mut self, ty: Ty, from: &[Slot], to: &[Slot], start: Mark) {
        let from = self.open(ty, from);
        let first_picked = self.count;
        let to = self.open(ty, to);
        let picked = Var(first_picked)..Var(self.count);
        let mut assumed = Vec::new();
        let (from, to) = (self.split(ty, &from), self.split(ty, &to));
        for (index, (&(part, from), &(_, to))) in from.iter().zip(&to).enumerate() {
            self.require_implied(part, from);
            self.implied(part, to, &mut assumed);
            let is_result = index + 1 == self.draft.types.kind(ty).parts().count();
            let (from, to) = if is_result { (from, to) } else { (to, from) };
            deep(|| self.flow(part, from, to, false));
        }
        if picked.is_empty() {
            return;
        }
        // The picks exist only here, so their edges are replaced by what they imply for outer regions.
        let edges = self.edges.split_off(start.edge);
        let is_end = |var: Var| var < start.var || picked.contains(&var);
        let mut sources: Vec<_> = edges.iter().map(|edge| edge.longer).filter(|&var| is_end(var)).collect();
        sources.sort_unstable();
        sources.dedup();
        for source in sources {
            let mut reached = vec![source];
            let mut next = 0;
            while let Some(&var) = reached.get(next) {
                next += 1;
                if var == source || !is_end(var) {
                    for edge in edges.iter().filter(|edge| edge.longer == var) {
                        if !reached.contains(&edge.shorter) {
                            reached.push(edge.shorter);
                        }
                    }
                } else if assumed.contains(&(source, var))
                    && (picked.contains(&source) || picked.contains(&var))
                {
                    continue;
                } else if picked.contains(&source) {
                    self.misfits.push(self.span);
                } else {
                    self.outlives(
                        Slot::Free(source),
                        Slot::Free(if picked.contains(&var) { Var::STATIC } else { var }),
                    );
                }
            }
        }
    }

    /// What must hold for a value of the type to exist: whatever a reference points to outlives it.
    /// A function assumes this of its signature, so its callers must show it.
    pub fn implied(&mut self, ty: Ty, slots: &[Slot], out: &mut Vec<(Var, Var)>) {
        self.implied_within(ty, slots, IMPLIED_DEPTH, out);
    }

    #[inline]
    pub fn require_implied(&mut self, ty: Ty, slots: &[Slot]) {
        if slots.len() < 2 {
            return;
        }
        let mut pairs = Vec::new();
        self.implied(ty, slots, &mut pairs);
        pairs
            .into_iter()
            .for_each(|(longer, shorter)| self.outlives(Slot::Free(longer), Slot::Free(shorter)));
    }

    fn implied_within(&mut self, ty: Ty, slots: &[Slot], depth: u32, out: &mut Vec<(Var, Var)>) {
        let types = self.draft.types;
        match (types.kind(ty), slots) {
            (TyKind::Fn(_), _) | (_, [] | [_]) => return,
            (TyKind::Ref(..), [Slot::Free(outer), inner @ ..]) => {
                out.extend(
                    inner.iter().filter_map(|slot| {
                        if let Slot::Free(var) = slot { Some((*var, *outer)) } else { None }
                    }),
                );
            }
            (TyKind::Adt(adt, args), _) if depth > 0 && !args.regions.is_empty() => {
                for variant in 0..types.variants(*adt).len() as u32 {
                    for (field, part) in (0..).zip(types.field_types(ty, variant)) {
                        let slots = self.field(ty, slots, variant, field);
                        self.implied_within(part, &slots, depth - 1, out);
                    }
                }
            }
            _ => {}
        }
        for (part, slots) in self.split(ty, slots) {
            deep(|| self.implied_within(part, slots, depth, out));
        }
    }
}

fn own_regions(kind: &TyKind) -> &[Region] {
    match kind {
        TyKind::Ref(region, ..) => std::slice::from_ref(region),
        TyKind::Adt(_, args) => &args.regions,
        _ => &[],
    }
}
