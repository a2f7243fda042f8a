//! The message that the one-off pod of `repair NODE` ends with.

use super::repair::comment;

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
