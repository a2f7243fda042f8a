use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    restart_with_tidy_no_proxy();
    kube_nodename::run(env::args_os())
}

/// Kubectl skips an empty entry in `NO_PROXY`, and the kube crate refuses it. That crate reads the
/// variable itself, and a process cannot safely change its own environment.
fn restart_with_tidy_no_proxy() {
    let tidied = |name| {
        let list = env::var(name).ok()?;
        let entries: Vec<_> = list.split(',').filter(|entry| !entry.trim().is_empty()).collect();
        Some((name, entries.join(","))).filter(|(_, tidy)| *tidy != list)
    };
    let changes: Vec<_> = ["NO_PROXY", "no_proxy"].into_iter().filter_map(tidied).collect();
    let mut arguments = env::args_os();
    if !changes.is_empty()
        && let (Ok(program), Some(name)) = (env::current_exe(), arguments.next())
    {
        let _ = Command::new(program).arg0(name).args(arguments).envs(changes).exec();
    }
}
