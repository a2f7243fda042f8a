//! Works out the node's state, which every later stage takes as given.

use super::{
    copies::{SuspectDisk, Verdict, is_name_of},
    fingerprint,
    fingerprint::Likeness,
    inputs::patience,
    membership::{membership, registers},
    state::{Disk, Membership, NodeState, Watch},
};
use crate::{
    choose::inputs::Occasion,
    cloud,
    cloud::definition::{Involvement, Lookup},
    model::{
        CloudId, Facts, Field, Need, NodeName, Problem, ProviderIdOption, Record, Sources, asked,
    },
    options::Options,
};

pub fn assess<'a>(
    facts: &'a Facts,
    options: &'a Options,
    occasion: Occasion,
) -> Result<(NodeState<'a>, Option<Problem>), Need> {
    if occasion.compares {
        asked(&facts.cloud, Need::Evidence)?;
    }
    let state_with = |disk, retired| state(facts, options, occasion, disk, retired);
    let Some(record) = record_to_judge(facts) else {
        return Ok((state_with(Disk::New, Vec::new())?, None));
    };
    let as_own = state_with(Disk::Own(record), record.retired_names.clone())?;
    let likeness = fingerprint::compare(facts, record)?;
    if likeness == Likeness::Same && !record.owes_watch {
        return Ok((as_own, None));
    }
    // With another fingerprint this may be another cloud too.
    let cloud = match likeness {
        Likeness::Different => state_with(Disk::Restored(record), Vec::new())?.cloud,
        _ => as_own.cloud,
    };
    // Without credentials it may be a new node, which must not lose its one chance of an answer.
    let patience =
        patience(facts, options, facts.kubelet.has_credentials() && as_own.has_registered());
    let lookup = Lookup::new(cloud, facts, &options.for_cloud, patience);
    let Verdict { disk, problem, watch, refusal } =
        SuspectDisk { lookup, options, is_start: occasion.is_start, record, likeness }.judge()?;
    let mut retired = as_own.retired;
    // A name in the flags of a join that is under way was not inherited.
    if matches!(disk, Disk::Clone(_))
        && !(facts.kubelet.has_bootstrap_token && facts.kubelet.kubeadm_run.is_some())
    {
        retired.push(record.name.clone());
        retired.extend(facts.saved.name.value().and_then(|text| text.parse().ok()));
    }
    Ok((NodeState { watch, refusal, ..state_with(disk, retired)? }, problem))
}

/// A run before the mount may have taken a copy for a new machine. Once the original's certificate
/// shows, it is judged again.
fn record_to_judge(facts: &Facts) -> Option<&Record> {
    let (record, kubelet) = (facts.record()?, &facts.kubelet);
    let certified = kubelet.client_certificate.value().filter(|_| kubelet.has_run);
    let is_certified =
        |original: &&Record| certified.is_some_and(|it| is_name_of(original, it, kubelet));
    record.inherited.as_deref().filter(is_certified).or(Some(record))
}

fn state<'a>(
    facts: &'a Facts,
    options: &Options,
    occasion: Occasion,
    disk: Disk<'a>,
    retired: Vec<NodeName>,
) -> Result<NodeState<'a>, Need> {
    let membership = membership(facts, &disk, &retired);
    let cloud_id = cloud_id(facts, options, &disk, membership)?;
    let cloud = cloud::get(&cloud_id);
    let counts = cloud.involvement != Involvement::OnDemand || is_demanded(facts, options, &disk);
    Ok(NodeState {
        cloud: if counts { cloud } else { &cloud::NONE },
        cloud_id,
        disk,
        membership,
        registers: registers(&facts.kubelet, membership, occasion.is_start),
        retired,
        watch: Watch::NotOwed,
        refusal: None,
    })
}

/// A cloud that has counted once goes on counting, so that the node keeps its provider ID and
/// address.
fn is_demanded(facts: &Facts, options: &Options, disk: &Disk) -> bool {
    let template = match &options.all.provider_id {
        Some(ProviderIdOption::Template(template)) => Some(template),
        _ => None,
    };
    let mut sources = options.all.from.iter().flat_map(Sources::iter).chain(template);
    facts.kubelet.flags.has_external_provider()
        || options.all.named_cloud().is_some()
        || sources.any(|source| source.uses(Field::needs_cloud))
        || disk.own_record().is_some_and(|record| record.instance_id.is_some())
}

fn cloud_id(
    facts: &Facts,
    options: &Options,
    disk: &Disk,
    membership: Membership,
) -> Result<CloudId, Need> {
    if let Some(named) = options.all.named_cloud() {
        return Ok(named);
    }
    // A joined node keeps its cloud, and so its provider ID and address, until a run is told
    // `--cloud`.
    if let Disk::Own(record) | Disk::Unverified(record) = disk
        && membership != Membership::New
        && options.given.cloud.is_none()
    {
        return Ok(record.cloud.clone());
    }
    if let Some(detected) = asked(&facts.cloud, Need::Evidence)?.value() {
        return Ok(detected.clone());
    }
    // If the cloud cannot be detected early in a boot, the one from the last run is used.
    Ok(match disk {
        _ if facts.platform.value().is_some() => cloud::NONE.cloud_id(),
        Disk::Own(record) | Disk::Unverified(record) => record.cloud.clone(),
        Disk::Clone(record) | Disk::Restored(record) if record.evidence_may_be_late => {
            record.cloud.clone()
        }
        Disk::Clone(_) | Disk::Restored(_) | Disk::New => cloud::NONE.cloud_id(),
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::table::{each, run};

    #[test]
    fn the_cloud_is_the_named_one_else_a_joined_nodes_own_else_the_detected_one() {
        each(
            |case| run(case).decision.cloud.0,
            &[
                ("gce | apply --cloud=none", "none"),
                ("gce | apply", "gce"),
                ("protected gce | pre-start", "none"),
                ("protected gce | apply --cloud=auto", "gce"),
                ("applied gce | pre-start", "gce"),
            ],
        );
    }

    #[test]
    fn without_evidence_the_last_runs_cloud_stands_unless_the_disk_has_moved() {
        each(
            |case| run(case).decision.cloud.0,
            &[
                ("gce applied no-evidence | pre-start", "gce"),
                ("gce applied no-evidence platform=oVirt | pre-start", "none"),
                ("gce applied no-evidence cloned | pre-start", "none"),
                ("gce late-evidence applied no-evidence cloned | pre-start", "gce"),
                ("gce late-evidence applied no-evidence started cloned | pre-start", "gce"),
            ],
        );
    }

    #[test]
    fn a_cloud_that_counts_on_demand_is_asked_only_for_a_reason() {
        each(
            |case| run(case).has_asked_the_cloud(),
            &[
                ("vultr | explain", false),
                ("vultr | explain --from=short-hostname", false),
                ("vultr external | explain", true),
                ("vultr | explain --cloud=vultr", true),
                ("vultr | explain --from=instance-id", true),
                ("vultr | explain --provider-id=a://{instance-id}", true),
                ("vultr external applied in-tree | explain", true),
            ],
        );
    }

    #[test]
    fn a_new_machine_gives_up_the_originals_name_wherever_the_disk_has_it() {
        each(
            |case| run(case).choice().name.to_string(),
            &[
                ("flag=old applied cloned | apply", "host"),
                ("flag=old applied cloned applied | pre-start", "host"),
                // Unless kubeadm has written that flag on this machine.
                ("flag=old kubeadm-run protected no-kubeconfig stopped cloned | apply", "host"),
                (
                    "flag=old kubeadm-run protected no-kubeconfig stopped cloned joining | apply",
                    "old",
                ),
            ],
        );
    }

    #[test]
    fn a_disk_that_has_left_its_cloud_does_not_ask_that_cloud() {
        assert!(!run("hetzner protected cloned no-evidence | pre-start").has_asked_the_cloud());
    }
}
