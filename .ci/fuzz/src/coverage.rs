//! The JSON and HTTP code is kola, so the fuzzer's own counters would see only the interpreter. These count bytecode.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

/// On Linux, libFuzzer reads this section after each input and clears it.
#[cfg_attr(target_os = "linux", unsafe(link_section = "__libfuzzer_extra_counters"))]
static VISITS: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; _];

static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// For targets that run the same program on every input.
pub fn watch_bytecode() {
    IS_WATCHED.store(true, Relaxed);
}

#[unsafe(no_mangle)]
fn fuzzer_visit(pc: usize) {
    if IS_WATCHED.load(Relaxed) {
        let visits = &VISITS[pc % VISITS.len()];
        visits.store(visits.load(Relaxed).saturating_add(1), Relaxed);
    }
}
