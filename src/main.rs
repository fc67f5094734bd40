//! The `kola` command.

use kola::world::memory::{self, Rescuing};
use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Rescuing<MiMalloc> = Rescuing(MiMalloc);

/// Rust allocates before `main`, which would map the first arena.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = size_arenas;

fn main() -> std::process::ExitCode {
    memory::keep_reserve();
    kola::tools::main()
}

/// mimalloc maps a gibibyte at a time, or else 128 MiB, either of which could leave no room for stacks and code.
extern "C" fn size_arenas() {
    const SMALLEST: usize = 64 << 20;
    let Some(limit) = memory::limit() else { return };
    let bytes = if limit / 4 < SMALLEST { 0 } else { (limit / 4).min(1 << 30) };
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, (bytes >> 10) as _);
}
