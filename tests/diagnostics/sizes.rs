//! Huge bodies are checked without running out of stack, and a mistake deep in one is still found.

use kola::front::{self, Options};

use super::messages;

const LINES: usize = 1000;

fn lines(line: impl Fn(usize) -> String) -> String {
    (0..LINES).map(|n| line(n) + "\n").collect()
}

#[test]
fn a_leak_is_found_among_thousands_of_exits() {
    let body = lines(|n| format!("let _text{n} = String::new(); if step == {n} {{ return; }}"));
    let source = format!("fn f(step: u64, tx: Tx[u8]) !{{io}} {{\n{body} tx.close(); }}");
    let messages = messages(&source, Options::default());
    assert_eq!(messages.matches("error[").count(), 1, "{messages}");
    assert!(
        messages.contains("resource `tx` is not consumed") && messages.contains("step == 0"),
        "{messages}"
    );
}

#[test]
fn a_conflict_is_found_among_thousands_of_loans() {
    let body =
        lines(|n| format!("let mut text{n} = String::new(); if flag {{ views.push(text{n}.as_str()); }}"));
    let source = format!(
        "fn f(flag: bool) -> usize !{{alloc(heap)}} {{ let mut views = Vec::new();\n{body} text7.clear(); views.len }}"
    );
    let messages = messages(&source, Options::default());
    assert_eq!(messages.matches("error[").count(), 1, "{messages}");
    assert!(messages.contains("cannot lend `text7` by `&mut`"), "{messages}");
}

#[test]
fn graphs_and_cleanup_lists_grow_with_the_source() {
    let made = lines(|n| format!("let text{n} = String::new(); step?;"));
    let moved = lines(|n| format!("eat(text{n}); step?;"));
    let source = format!(
        "fn eat(_text: String) {{}}\nfn main() {{}}\nfn f(step: Option[u8]) -> Option[u8] {{\n{made}{moved} step }}"
    );
    let checked = front::check(&["main.kl"], &[("main.kl", source.as_str())], Options::default());
    assert_eq!(checked.diagnostics, []);
    let function = checked.types.function_ids().find(|&id| checked.types.function_name(id) == "f").unwrap();
    let body = checked.mir(function);
    let statements: usize = body.blocks.iter().map(|block| block.statements.len()).sum();
    assert!(
        statements < 50 * LINES && body.cleanups.len() < 50 * LINES,
        "{statements}, {}",
        body.cleanups.len()
    );
}
