use lodestat::runtime::memory::{self, Metered};
use lodestat::runtime::platform;
use mimalloc::MiMalloc;
use std::process::ExitCode;

/// mimalloc keeps freed memory for a few seconds, so that large results do not pay for fresh pages each time.
#[global_allocator]
static ALLOCATOR: Metered<MiMalloc> = Metered(MiMalloc);

fn main() -> ExitCode {
    // SAFETY: this only sets an option, in KiB. By default a block of 32 MB goes straight back to the system.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_arena_purge_immediate_size, 256 << 10) };
    platform::prepare();
    memory::enforce_ceiling();
    lodestat::front::main()
}
