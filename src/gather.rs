//! Turns the outside world into facts. `local` reads what every run needs; `Gatherer` fetches the
//! rest when the decision asks for it, so a start with a saved name builds no runtime, client or
//! resolver.

use crate::{
    cloud,
    cloud::{asking::Asking, aws, definition::Cloud},
    cluster::{
        access::Access,
        target::{Kubeconfig, Target},
    },
    console,
    console::SILENT_WAIT,
    diagnose::supply,
    host::{dhcp, health, interfaces, machine, process},
    installer,
    installer::probe::{Named, Probe, Vantage},
    model::{
        Detail, Ec2Question, Fact, Facts, Fault, FaultKind, Need, Original, OwnFields, Patience,
        Record, Saved, Wait, paths,
    },
    net::{dns::Dns, metadata::Service},
    options::Options,
    root::Root,
};
use std::{
    cell::OnceCell,
    time::{Duration, Instant},
};
use tokio::runtime::Runtime;

/// How long a joined node waits for something that it can do without.
pub const BRIEF: Duration = Duration::from_secs(2);
/// How long a new node waits for a provider ID that nothing has asked for.
const BOUNDED: Duration = Duration::from_secs(20);
const HOSTNAME_WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(25);

fn read_record(root: &Root, path: &str) -> Fact<Record> {
    root.text(path).parse(|text| Record::parse(&text).map(Some))
}

pub fn saved(root: &Root) -> Saved {
    let name = root.text(paths::NAME);
    Saved {
        lacks_folder: name.is_absent() && !root.has(paths::FOLDER),
        name,
        config: root.text(paths::CONFIG),
        chart_config: root.text(paths::CHART_CONFIG),
        record: read_record(root, paths::RECORD),
        spare_record: read_record(root, paths::SPARE_RECORD),
        other: OwnFields::default(),
        lease_seen: root
            .text(paths::LEASE_SEEN)
            .parse(|text| serde_json::from_str(&text).map_err(|error| error.to_string())),
        node_env: root.text(paths::NODE_ENV),
    }
}

pub fn local(root: &Root, saved: Saved, options: &Options, vantage: Vantage) -> Facts {
    let hostname = machine::hostname(root);
    let named = Named {
        installer: options.all.named_installer(),
        is_given: options.given.installer.is_some(),
        unit: options.all.unit.as_deref(),
    };
    let probe = Probe::new(
        root,
        hostname.value().map_or("", String::as_str),
        named,
        vantage,
        installer::detect::has_own_unit,
    );
    let for_hostname =
        |path| if options.all.set_hostname.is_some() { root.text(path) } else { Fact::Unasked };
    let kubelet = probe.read();
    let is_guest = options.all.named_cloud().is_none() && machine::is_container(root);
    // A container that was once taken for its host's instance keeps that mark.
    let has_hosts_mark = saved.record.value().is_some_and(|record| record.instance_id.is_some());
    Facts {
        saved,
        fingerprint: if is_guest && !has_hosts_mark {
            machine::mark_of_system(root)
        } else {
            cloud::usual_fingerprint(root)
        },
        pin: read_record(root, &installer::pin_path(&kubelet)),
        fallback_hostname: machine::fallback_hostname(root),
        is_guest,
        kubelet,
        static_hostname: for_hostname(paths::STATIC_HOSTNAME),
        keep_hostname: for_hostname(paths::KEEP_HOSTNAME),
        hostname: hostname.clone(),
        ..Facts::default()
    }
}

pub struct Gatherer<'a> {
    root: &'a Root,
    options: &'a Options,
    deadline: Instant,
    /// A dry run has a short deadline, so it shortens its waits in order to reach the same answer
    /// as a real run.
    dry_run: bool,
    service: OnceCell<Service>,
    runtime: OnceCell<std::io::Result<Runtime>>,
    /// Every detail that has been needed so far, since each answer replaces the last.
    wants: Vec<Detail>,
    address_deadline: Option<Instant>,
}

impl<'a> Gatherer<'a> {
    pub fn new(root: &'a Root, options: &'a Options, deadline: Instant, dry_run: bool) -> Self {
        let (service, runtime, wants, address_deadline) = Default::default();
        Self { root, options, deadline, dry_run, service, runtime, wants, address_deadline }
    }

    pub fn supply(&mut self, need: Need, facts: &mut Facts) {
        let root = self.root;
        let fetched = match &need {
            Need::Instance(id, patience, details) => {
                self.ask(cloud::get(id), *patience, details, facts)
            }
            Need::Ec2(question) => self.ask_ec2(question, facts),
            Need::Dns(name) => self.look_up(name, facts),
            Need::Original(name) => self.ask_cluster(name, facts),
            // Only the commands that may talk to the API server supply the Node.
            Need::Node(_) | Need::Wait(Wait::Later) => Err(Fault::not_recorded()),
            Need::Evidence if facts.is_guest => return facts.cloud = Fact::absent("a container"),
            Need::Evidence => {
                return cloud::detect::detect(
                    root,
                    self.options.all.config_drive.as_deref(),
                    facts,
                );
            }
            Need::MachineUuid => {
                facts.machine_id = machine::machine_id(root);
                facts.boot_id = machine::boot_id(root);
                return facts.machine_uuid =
                    if facts.is_guest { Fact::absent("a container") } else { machine::uuid(root) };
            }
            Need::Serial => return facts.serial = machine::serial(root),
            Need::Interfaces => return facts.interfaces = interfaces::read(root),
            Need::Running => {
                return facts.running = process::running(root, facts.kubelet.installer().processes);
            }
            Need::Health => {
                return facts.health = health::read(root, &facts.kubelet, self.deadline);
            }
            Need::Leases => return facts.leases = Some(dhcp::read(root)),
            Need::Wait(Wait::Hostname) => return self.await_hostname(facts),
            Need::Wait(Wait::Address) => return self.look_for_address_again(facts),
        };
        if let Err(fault) = fetched {
            supply::deny(facts, need, fault);
        }
    }

    fn ask(
        &mut self,
        cloud: &Cloud,
        patience: Patience,
        details: &[Detail],
        facts: &mut Facts,
    ) -> Result<(), Fault> {
        self.wants.extend(details);
        let left = self.deadline.saturating_duration_since(Instant::now());
        // A copy needs the other half for the cluster.
        let limit = match patience {
            Patience::Full => left,
            Patience::Bounded => BOUNDED,
            Patience::Brief if self.dry_run => BRIEF,
            Patience::Brief => BRIEF.min(left / 2),
        };
        let asking = self.asking(cloud, Instant::now() + limit.min(left));
        let ask = cloud.ask.ok_or_else(Fault::not_recorded)?;
        facts.instance =
            self.block_on(&format!("the {} metadata service", cloud.label), ask(&asking))?;
        Ok(())
    }

    fn ask_ec2(&self, question: &Ec2Question, facts: &mut Facts) -> Result<(), Fault> {
        let what = match question {
            Ec2Question::Resolver(_) => "DNS".into(),
            Ec2Question::PrivateDns => "the AWS API".into(),
            Ec2Question::Tag(key, _) => format!("the AWS tag {key}"),
        };
        self.block_on(
            &what,
            aws::questions::answer(&self.asking(&aws::CLOUD, self.deadline), question, facts),
        )
    }

    fn asking(&self, cloud: &Cloud, deadline: Instant) -> Asking<'_> {
        let Self { root, dry_run, ref wants, ref service, .. } = *self;
        let (protocol, options) = (cloud.protocol, &self.options.for_cloud);
        Asking { cloud: cloud.id, protocol, root, options, deadline, dry_run, wants, service }
    }

    fn ask_cluster(&self, name: &str, facts: &mut Facts) -> Result<(), Fault> {
        let kubeconfig = Kubeconfig::of(&facts.kubelet)
            .ok_or_else(|| FaultKind::Refused.at("kubelet", "it has no kubeconfig"))?;
        let target = Target::new(kubeconfig, self.root, self.options.all.dns_server);
        let watch = |server| {
            Access::new(Target { server, ..target.clone() }, self.deadline).watch_lease(name)
        };
        let rancher = &facts.kubelet.rancher;
        let mut servers = rancher.api_server.iter().chain(&rancher.known_servers).cloned();
        let first = watch(servers.next());
        let renewals = servers.fold(first, |seen, next| seen.or_else(|_| watch(Some(next))))?;
        facts.original =
            Fact::present("the API server", Original { renewals, ..Original::default() });
        Ok(())
    }

    fn look_up(&self, name: &str, facts: &mut Facts) -> Result<(), Fault> {
        let own = facts.interfaces.value().and_then(|it| it.default_route.first().copied());
        let dns = Dns::new(self.root, self.options.all.dns_server);
        let answer =
            self.block_on("DNS", async { Ok(dns.describe(name, own, self.deadline).await) })?;
        facts.dns.insert(name.into(), answer);
        Ok(())
    }

    /// Says what it is waiting for, if that takes a while.
    fn block_on<T>(
        &self,
        what: &str,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let runtime = self
            .runtime
            .get_or_init(|| tokio::runtime::Builder::new_current_thread().enable_all().build());
        let announce = async {
            tokio::time::sleep(SILENT_WAIT).await;
            loop {
                console::say(format!("waiting for {what}"));
                tokio::time::sleep(Duration::from_secs(15)).await;
            }
        };
        runtime
            .as_ref()
            .map_err(|error| FaultKind::Damaged.at("the network runtime", error))?
            .block_on(async {
                tokio::select! {
                    result = work => result,
                    never = announce => never,
                }
            })
    }

    fn await_hostname(&self, facts: &mut Facts) {
        let start = Instant::now();
        let deadline =
            start + HOSTNAME_WAIT.min(self.deadline.saturating_duration_since(start) / 2);
        let mut announced = false;
        while facts.real_hostname().is_none() && Instant::now() + POLL < deadline {
            if !announced && start.elapsed() > SILENT_WAIT {
                console::say("waiting for the OS hostname to be set");
                announced = true;
            }
            std::thread::sleep(POLL);
            facts.hostname = machine::hostname(self.root);
        }
        facts.waited.push(Wait::Hostname);
    }

    /// One step of a brief wait: DHCP or duplicate-address detection may be about to finish.
    fn look_for_address_again(&mut self, facts: &mut Facts) {
        let first = self.address_deadline.is_none();
        let deadline =
            *self.address_deadline.get_or_insert(self.deadline.min(Instant::now() + BRIEF));
        if self.dry_run || Instant::now() + POLL >= deadline {
            return facts.waited.push(Wait::Address);
        }
        if first {
            console::say("waiting for the node IP to appear on an interface");
        }
        std::thread::sleep(POLL);
        facts.interfaces = interfaces::read(self.root);
    }
}
