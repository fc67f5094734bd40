//! The optimiser.

use super::analysis::Cfg;
use super::ir::{BlockData, Module};
use super::{CheckReport, verify};

pub fn run(module: &mut Module, _optimise: bool) -> Vec<CheckReport> {
    let signatures = verify::signatures(module);
    for function in module.functions.values_mut() {
        let cfg = Cfg::new(function);
        function
            .blocks
            .iter_mut()
            .filter(|(block, _)| !cfg.reaches(*block))
            .for_each(|(_, data)| *data = BlockData::default());
        verify::verify(function, &signatures, "lowering");
    }
    Vec::new()
}
