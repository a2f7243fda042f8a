//! A repair as a shell script: every line is a command or a comment, so all of it can be pasted.

use super::report;
use crate::{
    console::one_line,
    model::{Patch, PatchTarget, shell_words},
    repair::{Action, Plan, gate::Approved},
};
use serde_json::json;

/// How the commands are spelled on this machine.
pub struct Shell {
    /// `kube-nodename apply` and its options.
    pub apply: Vec<String>,
    pub kubeconfig: Option<String>,
}

impl Shell {
    pub fn command(&self, action: &Action) -> String {
        match action {
            Action::Apply(_) => shell_words(self.apply.iter().map(String::as_str)),
            Action::Restart(restart) => shell_words(["systemctl", "restart", restart.unit()]),
            Action::SetProviderId(proven) | Action::ClearAddresses(proven) => {
                self.kubectl(proven.patch())
            }
        }
    }

    fn kubectl(&self, patch: &Patch) -> String {
        // The Node's own text must not steer the terminal, and JSON can spell it in ASCII.
        let in_ascii = |unit: u16| match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        let body: String = patch.body.to_string().encode_utf16().map(in_ascii).collect();
        let command = |target: &[&str]| {
            let kubeconfig = self.kubeconfig.iter().flat_map(|path| ["--kubeconfig", path]);
            let words = ["kubectl"]
                .into_iter()
                .chain(kubeconfig)
                .chain(["patch"])
                .chain(target.iter().copied());
            shell_words(words.chain(["-p", &body]))
        };
        if patch.target == PatchTarget::Node {
            return command(&["node", &patch.node, "--type=merge"]);
        }
        // Given a name, kubectl would first get `nodes/status`, which kubelet's credentials may
        // only patch.
        let node =
            json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": patch.node } })
                .to_string();
        format!(
            "{} | {}",
            shell_words(["echo", &node]),
            command(&["-f", "-", "--subresource=status", "--type=json"])
        )
    }

    fn step(&self, action: &Action) -> String {
        let why = match action {
            Action::Apply(_) => "Save the name and options, and have systemd load the drop-in.",
            Action::SetProviderId(_) => {
                "Set the provider ID. Kubelet sends it only when it creates the Node."
            }
            Action::Restart(_) => "Restart kubelet, so that it runs with these values.",
            Action::ClearAddresses(_) => {
                "Clear the address list. Under an external controller, kubelet fills only an empty one."
            }
        };
        let way_back = if let Action::Apply(approved) = action { way_back(approved) } else { None };
        format!("# {why}\n{}{}\n", comment(&way_back.unwrap_or_default()), self.command(action))
    }

    pub fn script(&self, plan: &Plan) -> String {
        let by_hand =
            plan.left_to_a_person.iter().map(|finding| comment(&report::finding(finding, true)));
        report::page(plan.steps.iter().map(|step| self.step(&step.action)).chain(by_hand).collect())
    }
}

/// K3s and RKE2 get a certificate for whatever the hostname is, so the name that they have today
/// may be an accident.
fn way_back(approved: &Approved) -> Option<String> {
    let (facts, _, choice) = approved.parts();
    let kubelet = &facts.kubelet;
    let follows_hostname =
        kubelet.installer().reissues_certificates() && kubelet.installer_name.is_none();
    (follows_hostname && choice.has_joined && facts.saved.name.is_absent()).then(|| {
        let undo = match kubelet.rancher.has_etcd { true => "Leave the new Node: deleting it would take this server out of etcd.".into(),
            false => format!("Then run `kubectl delete node {}`, which loses its labels and taints.", choice.name),
        };
        format!(
            "This keeps the name {}. If the machine had another Node before its hostname changed, go back to that instead:\n\
             put `node-name: OLD` in config.yaml, and run `systemctl restart {}`.\n{undo}",
            choice.name,
            kubelet.short_unit()
        )
    })
}

pub fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {}\n", one_line(line))).collect()
}

/// Kubelet keeps this much of a termination message.
const MESSAGE_LIMIT: usize = 4096;

/// The log becomes comments, so that the whole is a shell script as the steps are. It is cut only
/// between lines.
pub fn termination_message(log: &str, steps: &str) -> String {
    const CUT: &str = "# This is cut short. `kube-nodename repair` on the node prints all of it.\n";
    let whole = comment(log) + steps;
    if whole.len() <= MESSAGE_LIMIT {
        return whole;
    }
    let fitting = &whole[..whole.floor_char_boundary(MESSAGE_LIMIT - CUT.len())];
    format!("{}{CUT}", &fitting[..fitting.rfind('\n').map_or(0, |end| end + 1)])
}

#[cfg(test)]
#[test]
fn a_long_result_keeps_only_whole_commands() {
    let message = termination_message("doing: it\n", &"echo é\n".repeat(1000));
    assert!(
        message.len() <= MESSAGE_LIMIT
            && message.starts_with("# doing: it\necho")
            && message.contains("cut short")
    );
    assert!(message.lines().all(|line| line == "echo é" || line.starts_with('#')));
}
