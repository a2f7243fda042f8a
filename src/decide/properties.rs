//! The promises, on seeded random machines.

use super::{Purpose, decide};
use crate::{
    gather::properties::{hostile_text, seeded},
    model::{
        decision::Decision,
        fact::{Fact, FaultKind},
        facts::{AwsInstance, Facts, Instance, Interfaces, Need},
        name::{NodeName, is_placeholder},
        options::{Options, Settings},
        values::Cloud,
    },
    output::plan,
    systemd,
};
use proptest::{option, prelude::*, sample::select};

/// A machine, and what its sources would answer.
#[derive(Clone, Debug)]
struct World {
    facts: Facts,
    options: Options,
    instance: Instance,
    private_dns: String,
    tag: Option<String>,
}

fn name_like() -> impl Strategy<Value = String> {
    prop_oneof![5 => "[a-cA-C]{1,3}(\\.[a-c]{2})?\\.?", 1 => "[a-c]{60,66}\\.example", 1 => Just("localhost".into()), 2 => hostile_text()]
}

prop_compose! {
    fn world()(
        (hostname, local_hostname, private_dns) in (name_like(), name_like(), name_like()),
        (tag, saved, flag) in (option::of(name_like()), option::weighted(0.2, name_like()), option::weighted(0.1, name_like())),
        from in select(vec!["private-dns", "hostname", "tag:Name,short-hostname", "{tag:Name}-{instance-id}", "metadata-hostname,instance-id"]),
        (node_ip, ec2_api) in (select(vec!["none", "ipv4", "dual", "10.0.0.9"]), select(vec!["auto", "off"])),
        (on_aws, joined, extra_args) in (prop::bool::weighted(0.8), any::<bool>(), hostile_text()),
    ) -> World {
        let mut facts = Facts { hostname: Fact::present("test", hostname), ..Facts::default() };
        facts.cloud = Fact::new("test", Ok(on_aws.then_some(Cloud::Aws)));
        facts.fingerprint = Fact::present("test", "i-1".into());
        facts.saved.name = Fact::new("test", Ok(saved));
        (facts.kubelet.joined, facts.kubelet.extra_args, facts.kubelet.flags.hostname_override) = (joined, extra_args, flag);
        let mut all = Settings::default();
        [("from", from), ("node-ip", node_ip), ("ec2-api", ec2_api)].iter().for_each(|(key, text)| all.set(key, text).unwrap());
        let instance = Instance::Aws(AwsInstance {
            id: "i-1".into(),
            region: "us-west-2".into(),
            zone: "us-west-2a".into(),
            local_hostname: Some(local_hostname),
            ipv4: Some([10, 0, 0, 5].into()),
            ipv6: None,
        });
        World { facts, options: Options { all, ..Options::default() }, instance, private_dns, tag }
    }
}

impl World {
    /// Decides, with every remote question from the `outage`th on left unanswered.
    fn decide(&self, purpose: Purpose, outage: usize) -> Decision {
        let (mut facts, mut remote) = (self.facts.clone(), 0);
        for _ in 0..20 {
            let need = match decide(&facts, &self.options, purpose) {
                Ok(decision) => return decision,
                Err(need) => need,
            };
            remote += usize::from(matches!(need, Need::Instance(..) | Need::PrivateDns | Need::Tag(_)));
            match need {
                Need::Instance(..) if remote < outage => facts.instance = Fact::present("test", self.instance.clone()),
                Need::PrivateDns if remote < outage => {
                    facts.private_dns = Fact::present("test", self.private_dns.clone())
                }
                Need::Tag(key) if remote < outage => {
                    drop(facts.tags.insert(key, Fact::new("test", Ok(self.tag.clone()))))
                }
                Need::Interfaces => {
                    let addresses = vec![[10, 0, 0, 5].into()];
                    facts.interfaces =
                        Fact::present("test", Interfaces { default_route: addresses.clone(), addresses });
                }
                need => facts.deny(need, FaultKind::Unanswered.at("test", "outage")),
            }
        }
        panic!("the decision keeps asking");
    }

    fn name(&self, purpose: Purpose, outage: usize) -> Option<NodeName> {
        self.decide(purpose, outage).choice.ok().map(|choice| choice.name)
    }
}

const NEVER: usize = usize::MAX;

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_joined_node_keeps_its_name_whatever_changes(before in world(), mut after in world(), outage in 0..4usize) {
        let Ok(choice) = before.decide(Purpose::Apply, NEVER).choice else { return Ok(()) };
        after.facts.saved.name = Fact::present("test", choice.name.to_string());
        after.facts.saved.record = Fact::new("test", Ok(choice.record));
        after.facts.kubelet = before.facts.kubelet.clone();
        after.facts.kubelet.joined = true;
        prop_assert_eq!(after.name(Purpose::PreStart, outage), Some(choice.name));
    }

    #[test]
    fn an_outage_never_changes_the_name(world in world(), outage in 0..4usize) {
        if let Some(name) = world.name(Purpose::Apply, outage) {
            prop_assert_eq!(Some(name), world.name(Purpose::Apply, NEVER));
        }
    }

    #[test]
    fn outside_text_adds_no_flag_variable_or_line(world in world()) {
        let Ok(choice) = world.decide(Purpose::PreStart, NEVER).choice else { return Ok(()) };
        let name = choice.name.as_str();
        prop_assert!(NodeName::fresh(name).is_ok_and(|it| it.as_str() == name) && !is_placeholder(name));

        let written = systemd::assignments(&plan::kubelet_env(&world.facts, &choice).content.unwrap());
        let keys: Vec<_> = written.iter().map(|it| &it.key).collect();
        prop_assert_eq!(keys, ["KUBELET_NODE_NAME", "KUBELET_PROVIDER_ID", "KUBELET_NODE_IP", "KUBELET_EXTRA_ARGS"]);
        prop_assert_eq!(&written[0].value, name);
        prop_assert_eq!(systemd::split(&written[3].value), [systemd::split(&world.facts.kubelet.extra_args), choice.flags()].concat());
    }

    #[test]
    fn credentials_always_get_their_name(mut world in world(), outage in 0..4usize, (typo, damaged) in any::<(bool, bool)>(), given in option::of(name_like())) {
        let name: NodeName = "registered".parse().unwrap();
        world.facts.kubelet.client_certificate = Fact::present("test", name.clone());
        world.options.problems.extend(typo.then(|| "typo".to_owned()));
        world.options.all.name = given;
        if damaged {
            world.facts.saved.record = Fact::Failed(FaultKind::Damaged.at("test", "damaged"));
        }
        prop_assert_eq!(world.name(Purpose::PreStart, outage), Some(name));
    }

    #[test]
    fn explain_shows_what_apply_does(world in world(), outage in 0..6usize) {
        prop_assert_eq!(world.decide(Purpose::Explain, outage).choice, world.decide(Purpose::Apply, outage).choice);
    }
}
