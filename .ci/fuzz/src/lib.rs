//! What each fuzz target holds to be true of any input. Programs run only in the simulated world.

use std::sync::LazyLock;
use std::time::Duration;

use kola::front::{Sources, render, syntax};
use kola::tools::compile::on_a_big_stack;
use kola::{Ending, Mode, Native, Outcome, Program, Settings};

fn simulate(program: &Program, args: Vec<String>, max_time: Duration) -> Outcome {
    program.run(Settings {
        mode: Mode::Simulated,
        args,
        capture: true,
        max_heap: Some(64 << 20),
        max_switches: Some(1_000_000),
        max_time: Some(max_time),
        ..Settings::default()
    })
}

/// Any text gets diagnostics or compiles, and what compiles behaves alike in both tiers.
pub fn program(input: &[u8]) {
    let Ok(source) = str::from_utf8(input) else { return };
    let run = |native| {
        // Rendering the errors is part of what is tested.
        let program = Program::from_source(source, native).map_err(|error| error.to_string()).ok()?;
        let outcome = simulate(&program, Vec::new(), Duration::from_millis(200));
        let ending = match outcome.ending {
            Ending::Exit(code) => code.to_string(),
            // Where the stack or the heap runs out may differ between the tiers.
            Ending::Trap { message, .. } if !message.contains("stack") && !message.contains("memory") => {
                message
            }
            _ => return None,
        };
        Some((ending, outcome.output))
    };
    if let Some(interpreted) = run(Native::Off)
        && let Some(native) = run(Native::Always)
    {
        assert_eq!(interpreted, native);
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
    let argument = input.iter().copied().map(char::from).collect();
    let outcome = simulate(harness, vec![argument], Duration::from_secs(20));
    assert!(matches!(outcome.ending, Ending::Exit(0)), "{:?}\n{}", outcome.ending, outcome.output);
    outcome.output
}

/// `std::json` never traps, reads back what it writes, and accepts what serde_json does.
pub fn json(input: &[u8]) {
    static HARNESS: LazyLock<Program> =
        LazyLock::new(|| Program::from_source(include_str!("json.kl"), Native::Off).unwrap());
    let verdict = feed(&HARNESS, input);
    if serde_json::from_slice::<serde_json::Value>(input).is_ok() {
        assert_eq!(verdict, "accepted\n");
    }
}

/// Whatever a client sends, no connection traps and the server goes on serving.
pub fn http(input: &[u8]) {
    static HARNESS: LazyLock<Program> =
        LazyLock::new(|| Program::from_source(include_str!("http.kl"), Native::Off).unwrap());
    let log = feed(&HARNESS, input);
    assert!(!log.contains("[error]"), "{log}");
}

#[test]
fn each_target_takes_good_and_bad_input() {
    let samples: [&[u8]; 8] = [
        b"",
        b"\xff\0",
        b"fn main(sys: Sys) !{io} { sys.out.println(\"hi\"); /* c */ }",
        b"fn main() { loop {} }",
        "{\"a\": [1, -2.5e3, null, \"é\\n\"]}".as_bytes(),
        b"[1,",
        b"POST /a?b=%20 HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nshort",
    ];
    for target in [program, format, json, http] {
        samples.into_iter().for_each(target);
    }
}
