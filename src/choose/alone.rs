//! What kubelet would do without us.

use crate::{
    cloud,
    installer::definition::Way,
    model::{Facts, Kubelet, normalise},
};

/// Kubelet's in-tree provider, if it has one that names the node and so ignores the override.
pub fn in_tree_provider(facts: &Facts) -> Option<&str> {
    facts
        .kubelet
        .flags
        .cloud_provider
        .as_deref()
        .filter(|name| cloud::in_tree_source(Some(name)).is_some())
}

pub fn is_in_tree(facts: &Facts) -> bool {
    in_tree_provider(facts).is_some()
}

/// Kubelet's own `--hostname-override`, unless its provider ignores that.
pub fn heeded_override(facts: &Facts) -> Option<&str> {
    if is_in_tree(facts) { None } else { facts.kubelet.flags.hostname_override.as_deref() }
}

/// What kubelet would call itself without us, once no in-tree provider names it. `None` if only its
/// start will tell.
pub fn name_left_alone(facts: &Facts) -> Option<String> {
    let kubelet = &facts.kubelet;
    let name = match &kubelet.installer_name {
        Some(set) => set.value.as_ref()?,
        None if kubelet.installer().takes_clouds_name => {
            kubelet.flags.hostname_override.as_ref()?
        }
        None => kubelet.flags.hostname_override.as_ref().or(facts.hostname.value())?,
    };
    let suffix =
        kubelet.rancher.name_suffix.as_ref().map_or(Some(""), |suffix| suffix.value.as_deref())?;
    (!name.contains(['$', '%'])).then(|| normalise(name) + suffix)
}

/// Whether the unit names no kubeconfig, and so may start a script that has kubelet's real flags.
pub fn is_wrapped(kubelet: &Kubelet) -> bool {
    matches!(kubelet.installer().way, Way::Variable(_))
        && kubelet.exec_start.value().is_some()
        && kubelet.flags.kubeconfig.is_none()
}
