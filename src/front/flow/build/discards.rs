//! Whether a `_`, a `..` or a failing side can be reached by a value that holds a resource there (§2).
//!
//! For each such place this asks whether some value matches the pattern, has a resource in that place,
//! and escapes every earlier arm that has no guard.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::patterns::contains;
use crate::front::flow::draft::Draft;
use crate::front::types::tree::{Pat, PatId, PatKind};
use crate::front::types::{Class, Ty, TyKind};
use crate::front::{Diagnostic, Span, deep};

/// A set of values.
#[derive(Clone)]
enum Shape {
    Any,
    /// Those that hold a resource.
    Holding,
    /// A variant, or as variant 0 a struct, a tuple, an array's ends or a reference, with its parts.
    Parts(u32, Rc<[(u64, Shape)]>),
    Range(i128, i128),
    Either(Rc<[Shape]>),
    /// Some values, but never enough to count on.
    Some,
}

impl Shape {
    fn part(&self, index: u64) -> Shape {
        let Shape::Parts(_, parts) = self else { return Shape::Any };
        parts.iter().find(|part| part.0 == index).map_or(Shape::Any, |part| part.1.clone())
    }
}

pub struct Discarder<'a> {
    draft: &'a Draft<'a>,
    /// The earlier arms that look only at the scrutinee itself, which no guard can change.
    stable: Vec<PatId>,
    /// Those that look behind a reference, in runs with no guard between. The last run is still open.
    fleeting: Vec<Vec<PatId>>,
}

impl<'a> Discarder<'a> {
    pub fn new(draft: &'a Draft<'a>) -> Discarder<'a> {
        Discarder { draft, stable: Vec::new(), fleeting: vec![Vec::new()] }
    }

    pub fn arm(&mut self, pat: PatId, has_guard: bool) -> Option<Diagnostic> {
        let ty = self.draft.tree[pat].ty;
        let found = self.discards(pat).into_iter().find(|discard| self.is_reached(&discard.0, ty));
        let looks_behind = |pat: &Pat| matches!(pat.kind, PatKind::Deref(_));
        let run = self.fleeting.len() - 1;
        match has_guard {
            true if self.fleeting[run].is_empty() => {}
            true => self.fleeting.push(Vec::new()),
            false if contains(self.draft.tree, pat, &looks_behind) => self.fleeting[run].push(pat),
            false => self.stable.push(pat),
        }
        let (_, span, what) = found?;
        let error = Diagnostic::error(2, span, "this pattern discards a resource")
            .here(format!("{what} can hold a resource"));
        Some(error.help("bind the resource to a name, in this pattern or an earlier arm, and consume it"))
    }

    pub fn failing_side(&self, pat: PatId) -> Option<Diagnostic> {
        let pat = &self.draft.tree[pat];
        self.is_reached(&Shape::Holding, pat.ty).then(|| {
            Diagnostic::error(2, pat.span, "a resource is discarded when this pattern does not match")
                .here(format!("the other values of `{}` can hold a resource", self.draft.type_name(pat.ty)))
                .help("use `match`, and consume the resource in an arm of its own")
        })
    }

    fn is_resource(&self, ty: Ty) -> bool {
        self.draft.types.class(ty) == Class::Resource
    }

    fn is_reached(&self, shape: &Shape, ty: Ty) -> bool {
        // A guard may change what lies behind a reference, so each run may have seen something else there.
        self.fleeting.iter().rev().enumerate().all(|(guards_since, run)| {
            let rows = self.stable.iter().chain(run).map(|&pat| vec![self.shape(pat)]).collect();
            let shape = if guards_since == 0 { shape.clone() } else { self.without_targets(shape, ty) };
            self.escapes(rows, vec![(shape, ty)])
        })
    }

    /// The same values with anything at all behind their references.
    fn without_targets(&self, shape: &Shape, ty: Ty) -> Shape {
        match shape {
            _ if matches!(self.draft.types.kind(ty), TyKind::Ref(..)) => Shape::Any,
            Shape::Either(sides) => {
                Shape::Either(sides.iter().map(|side| self.without_targets(side, ty)).collect())
            }
            Shape::Parts(variant, parts) => {
                let widen = |(index, part): &(u64, Shape)| {
                    (*index, deep(|| self.without_targets(part, self.part_ty(ty, *variant, *index))))
                };
                Shape::Parts(*variant, parts.iter().map(widen).collect())
            }
            _ => shape.clone(),
        }
    }

    /// The variant of a pattern and its parts, each under its position.
    fn parts(&self, pat: PatId) -> Option<(u32, Vec<(u64, PatId)>)> {
        let pat = &self.draft.tree[pat];
        Some(match (&pat.kind, self.draft.types.kind(pat.ty)) {
            (PatKind::Deref(inner), _) => (0, vec![(0, *inner)]),
            (PatKind::Fields { variant, fields }, _) => {
                (variant.unwrap_or(0), fields.iter().map(|&(index, pat)| (index.into(), pat)).collect())
            }
            (PatKind::Slice { prefix, suffix, .. }, TyKind::Array(_, len)) => {
                let ends = (0..).zip(prefix).chain((len - suffix.len() as u64..).zip(suffix));
                (0, ends.map(|(index, &pat)| (index, pat)).collect())
            }
            _ => return None,
        })
    }

    fn shape(&self, pat: PatId) -> Shape {
        match &self.draft.tree[pat].kind {
            PatKind::Wild | PatKind::Bind { inner: None, .. } => Shape::Any,
            PatKind::Bind { inner: Some(inner), .. } => self.shape(*inner),
            PatKind::Range(low, high) => Shape::Range(*low, *high),
            PatKind::Or(sides) => Shape::Either(sides.iter().map(|&side| self.shape(side)).collect()),
            _ => self.parts(pat).map_or(Shape::Some, |(variant, parts)| {
                Shape::Parts(
                    variant,
                    parts.into_iter().map(|(index, pat)| (index, deep(|| self.shape(pat)))).collect(),
                )
            }),
        }
    }

    /// For each place that a pattern leaves unbound, the matching values that have a resource there.
    fn discards(&self, id: PatId) -> Vec<(Shape, Span, String)> {
        let (types, pat) = (self.draft.types, &self.draft.tree[id]);
        let (variant, parts) = match &pat.kind {
            _ if !self.is_resource(pat.ty) => return Vec::new(),
            PatKind::Bind { by_ref: None, .. } => return Vec::new(),
            PatKind::Or(sides) => return sides.iter().flat_map(|&side| self.discards(side)).collect(),
            _ => match self.parts(id) {
                Some(parts) => parts,
                None => {
                    return vec![(Shape::Holding, pat.span, format!("`{}`", self.draft.type_name(pat.ty)))];
                }
            },
        };
        let with = |index: u64, shape: Shape| {
            let others =
                parts.iter().filter(|part| part.0 != index).map(|&(index, pat)| (index, self.shape(pat)));
            Shape::Parts(variant, others.chain([(index, shape)]).collect())
        };
        let mut found = Vec::new();
        for &(index, part) in &parts {
            found.extend(
                deep(|| self.discards(part))
                    .into_iter()
                    .map(|(shape, span, what)| (with(index, shape), span, what)),
            );
        }
        let listed: FxHashSet<u64> = parts.iter().map(|part| part.0).collect();
        for index in self.positions(pat.ty, variant, parts.len()).filter(|index| !listed.contains(index)) {
            if self.is_resource(self.part_ty(pat.ty, variant, index)) {
                let what = match types.kind(pat.ty) {
                    TyKind::Adt(adt, _) => {
                        format!(
                            "the field `{}`",
                            types.variants(*adt)[variant as usize].fields[index as usize].name
                        )
                    }
                    _ => "what `..` skips".into(),
                };
                found.push((with(index, Shape::Holding), pat.span, what));
            }
        }
        found
    }

    /// The positions of a type's parts. Of an array's it gives enough that one is not among `listed` others.
    fn positions(&self, ty: Ty, variant: u32, listed: usize) -> std::ops::Range<u64> {
        match self.draft.types.kind(ty) {
            TyKind::Array(_, len) => 0..(*len).min(listed as u64 + 1),
            _ => 0..self.draft.types.field_types(ty, variant).len() as u64,
        }
    }

    fn part_ty(&self, ty: Ty, variant: u32, index: u64) -> Ty {
        match self.draft.types.kind(ty) {
            TyKind::Array(item, _) | TyKind::Ref(_, _, item) => *item,
            _ => self.draft.types.field_type(ty, variant, index as usize),
        }
    }

    /// Whether some value in `query` is in none of the rows. The last column is looked at first.
    fn escapes(&self, rows: Vec<Vec<Shape>>, mut query: Vec<(Shape, Ty)>) -> bool {
        let Some((shape, ty)) = query.pop().filter(|_| !rows.is_empty()) else { return rows.is_empty() };
        let mut split = Vec::new();
        for mut row in rows {
            let mut heads = Vec::from_iter(row.pop());
            while let Some(head) = heads.pop() {
                match head {
                    Shape::Either(sides) => heads.extend_from_slice(&sides),
                    Shape::Some => {}
                    _ => split.push((head, row.clone())),
                }
            }
        }
        deep(|| self.escapes_with(&split, &shape, ty, &query))
    }

    fn escapes_with(
        &self,
        rows: &[(Shape, Vec<Shape>)],
        shape: &Shape,
        ty: Ty,
        query: &[(Shape, Ty)],
    ) -> bool {
        let types = self.draft.types;
        let among = |covers: &dyn Fn(&Shape) -> bool| {
            self.escapes(
                rows.iter().filter(|row| covers(&row.0)).map(|row| row.1.clone()).collect(),
                query.to_vec(),
            )
        };
        let narrowed = |shape: Shape| self.escapes_with(rows, &shape, ty, query);
        let variants = match types.kind(ty) {
            TyKind::Adt(adt, _) => 0..types.variants(*adt).len() as u32,
            _ => 0..1,
        };
        match (shape, types.kind(ty)) {
            (Shape::Either(sides), _) => sides.iter().cloned().any(narrowed),
            (Shape::Parts(variant, own), _) => {
                let fits = |head: &Shape| !matches!(head, Shape::Parts(other, _) if other != variant);
                let rows: Vec<_> = rows.iter().filter(|row| fits(&row.0)).collect();
                let listed = rows
                    .iter()
                    .flat_map(|row| if let Shape::Parts(_, parts) = &row.0 { &parts[..] } else { &[] });
                let mut columns: Vec<u64> = listed.chain(&own[..]).map(|part| part.0).collect();
                columns.sort_unstable();
                columns.dedup();
                let widen = |(head, rest): &(Shape, Vec<Shape>)| {
                    rest.iter().cloned().chain(columns.iter().map(|&index| head.part(index))).collect()
                };
                let parts =
                    columns.iter().map(|&index| (shape.part(index), self.part_ty(ty, *variant, index)));
                self.escapes(
                    rows.into_iter().map(widen).collect(),
                    query.iter().cloned().chain(parts).collect(),
                )
            }
            (&Shape::Range(low, high), _) => {
                // Coverage can only shrink at the start or just past the end of a row's range.
                let ends = rows
                    .iter()
                    .filter_map(|row| if let Shape::Range(_, end) = row.0 { Some(end + 1) } else { None });
                let covers = |value| {
                    move |head: &Shape| {
                        if let Shape::Range(from, to) = *head { (from..=to).contains(&value) } else { true }
                    }
                };
                let mut values = ends.chain([low]).filter(|value| (low..=high).contains(value));
                among(&|head| matches!(head, Shape::Any)) && values.any(|value| among(&covers(value)))
            }
            _ if matches!(shape, Shape::Some) || rows.iter().all(|row| matches!(row.0, Shape::Any)) => {
                among(&|head| matches!(head, Shape::Any))
            }
            (_, TyKind::Bool) => narrowed(Shape::Range(0, 1)),
            (_, TyKind::Char) => {
                narrowed(Shape::Range(0, 0xD7FF)) || narrowed(Shape::Range(0xE000, char::MAX as i128))
            }
            (_, TyKind::Int(int)) => narrowed(Shape::Range(int.min(), int.max())),
            (Shape::Holding, kind) if !matches!(kind, TyKind::Adt(adt, _) if types.adt(*adt).is_resource) => {
                let listed = rows
                    .iter()
                    .map(|row| if let Shape::Parts(_, parts) = &row.0 { parts.len() } else { 0 })
                    .sum();
                variants.into_iter().any(|variant| {
                    let mut holders = self.positions(ty, variant, listed);
                    holders.any(|index| {
                        self.is_resource(self.part_ty(ty, variant, index))
                            && narrowed(Shape::Parts(variant, Rc::new([(index, Shape::Holding)])))
                    })
                })
            }
            _ => variants.into_iter().any(|variant| narrowed(Shape::Parts(variant, Rc::new([])))),
        }
    }
}
