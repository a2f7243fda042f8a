//! A machine and its cloud in memory, on which tests run the commands.

use crate::{
    choose::ending,
    diagnose::{levels::Purpose, supply},
    installer,
    model::{
        CloudId, Decision, Ec2Facts, Ec2Question, Fact, Facts, FaultKind, Flags, Instance,
        Interfaces, Kubelet, Need, NodeName, Record, Refusal, Running, Saved, Server, paths,
    },
    options::{Given, Options},
    output::{plan, plan::Change},
};
use serde_json::json;
use std::{cell::RefCell, collections::BTreeMap};

#[derive(Clone, Debug)]
pub struct World {
    pub files: BTreeMap<String, String>,
    pub hostname: String,
    pub fingerprint: Option<String>,
    pub kubelet: Kubelet,
    pub running: Option<Running>,
    pub on_aws: bool,
    /// Any other cloud, and what its metadata says.
    pub other_cloud: Option<(CloudId, Server)>,
    pub instance_id: String,
    pub local_hostname: String,
    pub private_dns: String,
    pub tag: Option<String>,
    /// How many questions the cloud answers in one run.
    pub answers: usize,
    pub is_boot_unit: bool,
    /// Facts that need not be asked for, such as the Node.
    pub known: Facts,
    /// What the last run has asked for.
    pub needs: RefCell<Vec<Need>>,
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    Delivers(String),
    StepsAside,
    Holds,
}

pub const ALWAYS: usize = usize::MAX;
/// The content of a file that needs root.
pub const UNREADABLE: &str = "(unreadable)";

impl World {
    pub fn new(hostname: &str) -> Self {
        let client_certificate = Fact::absent("pki");
        let serving_certificate = Fact::absent("pki");
        let exec_start = Fact::present("unit", "kubelet".into());
        Self {
            files: BTreeMap::new(),
            hostname: hostname.into(),
            fingerprint: Some("machine-1".into()),
            kubelet: Kubelet {
                client_certificate,
                serving_certificate,
                exec_start,
                flags: Flags { kubeconfig: Some("kubeconfig".into()), ..Flags::default() },
                ..Kubelet::default()
            },
            running: None,
            on_aws: false,
            other_cloud: None,
            instance_id: "i-1".into(),
            local_hostname: "ip-1.corp.example".into(),
            private_dns: "ip-1.us-west-2.compute.internal".into(),
            tag: None,
            answers: ALWAYS,
            is_boot_unit: false,
            known: Facts::default(),
            needs: RefCell::default(),
        }
    }

    pub fn write(&mut self, path: &str, text: &str) {
        self.files.insert(path.into(), text.into());
    }

    /// By the names in saved facts.
    pub fn set_rancher(&mut self, fields: &serde_json::Value) {
        let mut all = json!(self.kubelet.rancher);
        all.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
        self.kubelet.rancher = serde_json::from_value(all).unwrap();
    }

    pub fn give_kubeconfig(&mut self) {
        self.kubelet.kubeconfig = Some("kubeconfig".into());
        self.kubelet.has_bootstrap_token = false;
    }

    pub fn certify(&mut self, name: &str) {
        self.give_kubeconfig();
        self.kubelet.has_run = true;
        self.kubelet.client_certificate = Fact::present("pki", name.parse().unwrap());
    }

    pub fn remove_credentials(&mut self) {
        self.kubelet.kubeconfig = None;
        self.kubelet.client_certificate = Fact::absent("pki");
    }

    pub fn facts(&self) -> Facts {
        let file = |path: &str| match self.files.get(path) {
            Some(text) if text == UNREADABLE => {
                Fact::Failed(FaultKind::Unreadable.at(path, "denied"))
            }
            text => Fact::new(path, Ok(text.cloned())),
        };
        let record = |path| file(path).parse(|text| Record::parse(&text).map(Some));
        Facts {
            saved: Saved {
                chart_config: Fact::absent(crate::model::paths::CHART_CONFIG),
                config: file(paths::CONFIG),
                name: file(paths::NAME),
                record: record(paths::RECORD),
                spare_record: record(paths::SPARE_RECORD),
                lease_seen: file(paths::LEASE_SEEN)
                    .parse(|text| Ok(serde_json::from_str(&text).ok())),
                node_env: file(paths::NODE_ENV),
                ..Saved::default()
            },
            pin: record(&installer::pin_path(&self.kubelet)),
            hostname: Fact::present("kernel", self.hostname.clone()),
            fingerprint: Fact::new("DMI", Ok(self.fingerprint.clone())),
            kubelet: self.kubelet.clone(),
            ec2: Ec2Facts { has_ec2_api: true, ..Ec2Facts::default() },
            ..self.known.clone()
        }
    }

    /// `flags` are words such as `from=hostname`.
    pub fn decide(&self, purpose: Purpose, flags: &str) -> (Facts, Options, Decision) {
        let mut facts = self.facts();
        let mut given = Given::default();
        let mut asked = 0;
        self.needs.take();
        for (key, value) in flags.split_whitespace().map(|flag| flag.split_once('=').unwrap()) {
            given.settings.set(key, value).unwrap();
        }
        let options =
            Options { is_unattended: self.is_boot_unit, ..Options::for_machine(&given, &facts) };
        let decision = supply::decide_with(&mut facts, &options, purpose, |need, facts| {
            asked += usize::from(matches!(need, Need::Instance(..) | Need::Ec2(_)));
            self.needs.borrow_mut().push(need.clone());
            self.supply(need, facts, asked <= self.answers);
        });
        (facts, options, decision)
    }

    fn supply(&self, need: Need, facts: &mut Facts, cloud_is_up: bool) {
        match need {
            Need::Evidence => {
                let other = self.other_cloud.as_ref().map(|(id, _)| id.clone());
                facts.cloud =
                    Fact::new("DMI", Ok(self.on_aws.then(|| CloudId("aws".into())).or(other)));
            }
            Need::Serial => facts.serial = Fact::absent("DMI"),
            Need::Running => facts.running = Fact::new("/proc", Ok(self.running.clone())),
            Need::Interfaces => {
                let addresses = vec![[10, 0, 0, 5].into()];
                let interfaces =
                    Interfaces { default_route: addresses.clone(), addresses, lasting: Vec::new() };
                facts.interfaces = Fact::present("/proc", interfaces);
            }
            Need::Instance(cloud, ..) if cloud_is_up && self.on_aws => {
                let id = &self.instance_id;
                let hostname = &self.local_hostname;
                let answer = json!({ "id": id, "region": "us-west-2", "zone": "z", "local_hostname": hostname, "ipv4": "10.0.0.5" });
                facts.instance = Fact::present("metadata", Instance::new(cloud, &answer));
            }
            Need::Ec2(question) if cloud_is_up => match question {
                Ec2Question::Resolver(_) => facts.ec2.cloud_dns = Fact::present("DNS", Vec::new()),
                Ec2Question::PrivateDns => {
                    facts.ec2.private_dns = Fact::present("API", self.private_dns.clone())
                }
                Ec2Question::Tag(key, _) => {
                    _ = facts.ec2.tags.insert(key, Fact::new("API", Ok(self.tag.clone())))
                }
            },
            Need::Instance(cloud, ..)
                if cloud_is_up && let Some((_, server)) = &self.other_cloud =>
            {
                facts.instance = Fact::present("metadata", Instance::new(cloud, server));
            }
            need => supply::deny(facts, need, FaultKind::Unanswered.at("the network", "outage")),
        }
    }

    pub fn name(&self, purpose: Purpose, flags: &str) -> Option<NodeName> {
        self.decide(purpose, flags).2.choice.ok().map(|choice| choice.name)
    }

    pub fn apply(&mut self, flags: &str) -> Option<NodeName> {
        let (facts, options, decision) = self.decide(Purpose::Apply, flags);
        self.note_refusal(&decision);
        let choice = decision.choice.ok()?;
        self.commit(plan::apply(&facts, &options, &choice, || Ok("kube-nodename".into())).ok()?);
        self.commit(plan::pin(&facts, &choice).unwrap());
        if let Some(name) = plan::running_hostname(&facts, &options, &choice) {
            self.hostname = name.into();
        }
        Some(choice.name)
    }

    pub fn start(&mut self) -> Ending {
        let (facts, _, decision) = self.decide(Purpose::PreStart, "");
        self.note_refusal(&decision);
        let Ok(choice) = &decision.choice else {
            if ending::holds(&facts, &decision) {
                return Ending::Holds;
            }
            self.commit(plan::step_aside(&facts));
            return Ending::StepsAside;
        };
        self.commit(plan::saved_files(&facts, choice).unwrap());
        self.commit(plan::pin(&facts, choice).unwrap());
        self.commit(Vec::from_iter(plan::delivery(&facts, choice)));
        Ending::Delivers(choice.name.to_string())
    }

    fn note_refusal(&mut self, decision: &Decision) {
        match &decision.refusal {
            Some(Refusal::Hold(Some(seen))) => {
                self.write(paths::LEASE_SEEN, &json!(seen).to_string())
            }
            Some(Refusal::StepAside(Some(name))) => self.hostname = name.to_string(),
            _ => {}
        }
    }

    fn commit(&mut self, changes: Vec<Change>) {
        for Change { path, content } in changes {
            match content {
                Some(text) => self.files.insert(path, text),
                None => self.files.remove(&path),
            };
        }
    }
}
