//! What each act of `repair` needs. The fields of these types are private, so an act cannot be
//! built without its proof.

use super::gate::{
    Approved, Examination, controller_takes, keeps_label, lacking, lacking_but, lookup, own_node,
    own_or_gone, requested_provider_id,
};
use crate::{
    choose::{
        alone::{is_in_tree, name_left_alone},
        ending::keeps_name_anyway,
    },
    cloud,
    cloud::{controller::Listing, definition::Involvement},
    diagnose::{levels::Purpose, supply::decide_offline},
    model::{
        Choice, Code, Delivery, DropIn, Exit, Fact, Facts, Family, Loaded, NodeIpOption, Patch,
        PatchTarget, Problem, ProviderId, Selector,
    },
    options::{Given, Options},
};
use serde_json::json;

/// This machine has a kubelet, the configuration was read whole, and the options make sense here.
pub fn real_node(exam: Examination) -> Result<(), Problem> {
    let Examination { facts, options, decision } = exam;
    if facts.kubelet.exec_start.value().is_none() && facts.running.value().is_none() {
        let cause = format!(
            "there is no {}, no other installer's unit, and no running kubelet",
            facts.kubelet.unit()
        );
        return Err(Problem::of(Code::NotANode, "this is not a node").because(cause));
    }
    let unread = decision
        .all_findings()
        .find(|finding| finding.code() == Code::Incomplete)
        .map(|it| it.message);
    if let Some(cause) = options.problems.first().or(unread.as_ref()) {
        let code = if options.problems.is_empty() { Code::Incomplete } else { Code::ConfigInvalid };
        return Err(Problem::of(code, "no step is planned, since not all settings could be read")
            .because(cause)
            .with_exit(Exit::Conflict));
    }
    if let Some(id) = requested_provider_id(exam).filter(|id| !controller_takes(exam, id)) {
        let message = format!(
            "--provider-id {id} is refused, since a Node's provider ID can never be changed"
        );
        let failure = Problem::of(Code::InputInvalid, message);
        let cause = "the cloud controller would not read it as this machine";
        return Err(failure
            .because(cause)
            .hint("spell it as the controller does, or use --provider-id auto on a cloud"));
    }
    Ok(())
}

pub struct SafePatch(Patch);

impl SafePatch {
    /// The API server refuses the patch if the Node has changed at all since we read it.
    pub fn of_provider_id(exam: Examination, choice: &Choice) -> Result<Self, Problem> {
        let node = own_node(exam)?;
        let lookup = lookup(exam);
        let from_cloud = lookup.known_server().and_then(|server| server.provider_id);
        let is_confirmed = |id: &ProviderId| {
            from_cloud.iter().any(|clouds| lookup.cloud.is_same_instance(id.as_str(), clouds))
        };
        let Some(id) = choice
            .provider_id
            .value
            .as_ref()
            .filter(|id| is_confirmed(id) || requested_provider_id(exam) == Some(id))
        else {
            return lacking_but(
                format!("no cloud has confirmed {} in this run", choice.provider_id_text()),
                "run this again when metadata answers; on no cloud, give the ID or its template with --provider-id",
            );
        };
        let Some(version) = &node.resource_version else {
            return lacking("the Node has no resourceVersion");
        };
        let body =
            json!({ "metadata": { "resourceVersion": version }, "spec": { "providerID": id } });
        Ok(Self(Patch { node: node.name.clone(), target: PatchTarget::Node, body }))
    }

    /// A restart before it changes the Node's version, so this patch tests the Node's identity and
    /// the list itself.
    pub fn of_addresses(
        exam: Examination,
        choice: &Choice,
        after_restart: bool,
    ) -> Result<Self, Problem> {
        let node = own_node(exam)?;
        let will_refill = match exam.facts.running.value() {
            _ if after_restart => !choice.arriving(&exam.facts.kubelet).node_ips.value.is_empty(),
            Some(running) if running.is_embedded => !exam.decision.has(Code::RestartPending),
            Some(running) => running.flags.node_ip.is_some(),
            None => false,
        };
        if !will_refill {
            return lacking("the running kubelet has no --node-ip to fill it with");
        }
        let Some(uid) = &node.uid else { return lacking("the Node has no UID") };
        let body = json!([
            { "op": "test", "path": "/metadata/uid", "value": uid },
            { "op": "test", "path": "/status/addresses", "value": node.addresses },
            { "op": "remove", "path": "/status/addresses" },
        ]);
        Ok(Self(Patch { node: node.name.clone(), target: PatchTarget::StatusByOperations, body }))
    }

    pub fn patch(&self) -> &Patch {
        &self.0
    }
}

/// The next start of this unit keeps the Node as it is.
pub struct SafeRestart(String);

impl SafeRestart {
    /// With `applied`, the proof is for the machine as that would leave it.
    pub fn prove(
        exam: Examination,
        choice: &Choice,
        applied: Option<&Approved>,
    ) -> Result<Self, Problem> {
        let node = own_or_gone(exam, &choice.name)?;
        let (mut facts, options) = applied.map_or_else(|| as_stored(exam), as_applied);
        let kubelet = &facts.kubelet;
        if !kubelet.rivals.is_empty() || kubelet.exec_start.value().is_none() {
            return lacking_but(
                "it is not clear which unit runs kubelet",
                Code::InstallerAmbiguous.remedy(kubelet.short_unit()),
            );
        }
        if exam.decision.has(Code::NodePasswordRejected) {
            return lacking("the server would reject its password");
        }
        if kubelet.installer().has_drop_in() && !exam.decision.has(Code::NamePinned) {
            if !matches!(kubelet.drop_in, DropIn::Installed(_)) {
                return lacking("our drop-in is not installed");
            }
            if !matches!(
                kubelet.loaded,
                Fact::Unasked | Fact::Present { value: Loaded::Current, .. }
            ) {
                return lacking_but(
                    "systemd has not loaded the unit as it is on disk",
                    "run `systemctl daemon-reload`",
                );
            }
        }

        facts.running = Fact::absent("the next start");
        let next = match decide_offline(&mut facts, &options, Purpose::PreStart).choice {
            Ok(next) => next.arriving(&facts.kubelet),
            Err(mut failure) => {
                failure.message.insert_str(0, "its next start would fail: ");
                return Err(failure);
            }
        };
        if name_at_start(&facts, &next).is_none_or(|name| !choice.name.is(&name)) {
            return lacking(format!("its next start might not have the name {}", choice.name));
        }
        keeps_label(exam)?;
        if let Some(id) = next
            .provider_id
            .value
            .as_ref()
            .filter(|id| node.is_none() && !is_instances(exam, &next, id))
        {
            return lacking_but(
                format!(
                    "it would create the Node with the provider ID {id}, which may be another instance's"
                ),
                format!(
                    "correct that ID; if it is this machine's, run `systemctl restart {}`",
                    facts.kubelet.short_unit()
                ),
            );
        }
        Ok(Self(facts.kubelet.short_unit().into()))
    }

    pub fn unit(&self) -> &str {
        &self.0
    }
}

/// An ID for a controller that we do not know is the operator's business.
fn is_instances(exam: Examination, choice: &Choice, id: &ProviderId) -> bool {
    let cloud = cloud::get(&exam.decision.cloud);
    let Some(owner) = cloud::owner_of(id.as_str()).filter(|_| !cloud.is_none()) else {
        return true;
    };
    match &choice.clouds_provider_id {
        Some(ours) => cloud.is_same_instance(id.as_str(), ours.as_str()),
        None if owner.is_none() => cloud.involvement == Involvement::OnDemand,
        // On such a platform only the operator can know the ID.
        None => owner.id == cloud.id && cloud.controller.id_advice.is_some(),
    }
}

/// A start has the stored options, and none of this command line's.
fn as_stored(exam: Examination) -> (Facts, Options) {
    let facts = exam.facts.clone();
    let options = Options::for_machine(&Given::default(), &facts);
    (facts, options)
}

fn as_applied(applied: &Approved) -> (Facts, Options) {
    let (facts, options, choice) = applied.parts();
    let mut facts = facts.clone();
    facts.saved.name = Fact::present("apply", choice.name.to_string());
    facts.pin = Fact::present("apply", choice.record.clone());
    facts.saved.record = Fact::present("apply", choice.record.clone());
    if options.all.sets_hostname() {
        facts.hostname = facts.saved.name.clone();
    }
    if facts.kubelet.awaits_reload()
        || matches!(facts.kubelet.drop_in, DropIn::Missing | DropIn::Broken(..))
    {
        facts.kubelet.drop_in = DropIn::Installed(String::new());
        facts.kubelet.loaded = Fact::present("apply", Loaded::Current);
    }
    (facts, options.clone())
}

/// The `--node-ip` to try for a Node that has no IP. `None` if the operator has chosen one, or has
/// said `none`.
pub fn node_ip_to_try(exam: Examination) -> Option<NodeIpOption> {
    let choice = exam.decision.choice.as_ref().ok()?;
    let is_open = exam.options.all.node_ip.is_none()
        && choice.record.node_ip_option.known()?.0.is_empty()
        && !choice.node_ips.by_operator
        && !exam.facts.kubelet.installer().reissues_certificates();
    let family = exam
        .facts
        .interfaces
        .value()?
        .default_route
        .first()
        .map_or(Family::Ipv4, |ip| Family::of(*ip));
    (is_open && exam.decision.has(Code::NodeNoAddresses) && own_node(exam).is_ok())
        .then(|| NodeIpOption(vec![Selector::Main(family)]))
}

/// Whether the address that `node_ip_to_try` led to would reach kubelet, and the controller would
/// accept it.
pub fn node_ip_is_listed(exam: Examination) -> Result<(), Problem> {
    const HINT: &str = "let the controller give the address; if it lists one of this machine's, run `kube-nodename repair --node-ip ADDRESS`";
    let kubelet = &exam.facts.kubelet;
    let arriving = exam.decision.choice.as_ref().ok().filter(|_| kubelet.installer().has_drop_in());
    let Some(ip) =
        arriving.and_then(|choice| choice.arriving(kubelet).node_ips.value.first().copied())
    else {
        return lacking_but("we have none that would reach kubelet", HINT);
    };
    match lookup(exam).listing(ip) {
        _ if !exam.decision.has_controller => Ok(()),
        Listing::Listed => Ok(()),
        Listing::OnlyIf(condition) => {
            lacking_but(format!("the controller lists {ip} only if {condition}"), HINT)
        }
        Listing::Never(_) | Listing::Unknown => {
            lacking_but(format!("the controller may not list {ip}"), HINT)
        }
    }
}

/// The name under which kubelet runs once `pre-start` has made this choice, if that can be told.
fn name_at_start(facts: &Facts, choice: &Choice) -> Option<String> {
    let kubelet = &facts.kubelet;
    match &kubelet.delivery {
        _ if is_in_tree(facts) => Some(choice.name.to_string()),
        _ if !kubelet.installer().has_drop_in() => name_left_alone(facts),
        Delivery::Works => Some(choice.name.to_string()),
        Delivery::Outvoted(name) => Some(name.clone()),
        _ => keeps_name_anyway(facts, choice).then(|| choice.name.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::join,
        testing::table::{each, run},
    };

    #[test]
    fn repair_needs_a_kubelet_a_whole_configuration_and_an_id_that_makes_sense() {
        let refusal = |case: &str| real_node(run(case).exam()).err().map(|it| it.code);
        each(
            refusal,
            &[
                ("", None),
                ("no-unit running", None),
                ("no-unit", Some(Code::NotANode)),
                ("bad-config", Some(Code::ConfigInvalid)),
                ("hetzner | check --provider-id=hcloud://2", Some(Code::InputInvalid)),
            ],
        );
    }

    #[test]
    fn a_provider_id_is_set_only_on_the_clouds_word_or_the_operators() {
        let is_proven = |case: &str| {
            let outcome = run(case);
            SafePatch::of_provider_id(outcome.exam(), outcome.choice()).is_ok()
        };
        each(
            is_proven,
            &[
                ("hetzner protected node", true),
                ("hetzner protected node silent", false),
                ("hetzner protected node provider-id=hcloud://2", false),
                ("hetzner protected node node.version=", false),
                ("protected node | check --provider-id=a://b", true),
            ],
        );
    }

    fn may_restart(case: &str) -> bool {
        let outcome = run(case);
        SafeRestart::prove(outcome.exam(), outcome.choice(), None).is_ok()
    }

    #[test]
    fn a_restart_needs_the_right_unit_with_our_drop_in_loaded() {
        each(
            may_restart,
            &[
                ("protected node loaded=current", true),
                ("protected node loaded=outdated", false),
                ("protected node no-drop-in", false),
                ("protected node rival", false),
                ("protected node no-unit", false),
                ("certificate=a node flag=a delivery=unused", true),
                ("certificate=host node k0s", true),
            ],
        );
    }

    #[test]
    fn a_restart_must_keep_the_name_and_the_label() {
        each(
            may_restart,
            &[
                ("protected node outvoted=other", false),
                ("protected node node.label=other", false),
                ("certificate=a node k0s", false),
            ],
        );
    }

    #[test]
    fn a_restart_must_not_create_the_node_with_another_instances_id() {
        each(
            may_restart,
            &[
                ("hetzner protected no-node", true),
                ("hetzner protected no-node provider-id=hcloud://2", false),
                ("hetzner protected node provider-id=hcloud://2", true),
                ("hetzner protected no-node provider-id=metal://a", true),
                ("hetzner clouds-id= protected no-node provider-id=hcloud://2", false),
                ("protected no-node provider-id=hcloud://2", true),
                ("proxmox external protected no-node provider-id=proxmox://r/1", true),
                ("proxmox external protected no-node provider-id=hcloud://2", false),
                ("proxmox external protected no-node provider-id=metal3://a/b/c", true),
                ("hetzner clouds-id= protected no-node provider-id=metal3://a/b/c", false),
            ],
        );
    }

    #[test]
    fn an_address_list_is_cleared_only_for_a_kubelet_that_has_a_node_ip() {
        let is_proven = |rest: &str| {
            let outcome = run(&format!("external --node-ip=ipv4 protected node {rest}"));
            SafePatch::of_addresses(outcome.exam(), outcome.choice(), false).is_ok()
        };
        each(
            is_proven,
            &[
                ("", true),
                ("running-ip=", false),
                ("running-ip=10.0.0.6", true),
                ("stopped", false),
                ("node.uid=", false),
                ("k3s our-file=host embedded", true),
                ("k3s our-file=host embedded node.only-hostname", false),
            ],
        );
    }

    #[test]
    fn a_node_ip_is_tried_only_for_a_node_that_has_none_and_where_nobody_has_chosen() {
        let tried = |rest: &str| {
            join(node_ip_to_try(run(&format!("certificate=a node node.ips= {rest}")).exam()), "")
        };
        each(
            tried,
            &[
                ("", "ipv4"),
                ("ips=fd00::5", "ipv6"),
                ("| check --node-ip=none", ""),
                ("--node-ip=10.0.0.5 applied", ""),
                ("node-ip=10.0.0.5", ""),
                ("k3s", ""),
                ("node.ips=10.0.0.5", ""),
                ("node.machine-id=unknown", ""),
            ],
        );
    }

    #[test]
    fn that_node_ip_must_reach_kubelet_and_be_one_that_the_controller_lists() {
        let is_listed = |machine: &str| {
            node_ip_is_listed(run(&format!("{machine} | check --node-ip=ipv4")).exam()).is_ok()
        };
        each(
            is_listed,
            &[
                ("gce external", true),
                ("hetzner external", false),
                ("hetzner", true),
                ("k0s", false),
            ],
        );
    }

    #[test]
    fn the_name_at_a_start_is_ours_only_where_it_arrives() {
        let name = |machine: &str| {
            let outcome = run(&format!("certificate=a {machine} | pre-start"));
            name_at_start(&outcome.facts, outcome.choice()).unwrap_or("unknown".into())
        };
        each(
            name,
            &[
                ("", "a"),
                ("k0s", "host"),
                ("outvoted=b", "b"),
                ("outvoted=b in-tree", "a"),
                ("delivery=unused", "unknown"),
                ("delivery=unused flag=a", "a"),
            ],
        );
    }
}
