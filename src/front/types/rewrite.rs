//! Rewriting the parameters, regions and rows inside a type.

use super::ty::Mentions;
use super::{Args, FnTy, Region, Row, Ty, TyKind, Types};
use crate::front::{deep, few};

/// One way of rewriting types.
pub(super) trait Rewrite {
    /// Types that mention none of these are left alone.
    fn touches(&self) -> Mentions;

    /// Replaces a whole type, or gives `None` to rewrite its parts.
    fn ty(&mut self, _ty: Ty, _kind: &TyKind) -> Option<Ty> {
        None
    }

    /// `in_fn` tells whether a function type lies between the region and the root.
    fn region(&mut self, region: Region, _in_fn: bool) -> Region {
        region
    }

    fn row(&mut self, row: Row) -> Row {
        row
    }

    /// Hears what a compound type became.
    fn done(&mut self, _from: Ty, _to: Ty) {}
}

struct Substitute<'a> {
    types: &'a [Ty],
    /// Whether free regions and effect variables are dropped as well.
    bare: bool,
}

impl Rewrite for Substitute<'_> {
    fn touches(&self) -> Mentions {
        if self.bare { Mentions::PARAM | Mentions::REGION | Mentions::ROW } else { Mentions::PARAM }
    }

    fn ty(&mut self, _: Ty, kind: &TyKind) -> Option<Ty> {
        match kind {
            TyKind::Param { index, .. } => Some(self.types[*index as usize]),
            _ => None,
        }
    }

    fn region(&mut self, region: Region, in_fn: bool) -> Region {
        if !self.bare || in_fn && matches!(region, Region::Bound(_)) { region } else { Region::Erased }
    }

    fn row(&mut self, row: Row) -> Row {
        if self.bare { Row::of(row.effects) } else { row }
    }
}

struct FreeRegions<F>(F);

impl<F: FnMut(Region) -> Region> Rewrite for FreeRegions<F> {
    fn touches(&self) -> Mentions {
        Mentions::REGION
    }

    fn region(&mut self, region: Region, in_fn: bool) -> Region {
        if in_fn && matches!(region, Region::Bound(_)) { region } else { self.0(region) }
    }
}

impl Types {
    /// Replaces type parameter `i` by `args[i]`, and leaves regions and rows as they are.
    pub fn substitute(&self, ty: Ty, args: &[Ty]) -> Ty {
        self.rewrite(ty, &mut Substitute { types: args, bare: false })
    }

    /// As `substitute`, and drops free regions and effect variables, for which no code is generated.
    /// What is left of a function type tells it from others in `std::context`. `args` must have been
    /// through here already.
    pub fn instantiate(&self, ty: Ty, args: &[Ty]) -> Ty {
        self.rewrite(ty, &mut Substitute { types: args, bare: true })
    }

    /// Erases every region but those that a function type inside `ty` binds.
    #[inline]
    pub fn erase_regions(&self, ty: Ty) -> Ty {
        self.map_free_regions(ty, |_| Region::Erased)
    }

    pub(super) fn map_free_regions(&self, ty: Ty, map: impl FnMut(Region) -> Region) -> Ty {
        self.rewrite(ty, &mut FreeRegions(map))
    }

    /// The type that `ty` is in the tables of a twin.
    pub(super) fn adopt(&self, twin: &Types, ty: Ty) -> Ty {
        let mut kind = twin.kind(ty).clone();
        let adopt = |part: &mut Ty| *part = self.adopt(twin, *part);
        match &mut kind {
            TyKind::Slice(item) | TyKind::Array(item, _) | TyKind::Ref(_, _, item) => adopt(item),
            TyKind::Tuple(types) | TyKind::Adt(_, Args { types, .. }) => types.iter_mut().for_each(adopt),
            TyKind::Fn(function) => function.params.iter_mut().chain([&mut function.result]).for_each(adopt),
            _ => {}
        }
        self.intern(kind)
    }

    #[inline]
    pub(super) fn rewrite(&self, ty: Ty, how: &mut impl Rewrite) -> Ty {
        self.rewrite_within(ty, how, false)
    }

    #[inline]
    fn rewrite_within(&self, ty: Ty, how: &mut impl Rewrite, in_fn: bool) -> Ty {
        if ty.mentions().intersects(how.touches()) {
            deep(|| self.rewrite_touched(ty, how, in_fn))
        } else {
            ty
        }
    }

    #[inline(never)]
    fn rewrite_touched(&self, ty: Ty, how: &mut impl Rewrite, in_fn: bool) -> Ty {
        let kind = self.kind(ty);
        if let Some(replaced) = how.ty(ty, kind) {
            return replaced;
        }
        let in_fn = in_fn || matches!(kind, TyKind::Fn(_));
        let mut part = |part: &Ty| self.rewrite_within(*part, how, in_fn);
        let kind = match kind {
            TyKind::Slice(item) => TyKind::Slice(part(item)),
            TyKind::Array(item, len) => TyKind::Array(part(item), *len),
            TyKind::Tuple(items) => TyKind::Tuple(few(items.iter().map(part))),
            TyKind::Ref(region, mutability, target) => {
                let target = part(target);
                TyKind::Ref(how.region(*region, in_fn), *mutability, target)
            }
            TyKind::Adt(adt, args) => {
                let types = few(args.types.iter().map(part));
                let regions = few(args.regions.iter().map(|&region| how.region(region, in_fn)));
                let rows = few(args.rows.iter().map(|&row| how.row(row)));
                TyKind::Adt(*adt, Args { types, regions, rows })
            }
            TyKind::Fn(function) => {
                let params = few(function.params.iter().map(&mut part));
                let result = part(&function.result);
                TyKind::Fn(FnTy { params, result, row: how.row(function.row) })
            }
            _ => return ty,
        };
        let rewritten = self.intern(kind);
        how.done(ty, rewritten);
        rewritten
    }
}

struct Apply<'a>(&'a Args);

impl Rewrite for Apply<'_> {
    fn touches(&self) -> Mentions {
        Mentions::PARAM | Mentions::REGION | Mentions::ROW
    }

    fn ty(&mut self, _: Ty, kind: &TyKind) -> Option<Ty> {
        match kind {
            TyKind::Param { index, .. } => Some(self.0.types[*index as usize]),
            _ => None,
        }
    }

    fn region(&mut self, region: Region, _: bool) -> Region {
        match region {
            Region::Param(index) => self.0.regions[index as usize],
            other => other,
        }
    }

    fn row(&mut self, row: Row) -> Row {
        let named = self.0.rows.iter().enumerate().filter(|(index, _)| row.params & 1 << index != 0);
        named.fold(Row::of(row.effects), |all, (_, row)| Row {
            effects: all.effects | row.effects,
            params: all.params | row.params,
            var: all.var.max(row.var),
        })
    }
}

impl Types {
    /// Replaces the type, region and row parameters of a field's type by those of an instance.
    pub fn apply(&self, ty: Ty, args: &Args) -> Ty {
        self.rewrite(ty, &mut Apply(args))
    }
}
