//! 5,000 instances that start at once against EC2's rate limit, in simulated time, with the
//! product's own retry policy.
//!
//! How many API calls an instance needs when nothing fails is not assumed: one real run for each
//! kind of VPC counts them.

#[path = "../src/net/backoff.rs"]
#[allow(dead_code)]
mod backoff;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{cmp::Reverse, collections::BinaryHeap, time::Duration};
use support::{
    aws::{Aws, PDN},
    dns,
    machine::Machine,
};

const INSTANCES: usize = 5000;
/// The account's token bucket for Describe calls, which nothing else uses here.
const BUCKET: f64 = 100.0;
const REFILL_PER_SECOND: f64 = 20.0;
const ROUND_TRIP: Duration = Duration::from_millis(50);
/// The default `--timeout`, after which the run fails and kubelet's `RestartSec=` passes.
const DEADLINE: Duration = Duration::from_secs(39);
const RESTART: Duration = Duration::from_secs(10);

fn main() {
    let Ok(binary) = std::env::var("BENCH_BINARY") else {
        return eprintln!("run this benchmark with benches/run");
    };
    fastrand::seed(1);
    println!("\n{INSTANCES} instances at once, simulated");
    for (label, domain, resolves) in [
        ("default DHCP options", None, false),
        ("custom DHCP domain, resolver confirms", Some("corp.example"), true),
        ("custom DHCP domain, API needed", Some("corp.example"), false),
    ] {
        let aws = Aws::start();
        let machine = Machine::on_aws(&aws);
        domain.inspect(|domain| machine.set_dhcp_domain(&aws, domain));
        let resolver = dns::serve(resolves.then_some((PDN, [10, 0, 0, 5].into())).as_slice());
        assert!(
            machine
                .command(&binary, &["pre-start", "--dns-server", &resolver])
                .output()
                .unwrap()
                .status
                .success()
        );
        match aws.api.requests().len() {
            0 => println!("{label}: 0 API calls, so each node takes one first start"),
            1 => println!("{label}: {}", simulate()),
            calls => panic!("one instance made {calls} calls"),
        }
    }
}

fn simulate() -> String {
    let fresh = |start: Duration| (start + DEADLINE, backoff::EC2_API.throttled);
    let mut runs = vec![fresh(Duration::ZERO); INSTANCES];
    let mut due: BinaryHeap<_> =
        (0..INSTANCES).map(|instance| Reverse((Duration::ZERO, instance))).collect();
    let (mut tokens, mut refilled) = (BUCKET, Duration::ZERO);
    let (mut calls, mut restarts, mut named) = (0, 0, Vec::new());

    while let Some(Reverse((now, instance))) = due.pop() {
        calls += 1;
        tokens = BUCKET.min(tokens + (now - refilled).as_secs_f64() * REFILL_PER_SECOND);
        refilled = now;
        if tokens >= 1.0 {
            tokens -= 1.0;
            named.push(now + ROUND_TRIP);
            continue;
        }
        let (deadline, backoff) = &mut runs[instance];
        let mut next = now + ROUND_TRIP + backoff.pause();
        if next >= *deadline {
            next = *deadline + RESTART;
            runs[instance] = fresh(next);
            restarts += 1;
        }
        due.push(Reverse((next, instance)));
    }
    let (half, last) = (named[INSTANCES / 2], named[INSTANCES - 1]);
    let least = (INSTANCES as f64 - BUCKET) / REFILL_PER_SECOND;
    format!(
        "{calls} API calls, {restarts} restarts; half named in {half:.0?}, the last in {last:.0?} (the limit allows {least}s)"
    )
}
