//! How correct programs are read.

use kola::front::syntax;
use kola::front::syntax::ast::*;

use crate::corpus::{files, parse};

#[test]
fn std_examples_and_benchmarks_parse() {
    for (path, text) in files(&["std", "examples", "benches"]) {
        assert_eq!(parse(text).messages(), "", "{}", path.display());
    }
}

fn expr(source: &str) -> (String, Expr) {
    let text = format!("const X: T = {source};");
    let mut parsed = parse(&text);
    assert_eq!(parsed.messages(), "", "{source}");
    let ItemKind::Const(constant) = parsed.tree.items.remove(0).kind else { unreachable!() };
    (text, constant.value)
}

/// The expression with parentheses around each operation, `‹›` around type arguments, and the name of
/// each scope in capitals.
fn shape(source: &str) -> String {
    fn show(text: &str, expr: &Expr) -> String {
        let of = |expr| show(text, expr);
        let brackets = |brackets: &Brackets| match brackets {
            Brackets::Index(index) => format!("[{}]", show(text, index)),
            Brackets::Types(types) => {
                format!("‹{}›", types.iter().map(|ty| &text[ty.span.range()]).collect::<Vec<_>>().join("|"))
            }
        };
        match &expr.kind {
            ExprKind::Binary(first, rest) => rest
                .iter()
                .fold(of(first), |left, next| format!("({left} {} {})", next.op.text(), of(&next.right))),
            ExprKind::Unary(op, operand) => format!("{op:?}({})", of(operand)),
            ExprKind::Chain(base, links) => links.iter().fold(of(base), |left, link| match &link.kind {
                LinkKind::Brackets(inside) => left + &brackets(inside),
                LinkKind::Method { name, brackets: Some(inside), .. } => {
                    format!("{left}.{}{}()", name.name, brackets(inside))
                }
                LinkKind::Cast { .. } => format!("({left} {})", &text[link.span.range()]),
                _ => left + &text[link.span.range()],
            }),
            ExprKind::Range { start: Some(start), end: Some(end), .. } => {
                format!("({}..{})", of(start), of(end))
            }
            ExprKind::If { branches, .. } => format!("IF {}", of(&branches[0].condition)),
            ExprKind::Within { millis, .. } => format!("WITHIN {}", of(millis)),
            ExprKind::Shield(_) => "SHIELD".into(),
            ExprKind::Struct(_) => "STRUCT".into(),
            ExprKind::Alloc { value, .. } => format!("ALLOC {}", of(value)),
            _ => text[expr.span.range()].into(),
        }
    }
    let (text, expr) = expr(source);
    show(&text, &expr)
}

#[test]
fn precedence_is_rusts() {
    assert_eq!(shape("a + b * c - d"), "((a + (b * c)) - d)");
    assert_eq!(shape("a * b +% c << 2 & m ^ n | o"), "((((((a * b) +% c) << 2) & m) ^ n) | o)");
    assert_eq!(shape("a || b && c == d | e"), "(a || (b && (c == (d | e))))");
    assert_eq!(shape("-a.b as% u8 as u64 * 2"), "(((Neg(a.b) as% u8) as u64) * 2)");
    assert_eq!(shape("x as u64 < y"), "((x as u64) < y)");
    assert_eq!(shape("a + 1..b * 2"), "((a + 1)..(b * 2))");
    assert_eq!(shape("!*p?"), "Not(Deref(p?))");
    assert_eq!(shape("if a && b || c { }"), "IF ((a && b) || c)");
    assert_eq!(shape("if MIN<x && y>z { }"), "IF ((MIN < x) && (y > z))");
    assert_eq!(shape("a <-1"), "(a < Neg(1))");
    assert_eq!(shape("a--b"), "(a - Neg(b))");
}

#[test]
fn brackets_are_an_index_unless_only_types_fit() {
    assert_eq!(shape("xs[i + 1]"), "xs[(i + 1)]");
    assert_eq!(shape("xs[f(&a[i], b)]"), "xs[f(&a[i], b)]");
    assert_eq!(shape("xs[a & b[i]]"), "xs[(a & b[i])]");
    assert_eq!(shape("convert[u8, u64](x)"), "convert‹u8|u64›(x)");
    assert_eq!(shape("make[Map[K, V]]()"), "make[Map‹K|V›]()");
    assert_eq!(shape("make[&r [T]]()"), "make‹&r [T]›()");
    assert_eq!(shape("make[[u8; N + 1], T]"), "make‹[u8; N + 1]|T›");
    assert_eq!(shape("sys.chan[fn(A) -> B !{io}](1)"), "sys.chan‹fn(A) -> B !{io}›()");
    assert_eq!(shape("sys.chan[(A, &static str)](1)"), "sys.chan‹(A, &static str)›()");
    assert_eq!(shape("Stack[u64] { items }"), "STRUCT");
    for ty in
        ["u8", "()", "(A, B)", "&mut [u8]", "[u8; 4]", "Vec[Option[T]]", "net::Addr", "Result[(), E]", "!"]
    {
        let ExprKind::Chain(_, links) = expr(&format!("make[{ty}]")).1.kind else { panic!("{ty}") };
        let LinkKind::Brackets(brackets) = &links[0].kind else { panic!("{ty}") };
        assert_eq!(brackets.types().map(|types| types.len()), Some(1), "{ty}");
    }
}

#[test]
fn contextual_keywords_are_also_names() {
    assert_eq!(shape("within ms * 2 { }"), "WITHIN (ms * 2)");
    assert_eq!(shape("within (a + b) { }"), "WITHIN (a + b)");
    assert_eq!(shape("within *ms { }"), "WITHIN Deref(ms)");
    assert_eq!(shape("within * 2 + within(a, b)"), "((within * 2) + within(a, b))");
    assert_eq!(shape("if within(a) { }"), "IF within(a)");
    assert_eq!(shape("if shield { }"), "IF shield");
    assert_eq!(shape("if shield { a } { }"), "IF SHIELD");
    assert_eq!(shape("alloc in r Node { value }"), "ALLOC STRUCT");
    let names = "fn test(region: u8, nursery: u8, effect: u8) { let resource = region; \
                 for alloc in nursery { traps(alloc, resource, go, select); } }";
    assert_eq!(parse(names).messages(), "");
    assert!(matches!(expr("r#type").1.kind, ExprKind::Path(path) if path.segments[0].name.name == "type"));
}

#[test]
fn literals_have_rusts_values() {
    let value = |source| match expr(source).1.kind {
        ExprKind::Literal(value) => value,
        other => panic!("{other:?}"),
    };
    assert_eq!(value("0xff_u8"), Literal::Int(255, Some(IntTy::U8)));
    assert_eq!(value("0x1f32"), Literal::Int(0x1f32, None));
    assert_eq!(value("18_446_744_073_709_551_615"), Literal::Int(u64::MAX, None));
    assert_eq!(value("1_0.5e-3f32"), Literal::Float("10.5e-3".into(), Some(FloatTy::F32)));
    assert_eq!(value("2."), Literal::Float("2.".into(), None));
    assert_eq!(value(r"'\''"), Literal::Char('\''));
    assert_eq!(value("'\"'"), Literal::Char('"'));
    assert_eq!(value(r"b'\xff'"), Literal::Byte(255));
    assert_eq!(value(r#"b"a\xff""#), Literal::Bytes(vec![b'a', 255]));
    assert_eq!(value(r###"r##"a"#\n"##"###), Literal::Text("a\"#\\n".into()));
    assert_eq!(value("\"a\r\nb\\\r\n   c\\u{44f}\""), Literal::Text("a\nbcя".into()));
    assert_eq!(shape("t.0.1 + 1.max(2)"), "(t.0.1 + 1.max(2))");
}

#[test]
fn holes_take_any_expression_and_rusts_formats() {
    let (text, value) =
        expr(r#"f"{{\u{41}}} {m.get("}:")} {f"{a::B}":*^+#08.3x?} {x:w$.p$} {P { a: 1 }.a::<5}""#);
    let ExprKind::Format(parts) = value.kind else { panic!() };
    let source = |expr: &Option<Expr>| expr.as_ref().map_or("", |expr| &text[expr.span.range()]);
    let shown = parts.iter().map(|part| match part {
        FormatPart::Text(text) => text.clone(),
        FormatPart::Hole(hole) => {
            let (value, width, precision) =
                (&text[hole.value.span.range()], source(&hole.width), source(&hole.precision));
            format!("<{value}|{}|{width}|{precision}|{:x}>", hole.fill, hole.flags)
        }
    });
    let expected = r#"{A} <m.get("}:")| |||0> <f"{a::B}"|*|8|3|783e> <x| |w|p|0> <P { a: 1 }.a|:|5||1>"#;
    assert_eq!(shown.collect::<String>(), expected);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let parsed =
        parse("\u{feff}#!/usr/bin/env kola\r\n/// Счёт.\r\n/// /* */\r\nfn счёт() {\r\n\t/* a /* b */ */ }");
    assert_eq!(parsed.messages(), "");
    assert_eq!(parsed.tree.comments.len(), 4);
    assert_eq!(kola::front::syntax::doc_text(&parsed.sources, parsed.tree.items[0].docs), "Счёт.\n/* */");
}

#[test]
fn an_outline_and_its_bodies_make_the_whole_tree() {
    fn fill(items: &mut [Item], sources: &kola::front::Sources) {
        for item in items {
            match &mut item.kind {
                ItemKind::Impl(block) => fill(&mut block.items, sources),
                ItemKind::Fn(function) => {
                    if let (Some(body), true) = (&mut function.body, std::mem::take(&mut function.is_outline))
                    {
                        (*body, function.damaged) = syntax::parse_body(sources, body.span, &mut Vec::new());
                    }
                }
                ItemKind::Unread(_) => {
                    item.kind =
                        ItemKind::Fn(syntax::parse_function(&sources[item.span.file].text, item.span));
                }
                _ => {}
            }
        }
    }
    let hidden_braces = r##"fn a() -> ! { '}'; '"'; b'{'; 'l: loop {} r#"\"}"#; f"{m("}")}}}" /* } */ // }
                            } extern fn b() !{io}; struct S { f: fn() } fn c(x: [u8; 2]) -> ! !{io} { a / b }
                            fn d() { r#fn } fn e() { f"{{ const/**/C: u8 = 1; C }}" ; f"{ { use m; } }" }"##;
    for text in files(&["std"]).into_iter().map(|(_, text)| text).chain([hidden_braces.into()]) {
        let whole = parse(text);
        assert_eq!(whole.messages(), "");
        for parse in [syntax::parse_outline, syntax::parse_names] {
            let mut outline = parse(&whole.sources, whole.file, &mut Vec::new());
            assert_eq!(outline.inner_items.len(), whole.tree.inner_items.len());
            fill(&mut outline.items, &whole.sources);
            assert!(format!("{:?}", outline.items) == format!("{:?}", whole.tree.items));
        }
    }
}
