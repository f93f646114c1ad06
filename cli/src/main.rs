fn main() -> std::process::ExitCode {
    scoptile_cli::main()
}
