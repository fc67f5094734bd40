//! The Rust functions behind `std`'s `extern fn`s, bound by name.

#[macro_use]
mod abi;
mod atomic;
pub mod format;
pub mod http;
pub mod json;
mod keys;
mod memory;
mod numbers;
pub mod region;
pub mod text;
pub mod threads;
pub mod world;

pub use abi::{Arg, Builtin, BuiltinFn, Bytes, Flow, Handler, Results, Status, Word};

const TABLES: &[&[&[Builtin]]] = &[
    &[format::TABLE, http::TABLE, json::TABLE, memory::TABLE, region::TABLE, text::TABLE],
    &[atomic::TABLE, keys::TABLE, numbers::TABLE],
    threads::TABLES,
    world::TABLES,
];

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    TABLES.iter().copied().flatten().copied().flatten()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    fn externs_in(path: &Path, names: &mut BTreeSet<String>) {
        if path.is_dir() {
            return path.read_dir().unwrap().for_each(|entry| externs_in(&entry.unwrap().path(), names));
        }
        for line in std::fs::read_to_string(path).unwrap().lines() {
            let declared = line.trim_start_matches("pub ").strip_prefix("extern fn ");
            names.extend(declared.and_then(|rest| rest.split(['(', '[']).next()).map(String::from));
        }
    }

    /// The numbers of words are compared whenever a program is bound.
    #[test]
    fn each_builtin_has_one_extern_fn_and_each_extern_fn_a_builtin() {
        let std = Path::new(env!("CARGO_MANIFEST_DIR")).join("std");
        let (mut declared, mut intrinsics, mut bound) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        externs_in(&std, &mut declared);
        externs_in(&std.join("raw.kl"), &mut intrinsics);
        for builtin in super::all() {
            assert!(bound.insert(builtin.name.to_owned()), "`{}` is bound twice", builtin.name);
        }
        let unbound: Vec<_> =
            declared.difference(&bound).filter(|name| !intrinsics.contains(*name)).collect();
        assert_eq!(unbound, [""; 0], "these have no built-in");
        assert_eq!(bound.difference(&declared).collect::<Vec<_>>(), [""; 0], "these have no extern fn");
    }
}
