//! The one-off pod of `repair NODE`, and the message that it ends with.

use super::repair::comment;
use crate::model::{node::Node, pod::DaemonSet};
use serde_json::{Value, json};
use std::time::Duration;

/// Kubelet keeps this much of a termination message.
const MESSAGE_LIMIT: usize = 4096;

/// `arguments` follow `agent repair`. The pod ends by itself after `lifetime`, even if nobody is left to delete it.
pub fn manifest(name: &str, node: &Node, template: &DaemonSet, arguments: &[String], lifetime: Duration) -> Value {
    // Kubelet would expand `$(NAME)`.
    let arguments = arguments.iter().map(|word| word.replace('$', "$$"));
    let arguments: Vec<_> = ["agent".into(), "repair".into()].into_iter().chain(arguments).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "kube-nodename-repair"}},
        "spec": {
            "nodeName": node.name,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": lifetime.as_secs(),
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "hostNetwork": true,
            "hostPID": true,
            "priorityClassName": "system-node-critical",
            "tolerations": [{"operator": "Exists"}],
            "imagePullSecrets": template.pull_secrets,
            "containers": [{
                "name": "repair",
                "image": template.image,
                "args": arguments,
                "env": template.variables,
                "securityContext": {"privileged": true},
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }],
        },
    })
}

/// The log becomes comments, so that the whole is a shell script as the steps are. It is cut only between lines.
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
        message.len() <= MESSAGE_LIMIT && message.starts_with("# doing: it\necho") && message.contains("cut short")
    );
    assert!(message.lines().all(|line| line == "echo é" || line.starts_with('#')));
}
