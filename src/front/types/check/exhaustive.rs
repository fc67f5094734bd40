//! Whether patterns cover every value, and which arms no value reaches (§5).
//!
//! The arms are rows of a matrix. Its first column splits the values into cases, each of which keeps the
//! rows that it could match, until no column is left and the first row wins.

use std::collections::BTreeMap;

use super::*;

/// How many rows may be copied before a `match` is refused as too complex. Deciding it is NP-complete.
const BUDGET: usize = 20_000_000;

#[derive(Clone)]
struct Line {
    arm: usize,
    guarded: bool,
    /// The columns that are left, the first last. `None` matches anything.
    cells: Vec<Option<PatId>>,
}

/// Some of the values of one type.
#[derive(Clone, Copy, PartialEq)]
enum Case {
    /// A tuple, a struct, or what a reference or a collection holds.
    Only,
    Variant(u32),
    Range(i128, i128),
    /// Sequences of this many items. If `open_at` is set, of more too, with the others at that place.
    Items {
        len: usize,
        open_at: Option<usize>,
    },
    /// One text or float, out of endlessly many.
    Opaque,
}

pub(super) struct Coverage {
    /// A pattern for values that no arm takes.
    pub missing: Option<String>,
    pub reached: Vec<bool>,
}

struct Search<'a> {
    types: &'a Types,
    pats: &'a [Pat],
    reached: Vec<bool>,
    work: usize,
}

/// `arms` tells for each pattern whether it has a guard. `None` means too complex.
pub(super) fn coverage(types: &Types, pats: &[Pat], ty: Ty, arms: &[(PatId, bool)]) -> Option<Coverage> {
    let mut search = Search { types, pats, reached: vec![false; arms.len()], work: 0 };
    if arms.is_empty() && search.is_empty_type(ty) {
        return Some(Coverage { missing: None, reached: Vec::new() });
    }
    let lines =
        arms.iter().enumerate().map(|(arm, &(pat, guarded))| Line { arm, guarded, cells: vec![Some(pat)] });
    let missing = search.cover(lines.collect(), 1).and_then(|mut witness| witness.pop());
    (search.work <= BUDGET).then_some(Coverage { missing, reached: search.reached })
}

impl<'a> Search<'a> {
    fn is_empty_type(&self, ty: Ty) -> bool {
        match self.types.kind(ty) {
            TyKind::Adt(adt, _) => self.types.variants(*adt).is_empty(),
            kind => *kind == TyKind::Never,
        }
    }

    /// Adds `line` to `out` once for each alternative of its first cell, with bindings taken off that cell.
    fn expand(&self, mut line: Line, out: &mut Vec<Line>) {
        while let Some(cell @ Some(_)) = line.cells.last_mut() {
            match cell.map(|pat| &self.pats[pat.index()].kind) {
                Some(PatKind::Wild) => *cell = None,
                Some(PatKind::Bind { inner, .. }) => *cell = *inner,
                Some(PatKind::Or(alternatives)) => {
                    line.cells.pop();
                    for &alternative in alternatives {
                        let mut line = line.clone();
                        line.cells.push(Some(alternative));
                        self.expand(line, out);
                    }
                    return;
                }
                _ => break,
            }
        }
        out.push(line);
    }

    fn takes_all(&self, line: &Line) -> bool {
        line.cells.iter().flatten().all(|&pat| self.always_matches(pat))
    }

    fn always_matches(&self, pat: PatId) -> bool {
        match &self.pats[pat.index()].kind {
            PatKind::Wild | PatKind::Bind { inner: None, .. } => true,
            PatKind::Deref(inner) => self.always_matches(*inner),
            PatKind::Fields { variant: None, fields } => {
                fields.iter().all(|field| self.always_matches(field.1))
            }
            _ => false,
        }
    }

    /// Marks the arms that win somewhere. If values are left over, gives one, a text for each column.
    fn cover(&mut self, given: Vec<Line>, width: usize) -> Option<Vec<String>> {
        self.work += given.len() * (1 + width / 8) + 1;
        if self.work > BUDGET {
            return None;
        }
        let mut lines = Vec::with_capacity(given.len());
        for line in given {
            let takes_all = self.takes_all(&line);
            if takes_all && lines.is_empty() {
                self.reached[line.arm] = true;
            }
            let is_last = takes_all && !line.guarded;
            match (takes_all && lines.is_empty(), is_last) {
                (true, true) => return None,
                (true, false) => {}
                (false, _) => self.expand(line, &mut lines),
            }
            if is_last {
                break;
            }
        }
        if lines.is_empty() {
            return Some(vec!["_".to_string(); width]);
        }
        let heads: Vec<Option<&Pat>> = lines
            .iter_mut()
            .map(|line| line.cells.pop().flatten().map(|pat| &self.pats[pat.index()]))
            .collect();
        let mut wild: Vec<usize> = (0..lines.len()).filter(|&index| heads[index].is_none()).collect();
        let (cases, unmatched) = match heads.iter().flatten().next() {
            Some(sample) => self.split(sample, &heads),
            None => (Vec::new(), Some("_".to_string())),
        };
        let mut missing = None;
        // The values that no row names tell all about the wild rows and about what is missing. In the other
        // cases, a wild row then matters only if it hides a later one.
        let has_others = unmatched.is_some();
        if let Some(unmatched) = unmatched {
            let rest = wild.iter().map(|&index| lines[index].clone()).collect();
            missing = deep(|| self.cover(rest, width - 1)).map(|mut witness| {
                witness.push(unmatched);
                witness
            });
            wild.retain(|&index| !lines[index].guarded);
        }
        let Some(sample) = heads.iter().flatten().next() else { return missing };
        for (case, mut members) in cases {
            let arity = self.arity(sample, case);
            let last = members.last().copied().filter(|_| has_others).unwrap_or(usize::MAX);
            members.extend(wild.iter().take_while(|&&index| index < last));
            members.sort_unstable();
            let narrowed = members.iter().map(|&index| narrow(&lines[index], heads[index], arity)).collect();
            if let Some(mut witness) =
                deep(|| self.cover(narrowed, width - 1 + arity)).filter(|_| missing.is_none() && !has_others)
            {
                let mut parts = witness.split_off(witness.len() - arity);
                parts.reverse();
                witness.push(self.describe(sample.ty, case, parts));
                missing = Some(witness);
            }
        }
        missing
    }

    fn arity(&self, sample: &Pat, case: Case) -> usize {
        match (case, self.types.kind(sample.ty), &sample.kind) {
            (Case::Only, _, PatKind::Deref(_) | PatKind::Contents(_)) => 1,
            (Case::Only, TyKind::Tuple(items), _) => items.len(),
            (Case::Only, TyKind::Adt(adt, _), _) => self.types.variants(*adt)[0].fields.len(),
            (Case::Variant(index), TyKind::Adt(adt, _), _) => {
                self.types.variants(*adt)[index as usize].fields.len()
            }
            (Case::Items { len, .. }, ..) => len,
            _ => 0,
        }
    }

    /// The cases that a column names, each with the rows that name it, and a text for any other value.
    fn split(
        &mut self,
        sample: &Pat,
        heads: &[Option<&'a Pat>],
    ) -> (Vec<(Case, Vec<usize>)>, Option<String>) {
        let named = || heads.iter().enumerate().filter_map(|(index, head)| Some((index, &(*head)?.kind)));
        let ty = sample.ty;
        let mut cases = match (&sample.kind, self.types.kind(ty)) {
            (PatKind::Fields { variant: Some(_), .. }, TyKind::Adt(adt, _)) => {
                let mut rows = BTreeMap::<u32, Vec<usize>>::new();
                for (index, kind) in named() {
                    if let PatKind::Fields { variant: Some(variant), .. } = kind {
                        rows.entry(*variant).or_default().push(index);
                    }
                }
                // An arm for what cannot occur is harmless, so it is not called unreachable.
                let is_left_out = |index: &u32| {
                    !rows.contains_key(index)
                        && !self.types.field_types(ty, *index).iter().any(|&it| self.is_empty_type(it))
                };
                let left_out = (0..self.types.variants(*adt).len() as u32).find(is_left_out);
                let rows = rows.into_iter().chain(left_out.map(|index| (index, Vec::new())));
                rows.map(|(index, rows)| (Case::Variant(index), rows)).collect()
            }
            (PatKind::Range(..), _) => self.split_ranges(ty, named()),
            (PatKind::Slice { .. }, _) => self.split_lengths(ty, named()),
            (PatKind::Text(_) | PatKind::FloatRange { .. }, _) => {
                let mut by_value = indexmap::IndexMap::<_, Vec<usize>, rustc_hash::FxBuildHasher>::default();
                for (index, kind) in named() {
                    let key = match kind {
                        PatKind::Text(text) => Ok(text),
                        PatKind::FloatRange { from, to, inclusive } => {
                            Err((from.to_bits(), to.to_bits(), *inclusive))
                        }
                        _ => continue,
                    };
                    by_value.entry(key).or_default().push(index);
                }
                by_value.into_values().chain([Vec::new()]).map(|rows| (Case::Opaque, rows)).collect()
            }
            _ => vec![(Case::Only, named().map(|(index, _)| index).collect())],
        };
        let other = cases.iter().find(|(_, rows)| rows.is_empty());
        let other =
            other.map(|&(case, _)| self.describe(ty, case, vec!["_".to_string(); self.arity(sample, case)]));
        cases.retain(|(_, rows)| !rows.is_empty());
        (cases, other)
    }

    fn split_ranges(
        &mut self,
        ty: Ty,
        named: impl Iterator<Item = (usize, &'a PatKind)>,
    ) -> Vec<(Case, Vec<usize>)> {
        let ranges: Vec<_> = named
            .filter_map(
                |(index, kind)| {
                    if let PatKind::Range(from, to) = *kind { Some((index, from, to)) } else { None }
                },
            )
            .collect();
        let (lowest, highest) = finish::limits(self.types, ty);
        let surrogates = (ty == Ty::CHAR).then_some([0xd800, 0xe000]);
        let mut starts: Vec<i128> =
            ranges.iter().flat_map(|&(_, from, to)| [from, to + 1]).chain([lowest, highest + 1]).collect();
        starts.extend(surrogates.into_iter().flatten());
        starts.sort_unstable();
        starts.dedup();
        let mut cases: Vec<_> =
            starts.windows(2).map(|pair| (Case::Range(pair[0], pair[1] - 1), Vec::new())).collect();
        for (index, from, to) in ranges {
            let covered =
                starts.partition_point(|&start| start < from)..starts.partition_point(|&start| start <= to);
            self.work += covered.len();
            if self.work <= BUDGET {
                cases[covered].iter_mut().for_each(|(_, rows)| rows.push(index));
            }
        }
        cases.retain(|(case, _)| surrogates.is_none() || !matches!(case, Case::Range(0xd800..0xe000, _)));
        cases
    }

    fn split_lengths(
        &mut self,
        ty: Ty,
        named: impl Iterator<Item = (usize, &'a PatKind)>,
    ) -> Vec<(Case, Vec<usize>)> {
        let shapes: Vec<_> = named
            .filter_map(|(index, kind)| match kind {
                PatKind::Slice { prefix, rest, suffix } => {
                    Some((index, prefix.len(), rest.is_some(), suffix.len()))
                }
                _ => None,
            })
            .collect();
        let back = shapes.iter().map(|&(.., suffix)| suffix).max().unwrap_or(0);
        // Past this length, the items that patterns name at the two ends do not meet.
        let longest = shapes
            .iter()
            .map(|&(_, prefix, open, _)| prefix + if open { back } else { 1 })
            .max()
            .unwrap_or(0);
        let open = Case::Items { len: longest, open_at: Some(longest - back) };
        let cases = match *self.types.kind(ty) {
            TyKind::Array(_, len) if len < longest as u64 => {
                vec![Case::Items { len: len as usize, open_at: None }]
            }
            TyKind::Array(..) => vec![open],
            _ => (0..longest).map(|len| Case::Items { len, open_at: None }).chain([open]).collect(),
        };
        self.work += cases.len() * shapes.len() / 8;
        let rows = |case| {
            let Case::Items { len, .. } = case else { return Vec::new() };
            let fits = shapes.iter().filter(
                |&&(_, prefix, open, suffix)| if open { prefix + suffix <= len } else { prefix == len },
            );
            fits.map(|&(index, ..)| index).collect()
        };
        cases.into_iter().map(|case| (case, rows(case))).collect()
    }

    fn describe(&self, ty: Ty, case: Case, mut parts: Vec<String>) -> String {
        match (case, self.types.kind(ty)) {
            (Case::Range(from, to), _) => {
                let show = |value: i128| match ty {
                    Ty::BOOL => (value == 1).to_string(),
                    Ty::CHAR => format!("{:?}", char::from_u32(value as u32).unwrap_or_default()),
                    _ => value.to_string(),
                };
                if from == to { show(from) } else { format!("{}..={}", show(from), show(to)) }
            }
            (Case::Items { open_at, .. }, _) => {
                open_at.inspect(|&at| parts.insert(at, "..".to_string()));
                format!("[{}]", parts.join(", "))
            }
            (Case::Opaque, _) => "_".to_string(),
            (_, TyKind::Tuple(_)) => format!("({})", parts.join(", ")),
            (_, TyKind::Adt(id, _))
                if !matches!(self.types.adt(*id).lang, Some(Lang::Vec | Lang::String)) =>
            {
                let adt = self.types.adt(*id);
                let variant = &self.types.variants(*id)
                    [if let Case::Variant(index) = case { index as usize } else { 0 }];
                let is_bare = !adt.is_enum || matches!(adt.lang, Some(Lang::Option | Lang::Result));
                let name = if is_bare {
                    variant.name.to_string()
                } else {
                    format!("{}::{}", adt.name(), variant.name)
                };
                let named = variant.fields.iter().zip(&parts).filter(|(_, part)| *part != "_");
                match variant.form {
                    Form::Unit => name,
                    Form::Tuple => format!("{name}({})", parts.join(", ")),
                    Form::Named => {
                        let fields: String =
                            named.map(|(field, part)| format!("{}: {part}, ", field.name)).collect();
                        format!("{name} {{ {fields}.. }}")
                    }
                }
            }
            _ => parts.concat(),
        }
    }
}

/// The line with its first cell, `head`, replaced by that cell's parts.
fn narrow(line: &Line, head: Option<&Pat>, arity: usize) -> Line {
    let mut line = line.clone();
    let start = line.cells.len();
    line.cells.resize(start + arity, None);
    let mut set = |index: usize, pat: PatId| line.cells[start + arity - 1 - index] = Some(pat);
    match head.map(|head| &head.kind) {
        Some(PatKind::Deref(inner) | PatKind::Contents(inner)) => set(0, *inner),
        Some(PatKind::Fields { fields, .. }) => {
            fields.iter().for_each(|&(index, pat)| set(index as usize, pat))
        }
        Some(PatKind::Slice { prefix, suffix, .. }) => {
            let places = (0..).zip(prefix).chain((arity - suffix.len()..).zip(suffix));
            places.for_each(|(index, &pat)| set(index, pat));
        }
        _ => {}
    }
    line
}
