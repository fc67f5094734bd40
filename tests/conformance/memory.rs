//! Each program frees all that it allocated, however it ends, and touches no memory that is not its own.
//!
//! The count is of the whole process, and so is valgrind's watch, so this binary starts itself again for them.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use kola::bytecode::Program;
use kola::bytecode::lower::Wanted;
use kola::tools::{compile, project::Unit};
use kola::vm::{self, Executable};
use kola::{Mode, Native, Settings};
use libtest_mimic::{Failed, Trial};

use crate::case::Case;
use crate::process::{self, Folder};
use crate::{counting, name};

/// The programs to measure, joined as in `PATH`.
pub const PROGRAMS_VARIABLE: &str = "KOLA_MEASURE_MEMORY_OF";

/// Set under valgrind, where all is some thirty times as slow.
const SLOW_VARIABLE: &str = "KOLA_MEASURE_SLOWLY";

pub fn trials(programs: Vec<PathBuf>) -> Vec<Trial> {
    let frees_all = |path: &PathBuf| {
        let (name, path) = (name(path, ""), path.clone());
        Trial::test(format!("frees_all/{}", name.trim_start_matches("tests/")), move || {
            process::run(Command::new(std::env::current_exe()?).env(PROGRAMS_VARIABLE, path), "").exits(0);
            Ok(())
        })
    };
    let mut trials: Vec<Trial> = programs.iter().map(frees_all).collect();
    trials.push(Trial::test("valgrind", move || under_valgrind(&programs)).with_ignored_flag(true));
    trials
}

/// One process runs them all, since valgrind takes longer to translate kola than to run a case.
fn under_valgrind(programs: &[PathBuf]) -> Result<(), Failed> {
    let status = Command::new("valgrind")
        // kola copies padding and unset registers freely, which the checks of values would report.
        .args(["--undef-value-errors=no", "--leak-check=full", "--errors-for-leak-kinds=definite"])
        .args([
            "--show-leak-kinds=definite",
            "--fair-sched=yes",
            "--child-silent-after-fork=yes",
            "--error-exitcode=1",
        ])
        .arg(std::env::current_exe()?)
        .env(PROGRAMS_VARIABLE, std::env::join_paths(programs)?)
        .env(SLOW_VARIABLE, "1")
        .status()?;
    if status.success() { Ok(()) } else { Err("valgrind's report is above".into()) }
}

/// Panics on a leak.
pub fn measure(programs: &OsStr) {
    vm::heap::stop_recycling();
    // A stack of its own, because valgrind takes a switch of stacks for a huge frame.
    let programs: Vec<PathBuf> = std::env::split_paths(programs).collect();
    let work = move || programs.iter().for_each(|path| measure_one(path));
    std::thread::Builder::new().stack_size(64 << 20).spawn(work).unwrap().join().unwrap();
}

fn measure_one(path: &Path) {
    let (case, unit) = (Case::read(path), Unit::of(path).unwrap());
    let wanted =
        if case.as_ref().is_some_and(|case| case.command == "run") { Wanted::Main } else { Wanted::Tests };
    let Case { flags, args, stdin, .. } = case.unwrap_or_default();
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(stdin.as_bytes()).unwrap();
    rustix::stdio::dup2_stdin(&input).unwrap();
    // A test may sleep for a simulated day, so on the pool it is stopped.
    let patience = Duration::from_millis(if std::env::var_os(SLOW_VARIABLE).is_some() { 500 } else { 30 });

    for native in [Native::Off, Native::Always] {
        let program = compile::program(&unit.keys, &unit.project, wanted, true).unwrap().program;
        let executable = Executable::new(program, native);
        let program = executable.program();
        let modes: &[Mode] = match wanted {
            Wanted::Main if flags.is_empty() => &[Mode::Seeded, Mode::Parallel],
            Wanted::Tests if keeps_to_itself(program) => &[Mode::Simulated, Mode::Parallel],
            _ => &[Mode::Simulated],
        };
        let tests = program.tests().iter().map(|test| (&*test.name, test.root));
        for (name, root) in tests.chain(program.main().map(|root| ("main", root))) {
            for &mode in modes {
                let what = format!("{} `{name}`, {mode:?}, native {native:?}", path.display());
                let leaked = counting::leaks(|| {
                    let folder = Folder::new();
                    std::env::set_current_dir(folder.path()).unwrap();
                    input.rewind().unwrap();
                    let settings = Settings {
                        mode,
                        workers: std::num::NonZeroUsize::new(3),
                        args: args.clone(),
                        capture: true,
                        max_time: (wanted == Wanted::Tests && mode == Mode::Parallel).then_some(patience),
                        ..Settings::default()
                    };
                    let ending = vm::run::run(&executable, root, settings).ending;
                    eprintln!("{what}: exit {}", ending.code());
                });
                assert_eq!(leaked, None, "{what} leaks these bytes in each run");
            }
        }
    }
}

/// Whether its tests can run in the real world, which is the only one that has a pool.
fn keeps_to_itself(program: &Program) -> bool {
    let reaches_out = |name: &str| ["sim_", "net_", "fs_", "proc_"].iter().any(|kind| name.starts_with(kind));
    !program.module.externs.values().any(|builtin| reaches_out(&builtin.name))
}
