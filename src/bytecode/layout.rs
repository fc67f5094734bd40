//! Sizes and offsets of types that have no parameters left.
//!
//! Fields lie in declared order, as in C. An enum starts with a tag as wide as its alignment, unless
//! it is like `Option` of something that holds a pointer, where a null pointer is the empty variant.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ir::Scalar;
use crate::front::deep;
use crate::front::types::{FloatTy, IntTy, Lang, Ty, TyKind, Types};

/// The most bytes that one value may take (card §15).
pub const MAX_VALUE_BYTES: u64 = 1 << 30;

/// A value of more pieces than this is only ever handled in memory.
const MAX_PIECES: usize = 8;

/// A part of a value that fits a register.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub offset: u32,
    pub scalar: Scalar,
}

pub type Pieces = SmallVec<Piece, 4>;

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub ty: Ty,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Tag {
    /// There is at most one variant.
    #[default]
    None,
    /// The variant's number stands at offset 0.
    Number(Scalar),
    /// Of two variants, the value is `empty` exactly when the word at `offset` is 0.
    Null { offset: u32, empty: u32 },
}

#[derive(Debug, Default)]
pub struct Layout {
    /// A multiple of `align`.
    pub size: u32,
    pub align: u32,
    /// All of a small value, in rising order.
    pub pieces: Option<Pieces>,
    /// Whether every part, at any depth, is a run of whole pieces.
    pub flat: bool,
    /// A struct or a tuple has one.
    pub variants: Vec<Vec<Field>>,
    pub tag: Tag,
    /// The offset of a word that is never 0.
    niche: Option<u32>,
    pub needs_free: bool,
}

impl Layout {
    fn of_scalars(scalars: &[Scalar]) -> Layout {
        let align = scalars.first().map_or(1, |scalar| scalar.bytes());
        let pieces = (0..).zip(scalars).map(|(i, &scalar)| Piece { offset: i * align, scalar }).collect();
        Layout {
            size: scalars.len() as u32 * align,
            align,
            pieces: Some(pieces),
            flat: true,
            ..Layout::default()
        }
    }

    /// Which of the pieces lie within these bytes.
    pub fn pieces_within(&self, offset: u32, size: u32) -> Range<usize> {
        let pieces = self.pieces.as_deref().unwrap_or_default();
        let before = |end: u32| pieces.partition_point(|piece| piece.offset < end);
        before(offset)..before(offset + size)
    }
}

/// Covers bytes of no one type with the widest integers that fit.
fn chunks(bytes: Range<u32>) -> Option<Pieces> {
    let mut pieces = Pieces::new();
    let mut offset = bytes.start;
    while offset < bytes.end {
        if pieces.len() == MAX_PIECES {
            return None;
        }
        let scalar = Scalar::unsigned((bytes.end - offset).min(8));
        pieces.push(Piece { offset, scalar });
        offset += scalar.bytes();
    }
    Some(pieces)
}

pub fn int_scalar(int: IntTy) -> Scalar {
    match (int.is_signed(), int.bits()) {
        (false, bits) => Scalar::unsigned(bits / 8),
        (true, 8) => Scalar::I8,
        (true, 16) => Scalar::I16,
        (true, 32) => Scalar::I32,
        (true, _) => Scalar::I64,
    }
}

pub struct Layouts<'a> {
    types: &'a Types,
    known: RefCell<FxHashMap<Ty, Rc<Layout>>>,
    /// Set on meeting a type past the limit, after which layouts are harmless but wrong.
    pub too_large: Cell<bool>,
}

impl<'a> Layouts<'a> {
    pub fn new(types: &'a Types) -> Self {
        Layouts { types, known: RefCell::default(), too_large: Cell::new(false) }
    }

    pub fn of(&self, ty: Ty) -> Rc<Layout> {
        if let Some(layout) = self.known.borrow().get(&ty) {
            return layout.clone();
        }
        let mut layout = deep(|| self.compute(ty));
        layout.pieces = layout.pieces.filter(|pieces| pieces.len() <= MAX_PIECES);
        layout.flat &= layout.pieces.is_some();
        let layout = Rc::new(layout);
        self.known.borrow_mut().insert(ty, layout.clone());
        layout
    }

    /// How a number, a `bool`, a `char` or a function is held.
    pub fn scalar(&self, ty: Ty) -> Option<Scalar> {
        Some(match self.types.kind(ty) {
            TyKind::Bool => Scalar::U8,
            TyKind::Char => Scalar::U32,
            TyKind::Int(int) => int_scalar(*int),
            TyKind::Float(FloatTy::F32) => Scalar::F32,
            TyKind::Float(FloatTy::F64) => Scalar::F64,
            TyKind::Fn(_) => Scalar::U64,
            _ => return None,
        })
    }

    /// Whether a reference to this type carries a length.
    pub fn is_unsized(&self, ty: Ty) -> bool {
        matches!(self.types.kind(ty), TyKind::Str | TyKind::Slice(_))
    }

    fn within_limit(&self, bytes: u64) -> u32 {
        if bytes > MAX_VALUE_BYTES {
            self.too_large.set(true);
        }
        bytes.min(MAX_VALUE_BYTES) as u32
    }

    fn compute(&self, ty: Ty) -> Layout {
        match self.types.kind(ty) {
            TyKind::Ref(_, _, target) => {
                let words = 1 + usize::from(self.is_unsized(*target));
                Layout { niche: Some(0), ..Layout::of_scalars(&[Scalar::U64; 2][..words]) }
            }
            TyKind::Array(item, len) => {
                let item = self.of(*item);
                let size = self.within_limit(len.saturating_mul(item.size.into()));
                let needs_free = item.needs_free && *len > 0;
                Layout { size, align: item.align, pieces: chunks(0..size), needs_free, ..Layout::default() }
            }
            TyKind::Tuple(items) => self.record(items, 0),
            TyKind::Adt(id, args) => {
                let variants: Vec<Vec<Ty>> = (self.types.variants(*id).iter())
                    .map(|variant| {
                        variant
                            .fields
                            .iter()
                            .map(|field| self.types.instantiate(field.ty, &args.types))
                            .collect()
                    })
                    .collect();
                let mut layout = match &variants[..] {
                    [] => Layout::of_scalars(&[]),
                    [fields] => self.record(fields, 0),
                    _ => self.nullable(&variants).unwrap_or_else(|| self.tagged(&variants)),
                };
                match self.types.adt(*id).lang {
                    Some(Lang::Vec | Lang::Box) => (layout.niche, layout.needs_free) = (Some(0), true),
                    Some(Lang::Slot) => (layout.niche, layout.needs_free) = (None, false),
                    _ => layout.needs_free |= self.types.hook(ty, "free").is_some(),
                }
                layout
            }
            _ => Layout::of_scalars(self.scalar(ty).as_slice()),
        }
    }

    /// Lays fields out from `start`, which suits the alignment of them all.
    fn record(&self, types: &[Ty], start: u32) -> Layout {
        let mut whole = Layout::of_scalars(&[]);
        let mut fields = Vec::with_capacity(types.len());
        let mut end = start;
        for &ty in types {
            let part = self.of(ty);
            let offset = end.next_multiple_of(part.align);
            end = self.within_limit(u64::from(offset) + u64::from(part.size));
            fields.push(Field { ty, offset });
            whole.align = whole.align.max(part.align);
            whole.flat &= part.flat;
            whole.needs_free |= part.needs_free;
            whole.niche = whole.niche.or(part.niche.map(|niche| offset + niche));
            whole.pieces = whole.pieces.zip(part.pieces.as_ref()).map(|(mut pieces, more)| {
                pieces.extend(more.iter().map(|&piece| Piece { offset: offset + piece.offset, ..piece }));
                pieces
            });
        }
        Layout { size: end.next_multiple_of(whole.align), variants: vec![fields], ..whole }
    }

    fn nullable(&self, variants: &[Vec<Ty>]) -> Option<Layout> {
        let [first, second] = variants else { return None };
        let (first, second) = (self.record(first, 0), self.record(second, 0));
        let variants = vec![first.variants[0].clone(), second.variants[0].clone()];
        let (empty, nothing, full) = if first.size == 0 { (0, first, second) } else { (1, second, first) };
        let offset = full.niche.filter(|_| nothing.size == 0)?;
        let needs_free = full.needs_free || nothing.needs_free;
        Some(Layout { variants, tag: Tag::Null { offset, empty }, niche: None, needs_free, ..full })
    }

    fn tagged(&self, variants: &[Vec<Ty>]) -> Layout {
        let least = [1, 2, 4][usize::from(variants.len() > 1 << 8) + usize::from(variants.len() > 1 << 16)];
        let align = variants.iter().flatten().map(|&ty| self.of(ty).align).fold(least, u32::max);
        let payloads: Vec<Layout> = variants.iter().map(|fields| self.record(fields, align)).collect();
        let size = payloads.iter().map(|payload| payload.size).fold(align, u32::max).next_multiple_of(align);
        let mut filled = payloads.iter().filter(|payload| payload.size > align);
        let (rest, flat) = match (filled.next(), filled.next()) {
            (Some(only), None) => (only.pieces.clone(), only.flat),
            (first, _) => (chunks(align..size), first.is_none()),
        };
        let tag = Scalar::unsigned(align);
        let pieces = rest.map(|rest| {
            let mut pieces: Pieces = [Piece { offset: 0, scalar: tag }].into();
            pieces.extend(rest);
            pieces
        });
        let needs_free = payloads.iter().any(|payload| payload.needs_free);
        let variants = payloads.into_iter().flat_map(|payload| payload.variants).collect();
        Layout { size, align, pieces, flat, variants, tag: Tag::Number(tag), niche: None, needs_free }
    }
}
