//! No cloud: hostnames, given names, long names and addresses.

use crate::harness::*;

#[test]
fn the_hostname_is_normalised_and_nothing_is_written_twice() {
    let machine = Machine::new("Node-7.Lab.Example.");
    assert_eq!(machine.print("name --from short-hostname"), "node-7");
    machine.run("apply").ok().lacks("--node-name");
    assert_eq!(machine.saved().unwrap(), "node-7.lab.example");
    assert_eq!(
        machine.read(NODE_ENV).unwrap(),
        "KUBELET_NODE_NAME=node-7.lab.example\nKUBELET_PROVIDER_ID=\nKUBELET_NODE_IP=\n"
    );
    machine.run_unchanged("apply", 0).prints("up to date");
}

#[test]
fn a_placeholder_hostname_is_waited_out_and_never_saved() {
    for placeholder in ["localhost", "localhost.localdomain", "(none)", ""] {
        Machine::new(placeholder).run_unchanged("apply --timeout 100ms", 3).logs("placeholder");
    }
    let machine = Machine::new("fedora");
    machine.write("usr/lib/os-release", "NAME=\"Fedora Linux\"\nDEFAULT_HOSTNAME=\"fedora\"\n");
    machine.run_unchanged("apply --set-hostname", 3).logs("placeholder").lacks("waiting");
    machine.steps_aside("").lacks("waiting");
    machine.write("etc/hostname", "fedora\n");
    assert_eq!(machine.print("name"), "fedora");

    let machine = Machine::new("localhost");
    machine.write("proc/self/cgroup", "0::/system.slice/kube-nodename.service\n");
    machine.run_unchanged("apply", 0).logs("placeholder").lacks("waiting");
    machine.write("etc/kubernetes/bootstrap-kubelet.conf", "");
    while_waiting(&machine, "pre-start", "the OS hostname to be set", || {
        machine.set_hostname("metal-3")
    })
    .ok();
    assert_eq!(machine.saved().unwrap(), "metal-3");
}

#[test]
fn an_invalid_name_is_refused_with_its_source_and_cause() {
    let machine = Machine::new("my_host");
    machine.run_unchanged("apply", 4).logs(r#"hostname: "my_host": it contains '_'"#).logs("hint:");
    machine.run_unchanged("apply --name=-x", 4).logs("--name is not a valid node name");
    machine.run_unchanged("apply --name localhost", 4).logs("placeholder");
    machine.run_unchanged("apply --from instance-id", 4).logs("needs a cloud");
}

#[test]
fn a_long_name_gets_a_short_label_and_is_never_cut() {
    let machine = Machine::new("node");
    let name = format!("worker.{}.example", "x".repeat(58));
    let flags = format!("--hostname-override={name}");
    assert_eq!(
        machine.print(&format!("kubelet-args --name {name}")),
        format!("{flags} --node-labels=kubernetes.io/hostname=worker")
    );
    machine
        .run_unchanged(&format!("apply --name {}.example", "x".repeat(64)), 4)
        .logs("no more than 63 characters");

    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--node-labels=a=b,kubernetes.io/hostname=own\n");
    assert_eq!(machine.print(&format!("kubelet-args --name {name}")), flags);
}

#[test]
fn a_provisional_name_follows_the_hostname_until_the_node_joins() {
    let machine = Machine::new("first");
    assert_eq!(machine.start(), "first");
    machine.set_hostname("second");
    assert_eq!(machine.start(), "second");
    assert_eq!(machine.join_with_token(), "second");
    machine.set_hostname("third");
    assert_eq!(machine.start(), "second");
    machine.remove(NAME);
    assert_eq!(machine.start(), "second");
}

#[test]
fn a_given_name_stays_until_another_source_is_asked_for() {
    let machine = Machine::new("host");
    machine.run("apply --name chosen").ok();
    assert_eq!((machine.start(), machine.read(CONFIG)), ("chosen".into(), None));
    machine.run("apply --from hostname").ok();
    assert_eq!(machine.start(), "host");
}

#[test]
fn a_node_ip_must_be_on_an_interface() {
    let machine = Machine::new("host");
    assert_eq!(machine.print("node-ip --node-ip ipv4"), "10.0.0.5");
    machine
        .run_unchanged("apply --node-ip 10.0.0.6", 4)
        .logs("10.0.0.6 is on no interface")
        .logs("are: 10.0.0.5");
    machine.run_unchanged("explain --node-ip ipv6", 4).logs("IPv6 address");
    for bad in ["127.0.0.1", "10.0.0.5,10.0.0.6", "eth0"] {
        machine.run_unchanged(&format!("apply --node-ip {bad}"), 2);
    }
}

#[test]
fn the_node_ip_stays_while_it_is_up_and_moves_when_it_is_gone() {
    let machine = Machine::new("host");
    machine.run("apply --node-ip ipv4").ok();
    for (addresses, expected) in
        [(&["10.0.0.2", "10.0.0.5"][..], "10.0.0.5"), (&["10.0.0.8"], "10.0.0.8")]
    {
        machine.set_addresses(addresses);
        machine.start();
        assert_eq!(machine.delivered("KUBELET_NODE_IP"), expected);
    }
}

#[test]
fn only_a_lasting_ipv6_address_on_the_default_route_is_taken() {
    let machine = Machine::new("host");
    let row = |last: u8, flags: &str, name: &str| {
        format!("20010db8{last:024x} 02 40 00 {flags} {name}\n")
    };
    let rows = [
        row(5, "80", "eth0"),
        row(1, "01", "eth0"),
        row(2, "c0", "eth0"),
        row(3, "20", "eth0"),
        row(4, "80", "cni0"),
    ];
    machine.write("proc/net/if_inet6", rows.concat());
    assert_eq!(machine.print("node-ip --node-ip ipv6"), "2001:db8::5");
}

#[test]
fn every_start_delivers_the_addresses_that_apply_showed() {
    for (option, ips) in [
        ("2001:db8::/64,interface:eth0", "2001:db8::5,10.0.0.5"),
        ("interface:eth0,2001:db8::/64", "10.0.0.5,2001:db8::5"),
        ("ipv4,2001:db8::/64", "10.0.0.5,2001:db8::5"),
        ("IPv6,ipv4", "2001:db8::5,10.0.0.5"),
    ] {
        let machine = Machine::new("host");
        machine.set_addresses(&["10.0.0.5", "2001:db8::5"]);
        machine.add_route("eth0", [10, 0, 0, 0]);
        machine.run(&format!("apply --node-ip {option}")).ok().prints(ips);
        for _ in 0..2 {
            machine.start();
            assert_eq!(machine.delivered("KUBELET_NODE_IP"), ips, "{option}");
        }
    }
    Machine::new("host")
        .run("apply --node-ip dual,10.0.0.0/8")
        .exits(2)
        .logs("dual cannot be part of a list");
}

#[test]
fn a_sole_address_counts_away_from_the_default_route() {
    let machine = Machine::new("host");
    machine.add_route("eth1", [10, 0, 0, 0]);
    assert_eq!(machine.print("node-ip --node-ip ipv4"), "10.0.0.5");
    machine.set_addresses(&["10.0.0.5", "10.0.0.6"]);
    machine.add_route("eth1", [10, 0, 0, 0]);
    machine.run("explain --node-ip ipv4").exits(4);
}
