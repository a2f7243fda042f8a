//! A repair as a shell script: every line is a command or a comment, so all of it can be pasted.

use super::report;
use crate::{
    console::one_line,
    decide::repair::{Action, Plan, Step},
    model::{node::Patch, shell_words},
};
use serde_json::json;

/// How the commands are spelled on this machine.
pub struct Shell {
    /// `kube-nodename apply` and its options.
    pub apply: Vec<String>,
    pub kubeconfig: Option<String>,
    pub unit: String,
}

impl Shell {
    pub fn command(&self, action: &Action) -> String {
        match action {
            Action::Apply => shell_words(self.apply.iter().map(String::as_str)),
            Action::Restart => shell_words(["systemctl", "restart", &self.unit]),
            Action::SetProviderId(patch) | Action::ClearAddresses(patch) => self.kubectl(patch),
        }
    }

    fn kubectl(&self, patch: &Patch) -> String {
        let body = patch.body.to_string();
        let command = |target: &[&str]| {
            let kubeconfig = self.kubeconfig.iter().flat_map(|path| ["--kubeconfig", path]);
            let words = ["kubectl"].into_iter().chain(kubeconfig).chain(["patch"]).chain(target.iter().copied());
            shell_words(words.chain(["-p", &body]))
        };
        if !patch.is_status {
            return command(&["node", &patch.node, "--type=merge"]);
        }
        // Given a name, kubectl would first get `nodes/status`, which kubelet's credentials may only patch.
        let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": patch.node } }).to_string();
        format!("{} | {}", shell_words(["echo", &node]), command(&["-f", "-", "--subresource=status", "--type=json"]))
    }

    pub fn step(&self, step: &Step) -> String {
        format!("# {}\n{}\n", step.why, self.command(&step.action))
    }

    pub fn script(&self, plan: &Plan) -> String {
        let by_hand = plan.left_to_a_person.iter().map(|finding| comment(&report::finding(finding, true)));
        report::page(plan.steps.iter().map(|step| self.step(step)).chain(by_hand).collect())
    }
}

pub fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {}\n", one_line(line))).collect()
}
