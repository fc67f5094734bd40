//! Which functions need which.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::bytecode::ir::{Constant, FuncId, Function, Module, Op};

pub struct CallGraph {
    /// The functions that the roots need, each after those it needs, as far as cycles allow.
    pub order: Vec<FuncId>,
    /// Every cycle has one of these: the functions that were met again while their callees were
    /// being followed.
    pub reentered: EntitySet<FuncId>,
    /// How many instructions call each function or use it as a value.
    pub uses: SecondaryMap<FuncId, u32>,
}

impl CallGraph {
    pub fn new(module: &Module) -> CallGraph {
        let roots = module.main.iter().chain(module.tests.iter().map(|test| &test.root));
        let in_data = module.pointers.iter().filter_map(|pointer| as_function(pointer.target));
        let roots: Vec<_> = roots.flat_map(|root| [root.start, root.entry]).chain(in_data).collect();

        let mut graph =
            CallGraph { order: Vec::new(), reentered: EntitySet::new(), uses: SecondaryMap::new() };
        let mut open = EntitySet::new();
        let mut stack = vec![(None, roots)];
        while let Some((caller, callees)) = stack.last_mut() {
            let Some(callee) = callees.pop() else {
                graph.order.extend(caller.inspect(|&caller| _ = open.remove(caller)));
                stack.pop();
                continue;
            };
            graph.uses[callee] += 1;
            if graph.uses[callee] == 1 {
                open.insert(callee);
                stack.push((Some(callee), needs(&module.functions[callee])));
            } else if open.contains(callee) {
                graph.reentered.insert(callee);
            }
        }
        graph
    }
}

fn as_function(constant: Constant) -> Option<FuncId> {
    if let Constant::Func(function) = constant { Some(function) } else { None }
}

fn needs(function: &Function) -> Vec<FuncId> {
    let called =
        function.insts().filter_map(|inst| if let Op::Call(callee) = inst.op { Some(callee) } else { None });
    let constants = function.blocks.values().flat_map(|block| block.uses());
    let named = constants.filter_map(|value| as_function(function.constant_of(value)?));
    let released = function.live_cleanups().into_iter().map(|link| function.cleanups[link].release);
    called.chain(named).chain(released).collect()
}
