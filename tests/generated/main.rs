//! Runs random programs as unoptimised bytecode, as optimised bytecode and as native code, and
//! compares all that they print, traps included.
//!
//! `KOLA_PROGRAMS=FIRST..END` chooses other seeds, for a long run, and `KOLA` another binary.

mod expressions;
mod loops;
mod program;
mod types;

use std::ffi::OsString;
use std::ops::Range;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// As many as an unoptimised build of kola gets through in about a minute.
const SEEDS: Range<u64> = 0..300;
/// How many programs run as the modules of one, so that they share the cost of compiling std.
const BATCH: usize = 25;

type Way = &'static [&'static str];
const PLAINEST: Way = &["--native", "off", "--no-opt"];
const OTHER_WAYS: [Way; 3] = [&["--native", "always"], &["--native", "off"], &["--native", "auto"]];

/// Miscompiled code may loop for ever, and so may a program with lines cut out.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(PartialEq)]
struct Outcome {
    code: Option<i32>,
    printed: String,
}

fn run(programs: &[String], flags: Way) -> Outcome {
    run_with(Command::new(kola()), programs, flags)
}

fn kola() -> OsString {
    std::env::var_os("KOLA").unwrap_or(env!("CARGO_BIN_EXE_kola").into())
}

fn run_with(mut kola: Command, programs: &[String], flags: Way) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let (mut imports, mut calls) = (String::new(), String::new());
    for (index, source) in programs.iter().enumerate() {
        std::fs::write(path(&format!("p{index}.kl")), source).unwrap();
        imports += &format!("use p{index};\n");
        calls += &format!("p{index}::main(sys);\n");
    }
    let main = format!("{imports}fn main(sys: Sys) {} {{\n{calls}}}", program::EFFECTS);
    std::fs::write(path("main.kl"), main).unwrap();
    let output = std::fs::File::create(path("printed")).unwrap();
    let mut child = kola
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

/// How running the programs this way departs from `expected`, if it does.
fn difference(programs: &[String], expected: &Outcome, way: Way) -> Option<String> {
    let found = run(programs, way);
    let same = expected.printed.lines().zip(found.printed.lines()).take_while(|(a, b)| a == b).count();
    let show = |outcome: &Outcome| {
        let lines: Vec<_> = outcome.printed.lines().skip(same).take(4).collect();
        format!("exit {:?}, and from line {}: {lines:#?}", outcome.code, same + 1)
    };
    (found != *expected).then(|| format!("expected {}\n{way:?} gave {}", show(expected), show(&found)))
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

fn check(seeds: &[u64], ways: &[Way]) -> Result<(), String> {
    let programs: Vec<String> = seeds.iter().copied().map(program::generate).collect();
    let expected = run(&programs, PLAINEST);
    let failure = match expected.code {
        Some(0) => ways.iter().find_map(|&way| Some((Some(way), difference(&programs, &expected, way)?))),
        code => Some((None, format!("exit {code:?}:\n{}", expected.printed))),
    };
    let Some((way, how)) = failure else { return Ok(()) };
    let ([source], Some(way)) = (&programs[..], way) else {
        if seeds.len() > 1 {
            seeds.chunks(1).try_for_each(|seed| check(seed, ways))?;
        }
        return Err(format!("seeds {seeds:?} fail: {how}"));
    };
    let differs = |source: &str| {
        let alone = [source.to_string()];
        difference(&alone, &Some(run(&alone, PLAINEST)).filter(|expected| expected.code == Some(0))?, way)
    };
    let small = minimise(source, |source| differs(source).is_some());
    Err(format!("seed {} differs: {}\n{small}", seeds[0], differs(&small).unwrap_or(how)))
}

#[test]
fn every_tier_gives_the_same_output() {
    let chosen = std::env::var("KOLA_PROGRAMS").ok().map(|text| {
        let (first, end) = text.split_once("..").expect("KOLA_PROGRAMS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let is_long = chosen.is_some();
    let seeds = Mutex::new(chosen.unwrap_or(SEEDS));
    let next = || {
        Some(seeds.lock().unwrap().by_ref().take(BATCH).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                // `auto` passes between the two tiers at moments that differ from run to run, so
                // only a long run tries it, now and then.
                let ways =
                    |first: u64| &OTHER_WAYS[..if is_long && first % 200 < BATCH as u64 { 3 } else { 2 }];
                if let Err(report) =
                    std::iter::from_fn(next).try_for_each(|batch| check(&batch, ways(batch[0])))
                {
                    *seeds.lock().unwrap() = 0..0;
                    panic!("{report}");
                }
            });
        }
    });
}

/// As under systemd's `MemoryDenyWriteExecute`.
#[test]
#[cfg(target_os = "linux")]
fn programs_run_where_executable_memory_is_refused() {
    use std::os::unix::process::CommandExt;

    let flags = libc::c_ulong::from(libc::PR_MDWE_REFUSE_EXEC_GAIN);
    // SAFETY: neither option takes an address.
    let prctl =
        |option, flags: libc::c_ulong| unsafe { libc::prctl(option, flags, 0usize, 0usize, 0usize) >= 0 };
    if !prctl(libc::PR_GET_MDWE, 0) {
        return eprintln!("skipped: only Linux 6.3 and later can refuse it so");
    }
    let refuse =
        move || prctl(libc::PR_SET_MDWE, flags).then_some(()).ok_or_else(std::io::Error::last_os_error);
    let mut hardened = Command::new(kola());
    // SAFETY: it makes one system call, and does not allocate.
    unsafe { hardened.pre_exec(refuse) };
    let programs: Vec<_> = (0..3).map(program::generate).collect();
    let (found, expected) =
        (run_with(hardened, &programs, &["--native", "always"]), run(&programs, PLAINEST));
    assert_eq!((found.code, found.printed), (Some(0), expected.printed));
}
