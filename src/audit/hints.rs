//! Remedies as they must read on a workstation. A node that is only observed has no binary to run.

use crate::model::{AuditedNode, Code, DaemonSet, Installation, Mode, NodeName, join, shell_words};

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

    pub fn adapt(&self, node: &mut AuditedNode, runs_pods: bool, keeps_member: bool) {
        let name = node.name.parse::<NodeName>().ok().filter(|_| runs_pods);
        for finding in &mut node.findings {
            finding.remedy = match finding.code() {
                Code::ProtectPending => self.how_to_protect(),
                _ => self.render(&finding.remedy, name.as_ref()),
            };
            if !runs_pods && finding.code() == Code::NodeProviderIdMissing && !keeps_member {
                finding.remedy = format!(
                    "if its machine is gone for good, run `kubectl delete node {}`; else {}",
                    shell_words([node.name.as_str()]),
                    finding.remedy
                );
            }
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
        format!("run `{} --reuse-values --set mode=protect`", shell_words(words))
    }

    /// Commands stand between backticks. `node` is `None` if no pod can run there.
    fn render(&self, remedy: &str, node: Option<&NodeName>) -> String {
        let remedy = join(remedy.lines().map(str::trim), " ");
        let mut pieces: Vec<String> = remedy.split('`').map(String::from).collect();
        let commands: Vec<_> =
            (1..pieces.len()).step_by(2).map(|at| (at, self.place(&pieces[at], node))).collect();
        let is_mixed = commands.iter().any(|(_, place)| matches!(place, Place::Here(_)));
        for (at, place) in &commands {
            let after =
                pieces.get(at + 1).map(|it| it.strip_prefix(ON_THE_NODE).unwrap_or(it).to_owned());
            let after = after.unwrap_or_default();
            let after = match place {
                Place::Here(command) => {
                    pieces[*at] = command.clone();
                    pieces[at - 1] = pieces[at - 1].replace("on it, ", "");
                    after
                }
                Place::Node | Place::NodeWithUs if is_mixed => format!("{ON_THE_NODE}{after}"),
                _ => continue,
            };
            if let Some(next) = pieces.get_mut(at + 1) {
                *next = after;
            }
        }
        let mut text = pieces.join("`");
        let has = |wanted: Place| commands.iter().any(|(_, place)| *place == wanted);
        if (has(Place::Node) || has(Place::NodeWithUs)) && !text.contains(ON_THE_NODE) {
            text.insert_str(0, "on the node: ");
        }
        if has(Place::NodeWithUs) && !self.is_protecting {
            text += " (copy this program there first, if it has none)";
        }
        text
    }

    fn place(&self, command: &str, node: Option<&NodeName>) -> Place {
        let program = self.program;
        match (command.split(' ').collect::<Vec<_>>().as_slice(), node) {
            (["kubectl", "nodename", rest @ ..], _) => {
                Place::Here(format!("{program} {}", rest.join(" ")))
            }
            (["kube-nodename", "check"], Some(node)) => {
                Place::Here(format!("{program} repair {node}"))
            }
            (["kube-nodename", word @ ("repair" | "apply"), options @ ..], Some(node)) => {
                let yes = (*word == "apply").then_some("--yes");
                let words = [program, "repair", node.as_str()].into_iter().chain(yes);
                Place::Here(join(words.chain(options.iter().copied()), " "))
            }
            (["kube-nodename", ..], _) => Place::NodeWithUs,
            (
                ["systemctl" | "journalctl" | "kubeadm" | "ip" | "hostnamectl" | "rm" | "sed", ..],
                _,
            ) => Place::Node,
            _ => Place::Anywhere,
        }
    }
}

const ON_THE_NODE: &str = " on the node";

/// Where the reader runs a hint's command.
#[derive(PartialEq)]
enum Place {
    /// On the workstation, in this form.
    Here(String),
    Node,
    /// On the node, with this program.
    NodeWithUs,
    /// Or it is no command.
    Anywhere,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reworded(remedy: &str, node: &str) -> String {
        Reader::new("kubectl nodename", None, &[]).render(remedy, node.parse().ok().as_ref())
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
            "on the node: run `kube-nodename repair` (copy this program there first, if it has none)"
        );
    }

    #[test]
    fn a_check_with_options_of_its_own_stays_on_the_node() {
        assert_eq!(reworded("`kube-nodename check`", "a"), "`kubectl nodename repair a`");
        assert_eq!(
            reworded("`kube-nodename check -v`", "a"),
            "on the node: `kube-nodename check -v` (copy this program there first, if it has none)"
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
