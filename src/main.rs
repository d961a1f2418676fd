fn main() -> std::process::ExitCode {
    robot_army::main()
}
