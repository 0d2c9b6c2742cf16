use std::process::ExitCode;

/// Keeps freed memory for reuse, so that large results do not pay for fresh pages each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    lodestat::front::main()
}
