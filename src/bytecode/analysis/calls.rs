//! Which functions need which.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::bytecode::ir::{Constant, FuncId, Function, Module, Op};

#[derive(Default)]
pub struct CallGraph {
    /// The functions that the roots need, each after those it needs, as far as cycles allow.
    pub order: Vec<FuncId>,
    /// Each function stands higher than those it needs, as far as cycles allow.
    pub heights: SecondaryMap<FuncId, u32>,
    pub needed: EntitySet<FuncId>,
    /// The functions that other functions need in more than one place.
    pub shared: EntitySet<FuncId>,
    /// Every cycle has one of these: the functions that were met again while their callees were
    /// being followed.
    pub reentered: EntitySet<FuncId>,
    /// The functions that are used as values, and so may be called from anywhere.
    pub escaping: EntitySet<FuncId>,
}

impl CallGraph {
    pub fn new(module: &Module) -> CallGraph {
        let mut graph = CallGraph::default();
        let roots = module.main.iter().chain(module.tests.iter().map(|test| &test.root));
        let mut roots: Vec<_> = roots.flat_map(|root| [root.start, root.entry]).collect();
        roots.extend(module.pointers.iter().filter_map(|pointer| graph.note_escape(pointer.target)));
        roots.extend(&module.kept);

        let (mut open, mut used) = (EntitySet::new(), EntitySet::new());
        let mut stack = vec![(None, roots)];
        while let Some((caller, callees)) = stack.last_mut() {
            let Some(&callee) = callees.last() else {
                graph.order.extend(caller.inspect(|&caller| _ = open.remove(caller)));
                stack.pop();
                continue;
            };
            if graph.needed.insert(callee) {
                open.insert(callee);
                stack.push((Some(callee), graph.needs(&module.functions[callee])));
                continue;
            }
            callees.pop();
            let Some(caller) = *caller else { continue };
            if !used.insert(callee) {
                graph.shared.insert(callee);
            }
            if open.contains(callee) {
                graph.reentered.insert(callee);
            } else {
                graph.heights[caller] = graph.heights[caller].max(graph.heights[callee] + 1);
            }
        }
        graph
    }

    fn note_escape(&mut self, constant: Constant) -> Option<FuncId> {
        let Constant::Func(function) = constant else { return None };
        self.escaping.insert(function);
        Some(function)
    }

    fn needs(&mut self, function: &Function) -> Vec<FuncId> {
        let called = function
            .insts()
            .filter_map(|inst| if let Op::Call(callee) = inst.op { Some(callee) } else { None });
        let used = function.blocks.values().flat_map(|block| block.uses());
        let named = used.filter_map(|value| self.note_escape(function.constant_of(value)?));
        let released = function.live_cleanups().into_iter().map(|link| function.cleanups[link].release);
        called.chain(named).chain(released).collect()
    }
}
