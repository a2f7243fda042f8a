fn main() -> std::process::ExitCode {
    kube_nodename::run(std::env::args_os())
}
