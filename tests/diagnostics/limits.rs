//! The refusals of §15, and of files that cannot be read. Their sources are too long to show.

use std::io;

use kola::front::{self, Checked, Loader, Options, SourceText};

fn summary(checked: &Checked) -> String {
    let [error] = &checked.diagnostics[..] else { panic!("{:#?}", checked.diagnostics) };
    let more: String = error.notes.iter().chain(&error.helps).map(|line| format!("  {line}\n")).collect();
    format!("§{}: {}\n{more}", error.section, error.message)
}

fn each(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[test]
fn each_limit_gets_one_refusal() {
    let nest_defer = |inner, _| format!("loop {{ defer {{ {inner} }} if stop {{ break; }} }}");
    // Each arm is a clause over three of the columns, so that deciding the match is solving a formula.
    let clause = |n: usize| {
        let cell = |column| match [n * 7 % 60, n * n % 59, n * n * n % 53].iter().position(|&at| at == column)
        {
            Some(which) => format!("{},", (n / 3) >> which & 1 == 0),
            None => "_,".into(),
        };
        format!("({}) => {{}}\n", each(60, cell))
    };
    let sources = [
        " ".repeat((64 << 20) + 1),
        format!("const X: u8 = {}1{};", "(".repeat(300), ")".repeat(300)),
        format!("fn f[{}]() {{}}", each(17, |n| format!("effect e{n},"))),
        format!("fn f(stop: bool) {{ {} }}", (0..40).fold(String::new(), nest_defer)),
        format!("fn f(x: &u8) {{ {} let _ = x; }}", "let x = (x, x);".repeat(15)),
        format!(
            "fn f(x: ({})) {{ let ({}) = x; }}",
            "Result[u8, u8],".repeat(14),
            each(14, |n| format!("Ok(_x{n}) | Err(_x{n}),"))
        ),
        format!("fn f(x: ({})) {{ match x {{ {} }} }}", "bool,".repeat(60), each(250, clause)),
    ];
    let check =
        |source: String| front::check(&["main.kl"], &[("main.kl", source.as_str())], Options::default());
    let summaries = sources.map(|source| summary(&check(source)));
    insta::assert_snapshot!("limits", summaries.concat());
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    struct Locked;

    impl Loader for Locked {
        fn load(&self, key: &str) -> io::Result<SourceText> {
            match key {
                "locked.kl" => Err(io::ErrorKind::PermissionDenied.into()),
                _ => [("main.kl", "use locked;")].load(key),
            }
        }
    }
    let summaries = ["main.kl", "locked.kl", "absent.kl"]
        .map(|root| summary(&front::check(&[root], &Locked, Options::default())));
    insta::assert_snapshot!("unreadable", summaries.concat());
}
