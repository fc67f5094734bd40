//! Types, rows and function names as a program would write them.

use super::*;

/// Longer types are cut short, since one can be far larger than the source that makes it.
const LONGEST: usize = 400;

struct Printer<'a> {
    types: &'a Types,
    generics: &'a Generics,
    var: &'a dyn Fn(u32) -> &'static str,
    out: String,
}

impl Types {
    /// `generics` are those of the item that the type stands in; pass the default for a concrete type.
    pub fn display(&self, ty: Ty, generics: &Generics) -> String {
        self.display_with(ty, generics, &|_| "_")
    }

    pub(super) fn display_with(
        &self,
        ty: Ty,
        generics: &Generics,
        var: &dyn Fn(u32) -> &'static str,
    ) -> String {
        let mut printer = Printer { types: self, generics, var, out: String::new() };
        printer.ty(ty);
        printer.out
    }

    /// The entries of a row, in the order in which the card lists them.
    pub fn row_entries(&self, row: Row, arenas: &[u32], generics: &Generics) -> Vec<String> {
        let fixed = |list: &'static [(Effects, &str)]| {
            list.iter()
                .filter(move |(effect, _)| row.effects.contains(*effect))
                .map(|(_, name)| name.to_string())
        };
        let arenas = arenas.iter().filter_map(|&index| generics.regions.get(index as usize));
        let variables = generics.rows.iter().enumerate().filter(|(index, _)| row.params & 1 << index != 0);
        fixed(&[(Effects::IO, "io"), (Effects::BLOCK, "block"), (Effects::HEAP, "alloc(heap)")])
            .chain(arenas.map(|region| format!("alloc({region})")))
            .chain(fixed(&[(Effects::LOG, "log"), (Effects::HW, "hw")]))
            .chain(variables.map(|(_, name)| name.to_string()))
            .collect()
    }

    /// `main`, `Point::norm`, or `wal::append` for a function outside the first file.
    pub fn function_name(&self, id: FnId) -> String {
        let function = self.function(id);
        let owner = match function.owner {
            Some(owner) => match self.kind(self.impl_ty(owner)) {
                TyKind::Adt(adt, _) => self.adt(*adt).name().to_string(),
                _ => self.display(self.impl_ty(owner), &self.impl_scope(owner).generics),
            },
            None if self.roots.first() == Some(&function.head.module) => return function.name().to_string(),
            None => self.module(function.head.module).name().to_string(),
        };
        format!("{owner}::{}", function.name())
    }
}

impl Printer<'_> {
    fn list(&mut self, types: &[Ty], mut first: bool) {
        for &ty in types {
            if !std::mem::take(&mut first) {
                self.out += ", ";
            }
            self.ty(ty);
            if self.out.len() > LONGEST {
                break;
            }
        }
    }

    fn region(&self, region: Region) -> Option<&'static str> {
        match region {
            Region::Static => Some("static"),
            Region::Param(index) => self.generics.regions.get(index as usize).map(|name| name.as_str()),
            _ => None,
        }
        .filter(|name| !name.is_empty())
    }

    fn ty(&mut self, ty: Ty) {
        if self.out.len() > LONGEST {
            return self.out.push('…');
        }
        match self.types.kind(ty) {
            TyKind::Bool => self.out += "bool",
            TyKind::Char => self.out += "char",
            TyKind::Int(int) => self.out += int.name(),
            TyKind::Float(float) => self.out += float.name(),
            TyKind::Never => self.out += "!",
            TyKind::Str => self.out += "str",
            TyKind::Error => self.out += "_",
            TyKind::Var(var) => self.out += (self.var)(*var),
            TyKind::Param { index, .. } => {
                self.out += self.generics.types.get(*index as usize).map_or("_", |param| param.name.as_str());
            }
            TyKind::Slice(item) => {
                self.out += "[";
                self.ty(*item);
                self.out += "]";
            }
            TyKind::Array(item, len) => {
                self.out += "[";
                self.ty(*item);
                self.out += &format!("; {len}]");
            }
            TyKind::Tuple(items) => {
                self.out += "(";
                self.list(items, true);
                self.out += if items.len() == 1 { ",)" } else { ")" };
            }
            TyKind::Ref(region, mutability, target) => {
                self.out += "&";
                if let Some(name) = self.region(*region) {
                    self.out += &format!("{name} ");
                }
                if *mutability == Mutability::Mutable {
                    self.out += "mut ";
                }
                self.ty(*target);
            }
            TyKind::Adt(adt, args) => {
                self.out += self.types.adt(*adt).name();
                let regions: Vec<&str> =
                    args.regions.iter().filter_map(|&region| self.region(region)).collect();
                if !regions.is_empty() || !args.types.is_empty() {
                    self.out += "[";
                    self.out += &regions.join(", ");
                    self.list(&args.types, regions.is_empty());
                    self.out += "]";
                }
            }
            TyKind::Fn(function) => {
                self.out += "fn(";
                self.list(&function.params, true);
                self.out += ")";
                if function.result != Ty::UNIT {
                    self.out += " -> ";
                    self.ty(function.result);
                }
                let row = self.types.row_entries(function.row, &[], self.generics);
                if !row.is_empty() {
                    self.out += &format!(" !{{{}}}", row.join(", "));
                }
            }
        }
    }
}
