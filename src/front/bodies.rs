//! Checks the bodies of functions, those of a large program on several threads.
//!
//! Each thread has tables of its own and reports only on batches without errors. All others are checked
//! afterwards, in order, so what a program is told does not depend on the threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::types::{Instances, tree};
use super::{Diagnostic, FnId, Options, Types, cores, flow, has_errors};

/// With less source than this, a thread would not repay the filling of its tables.
const BYTES_A_THREAD: usize = 128 << 10;
/// So much source goes through each phase together, which keeps that phase's code in the processor's cache.
const BATCH_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Findings {
    pub instances: Instances,
    pub diagnostics: Vec<Diagnostic>,
    /// Kept only for an editor.
    pub trees: Vec<tree::Body>,
    /// The first function that is not well typed. It may have no error of its own, if it repeats a mistake.
    pub unsound: Option<FnId>,
}

impl Findings {
    fn check(&mut self, types: &Types, batch: &[FnId], options: Options) {
        let written: Vec<_> = batch.iter().filter_map(|&function| types.written_body(function)).collect();
        let typed: Vec<_> =
            written.into_iter().map(|body| types.check_body(body, options.freestanding)).collect();
        self.unsound =
            self.unsound.or(typed.iter().find(|(_, is_sound)| !is_sound).map(|(body, _)| body.function));
        let sound =
            typed.iter().filter(|(_, is_sound)| *is_sound && !types.is_unsound()).map(|(body, _)| body);
        sound.clone().for_each(|body| self.instances.note(types, body));
        self.diagnostics.extend(flow::check(types, sound));
        if options.for_editor {
            self.trees.extend(typed.into_iter().map(|(body, _)| body));
        }
        self.diagnostics.extend(types.take_diagnostics());
    }
}

/// `may_share` says that the items have no errors, so that all tables will agree on them.
pub fn check(types: &Types, functions: &[FnId], options: Options, may_share: bool) -> Findings {
    let mut bytes = 0;
    let ends_batch = |&function: &FnId| {
        let before = bytes;
        bytes += types.function(function).head.span.range().len();
        before / BATCH_BYTES != bytes / BATCH_BYTES
    };
    let batches: Vec<_> = functions.split_inclusive(ends_batch).collect();
    let threads =
        if may_share && !options.for_editor { cores::threads_for(bytes / BYTES_A_THREAD) } else { 1 };
    let (twins, shares): (Vec<_>, Vec<_>) = if threads > 1 {
        share_out(types, &batches, options, threads).into_iter().unzip()
    } else {
        Default::default()
    };
    let mut passed: Vec<_> = batches.iter().map(|_| None).collect();
    for (twin, share) in twins.iter().zip(shares) {
        share.into_iter().for_each(|(index, found)| passed[index] = Some((twin, found)));
    }
    let mut findings = Findings::default();
    for (batch, passed) in batches.into_iter().zip(passed) {
        match passed {
            Some((twin, found)) => {
                findings.instances.adopt(types, twin, found.instances);
                findings.diagnostics.extend(found.diagnostics);
            }
            None => findings.check(types, batch, options),
        }
    }
    findings
}

/// The tables of one thread, and the batches in which it found no error, by their indexes.
type Share = (Types, Vec<(usize, Findings)>);

fn share_out(types: &Types, batches: &[&[FnId]], options: Options, threads: usize) -> Vec<Share> {
    let (make_twin, next) = (types.twin(), AtomicUsize::new(0));
    cores::share(threads, || {
        let (twin, mut passed) = (make_twin(), Vec::new());
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for index in indexes.take_while(|&index| index < batches.len()) {
            let mut found = Findings::default();
            found.check(&twin, batches[index], options);
            if found.unsound.is_none() && !has_errors(&found.diagnostics) {
                passed.push((index, found));
            }
        }
        (twin, passed)
    })
}
