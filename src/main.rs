//! The `kola` command.

use kola::world::memory::{self, Rescuing};
use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Rescuing<MiMalloc> = Rescuing(MiMalloc);

fn main() -> std::process::ExitCode {
    memory::keep_reserve();
    kola::tools::main()
}
