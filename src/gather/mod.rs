//! Everything that reads the outside world. `local` reads what every run needs; `Gatherer` fetches the rest when the
//! decision asks for it, so a start with a saved name builds no runtime, client or resolver.

mod aws;
mod backoff;
mod contain;
mod dhcp;
mod dns;
mod http;
mod interfaces;
mod kubelet;
mod machine;
mod openstack;
#[cfg(test)]
pub mod properties;
mod retry;

pub use kubelet::Variables;

use crate::{
    log::{self, SILENT_WAIT},
    model::{
        fact::{Fact, Fault, FaultKind},
        facts::{Facts, Instance, Need, Patience, Saved, Wait},
        name::is_placeholder,
        options::Options,
        paths,
        record::Record,
        values::Cloud,
    },
    root::Root,
};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;

/// How long a working node waits for something that it can do without.
pub const BRIEF: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);

pub fn saved(root: &Root) -> Saved {
    Saved {
        config: root.text(paths::CONFIG),
        name: root.text(paths::NAME),
        record: root.text(paths::RECORD).parse(|text| Record::parse(&text).map(Some)),
        node_env: root.text(paths::NODE_ENV),
    }
}

pub fn local(root: &Root, saved: Saved, options: &Options, variables: Variables) -> Facts {
    let hostname = machine::hostname(root);
    Facts {
        saved,
        cloud: machine::cloud(root, options.all.config_drive.as_deref()),
        fingerprint: machine::fingerprint(root),
        kubelet: kubelet::read(root, hostname.value().map_or("", String::as_str), variables),
        hostname,
        ..Facts::default()
    }
}

pub struct Gatherer<'a> {
    root: &'a Root,
    options: &'a Options,
    deadline: Instant,
    /// A dry run has a short deadline, yet must reach the answer of a real one.
    dry_run: bool,
    runtime: Option<Runtime>,
    aws: Option<aws::Aws>,
    address_deadline: Option<Instant>,
}

impl<'a> Gatherer<'a> {
    pub fn new(root: &'a Root, options: &'a Options, deadline: Instant, dry_run: bool) -> Self {
        Self { root, options, deadline, dry_run, runtime: None, aws: None, address_deadline: None }
    }

    pub fn supply(&mut self, need: Need, facts: &mut Facts) {
        match need {
            Need::Interfaces => facts.interfaces = interfaces::read(self.root),
            Need::Running => facts.running = kubelet::running(self.root),
            Need::Leases => facts.leases = Some(dhcp::read(self.root)),
            Need::Wait(Wait::Hostname) => self.await_hostname(facts),
            Need::Wait(Wait::Address) => self.look_for_address_again(facts),
            _ => {
                if let Err(fault) = self.fetch(&need, facts) {
                    facts.deny(need, fault);
                }
            }
        }
    }

    fn fetch(&mut self, need: &Need, facts: &mut Facts) -> Result<(), Fault> {
        let runtime = match self.runtime.take() {
            Some(runtime) => runtime,
            None => tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .map_err(|error| FaultKind::Refused.at("the network runtime", error))?,
        };
        let what = match need {
            Need::Instance(cloud, _) => format!("the {cloud} metadata service"),
            Need::Tag(key) => format!("the EC2 tag {key}"),
            Need::Dns(_) => "DNS".into(),
            _ => "the EC2 API".into(),
        };
        let result = runtime.block_on(async {
            tokio::select! {
                result = self.ask(need, facts) => result,
                never = announce(&what) => match never {},
            }
        });
        self.runtime = Some(runtime);
        result
    }

    async fn ask(&mut self, need: &Need, facts: &mut Facts) -> Result<(), Fault> {
        let dns = dns::Dns::new(self.root, self.options.all.dns_server);
        match (need, &mut self.aws, facts.instance.value()) {
            (Need::Instance(cloud, patience), ..) => {
                let deadline = match patience {
                    Patience::Full => self.deadline,
                    Patience::Brief => self.deadline.min(Instant::now() + BRIEF),
                };
                facts.instance = match cloud {
                    Cloud::Aws => {
                        self.aws.insert(aws::Aws::new(dns, self.options, self.dry_run)?).instance(deadline).await?
                    }
                    _ => openstack::server(self.root, &self.options.all, dns, deadline).await?,
                };
            }
            (Need::PrivateDns, Some(aws), Some(Instance::Aws(instance))) => {
                facts.private_dns = aws.private_dns(instance, self.deadline).await?;
            }
            (Need::Tag(key), Some(aws), Some(Instance::Aws(instance))) => {
                facts.tags.insert(key.clone(), aws.tag(instance, key, self.deadline).await?);
            }
            (Need::Dns(name), ..) => {
                let own = facts.interfaces.value().and_then(|it| it.default_route.first().copied());
                facts.dns.insert(name.clone(), dns.describe(name, own, self.deadline).await);
            }
            _ => return Err(FaultKind::Refused.at("EC2", "the instance is unknown")),
        }
        Ok(())
    }

    fn await_hostname(&self, facts: &mut Facts) {
        let start = Instant::now();
        let mut announced = false;
        while facts.hostname.value().is_none_or(|name| is_placeholder(name)) && Instant::now() + POLL < self.deadline {
            if !announced && start.elapsed() > SILENT_WAIT {
                log::say("waiting for the OS hostname to be set");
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
        let deadline = *self.address_deadline.get_or_insert(self.deadline.min(Instant::now() + BRIEF));
        if self.dry_run || Instant::now() + POLL >= deadline {
            return facts.waited.push(Wait::Address);
        }
        if first {
            log::say("waiting for the node IP to appear on an interface");
        }
        std::thread::sleep(POLL);
        facts.interfaces = interfaces::read(self.root);
    }
}

async fn announce(what: &str) -> std::convert::Infallible {
    tokio::time::sleep(SILENT_WAIT).await;
    loop {
        log::say(format!("waiting for {what}"));
        tokio::time::sleep(Duration::from_secs(15)).await;
    }
}

/// Whether a fact failed only because this user may not read it.
fn is_unreadable<T>(fact: &Fact<T>) -> bool {
    fact.fault().is_some_and(|fault| fault.kind == FaultKind::Unreadable)
}
