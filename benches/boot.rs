//! The release binary on the boot path, side by side with `/bin/true` and a shell script. Run it with `benches/run`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    fs,
    net::TcpStream,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};
use support::{
    aws::{Aws, PDN},
    http,
    machine::{CONFIG, KUBELET_ENV, Machine, NAME},
};

const LATENCY: Duration = Duration::from_millis(5);
const ROUNDS: usize = 200;

struct Bench {
    binary: String,
    aws: Aws,
}

/// A label, and what makes its next command.
type Case<'a> = (&'a str, &'a dyn Fn() -> Command);

fn main() {
    let Ok(binary) = std::env::var("BENCH_BINARY") else { return eprintln!("run this benchmark with benches/run") };
    let bench = Bench::new(binary);
    println!("binary: {} bytes\n", fs::metadata(&bench.binary).unwrap().len());
    bench.starts();
    bench.late_metadata();
    bench.lease_log();
}

fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(), "{command:?}");
    start.elapsed()
}

/// Milliseconds for each case, sorted. The cases take turns, so that noise hits them alike.
fn measure(cases: &[Case], rounds: usize) -> Vec<Vec<f64>> {
    let mut times = vec![Vec::new(); cases.len()];
    for _ in 0..rounds {
        cases.iter().zip(&mut times).for_each(|((_, make), times)| times.push(time(&mut make()).as_secs_f64() * 1e3));
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    times
}

fn peak_megabytes(command: &Command) -> f64 {
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    timed.env_clear().envs(command.get_envs().filter_map(|(key, value)| Some((key, value?))));
    let report = String::from_utf8(timed.output().unwrap().stderr).unwrap();
    report.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// Prints a table, and returns the medians.
fn compare(cases: &[Case], rounds: usize) -> Vec<f64> {
    println!("{:<36} {:>9} {:>9} {:>9}", format!("{rounds} runs each"), "median ms", "p95 ms", "peak MB");
    let rows = cases.iter().zip(measure(cases, rounds)).map(|((label, make), times)| {
        let peak = (0..5).map(|_| peak_megabytes(&make())).fold(0.0, f64::max);
        println!("{label:<36} {:>9.2} {:>9.2} {peak:>9.1}", times[rounds / 2], times[rounds * 95 / 100]);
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
        without.iter().filter(|file| machine.path(file).exists()).for_each(|file| machine.remove(file));
        machine.command(&self.binary, &["pre-start"])
    }

    fn starts(&self) {
        let (new, registered, other) = (self.machine(), self.machine(), Self::new(self.binary.clone()));
        let custom = other.machine();
        custom.set_dhcp_domain(&other.aws, "corp.example");
        let script = || {
            let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/baseline.sh"));
            script.env_clear().envs(&new.env).env("PATH", "/usr/bin:/bin").arg(new.path("baseline.env"));
            script
        };
        let nothing_saved = ["etc/kubernetes", "run/kube-nodename"];
        let first = compare(
            &[
                ("five curl calls", &script),
                ("first start, default VPC", &|| self.start(&new, &nothing_saved)),
                ("first start, custom DHCP domain", &|| other.start(&custom, &nothing_saved)),
            ],
            ROUNDS,
        );
        println!("first start: {:.1} times as fast as the script\n", first[0] / first[1]);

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
        let (restart, reboot, requests) = (again[1] / again[0], again[2] / again[0], self.aws.request_count() - asked);
        println!("restart: {restart:.1} times /bin/true; reboot: {reboot:.1} times; {requests} requests\n");
    }

    fn late_metadata(&self) {
        for (label, drops) in [("refusing connections", false), ("dropping packets", true)] {
            let trial = |seconds: u64| Self::new(self.binary.clone()).late_by(Duration::from_secs(seconds), drops);
            let delays = thread::scope(|scope| {
                // The offsets keep the ten runs from finishing at once.
                let start = |seconds| {
                    thread::sleep(Duration::from_millis(137));
                    scope.spawn(move || trial(seconds))
                };
                (1..=10).map(start).collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).collect::<Vec<_>>()
            });
            let (mean, worst) = (delays.iter().sum::<Duration>() / 10, delays.iter().max().unwrap());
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
        let block = format!("lease {{\n  interface \"eth0\";\n{options}  option domain-name \"corp.example\";\n}}\n");
        let machines = [20, 200, 2000, 20_000].map(|blocks| {
            let machine = Machine::new("host");
            machine.write("var/lib/dhcp/dhclient.leases", block.repeat(blocks));
            (format!("explain, {blocks} leases ({} kB)", blocks * block.len() / 1000), machine)
        });
        let commands = machines.each_ref().map(|(_, machine)| || machine.command(&self.binary, &["explain"]));
        let cases: Vec<Case> = machines.iter().zip(&commands).map(|((label, _), make)| (&**label, make as _)).collect();
        println!();
        compare(&cases, 20);
    }
}
