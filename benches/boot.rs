//! The release binary on the boot path, side by side with the floor, a shell script and
//! `/bin/true`. Run it with `benches/run`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    fs,
    net::{TcpStream, UdpSocket},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};
use support::{
    aws::{Aws, PDN},
    cloud::{self, Cloud},
    dns,
    http::{self, Request},
    machine::{CONFIG, KUBELET_ENV, Machine, NAME},
};

const LATENCY: Duration = Duration::from_millis(5);
const ROUNDS: usize = 200;
const NOTHING_SAVED: [&str; 2] = ["etc/kubernetes", "run/kube-nodename"];

struct Bench {
    binary: String,
    aws: Aws,
}

/// A label, and what makes its next command.
type Case<'a> = (&'a str, &'a dyn Fn() -> Command);

fn main() {
    let Ok(binary) = std::env::var("BENCH_BINARY") else {
        return eprintln!("run this benchmark with benches/run");
    };
    let bench = Bench::new(binary);
    println!("binary: {} bytes\n", fs::metadata(&bench.binary).unwrap().len());
    bench.each_cloud();
    bench.custom_domain();
    bench.restarts();
    bench.late_metadata();
    bench.lease_log();
}

fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    assert!(
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(),
        "{command:?}"
    );
    start.elapsed()
}

/// Milliseconds for each case, sorted. The cases take turns, so that noise hits them alike.
fn measure(cases: &[Case], rounds: usize) -> Vec<Vec<f64>> {
    let mut times = vec![Vec::new(); cases.len()];
    for _ in 0..rounds {
        for ((_, make), times) in cases.iter().zip(&mut times) {
            times.push(time(&mut make()).as_secs_f64() * 1e3);
        }
    }
    for times in &mut times {
        times.sort_by(f64::total_cmp);
    }
    times
}

/// The largest of five runs.
fn peak_megabytes(make: &dyn Fn() -> Command) -> f64 {
    let once = |command: Command| {
        let mut timed = Command::new("/usr/bin/time");
        timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
        timed.env_clear().envs(command.get_envs().filter_map(|(key, value)| Some((key, value?))));
        let report = String::from_utf8(timed.output().unwrap().stderr).unwrap();
        report.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    };
    (0..5).map(|_| once(make())).fold(0.0, f64::max)
}

/// `floor.rs`, making these requests in so many round trips. Only the first can be one that the
/// others wait for.
fn floor(cloud: &Cloud, requests: &[Request], depth: usize) -> Command {
    assert!(depth <= 2);
    let mut command = Command::new(std::env::var("BENCH_FLOOR").unwrap());
    command.env_clear().arg(cloud.server.address().to_string());
    for (index, Request { method, path, headers, .. }) in requests.iter().enumerate() {
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        command.arg(format!("{method} {path} HTTP/1.1\r\n{headers}\r\n"));
        command.args((index == 0 && depth == 2).then_some("--"));
    }
    command
}

/// Prints a table, and returns the medians.
fn compare(cases: &[Case], rounds: usize) -> Vec<f64> {
    println!(
        "{:<36} {:>9} {:>9} {:>9}",
        format!("{rounds} runs each"),
        "median ms",
        "p95 ms",
        "peak MB"
    );
    let rows = cases.iter().zip(measure(cases, rounds)).map(|((label, make), times)| {
        let peak = peak_megabytes(make);
        println!(
            "{label:<36} {:>9.2} {:>9.2} {peak:>9.1}",
            times[rounds / 2],
            times[rounds * 95 / 100]
        );
        times[rounds / 2]
    });
    rows.collect()
}

impl Bench {
    fn new(binary: String) -> Self {
        let aws = Aws::start();
        aws.state().latency = LATENCY;
        Self { binary, aws }
    }

    fn machine(&self) -> Machine {
        let machine = Machine::on_aws(&self.aws);
        machine.write(CONFIG, "node-ip = \"ipv4\"\n");
        machine
    }

    /// `pre-start`, after removing these files.
    fn start(&self, machine: &Machine, without: &[&str]) -> Command {
        for file in without.iter().filter(|file| machine.path(file).exists()) {
            machine.remove(file);
        }
        machine.command(&self.binary, &["pre-start"])
    }

    /// How many replies a run waits for one after another, from how much a slower service costs it.
    fn depth(&self, machine: &Machine, set_latency: impl Fn(Duration)) -> usize {
        let median = |milliseconds| {
            set_latency(Duration::from_millis(milliseconds));
            measure(&[("", &|| self.start(machine, &NOTHING_SAVED))], 5)[0][2]
        };
        ((median(55) - median(5)) / 50.0).round() as usize
    }

    fn each_cloud(&self) {
        println!(
            "first start, {ROUNDS} runs each: requests, round trips, median ms, the floor's, the ratio, peak MB"
        );
        for name in cloud::all() {
            let (cloud, machine) = Cloud::start(&name);
            machine.write(CONFIG, "node-ip = \"ipv4\"\n");
            let ours = || self.start(&machine, &NOTHING_SAVED);
            time(&mut ours());
            let requests = cloud.server.requests();
            let depth = self.depth(&machine, |latency| cloud.state().latency = latency);
            let times = measure(&[("", &ours), ("", &|| floor(&cloud, &requests, depth))], ROUNDS);
            let (median, least, peak) =
                (times[0][ROUNDS / 2], times[1][ROUNDS / 2], peak_megabytes(&ours));
            let (count, ratio) = (requests.len(), median / least);
            println!(
                "{name:<16} {count:>3} {depth:>3} {median:>7.2} {least:>7.2} {ratio:>6.2} {peak:>6.1}"
            );
        }
        println!();
    }

    fn custom_domain(&self) {
        let (default, other) = (self.machine(), Self::new(self.binary.clone()));
        let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
        let with_resolver = |address: String| {
            let mut machine = other.machine();
            machine.set_dhcp_domain(&other.aws, "corp.example");
            machine.env.insert("KUBE_NODENAME_DNS_SERVER", address);
            machine
        };
        let confirming =
            |latency| with_resolver(dns::serve_after(latency, &[(PDN, [10, 0, 0, 5].into())]));
        let slow = confirming(Duration::from_millis(55));
        let with_slow_resolver = measure(&[("", &|| other.start(&slow, &NOTHING_SAVED))], 5)[0][2];
        let (confirmed, denied) =
            (confirming(LATENCY), with_resolver(dns::serve_after(LATENCY, &[])));
        let script = || {
            let mut script =
                Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/baseline.sh"));
            script
                .env_clear()
                .envs(&default.env)
                .env("PATH", "/usr/bin:/bin")
                .arg(default.path("baseline.env"));
            script
        };
        let first = compare(
            &[
                ("five curl calls", &script),
                ("default VPC", &|| self.start(&default, &NOTHING_SAVED)),
                ("custom domain, resolver confirms", &|| other.start(&confirmed, &NOTHING_SAVED)),
                ("custom domain, API", &|| other.start(&denied, &NOTHING_SAVED)),
            ],
            ROUNDS,
        );
        let metadata_depth = other.depth(&confirmed, |latency| other.aws.state().latency = latency);
        let depth = metadata_depth + ((with_slow_resolver - first[2]) / 50.0).round() as usize;
        println!("default VPC: {:.1} times as fast as the script", first[0] / first[1]);
        println!(
            "resolver confirms: {:.2} times the default VPC's time, {depth} round trips",
            first[2] / first[1]
        );
        let unanswered = with_resolver(silent.local_addr().unwrap().to_string());
        let waited = measure(&[("", &|| other.start(&unanswered, &NOTHING_SAVED))], 10)[0][5];
        println!(
            "a silent resolver costs {:.0} ms more than one that says no\n",
            waited - first[3]
        );
    }

    fn restarts(&self) {
        let registered = self.machine();
        registered.register(PDN);
        time(&mut self.start(&registered, &[]));
        let asked = self.aws.request_count();
        let again = compare(
            &[
                ("/bin/true", &|| registered.command("/bin/true", &[])),
                ("restart", &|| self.start(&registered, &[KUBELET_ENV])),
                ("reboot", &|| self.start(&registered, &["run/kube-nodename"])),
            ],
            ROUNDS * 10,
        );
        let (restart, reboot, requests) =
            (again[1] / again[0], again[2] / again[0], self.aws.request_count() - asked);
        println!(
            "restart: {restart:.1} times /bin/true; reboot: {reboot:.1} times; {requests} requests\n"
        );
    }

    fn late_metadata(&self) {
        for (label, drops) in [("refusing connections", false), ("dropping packets", true)] {
            let trial = |seconds: u64| {
                Self::new(self.binary.clone()).late_by(Duration::from_secs(seconds), drops)
            };
            let delays = thread::scope(|scope| {
                // The offsets keep the ten runs from finishing at once.
                let start = |seconds| {
                    thread::sleep(Duration::from_millis(137));
                    scope.spawn(move || trial(seconds))
                };
                (1..=10)
                    .map(start)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .map(|it| it.join().unwrap())
                    .collect::<Vec<_>>()
            });
            let (mean, worst) =
                (delays.iter().sum::<Duration>() / 10, delays.iter().max().unwrap());
            println!(
                "metadata 1 to 10 s late, {label}: done {mean:.0?} after its return on average, {worst:.0?} at worst"
            );
        }
    }

    /// The time from the service's return to the end of the run.
    fn late_by(&self, delay: Duration, drops_packets: bool) -> Duration {
        let (machine, address) = (self.machine(), self.aws.imds.address());
        self.aws.imds.stop();
        // The kernel drops what comes to a listener with a full queue.
        let blocker = drops_packets.then(|| {
            let listener = http::bind(address).unwrap();
            listener.listen(0).unwrap();
            (TcpStream::connect(address).unwrap(), listener)
        });
        let mut child = self.start(&machine, &[]).stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(delay);
        // A forked child may still share the socket, so closing it would not free the port.
        blocker.inspect(|(_, listener)| listener.shutdown(std::net::Shutdown::Both).unwrap());
        self.aws.imds.resume();
        let returned = Instant::now();
        assert!(child.wait().unwrap().success());
        assert_eq!(machine.read(NAME).unwrap().trim(), PDN);
        returned.elapsed()
    }

    fn lease_log(&self) {
        let options = "  option routers 10.0.0.1;\n".repeat(14);
        let block = format!(
            "lease {{\n  interface \"eth0\";\n{options}  option domain-name \"corp.example\";\n}}\n"
        );
        let machines = [20, 200, 2000, 20_000].map(|blocks| {
            let machine = Machine::new("host");
            machine.write("var/lib/dhcp/dhclient.leases", block.repeat(blocks));
            (format!("explain, {blocks} leases ({} kB)", blocks * block.len() / 1000), machine)
        });
        let commands =
            machines.each_ref().map(|(_, machine)| || machine.command(&self.binary, &["explain"]));
        let cases: Vec<Case> = machines
            .iter()
            .zip(&commands)
            .map(|((label, _), make)| (&**label, make as _))
            .collect();
        println!();
        compare(&cases, 20);
    }
}
