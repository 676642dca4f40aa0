//! The `pinnion` command.

fn main() -> std::process::ExitCode {
    pinnion::cli::run(std::env::args_os()).into()
}
