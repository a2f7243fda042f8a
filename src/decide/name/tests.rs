//! The naming rule, by example.

use crate::{decide::Purpose, testing::sketch::machine};

#[test]
fn the_first_rule_that_has_a_name_wins() {
    // The machine, the options, and the name with its source or the error.
    for (description, options, expected) in [
        ("", "", "host by hostname"),
        ("aws", "", "ip-1.us-west-2.compute.internal by private-dns"),
        ("aws", "from=tag:Name,instance-id", "i-1 by instance-id"),
        // Each rule beats the next.
        ("computed=c", "", "c by hostname-override"),
        ("computed=c running=r", "", "r by running-kubelet"),
        ("computed=c running=r saved=s", "", "s by saved"),
        ("flag=f running=r saved=s", "", "f by hostname-override"),
        ("flag=f saved=s kubespray=k", "", "k by installer"),
        ("flag=f saved=s kubespray=k certificate=cn", "", "cn by credentials"),
        ("flag=f saved=s serving=cn", "", "cn by credentials"),
        ("flag=f saved=s serving=cn", "name=given", "given by name"),
        // A kubeconfig alone may have been put there for a new node.
        ("aws kubeconfig", "", "ip-1.us-west-2.compute.internal by private-dns"),
        ("aws kubeconfig has-run", "", "host by stopped-kubelet"),
        (
            "aws kubeconfig has-run in-tree",
            "",
            "ip-1.us-west-2.compute.internal by stopped-kubelet",
        ),
        ("aws kubeconfig has-run", "from=instance-id", "host by stopped-kubelet"),
        ("aws kubeconfig has-run", "name=given", "given by name"),
        ("aws kubeconfig", "from=instance-id", "i-1 by instance-id"),
        // --name gives way to what would not follow it.
        ("certificate=cn", "name=given", "credentials-differ"),
        ("kubespray=k", "name=given", "k by installer"),
        // k3s has its certificate issued anew, for the name that its settings give.
        ("k3s=k certificate=cn", "", "k by installer"),
        // An override that does not count.
        ("flag=f in-tree", "", "host by hostname"),
        ("computed=$(...)", "", "host by hostname"),
        ("computed=localhost", "", "host by hostname"),
        ("flag=my_node", "", "name-invalid"),
        // Until the node joins, the saved name follows the hostname and the options.
        ("started hostname=other", "", "other by hostname"),
        ("aws started", "from=instance-id", "i-1 by instance-id"),
        ("computed=host started hostname=other computed=other", "", "other by hostname-override"),
        // After that it stays, even while the kubeconfig is missing, unless the options change
        // meanwhile.
        ("kubeconfig started hostname=other", "from=short-hostname", "host by saved"),
        ("kubeconfig computed=host started hostname=other computed=other", "", "host by saved"),
        ("kubeconfig started no-kubeconfig hostname=other", "", "host by saved"),
        (
            "kubeconfig started no-kubeconfig hostname=other",
            "from=short-hostname",
            "other by short-hostname",
        ),
        // A clone takes nothing from the original.
        ("flag=f started cloned hostname=other", "", "other by hostname"),
        ("certificate=cn started cloned hostname=other", "", "clone-credentials"),
        ("certificate=cn started cloned hostname=other", "name=cn", "cn by name"),
        ("kubeconfig started no-kubeconfig cloned hostname=host.", "", "host by hostname"),
        ("kubeconfig started no-kubeconfig cloned", "on-clone=refuse", "clone-same-name"),
    ] {
        for purpose in [Purpose::Apply, Purpose::Explain] {
            let outcome = match machine(description).decide(purpose, options).2.choice {
                Ok(choice) => format!("{} by {}", choice.name, choice.basis),
                Err(failure) => failure.code.as_str().into(),
            };
            assert_eq!(outcome, expected, "{purpose:?} of [{description}] with [{options}]");
        }
    }
}
