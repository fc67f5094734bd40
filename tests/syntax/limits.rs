//! The limits of card §15.

use crate::corpus::parse;

const NESTINGS: [(&str, &str, &str); 14] = [
    ("(", "1", ")"),
    ("[", "1", "]"),
    ("{ ", "1", " }"),
    ("f(", "1", ")"),
    ("xs[", "1", "]"),
    ("-", "1", ""),
    ("& ", "1", ""),
    ("return ", "1", ""),
    ("a = ", "1", ""),
    ("if c { ", "1", " }"),
    ("if ", "c", " { a } else { b }"),
    ("match x { _ => ", "1", " }"),
    ("S { a: ", "1", " }"),
    ("f\"{", "1", "}\""),
];

fn nest((open, core, close): (&str, &str, &str), depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

fn programs(depth: usize) -> impl Iterator<Item = String> {
    let exprs = NESTINGS.into_iter().map(move |nesting| format!("fn main() {{ {} }}", nest(nesting, depth)));
    let types = [("Box[", "u8", "]"), ("& ", "u8", ""), ("fn() -> ", "u8", ""), ("(", "u8", ",)")];
    let patterns = [("Some(", "x", ")"), ("& ", "x", ""), ("x @ ", "_", "")];
    exprs
        .chain(types.into_iter().map(move |nesting| format!("type T = {};", nest(nesting, depth))))
        .chain(
            patterns
                .into_iter()
                .map(move |nesting| format!("fn f() {{ let {} = 1; }}", nest(nesting, depth))),
        )
        .chain([
            nest(("fn f() { ", "", "}"), depth),
            format!("fn f() {{ {}; }}", nest(("defer ", "g", ""), depth)),
        ])
}

#[test]
fn nesting_up_to_the_limit_is_accepted() {
    for program in programs(256) {
        assert_eq!(parse(&program).messages(), "", "{}", &program[..40]);
    }
}

#[test]
fn deeper_nesting_gets_one_refusal() {
    for program in programs(260).chain(programs(5_000)) {
        let sections: Vec<u8> = parse(&program).errors.iter().map(|error| error.section).collect();
        assert_eq!(sections, [15], "{}", &program[..40]);
    }
}

#[test]
fn chains_are_not_nesting() {
    let links = [" + 1", " * 2 - 3", " && a == b", ".next()", "()", "[0]", "?", ".0 ", " as u64"];
    let chains = links.map(|link| format!("x{}", link.repeat(20_000)));
    for chain in chains.into_iter().chain([format!("{} {{}}", "if c {} else ".repeat(20_000))]) {
        assert_eq!(parse(format!("fn main() {{ {chain} }}")).messages(), "");
    }
}

#[test]
fn a_file_past_64_mib_is_refused() {
    let errors = parse(vec![b' '; (64 << 20) + 1]).errors;
    assert_eq!((errors.len(), errors[0].section), (1, 15));
}

#[test]
fn what_is_not_kola_at_all_gets_few_errors() {
    for junk in ["$ ", "} ", "fn ( ", "\"\\q\";", "'", "fn f() { a b; }\n", "fn f() {\n"] {
        let count = parse(junk.repeat(20_000)).errors.len();
        assert!((1..=50).contains(&count), "{junk}: {count}");
    }
    assert!(parse("fn f() { a b; }\n".repeat(60)).messages().contains("more errors than the 50 shown"));
}
