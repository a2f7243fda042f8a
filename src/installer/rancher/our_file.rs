//! Our file in `config.yaml.d`.

use crate::{
    document::text,
    model::{Choice, Kubelet, Rancher, join},
    yaml,
};
use serde_json::{Value, json};

const HEADING: &str =
    "# Written by kube-nodename at each start. Put your own settings in another file.\n";

/// `kubelet-arg+` adds to the operator's list. The name and the label have keys of their own,
/// because as kubelet's arguments they would part kubelet from its certificate, and drop the
/// operator's labels.
pub fn render(choice: &Choice, kubelet: &Kubelet) -> String {
    let name = kubelet.rancher.without_suffix(choice.name.as_str());
    let arguments = kubelet_arguments(choice, kubelet);
    let settings = [
        ("node-name", kubelet.installer_name.is_none().then(|| json!(name))),
        ("node-ip", choice.added_node_ip().map(|ips| json!(ips))),
        ("kubelet-arg+", (!arguments.is_empty()).then(|| json!(arguments))),
        ("node-label+", choice.added_label().map(|label| json!([label]))),
    ];
    let lines =
        settings.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value?)));
    format!("{HEADING}{}", lines.collect::<String>())
}

fn kubelet_arguments(choice: &Choice, kubelet: &Kubelet) -> Vec<String> {
    let state = &kubelet.rancher;
    let mut arguments =
        Vec::from_iter(choice.added_provider_id().map(|id| format!("provider-id={id}")));

    // With its own controller off, k3s keeps a pair of addresses from kubelet. Only a server knows
    // whether it is.
    let may_be_withheld = !state.is_server || state.controller_is_off;
    if may_be_withheld && choice.added_node_ip().is_some() && choice.node_ips.value.len() > 1 {
        let mut ips = choice.node_ips.value.clone();
        // K3s puts the family of the first pod range first.
        if let Some(range) = kubelet.rancher.pod_ranges().next() {
            ips.sort_by_key(|ip| ip.is_ipv4() != range.addr().is_ipv4());
        }
        arguments.push(format!("node-ip={}", join(ips, ",")));
    }
    // From 1.32, k3s drops the entry after one that has no `=`. A flag that kubelet gets twice does
    // no harm.
    if state.ends_in_bare_argument && !arguments.is_empty() {
        arguments.insert(0, arguments[0].clone());
    }
    arguments
}

/// A value in our file, as the last start left it.
pub fn delivered(rancher: &Rancher, key: &str) -> Option<String> {
    text(&yaml::parse::<Value>(rancher.our_text()?).ok()?[key])
}
