//! What each act of `repair` needs. The fields of these types are private, so an act cannot be built without its proof.

use super::Examination;
use crate::{
    cloud::{self, Involvement, Listing, lookup::Lookup},
    decide::{
        Purpose,
        ownership::{Ownership, ownership},
        start::name_at_start,
        supply::decide_offline,
    },
    installer,
    model::{
        code::{Code, Tag},
        decision::{Choice, DiskOwner},
        fact::Fact,
        facts::{Facts, Patience, Reach},
        finding::{Exit, Failure},
        kubelet::{DropIn, Loaded},
        name::NodeName,
        node::{Node, Patch, PatchTarget},
        values::{Family, NodeIpOption, ProviderId, ProviderIdOption, Selector},
    },
    options::{Given, Options},
};
use serde_json::json;

/// What is missing from a proof, and what a person can do about it.
pub struct Unproven {
    pub missing: String,
    pub hint: Option<String>,
}

fn lacking<T>(missing: impl Into<String>) -> Result<T, Unproven> {
    Err(Unproven { missing: missing.into(), hint: None })
}

fn lacking_but<T>(missing: impl Into<String>, hint: impl Into<String>) -> Result<T, Unproven> {
    Err(Unproven { missing: missing.into(), hint: Some(hint.into()) })
}

fn lookup<'a>(exam: Examination<'a>) -> Lookup<'a> {
    let Examination { facts, options, decision, .. } = exam;
    Lookup {
        cloud: cloud::get(&decision.cloud),
        facts,
        options: &options.for_cloud,
        patience: Patience::Brief,
        reach: Reach::Metadata,
    }
}

/// This machine has a kubelet, the configuration was read whole, and the command line makes sense here.
pub struct RealNode(());

impl RealNode {
    pub fn prove(exam: Examination) -> Result<Self, Failure> {
        let Examination { facts, options, decision, .. } = exam;
        if facts.kubelet.exec_start.value().is_none() && facts.running.value().is_none() {
            let cause =
                format!("there is no {}, no other installer's unit, and no running kubelet", facts.kubelet.unit());
            return Err(Failure::conflict(Code::NotANode, "this is not a node").because(cause));
        }
        let unread = decision.all_findings().find(|finding| finding.code == Code::Incomplete).map(|it| it.message);
        if let Some(cause) = options.problems.first().or(unread.as_ref()) {
            let code = if options.problems.is_empty() { Code::Incomplete } else { Code::ConfigInvalid };
            return Err(
                Failure::conflict(code, "no step is planned, since not all settings could be read").because(cause)
            );
        }
        if let Some(id) = typed_provider_id(exam).filter(|id| !controller_takes(exam, id)) {
            let message = format!("--provider-id {id} is refused, since a Node's provider ID can never be changed");
            let failure = Failure::new(Exit::Usage, Code::InputInvalid, message);
            let cause = "the cloud controller would not read it as this machine";
            return Err(failure
                .because(cause)
                .hint("spell it as the controller does, or use --provider-id auto on a cloud"));
        }
        Ok(Self(()))
    }
}

/// What `--provider-id` on this command line gives.
fn typed_provider_id<'a>(exam: Examination<'a>) -> Option<&'a ProviderId> {
    match exam.typed.provider_id.as_ref()? {
        ProviderIdOption::Literal(id) => Some(id),
        ProviderIdOption::Template(_) => {
            let setting = &exam.decision.choice.as_ref().ok()?.provider_id;
            setting.value.as_ref().filter(|_| !setting.by_operator)
        }
        ProviderIdOption::Auto | ProviderIdOption::None => None,
    }
}

fn controller_takes(exam: Examination, id: &ProviderId) -> bool {
    let cloud = cloud::get(&exam.decision.cloud);
    let clouds = exam.decision.choice.as_ref().ok().and_then(|choice| choice.record.cloud_provider_id.as_ref());
    match cloud::owner_of(id.as_str()) {
        Some(owner) if (owner.controller.instance_in)(id.as_str()).is_none() => false,
        Some(owner) if owner.id == cloud.id => {
            clouds.is_none_or(|ours| cloud.is_same_instance(id.as_str(), ours.as_str()))
        }
        Some(owner) if !owner.is_none() => cloud.is_none(),
        _ => id.has_scheme() && (cloud.is_none() || cloud.is_optional()),
    }
}

/// The Node of the chosen name, if it was read and is this machine's.
pub fn own_node<'a>(exam: Examination<'a>) -> Result<&'a Node, Unproven> {
    let (Ok(choice), Fact::Present { value: node, .. }) = (&exam.decision.choice, &exam.facts.node) else {
        return lacking(if exam.facts.node.is_absent() {
            "the cluster has no Node of this name"
        } else {
            "the Node was not read"
        });
    };
    match ownership(exam.facts, exam.decision.disk, choice, node) {
        Ownership::Ours if !exam.decision.has_error(Tag::ForeignNode) => Ok(node),
        Ownership::Unknown => lacking("nothing shows that the Node of this name is this machine's"),
        Ownership::Ours | Ownership::Anothers(_) => lacking("the Node may be another machine's"),
    }
}

/// The Node is this machine's, or it is certainly gone and the credentials name it.
fn own_or_gone<'a>(exam: Examination<'a>, name: &NodeName) -> Result<Option<&'a Node>, Unproven> {
    if exam.decision.has(Code::CredentialsDiffer) {
        return lacking("kubelet's certificate has another name");
    }
    if !exam.facts.node.is_absent() {
        return own_node(exam).map(Some);
    }
    match exam.facts.kubelet.credentials() {
        _ if exam.decision.disk == DiskOwner::Unverified => lacking("this disk may be a copy of another machine's"),
        Some((certified, _)) if certified == name => Ok(None),
        Some((certified, _)) => lacking(format!("that would turn the node {certified} into a second Node, {name}")),
        None => lacking_but(
            format!("the cluster has no Node {name}, and no certificate shows that this node had that name"),
            "find this machine in `kubectl get nodes`, and run `kube-nodename repair --name NAME`; if it has no Node, restart kubelet",
        ),
    }
}

/// Saving this name changes nothing for the cluster.
pub struct SettledName(());

impl SettledName {
    pub fn prove(exam: Examination, choice: &Choice) -> Result<Self, Unproven> {
        let Examination { facts, decision, .. } = exam;
        let kubelet = &facts.kubelet;
        let has_no_node = kubelet.disabled_by.is_some() || !(choice.has_joined || kubelet.has_credentials());
        let is_recorded = decision.disk == DiskOwner::ThisNode
            && facts.saved.usable_record().is_some_and(|record| record.name == choice.name)
            && kubelet.credentials().is_none_or(|(certified, _)| *certified == choice.name)
            && !decision.has_error(Tag::ForeignNode);
        if !has_no_node && !is_recorded {
            own_or_gone(exam, &choice.name)?;
        }
        if exam.typed.node_ip.is_some() && kubelet.flags.has_external_provider() {
            for ip in &choice.node_ips.value {
                if let Listing::Never(listed) = lookup(exam).listing(*ip) {
                    return lacking_but(
                        format!("the controller lists only {listed}, and not {ip}"),
                        "give another --node-ip",
                    );
                }
            }
        }
        Ok(Self(()))
    }
}

pub struct ProviderIdPatch(Patch);

impl ProviderIdPatch {
    /// The API server refuses the patch if the Node has changed at all since we read it.
    pub fn prove(exam: Examination, choice: &Choice) -> Result<Self, Unproven> {
        let node = own_node(exam)?;
        let lookup = lookup(exam);
        let from_cloud = lookup.known_server().and_then(|server| server.provider_id);
        let is_confirmed =
            |id: &ProviderId| from_cloud.iter().any(|clouds| lookup.cloud.is_same_instance(id.as_str(), clouds));
        let Some(id) =
            choice.provider_id.value.as_ref().filter(|id| is_confirmed(id) || typed_provider_id(exam) == Some(id))
        else {
            return lacking_but(
                format!("no cloud has confirmed {} in this run", choice.provider_id_text()),
                "run this again when metadata answers; on no cloud, give the ID or its template with --provider-id",
            );
        };
        let Some(version) = &node.resource_version else { return lacking("the Node has no resourceVersion") };
        let body = json!({ "metadata": { "resourceVersion": version }, "spec": { "providerID": id } });
        Ok(Self(Patch { node: node.name.clone(), target: PatchTarget::Node, body }))
    }

    pub fn patch(&self) -> &Patch {
        &self.0
    }
}

/// The next start of this unit keeps the Node as it is.
pub struct SafeRestart {
    unit: String,
}

impl SafeRestart {
    /// With `after_apply`, the proof is for the machine as `apply` would leave it.
    pub fn prove(exam: Examination, choice: &Choice, after_apply: bool) -> Result<Self, Unproven> {
        let node = own_or_gone(exam, &choice.name)?;
        let (mut facts, options) = if after_apply { as_applied(exam, choice) } else { as_stored(exam) };
        let kubelet = &facts.kubelet;
        if !kubelet.rivals.is_empty() || kubelet.exec_start.value().is_none() {
            return lacking_but(
                "it is not clear which unit runs kubelet",
                Code::InstallerAmbiguous.remedy(kubelet.short_unit()),
            );
        }
        if installer::get(&kubelet.installer).has_drop_in() {
            if !matches!(kubelet.drop_in, DropIn::Installed(_)) {
                return lacking("our drop-in is not installed");
            }
            if !matches!(kubelet.loaded, Fact::Unasked | Fact::Present { value: Loaded::Current, .. }) {
                return lacking_but(
                    "systemd has not loaded the unit as it is on disk",
                    "run `systemctl daemon-reload`",
                );
            }
        }

        facts.running = Fact::absent("the next start");
        let next = match decide_offline(&mut facts, &options, Purpose::PreStart).choice {
            Ok(next) => next.arriving(&facts.kubelet),
            Err(failure) => return lacking(format!("its next start would fail: {}", failure.in_one_line())),
        };
        if name_at_start(&facts, &next).is_none_or(|name| !choice.name.is(&name)) {
            return lacking(format!("its next start might not have the name {}", choice.name));
        }
        if exam.decision.has(Code::NodeLabelChanges) {
            let hint = Code::NodeLabelChanges.remedy(facts.kubelet.short_unit());
            return lacking_but("its next start would change the label kubernetes.io/hostname", hint);
        }
        if let Some(id) = next.provider_id.value.as_ref().filter(|id| node.is_none() && !is_instances(exam, &next, id))
        {
            return lacking_but(
                format!("it would create the Node with the provider ID {id}, which may be another instance's"),
                format!(
                    "correct that ID; if it is this machine's, run `systemctl restart {}`",
                    facts.kubelet.short_unit()
                ),
            );
        }
        Ok(Self { unit: facts.kubelet.short_unit().into() })
    }

    pub fn unit(&self) -> &str {
        &self.unit
    }
}

/// An ID for a controller that we do not know is the operator's business.
fn is_instances(exam: Examination, choice: &Choice, id: &ProviderId) -> bool {
    let cloud = cloud::get(&exam.decision.cloud);
    let Some(owner) = cloud::owner_of(id.as_str()).filter(|_| !cloud.is_none()) else { return true };
    match &choice.record.cloud_provider_id {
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

fn as_applied(exam: Examination, choice: &Choice) -> (Facts, Options) {
    let mut facts = exam.facts.clone();
    facts.saved.name = Fact::present("apply", choice.name.to_string());
    facts.saved.record = Fact::present("apply", choice.record.clone());
    if exam.options.all.sets_hostname() {
        facts.hostname = facts.saved.name.clone();
    }
    if facts.kubelet.awaits_reload() || matches!(facts.kubelet.drop_in, DropIn::Missing | DropIn::Broken(..)) {
        facts.kubelet.drop_in = DropIn::Installed(String::new());
        facts.kubelet.loaded = Fact::present("apply", Loaded::Current);
    }
    (facts, exam.options.clone())
}

pub struct AddressPatch(Patch);

impl AddressPatch {
    /// A restart before it changes the Node's version, so this patch tests the Node's identity and the list itself.
    pub fn prove(exam: Examination, choice: &Choice, after_restart: bool) -> Result<Self, Unproven> {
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

/// The `--node-ip` to try for a Node that has no IP. `None` if the operator has chosen one, or has said `none`.
pub fn node_ip_to_try(exam: Examination) -> Option<NodeIpOption> {
    let choice = exam.decision.choice.as_ref().ok()?;
    let is_open = exam.options.all.node_ip.is_none()
        && choice.record.node_ip_option.known()?.0.is_empty()
        && !choice.node_ips.by_operator
        && !installer::terms(&exam.facts.kubelet).finds_address;
    let family = exam.facts.interfaces.value()?.default_route.first().map_or(Family::Ipv4, |ip| Family::of(*ip));
    (is_open && exam.decision.has(Code::NodeNoAddresses) && own_node(exam).is_ok())
        .then(|| NodeIpOption(vec![Selector::Main(family)]))
}

/// Whether the address that `node_ip_to_try` led to would reach kubelet, and the controller would accept it.
pub fn node_ip_is_listed(exam: Examination) -> Result<(), Unproven> {
    const HINT: &str = "let the controller give the address; if it lists one of this machine's, run `kube-nodename repair --node-ip ADDRESS`";
    let kubelet = &exam.facts.kubelet;
    let arriving = exam.decision.choice.as_ref().ok().filter(|_| installer::get(&kubelet.installer).has_drop_in());
    let Some(ip) = arriving.and_then(|choice| choice.arriving(kubelet).node_ips.value.first().copied()) else {
        return lacking_but("we have none that would reach kubelet", HINT);
    };
    match lookup(exam).listing(ip) {
        _ if !exam.decision.has_controller => Ok(()),
        Listing::Listed => Ok(()),
        Listing::OnlyIf(condition) => lacking_but(format!("the controller lists {ip} only if {condition}"), HINT),
        Listing::Never(_) | Listing::Unknown => lacking_but(format!("the controller may not list {ip}"), HINT),
    }
}
