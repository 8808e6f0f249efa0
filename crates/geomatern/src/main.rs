//! The `geomatern` command.

fn main() -> std::process::ExitCode {
    geomatern::command::run(std::env::args_os()).into()
}
