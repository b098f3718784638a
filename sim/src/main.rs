//! The `overbrim` command.

fn main() -> std::process::ExitCode {
    overbrim::internal::main()
}
