//! The one proof that lets us change the files of a running node: for `repair`, the chart's
//! `protect` and the packages. It guards the Node's name, hostname label, addresses and provider
//! ID. Our own record is no part of it.

use crate::{
    cloud,
    cloud::{controller::Listing, definition::Lookup},
    diagnose::{
        levels::Purpose,
        ownership::{Ownership, ownership},
        supply::decide_offline,
    },
    model::{
        Choice, Code, Decision, Delivery, DiskOwner, DropIn, Exit, Fact, Facts, Node, NodeName,
        Patience, Problem, ProviderId, ProviderIdOption, Reach, Tag, join, quoted_id,
    },
    options::{Given, Options},
};
use std::net::IpAddr;

/// A node as `check` has found it.
#[derive(Clone, Copy)]
pub struct Examination<'a> {
    pub facts: &'a Facts,
    pub options: &'a Options,
    pub decision: &'a Decision,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    /// A person has asked for this one node, and so may move its address.
    Repair,
    /// The chart or a package, which come to many nodes unattended.
    Protect,
}

/// What is missing from a proof.
pub fn lacking<T>(missing: impl Into<String>) -> Result<T, Problem> {
    Err(Problem::of(Code::StepUnproven, missing))
}

/// The same, with what a person can do about it.
pub fn lacking_but<T>(missing: impl Into<String>, hint: impl Into<String>) -> Result<T, Problem> {
    Err(Problem::of(Code::StepUnproven, missing).hint(hint))
}

/// `what` says what is not done for this lack.
pub fn refusal(code: Code, what: &str, mut lack: Problem) -> Problem {
    lack.message = format!("{what}, because {}", lack.message);
    let lack = if lack.code == Code::StepUnproven { lack } else { lack.with_unit("kubelet") };
    lack.with_code(code).with_exit(Exit::Conflict)
}

/// A choice that may be written, with the facts and options that it was proved on. Only [`approve`]
/// makes one.
pub struct Approved {
    facts: Facts,
    options: Options,
    choice: Choice,
}

impl Approved {
    pub fn parts(&self) -> (&Facts, &Options, &Choice) {
        (&self.facts, &self.options, &self.choice)
    }
}

/// What `apply` would choose on these facts.
pub fn proposal(facts: &Facts, options: &Options) -> Result<Choice, Problem> {
    decide_offline(&mut facts.clone(), options, Purpose::Apply).choice
}

pub fn approve(exam: Examination, actor: Actor) -> Result<Approved, Problem> {
    let Examination { facts, options, .. } = exam;
    let kubelet = &facts.kubelet;
    let choice = proposal(facts, options)?;
    if let Some(id) = requested_provider_id(exam).filter(|id| !controller_takes(exam, id)) {
        return lacking(format!(
            "the cloud controller would not read the provider ID {id} as this machine"
        ));
    }
    let has_no_node =
        kubelet.disabled_by.is_some() || !(choice.has_joined || kubelet.has_credentials());
    let node = if has_no_node { None } else { own_or_gone(exam, &choice.name)? };
    keeps_label(exam)?;
    let addresses = AddressChange::of(facts, &choice);
    addresses.is_listed(exam)?;
    if actor == Actor::Protect {
        reaches_kubelet(exam)?;
        if let Some(node) = node {
            addresses.is_no_move(facts, node)?;
            keeps_provider_id(exam, &choice, node)?;
        }
    }
    Ok(Approved { facts: facts.clone(), options: options.clone(), choice })
}

/// The Node of the chosen name, if it was read and is this machine's.
pub fn own_node<'a>(exam: Examination<'a>) -> Result<&'a Node, Problem> {
    let (Ok(choice), Fact::Present { value: node, .. }) = (&exam.decision.choice, &exam.facts.node)
    else {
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
pub fn own_or_gone<'a>(
    exam: Examination<'a>,
    name: &NodeName,
) -> Result<Option<&'a Node>, Problem> {
    if exam.decision.has(Code::CredentialsDiffer) {
        return lacking("kubelet's certificate has another name");
    }
    if !exam.facts.node.is_absent() {
        return own_node(exam).map(Some);
    }
    match exam.facts.kubelet.certified_name() {
        _ if exam.decision.disk == DiskOwner::Unverified => {
            lacking("this disk may be a copy of another machine's")
        }
        Some(certified) if certified == name => Ok(None),
        Some(certified) => {
            lacking(format!("that would turn the node {certified} into a second Node, {name}"))
        }
        None => lacking_but(
            format!(
                "the cluster has no Node {name}, and no certificate shows that this node had that name"
            ),
            "find this machine in `kubectl get nodes`, and run `kube-nodename repair --name NAME`; if it has no Node, restart kubelet",
        ),
    }
}

pub fn keeps_label(exam: Examination) -> Result<(), Problem> {
    if exam.decision.has(Code::NodeLabelChanges) {
        let hint = Code::NodeLabelChanges.remedy(exam.facts.kubelet.short_unit());
        return lacking_but(
            "kubelet's next start would change the label kubernetes.io/hostname",
            hint,
        );
    }
    Ok(())
}

/// A drop-in that hands kubelet nothing protects nothing, and is one more thing that can fail.
fn reaches_kubelet(exam: Examination) -> Result<(), Problem> {
    let kubelet = &exam.facts.kubelet;
    let has_way = kubelet.exec_start.value().is_some()
        && matches!(kubelet.delivery, Delivery::Works | Delivery::Outvoted(_));
    if has_way || !kubelet.installer().has_drop_in() {
        return Ok(());
    }
    let is_cause = |code: Code| {
        code != Code::DropInMissing && code != Code::NotSaved && code.is(Tag::Unprotected)
    };
    match exam.decision.findings.iter().find(|finding| is_cause(finding.code())) {
        Some(cause) => lacking_but(&cause.message, &cause.remedy),
        None => lacking("our values would not reach kubelet"),
    }
}

/// The cloud's own ID may take the place of an old instance's. An option may not take the place of
/// the Node's.
fn keeps_provider_id(exam: Examination, choice: &Choice, node: &Node) -> Result<(), Problem> {
    match (requested_provider_id(exam), &node.provider_id) {
        (Some(id), Some(nodes))
            if !cloud::get(&choice.record.cloud).is_same_instance(id.as_str(), nodes) =>
        {
            lacking(format!(
                "the option gives the provider ID {id}, and the Node has {}",
                quoted_id(nodes)
            ))
        }
        _ => Ok(()),
    }
}

/// The ID that the operator asks for, by a flag, a variable or a key.
pub fn requested_provider_id<'a>(exam: Examination<'a>) -> Option<&'a ProviderId> {
    match exam.options.all.provider_id.as_ref()? {
        ProviderIdOption::Literal(id) => Some(id),
        ProviderIdOption::Template(_) => {
            let setting = &exam.decision.choice.as_ref().ok()?.provider_id;
            setting.value.as_ref().filter(|_| !setting.by_operator)
        }
        ProviderIdOption::Auto | ProviderIdOption::None => None,
    }
}

pub fn controller_takes(exam: Examination, id: &ProviderId) -> bool {
    let cloud = cloud::get(&exam.decision.cloud);
    let clouds =
        exam.decision.choice.as_ref().ok().and_then(|choice| choice.clouds_provider_id.as_ref());
    match cloud::owner_of(id.as_str()) {
        Some(owner) if (owner.controller.instance_in)(id.as_str()).is_none() => false,
        Some(owner) if owner.id == cloud.id => {
            clouds.is_none_or(|ours| cloud.is_same_instance(id.as_str(), ours.as_str()))
        }
        Some(owner) if !owner.is_none() => cloud.is_none(),
        _ => id.has_scheme() && (cloud.is_none() || cloud.is_optional()),
    }
}

pub fn lookup<'a>(exam: Examination<'a>) -> Lookup<'a> {
    let Examination { facts, options, decision } = exam;
    let cloud = cloud::get(&decision.cloud);
    Lookup {
        reach: Reach::Metadata,
        ..Lookup::new(cloud, facts, &options.for_cloud, Patience::Brief)
    }
}

/// The node IPs that kubelet's next start gets from us, as things stand and after the act.
struct AddressChange {
    before: Vec<IpAddr>,
    after: Vec<IpAddr>,
}

impl AddressChange {
    fn of(facts: &Facts, choice: &Choice) -> Self {
        let is_installed = matches!(facts.kubelet.drop_in, DropIn::Installed(_));
        let stored = || proposal(facts, &Options::for_machine(&Given::default(), facts)).ok();
        let before = is_installed
            .then(stored)
            .flatten()
            .map(|choice| delivered_ips(facts, &choice))
            .unwrap_or_default();
        Self { before, after: delivered_ips(facts, choice) }
    }

    /// A controller leaves a Node tainted, or its addresses frozen, if it does not list the node
    /// IP.
    fn is_listed(&self, exam: Examination) -> Result<(), Problem> {
        let is_judged =
            self.after != self.before && exam.facts.kubelet.flags.has_external_provider();
        for ip in self.after.iter().filter(|_| is_judged) {
            if let Listing::Never(listed) = lookup(exam).listing(*ip) {
                return lacking_but(
                    format!("the controller lists only {listed}, and not {ip}"),
                    "give another --node-ip",
                );
            }
        }
        Ok(())
    }

    /// Giving an address to a Node that has none is no move.
    fn is_no_move(&self, facts: &Facts, node: &Node) -> Result<(), Problem> {
        let stays = match self.after.as_slice() {
            after if after == self.before || !node.has_ip() => true,
            [] => {
                is_kubelets_own_pick(facts, &self.before)
                    || !node.ips().any(|ip| self.before.contains(&ip))
            }
            after => is_what_it_has(node, after),
        };
        if stays {
            return Ok(());
        }
        let to = if self.after.is_empty() {
            "one of kubelet's own choosing".into()
        } else {
            join(&self.after, ", ")
        };
        lacking_but(
            format!("the Node's address would move from {} to {to}", join(node.ips(), ", ")),
            format!(
                "correct node-ip; or give this one node its own, with `kubectl nodename repair {} --yes --node-ip SUBNET`",
                node.name
            ),
        )
    }
}

/// Those that we add, and that arrive.
pub fn delivered_ips(facts: &Facts, choice: &Choice) -> Vec<IpAddr> {
    let setting = choice.arriving(&facts.kubelet).node_ips;
    let arrives = !setting.by_operator && facts.kubelet.installer().has_drop_in();
    if arrives { setting.value } else { Vec::new() }
}

/// With no `--node-ip`, kubelet takes one address: the default route's, and IPv4 if there is one.
pub fn is_kubelets_own_pick(facts: &Facts, ips: &[IpAddr]) -> bool {
    let own = facts
        .interfaces
        .value()
        .and_then(|it| it.default_route.iter().copied().min_by_key(IpAddr::is_ipv6));
    ips.is_empty() || ips == own.as_slice()
}

/// The Node has each of these, and its first address of each family is among them.
fn is_what_it_has(node: &Node, ips: &[IpAddr]) -> bool {
    let first_of = |is_ipv4: bool| node.internal_ips().find(|ip| ip.is_ipv4() == is_ipv4);
    ips.iter().all(|ip| node.ips().any(|its| its == *ip))
        && [true, false].into_iter().filter_map(first_of).all(|first| ips.contains(&first))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::parse_addresses,
        testing::{
            sketch,
            table::{each, run},
        },
    };

    #[test]
    fn an_address_moves_if_the_first_of_a_family_changes_or_goes() {
        for (has, gets, stays) in [
            ("10.0.0.1", "10.0.0.1", true),
            ("10.0.0.1,10.0.0.2", "10.0.0.1", true),
            ("10.0.0.1,10.0.0.2", "10.0.0.2", false),
            ("10.0.0.1,fd00::1", "10.0.0.1", false),
            ("10.0.0.1", "10.0.0.1,fd00::1", false),
            ("", "10.0.0.1", true),
        ] {
            let change = AddressChange { before: Vec::new(), after: parse_addresses(gets) };
            assert_eq!(
                change
                    .is_no_move(&Facts::default(), &sketch::node(&format!("a ips={has}")))
                    .is_ok(),
                stays,
                "{has} to {gets}"
            );
        }
    }

    fn passes(actor: Actor) -> impl Fn(&str) -> bool {
        move |case| approve(run(case).exam(), actor).is_ok()
    }

    #[test]
    fn a_joined_nodes_node_must_be_this_machines_or_certainly_gone() {
        each(
            passes(Actor::Repair),
            &[
                ("certificate=a node", true),
                ("certificate=a", false),
                ("certificate=a node node.ips=10.9.9.9", false),
                ("certificate=a uuid=a node node.uuid=b", false),
                ("certificate=a node node.name=b", false),
                ("certificate=a no-node", true),
                ("kubeconfig serving=a no-node | check --name=b", false),
                ("kubeconfig no-node", false),
                ("protected no-kubeconfig no-node", false),
                ("hetzner fingerprint= protected silent no-node", false),
            ],
        );
    }

    #[test]
    fn a_machine_that_has_no_node_yet_needs_no_proof_of_one() {
        each(passes(Actor::Protect), &[("", true), ("certificate=a disabled", true)]);
    }

    #[test]
    fn nobody_may_change_the_hostname_label() {
        each(passes(Actor::Repair), &[("certificate=a node node.label=b", false)]);
    }

    #[test]
    fn only_repair_goes_on_where_our_flags_would_not_reach_kubelet() {
        each(passes(Actor::Repair), &[("certificate=a node delivery=unused", true)]);
        each(
            passes(Actor::Protect),
            &[
                ("certificate=a node delivery=unused", false),
                ("certificate=a node no-unit", false),
                ("certificate=a node no-unit k0s", true),
            ],
        );
    }

    #[test]
    fn the_refusal_names_what_keeps_our_flags_from_kubelet() {
        let outcome = run("certificate=a node delivery=unused");
        let lack = approve(outcome.exam(), Actor::Protect).err().unwrap();
        assert_eq!(lack.message, outcome.finding(Code::DropInUnused).message);
    }

    #[test]
    fn only_repair_may_move_the_address() {
        let moves = "eth1=10.1.0.5 certificate=a node | check --node-ip=interface:eth1";
        each(passes(Actor::Repair), &[(moves, true)]);
        let given = "eth1=10.1.0.5 --node-ip=interface:eth1 protected node";
        each(
            passes(Actor::Protect),
            &[
                (moves, false),
                (&format!("k0s {moves}"), true),
                (&format!("node-ip=10.1.0.5 {moves}"), true),
                ("certificate=a node | check --node-ip=ipv4", true),
                (given, true),
                (&format!("{given} node.ips=10.1.0.5 | check --node-ip=none"), false),
                (&format!("{given} | check --node-ip=none"), true),
                ("--node-ip=ipv4 protected node | check --node-ip=none", true),
            ],
        );
    }

    #[test]
    fn a_new_address_must_be_one_that_the_controller_lists() {
        let node = "digitalocean eth1=10.1.0.5 certificate=vm node";
        each(
            passes(Actor::Repair),
            &[
                (&format!("{node} external | check --node-ip=interface:eth1"), false),
                (&format!("{node} | check --node-ip=interface:eth1"), true),
                (&format!("{node} external --node-ip=interface:eth1 protected"), true),
            ],
        );
    }

    #[test]
    fn an_option_may_not_give_another_id_than_the_node_has() {
        each(
            passes(Actor::Protect),
            &[
                ("certificate=a node node.id=b://b | check --provider-id=a://c", false),
                ("certificate=a node node.id=b://b | check --provider-id=a://{hostname}", false),
                ("certificate=a node node.id=a://b | check --provider-id=a://b", true),
            ],
        );
    }

    #[test]
    fn the_controller_must_read_a_requested_id_as_this_machine() {
        let takes = |case: &str| {
            let (machine, id) = case.split_once(' ').unwrap();
            controller_takes(run(machine).exam(), &id.parse().unwrap())
        };
        each(
            takes,
            &[
                ("hetzner hcloud://1", true),
                ("hetzner hcloud://2", false),
                ("hetzner digitalocean://1", false),
                ("hetzner metal://a", false),
                ("vsphere metal://a", true),
                ("vsphere metal3://a/b/c", true),
                (" hcloud://2", true),
                (" hcloud://x", false),
                (" metal://a", true),
                (" no-scheme", false),
            ],
        );
    }
}
