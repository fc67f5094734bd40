//! A graph that is being built or checked, and what the checks ask about its places.

use rustc_hash::FxHashMap;

use super::mir::{
    BlockId, Body, Function, Local, LocalData, Operand, Place, PlaceData, Rvalue, Step, TerminatorKind,
};
use crate::front::Span;
use crate::front::types::tree::{self, ExprId, LocalId};
use crate::front::types::{Class, Lang, Ty, TyKind, Types};

pub struct Draft<'a> {
    pub types: &'a Types,
    pub tree: &'a tree::Body,
    pub body: Body,
    /// One for each local.
    pub origins: Vec<Origin>,
    /// The blocks where §2 wants all paths to agree on what is owed.
    pub joins: Vec<(BlockId, Span)>,
    /// The empty blocks from which early exits enter a shared ladder, and where they are written.
    pub far_exits: Vec<(BlockId, Span)>,
    /// The locals that a refused move would have consumed, and that are not to be called leaks too.
    pub excused: Vec<Local>,
    paths: FxHashMap<(Place, Step), Place>,
    /// One for each place. Every pass asks these of almost every place that it meets.
    traits: Vec<Traits>,
}

#[derive(Clone, Copy)]
struct Traits {
    class: Class,
    /// Whether its local may be without a value, or have something to free.
    is_tracked: bool,
}

/// What a local is to the programmer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Temporary,
    Variable(LocalId),
    /// A variable declared without a value.
    Unset(LocalId),
    /// What is left of the collection that a `for` consumes.
    Cursor,
    /// Of this `region` block.
    Arena(ExprId),
    Nursery,
}

/// The span of whatever stands on a ladder that several exits share.
pub const SHARED_EXIT: Span = Span { file: crate::front::FileId(u32::MAX), start: 0, end: 0 };

impl<'a> Draft<'a> {
    pub fn new(types: &'a Types, tree: &'a tree::Body) -> Draft<'a> {
        // Most expressions need a temporary, and few need a block.
        let size = tree.exprs.len() + tree.locals.len() + 16;
        let body = Body {
            locals: Vec::with_capacity(size),
            places: Vec::with_capacity(size * 3 / 2),
            blocks: Vec::with_capacity(size / 2),
            ..Body::default()
        };
        let paths = FxHashMap::with_capacity_and_hasher(size / 4, Default::default());
        let (origins, traits) = (Vec::with_capacity(size), Vec::with_capacity(size * 3 / 2));
        let (joins, far_exits, excused) = Default::default();
        Draft { types, tree, body, origins, joins, far_exits, excused, paths, traits }
    }

    pub fn add_local(&mut self, ty: Ty, span: Span, origin: Origin) -> Place {
        let class = self.types.class(ty);
        let is_tracked = match origin {
            Origin::Unset(_) => true,
            _ if class == Class::Plain => false,
            // A reference is then used once, and there is nothing to free.
            Origin::Temporary => !matches!(self.types.kind(ty), TyKind::Ref(..)),
            _ => true,
        };
        let data = PlaceData { local: Local(self.body.locals.len() as u32), path: None, ty };
        let place = self.add_place(data, Traits { class, is_tracked });
        self.body.locals.push(LocalData { ty, place, span });
        self.origins.push(origin);
        place
    }

    /// The place of type `ty` that lies one step from `base`.
    pub fn step(&mut self, base: Place, step: Step, ty: Ty) -> Place {
        let next = Place(self.body.places.len() as u32);
        match *self.paths.entry((base, step)).or_insert(next) {
            place if place != next => place,
            _ => self.add_place(
                PlaceData { local: self.local(base), path: Some((base, step)), ty },
                Traits { class: self.types.class(ty), ..self.traits[base.index()] },
            ),
        }
    }

    #[inline]
    fn add_place(&mut self, place: PlaceData, traits: Traits) -> Place {
        self.traits.push(traits);
        self.body.places.push(place);
        Place(self.body.places.len() as u32 - 1)
    }

    pub fn has_regions(&self, place: Place) -> bool {
        self.types.has_regions(self.ty(place))
    }

    pub fn is_tracked(&self, place: Place) -> bool {
        self.traits[place.index()].is_tracked
    }

    pub fn ty(&self, place: Place) -> Ty {
        self.body[place].ty
    }

    pub fn local(&self, place: Place) -> Local {
        self.body[place].local
    }

    pub fn origin(&self, place: Place) -> Origin {
        self.origins[self.local(place).index()]
    }

    pub fn variable(&self, place: Place) -> Option<&'a tree::Local> {
        match self.origin(place) {
            Origin::Variable(id) | Origin::Unset(id) if !self.tree[id].name.is_empty() => {
                Some(&self.tree[id])
            }
            _ => None,
        }
    }

    pub fn is_plain(&self, place: Place) -> bool {
        self.traits[place.index()].class == Class::Plain
    }

    pub fn is_resource(&self, place: Place) -> bool {
        self.traits[place.index()].class == Class::Resource
    }

    pub fn lang(&self, ty: Ty) -> Option<Lang> {
        self.types.as_lang(ty).map(|(lang, _)| lang)
    }

    /// What a reference, `Box`, `Ptr`, array, slice or `Vec` holds.
    pub fn inner(&self, ty: Ty) -> Ty {
        self.types.kind(ty).parts().next().unwrap_or(Ty::ERROR)
    }

    /// Whether `outer` is `place` or lies on the path to it.
    pub fn is_within(&self, place: Place, outer: Place) -> bool {
        place == outer || self.body.steps(place).any(|(base, _)| base == outer)
    }

    /// The place as it might be written, unless it starts from a temporary.
    pub fn path_text(&self, place: Place) -> Option<String> {
        let mut text = self.variable(place)?.name.to_string();
        let steps: Vec<_> = self.body.steps(place).collect();
        for &(base, step) in steps.iter().rev() {
            match (step, self.types.kind(self.ty(base))) {
                (Step::Field(index), TyKind::Adt(adt, _)) => {
                    text = format!("{text}.{}", self.types.variants(*adt)[0].fields[index as usize].name);
                }
                (Step::Field(index), _) => text = format!("{text}.{index}"),
                (Step::Index(_) | Step::Element(_) | Step::Range { .. }, _) => text.push_str("[…]"),
                (Step::Payload { .. }, _) => break,
                _ => {}
            }
        }
        let stars = steps.iter().take_while(|(_, step)| matches!(step, Step::Deref | Step::Unbox)).count();
        Some("*".repeat(stars) + &text)
    }

    /// How a message speaks of a place.
    pub fn name(&self, place: Place) -> String {
        self.path_text(place).map_or_else(|| "this value".into(), |text| format!("`{text}`"))
    }

    /// Where the name of a place's variable is declared.
    pub fn declared(&self, place: Place) -> Span {
        self.variable(place).map_or(self.body[self.local(place)].span, |variable| variable.span)
    }

    pub fn type_name(&self, ty: Ty) -> String {
        self.types.display(ty, &self.types.signature(self.tree.function).generics)
    }
}

impl Rvalue {
    /// Visits the operands in the order in which they are taken.
    #[inline]
    pub(super) fn each_operand(&self, mut visit: impl FnMut(&Operand)) {
        match self {
            Rvalue::Use(value)
            | Rvalue::Negate(value)
            | Rvalue::Not(value)
            | Rvalue::Repeat(value)
            | Rvalue::Cast { value, .. } => visit(value),
            Rvalue::Binary(_, left, right) => [left, right].into_iter().for_each(visit),
            Rvalue::Aggregate(parts) | Rvalue::Variant(_, parts) => parts.iter().for_each(visit),
            Rvalue::Call(call) => {
                if let Function::Indirect(function) = &call.function {
                    visit(function);
                }
                call.arguments.iter().for_each(visit);
            }
            Rvalue::Borrow(..) | Rvalue::Compare(..) | Rvalue::Len(_) | Rvalue::Placed { .. } => {}
        }
    }

    /// Visits each place that is looked at in place, without being an operand or lent.
    #[inline]
    pub(super) fn each_inspected(&self, mut visit: impl FnMut(Place)) {
        match *self {
            Rvalue::Compare(_, left, right) => [left, right].into_iter().for_each(visit),
            Rvalue::Len(place) => visit(place),
            _ => {}
        }
    }
}

impl TerminatorKind {
    /// The place that it chooses by.
    pub(super) fn tested(&self) -> Option<Place> {
        match self {
            TerminatorKind::If { condition, .. } => condition.place(),
            TerminatorKind::Switch { place, .. } => Some(*place),
            _ => None,
        }
    }
}

impl Operand {
    pub(super) fn place(&self) -> Option<Place> {
        match *self {
            Operand::Copy(place) | Operand::Move(place) => Some(place),
            Operand::Constant(..) => None,
        }
    }
}
