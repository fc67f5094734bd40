//! What follows from a type's parts: its class (§2), its bounds (§3) and its variance.

use std::ops::{BitOr, BitOrAssign};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::ty::bit_set;
use super::{AdtId, Bounds, Lang, Mutability, Region, Ty, TyKind, Types};
use crate::front::{deep, few};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Plain,
    Owned,
    Resource,
}

bit_set! {
    /// What a type holds, or for a type parameter may hold.
    Facts(u16) {
        /// Some instance is not plain.
        MOVES = 1,
        /// No instance is plain.
        NEVER_PLAIN = 2,
        RESOURCE = 4,
        /// A `&mut` to something that is not plain.
        EXCLUSIVE = 8,
        /// Something other than a reference that must stay in its thread.
        THREAD_BOUND = 16,
        REFERENCE = 32,
        /// A part that is still being inferred.
        UNKNOWN = 64,
        /// The trace of a mistake.
        FLAWED = 128,
        FUNCTION = 256,
    }
}

impl Facts {
    const CLASS: Facts = Facts(Self::MOVES.0 | Self::NEVER_PLAIN.0 | Self::RESOURCE.0 | Self::EXCLUSIVE.0);
    const OWNED: Facts = Facts(Self::MOVES.0 | Self::NEVER_PLAIN.0);

    /// The facts that `bounds` rule out.
    pub(super) fn barred_by(bounds: Bounds) -> Facts {
        let barred = |bound, facts| if bounds.contains(bound) { facts } else { Facts::NONE };
        barred(Bounds::DATA, Facts::RESOURCE | Facts::EXCLUSIVE)
            | barred(Bounds::PLAIN, Facts::MOVES)
            | barred(Bounds::SEND, Facts::THREAD_BOUND | Facts::REFERENCE)
    }
}

/// A struct or enum with the facts of its arguments, which are all that its own facts depend on.
/// There are finitely many, even for a type that holds ever larger instances of itself.
pub(super) type Shape = (AdtId, SmallVec<Facts, 4>);

/// One round of the search for the least facts of recursive types.
struct Round<'a> {
    types: &'a Types,
    guesses: FxHashMap<Shape, Facts>,
    seen: FxHashSet<Shape>,
    changed: bool,
}

impl Round<'_> {
    fn all(&mut self, types: impl Iterator<Item = Ty>, args: Option<&[Facts]>) -> Facts {
        types.fold(Facts::NONE, |facts, ty| facts | self.facts(ty, args))
    }

    fn facts(&mut self, ty: Ty, args: Option<&[Facts]>) -> Facts {
        if args.is_none() {
            return self.types.facts(ty);
        }
        deep(|| self.compute(ty, args))
    }

    fn compute(&mut self, ty: Ty, args: Option<&[Facts]>) -> Facts {
        match self.types.kind(ty) {
            TyKind::Ref(_, mutability, target) => {
                let target = self.facts(*target, args);
                match mutability {
                    Mutability::Shared => {
                        Facts::REFERENCE | Facts(target.0 & (Facts::FLAWED | Facts::FUNCTION).0)
                    }
                    Mutability::Mutable => {
                        let exclusive =
                            if target.contains(Facts::MOVES) { Facts::EXCLUSIVE } else { Facts::NONE };
                        Facts::REFERENCE | exclusive | target.without(Facts::RESOURCE)
                    }
                }
            }
            kind @ (TyKind::Slice(_) | TyKind::Array(..) | TyKind::Tuple(_)) => self.all(kind.parts(), args),
            TyKind::Adt(adt, own) => {
                let shape = (*adt, few(own.types.iter().map(|&arg| self.facts(arg, args))));
                self.of_shape(shape)
            }
            TyKind::Param { index, bounds } => match args {
                Some(args) => args[*index as usize],
                None => (Facts::MOVES | Facts::RESOURCE | Facts::EXCLUSIVE | Facts::THREAD_BOUND)
                    .without(Facts::barred_by(*bounds)),
            },
            TyKind::Var(_) => Facts::UNKNOWN,
            _ if ty.has_error() => Facts::FLAWED,
            TyKind::Fn(_) => Facts::FUNCTION,
            _ => Facts::NONE,
        }
    }

    fn of_shape(&mut self, shape: Shape) -> Facts {
        if let Some(&facts) = self.types.shape_facts.borrow().get(&shape) {
            return facts;
        }
        let guess = self.guesses.get(&shape).copied().unwrap_or_default();
        if !self.seen.insert(shape.clone()) {
            return guess;
        }
        let facts = self.of_adt(shape.0, &shape.1);
        self.changed |= facts != guess;
        self.guesses.insert(shape, facts);
        facts
    }

    fn of_adt(&mut self, id: AdtId, args: &[Facts]) -> Facts {
        let types = self.types;
        let adt = types.adt(id);
        let of_args = args.iter().copied().fold(Facts::NONE, BitOr::bitor);
        let fields = types.variants(id).iter().flat_map(|variant| &variant.fields).map(|field| field.ty);
        let mut facts = match adt.lang {
            Some(Lang::Ptr | Lang::Slot) => of_args.without(Facts::CLASS | Facts::UNKNOWN),
            Some(Lang::Pool) => Facts::THREAD_BOUND,
            Some(Lang::Vec | Lang::Box | Lang::String) => of_args | Facts::OWNED,
            Some(Lang::Nursery | Lang::InterruptGuard) => Facts::THREAD_BOUND,
            _ => self.all(fields, Some(args)),
        };
        if adt.is_resource {
            facts |= of_args | Facts::OWNED | Facts::RESOURCE;
        } else if types.has_free_hook(id) {
            facts |= of_args | Facts::OWNED;
        }
        facts
    }
}

/// For each parameter of a struct or enum, whether it is invariant. The others are covariant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variance {
    pub invariant_types: Vec<bool>,
    pub invariant_regions: Vec<bool>,
}

impl Types {
    #[inline]
    pub(super) fn facts(&self, ty: Ty) -> Facts {
        let known = self.type_facts.borrow().get(ty.index()).copied().flatten();
        known.unwrap_or_else(|| self.find_facts(ty))
    }

    #[cold]
    fn find_facts(&self, ty: Ty) -> Facts {
        let mut round =
            Round { types: self, guesses: FxHashMap::default(), seen: FxHashSet::default(), changed: false };
        let facts = loop {
            let facts = deep(|| round.compute(ty, None));
            if !std::mem::take(&mut round.changed) {
                break facts;
            }
            round.seen.clear();
        };
        // Guesses that the last round did not revisit may be stale.
        round.guesses.retain(|shape, _| round.seen.contains(shape));
        self.shape_facts.borrow_mut().extend(round.guesses);
        let mut cache = self.type_facts.borrow_mut();
        let len = cache.len().max(ty.index() + 1);
        cache.resize(len, None);
        cache[ty.index()] = Some(facts);
        facts
    }

    /// The highest class that the type may have, going by the bounds of its parameters.
    #[inline]
    pub fn class(&self, ty: Ty) -> Class {
        match self.facts(ty) {
            facts if facts.contains(Facts::RESOURCE) => Class::Resource,
            facts if facts.contains(Facts::MOVES) => Class::Owned,
            _ => Class::Plain,
        }
    }

    /// Whether the type, or a field at any depth, has a mistake that was reported.
    #[inline]
    pub(super) fn is_flawed(&self, ty: Ty) -> bool {
        ty.has_error() || self.facts(ty).contains(Facts::FLAWED)
    }

    pub fn holds_function(&self, ty: Ty) -> bool {
        self.facts(ty).contains(Facts::FUNCTION)
    }

    /// Whether the type is known to be plain.
    #[inline]
    pub fn is_plain(&self, ty: Ty) -> bool {
        !self.facts(ty).contains(Facts::MOVES)
    }

    /// Whether the type is plain for some choice of its parameters.
    pub fn may_be_plain(&self, ty: Ty) -> bool {
        !self.facts(ty).contains(Facts::NEVER_PLAIN)
    }

    pub fn satisfies(&self, ty: Ty, bounds: Bounds) -> bool {
        match self.kind(ty) {
            TyKind::Error => true,
            TyKind::Param { bounds: own, .. } => own.contains(bounds),
            kind if bounds.contains(Bounds::INT) => matches!(kind, TyKind::Int(_)),
            kind if bounds.contains(Bounds::FLOAT) => matches!(kind, TyKind::Float(_)),
            _ => !self.facts(ty).intersects(Facts::barred_by(bounds)),
        }
    }

    pub fn variance(&self, adt: AdtId) -> &Variance {
        if let Some(known) = self.variances[adt.index()].get() {
            return known;
        }
        let mut search = VarianceSearch { types: self, found: FxHashMap::default(), order: Vec::new() };
        search.current(adt);
        let mut settled = false;
        while !settled {
            settled = true;
            let mut next = 0;
            while let Some(&adt) = search.order.get(next) {
                let mut variance = search.current(adt);
                for field in self.variants(adt).iter().flat_map(|variant| &variant.fields) {
                    search.mark(field.ty, false, &mut variance);
                }
                settled &= search.found.insert(adt, variance.clone()) == Some(variance);
                next += 1;
            }
        }
        for (adt, variance) in search.found {
            self.variances[adt.index()].get_or_init(|| variance);
        }
        self.variance(adt)
    }
}

struct VarianceSearch<'a> {
    types: &'a Types,
    found: FxHashMap<AdtId, Variance>,
    order: Vec<AdtId>,
}

impl VarianceSearch<'_> {
    fn current(&mut self, id: AdtId) -> Variance {
        if let Some(known) = self.types.variances[id.index()].get() {
            return known.clone();
        }
        let start = || {
            self.order.push(id);
            let generics = self.types.adt_generics(id);
            Variance {
                invariant_types: vec![self.types.adt(id).lang == Some(Lang::Pool); generics.types.len()],
                invariant_regions: vec![false; generics.regions.len()],
            }
        };
        self.found.entry(id).or_insert_with(start).clone()
    }

    fn mark(&mut self, ty: Ty, invariant: bool, out: &mut Variance) {
        let mut mark_region = |region: &Region, invariant: bool| {
            if let Region::Param(index) = region {
                out.invariant_regions[*index as usize] |= invariant;
            }
        };
        match self.types.kind(ty) {
            TyKind::Param { index, .. } => out.invariant_types[*index as usize] |= invariant,
            TyKind::Ref(region, mutability, target) => {
                mark_region(region, invariant);
                self.mark(*target, invariant || *mutability == Mutability::Mutable, out);
            }
            TyKind::Adt(adt, args) => {
                let variance = self.current(*adt);
                for (region, own) in args.regions.iter().zip(variance.invariant_regions) {
                    mark_region(region, invariant || own);
                }
                for (arg, own) in args.types.iter().zip(variance.invariant_types) {
                    self.mark(*arg, invariant || own, out);
                }
            }
            kind => {
                kind.parts().for_each(|part| self.mark(part, invariant || matches!(kind, TyKind::Fn(_)), out))
            }
        }
    }
}
