//! Remedies as they must read on a workstation. A node that is only observed has no binary to run.

use crate::model::{
    audit::{AuditedNode, Installation},
    code::Code,
    join,
    name::NodeName,
    pod::DaemonSet,
    report::Mode,
    shell_words,
};

/// Who reads the audit, and what they have installed.
pub struct Reader<'a> {
    /// This program, as they have started it.
    program: &'a str,
    installation: Option<&'a Installation>,
    /// Whether the chart has been told to protect.
    is_protecting: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        program: &'a str,
        installation: Option<&'a Installation>,
        nodes: &[AuditedNode],
    ) -> Self {
        let is_protecting = match installation {
            Some(installation) => installation.daemon_set.mode == Some(Mode::Protect),
            None => nodes.iter().any(|node| node.mode == Some(Mode::Protect)),
        };
        Self { program, installation, is_protecting }
    }

    pub fn adapt(&self, node: &mut AuditedNode, runs_pods: bool) {
        let name = node.name.parse::<NodeName>().ok().filter(|_| runs_pods);
        for finding in &mut node.findings {
            finding.remedy = match finding.known_code() {
                Some(Code::ProtectPending) => self.how_to_protect(),
                _ => self.reworded(&finding.remedy, name.as_ref()),
            };
        }
    }

    fn how_to_protect(&self) -> String {
        if self.is_protecting {
            return "nothing to do but wait for the update, or end what the Rollout lines say holds it".into();
        }
        let Some(DaemonSet { release, namespace, chart: Some((chart, version)), .. }) =
            self.installation.map(|it| &it.daemon_set)
        else {
            return Code::ProtectPending.remedy("");
        };
        let words = ["helm", "upgrade", release, chart, "--version", version, "-n", namespace];
        format!("run `{} --reuse-values --set mode={}`", shell_words(words), Mode::Protect.as_str())
    }

    /// Commands stand between backticks. `node` is `None` if no pod can run there.
    fn reworded(&self, remedy: &str, node: Option<&NodeName>) -> String {
        let remedy = join(remedy.lines().map(str::trim), " ");
        let mut pieces: Vec<String> = remedy.split('`').map(String::from).collect();
        let mut needs_the_node = false;
        for index in (1..pieces.len()).step_by(2) {
            match self.as_remote(&pieces[index], node) {
                Some(command) => {
                    pieces[index] = command;
                    if let Some(next) = pieces.get_mut(index + 1) {
                        *next = next.strip_prefix(" on the node").unwrap_or(next).into();
                    }
                    pieces[index - 1] = pieces[index - 1].replace("on it, ", "");
                }
                None => {
                    let programs =
                        ["kube-nodename ", "systemctl ", "journalctl ", "kubeadm ", "ip "];
                    needs_the_node |=
                        programs.iter().any(|program| pieces[index].starts_with(program));
                }
            }
        }
        let text = pieces.join("`");
        if needs_the_node && !text.contains("on the node") {
            format!("on the node: {text}")
        } else {
            text
        }
    }

    /// The command that does from here what this one does on the node.
    fn as_remote(&self, command: &str, node: Option<&NodeName>) -> Option<String> {
        let program = self.program;
        if let Some(rest) = command.strip_prefix("kubectl nodename ") {
            return Some(format!("{program} {rest}"));
        }
        let command = command.strip_prefix("kube-nodename ")?;
        let (word, options) = command.split_at(command.find(' ').unwrap_or(command.len()));
        match word {
            "check" if options.is_empty() => Some(format!("{program} repair {}", node?)),
            "repair" => Some(format!("{program} repair {}{options}", node?)),
            "apply" => Some(format!("{program} repair {} --yes{options}", node?)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reworded(remedy: &str, node: &str) -> String {
        Reader::new("kubectl nodename", None, &[]).reworded(remedy, node.parse().ok().as_ref())
    }

    #[test]
    fn a_nodes_command_becomes_a_remote_repair() {
        let remedy = reworded("run `kube-nodename apply --node-ip ipv4` on the node first", "a");
        assert_eq!(remedy, "run `kubectl nodename repair a --yes --node-ip ipv4` first");
    }

    #[test]
    fn what_only_the_node_can_run_says_so() {
        assert_eq!(
            reworded("run\n  `systemctl restart k3s`", "a"),
            "on the node: run `systemctl restart k3s`"
        );
        assert_eq!(
            reworded("run `kube-nodename repair`", ""),
            "on the node: run `kube-nodename repair`"
        );
    }

    #[test]
    fn a_check_with_options_of_its_own_stays_on_the_node() {
        assert_eq!(reworded("`kube-nodename check`", "a"), "`kubectl nodename repair a`");
        assert_eq!(
            reworded("`kube-nodename check -v`", "a"),
            "on the node: `kube-nodename check -v`"
        );
    }

    #[test]
    fn the_hint_to_protect_is_the_whole_command_until_the_chart_has_been_told() {
        let hint = |mode| {
            let daemon_set = DaemonSet {
                release: "r".into(),
                namespace: "n".into(),
                chart: Some(("oci://c".into(), "1".into())),
                mode: Some(mode),
                ..DaemonSet::default()
            };
            Reader::new("", Some(&Installation { daemon_set, stuck: Vec::new() }), &[])
                .how_to_protect()
        };
        let command = "helm upgrade r oci://c --version 1 -n n --reuse-values --set mode=protect";
        assert_eq!(hint(Mode::Observe), format!("run `{command}`"));
        assert!(hint(Mode::Protect).starts_with("nothing to do"));
    }
}
