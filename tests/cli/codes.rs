//! A way to raise each finding, on a node that is sound until then.

use crate::{
    audit::audit,
    down::{self, OWN_DROP_IN},
    harness::*,
    support::{cloud::Cloud, dns},
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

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
    machine.remove_all(&["etc/kubernetes", "var/lib/kubelet", "proc/812"]);
    machine.run(&format!("explain -o json {options}"))
}

fn on_k3s(machine: &Machine, config: &str) -> Run {
    machine.install("k3s");
    machine.write(
        "var/lib/rancher/k3s/agent/client-kubelet.crt",
        certificate(&format!("system:node:{PDN}")),
    );
    machine.write("etc/rancher/k3s/config.yaml", config);
    machine.run("check --node none -o json --from hostname")
}

fn beside(other: Value) -> Run {
    audit(&[with(good(), "/status/nodeInfo/systemUUID", "a"), initialised(other)], "-o json")
}

#[rustfmt::skip]
const IN_JSON: &[(&str, Raise)] = &[
    ("error config-invalid", |_, it| after(it, CONFIG, "?")),
    ("error record-damaged", |_, it| after(it, RECORD, "?")),
    ("error saved-name-invalid", |_, it| { it.join_with_token(); it.remove("var/lib/kubelet"); after(it, NAME, "?") }),
    ("error saved-name-differs", |_, it| after(it, NAME, "other")),
    ("warning not-saved", |_, it| without(it, NAME)),
    ("warning hostname-not-set", |_, it| after(it, CONFIG, "set-hostname = true")),
    ("error not-recorded", |_, it| {
        it.write("facts", afresh(it, "").stdout);
        it.run(&format!("explain -o json --from tag:Name --facts {}", it.path("facts").display()))
    }),
    ("error source-unanswered", |aws, it| { aws.imds.stop(); afresh(it, "--timeout 100ms") }),
    ("error source-failed", |aws, it| { aws.fail("token", Reply::page(403), 1); afresh(it, "") }),
    ("error name-invalid", |_, it| afresh(it, "--name a_b")),
    ("warning name-placeholder", |_, it| { it.register("localhost"); check(it) }),
    #[cfg(feature = "ec2-api")]
    ("warning name-unconfirmed", |aws, it| {
        it.set_dhcp_domain(aws, "corp.example");
        aws.fail(API, api_error(403, "UnauthorizedOperation"), 1);
        afresh(it, "")
    }),
    ("warning name-may-change", |_, it| { afresh(it, ""); after(it, KUBECONFIG, &kubeconfig("token: secret")) }),
    ("note name-provisional", |_, it| { it.write(EXTRA_ARGS, ""); afresh(it, "") }),
    ("warning name-kept", |_, it| { it.start(); it.remove_all(&[KUBECONFIG, "var/lib/kubelet/pki"]); check(it) }),
    ("note name-long", |_, it| afresh(it, &format!("--name {0}.{0}", "a".repeat(40)))),
    ("note name-not-unique", |_, _| Cloud::start("digitalocean").1.run("explain -o json")),
    ("warning name-drift", |aws, it| { aws.set("local-hostname", OTHER_PDN); check(it) }),
    ("error credentials-differ", |_, it| it.run("explain -o json --name other")),
    ("warning credentials-damaged", |_, it| after(it, "var/lib/kubelet/pki/kubelet-server-current.pem", "?")),
    ("warning override-differs", |_, it| with_flags(it, "--hostname-override=other")),
    ("note kubeadm-node-name", |_, it| afresh(it, "")),
    ("warning name-overruled", |_, it| { afresh(it, ""); it.run("apply --from private-dns"); it.register("other"); check(it) }),
    ("warning installer-name-wins", |_, it| on_k3s(it, &format!("node-name: {PDN}"))),
    ("error installer-renames", |_, it| on_k3s(it, "node-name: other")),
    ("warning name-incomplete", |_, it| { on_k3s(it, "with-node-id: true"); it.remove("var/lib/rancher"); afresh(it, "") }),
    ("warning installer-unfinished", |_, it| after(it, OWN_DROP_IN, "[Service]\nEnvironmentFile=/etc/absent")),
    ("error control-plane-moved", |_, it| after(it, "etc/kubernetes/manifests/etcd.yaml", &down::etcd_manifest("10.9.9.9"))),
    ("error node-password-rejected", |_, it| { it.write("etc/rancher/node/id", "a"); on_k3s(it, "") }),
    ("error locked-out", |_, it| { down::expire(it); it.run("check --node none -o json") }),
    ("note name-pinned", |_, it| { it.set_exec_start(&format!("/bin/kubelet --hostname-override={PDN}")); it.run("check --node none -o json --node-ip none") }),
    ("error ghost-node", |_, _| audit(&[down::machine("old", "Unknown"), down::machine("new", "True")], "-o json")),
    ("warning duplicate-machine-id", |_, _| audit(&[down::machine("a", "True"), down::machine("b", "True")], "-o json")),
    ("warning clone", |aws, it| { it.move_to_other_instance(aws); it.register("own"); check(it) }),
    ("error clone-credentials", |aws, it| { it.move_and_rename(aws); check(it) }),
    ("warning clone-same-name", |aws, it| {
        it.move_to_other_instance(aws);
        aws.set("local-hostname", PDN);
        without(it, "var/lib/kubelet")
    }),
    ("warning board-replaced", |_, _| {
        let machine = Machine::new("host");
        machine.register("host");
        machine.start();
        after(&machine, UUID, "9")
    }),
    ("warning node-moved", |aws, it| { it.move_to_other_instance(aws); it.run(&format!("explain -o json --name {PDN}")) }),
    ("warning cloud-unreachable", |aws, it| { aws.imds.stop(); it.run("explain -o json --timeout 100ms") }),
    ("note platform-unsupported", |_, it| { it.write("sys/class/dmi/id/sys_vendor", "oVirt"); afresh(it, "") }),
    ("note cloud-not-asked", |_, it| { it.write("sys/class/dmi/id/sys_vendor", "Vultr"); with_flags(it, ""); afresh(it, "") }),
    ("warning would-be-renamed", |_, it| { it.remove(DROP_IN); with_flags(it, "--cloud-provider=aws") }),
    ("warning default-name-not-found", |_, it| afresh(it, "")),
    ("warning controller-cannot-find", |_, it| afresh(it, "--name custom --provider-id none")),
    ("warning controller-needs-name", |_, _| Cloud::start("gce").1.run("explain -o json --name worker-1.example")),
    ("warning controller-needs-setting", |_, _| {
        let (cloud, machine) = Cloud::start("azure-vm");
        cloud.edit("\"computerName\": \"Worker-1\"", "\"computerName\": \"other\"");
        machine.run("explain -o json")
    }),
    ("warning provider-id-spelling", |_, it| afresh(it, "--provider-id aws://us-west-2a/{instance-id}")),
    ("warning route-misread", |_, it| afresh(it, "--name i-am-custom")),
    ("error provider-id-foreign", |_, it| with_flags(it, "--provider-id=i-0")),
    ("error provider-id-unknown", |_, it| { it.remove(UUID); afresh(it, "--provider-id x://{machine-uuid}") }),
    ("warning operator-value-stands", |_, it| { with_flags(it, "--node-ip=10.0.0.5"); afresh(it, "--node-ip 10.1.0.0/16") }),
    ("error node-ip-missing", |_, it| with_flags(it, "--node-ip=10.9.9.9")),
    ("note node-ip-unset", |_, it| afresh(it, "--node-ip none")),
    ("note node-ipv6", |_, it| { it.set_addresses(&["2001:db8::5"]); afresh(it, "--node-ip 2001:db8::5") }),
    ("note node-ipv6-dropped", |_, _| {
        let (_cloud, machine) = Cloud::start("gce");
        machine.set_addresses(&["192.0.2.10", "2001:db8::5"]);
        machine.run("explain -o json --node-ip ipv4")
    }),
    ("note node-ip-public", |_, _| {
        let (cloud, machine) = Cloud::start("linode");
        cloud.edit("private", "shared");
        machine.set_addresses(&["203.0.113.9"]);
        machine.run("explain -o json --node-ip ipv4")
    }),
    ("note node-ip-unlisted", |_, _| Cloud::start("hetzner").1.run("explain -o json --node-ip ipv4")),
    ("warning node-ip-kept", |_, it| {
        it.write("var/lib/rancher/k3s/server/db/etcd/member/wal", "");
        it.write(CONFIG, "node-ip = \"192.0.2.0/24\"");
        on_k3s(it, "")
    }),
    ("note dhcp-domain", |aws, it| { it.set_dhcp_domain(aws, "corp.example"); check(it) }),
    ("note dhcp-hostname", |_, _| after(&Machine::new("host"), "run/systemd/netif/leases/2", "HOSTNAME=host\n")),
    ("warning domains-fused", |aws, it| { it.set_dhcp_domain(aws, "a.example b.example"); after(it, HOSTNAME, "h.a.exampleb.example") }),
    ("warning lease-unusable", |_, it| after(it, "var/lib/dhcpcd/eth0.lease", "?")),
    ("note dns-unresolved", |_, it| afresh(it, &format!("--dns-server {}", dns::serve(&[])))),
    ("warning dns-elsewhere", |_, it| afresh(it, &format!("--dns-server {}", dns::serve(&[(PDN, [10, 9, 9, 9].into())])))),
    ("note dns-unanswered", |_, it| afresh(it, "--dns-server 127.0.0.1:9")),
    ("warning kubelet-file-ignored", |_, it| after(it, EXTRA_ARGS, "export A=1\n")),
    ("warning kubelet-file-unclear", |_, it| after(it, "var/lib/kubelet/config.yaml", "a: [")),
    ("warning installer-ambiguous", |_, it| { it.install("k3s"); it.install("rke2"); afresh(it, "") }),
    ("note in-tree-provider", |_, it| with_flags(it, "--cloud-provider=aws")),
    ("note unit-missing", |_, it| without(it, "usr/lib/systemd")),
    ("error unit-missing", |_, it| { it.start_kubelet(""); without(it, "usr/lib/systemd") }),
    ("error drop-in-missing", |_, it| without(it, DROP_IN)),
    ("error drop-in-overridden", |_, it| after(it, DROP_IN, "")),
    ("error drop-in-unused", |_, it| { it.set_exec_start("kubelet"); check(it) }),
    ("warning not-delivered", |_, it| afresh(it, "--installer k0s")),
    ("note kubelet-disabled", |_, it| { it.write("var/lib/rancher/k3s/server/tls/ca", ""); on_k3s(it, "disable-agent: true") }),
    ("warning kubelet-not-running", |_, it| without(it, "proc/812")),
    ("error running-name-differs", |_, it| { it.start_kubelet("--hostname-override=other"); check(it) }),
    ("warning restart-pending", |_, it| { it.start_kubelet(&format!("--hostname-override={PDN}")); check(it) }),
    ("warning node-not-seen", |_, it| it.run("check -o json")),
    ("error node-missing", |_, it| it.check_with(&json!({"kind": "List", "items": []}), "-o json")),
    ("error node-name-differs", |_, it| with_node(it, "/metadata/name", "other")),
    ("error node-other-machine", |_, it| it.check_with(&with(node(PDN, "", ""), "/status/nodeInfo/systemUUID", "9"), "-o json")),
    ("error node-provider-id-missing", |_, it| with_node(it, "/spec/providerID", "")),
    ("error node-provider-id-wrong", |_, it| with_node(it, "/spec/providerID", OTHER_ID)),
    ("note node-provider-id-other", |_, it| with_node(it, "/spec/providerID", "k3s://a")),
    ("warning would-be-deleted", |_, _| audit(&[node("a", "", "10.0.0.1")], "-o json --cloud azure")),
    ("error duplicate-provider-id", |_, _| beside(node("b", ID, "10.0.0.6"))),
    ("warning duplicate-machine", |_, _| beside(with(node("b", OTHER_ID, "10.0.0.6"), "/status/nodeInfo/systemUUID", "A"))),
    ("error duplicate-address", |_, _| beside(node("b", OTHER_ID, "10.0.0.5"))),
    ("error node-no-addresses", |_, it| with_node(it, "/status/addresses", json!([]))),
    ("error node-ip-differs", |_, it| with_node(it, "/status/addresses/0/address", "10.0.0.100")),
    ("warning node-label-changes", |_, it| with_node(it, "/metadata/labels", json!({"kubernetes.io/hostname": "old"}))),
    ("error node-uninitialized", |_, it| with_node(it, "/spec/taints", json!([{"key": "node.cloudprovider.kubernetes.io/uninitialized"}]))),
    ("error node-not-ready", |_, it| with_node(it, "/status/conditions/0/status", "Unknown")),
    ("error no-nodes", |_, _| audit(&[], "-o json")),
    ("error list-incomplete", |_, it| {
        it.write("page", json!({"metadata": {"continue": "a"}, "items": [good()]}).to_string());
        it.run(&format!("audit -o json --nodes {}", it.path("page").display()))
    }),
    ("warning report-old", |_, it| {
        it.write("reports/a.json", with(check(it).json(), "/time", "2020-01-01T00:00:00Z").to_string());
        audit(&[good()], &format!("-o json --reports {}", it.path("reports").display()))
    }),
    ("warning report-unused", |_, it| {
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
    ("binary-missing", "gets nothing from us", |_, it| {
        it.remove_all(&[INSTALLED, DROP_IN]);
        it.run("apply")
    }),
    ("not-a-node", "this is not a node", |_, it| {
        it.remove_all(&["usr/lib/systemd", "proc/812"]);
        it.run("repair")
    }),
    ("step-unproven", "error[step-unproven]", |_, it| {
        it.remove("proc/812");
        it.run("repair --node none")
    }),
    ("cluster-unreachable", "the cluster's Nodes", |_, it| {
        it.run("audit --kubeconfig /no/such/file")
    }),
    ("protection-required", "not known to be protected", |_, _| {
        audit(&[good()], "--require-protected")
    }),
    ("not-published", "cannot write on this machine's Node", |_, it| it.run("check --publish")),
    ("reset-refused", "this node is registered", |_, it| it.run("reset")),
    ("uninstall-refused", "would change its name", |_, it| it.run("uninstall")),
];

/// Each code, and what the manual says of its level.
fn documented() -> BTreeMap<&'static str, &'static str> {
    let rows = include_str!("../../docs/findings.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    rows.map(|(code, rest)| (code, rest.split(" | ").next().unwrap())).collect()
}

/// The levels that the manual gives this code, in the command that has made this report.
fn documented_levels(code: &str, report: &Value) -> Vec<&'static str> {
    let is_verdict = report.get("sound").is_some();
    let level = |case: &'static str| match case.split(' ').next().unwrap() {
        "fails" if !is_verdict => "warning",
        "fails" | "blocking" => "error",
        word => word,
    };
    documented()[code].split("; ").map(level).collect()
}

/// Every finding in a report of any command, as `level code`. A failure is an error.
fn raised(report: &Value) -> Vec<String> {
    let of_nodes = report["nodes"].as_array().into_iter().flatten().map(|node| &node["findings"]);
    let findings = of_nodes.chain([&report["findings"]]).filter_map(Value::as_array).flatten();
    let labels = findings.map(|finding| {
        format!("{} {}", finding["level"].as_str().unwrap(), finding["code"].as_str().unwrap())
    });
    labels.chain(report["error"]["code"].as_str().map(|code| format!("error {code}"))).collect()
}

#[test]
fn each_row_raises_its_code_at_the_documented_level() {
    assert_eq!(check(&sound().1).findings(), [""; 0]);
    for (finding, raise) in IN_JSON {
        let (aws, machine) = sound();
        let report = raise(&aws, &machine).json();
        let findings = raised(&report);
        assert!(findings.iter().any(|it| it == finding), "no {finding} in {findings:?}");
        let (level, code) = finding.split_once(' ').unwrap();
        assert!(
            documented_levels(code, &report).contains(&level),
            "{finding}, and the manual has {}",
            documented()[code]
        );
    }
    for (_, words, raise) in IN_WORDS {
        let (aws, machine) = sound();
        raise(&aws, &machine).says(words);
    }
}

#[cfg(feature = "ec2-api")]
#[test]
fn every_code_has_a_row() {
    use std::collections::BTreeSet;
    /// `existing::unreadable_is_not_absent` needs another user, and the scenario `repair` a real
    /// systemd. The modules `agent` and `remote` have the rest.
    const ELSEWHERE: [&str; 7] = [
        "incomplete",
        "drop-in-not-loaded",
        "reload-failed",
        "host-unfit",
        "protect-refused",
        "protect-pending",
        "no-pod",
    ];
    let codes: BTreeSet<_> = documented().into_keys().collect();
    let rows = IN_JSON
        .iter()
        .map(|row| row.0.split_once(' ').unwrap().1)
        .chain(IN_WORDS.iter().map(|row| row.0))
        .chain(ELSEWHERE);
    assert_eq!(rows.collect::<BTreeSet<_>>(), codes);
}
