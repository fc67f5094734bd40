//! Checks the bodies of functions, those of a large program on several threads.
//!
//! Each thread has tables of its own and only says which bodies draw no diagnostic. All others are checked
//! afterwards, in order, so what a program is told does not depend on the threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use super::types::{Instances, tree};
use super::{Diagnostic, FnId, Options, Types, flow};

/// With less source than this, a thread would not repay the filling of its tables.
const BYTES_A_THREAD: usize = 128 << 10;
const MAX_THREADS: usize = 8;
/// Neighbours use the same items, so they go to one thread.
const BATCH: usize = 32;
const STACK_BYTES: usize = 8 << 20;

/// What bodies leave behind, beside the diagnostics that `Types` keeps.
#[derive(Default)]
pub struct Findings {
    pub instances: Instances,
    pub diagnostics: Vec<Diagnostic>,
    /// Kept only for an editor.
    pub trees: Vec<tree::Body>,
}

impl Findings {
    /// Tells whether nothing is wrong with the body's types.
    fn check(&mut self, types: &Types, function: FnId, options: Options) -> bool {
        let Some((body, is_sound)) = types.check_body(function, options.freestanding) else { return true };
        if is_sound && !types.is_unsound() {
            self.instances.note(types, &body);
            self.diagnostics.extend(flow::check(types, &body));
        }
        if options.for_editor {
            self.trees.push(body);
        }
        is_sound
    }
}

/// `may_share` says that the items are sound, so that all tables will agree on them.
pub fn check(types: &Types, functions: &[FnId], options: Options, may_share: bool) -> Findings {
    let bytes: usize = functions.iter().map(|&id| types.function(id).head.span.range().len()).sum();
    let mut threads = if may_share && !options.for_editor { (bytes / BYTES_A_THREAD).min(MAX_THREADS) } else { 1 };
    if threads > 1 {
        threads = threads.min(thread::available_parallelism().map_or(1, usize::from));
    }
    let shares = if threads > 1 { share_out(types, functions, options, threads) } else { Vec::new() };

    let mut passed: Vec<_> = functions.iter().map(|_| None).collect();
    let mut twins = Vec::new();
    for Share { twin, bodies } in shares {
        bodies.into_iter().for_each(|(index, noted)| passed[index] = Some((twins.len(), noted)));
        twins.push(twin);
    }
    let mut findings = Findings::default();
    for (&function, passed) in functions.iter().zip(passed) {
        match passed {
            Some((twin, noted)) => findings.instances.adopt(types, &twins[twin], noted),
            None => _ = findings.check(types, function, options),
        }
    }
    findings
}

/// The work of one thread.
struct Share {
    twin: Types,
    /// The index of each function that passed, and its uses of generics.
    bodies: Vec<(usize, Instances)>,
}

fn share_out(types: &Types, functions: &[FnId], options: Options, threads: usize) -> Vec<Share> {
    let (make_twin, next) = (types.twin(), AtomicUsize::new(0));
    let work = || {
        let (twin, mut bodies) = (make_twin(), Vec::new());
        let starts = std::iter::repeat_with(|| next.fetch_add(BATCH, Relaxed));
        for start in starts.take_while(|&start| start < functions.len()) {
            for (index, &function) in (start..).zip(&functions[start..]).take(BATCH) {
                let mut findings = Findings::default();
                let is_sound = findings.check(&twin, function, options);
                if twin.take_diagnostics().is_empty() && findings.diagnostics.is_empty() && is_sound {
                    bodies.push((index, findings.instances));
                }
            }
        }
        Share { twin, bodies }
    };
    thread::scope(|scope| {
        // Where a thread cannot be had, the others do its work.
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own = work();
        helpers.into_iter().map(|helper| helper.join().expect("the checker does not panic")).chain([own]).collect()
    })
}
