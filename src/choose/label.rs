//! The label `kubernetes.io/hostname`, on which local volumes and node selectors hang, and the OS
//! hostname.

use super::{
    inputs::Inputs,
    notes::Notes,
    sources::Pick,
    state::{Disk, Membership},
};
use crate::{
    cloud,
    model::{
        Basis, Code, LABEL_LIMIT, Need, NodeName, Problem, Step, asked, first_label, is_placeholder,
    },
};

/// The kernel's limit.
const HOSTNAME_LIMIT: usize = 64;

/// `with-node-id` appends a dash and eight digits.
const SUFFIX_LENGTH: usize = 9;

pub struct Label {
    /// What we give kubelet, where the name itself will not do.
    pub delivered: Option<String>,
    /// The label that the Node had when we adopted it, if that was not its name.
    pub adopted: Option<NodeName>,
}

pub fn hostname_label(inputs: &Inputs, pick: &Pick, notes: &mut Notes) -> Step<Label> {
    let name = &pick.name;
    let length = name.as_str().len();
    if inputs.options.all.sets_hostname() && length > HOSTNAME_LIMIT {
        let failure = Problem::of(Code::HostnameNotSet, format!("{name} cannot be the hostname"));
        let cause = format!("it has {length} characters, and the kernel takes {HOSTNAME_LIMIT}");
        notes.raise([Problem::blocking(failure.because(cause))])?;
    }
    let adopted = adopted_label(inputs, pick)?;
    if inputs.facts.kubelet.flags.hostname_label {
        return Ok(Label { delivered: None, adopted });
    }
    // A first label over 63 characters cannot register. A node that has a certificate for such a
    // name has registered all the same, so we do not stop it.
    let bare = inputs.rancher.without_suffix(name.as_str());
    if let Err(cause) = NodeName::fresh(bare)
        && !is_placeholder(name.as_str())
        && !matches!(inputs.state.membership, Membership::Certified(..))
    {
        let failure = Problem::of(Code::NameInvalid, format!("{name} cannot register"));
        notes.raise([Problem::blocking(failure.because(cause))])?;
    }
    let outgrows_label =
        inputs.rancher.name_suffix.is_some() && bare.len() + SUFFIX_LENGTH > LABEL_LIMIT;
    let shortened = name
        .hostname_label()
        .or(Some(first_label(bare)).filter(|it| outgrows_label && it.len() <= LABEL_LIMIT));
    let delivered = adopted.as_ref().map(NodeName::as_str).or(shortened).map(str::to_owned);
    Ok(Label { delivered, adopted })
}

/// Under an in-tree provider the Node has the cloud's name, while the label holds the override or
/// else the hostname. Our override keeps the name, and would change the label.
fn adopted_label(inputs: &Inputs, pick: &Pick) -> Result<Option<NodeName>, Need> {
    if let Some(record) = inputs.state.own_record().filter(|_| inputs.state.has_joined()) {
        return Ok(if record.name == pick.name { record.hostname_label.clone() } else { None });
    }
    if !matches!(inputs.state.disk, Disk::New)
        || (!inputs.state.has_joined() && pick.basis != Basis::Running)
        || pick.basis == Basis::Given
    {
        return Ok(None);
    }
    // The files may already be those of the next start.
    let running = asked(&inputs.facts.running, Need::Running)?
        .value()
        .filter(|running| running.has_kubeconfig);
    let flags = running.map_or(&inputs.facts.kubelet.flags, |running| &running.flags);
    if cloud::in_tree_source(flags.cloud_provider.as_deref()).is_none() {
        return Ok(None);
    }
    let label = flags
        .hostname_override
        .as_deref()
        .or(inputs.facts.real_hostname())
        .and_then(|raw| raw.parse().ok());
    Ok(label.filter(|label: &NodeName| *label != pick.name && label.as_str().len() <= LABEL_LIMIT))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::levels::Purpose,
        model::Choice,
        testing::{table::choices, world::World},
    };

    fn label_of(name: &str) -> Option<String> {
        World::new("host")
            .decide(Purpose::Apply, &format!("name={name}"))
            .2
            .choice
            .unwrap()
            .hostname_label
    }

    #[test]
    fn only_a_name_over_63_characters_gets_a_label_of_its_own() {
        assert_eq!(label_of(&format!("a.{}", "b".repeat(LABEL_LIMIT - 2))), None);
        assert_eq!(label_of(&format!("a.{}", "b".repeat(LABEL_LIMIT - 1))).unwrap(), "a");
    }

    #[test]
    fn the_hostname_takes_64_characters() {
        let fits = |length: usize| {
            let flags = format!("set-hostname=true name=a.{}", "b".repeat(length - 2));
            World::new("host").name(Purpose::Apply, &flags).is_some()
        };
        assert!(fits(HOSTNAME_LIMIT) && !fits(HOSTNAME_LIMIT + 1));
    }

    fn label(choice: &Choice) -> String {
        choice.hostname_label.clone().unwrap_or_default()
    }

    #[test]
    fn a_first_label_over_63_characters_stops_a_node_that_has_not_registered() {
        let long = "a".repeat(LABEL_LIMIT + 1);
        choices(
            label,
            &[
                (&format!("saved={long} | apply"), "name-invalid"),
                (&format!("certificate={long} | apply"), ""),
            ],
        );
    }

    #[test]
    fn room_is_left_for_the_id_that_k3s_will_append() {
        let name = |length: usize| format!("| apply --name=a.{}", "b".repeat(length - 2));
        let fits = LABEL_LIMIT - SUFFIX_LENGTH;
        choices(
            label,
            &[
                (&format!("k3s with-node-id {}", name(fits)), ""),
                (&format!("k3s with-node-id {}", name(fits + 1)), "a"),
                (&format!("k3s {}", name(fits + 1)), ""),
            ],
        );
    }

    #[test]
    fn a_node_that_an_in_tree_provider_has_named_keeps_its_label() {
        choices(
            label,
            &[
                ("aws in-tree certificate=a", "host"),
                ("aws in-tree certificate=a flag=f", "f"),
                ("aws in-tree certificate=a own-label", ""),
                ("aws in-tree certificate=host", ""),
                ("aws in-tree", ""),
                ("aws certificate=a", ""),
                // The running kubelet's flags count, and not those of the next start.
                ("aws in-tree certificate=a running=a", ""),
            ],
        );
    }

    #[test]
    fn an_adopted_label_stays_for_as_long_as_the_name() {
        let adopted = "aws in-tree certificate=a applied external hostname=new";
        choices(
            label,
            &[
                (adopted, "host"),
                (&format!("{adopted} cloned | apply --name=a"), "host"),
                (&format!("{adopted} cloned certificate=b | apply"), ""),
                (&format!("{adopted} cloned no-kubeconfig | apply --name=a"), ""),
                (&format!("{adopted} saved=b certificate=b | apply"), ""),
            ],
        );
    }
}
