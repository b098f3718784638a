//! The `overbrim` command.

/// A request is parsed into many small values, and with the system's allocator a third of the
/// proxy's time went into making and freeing them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    overbrim::internal::main()
}
