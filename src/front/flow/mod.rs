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

/// The errors and warnings of bodies that are well typed. Each pass runs over all of them before the next.
pub fn check<'a>(types: &'a Types, trees: impl Iterator<Item = &'a tree::Body>) -> Vec<Diagnostic> {
    let mut drafts: Vec<_> = trees.map(|tree| build::draft(types, tree)).collect();
    for (draft, diagnostics) in &mut drafts {
        moves::Moves::solve(draft).check(draft, diagnostics);
    }
    let finish = |(draft, mut diagnostics): (draft::Draft, Vec<Diagnostic>)| {
        loans::check(&draft, &mut diagnostics);
        lints::check(types, draft.tree, &mut diagnostics);
        // A `defer` is checked at each exit, and one mistake may break several rules.
        let mut seen = FxHashSet::default();
        diagnostics.retain(|diagnostic| seen.insert((diagnostic.level as u8, diagnostic.span)));
        diagnostics.sort_by_key(|diagnostic| diagnostic.span);
        diagnostics
    };
    drafts.into_iter().flat_map(finish).collect()
}

/// The graph of a body that [`check`] accepts, with its frees and cleanup lists.
pub fn build(types: &Types, tree: &tree::Body) -> mir::Body {
    let (mut draft, _) = build::draft(types, tree);
    let mut body = moves::Moves::solve(&mut draft).place_frees(draft);
    // A place that stands for several exits is in no file, so a backtrace gets the function's end.
    for block in &mut body.blocks {
        let spans = block.statements.iter_mut().map(|it| &mut it.span).chain([&mut block.terminator.span]);
        spans
            .filter(|span| **span == draft::SHARED_EXIT)
            .for_each(|span| *span = tree[tree.root].span.last());
    }
    body
}
