//! The checker on large inputs: all of std, and programs that are long in one direction.

use kola::front::{self, Checked, Options, render};

/// Long enough that a recursion without `front::deep` would overflow a test thread's stack.
const LINKS: usize = 3000;

fn rendered(checked: &Checked) -> String {
    checked.diagnostics.iter().map(|error| render::text(checked.sources(), error, false) + "\n").collect()
}

fn messages(source: &str) -> String {
    rendered(&front::check(&["main.kl"], &[("main.kl", source)], Options::default()))
}

fn each(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|n| line(n, n + 1) + "\n").collect()
}

fn assert_one_error(source: &str, text: &str) {
    let messages = messages(source);
    assert!(messages.matches("error[").count() == 1 && messages.contains(text), "{messages}");
}

#[test]
fn std_passes_the_checks_that_programs_do() {
    let checked = front::check(&[], &[], Options { all_of_std: true, ..Options::default() });
    assert!(checked.diagnostics.is_empty(), "{}", rendered(&checked));
}

#[test]
fn chains_of_operators_calls_and_branches_are_not_nesting() {
    let (sum, calls) = ("n + ".repeat(LINKS), ".min(3)".repeat(LINKS));
    let branches = each(LINKS, |n, _| format!("if n == {n} {{ 1 }} else"));
    let constant = format!("const ALL: usize = {}0;", "1 + ".repeat(LINKS));
    let functions =
        format!("fn a(n: u8) -> u8 {{ {sum} n{calls} }} fn b(n: u64) -> u8 {{ {branches} {{ 0 }} }}");
    assert_one_error(
        &format!("{constant} {functions} fn c() -> [u8; ALL] {{ [] }}"),
        "expected `[u8; 3000]`",
    );
}

#[test]
fn items_may_stand_on_long_chains_of_others() {
    let chain = each(LINKS, |n, next| format!("struct S{n} {{ inner: S{next} }} const C{n}: u8 = C{next};"));
    let end = format!("struct S{LINKS} {{ text: String }} const C{LINKS}: u8 = 1;");
    assert_one_error(&format!("{chain} {end} fn f(s: S0) -> [S0; 2] {{ [s; 2] }}"), "it holds `String`");
}

#[test]
fn the_one_missing_case_is_found_among_thousands_of_arms() {
    let arms = each(LINKS, |n, _| format!("{n} => 1, n if n == {n} => 2,"));
    let source = format!("fn f(n: u16) -> u8 {{ match n {{ {arms} {}.. => 0 }} }}", LINKS + 1);
    assert_one_error(&source, "does not cover `3000`");
}

#[test]
fn generics_may_be_instantiated_128_levels_deep() {
    let program = |levels| {
        let chain = each(levels, |n, next| format!("fn f{n}[T: Plain](x: T) {{ f{next}((x,)); }}"));
        format!("{chain} fn f{levels}[T: Plain](_x: T) {{}} fn main() {{ f0(1); }}")
    };
    assert_eq!(messages(&program(128)), "");
    assert_one_error(&program(200), "128 levels of generic instantiation");
}

#[test]
fn a_type_that_inference_doubles_again_and_again_is_refused() {
    let steps = each(60, |n, next| format!("let a{next} = pair(a{n}); let b{next} = pair(b{n});"));
    let pair = "fn pair[T: Plain](_x: T) -> Option[fn(T, T)] { None }";
    assert_one_error(&format!("{pair} fn f(a0: u8, b0: u8) {{ {steps} assert a60 == b60; }}"), "card §15");
}

/// An editor's check uses one thread.
#[test]
fn a_program_large_enough_for_several_threads_is_told_the_same() {
    let padding = "/* Threads are given out by the length of the source. */".repeat(20);
    let program = |odd: &str| {
        let functions = each(400, |n, _| {
            let odd = if n % 150 == 70 { odd } else { "" };
            format!("fn f{n}[T: Data + Send](x: T) !{{io}} {{ {padding} {odd} keep(Some(x)); }}")
        });
        let head = "use std::{context, log, mem}; fn keep[T: Data + Send](x: T) !{io} { context::set(x); }";
        format!("{head} {functions} fn last(mut n: u8) {{ mem::replace(&mut n, 1); }}")
    };
    for (odd, errors, text) in [
        ("let unused = 1;", 0, "unused import `log`"),
        ("let _x: Missing = 1;", 1, "cannot find the type"),
        ("let 1 +;", 3, "expected"),
        ("keep(x);", 3, "used after it was moved"),
        ("let _keep = keep[Sys];", 3, "cannot be kept in the context"),
    ] {
        let source = program(odd);
        let options = Options { for_editor: true, ..Options::default() };
        let alone = rendered(&front::check(&["main.kl"], &[("main.kl", source.as_str())], options));
        assert_eq!(messages(&source), alone);
        assert!(alone.matches("error[").count() == errors && alone.contains(text), "{alone}");
    }
}

#[test]
fn an_inner_item_hides_others_only_in_its_own_block() {
    let functions = each(LINKS, |n, _| format!("fn f{n}() -> u8 {{ const N: u8 = 1; {{ fn g() {{}} N }} }}"));
    assert_one_error(&format!("const N: bool = true; {functions} fn h() -> u8 {{ N }}"), "found `bool`");
}
