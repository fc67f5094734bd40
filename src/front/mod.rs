//! From source text to checked code.
//!
//! `check` loads a program through a `Loader` and checks all of the user's code. The bodies of std
//! are checked only when they are asked for. Nothing here knows of bytecode, the VM or the OS.

mod bodies;
pub mod cores;
pub mod diagnostic;
pub mod flow;
mod nesting;
pub mod resolve;
pub mod source;
pub mod syntax;
pub mod types;

use std::cell::{Cell, OnceCell};

use smallvec::SmallVec;

pub use diagnostic::{Diagnostic, Level, render};
use flow::mir;
pub use resolve::{FnId, Loader, ModuleId, SourceText};
pub use source::{FileId, Sources, Span};
pub use types::Types;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Refuse every call that needs a scheduler or a heap (card §15).
    pub freestanding: bool,
    /// Load all of std and check it as if it were the user's.
    pub all_of_std: bool,
    /// Fill `Checked::bodies` and `Checked::mentions`.
    pub for_editor: bool,
}

/// A program and what is wrong with it. Only one without errors may be compiled.
pub struct Checked {
    /// It also holds the `sources`.
    pub types: Types,
    /// In the order of their places. A program with errors has no warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// The `main` of the first root.
    pub main: Option<FnId>,
    /// The tests of the roots, in written order.
    pub tests: Vec<FnId>,
    /// The typed tree of each of the user's functions, with or without mistakes.
    pub bodies: Vec<types::tree::Body>,
    pub mentions: Vec<types::Mention>,
    graphs: Vec<OnceCell<Box<mir::Body>>>,
}

/// Checks the files `roots`, given by their keys, and all that they import.
pub fn check(roots: &[&str], loader: &dyn Loader, options: Options) -> Checked {
    let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
    let items = resolve::resolve(roots, loader, options.all_of_std, &mut sources, &mut diagnostics);
    let types = Types::new(items.into(), sources, options.for_editor);
    let is_checked = |module| options.all_of_std || !types.module(module).is_std;
    types.check_items(is_checked);

    let functions: Vec<_> =
        types.function_ids().filter(|&id| is_checked(types.function(id).head.module)).collect();
    diagnostics.extend(types.take_diagnostics());
    let mut findings = bodies::check(&types, &functions, options, !has_errors(&diagnostics));
    let holds_regions = std::mem::take(&mut findings.instances).check(&types);
    diagnostics.extend(types.take_diagnostics());
    if holds_regions && !has_errors(&diagnostics) && !has_errors(&findings.diagnostics) {
        findings.diagnostics = bodies::check(&types, &functions, options, false).diagnostics;
    }

    diagnostics.append(&mut findings.diagnostics);
    // Errors that only echo another are kept quiet. Should that ever silence them all, the program must still not pass.
    if let Some(function) = findings.unsound.filter(|_| !has_errors(&diagnostics)) {
        let message = format!("`{}` has a mistake in its types", types.function_name(function));
        debug_assert!(false, "{message}, and no error");
        let error = Diagnostic::error(3, types.function(function).ast.signature, message);
        diagnostics.push(error.note("that this message says no more is a fault of kola's"));
    }
    if has_errors(&diagnostics) {
        diagnostics.retain(Diagnostic::is_error);
    } else {
        let modules = (0..types.modules.len()).map(ModuleId::new).filter(|&module| is_checked(module));
        diagnostics.extend(modules.flat_map(|module| types.unused_imports(module)));
    }
    diagnostics.sort_by_key(|diagnostic| (diagnostic.span.file, diagnostic.span.start));
    diagnostics.dedup_by(|a, b| a.span == b.span && a.message == b.message);

    let is_test = |&id: &FnId| {
        types.function(id).test.is_some() && types.roots.contains(&types.function(id).head.module)
    };
    let tests = types.function_ids().filter(is_test).collect();
    let main = types.roots.first().and_then(|&root| types.main_of(root));
    let graphs = types.function_ids().map(|_| OnceCell::new()).collect();
    Checked {
        mentions: types.take_mentions(),
        types,
        diagnostics,
        main,
        tests,
        bodies: findings.trees,
        graphs,
    }
}

fn has_errors(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(Diagnostic::is_error)
}

impl Checked {
    pub fn has_errors(&self) -> bool {
        has_errors(&self.diagnostics)
    }

    /// The graph of a function that has a body. It is built afresh from the syntax when first asked
    /// for, which costs less than keeping a tree for every function.
    pub fn mir(&self, function: FnId) -> &mir::Body {
        self.graphs[function.index()].get_or_init(|| {
            let checked = self.types.written_body(function).map(|body| self.types.check_body(body, false));
            let errors = self.types.take_diagnostics().into_iter().filter(Diagnostic::is_error);
            let errors: String = errors.map(|error| render::text(self.sources(), &error, false)).collect();
            match checked {
                Some((body, true)) => Box::new(flow::build(&self.types, &body)),
                _ => panic!("`{}` has a well-typed body\n{errors}", self.types.function_name(function)),
            }
        })
    }

    pub fn sources(&self) -> &Sources {
        &self.types.sources
    }
}

/// Runs one level of a recursion that the input may make very deep, on a new stack if need be.
#[inline]
pub fn deep<T>(level: impl FnOnce() -> T) -> T {
    /// Looking at the stack costs more than many a level, so only one in so many does.
    const LEVELS_A_LOOK: u32 = 4;
    thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

    #[cold]
    fn with_room<T>(level: impl FnOnce() -> T) -> T {
        stacker::maybe_grow(1 << 20, 8 << 20, level)
    }

    let depth = DEPTH.replace(DEPTH.get() + 1);
    let result = if depth % LEVELS_A_LOOK == LEVELS_A_LOOK - 1 { with_room(level) } else { level() };
    DEPTH.set(depth);
    result
}

/// As `collect`, which takes several times as long for the one or two items that most of these lists have.
#[inline(always)]
fn few<T, const N: usize>(items: impl IntoIterator<Item = T>) -> SmallVec<T, N> {
    let mut list = SmallVec::new();
    for item in items {
        list.push(item);
    }
    list
}
