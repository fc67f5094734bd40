//! Loads a program's modules and says what each name stands for. It knows nothing of types.

mod collect;
mod imports;
mod items;
mod load;
mod lookup;

pub use collect::{declared_twice, index_by_name};
pub use items::*;
pub use load::{Loader, SourceText, is_internal, std_modules};
pub use lookup::{Absent, Namespace, nearest};

use super::syntax::ast::Symbol;
use super::{Diagnostic, Sources};

/// Declares a number that indexes one table.
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use index_type;

/// Every module and item of one program.
#[derive(Default)]
pub struct Items {
    pub modules: Vec<Module>,
    pub functions: Vec<Function>,
    pub adts: Vec<Adt>,
    pub consts: Vec<Const>,
    pub aliases: Vec<Alias>,
    pub impls: Vec<Impl>,
    /// The files that were asked for, less any that could not be read.
    pub roots: Vec<ModuleId>,
    std_by_name: rustc_hash::FxHashMap<Symbol, ModuleId>,
    prelude: Option<ModuleId>,
}

/// Loads `roots`, the prelude and all that they import. With `all_of_std`, every std module as well.
pub fn resolve(
    roots: &[&str],
    loader: &dyn Loader,
    all_of_std: bool,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Items {
    let mut items = Items::default();
    load::load(&mut items, roots, loader, all_of_std, sources, diagnostics);
    imports::bind(&mut items, diagnostics);
    items
}
