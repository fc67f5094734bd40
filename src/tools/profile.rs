//! `kola run --profile`: where the samples fell, by function.

use std::collections::{BTreeMap, BTreeSet};

use crate::bytecode::Program;
use crate::vm::Tier;
use crate::vm::run::Sample;

const MOST_ROWS: usize = 30;

#[derive(Default)]
struct Share {
    /// Samples in the function's own code.
    own: u64,
    /// Those of `own` that were in machine code.
    native: u64,
    /// Samples in it or in what it called.
    total: u64,
}

pub fn table(program: &Program, samples: &[Sample]) -> String {
    // By name, which puts the instances of a generic function together.
    let mut shares: BTreeMap<&str, Share> = BTreeMap::new();
    for Sample { tier, stack, count } in samples {
        let names = || stack.iter().map(|&function| program.function(function).name.as_str());
        if let Some(innermost) = names().next() {
            let share = shares.entry(innermost).or_default();
            share.own += count;
            share.native += if *tier == Tier::Native { *count } else { 0 };
        }
        for name in names().collect::<BTreeSet<_>>() {
            shares.entry(name).or_default().total += count;
        }
    }
    let all: u64 = shares.values().map(|share| share.own).sum();
    if all == 0 {
        return "profile: no samples; they are taken after each millisecond of computing\n".to_owned();
    }
    let mut rows: Vec<_> = shares.into_iter().collect();
    rows.sort_by_key(|(_, share)| std::cmp::Reverse((share.own, share.total)));

    let percent = |count: u64| format!("{:.1}%", 100.0 * count as f64 / all as f64);
    let mut table =
        format!("profile: {all} samples, 1 ms apart\n   self  interpreted  native  with callees  function\n");
    for (name, Share { own, native, total }) in rows.into_iter().take(MOST_ROWS) {
        let [own, interpreted, native, total] = [own, own - native, native, total].map(percent);
        table += &format!("{own:>7}  {interpreted:>11}  {native:>6}  {total:>12}  {name}\n");
    }
    table
}
