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
use kola::{Mode, Native, Settings};
use libtest_mimic::Failed;
use mimalloc::MiMalloc;

use crate::case::Case;
use crate::process::{self, Folder};

pub const CASE_VARIABLE: &str = "KOLA_MEASURE_LEAKS_OF";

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
    for (name, root, mode) in
        program.tests().iter().map(|test| (&*test.name, test.root, Mode::Simulated)).chain(mains)
    {
        let kept = |patience| {
            let (before, settings) = (LIVE_BYTES.load(Relaxed), Settings::default());
            drop(vm::run::run(
                &executable,
                root,
                Settings { mode, args: case.args.clone(), capture: true, ..settings },
            ));
            // The run's OS threads may still be ending.
            let start = Instant::now();
            while LIVE_BYTES.load(Relaxed) > before && start.elapsed() < patience {
                std::thread::sleep(Duration::from_millis(1));
            }
            LIVE_BYTES.load(Relaxed) - before
        };
        // A first run may fill a table that the process keeps. A leak would come back with every run.
        if kept(Duration::from_millis(20)) > 0 {
            let bytes = kept(Duration::from_secs(2));
            assert!(bytes <= 0, "`{name}` leaks {bytes} bytes in the mode {mode:?}");
        }
    }
}
