//! `kola run`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::FalseyValueParser;

use super::error::Error;
use super::project::{self, Unit};
use super::trace::Trace;
use super::{compile, profile, units, warn};
use crate::bytecode::Program;
use crate::bytecode::lower::Wanted;
use crate::vm::run::{self, Ending, Mode, Settings};
use crate::vm::{Executable, Native};
use crate::world::Decisions;

/// Runs a program
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kola run --parallel server.kl -- --port 8080")]
pub struct Args {
    /// Run on a work-stealing pool, and not one thread at a time
    #[arg(long, conflicts_with_all = ["seed", "sim"])]
    parallel: bool,
    /// Decides the order of threads, and all that a simulation draws
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "workers")]
    seed: u64,
    /// Simulate the clock, randomness, network and files
    #[arg(long, conflicts_with = "workers")]
    sim: bool,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    compiler: compile::Flags,
    /// The file, or a folder with a main.kl [default: the project]
    file: Option<PathBuf>,
    /// Arguments that look like no flag need no `--`.
    #[arg(hide = true)]
    words: Vec<String>,
    /// The program's arguments
    #[arg(last = true)]
    args: Vec<String>,
}

// A built executable reads these from `KOLA_*` variables.
#[derive(clap::Args)]
pub struct Tuning {
    /// The size of the pool; implies --parallel [default: the available cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    workers: Option<u16>,
    /// Trap rather than allocate more than this, such as 64M
    #[arg(long, value_name = "SIZE", value_parser = units::bytes)]
    max_heap: Option<u64>,
    /// When to compile functions to machine code
    #[arg(long, value_enum, value_name = "WHEN", default_value_t)]
    native: Native,
    /// How long the program has to end after SIGINT or SIGTERM
    #[arg(long, value_name = "SECONDS", value_parser = units::duration, default_value = "10")]
    grace: Duration,
    /// At exit, print counts of threads, switches, steals and parks, peak memory, and time in each tier
    #[arg(long, value_parser = FalseyValueParser::new())]
    stats: bool,
    /// At exit, print where the time went, by function
    #[arg(long, value_parser = FalseyValueParser::new())]
    profile: bool,
    /// Write what the threads did as a Chrome trace, or as a page if FILE ends in .html
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

/// Puts a `--` after the script in a command line, since its `#!` line cannot. So `./script --help` is the script's.
pub fn mark_script_arguments(mut words: Vec<OsString>) -> Vec<OsString> {
    let is_script = |word: &OsString| {
        let mut start = [0; 2];
        std::fs::metadata(word).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
            && File::open(word).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"#!"
    };
    if words.get(1).is_some_and(|command| command == "run")
        && let Some(at) = words[2..].iter().take_while(|word| *word != "--").position(is_script)
        && words.get(at + 3).is_some_and(|next| next != "--")
    {
        words.insert(at + 3, "--".into());
    }
    words
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let unit = Unit::of(&project::main_file(args.file.as_deref())?)?;
    let program = args.compiler.compile(&unit, Wanted::Main)?;
    let mode = match args {
        Args { sim: true, .. } => Mode::Simulated,
        Args { parallel: false, tuning: Tuning { workers: None, .. }, .. } => Mode::Seeded,
        _ => Mode::Parallel,
    };
    let (decisions, arguments) = (Decisions::seeded(args.seed), [args.words, args.args].concat());
    execute(program, &args.tuning, Settings { mode, decisions, args: arguments, ..Settings::default() })
}

pub fn log_level() -> Option<String> {
    std::env::var("KOLA_LOG").ok()
}

/// Runs a program's `main` as the whole of this process's work.
pub fn execute(program: Program, tuning: &Tuning, settings: Settings) -> Result<ExitCode, Error> {
    let root = program.main().expect("a program without a main is refused when it is compiled");
    // Never dropped, which would wait for a compilation in the background just before the process ends.
    let executable = ManuallyDrop::new(Executable::new(program, tuning.native));
    let trace = tuning.trace.as_deref().map(Trace::create).transpose()?;
    if let Some(trace) = &trace {
        trace.record_process();
    }
    let settings = Settings {
        workers: tuning.workers.and_then(|count| NonZeroUsize::new(count.into())),
        max_heap: tuning.max_heap,
        grace: tuning.grace,
        stats: tuning.stats,
        profile: tuning.profile,
        signals: true,
        log_level: log_level(),
        ..settings
    };
    let outcome = run::run(&executable, root, settings);
    if let Ending::Failed(error) = &outcome.ending {
        return Err(error.to_string().into());
    }
    if let Some(report) = outcome.ending.report() {
        warn(&format!("{}\n", report.trim_end()));
    }
    if tuning.stats {
        warn(&format!("{}\n", outcome.stats.to_string().trim_end()));
    }
    if tuning.profile {
        warn(&profile::table(executable.program(), &outcome.samples));
    }
    trace.map(Trace::finish).transpose()?;
    Ok(outcome.ending.code().into())
}
