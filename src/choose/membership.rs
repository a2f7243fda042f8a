//! Whether the node has joined: the table under "Joined" in the manual's rules.

use super::{
    alone::is_wrapped,
    state::{Disk, Membership},
};
use crate::model::{Credentials, Facts, Kubelet, NodeName};

pub fn membership<'a>(facts: &'a Facts, disk: &Disk, retired: &[NodeName]) -> Membership<'a> {
    let kubelet = &facts.kubelet;
    let has_record = disk.own_record().is_some();
    let is_clone = matches!(disk, Disk::Clone(_));
    let has_saved_name = has_record
        || (!is_clone && facts.saved.name.value().is_some_and(|it| it.parse::<NodeName>().is_ok()));
    let serving = serving_name(kubelet, retired);
    match kubelet.credentials() {
        Some(Credentials::Certificate(name)) => {
            Membership::Certified(name, kubelet.client_certificate.origin())
        }
        // Whatever else a copy holds, it has not joined with it.
        _ if is_clone => Membership::New,
        Some(_) => serving.unwrap_or(Membership::Joined),
        None if is_wrapped(kubelet) && (has_saved_name || serving.is_some()) => {
            serving.unwrap_or(Membership::Joined)
        }
        None if has_record && facts.pin.value().is_some() => Membership::Renewing,
        None if kubelet.kubeconfig.is_some() && kubelet.lacks_config_file => {
            Membership::AwaitingMount
        }
        None => Membership::New,
    }
}

/// A serving certificate makes no node joined. It shows the name of one that is, unless that name
/// has been given up since.
fn serving_name<'a>(kubelet: &'a Kubelet, retired: &[NodeName]) -> Option<Membership<'a>> {
    let name = kubelet.serving_certificate.value()?;
    let installers = kubelet.installer_name.as_ref().and_then(|set| set.value.as_ref());
    let is_given_up = retired.contains(name) || installers.is_some_and(|other| !name.is(other));
    (!is_given_up).then(|| Membership::Certified(name, kubelet.serving_certificate.origin()))
}

/// Whether kubelet has the means to register, and has never run with credentials. K3s needs no
/// file for that, so its first start is what shows that it is set up.
pub fn registers(kubelet: &Kubelet, membership: Membership, is_start: bool) -> bool {
    if membership != Membership::New {
        return kubelet.has_credentials() && !kubelet.has_run;
    }
    let joins_by_itself = kubelet.installer().reissues_certificates();
    kubelet.has_bootstrap_token
        || kubelet.has_credentials()
        || (joins_by_itself && (is_start || kubelet.has_run))
}

#[cfg(test)]
mod tests {
    use crate::{
        model::Code,
        testing::table::{each, levels, run, starts},
    };

    #[test]
    fn the_first_row_that_fits_says_whether_it_has_joined() {
        each(
            |case| run(case).choice().has_joined,
            &[
                ("certificate=a", true),
                ("issued=a", true),
                ("kubeconfig", true),
                ("kubeconfig plugin", true),
                ("kubeconfig bootstrap-login", false),
                ("wrapper", false),
                ("wrapper saved=a", true),
                ("protected no-kubeconfig", true),
                ("protected no-kubeconfig | check --from=short-hostname", true),
                ("protected no-kubeconfig no-name no-record", false),
                ("protected unmounted", true),
                ("protected left", false),
                ("saved=a", false),
                ("joining started has-run", false),
                ("k3s started has-run", false),
                ("kubeconfig has-run applied cloned plugin", false),
            ],
        );
    }

    #[test]
    fn a_serving_certificate_names_only_a_node_that_has_joined() {
        starts(&[
            ("serving=a joining", "host"),
            ("serving=a kubeconfig plugin has-run", "a"),
            ("serving=a wrapper", "a"),
            ("serving=a kubeconfig kubespray=b", "b"),
            ("certificate=a kubespray=b", "a"),
        ]);
    }

    #[test]
    fn the_pin_keeps_a_name_until_the_installer_removes_it() {
        starts(&[
            ("protected hostname=new no-kubeconfig joining", "host"),
            ("protected hostname=new left joining", "new"),
            ("protected hostname=new unmounted", "host"),
            ("protected hostname=new no-kubeconfig no-name no-record joining", "new"),
            (
                "protected hostname=new no-kubeconfig no-name no-record joining started hostname=x",
                "x",
            ),
            ("joining started has-run hostname=new", "new"),
            ("kubeconfig has-run started bad-record saved=a_b hostname=new", "host"),
        ]);
        levels(
            Code::NameKept,
            &[
                ("protected no-kubeconfig | pre-start", "warning"),
                ("protected | pre-start", "none"),
            ],
        );
    }

    #[test]
    fn nothing_changes_while_it_waits_for_a_mount() {
        let mut world = crate::testing::sketch::machine("protected unmounted hostname=new");
        world.files.retain(|path, _| path.starts_with("/etc/"));
        let before = world.files.clone();
        world.apply("node-ip=ipv4").unwrap();
        world.files.retain(|path, _| !path.starts_with("/run/"));
        assert_eq!(world.files, before);
    }
}
