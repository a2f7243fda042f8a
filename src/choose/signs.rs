//! Whether a cloud controller looks after a node. Many clusters on a cloud run none, so being on a
//! cloud is no sign, and neither is a provider ID on a Node, which we may have sent.

use crate::{
    cloud,
    model::{Facts, Node, ProviderIdOption},
    options::Options,
};

const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
/// Operators and storage drivers set the zone too, so that label is left out.
const CONTROLLERS_LABELS: [&str; 4] = [
    INSTANCE_TYPE,
    "beta.kubernetes.io/instance-type",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/region",
];
/// The instance types, and the schemes of provider IDs, that the controllers inside k3s and RKE2
/// set.
const EMBEDDED: [&str; 2] = ["k3s", "rke2"];

/// By kubelet's flags, by the operator's word, or by the Node if that has been read.
pub fn has_controller(facts: &Facts, options: &Options) -> bool {
    let flags = &facts.kubelet.flags;
    let recorded = facts.record().and_then(|record| record.provider_id_option.known());
    let is_told = options.all.named_cloud().is_some_and(|named| !cloud::get(&named).is_none())
        || options.all.provider_id.as_ref().is_some_and(|option| *option != ProviderIdOption::None)
        || matches!(recorded, Some(ProviderIdOption::Literal(_)));
    let has_embedded = facts.kubelet.installer().runs_own_controller(&facts.kubelet);
    flags.cloud_provider.is_some()
        || flags.provider_id.is_some()
        || is_told
        || (!has_embedded && facts.node.value().is_some_and(shows_controller))
}

/// By the controller's taint, or by the labels that it sets along with the provider ID.
pub fn shows_controller(node: &Node) -> bool {
    let scheme = node.provider_id.as_deref().and_then(|id| Some(id.split_once(':')?.0));
    let is_embedded = [scheme, node.labels.get(INSTANCE_TYPE)]
        .iter()
        .flatten()
        .any(|word| EMBEDDED.contains(word));
    let is_labelled = CONTROLLERS_LABELS.iter().any(|label| node.labels.get(label).is_some());
    !is_embedded && (node.uninitialized || (node.provider_id.is_some() && is_labelled))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Labels,
        testing::{
            table::{each, run},
            world::World,
        },
    };
    use std::collections::BTreeMap;

    fn node(provider_id: &str, label: (&str, &str)) -> Node {
        let labels = Labels::from(BTreeMap::from([(label.0.to_owned(), Some(label.1.to_owned()))]));
        Node {
            provider_id: Some(provider_id.to_owned()).filter(|id| !id.is_empty()),
            labels,
            ..Node::default()
        }
    }

    #[test]
    fn a_provider_id_alone_is_no_sign() {
        assert!(!shows_controller(&node("aws:///z/i-1", ("topology.kubernetes.io/zone", "z"))));
        assert!(shows_controller(&node("aws:///z/i-1", (INSTANCE_TYPE, "m5.large"))));
    }

    #[test]
    fn a_label_that_was_set_by_hand_is_no_sign_and_the_taint_is_one() {
        let by_hand = node("", ("topology.kubernetes.io/region", "basement"));
        assert!(!shows_controller(&by_hand));
        assert!(shows_controller(&Node { uninitialized: true, ..by_hand }));
    }

    #[test]
    fn the_controller_inside_k3s_is_no_sign() {
        assert!(!shows_controller(&node("aws:///z/i-1", (INSTANCE_TYPE, "k3s"))));
        assert!(!shows_controller(&Node { uninitialized: true, ..node("rke2://a", ("a", "b")) }));
    }

    #[test]
    fn the_operator_can_say_so() {
        let world = World { on_aws: true, ..World::new("host") };
        for (flags, expected) in [
            ("", false),
            ("cloud=none", false),
            ("provider-id=none", false),
            ("cloud=aws", true),
            ("provider-id=auto", true),
        ] {
            let (facts, options, _) = world.decide(crate::diagnose::levels::Purpose::Apply, flags);
            assert_eq!(has_controller(&facts, &options), expected, "{flags}");
        }
    }

    #[test]
    fn a_nodes_taint_is_a_sign_unless_k3ss_own_controller_is_on() {
        each(
            |case| run(case).decision.has_controller,
            &[
                ("node node.tainted", true),
                ("node node.tainted k3s", false),
                ("node node.tainted k3s controller-off", true),
            ],
        );
    }
}
