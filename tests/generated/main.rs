//! Runs random programs as unoptimised bytecode, as optimised bytecode and as native code, and
//! compares all that they print, traps included.
//!
//! `KOLA_PROGRAMS=FIRST..END` chooses other seeds, for a long run, and `KOLA` another binary.

mod expressions;
mod program;
mod types;

use std::ops::Range;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

const SEEDS: Range<u64> = 0..200;
const WAYS: [&[&str]; 4] =
    [&["--native", "off", "--no-opt"], &["--native", "off"], &["--native", "always"], &["--native", "auto"]];
/// Miscompiled code may loop for ever, and so may a program with lines cut out.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(PartialEq)]
struct Outcome {
    code: Option<i32>,
    printed: String,
}

fn run(source: &str, flags: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("main.kl"), source).unwrap();
    let output = std::fs::File::create(path("printed")).unwrap();
    let mut child = Command::new(std::env::var_os("KOLA").unwrap_or(env!("CARGO_BIN_EXE_kola").into()))
        .current_dir(&folder)
        .args(["run", "--sim", "--max-heap", "64M"])
        .args(flags)
        .arg("main.kl")
        .stdin(Stdio::null())
        .stdout(output.try_clone().unwrap())
        .stderr(output)
        .spawn()
        .unwrap();
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if started.elapsed() > PATIENCE {
            child.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    let printed = String::from_utf8_lossy(&std::fs::read(path("printed")).unwrap()).into();
    Outcome { code: child.wait().unwrap().code(), printed }
}

/// How the first of these ways to disagree with `expected` does so.
fn difference(
    source: &str,
    expected: &Outcome,
    ways: &[&'static [&'static str]],
) -> Option<(&'static [&'static str], String)> {
    ways.iter().find_map(|&way| {
        let found = run(source, way);
        let same = expected.printed.lines().zip(found.printed.lines()).take_while(|(a, b)| a == b).count();
        let show = |outcome: &Outcome| {
            let lines: Vec<_> = outcome.printed.lines().skip(same).take(4).collect();
            format!("exit {:?}, and from line {}: {lines:#?}", outcome.code, same + 1)
        };
        (found != *expected)
            .then(|| (way, format!("expected {}\n{way:?} gave {}", show(expected), show(&found))))
    })
}

/// Cuts out statements and items, each with the lines indented under it, while `fails` holds.
fn minimise(source: &str, fails: impl Fn(&str) -> bool) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines: Vec<&str> = source.lines().collect();
    loop {
        let before = lines.len();
        for first in (0..before).rev() {
            let inside = |line: &&&str| indent(line) > indent(lines[first]) || line.trim() == "} else {";
            let body = if lines[first].matches('{').count() > lines[first].matches('}').count() {
                1 + lines[first + 1..].iter().take_while(inside).count()
            } else {
                0
            };
            let rest = [&lines[..first], lines.get(first + 1 + body..).unwrap_or_default()].concat();
            if !lines[first].trim_start().starts_with('}') && fails(&rest.join("\n")) {
                lines = rest;
            }
        }
        if lines.len() == before {
            return lines.join("\n");
        }
    }
}

fn check(seed: u64) -> Result<(), String> {
    let source = program::generate(seed);
    let expected = run(&source, WAYS[0]);
    if expected.code != Some(0) {
        return Err(format!("seed {seed} ends with {:?}:\n{}\n{source}", expected.code, expected.printed));
    }
    let Some((way, _)) = difference(&source, &expected, &WAYS[1..]) else { return Ok(()) };
    let differs = |source: &str| {
        let expected = Some(run(source, WAYS[0])).filter(|expected| expected.code == Some(0))?;
        difference(source, &expected, &[way]).map(|(_, how)| how)
    };
    let small = minimise(&source, |source| differs(source).is_some());
    Err(format!("seed {seed} differs: {}\n{small}", differs(&small).unwrap_or_default()))
}

#[test]
fn every_tier_gives_the_same_output() {
    let seeds = Mutex::new(std::env::var("KOLA_PROGRAMS").map_or(SEEDS, |text| {
        let (first, end) = text.split_once("..").expect("KOLA_PROGRAMS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    }));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                if let Err(report) = std::iter::from_fn(next).try_for_each(check) {
                    *seeds.lock().unwrap() = 0..0;
                    panic!("{report}");
                }
            });
        }
    });
}
