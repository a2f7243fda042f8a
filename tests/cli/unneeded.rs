//! A value that the choice does not need never fails it, and one that it needs gets the whole
//! deadline.

use crate::{harness::*, support::dns};
use std::{net::UdpSocket, thread, time::Duration};

#[test]
fn a_bad_value_counts_only_when_it_is_needed() {
    for (path, options) in [
        ("ipv6", "--node-ip ipv6"),
        ("local-ipv4", "--node-ip ipv4"),
        ("local-hostname", "--from metadata-hostname"),
        ("placement/availability-zone", "--provider-id auto"),
    ] {
        named(path, || {
            let (aws, machine) = default_vpc();
            aws.set(path, "network/");
            assert_eq!(machine.print("name --from instance-id --provider-id none"), ID);
            machine.run_unchanged(&format!("apply --timeout 1s {options}"), 3).logs(path);
        });
    }
}

#[cfg(feature = "ec2-api")]
#[test]
fn a_role_that_ec2_may_not_assume_is_a_refusal() {
    let (aws, machine) = custom_domain();
    aws.set("iam/security-credentials/node", r#"{"Code":"AssumeRoleUnauthorizedAccess"}"#);
    machine.run("apply").ok().prints(PDN).logs("AssumeRoleUnauthorizedAccess");
    assert_eq!(aws.imds.requests().iter().filter(|it| it.path.ends_with("/node")).count(), 1);
}

#[test]
fn metadata_that_only_the_node_ip_needs_is_awaited() {
    let (aws, machine) = default_vpc();
    aws.imds.stop();
    let line = "print node-ip --from hostname --provider-id none --node-ip ipv4 --timeout 60s";
    let come_up = || {
        thread::sleep(Duration::from_secs(2));
        aws.imds.resume();
    };
    while_waiting(&machine, line, "the AWS metadata service", come_up).ok().prints("10.0.0.5");
}

#[test]
fn the_vpcs_resolver_spares_the_role_and_the_api() {
    let (aws, mut machine) = custom_domain();
    machine.env.insert("KUBE_NODENAME_DNS_SERVER", dns::serve(&[(PDN, [10, 0, 0, 5].into())]));
    machine.run("apply").ok().prints(PDN).prints("the VPC's resolver confirms it");
    assert!(
        aws.api.requests().is_empty()
            && aws.imds.requests().iter().all(|it| !it.path.contains("iam"))
    );
    assert_eq!(machine.record()["confirmed"], true);
}

#[cfg(feature = "ec2-api")]
#[test]
fn any_other_answer_leaves_the_name_to_the_api() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    for (server, options) in [
        (dns::serve(&[]), ""),
        (dns::serve(&[(PDN, [10, 0, 0, 6].into())]), ""),
        (dns::serve(&[(PDN, [10, 0, 0, 5].into()), (PDN, [10, 0, 0, 6].into())]), ""),
        (silent.local_addr().unwrap().to_string(), ""),
        ("127.0.0.1:9".into(), ""),
        (dns::serve(&[(PDN, [10, 0, 0, 5].into())]), "--ec2-api required"),
    ] {
        let (aws, machine) = custom_domain();
        aws.state().private_dns = "from-the-api".into();
        assert_eq!(
            machine.print(&format!("name --dns-server {server} {options}")),
            "from-the-api",
            "{server}"
        );
    }
}

#[cfg(not(feature = "ec2-api"))]
#[test]
fn a_silent_resolver_leaves_the_derived_name() {
    let (silent, (_aws, machine)) = (UdpSocket::bind("127.0.0.1:0").unwrap(), custom_domain());
    assert_eq!(machine.print(&format!("name --dns-server {}", silent.local_addr().unwrap())), PDN);
}

#[test]
fn a_periodic_check_makes_no_api_call() {
    let (aws, machine) = custom_domain();
    machine.run("apply").ok();
    machine.register(PDN);
    let calls = aws.api.requests().len();
    machine.run("check --node none").ok().lacks("cloud-unreachable");
    assert_eq!(aws.api.requests().len(), calls);
}
