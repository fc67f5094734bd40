//! The `kola` command.

use kola::world::memory::{self, Rescuing};
use mimalloc::sys::{mi_option_arena_reserve, mi_option_remap_threshold};
use mimalloc::{MiMalloc, option_set};

#[global_allocator]
static ALLOCATOR: Rescuing<MiMalloc> = Rescuing(MiMalloc);

/// Rust allocates before `main`, which would map the first arena.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = tune_allocator;

fn main() -> std::process::ExitCode {
    memory::keep_reserve();
    kola::tools::main()
}

extern "C" fn tune_allocator() {
    // `cargo install --git` does not read `.cargo/config.toml`, and each block outside the arenas then leaks a page.
    const STAYS_IN_ARENAS: bool = option_env!("MIMALLOC_DEFINES").is_none();
    const SMALLEST_ARENA: usize = 64 << 20;
    if STAYS_IN_ARENAS {
        option_set(mi_option_remap_threshold, 0);
    }
    // An arena is a gibibyte, or else 128 MiB, either of which could leave no room for stacks and code.
    if let Some(share) = memory::limit().map(|limit| limit / 4) {
        let bytes = if share < SMALLEST_ARENA && !STAYS_IN_ARENAS { 0 } else { share.min(1 << 30) };
        option_set(mi_option_arena_reserve, (bytes >> 10) as _);
    }
}
