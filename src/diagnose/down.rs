//! Why a node is down, from what the machine itself shows. The API server often cannot be asked
//! then.

use super::levels::Review;
use crate::{
    choose::node_ip,
    model::{
        Advertised, Choice, Code, FaultKind, Gravity, Health, Need, Node, PasswordTrouble, Problem,
        TroubledState, asked, differ,
    },
};

pub fn problems(inputs: &Review, choice: &Choice) -> Result<Vec<Problem>, Need> {
    let unknown = Health::default();
    let health = asked(&inputs.facts.health, Need::Health)?.value().unwrap_or(&unknown);
    asked(&inputs.facts.running, Need::Running)?;
    asked(&inputs.facts.machine_uuid, Need::MachineUuid)?;
    let mut problems = missing_files(inputs, health);
    for advertised in &health.advertised {
        problems.extend(moved_static_pods(inputs, advertised)?);
    }
    problems.extend(moved_etcd_member(inputs, choice)?);
    problems.extend(password(inputs, choice, health));
    problems.extend(locked_out(inputs, choice, health));
    problems.extend(not_running(inputs, health));
    Ok(problems)
}

fn is_reporting(inputs: &Review) -> bool {
    inputs.facts.node.value().is_some_and(Node::is_reporting)
}

fn error_if(is_error: bool) -> Gravity {
    if is_error { Gravity::Unsound } else { Gravity::Warning }
}

fn missing_files(inputs: &Review, health: &Health) -> Vec<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let problem = |file| {
        let message =
            format!("{} requires the environment file {file}, which is absent", kubelet.unit());
        Problem::new(error_if(health.is_booted), Code::InstallerUnfinished, message)
    };
    kubelet.missing_files.iter().map(problem).collect()
}

fn moved_static_pods(inputs: &Review, advertised: &Advertised) -> Result<Option<Problem>, Need> {
    let Advertised { ip, is_etcds, files } = advertised;
    if node_ip::absent(inputs.facts, &[*ip])?.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "the control plane's address {ip} is on no interface; it is in {}",
        files.join(", ")
    );
    if !is_etcds && is_reporting(inputs) {
        let hint = "nothing to do if a NAT or a load balancer has that address; else give it back to this machine";
        return Ok(Some(
            Problem::new(Gravity::Warning, Code::ControlPlaneMoved, message).hint(hint),
        ));
    }
    let hint = format!(
        "if no other machine has it, `ip address add {ip} dev lo` brings the control plane up until the next boot; then \
         give it back for good, or follow the runbook \"Move a kubeadm control plane to a new address\""
    );
    Ok(Some(Problem::of(Code::ControlPlaneMoved, message).hint(hint)))
}

/// K3s and RKE2 exit unless the address that they find for themselves is their etcd member's.
fn moved_etcd_member(inputs: &Review, choice: &Choice) -> Result<Option<Problem>, Need> {
    let Some(ip) = inputs.rancher.etcd_address.filter(|_| inputs.rancher.has_etcd) else {
        return Ok(None);
    };
    if !node_ip::absent(inputs.facts, &[ip])?.is_empty() {
        let (unit, program) = (inputs.unit(), inputs.installer.id);
        let message = format!(
            "etcd's address {ip} is on no interface, so this server is not a member of the etcd cluster"
        );
        let hint = format!(
            "give this machine {ip} again. Only if it is the one server, you may instead run `systemctl stop {unit} && \
             {program} server --cluster-reset && systemctl start {unit}`, which drops every other member"
        );
        return Ok(Some(Problem::of(Code::ControlPlaneMoved, message).hint(hint)));
    }
    let follows_route = choice.node_ips.value.is_empty() && !choice.node_ips.by_operator;
    let routed =
        inputs.facts.interfaces.value().map_or(&[][..], |interfaces| &interfaces.default_route);
    let Some(other) =
        routed.iter().find(|it| it.is_ipv4() == ip.is_ipv4() && **it != ip && follows_route)
    else {
        return Ok(None);
    };
    let message =
        format!("etcd's address is {ip}, and the next start takes the default route's, {other}");
    Ok(Some(
        Problem::new(Gravity::Warning, Code::ControlPlaneMoved, message)
            .hint(format!("run `kube-nodename apply --node-ip {ip}`")),
    ))
}

fn password(inputs: &Review, choice: &Choice, health: &Health) -> Option<Problem> {
    let file = inputs.installer.password_file(&inputs.facts.kubelet)?;
    let last_words = health.unit.as_ref().and_then(|unit| unit.last_words.as_deref());
    let is_reinstalled = !inputs.facts.kubelet.has_credentials()
        && inputs.facts.node.value().is_some_and(|node| {
            !node.is_reporting()
                && differ(node.machine_id.as_ref(), inputs.facts.machine_id.value())
        });
    let evidence = match health.password {
        Some(PasswordTrouble::Gone) => {
            format!("{file} is gone, and the next start draws another password")
        }
        Some(PasswordTrouble::NewerThanCertificate) if !is_reporting(inputs) => {
            format!("{file} is newer than the last start that the server accepted")
        }
        _ if is_reinstalled => {
            format!(
                "the silent Node {} is from an earlier installation, with another password",
                choice.name
            )
        }
        _ if last_words.is_some_and(|words| words.contains("password rejected")) => {
            "the unit's log says so".into()
        }
        _ => return None,
    };
    let hint = format!(
        "restore {file}; or, if no other machine has this name, run `kubectl -n kube-system delete Secret \
         {}.node-password.{}` as an administrator, and then `systemctl restart {}` here",
        choice.name,
        inputs.installer.id,
        inputs.unit()
    );
    let message = format!("the server will answer 'Node password rejected': {evidence}");
    Some(Problem::of(Code::NodePasswordRejected, message).hint(hint))
}

fn locked_out(inputs: &Review, choice: &Choice, health: &Health) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let has_lost_it =
        !kubelet.has_credentials() && !kubelet.has_bootstrap_token && health.is_booted;
    let of = |message| Problem::of(Code::LockedOut, message);
    let problem = match (&health.expired, inputs.facts.node.failed_as(FaultKind::Unauthorized)) {
        _ if has_lost_it => of(format!(
            "the client certificate that {} names is gone",
            kubelet.kubeconfig.as_ref()?
        )),
        (Some(time), _) if !is_reporting(inputs) => of(format!(
            "kubelet's client certificate in {} has expired, at {time}",
            kubelet.client_certificate.origin()
        )),
        (_, Some(fault)) => of(format!("kubelet's credentials are rejected by {}", fault.origin))
            .because(&fault.cause),
        _ => return None,
    };
    Some(problem.hint((inputs.installer.new_credentials)(kubelet, &choice.name)))
}

/// Before its join, kubelet's unit is meant to fail and loop.
fn not_running(inputs: &Review, health: &Health) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let unit = kubelet.unit();
    let has_process = inputs.facts.running.value().is_some();
    let message = match health.unit.as_ref().map(|trouble| trouble.state) {
        Some(TroubledState::Looping) if !(has_process && is_reporting(inputs)) => {
            format!("kubelet is not running: {unit} keeps restarting")
        }
        _ if has_process => return None,
        Some(TroubledState::Failed) => format!("kubelet is not running: {unit} has failed"),
        Some(TroubledState::Stopped) => format!("kubelet is not running: {unit} is stopped"),
        _ => "kubelet is not running".into(),
    };
    let telling = health.unit.as_ref().filter(|trouble| trouble.state != TroubledState::Stopped);
    let words =
        telling.and_then(|trouble| Some(format!("it last said: {}", trouble.last_words.as_ref()?)));
    // Where the processes cannot be listed, only systemd's word is proof.
    let is_proved = health.unit.is_some() || inputs.facts.running.is_absent();
    let is_error = health.is_booted && kubelet.has_credentials() && is_proved;
    Some(Problem::new(error_if(is_error), Code::KubeletNotRunning, message).because_of(words))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Fact, UnitTrouble},
        testing::table::{Outcome, each, levels, run, run_changed},
    };

    fn with(case: &str, health: Health) -> Outcome {
        run_changed(case, |world| world.known.health = Fact::present("", health))
    }

    #[test]
    fn a_kubelet_that_is_not_running_is_an_error_only_on_a_booted_joined_node() {
        levels(
            Code::KubeletNotRunning,
            &[
                ("protected booted stopped", "error"),
                ("protected stopped", "warning"),
                ("booted=looping", "warning"),
                ("protected booted", "none"),
            ],
        );
    }

    #[test]
    fn a_unit_that_has_restarted_is_in_order_once_its_node_reports() {
        levels(
            Code::KubeletNotRunning,
            &[
                ("protected booted=looping node", "none"),
                ("protected booted=looping node node.ready=Unknown", "error"),
                ("protected booted=looping node stopped", "error"),
            ],
        );
    }

    #[test]
    fn the_log_is_quoted_unless_somebody_has_stopped_the_unit() {
        let message = |state: &str| {
            let outcome = run(&format!("protected stopped booted={state}"));
            outcome.finding(Code::KubeletNotRunning).message.replace("kubelet is not running: ", "")
        };
        each(
            message,
            &[
                ("failed", "kubelet.service has failed: it last said: x"),
                ("stopped", "kubelet.service is stopped"),
            ],
        );
    }

    #[test]
    fn an_expired_certificate_locks_out_a_node_that_does_not_report() {
        let expired = || Health { expired: Some("2020".into()), ..Health::default() };
        each(
            |case| with(case, expired()).level(Code::LockedOut),
            &[("protected", "error"), ("protected node", "none")],
        );
    }

    #[test]
    fn a_rejection_is_a_lock_out() {
        assert_eq!(with("protected rejected", Health::default()).level(Code::LockedOut), "error");
    }

    #[test]
    fn a_control_planes_address_may_be_a_load_balancers_unless_it_is_etcds() {
        let level = |case, ip: &str, is_etcds| {
            let advertised =
                vec![Advertised { ip: ip.parse().unwrap(), is_etcds, files: Vec::new() }];
            with(case, Health { advertised, ..Health::default() }).level(Code::ControlPlaneMoved)
        };
        assert_eq!(level("protected node", "10.9.9.9", false), "warning");
        assert_eq!(level("protected node", "10.9.9.9", true), "error");
        assert_eq!(level("protected", "10.9.9.9", false), "error");
        assert_eq!(level("protected", "10.0.0.5", true), "none");
    }

    #[test]
    fn a_k3s_server_needs_its_etcd_members_address_on_the_default_route_or_as_its_node_ip() {
        let server = "k3s certificate=host ips=10.0.0.5,fd00::5 eth1=10.1.0.5";
        each(
            |rest| run(&format!("{server} {rest}")).level(Code::ControlPlaneMoved),
            &[
                ("etcd=10.9.9.9", "error"),
                ("etcd=10.1.0.5", "warning"),
                ("etcd=10.0.0.5", "none"),
                ("etcd=10.1.0.5 | check --node-ip=10.1.0.5", "none"),
                ("etcd=10.1.0.5 flannel-iface", "none"),
            ],
        );
    }

    #[test]
    fn a_new_password_is_rejected_until_the_node_reports() {
        let newer = || Health {
            password: Some(PasswordTrouble::NewerThanCertificate),
            ..Health::default()
        };
        each(
            |case| with(case, newer()).level(Code::NodePasswordRejected),
            &[("k3s protected", "error"), ("k3s protected node", "none"), ("protected", "none")],
        );
    }

    #[test]
    fn a_silent_node_with_another_machine_id_has_an_earlier_installations_password() {
        let node = "k3s machine-id=new node node.machine-id=old";
        levels(
            Code::NodePasswordRejected,
            &[
                (&format!("{node} node.ready=Unknown"), "error"),
                (node, "none"),
                (&format!("{node} node.ready=Unknown machine-id=old"), "none"),
                (&format!("{node} node.ready=Unknown certificate=host"), "none"),
            ],
        );
    }

    #[test]
    fn the_units_log_can_show_a_rejected_password() {
        let last_words = Some("Node password rejected".into());
        let unit = Some(UnitTrouble { state: TroubledState::Looping, last_words });
        let outcome = with("k3s", Health { unit, ..Health::default() });
        assert_eq!(outcome.level(Code::NodePasswordRejected), "error");
    }

    #[test]
    fn no_line_of_the_journal_is_published() {
        let finding = crate::testing::table::run("certificate=host booted=failed")
            .finding(Code::KubeletNotRunning);
        assert!(finding.message.contains("last said"));
        assert_eq!(
            finding.for_publishing().message,
            "kubelet is not running: kubelet.service has failed"
        );
    }
}
