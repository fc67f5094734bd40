//! Names, types, effects and patterns, checked through source text and diagnostics.

use kola::front::{self, Checked, Options, render};

fn rendered(checked: &Checked) -> String {
    checked.diagnostics.iter().map(|diagnostic| render::text(checked.sources(), diagnostic, false)).collect()
}

#[test]
fn std_passes_the_checks_that_programs_do() {
    let checked = front::check(&[], &[], Options { all_of_std: true, ..Options::default() });
    assert!(checked.diagnostics.is_empty(), "{}", rendered(&checked));
}
