//! Turns a typed body into a control-flow graph, and checks what depends on the order of events: moves
//! and resources (§2), mutability (§3), loans (§6) and region escapes (§7).
//!
//! It knows nothing of instances or layouts. Every pass takes time close to the size of the body.

mod bits;
mod build;
mod draft;
mod lints;
mod loans;
pub mod mir;
mod moves;

use rustc_hash::FxHashSet;

use super::Diagnostic;
use super::types::{Types, tree};

/// The errors and warnings of a body that is well typed.
pub fn check(types: &Types, tree: &tree::Body) -> Vec<Diagnostic> {
    let (mut draft, mut diagnostics) = build::draft(types, tree);
    moves::Moves::solve(&mut draft).check(&draft, &mut diagnostics);
    loans::check(&draft, &mut diagnostics);
    lints::check(types, tree, &mut diagnostics);
    // A `defer` is checked at each exit, and one mistake may break several rules.
    let mut seen = FxHashSet::default();
    diagnostics.retain(|diagnostic| seen.insert((diagnostic.level as u8, diagnostic.span)));
    diagnostics.sort_by_key(|diagnostic| diagnostic.span);
    diagnostics
}

/// The graph of a body that [`check`] accepts, with its frees and cleanup lists.
pub fn build(types: &Types, tree: &tree::Body) -> mir::Body {
    let (mut draft, _) = build::draft(types, tree);
    moves::Moves::solve(&mut draft).place_frees(draft)
}
