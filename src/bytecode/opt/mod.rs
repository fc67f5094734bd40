//! The optimiser, which serves both tiers.
//!
//! Functions are improved callees first, so that each is inlined in its best form. What makes code
//! larger without helping its callers waits until all inlining is done. No pass changes what a
//! program prints, where it traps, or what it owns at any place where it can stop.
//!
//! A large program is improved on several threads, with the same result.

mod duplicate;
mod fold;
mod inline;
mod intervals;
mod memory;
mod params;
mod promote;
mod ranges;
mod schedule;
mod select;
mod simplify;
mod sink;
mod tidy;
mod unroll;

use cranelift_entity::SecondaryMap;

use super::CheckReport;
use super::analysis::CallGraph;
use super::ir::{FuncId, Function, Module, Op, Value};
use super::verify::{self, Signatures};

/// Each round of a cycle of passes can uncover work for the next. Past this, little is left.
const MAX_ROUNDS: usize = 4;

/// Gives the checks that it proved needless.
pub fn run(module: &mut Module, optimise: bool) -> Vec<CheckReport> {
    let (data, signatures) = (fold::plain_data(module), verify::signatures(module));
    let passes = || Passes { signatures: &signatures, data: &data, proofs: Vec::new() };
    let graph = CallGraph::new(module);
    let mut order = graph.order.clone();
    // Neighbours then seldom need each other, so the threads seldom wait.
    order.sort_by_key(|&id| graph.heights[id]);
    let mut proofs = schedule::each(module, &order, |id, function, improved| {
        let mut passes = passes();
        passes.apply(function, "lowering", |_, _| true);
        if optimise {
            let is_below =
                |callee| graph.heights[callee] < graph.heights[id] && !graph.reentered.contains(callee);
            passes.flatten(function, id, &graph, |callee| is_below(callee).then(|| improved.get(callee)));
        } else {
            passes.apply(function, "tidying", |function, _| tidy::run(function));
        }
        passes.proofs
    });
    if optimise {
        proofs.extend(schedule::each(module, &CallGraph::new(module).order, |id, function, _| {
            let mut passes = passes();
            passes.finish(function, id);
            passes.proofs
        }));
    }
    proofs.concat()
}

struct Passes<'a> {
    data: &'a fold::Data,
    signatures: &'a Signatures,
    proofs: Vec<CheckReport>,
}

impl Passes<'_> {
    /// Simplifies a function, and inlines its callees.
    fn flatten<'f>(
        &mut self,
        function: &mut Function,
        id: FuncId,
        graph: &CallGraph,
        inlinable: impl Fn(FuncId) -> Option<&'f Function>,
    ) {
        // One poll in each cycle of calls is enough.
        if !graph.reentered.contains(id) && !graph.escaping.contains(id) {
            function[Function::ENTRY].insts.retain(|inst| inst.op != Op::Poll);
        }
        self.settle(function);
        for _ in 0..MAX_ROUNDS {
            if !self
                .grow(function, "inlining", |function| inline::callees(function, &inlinable, &graph.shared))
            {
                break;
            }
        }
    }

    /// Makes the changes that would not help a caller.
    fn finish(&mut self, function: &mut Function, id: FuncId) {
        self.grow(function, "self-inlining", |function| inline::recursion(function, id));
        self.grow(function, "selecting", select::run);
        if self.apply(function, "sinking", |function, _| sink::run(function)) {
            self.simplify(function);
        }
        self.grow(function, "peeling", duplicate::peel_loops);
        self.grow(function, "unrolling", unroll::run);
        self.apply(function, "finishing", |function, _| tidy::finish(function));
    }

    /// Runs a pass, which says whether it changed anything.
    fn apply(
        &mut self,
        function: &mut Function,
        name: &str,
        pass: impl FnOnce(&mut Function, &mut Vec<CheckReport>) -> bool,
    ) -> bool {
        let changed = pass(function, &mut self.proofs);
        if cfg!(debug_assertions) && changed {
            verify::verify(function, self.signatures, name);
        }
        changed
    }

    /// Runs a pass that adds code, and then simplifies what it added.
    fn grow(
        &mut self,
        function: &mut Function,
        name: &str,
        pass: impl FnOnce(&mut Function) -> bool,
    ) -> bool {
        let grown = self.apply(function, name, |function, _| pass(function));
        if grown {
            self.settle(function);
        }
        grown
    }

    /// Runs the passes that only ever shrink a function, until they find nothing more.
    fn settle(&mut self, function: &mut Function) {
        self.apply(function, "tidying", |function, _| tidy::run(function));
        for round in 0..2 * MAX_ROUNDS {
            let promoted = self.apply(function, "promoting", |function, _| promote::run(function));
            if promoted || round == 0 {
                self.simplify(function);
                continue;
            }
            let narrowed = self.apply(function, "range analysis", ranges::run);
            if narrowed {
                self.simplify(function);
            }
            if !self.apply(function, "threading", |function, _| duplicate::thread_jumps(function)) {
                return;
            }
            self.apply(function, "tidying", |function, _| tidy::run(function));
            self.apply(function, "promoting", |function, _| promote::run(function));
            self.simplify(function);
        }
    }

    fn simplify(&mut self, function: &mut Function) {
        for _ in 0..MAX_ROUNDS {
            self.apply(function, "removing parameters", |function, _| params::remove_redundant(function));
            let (data, mut reshaped) = (self.data, false);
            self.apply(function, "simplifying", |function, proofs| {
                reshaped = simplify::run(function, data, proofs);
                params::remove_dead_code(function);
                tidy::run(function)
            });
            if !reshaped {
                return;
            }
        }
    }
}

/// Values that stand for others.
#[derive(Default)]
struct Aliases(SecondaryMap<Value, Option<Value>>);

impl Aliases {
    fn set(&mut self, value: Value, to: Value) {
        self.0[value] = Some(to);
    }

    #[inline]
    fn resolve(&mut self, value: Value) -> Value {
        if self.0[value].is_none() { value } else { self.shorten(value) }
    }

    fn shorten(&mut self, value: Value) -> Value {
        let end = std::iter::successors(Some(value), |&value| self.0[value]).last().unwrap_or(value);
        let mut step = value;
        while let Some(next) = self.0[step] {
            (self.0[step], step) = (Some(end), next);
        }
        end
    }

    fn apply(&mut self, function: &mut Function) {
        if self.0.is_empty() {
            return;
        }
        for block in function.blocks.values_mut() {
            block.uses_mut().for_each(|value| *value = self.resolve(*value));
        }
    }
}
