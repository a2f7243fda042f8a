//! Whether the cluster knows this machine, and when that ends.

use super::state::{Disk, Membership};
use crate::{
    installer,
    model::{facts::Facts, kubelet::Kubelet, name::NodeName, record::Record},
    options::Options,
};

pub fn membership<'a>(
    facts: &'a Facts,
    options: &Options,
    disk: &Disk,
    retired: &[NodeName],
) -> Membership<'a> {
    let kubelet = &facts.kubelet;
    if has_retired_credentials(kubelet, retired) {
        return Membership::NotJoined;
    }
    if let Some((name, path)) = certificate(kubelet, retired) {
        return Membership::Certified(name, path);
    }
    let has_saved_name =
        facts.saved.name.value().is_some_and(|text| text.parse::<NodeName>().is_ok());
    match disk.own_record() {
        Some(_) if kubelet.joined => Membership::Joined,
        Some(record) if is_set_up_anew(facts, record) => Membership::Rejoining,
        Some(record) if had_joined(record, kubelet, options) => Membership::Joined,
        None if kubelet.joined && has_saved_name && matches!(disk, Disk::New) => Membership::Joined,
        None if kubelet.joined => Membership::Unknown,
        _ => Membership::NotJoined,
    }
}

/// Whether the installer has set the machine up since this record was made. K3s's uninstall script
/// removes our file along with its configuration. `kubeadm upgrade` writes the flags anew too, so
/// this alone ends nothing.
pub fn is_set_up_anew(facts: &Facts, record: &Record) -> bool {
    if let Some(file) = installer::rules(&facts.kubelet).our_file {
        return file.content.is_none();
    }
    facts.kubelet.kubeadm_run.is_some_and(|run| match record.kubeadm_flags_written {
        Some(then) => run.written != then,
        None => facts.saved.record_written.is_some_and(|recorded| run.written > recorded),
    })
}

/// Missing credentials may be on a disk that is not mounted yet, so the node still counts as
/// joined. It stops counting once the operator changes the naming options, or once k3s's folder
/// shows that its first start got no certificate.
fn had_joined(record: &Record, kubelet: &Kubelet, options: &Options) -> bool {
    let has_same_options =
        |then| !options.problems.is_empty() || then == &options.all.naming_options();
    record.joined_with.as_ref().is_some_and(has_same_options)
        && !(record.join_is_presumed && kubelet.has_run)
}

/// Whether k3s or RKE2 holds another machine's credentials, which it will replace with its own.
pub fn has_retired_credentials(kubelet: &Kubelet, retired: &[NodeName]) -> bool {
    installer::get(&kubelet.installer).reissues_certificates()
        && kubelet.client_certificate.value().is_some_and(|name| retired.contains(name))
}

/// Kubelet acts under its client certificate. A serving certificate only shows an earlier name,
/// which may have been given up since.
fn certificate<'a>(kubelet: &'a Kubelet, retired: &[NodeName]) -> Option<(&'a NodeName, &'a str)> {
    let (name, path) = kubelet.credentials()?;
    let installers = kubelet.installer_name.as_ref().and_then(|set| set.value.as_ref());
    let is_given_up = retired.contains(name) || installers.is_some_and(|other| !name.is(other));
    (kubelet.client_certificate.value().is_some() || !is_given_up).then_some((name, path))
}

#[cfg(test)]
mod tests {
    use crate::testing::table::{each, run};
    use crate::{
        model::{FileTime, kubelet::KubeadmRun},
        testing::world::World,
    };

    fn joined_as_old() -> World {
        let mut world = World::new("old");
        world.kubelet.kubeadm_run =
            Some(KubeadmRun { written: FileTime(1), needs_own_name: false });
        world.certify("old");
        world.apply("");
        world.hostname = "new".into();
        world
    }

    fn write_flags_anew(world: &mut World) {
        world.kubelet.kubeadm_run =
            Some(KubeadmRun { written: FileTime(2), needs_own_name: false });
    }

    #[test]
    fn missing_credentials_alone_end_nothing() {
        let mut world = joined_as_old();
        world.remove_credentials();
        assert_eq!(world.start().unwrap().as_str(), "old");
    }

    #[test]
    fn new_flags_alone_end_nothing() {
        let mut world = joined_as_old();
        write_flags_anew(&mut world);
        assert_eq!(world.start().unwrap().as_str(), "old");
    }

    #[test]
    fn both_together_begin_a_new_life() {
        let mut world = joined_as_old();
        world.remove_credentials();
        write_flags_anew(&mut world);
        assert_eq!(world.start().unwrap().as_str(), "new");
    }

    fn has_joined(case: &str) -> bool {
        run(case).choice().has_joined
    }

    #[test]
    fn a_kubeconfig_counts_only_together_with_a_saved_name() {
        each(
            has_joined,
            &[
                ("kubeconfig", false),
                ("saved=a", false),
                ("kubeconfig saved=a", true),
                ("kubeconfig applied", true),
                ("kubeconfig applied cloned hostname=new", false),
            ],
        );
    }

    #[test]
    fn without_credentials_a_node_stays_joined_until_its_options_change() {
        each(
            has_joined,
            &[
                ("protected no-kubeconfig", true),
                ("protected no-kubeconfig | check --from=short-hostname", false),
                ("--from=hostname protected no-kubeconfig bad-config", true),
            ],
        );
    }

    #[test]
    fn k3s_has_not_joined_if_it_has_run_without_a_certificate_or_lost_our_file() {
        each(
            has_joined,
            &[
                ("k3s started our-file=host", true),
                ("k3s started our-file=host has-run", false),
                ("k3s protected no-kubeconfig our-file=host has-run", true),
                ("k3s protected no-kubeconfig our-file", false),
                ("k3s protected cloned hostname=new", false),
            ],
        );
    }

    #[test]
    fn a_serving_certificate_counts_unless_its_name_was_given_up() {
        each(
            has_joined,
            &[
                ("serving=a", true),
                ("serving=a kubespray=a", true),
                ("serving=a kubespray=b", false),
                ("certificate=a kubespray=b", true),
            ],
        );
    }
}
