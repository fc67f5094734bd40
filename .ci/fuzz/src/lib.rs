//! What each fuzz target holds to be true of any input. Programs run only in the simulated world.

#[path = "../../../tests/conformance/counting.rs"]
mod counting;
mod coverage;
pub mod mutate;
mod program;

use std::sync::LazyLock;
use std::time::Duration;

use kola::front::{Sources, render, syntax};
use kola::tools::compile::on_a_big_stack;
use kola::{Ending, Mode, Native, Program, Settings};

pub use program::program;

fn simulated(args: Vec<String>, max_time: Option<Duration>) -> Settings {
    Settings {
        mode: Mode::Simulated,
        args,
        capture: true,
        max_heap: Some(64 << 20),
        max_time,
        ..Settings::default()
    }
}

/// Formatting keeps the tree and the comments, and a second time changes nothing.
pub fn format(input: &[u8]) {
    let read = |bytes: &[u8]| {
        let mut sources = Sources::default();
        let file = sources.add("main.kl", bytes);
        let formatted = kola::tools::fmt::format(&sources, file).map_err(|errors| {
            errors.iter().map(|error| render::text(&sources, error, false)).collect::<String>()
        })?;
        let tree = syntax::parse(&sources, file, &mut Vec::new());
        let shown = format!("{:?}{:?}", tree.items, tree.inner_items);
        let without_places =
            shown.split("Span { file").map(|part| part.split_once('}').map_or(part, |(_, rest)| rest));
        let comments = tree.comments.iter().map(|&comment| sources.text(comment).replace('\r', ""));
        Ok::<_, String>((formatted, without_places.collect::<String>(), comments.collect::<Vec<_>>()))
    };
    on_a_big_stack(|| {
        if let Ok(once) = read(input) {
            assert_eq!(read(once.0.as_bytes()), Ok(once));
        }
    });
}

/// Runs a harness on the input, which it gets as its argument, a character for each byte.
fn feed(harness: &Program, input: &[u8]) -> String {
    coverage::watch_bytecode();
    let argument = input.iter().copied().map(char::from).collect();
    let outcome = harness.run(simulated(vec![argument], None));
    assert!(matches!(outcome.ending, Ending::Exit(0)), "{:?}\n{}", outcome.ending, outcome.output);
    outcome.output
}

/// `std::json` never traps, reads back what it writes, and agrees with serde_json on what a document holds.
pub fn json(input: &[u8]) {
    static HARNESS: LazyLock<Program> =
        LazyLock::new(|| Program::from_source(include_str!("json.kl"), Native::Off).unwrap());
    let written = feed(&HARNESS, input);
    let read = serde_json::from_slice::<serde_json::Value>;
    match read(input) {
        // serde_json gives such keys a meaning of its own.
        _ if written.contains("$serde_json::") => {}
        Ok(value) => assert!(read(written.as_bytes()).is_ok_and(|ours| is_same(&ours, &value)), "{written}"),
        // This reading has no limit on depth or on the size of numbers.
        Err(_) if serde_json::from_slice::<&serde_json::value::RawValue>(input).is_ok() => {}
        Err(_) => assert!(written.is_empty() || input.starts_with("\u{feff}".as_bytes()), "{written}"),
    }
}

/// As `==`, but `1.0` is `1`.
fn is_same(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (a, b) {
        (Number(a), Number(b)) => a.as_f64() == b.as_f64(),
        (Array(a), Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Object(a), Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
        }
        _ => a == b,
    }
}

/// Whatever a client sends, no connection traps and the server goes on serving.
pub fn http(input: &[u8]) {
    static HARNESS: LazyLock<Program> =
        LazyLock::new(|| Program::from_source(include_str!("http.kl"), Native::Off).unwrap());
    let log = feed(&HARNESS, input);
    assert!(!log.contains("[error]"), "{log}");
}
