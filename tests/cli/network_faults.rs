//! Every kind of fault at the requests that only AWS has: a passing one costs only time, and a
//! lasting one writes nothing. `contract.rs` does the same for the first requests of every cloud.

use crate::harness::*;
use std::{
    sync::{Arc, Barrier},
    thread,
};

/// Each fault that a retry may get past, with words that the error must keep when it lasts.
fn faults(elsewhere: &Server) -> [(Reply, &'static [&'static str]); 10] {
    [
        (Reply::Refuse, &["refused", "closed", "reset", "HTTP"]),
        (Reply::Reset, &["reset"]),
        (Reply::Hang, &["timed out"]),
        (Reply::Drip, &["timed out"]),
        (Reply::CutShort, &["end of file"]),
        (Reply::page(401), &["HTTP 401"]),
        (Reply::page(429), &["HTTP 429"]),
        (Reply::page(503), &["HTTP 503"]),
        (Reply::Redirect(elsewhere.url()), &["HTTP 307"]),
        (Reply::page(200), &["HTML", "XML"]),
    ]
}

/// Runs the cases side by side, since they mostly wait.
pub fn for_each_fault(case: impl Fn(Reply, &[&str]) + Sync) {
    let elsewhere = Server::start(|_| Reply::ok("redirected"));
    thread::scope(|scope| {
        for (reply, causes) in faults(&elsewhere) {
            let case = &case;
            thread::Builder::new()
                .name(format!("{reply:?}"))
                .spawn_scoped(scope, move || case(reply, causes))
                .unwrap();
        }
    });
    assert!(elsewhere.requests().is_empty());
}

pub fn assert_lasting(machine: &Machine, line: &str, place: &str, causes: &[&str]) {
    let run = machine.run_unchanged(&format!("{line} --timeout 2s"), 3);
    run.logs(place).logs("hint:");
    assert!(causes.iter().any(|cause| run.stderr.contains(cause)), "{}", run.stderr);
}

fn at_request(request: &str) {
    const APPLY: &str = "apply --node-ip dual --from {tag:Name}.{private-dns}";
    let instance = |reply, times| {
        let (aws, machine) = custom_domain();
        aws.set("tags/instance", "Name");
        aws.set("tags/instance/Name", "tools");
        aws.set("ipv6", "2001:db8::5");
        machine.set_addresses(&["10.0.0.5", "2001:db8::5"]);
        aws.fail(request, reply, times);
        (aws, machine)
    };
    for_each_fault(|reply, causes| {
        let (aws, machine) = instance(reply.clone(), 1);
        machine.run(APPLY).ok().lacks("warning");
        assert!(aws.faults_are_spent());
        assert_eq!(
            machine.print("kubelet-args"),
            format!(
                "--hostname-override=tools.{PDN} --provider-id={PROVIDER_ID} --node-ip=10.0.0.5,2001:db8::5"
            )
        );

        // A server that goes down takes its other requests with it, so any of them may be the one
        // to report.
        let (_aws, machine) = instance(reply.clone(), usize::MAX);
        let place = if reply == Reply::Refuse { "http://127." } else { request };
        let is_unheard = matches!(reply, Reply::Refuse | Reply::Reset | Reply::Hang | Reply::Drip);
        if request == API && is_unheard {
            assert_lasting(&machine, &format!("{APPLY} --ec2-api required"), place, causes);
            machine.run(&format!("{APPLY} --timeout 2s")).ok().logs("EC2 did not confirm it");
        } else {
            assert_lasting(&machine, APPLY, place, causes);
        }
    });
    let (_aws, machine) = instance(Reply::Endless, usize::MAX);
    machine.run_unchanged(APPLY, 1).logs("larger than the limit");
}

macro_rules! at_requests {
    ($($(#[$gate:meta])* $test:ident: $request:expr,)*) => { $(#[test] $(#[$gate])* fn $test() { at_request($request) })* };
}

at_requests! {
    ipv6: "ipv6",
    tag_list: "tags/instance",
    tag: "tags/instance/Name",
    #[cfg(feature = "ec2-api")] role_name: "security-credentials/",
    #[cfg(feature = "ec2-api")] role_keys: "security-credentials/node",
    #[cfg(feature = "ec2-api")] describe_instances: API,
}

#[test]
fn a_hang_does_not_hide_the_error_before_it() {
    let (aws, machine) = default_vpc();
    aws.fail("instance-id", Reply::page(503), 1);
    aws.fail("instance-id", Reply::Hang, usize::MAX);
    machine.run_unchanged("apply --timeout 2s", 3).logs("timed out").logs("HTTP 503");
}

/// No GET is answered until all six have come, which only a client that sends them together gets
/// past.
#[test]
fn a_first_start_is_two_round_trips_deep() {
    let (aws, mut machine) = default_vpc();
    let (aws, together) = (Arc::new(aws), Barrier::new(6));
    let gate = Server::start(move |request| {
        if request.method == "GET" {
            together.wait();
        }
        aws.state().imds(request)
    });
    machine.env.insert("AWS_EC2_METADATA_SERVICE_ENDPOINT", gate.url());
    machine.run("apply --node-ip ipv4").ok();
    assert_eq!(gate.requests().len(), 7);
}
