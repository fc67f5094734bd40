//! Each case frees all that it allocated, however it ends.
//!
//! The count is of the whole process, so this binary starts itself again to run one case.

use std::alloc::{GlobalAlloc, Layout};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use kola::bytecode::lower::Wanted;
use kola::tools::{compile, project::Unit};
use kola::vm::{self, Executable};
use kola::{Ending, Mode, Native, Settings};
use libtest_mimic::Failed;
use mimalloc::MiMalloc;

use crate::case::Case;
use crate::process::{self, Folder};

pub const CASE_VARIABLE: &str = "KOLA_MEASURE_LEAKS_OF";

const TRIES: usize = 5;

/// Bytes, so that a block freed with the wrong size shows too.
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        let block = unsafe { MiMalloc.alloc(layout) };
        if !block.is_null() {
            LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        }
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

pub fn check(case: &Path) -> Result<(), Failed> {
    let folder = Folder::new();
    let mut command = Command::new(std::env::current_exe()?);
    process::run(command.env(CASE_VARIABLE, case).current_dir(folder.path()), "").exits(0);
    Ok(())
}

/// Panics on a leak.
pub fn measure(path: &Path) {
    let (case, unit) = (Case::read(path).unwrap(), Unit::of(path).unwrap());
    let wanted = if case.command == "test" { Wanted::Tests } else { Wanted::Main };
    let program = compile::program(&unit.keys, &unit.project, wanted, true).unwrap().program;
    let executable = Executable::new(program, Native::Off);
    let program = executable.program();
    let modes =
        if case.flags.is_empty() { vec![Mode::Seeded, Mode::Parallel] } else { vec![Mode::Simulated] };
    let mains = modes.into_iter().filter_map(|mode| Some(("main", program.main()?, mode)));
    let tests = program.tests().iter().map(|test| (&*test.name, test.root, Mode::Simulated));
    for (name, root, mode) in tests.chain(mains) {
        let kept = || {
            let before = settled_bytes();
            let settings = Settings { mode, args: case.args.clone(), capture: true, ..Settings::default() };
            let is_excused = strands_messages(vm::run::run(&executable, root, settings).ending);
            // The run's OS threads may still be ending.
            let start = Instant::now();
            while !is_excused && settled_bytes() > before && start.elapsed() < Duration::from_millis(50) {
                std::thread::sleep(Duration::from_millis(1));
            }
            if is_excused { 0 } else { settled_bytes() - before }
        };
        // A run may fill a table that the process keeps. A leak comes back with every run.
        let leaked: Vec<isize> = (0..TRIES).map(|_| kept()).take_while(|&bytes| bytes > 0).collect();
        assert!(leaked.len() < TRIES, "`{name}` leaks {leaked:?} bytes in the mode {mode:?}");
    }
}

/// At exit the runtime no longer knows the type of what a channel holds, so it reports it and cannot free it.
fn strands_messages(ending: Ending) -> bool {
    matches!(ending, Ending::Trap { message, .. } if message.contains("still queued at exit"))
}

/// The pool's deques hand their garbage to a collector, which frees it a few epochs later.
fn settled_bytes() -> isize {
    for _ in 0..8 {
        crossbeam_epoch::pin().flush();
    }
    LIVE_BYTES.load(Relaxed)
}
