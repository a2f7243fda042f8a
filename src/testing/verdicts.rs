//! Holds `check` and `audit` to what the model in `tests/twins/` knows to be true of a machine.

use super::{
    audits::{audit_in, report},
    search::{describe, world_of},
    sketch,
    twins::{
        Harm,
        site::{Product, Site, Standing},
    },
};
use crate::{
    diagnose::levels::Purpose,
    model::{Code, Decision, Fact, FaultKind, Level, Node, Protection, Scope},
};
use serde_json::json;

/// A machine that has not joined has no verdict to page on.
pub fn judge(site: &Site, product: &mut impl Product) -> Result<(), Harm> {
    let Some(name) = site.host.certificate.as_deref() else { return Ok(()) };
    let decision = check(site, name);
    let mut after_a_start = |hostname: &str| {
        let mut site = Site { is_api_down: false, ..site.clone() };
        site.host.hostname = hostname.into();
        site.start(product).map(|()| site)
    };
    let is_well = |site: &Site| {
        site.standing() == Standing::Works && !site.is_impostor() && site.acts_as() == Some(name)
    };
    let stays_well = is_well(&after_a_start(&site.host.hostname)?);
    if decision.protection() == Protection::Protected {
        let renamed = after_a_start("elsewhere")?;
        let saved = decision.choice.as_ref().map(|it| it.name.as_str());
        if renamed.host.running.is_some_and(|kubelet| saved != Ok(&kubelet.name)) {
            return Err("it is called protected, and a new hostname renames it");
        }
    }
    let faults: Vec<_> = decision
        .all_findings()
        .filter(|it| it.level == Level::Error && !it.code().is_about_protection())
        .collect();
    let own_id = product.instance(site.host.board).map(|it| it.provider_id);
    let has_old_id = site.setup.has_controller
        && site.own_node().is_some_and(|it| it.provider_id.is_some() && it.provider_id != own_id);
    let is_id_unknown = decision.has(Code::CloudUnreachable) || decision.has(Code::BoardReplaced);
    // A disk that has moved, and lost our package before any start has taken it up. `check` goes on
    // asking for `apply --name`.
    let awaits_its_name = site.has_foreign_record && !site.has_package();
    if (has_old_id && is_id_unknown) || awaits_its_name {
        return Ok(());
    }
    let is_sound = is_well(site) && stays_well && !has_old_id;
    if !site.api_answers() {
        let has_said_so = decision.has(Code::NodeNotSeen) || !faults.is_empty();
        return if has_said_so { Ok(()) } else { Err("it is called sound, and was not seen") };
    }
    let findings = json!({"findings": faults, "node_state": node(site, name).map(|it| it.state())});
    let nodes = site.nodes.keys().filter_map(|name| node(site, name)).collect();
    let audit = audit_in(&Scope::default(), nodes, &[report(name, 0, &[], findings)]);
    let own = audit.nodes.iter().filter(|it| it.name == name).flat_map(|it| &it.findings);
    let has_failed_audit = own.into_iter().any(|it| it.level == Level::Error);
    match (is_sound, !faults.is_empty(), has_failed_audit) {
        (true, true, _) => Err("check finds an error, and nothing is wrong"),
        (true, _, true) => Err("audit finds an error, and nothing is wrong"),
        (false, false, _) => Err("check finds no error on a broken node"),
        (false, _, false) => Err("audit finds no error on a broken node"),
        _ => Ok(()),
    }
}

fn check(site: &Site, name: &str) -> Decision {
    let host = &site.host;
    let mut words = format!("{} booted uuid=board-{}", describe(site), host.board);
    if !site.has_package() {
        words += " no-drop-in";
    }
    match &host.running {
        Some(_) if site.is_k3s() => words += " embedded",
        Some(kubelet) => {
            let flag =
                if kubelet.has_our_name { Some(&kubelet.name) } else { host.name_flag.as_ref() };
            let [flag, ip, id] = [flag, kubelet.node_ip.as_ref(), kubelet.provider_id.as_ref()]
                .map(|it| it.map_or("", String::as_str));
            words += &format!(" running={flag} running-ip={ip} running-id={id}");
        }
        None => {}
    }
    let (mut world, _) = world_of(site, &words);
    let chosen = world.name(Purpose::Check, "").map_or(name.into(), |it| it.to_string());
    world.known.node = match site.api_answers() {
        true => Fact::new("API", Ok(node(site, &chosen))),
        false => Fact::Failed(FaultKind::Unanswered.at("API", "down")),
    };
    world.decide(Purpose::Check, "").2
}

/// A live original has reported last. `tests/cli/verdicts.rs` has the two taking turns.
fn node(site: &Site, name: &str) -> Option<Node> {
    let node = site.nodes.get(name)?;
    let is_originals = site.live_original() == Some(name);
    let board = if is_originals { 0 } else { node.board };
    let ready = if is_originals || site.acts_as() == Some(name) { "True" } else { "Unknown" };
    let by_controller = match (node.is_tainted, site.setup.has_controller) {
        (true, _) => "tainted",
        (false, true) => "node.kubernetes.io/instance-type=large",
        (false, false) => "",
    };
    let id = node.provider_id.as_deref().unwrap_or_default();
    let ip = if is_originals { "10.0.2.99" } else { &node.address };
    Some(sketch::node(&format!(
        "{name} ready={ready} uuid=board-{board} ips={ip} id={id} label={} {by_controller}",
        node.label
    )))
}
