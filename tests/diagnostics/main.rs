//! Every diagnostic of the checker, with its source above it.
//!
//! A file in `cases/` holds programs, each under a line `//// what it shows`. Whatever stands before the
//! first is added to the end of each, and whatever follows a line `// other.kl` is that module.
//! A program whose title starts with "accepts" must draw nothing, and
//! any other must draw something, which is compared with the file's snapshot. After reading the
//! differences, `INSTA_UPDATE=always cargo test --test diagnostics` takes the new ones.

mod limits;
mod sizes;

use std::fmt::Write;
use std::fs;
use std::path::Path;

use kola::front::diagnostic::render;
use kola::front::{self, Options};

fn messages(source: &str, options: Options) -> String {
    let (main, other) = source.split_once("// other.kl\n").unwrap_or((source, ""));
    let checked = front::check(&["main.kl"], &[("main.kl", main), ("other.kl", other)], options);
    checked
        .diagnostics
        .iter()
        .map(|diagnostic| render::text(checked.sources(), diagnostic, false) + "\n\n")
        .collect()
}

#[test]
fn an_offered_fix_keeps_the_meaning() {
    let fixed = |source: &str| {
        let checked = front::check(&["main.kl"], &[("main.kl", source)], Options::default());
        let (fix, mut text) = (checked.diagnostics[0].fixes.first()?, source.to_owned());
        text.replace_range(fix.span.range(), &fix.replacement);
        Some(text)
    };
    for (wrong, right) in [
        ("fn f() -> fn() { f\"\"; loop {} }", "fn f() -> (fn()) !{alloc(heap)} { f\"\"; loop {} }"),
        ("pub(crate)fn f() {}", "pub fn f() {}"),
        ("fn f(_text: &'_ str) {}", "fn f(_text: & str) {}"),
        (
            "struct P { count: u8 } fn f() -> P { P { cont: 1 } }",
            "struct P { count: u8 } fn f() -> P { P { count: 1 } }",
        ),
    ] {
        assert_eq!(fixed(wrong).as_deref(), Some(right));
        assert_eq!(messages(right, Options::default()), "");
    }
    for doubtful in [
        "struct P { count: u8 } fn f(count: u8, cont: u8) -> P { P { cont } }",
        "struct P { count: u8 } fn f(cout: u8) -> P { P { count } }",
        "fn f(pairs: &[(u8, u8)]) { for pair in pairs { pair.0 = 1; } }",
        "fn f(x: u8) -> u8 { x ** 3 }",
        "fn f() { x, y := 3, 4; }",
    ] {
        assert_eq!(fixed(doubtful), None, "{doubtful}");
    }
}

#[test]
fn each_mistake_gets_its_message() {
    let mut wrong = String::new();
    let mut snapshots = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diagnostics/cases")).unwrap()
    {
        let path = entry.unwrap().path();
        let text = format!("\n{}", fs::read_to_string(&path).unwrap());
        let mut cases = text.split("\n//// ");
        let common = cases.next().unwrap();
        let mut snapshot = String::new();
        for (title, source) in cases.map(|case| case.split_once('\n').unwrap()) {
            let options = Options { freestanding: title.contains("freestanding"), ..Options::default() };
            let messages = messages(&format!("{source}{common}"), options);
            if title.starts_with("accepts") != messages.is_empty() {
                writeln!(wrong, "{}: {title}\n{messages}", path.display()).unwrap();
            } else if !messages.is_empty() {
                writeln!(snapshot, "━━ {title}\n\n{}\n\n{}\n", source.trim_end(), messages.trim_end())
                    .unwrap();
            }
        }
        snapshots.push((path.file_stem().unwrap().to_str().unwrap().to_owned(), snapshot));
    }
    assert!(wrong.is_empty(), "these were wrongly accepted or refused:\n\n{wrong}");
    for (name, snapshot) in snapshots.into_iter().filter(|(_, snapshot)| !snapshot.is_empty()) {
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, snapshot);
        });
    }
}
