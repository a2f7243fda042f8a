//! The line between a node's commands, which need Linux, and those that work on any machine.

use super::streams::bad_input;
use crate::{
    cli::{Command, CoreOs, Generate},
    model::Problem,
};

/// Refuses what cannot work on this operating system, as `std::env::consts::OS` names it.
pub fn admit(command: &Command, system: &str) -> Result<(), Problem> {
    match command {
        _ if system == "linux" => Ok(()),
        Command::Audit(_) | Command::Repair { remote: Some(_), .. } => Ok(()),
        Command::Generate(Generate::Man | Generate::Completions { .. }) => Ok(()),
        Command::Generate(
            Generate::Ignition(CoreOs { download, .. })
            | Generate::Butane(CoreOs { download, .. })
            | Generate::CloudInit { download, .. },
        ) => match download.sha256 {
            Some(_) => Ok(()),
            None => {
                Err(bad_input("--sha256 is needed, since nodes run another build than this one")
                    .hint("give --sha256 the Linux binary's hash from SHA256SUMS"))
            }
        },
        _ => Err(bad_input("this command works on a node, and needs Linux")
            .hint("here, use `kube-nodename audit` or `kube-nodename repair NODE`")),
    }
}

#[cfg(test)]
#[test]
fn macos_gets_audit_remote_repair_and_generate() {
    for (line, is_admitted) in [
        ("audit", true),
        ("repair worker-7 --yes", true),
        ("generate man", true),
        ("generate cloud-init --url http://a --sha256 0", true),
        ("generate cloud-init --url http://a", false),
        ("generate ignition --url http://a", false),
        ("generate butane --url http://a", false),
        ("repair --yes", false),
        ("explain", false),
        ("apply", false),
        ("pre-start", false),
        ("print name", false),
        ("check", false),
        ("reset", false),
        ("uninstall", false),
    ] {
        let words = ["kube-nodename"].into_iter().chain(line.split(' '));
        let command = crate::cli::Cli::read(words.map(Into::into).collect()).unwrap().command;
        assert_eq!(admit(&command, "macos").is_ok(), is_admitted, "{line}");
        assert!(admit(&command, "linux").is_ok(), "{line}");
    }
}
