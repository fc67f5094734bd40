//! Checks that IR is well formed. A failure is a fault in lowering or in an optimiser pass.

use cranelift_entity::{EntitySet, PrimaryMap};

use super::analysis::{Cfg, Visit};
use super::ir::*;

/// The kinds that a function takes and returns.
pub type Signatures = PrimaryMap<FuncId, (Vec<Kind>, Vec<Kind>)>;

pub fn signatures(module: &Module) -> Signatures {
    let params = |function: &Function| kinds(function, function.params());
    module.functions.values().map(|function| (params(function), function.results.to_vec())).collect()
}

/// # Panics
/// If the function is not well formed, naming the step that left it so.
pub fn verify(function: &Function, signatures: &Signatures, step: &str) {
    if let Err(fault) = check(function, signatures) {
        panic!("bad IR after {step}: {fault}\n{function}");
    }
}

fn kinds(function: &Function, values: &[Value]) -> Vec<Kind> {
    values.iter().map(|&value| function.kind(value)).collect()
}

fn check(function: &Function, signatures: &Signatures) -> Result<(), String> {
    let cfg = Cfg::new(function);
    if !cfg.preds[Function::ENTRY].is_empty() || function.params().len() > MAX_PARAMS {
        return Err("the entry has an edge to it, or too many parameters".into());
    }
    let (mut defined, mut in_scope, mut open) = (EntitySet::new(), EntitySet::new(), Vec::new());
    for visit in cfg.dominator_walk() {
        let Visit::Enter(block) = visit else {
            for value in open.pop().into_iter().flat_map(|block: Block| function[block].definitions()) {
                in_scope.remove(value);
            }
            continue;
        };
        open.push(block);
        let BlockData { params, insts, exit } = &function[block];
        let mut step = |uses: &mut dyn Iterator<Item = Value>, definitions: &[Value]| {
            for value in uses {
                if function.constant_of(value).is_none() && !in_scope.contains(value) {
                    return Err(format!("{value} does not dominate its use in {block}"));
                }
            }
            in_scope.extend(definitions.iter().copied());
            let again = definitions.iter().find(|&&value| !defined.insert(value));
            again.map_or(Ok(()), |value| Err(format!("{value} is defined twice")))
        };
        step(&mut std::iter::empty(), params)?;
        for inst in insts {
            step(&mut inst.uses(), &inst.results)?;
            if inst.site.is_some() != inst.op.can_stop() || !is_well_typed(function, inst, signatures) {
                return Err(format!("{:?} of {:?} in {block} is ill-formed", inst.op, inst.args));
            }
        }
        step(&mut exit.uses(), &[])?;
        if !exit_is_well_typed(function, exit) {
            return Err(format!("the exit of {block} is ill-formed"));
        }
    }
    Ok(())
}

fn is_well_typed(function: &Function, inst: &Inst, signatures: &Signatures) -> bool {
    use Kind::Int;
    let (args, results) = (kinds(function, &inst.args), kinds(function, &inst.results));
    let compares = |cond: Cond, a: Kind, b: Kind| a == b && (a != Int) == cond.is_on_floats();
    match (inst.op, &args[..], &results[..]) {
        (
            Op::Int(..)
            | Op::Checked(..)
            | Op::Overflows(..)
            | Op::Natural(_)
            | Op::Insert(..)
            | Op::Index(_),
            [Int, Int],
            [Int],
        ) => true,
        (Op::Float(_), &[a, b], &[result]) => a == b && a == result && a != Int,
        (Op::Unary(_), [_], [_]) | (Op::Extract(..) | Op::Alloc, [Int], [Int]) => true,
        (Op::Compare(cond), &[a, b], [Int]) | (Op::Check(_, cond) | Op::Assume(cond), &[a, b], []) => {
            compares(cond, a, b)
        }
        (Op::Select, &[Int, a, b], &[result]) => a == b && a == result,
        (Op::Load(access), [Int], &[kind]) | (Op::Store(access), &[Int, kind], []) => {
            access.scalar.kind() == kind
        }
        (Op::Copy, [Int, Int, Int], []) | (Op::Free, [Int, Int], []) | (Op::Poll, [], []) => true,
        (Op::Call(callee), ..) => signatures[callee] == (args, results),
        (Op::CallIndirect, [Int, ..], _) | (Op::Builtin(_), ..) => results.len() <= MAX_RESULTS,
        _ => false,
    }
}

fn exit_is_well_typed(function: &Function, exit: &Exit) -> bool {
    let fits = |edge: &Edge| kinds(function, &edge.args) == kinds(function, &function[edge.to].params);
    let (args, edges): (&[Kind], usize) = match &exit.kind {
        ExitKind::Unreachable => (&[], 0),
        ExitKind::Jump => (&[], 1),
        ExitKind::Branch => (&[Kind::Int], 2),
        ExitKind::Switch(cases) => (&[Kind::Int], cases.len() + 1),
        ExitKind::Return => (&function.results, 0),
    };
    kinds(function, &exit.args) == args && exit.edges.len() == edges && exit.edges.iter().all(fits)
}
