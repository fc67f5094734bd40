//! Each syntax error, with its source. One mistake gets one error.

use kola::front::diagnostic::render;
use kola::front::{Diagnostic, Sources, Span};

use crate::corpus::parse;

/// Checks each source's one message against the snapshot of this name.
fn each_gets_one_error(name: &str, sources: impl IntoIterator<Item = impl AsRef<str>>) {
    let mut report = String::new();
    let mut miscounted = String::new();
    for source in sources {
        let parsed = parse(source.as_ref());
        let entry = format!("{}\n\n{}\n{}\n", source.as_ref(), parsed.messages(), "-".repeat(40));
        *if parsed.errors.len() == 1 { &mut report } else { &mut miscounted } += &entry;
    }
    assert!(miscounted.is_empty(), "{miscounted}");
    insta::assert_snapshot!(name, report);
}

fn in_main(statement: &str) -> String {
    format!("fn main() {{\n    {}\n    done();\n}}", statement.replace('\n', "\n    "))
}

#[test]
fn habits_from_rust() {
    let items = [
        "fn first<T: Data>(xs: &[T]) -> Option<&T> {}",
        "fn longer[a](x: &'a str, y: &'a str) -> &'a str {}",
        "struct Table { rows: Vec<Vec<u8>>, names: Map<String, u64> }",
        "#[derive(Debug, Clone)]\nstruct Point { x: i64 }",
        "#[test]\nfn adds() {}",
        "async fn serve() {}",
        "pub(crate) fn helper() {}",
        "trait Shape {\n    fn area(&self) -> f64;\n}",
        "impl Shape for Circle {\n    fn area(&self) -> f64 { 1.0 }\n}",
        "fn apply(f: impl Fn(u64) -> u64) {}",
        "fn draw(shape: &dyn Shape) {}",
        "fn keep[T](value: T) where T: Data {}",
        "static mut COUNT: u64 = 0;",
        "mod store;",
        "use std::net::*;",
        "struct Meters(f64);",
        "enum Code { Ok = 200, Missing = 404 }",
    ];
    let statements = [
        "let v: Vec<u8>= Vec::new();",
        "let v = Vec::<u8>::new();",
        "let v = Vec<u8>::new();",
        "let n = text.parse::<u64>();",
        "let double = |x| x * 2;",
        "sys.spawn(move || {\n    work();\n});",
        "println!(\"{} items\", n);",
        "let v = vec![1, 2, 3];",
        "assert_eq!(a, b);",
        "assert!(n > 0, \"positive\");",
        "assert(n > 0, \"positive\");",
        "let line = read().await;",
        "unsafe { work(); }",
    ];
    each_gets_one_error("rust", items.map(String::from).into_iter().chain(statements.map(in_main)));
}

#[test]
fn habits_from_go() {
    let items = [
        "package main",
        "import (\n    \"fmt\"\n)",
        "func add(a int, b int) int {\n    return a + b\n}",
        "type Point struct {\n    x int\n}",
        "fn add(a i64, b i64) {}",
        "fn add(a: i64) i64 {}",
        "fn sum(xs: []i64) {}",
        "fn count(m: map[string]int) {}",
        "fn bump(p: *Point) {}",
    ];
    let statements = [
        "go worker(1, tx);",
        "total := 0;",
        "value, err := parse(text)",
        "var total = 0;",
        "total++;",
        "tx <- 1;",
        "let n = <-rx;",
        "for i := 0; i < n; i++ {\n    work(i);\n}",
        "for i, x := range xs {\n    work(i);\n}",
        "for {\n    work();\n}",
        "switch n {\ncase 1:\n    work();\n}",
        "select {\n}",
        "let head = xs[:2];",
        "let raw = `text`;",
    ];
    each_gets_one_error("go", items.map(String::from).into_iter().chain(statements.map(in_main)));
}

#[test]
fn literals() {
    let statements = [
        r#"let s = "never ends;"#,
        "let s = \"never ends;\nlet t = \"whole\";",
        "let s = f\"{n} never ends;\nlet t = \"whole\";",
        r#"let s = "a\qb";"#,
        r#"let s = "\xff";"#,
        r#"let s = "\u{d800}";"#,
        r#"let s = b"é";"#,
        "let s = 'text';",
        "let s = “text”;",
        r#"let s = f"{n";"#,
        r#"let s = f"a } b";"#,
        r#"let s = f"{max(a, b} {c}";"#,
        r#"let s = f"{} items";"#,
        r#"let s = f"{n:%d}";"#,
        r#"let s = f"{n + }";"#,
        r#"let s = f"{m.get(\"key\")}";"#,
        "let n = 18446744073709551616;",
        "let n = 12u128;",
        "let n = 0b102;",
        "let n = 1e;",
        "let n\u{a0}= 1;",
        "/* never ends",
        "let s = r#\"never ends\";",
    ];
    each_gets_one_error("literals", statements.map(in_main));
}

#[test]
fn slips() {
    let items = [
        "fn first() {\n    if ready {\n        work();\n    done();\n}\n\nfn second() {}",
        "fn first() {\n    work();\n\nfn second() {}",
        "impl Point {\n    fn first() {\n        work();\n\n    fn second() {}\n}",
        "fn first() {\n    work();\n    }\n    done();\n}\n\nfn second() {}",
        "fn first()\n    work();\n    done();\n}\n\nfn second() {}",
        "struct Point {\n    x: i64\n    y: i64,\n}",
        "struct Point { x: i64; y: i64 }",
        "struct Point { x: i64 };",
        "struct point { x: i64 }",
        "fn send(type: u8) {}",
        "fn run() !{io} -> u8 {}",
        "fn run() {io, block} {}",
        "const LIMIT = 4;",
        "test adds() !{io} {}",
        "impl Point {\n    struct Inner {}\n}",
        "work();",
    ];
    let statements = [
        "let x = 1",
        "let x = ;",
        "let x = add(1, 2;",
        "let x = add(1, 2));",
        "let x = add(1 2);",
        "let x = point.;",
        "let (a, b), c = pair;",
        "if ready\n    work();\n}",
        "if x = 1 {\n    work();\n}",
        "assert x = 1;",
        "if a < b < c {}",
        "if p == Point { x: 1, y: 2 } {}",
        "if a and b {}",
        "if let Some(x) = a || b {}",
        "match n {\n    1 => one()\n    _ => other(),\n}",
        "match n {\n    1 -> one(),\n    _ -> other(),\n}",
        "match n {\n    1 => one();\n    _ => other(),\n}",
        "let [a, .., b, ..] = xs;",
        "let p = Point { x = 1, y = 2 };",
        "nursery n {\n    work();\n}",
        "region R {}",
    ];
    each_gets_one_error("slips", items.map(String::from).into_iter().chain(statements.map(in_main)));
}

#[test]
fn rarer_mistakes() {
    let items = [
        "class Point {}",
        "macro_rules! twice {}",
        "const fn limit() -> u64 { 1 }",
        "# a comment",
        "fn apply(f: Fn(u8)) {}",
        "fn feed(jobs: chan u64) {}",
        "fn sum(xs: [4]u64) {}",
        "fn apply(f: fn(x: u8)) {}",
        "fn greet() !io {}",
        "fn make() !{alloc()} {}",
        "pub impl Point {}",
        "fn () {}",
        "test () {}",
        "test fails() traps {}",
        "test fails() traps b\"x\" {}",
        "fn norm(scale: f64, self) {}",
        "fn norm(self: Point) {}",
        "fn first[1]() {}",
        "fn first[T: 1]() {}",
        "struct {}",
        "struct Point { 1: u8 }",
        "enum Shape { 1 }",
        "const 1: u8 = 1;",
        "use 1;",
        "use std::1;",
        "use std::log as 1;",
        "type Id =",
    ];
    let statements = [
        "let c = '\\n;",
        "let x = # 1;",
        "let s = f\"{name\";",
        "let s = f\"{}\";",
        "let s = f\"a } b\";",
        "let s = f\"\\{\";",
        "let s = \"\\xz\";",
        "let x = ~mask;",
        "let x = a − b;",
        "let x = a € b;",
        "let x = 1.5f16;",
        "let x = .5;",
        "let x = t.0x1;",
        "let x = 1 \"one\";",
        "'outer: work();",
        "outer: for x in xs {}",
        "match n { 1 => a b }",
        "let v = xs[1 + 2]::new();",
        "let v = parse::[u8](text);",
        "let p = Point { ..base, x: 1 };",
        "let p = Point { 1 };",
        "eprintln!(\"x\");",
        "let s = format!(\"x\");",
        "write!(out, \"x\");",
        "assert_ne!(a, b);",
        "let yes = matches!(a, None);",
        "include!(\"x\");",
        "elif ready {}",
        "for i < 10 {}",
        "n--;",
        "if a === b {}",
        "if n := 1 {}",
        "let n := 1;",
        "if a or b {}",
        "if not ready {}",
        "nursery { work(); }",
        "if a { 1 } else { 2 } + 3;",
        "match n { 1..= => {} }",
        "let mut (a, b) = pair;",
        "let Point { .., x } = p;",
        "let Point { x @ 1 } = p;",
        "defer let x = 1;",
    ];
    each_gets_one_error("rarer", items.map(String::from).into_iter().chain(statements.map(in_main)));
}

#[test]
fn independent_mistakes_get_an_error_each() {
    let source = "struct A { x: }\nfn f() {\n    let a = (1 + ;\n    let b = 2\n    g(a b);\n}\nfn h( {}\nfn whole() {}\n";
    let parsed = parse(source);
    let lines =
        parsed.errors.iter().map(|error| parsed.sources[parsed.file].line_column(error.span.start).line);
    assert_eq!(lines.collect::<Vec<_>>(), [1, 3, 4, 5, 7]);
    let names = parsed.tree.items.iter().filter_map(|item| Some(item.name()?.name.as_str()));
    assert_eq!(names.collect::<Vec<_>>(), ["A", "f", "h", "whole"]);
}

#[test]
fn other_encodings_are_named() {
    let report = [&b"fn main() {}\n// caf\xe9\n"[..], b"\xff\xfef\0n\0", b"// Old.\rfn main() {}\r"]
        .map(|bytes| parse(bytes).messages());
    insta::assert_snapshot!("encodings", report.concat());
}

#[test]
fn carets_line_up_under_tabs_and_other_scripts() {
    let report = parse("fn main() {\r\n\tlet имя = \"日本語\" 語;\r\n}\r\n").messages();
    let expected = "error[card §1]: expected `;`, found `語`\n --> main.kl:2:18\n  |\n\
                    2 |     let имя = \"日本語\" 語;\n  |                        ^^\n";
    assert_eq!(report, expected);
}

#[test]
fn a_diagnostic_shows_all_its_places_as_text_and_as_json() {
    let mut sources = Sources::default();
    let (main, other) =
        (sources.add("main.kl", "let é = a;\n\n\n\n\nuse(a);\n"), sources.add("other.kl", "fn use"));
    let warning = Diagnostic::warning(2, Span::new(main, 20, 21), "`a` is used after a move")
        .here("used here")
        .label(Span::new(main, 9, 10), "moved here")
        .label(Span::new(other, 3, 6), "declared here")
        .note("a note")
        .help("clone it")
        .fix("Clone", Span::new(main, 10, 10), ".clone()");
    let json = render::json(&sources, &warning);
    assert!(!json.contains(['\n', '\x1b']));
    assert!(render::text(&sources, &warning, true).contains('\x1b'));
    insta::assert_snapshot!("places", format!("{}\n\n{json}", render::text(&sources, &warning, false)));
}
