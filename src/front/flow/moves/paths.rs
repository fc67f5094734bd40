//! The parts of a frame that can be moved by themselves, and what may be known of each.

use std::ops::Range;

use smallvec::SmallVec;

use crate::front::flow::bits::Bits;
use crate::front::flow::draft::Draft;
use crate::front::flow::mir::{Place, Step};
use crate::front::types::{Lang, TyKind};

/// What a part may be at some point: one or more of the constants below.
pub type Status = u64;
/// It holds a value.
pub const FULL: Status = 1;
/// It holds `None`.
pub const EMPTY: Status = 2;
pub const MOVED: Status = 4;
/// It has had no value since its scope began.
pub const UNSET: Status = 8;
pub const ABSENT: Status = MOVED | UNSET;

const STATUS_BITS: usize = 4;
const PER_WORD: usize = 64 / STATUS_BITS;

/// The status of every part. Joining two is their union.
#[derive(Clone)]
pub struct State(Bits);

impl State {
    pub fn unset(parts: usize) -> State {
        let mut bits = Bits::new(parts * STATUS_BITS);
        (0..parts.div_ceil(PER_WORD)).for_each(|word| *bits.word_mut(word) = u64::MAX / 0xF * UNSET);
        State(bits)
    }

    #[inline]
    pub fn get(&self, part: usize) -> Status {
        self.0.word(part / PER_WORD) >> (part % PER_WORD * STATUS_BITS) & 0xF
    }

    #[inline]
    pub fn set(&mut self, part: usize, status: Status) {
        let change = self.get(part) ^ status;
        if change != 0 {
            *self.0.word_mut(part / PER_WORD) ^= change << (part % PER_WORD * STATUS_BITS);
        }
    }

    /// Tells whether anything changed.
    pub fn join(&mut self, other: &State) -> bool {
        self.0.union(&other.0)
    }

    pub fn differences(&self, other: &State) -> SmallVec<usize, 8> {
        let mut parts = SmallVec::new();
        self.0.differences(&other.0, &mut |word, mut bits| {
            while bits != 0 {
                let slot = bits.trailing_zeros() as usize / STATUS_BITS;
                parts.push(word * PER_WORD + slot);
                bits &= !(0xF << (slot * STATUS_BITS));
            }
        });
        parts
    }
}

pub struct Part {
    pub place: Place,
    /// Whether there is anything to free or release.
    pub owns: bool,
}

/// A local is one part, unless a field of it is moved somewhere. Then each field that is not
/// plain is a part, and so is the rest, which comes first. A `Box` splits into its shell and its contents.
pub struct Parts {
    pub all: Vec<Part>,
    /// For each place, the parts that make it up; none if it is within a part or is not tracked.
    ranges: Vec<Range<u32>>,
}

impl Parts {
    pub fn new(draft: &mut Draft, moved: impl Iterator<Item = Place>) -> Parts {
        let mut is_split = vec![false; draft.body.places.len()];
        moved.flat_map(|place| draft.body.steps(place)).for_each(|(base, _)| is_split[base.index()] = true);
        let mut parts = Parts { all: Vec::with_capacity(32), ranges: vec![0..0; is_split.len()] };
        for local in 0..draft.body.locals.len() {
            let place = draft.body.locals[local].place;
            if draft.is_tracked(place) {
                parts.add(draft, place, &is_split);
            }
        }
        parts
    }

    fn add(&mut self, draft: &mut Draft, place: Place, is_split: &[bool]) {
        let start = self.all.len() as u32;
        let is_rest = is_split.get(place.index()) == Some(&true);
        let owns = !is_rest
            && !draft.is_plain(place)
            && !matches!(draft.types.kind(draft.ty(place)), TyKind::Ref(..));
        self.all.push(Part { place, owns });
        if let (true, Some((Lang::Box, &[contents]))) = (is_rest, draft.types.as_lang(draft.ty(place))) {
            let shell = draft.types.lang_ty(Lang::Box, &[draft.types.lang_ty(Lang::Slot, &[contents])]);
            for (step, ty) in [(Step::Shell, shell), (Step::Unbox, contents)] {
                let inner = draft.step(place, step, ty);
                crate::front::deep(|| self.add(draft, inner, is_split));
            }
        } else if is_rest {
            for (index, ty) in (0..).zip(draft.types.field_types(draft.ty(place), 0)) {
                if !draft.types.is_plain(ty) {
                    let field = draft.step(place, Step::Field(index), ty);
                    crate::front::deep(|| self.add(draft, field, is_split));
                }
            }
        }
        self.ranges.resize(draft.body.places.len(), 0..0);
        self.ranges[place.index()] = start..self.all.len() as u32;
    }

    /// The parts that make up exactly this place.
    #[inline]
    pub fn of(&self, place: Place) -> Range<usize> {
        let range = &self.ranges[place.index()];
        range.start as usize..range.end as usize
    }

    /// The shells of the boxes that a part lies in.
    pub fn shells(&self, draft: &Draft, part: usize) -> impl Iterator<Item = usize> {
        let boxes = draft.body.steps(self.all[part].place).filter(|&(_, step)| step == Step::Unbox);
        boxes.map(|(base, _)| self.of(base).start + 1)
    }

    /// The part that a place lies strictly inside, or is reached through.
    pub fn around(&self, draft: &Draft, place: Place) -> Option<usize> {
        draft.body.steps(place).find_map(|(base, _)| self.of(base).next())
    }
}
