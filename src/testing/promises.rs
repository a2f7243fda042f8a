//! The promises, on seeded random machines. Each property also counts the cases that got a name, so
//! that a decision which always failed could not pass it.

use super::{
    parsers::{for_all, hostile_text},
    world::{ALWAYS, Ending, World},
};
use crate::{
    diagnose::levels::Purpose,
    host::systemd::syntax,
    model::{NodeName, paths},
    output::plan,
};
use proptest::{option, prelude::*, sample::select};

fn name_like() -> impl Strategy<Value = String> {
    prop_oneof![
        5 => "[a-cA-C]{1,3}(\\.[a-c]{2})?\\.?",
        1 => "[a-c]{60,66}\\.example",
        1 => Just("localhost".into()),
        2 => hostile_text(),
    ]
}

prop_compose! {
    fn world()(
        (hostname, local_hostname, private_dns) in (name_like(), name_like(), name_like()),
        (tag, saved, flag) in (option::of(name_like()), option::weighted(0.2, name_like()), option::weighted(0.1, name_like())),
        from in select(vec!["private-dns", "hostname", "tag:Name,short-hostname", "{tag:Name}-{instance-id}", "metadata-hostname,instance-id"]),
        (node_ip, ec2_api) in (select(vec!["none", "ipv4", "10.0.0.0/8", "dual"]), select(vec!["auto", "off"])),
        (on_aws, joined, extra_args) in (prop::bool::weighted(0.8), any::<bool>(), hostile_text()),
    ) -> World {
        let mut world = World { on_aws, local_hostname, private_dns, tag, ..World::new(&hostname) };
        world.files.extend(saved.map(|name| (paths::NAME.into(), name)));
        world.write(paths::CONFIG, &format!("from = '{from}'\nnode-ip = '{node_ip}'\nec2-api = '{ec2_api}'"));
        world.kubelet.whole_extra_args = extra_args;
        world.kubelet.flags.hostname_override = flag;
        if joined {
            world.give_kubeconfig();
        }
        world
    }
}

#[test]
fn a_joined_node_keeps_its_name_whatever_changes() {
    for_all(0.25, (world(), world(), 0..4usize), |(mut before, mut after, answers)| {
        before.give_kubeconfig();
        let Some(name) = before.apply("") else { return false };
        after.files.extend(before.files.into_iter().filter(|(path, _)| path != paths::CONFIG));
        after.kubelet = before.kubelet;
        after.answers = answers;
        after.kubelet.has_run = true;
        assert_eq!(after.start(), Ending::Delivers(name.to_string()));
        true
    });
}

#[test]
fn an_outage_never_changes_the_name() {
    for_all(0.15, (world(), 0..4usize), |(world, answers)| {
        let Some(name) = World { answers, ..world.clone() }.name(Purpose::Apply, "") else {
            return false;
        };
        assert_eq!(Some(name), World { answers: ALWAYS, ..world }.name(Purpose::Apply, ""));
        true
    });
}

#[test]
fn outside_text_adds_no_flag_variable_or_line() {
    for_all(0.25, world(), |world| {
        let (facts, _, decision) = world.decide(Purpose::PreStart, "");
        let Ok(choice) = decision.choice else { return false };
        assert_eq!(choice.name.as_str().parse::<NodeName>().as_ref(), Ok(&choice.name));

        let written =
            syntax::assignments(&plan::delivery(&facts, &choice).unwrap().content.unwrap());
        let keys: Vec<_> = written.iter().map(|it| &it.key).collect();
        assert_eq!(
            keys,
            ["KUBELET_NODE_NAME", "KUBELET_PROVIDER_ID", "KUBELET_NODE_IP", "KUBELET_EXTRA_ARGS"]
        );
        assert_eq!(written[0].value, choice.name.as_str());
        assert_eq!(
            syntax::split(&written[3].value),
            [syntax::split(&facts.kubelet.whole_extra_args), choice.flags()].concat()
        );
        true
    });
}

#[test]
fn credentials_always_get_their_name() {
    let given = select(vec!["", "name=other", "name=my_node"]);
    for_all(
        1.0,
        (world(), 0..4usize, any::<(bool, bool)>(), given),
        |(mut world, answers, (typo, damaged), given)| {
            world.certify("registered");
            world.answers = answers;
            world.files.extend(typo.then(|| (paths::CONFIG.into(), "typo".into())));
            world.files.extend(damaged.then(|| (paths::RECORD.into(), "damaged".into())));
            assert_eq!(world.name(Purpose::PreStart, given).unwrap().as_str(), "registered");
            true
        },
    );
}

#[test]
fn explain_shows_what_apply_does() {
    for_all(0.2, (world(), 0..6usize), |(world, answers)| {
        let world = World { answers, ..world };
        let applied = world.decide(Purpose::Apply, "").2.choice;
        assert_eq!(world.decide(Purpose::Explain, "").2.choice, applied);
        applied.is_ok()
    });
}
