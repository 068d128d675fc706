fn main() -> std::process::ExitCode {
    turnstop::cli::main()
}
