//! The naming rule, by example.

use crate::{
    diagnose::levels::Purpose,
    model::Code,
    testing::{
        sketch::machine,
        table::{levels, names, run},
    },
};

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
        ("flag=f saved=s kubeconfig serving=cn", "", "cn by credentials"),
        ("flag=f saved=s kubeconfig serving=cn", "name=given", "given by name"),
        ("flag=f kubeconfig serving=cn --name=given applied", "", "given by saved"),
        // A kubeconfig alone may have been put there for a new node.
        ("aws external kubeconfig", "", "ip-1.us-west-2.compute.internal by private-dns"),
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
        ("running=r running-provider=vsphere", "", "host by running-kubelet"),
        ("flag=my_node", "", "name-invalid"),
        // Until the node joins, the saved name follows the hostname and the options.
        ("started hostname=other", "", "other by hostname"),
        ("flag=f started flag= hostname=other", "", "other by hostname"),
        ("aws started", "from=instance-id", "i-1 by instance-id"),
        ("computed=host started hostname=other computed=other", "", "other by hostname-override"),
        // After that it stays, even while the kubeconfig is missing.
        ("kubeconfig started hostname=other", "from=short-hostname", "host by saved"),
        ("kubeconfig computed=host started hostname=other computed=other", "", "host by saved"),
        ("kubeconfig started no-kubeconfig hostname=other", "", "host by saved"),
        ("kubeconfig started no-kubeconfig hostname=other", "from=short-hostname", "host by saved"),
        // A clone takes nothing from the original.
        ("flag=f started cloned hostname=other", "", "other by hostname"),
        ("certificate=cn started cloned hostname=other", "", "clone-credentials"),
        ("certificate=cn started cloned hostname=other", "name=cn", "cn by name"),
        ("flag=f started cloned flag= running=f", "", "host by hostname"),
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

#[test]
fn the_hostname_is_taken_where_kubeadm_waits_for_it_and_nobody_has_chosen() {
    names(&[
        ("hetzner kubeadm-waits | pre-start", "host"),
        ("hetzner applied kubeadm-waits | pre-start", "host"),
        ("hetzner kubeadm-waits applied no-name | pre-start", "host"),
        ("hetzner kubeadm-run | pre-start", "vm"),
        ("hetzner kubeadm-waits | pre-start --from=server-name", "vm"),
        ("hetzner saved=a kubeadm-waits | pre-start", "a"),
        ("hetzner --name=a applied kubeadm-waits | pre-start", "a"),
        ("hetzner applied saved=a kubeadm-waits | pre-start", "a"),
        ("hetzner external kubeconfig applied kubeadm-waits | pre-start", "vm"),
    ]);
}

#[test]
fn a_certificate_with_a_name_that_nothing_else_has_does_not_rename_a_joined_node() {
    names(&[
        ("protected certificate=typo | pre-start", "host"),
        ("protected certificate=b hostname=b | pre-start", "b"),
        ("protected certificate=b saved=b | pre-start", "b"),
        ("protected certificate=b in-tree | pre-start", "b"),
        ("protected certificate=b k3s | pre-start", "b"),
        ("kubeadm-run protected left certificate=b | pre-start", "b"),
        ("applied certificate=b | pre-start", "b"),
    ]);
}

#[test]
fn an_installer_that_always_names_the_node_is_followed_before_it_has_set_a_name() {
    names(&[
        ("aws kubespray | apply --name=a", "host"),
        ("aws kubespray no-unit | apply --name=a", "a"),
        ("aws nodeadm | apply --from=hostname", "ip-1.us-west-2.compute.internal"),
        ("aws kubespray computed=c | apply", "c"),
        ("hetzner k3s named-by-metadata | apply --from=hostname", "vm"),
        ("hetzner k3s named-by-metadata kubeconfig saved=s | apply", "s"),
        ("aws kubespray kubeconfig saved=s | apply", "s"),
        ("aws kubespray=k in-tree | apply", "ip-1.us-west-2.compute.internal"),
    ]);
}

#[test]
fn the_record_stands_in_for_a_lost_name_file_if_the_name_was_given_or_has_joined() {
    names(&[
        ("--name=a applied no-name | pre-start", "a"),
        ("kubeconfig applied no-name hostname=new | pre-start", "host"),
        ("kubeconfig applied saved=a_b hostname=new | pre-start", "host"),
        ("hetzner applied no-name server=new | pre-start", "new"),
        ("saved=a_b | pre-start", "saved-name-invalid"),
        ("unreadable-name | explain", "host"),
        ("--name=a applied unreadable-name | explain", "a"),
    ]);
}

#[test]
fn after_a_new_join_only_a_name_that_was_asked_for_stays() {
    let again = "protected left server=new | pre-start";
    names(&[
        (&format!("hetzner kubeadm-run {again}"), "new"),
        (&format!("hetzner kubeadm-run certificate=c {again}"), "new"),
        (&format!("hetzner kubeadm-run --from=server-name {again}"), "vm"),
        (&format!("hetzner kubeadm-run --name=a {again}"), "a"),
    ]);
}

#[test]
fn a_clone_that_gets_the_originals_name_is_stopped_only_where_that_would_stick() {
    levels(
        Code::CloneSameName,
        &[
            ("applied cloned | apply", "warning"),
            ("applied cloned | apply --on-clone=refuse", "warning"),
            ("applied cloned | apply --name=host", "none"),
            ("applied cloned hostname=new | apply", "none"),
            ("--set-hostname=true applied cloned | apply", "stops"),
            ("--set-hostname=true applied cloned | pre-start", "warning"),
        ],
    );
}

#[test]
fn the_dry_run_shows_whether_the_later_rules_agree() {
    let outcome = run("certificate=a saved=a flag=b | explain");
    let verdict = |source| {
        &outcome.decision.candidates.iter().find(|row| row.source == source).unwrap().verdict
    };
    let verdicts = ["credentials", "saved name", "kubelet flag"].map(verdict);
    assert_eq!(verdicts, ["chosen", "agrees", "outranked"]);
}

#[test]
fn a_name_file_that_needs_root_is_not_taken_for_damaged() {
    levels(Code::SavedNameInvalid, &[("--name=a applied unreadable-name", "none")]);
}
