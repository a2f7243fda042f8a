//! A way to raise each finding, on a node that is sound until then.

use crate::{
    audit::audit,
    harness::*,
    support::{cloud::Cloud, dns},
};
use serde_json::{Value, json};

type Raise = fn(&Aws, &Machine) -> Run;

fn check(machine: &Machine) -> Run {
    machine.check_with(&good(), "-o json")
}

fn after(machine: &Machine, file: &str, text: &str) -> Run {
    machine.write(file, text);
    check(machine)
}

fn with_flags(machine: &Machine, flags: &str) -> Run {
    after(machine, EXTRA_ARGS, &format!("KUBELET_EXTRA_ARGS={flags}\n"))
}

fn with_node(machine: &Machine, pointer: &str, value: impl Into<Value>) -> Run {
    machine.check_with(&with(good(), pointer, value), "-o json")
}

fn without(machine: &Machine, file: &str) -> Run {
    machine.remove(file);
    check(machine)
}

/// `explain` on a machine that has not joined and has saved nothing.
fn afresh(machine: &Machine, options: &str) -> Run {
    ["etc/kubernetes", "var/lib/kubelet", "proc/812"].into_iter().for_each(|folder| machine.remove(folder));
    machine.run(&format!("explain -o json {options}"))
}

fn on_k3s(machine: &Machine, config: &str) -> Run {
    machine.install("k3s");
    machine.write("var/lib/rancher/k3s/agent/client-kubelet.crt", certificate(&format!("system:node:{PDN}")));
    machine.write("etc/rancher/k3s/config.yaml", config);
    machine.run("check --node none -o json --from hostname")
}

fn beside(other: Value) -> Run {
    audit(&[with(good(), "/status/nodeInfo/systemUUID", "a"), other], "-o json")
}

#[rustfmt::skip]
const IN_JSON: &[(&str, Raise)] = &[
    ("config-invalid", |_, it| after(it, CONFIG, "?")),
    ("record-damaged", |_, it| after(it, RECORD, "?")),
    ("saved-name-invalid", |_, it| { it.join_with_token(); it.remove("var/lib/kubelet"); after(it, NAME, "?") }),
    ("saved-name-differs", |_, it| after(it, NAME, "other")),
    ("not-saved", |_, it| without(it, NAME)),
    ("hostname-not-set", |_, it| after(it, CONFIG, "set-hostname = true")),
    ("not-recorded", |_, it| {
        it.write("facts", afresh(it, "").stdout);
        it.run(&format!("explain -o json --from tag:Name --facts {}", it.path("facts").display()))
    }),
    ("source-unanswered", |aws, it| { aws.imds.stop(); afresh(it, "--timeout 100ms") }),
    ("source-failed", |aws, it| { aws.fail("token", Reply::page(403), 1); afresh(it, "") }),
    ("name-invalid", |_, it| afresh(it, "--name a_b")),
    ("name-placeholder", |_, it| { it.register("localhost"); check(it) }),
    #[cfg(feature = "ec2-api")]
    ("name-unconfirmed", |aws, it| {
        it.set_dhcp_domain(aws, "corp.example");
        aws.fail(API, api_error(403, "UnauthorizedOperation"), 1);
        afresh(it, "")
    }),
    ("name-may-change", |_, it| { afresh(it, ""); after(it, KUBECONFIG, &kubeconfig("token: secret")) }),
    ("name-long", |_, it| afresh(it, &format!("--name {0}.{0}", "a".repeat(40)))),
    ("name-not-unique", |_, _| Cloud::start("digitalocean").1.run("explain -o json")),
    ("name-drift", |aws, it| { aws.set("local-hostname", OTHER_PDN); check(it) }),
    ("credentials-differ", |_, it| it.run("explain -o json --name other")),
    ("credentials-damaged", |_, it| after(it, "var/lib/kubelet/pki/kubelet-server-current.pem", "?")),
    ("override-differs", |_, it| with_flags(it, "--hostname-override=other")),
    ("kubeadm-node-name", |_, it| afresh(it, "")),
    ("name-overruled", |_, it| { it.register("other"); check(it) }),
    ("installer-name-wins", |_, it| on_k3s(it, &format!("node-name: {PDN}"))),
    ("installer-renames", |_, it| on_k3s(it, "node-name: other")),
    ("name-incomplete", |_, it| on_k3s(it, "with-node-id: true")),
    ("clone", |aws, it| { it.move_to_other_instance(aws); it.register("own"); check(it) }),
    ("clone-credentials", |aws, it| { it.move_to_other_instance(aws); check(it) }),
    ("clone-same-name", |aws, it| {
        it.move_to_other_instance(aws);
        aws.set("local-hostname", PDN);
        without(it, "var/lib/kubelet")
    }),
    ("board-replaced", |_, _| {
        let machine = Machine::new("host");
        machine.register("host");
        machine.start();
        after(&machine, UUID, "9")
    }),
    ("node-moved", |aws, it| { it.move_to_other_instance(aws); it.run(&format!("explain -o json --name {PDN}")) }),
    ("cloud-unreachable", |aws, it| { aws.imds.stop(); it.run("explain -o json --timeout 100ms") }),
    ("platform-unsupported", |_, it| { it.write("sys/class/dmi/id/sys_vendor", "Vultr"); afresh(it, "") }),
    ("would-be-renamed", |_, it| { it.remove(DROP_IN); with_flags(it, "--cloud-provider=aws") }),
    ("default-name-not-found", |_, it| afresh(it, "")),
    ("controller-cannot-find", |_, it| afresh(it, "--name custom --provider-id none")),
    ("controller-needs-name", |_, _| Cloud::start("gce").1.run("explain -o json --name worker-1.example")),
    ("route-misread", |_, it| afresh(it, "--name i-am-custom")),
    ("provider-id-foreign", |_, it| with_flags(it, "--provider-id=i-0")),
    ("provider-id-unknown", |_, it| { it.remove(UUID); afresh(it, "--provider-id x://{machine-uuid}") }),
    ("operator-value-stands", |_, it| { with_flags(it, "--node-ip=10.0.0.5"); afresh(it, "--node-ip 10.1.0.0/16") }),
    ("node-ip-missing", |_, it| with_flags(it, "--node-ip=10.9.9.9")),
    ("node-ip-unset", |_, it| afresh(it, "--node-ip none")),
    ("node-ipv6", |_, it| { it.set_addresses(&["2001:db8::5"]); afresh(it, "--node-ip 2001:db8::5") }),
    ("node-ipv6-dropped", |_, it| { it.set_addresses(&["10.0.0.5", "2001:db8::5"]); check(it) }),
    ("node-ip-unlisted", |_, _| Cloud::start("hetzner").1.run("explain -o json --node-ip ipv4")),
    ("node-ip-kept", |_, it| {
        it.write("var/lib/rancher/k3s/server/db/etcd/member/wal", "");
        it.write(CONFIG, "node-ip = \"10.0.0.0/8\"");
        on_k3s(it, "")
    }),
    ("dhcp-domain", |aws, it| { it.set_dhcp_domain(aws, "corp.example"); check(it) }),
    ("dhcp-hostname", |_, _| after(&Machine::new("host"), "run/systemd/netif/leases/2", "HOSTNAME=host\n")),
    ("domains-fused", |aws, it| { it.set_dhcp_domain(aws, "a.example b.example"); after(it, HOSTNAME, "h.a.exampleb.example") }),
    ("lease-unusable", |_, it| after(it, "var/lib/dhcpcd/eth0.lease", "?")),
    ("dns-unresolved", |_, it| afresh(it, &format!("--dns-server {}", dns::serve(&[])))),
    ("dns-elsewhere", |_, it| afresh(it, &format!("--dns-server {}", dns::serve(&[(PDN, [10, 9, 9, 9].into())])))),
    ("dns-unanswered", |_, it| afresh(it, "--dns-server 127.0.0.1:9")),
    ("kubelet-file-ignored", |_, it| after(it, EXTRA_ARGS, "export A=1\n")),
    ("kubelet-file-unclear", |_, it| after(it, "var/lib/kubelet/config.yaml", "a: [")),
    ("installer-ambiguous", |_, it| { it.install("k3s"); it.install("rke2"); afresh(it, "") }),
    ("in-tree-provider", |_, it| with_flags(it, "--cloud-provider=aws")),
    ("unit-missing", |_, it| without(it, "usr/lib/systemd")),
    ("drop-in-missing", |_, it| without(it, DROP_IN)),
    ("drop-in-overridden", |_, it| after(it, DROP_IN, "")),
    ("drop-in-unused", |_, it| { it.set_exec_start("kubelet"); check(it) }),
    ("not-delivered", |_, it| afresh(it, "--installer k0s")),
    ("kubelet-disabled", |_, it| { it.write("var/lib/rancher/k3s/server/tls/ca", ""); on_k3s(it, "disable-agent: true") }),
    ("kubelet-not-running", |_, it| without(it, "proc/812")),
    ("running-name-differs", |_, it| { it.start_kubelet(""); check(it) }),
    ("restart-pending", |_, it| { it.start_kubelet(&format!("--hostname-override={PDN}")); check(it) }),
    ("node-not-seen", |_, it| it.run("check -o json")),
    ("node-missing", |_, it| it.check_with(&json!({"kind": "List", "items": []}), "-o json")),
    ("node-name-differs", |_, it| with_node(it, "/metadata/name", "other")),
    ("node-other-machine", |_, it| it.check_with(&with(node(PDN, "", ""), "/status/nodeInfo/systemUUID", "9"), "-o json")),
    ("node-provider-id-missing", |_, it| with_node(it, "/spec/providerID", "")),
    ("node-provider-id-wrong", |_, it| with_node(it, "/spec/providerID", OTHER_ID)),
    ("node-provider-id-other", |_, it| with_node(it, "/spec/providerID", "k3s://a")),
    ("would-be-deleted", |_, _| audit(&[node("a", "", "10.0.0.1")], "-o json --cloud azure")),
    ("duplicate-provider-id", |_, _| beside(node("b", ID, "10.0.0.6"))),
    ("duplicate-machine", |_, _| beside(with(node("b", OTHER_ID, "10.0.0.6"), "/status/nodeInfo/systemUUID", "A"))),
    ("duplicate-address", |_, _| beside(node("b", OTHER_ID, "10.0.0.5"))),
    ("node-no-addresses", |_, it| with_node(it, "/status/addresses", json!([]))),
    ("node-ip-differs", |_, it| with_node(it, "/status/addresses/0/address", "10.0.0.100")),
    ("node-label-changes", |_, it| with_node(it, "/metadata/labels", json!({"kubernetes.io/hostname": "old"}))),
    ("node-uninitialized", |_, it| with_node(it, "/spec/taints", json!([{"key": "node.cloudprovider.kubernetes.io/uninitialized"}]))),
    ("node-not-ready", |_, it| with_node(it, "/status/conditions/0/status", "Unknown")),
    ("no-nodes", |_, _| audit(&[], "-o json")),
    ("list-incomplete", |_, it| {
        it.write("page", json!({"metadata": {"continue": "a"}, "items": [good()]}).to_string());
        it.run(&format!("audit -o json --nodes {}", it.path("page").display()))
    }),
    ("report-old", |_, it| {
        it.write("reports/a.json", with(check(it).json(), "/time", "2020-01-01T00:00:00Z").to_string());
        audit(&[good()], &format!("-o json --reports {}", it.path("reports").display()))
    }),
    ("report-unused", |_, it| {
        it.write("reports/a.json", check(it).stdout);
        audit(&[with(good(), "/metadata/uid", "new")], &format!("-o json --reports {}", it.path("reports").display()))
    }),
];

/// These end a command that prints no JSON, so their words stand for the code.
const IN_WORDS: &[(&str, &str, Raise)] = &[
    ("input-invalid", "cannot use --facts", |_, it| it.run("explain --facts /no/such/file")),
    ("write-failed", "cannot write /run", |_, it| {
        it.remove("run");
        it.write("run", "");
        it.run("apply")
    }),
    ("binary-missing", "cannot start until", |_, it| {
        [INSTALLED, DROP_IN].into_iter().for_each(|file| it.remove(file));
        it.run("apply")
    }),
    ("not-a-node", "this is not a node", |_, it| {
        ["usr/lib/systemd", "proc/812"].into_iter().for_each(|file| it.remove(file));
        it.run("repair")
    }),
    ("step-unproven", "error[step-unproven]", |_, it| {
        it.remove("proc/812");
        it.run("repair --node none")
    }),
    ("cluster-unreachable", "the cluster's Nodes", |_, it| it.run("audit --kubeconfig /no/such/file")),
    ("reset-refused", "this node is registered", |_, it| it.run("reset")),
    ("uninstall-refused", "would change its name", |_, it| it.run("uninstall")),
];

#[test]
fn each_row_raises_its_code() {
    assert_eq!(check(&sound().1).findings(), [""; 0]);
    let is_raised = |words: &str, raise: Raise| {
        let (aws, machine) = sound();
        let Run { stdout, stderr, .. } = raise(&aws, &machine);
        (stdout + &stderr).contains(words)
    };
    let in_json = IN_JSON.iter().filter(|(code, raise)| !is_raised(&format!("\"code\": \"{code}\""), *raise));
    let in_words = IN_WORDS.iter().filter(|(_, words, raise)| !is_raised(words, *raise));
    assert_eq!(in_json.map(|row| row.0).chain(in_words.map(|row| row.0)).collect::<Vec<_>>(), [""; 0]);
}

#[cfg(feature = "ec2-api")]
#[test]
fn every_code_has_a_row() {
    use std::collections::BTreeSet;
    /// `existing::unreadable_is_not_absent` needs another user, and the scenario `repair` a real systemd.
    const ELSEWHERE: [&str; 3] = ["incomplete", "drop-in-not-loaded", "reload-failed"];
    // The page is generated from the registry.
    let codes: BTreeSet<_> = include_str!("../../docs/findings.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();
    let rows = IN_JSON.iter().map(|row| row.0).chain(IN_WORDS.iter().map(|row| row.0)).chain(ELSEWHERE);
    assert_eq!(rows.collect::<BTreeSet<_>>(), codes);
}
