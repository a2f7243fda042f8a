//! DHCP leases and DNS, which explain a name and never decide it.

use crate::{harness::*, support::dns};
use serde_json::json;

fn packet() -> Vec<u8> {
    let options: &[u8] =
        b"\x63\x82\x53\x63\x35\x01\x05\x0f\x13a.example b.example\x77\x0b\x01s\x07example\0\x0c\x04host\xff";
    [&[2, 1, 6][..], &[0; 233], options].concat()
}

const DHCLIENT: &str = r#"lease {
  interface "eth0";
  option domain-name "outdated.example";
}
lease {
  interface "eth0";
  option domain-name-servers 10.0.0.2;
  option domain-name "a.example b.example";
  option domain-search "s.example.";
  option host-name "host";
}
lease {
  interface "eth0";
  option domain-name "half-writ"#;

#[test]
fn every_clients_lease_is_read() {
    let leases: [(&str, &[u8]); 7] = [
        (
            "run/systemd/netif/leases/2",
            b"DOMAINNAME=a.example\\032b.example\nDOMAIN_SEARCH_LIST=s.example\nHOSTNAME=host\n",
        ),
        (
            "run/NetworkManager/devices/2",
            b"[dhcp4]\ndhcp4.domain_name=a.example b.example\ndhcp4.domain_search=s.example\ndhcp4.host_name=host\n",
        ),
        ("var/lib/dhcp/dhclient.eth0.leases", DHCLIENT.as_bytes()),
        ("var/lib/dhclient/dhclient--eth0.lease", DHCLIENT.as_bytes()),
        ("var/lib/NetworkManager/dhclient-1-eth0.lease", DHCLIENT.as_bytes()),
        ("var/lib/dhcpcd/eth0.lease", &packet()),
        (
            "run/wicked/leaseinfo.eth0.dhcp.ipv4",
            b"DNSDOMAIN='a.example b.example'\nDNSSEARCH='s.example'\nHOSTNAME='host'\n",
        ),
    ];
    for (file, content) in leases {
        let machine = Machine::new("host");
        machine.write(file, content);
        let lease = json!({"domains": ["a.example", "b.example"], "search": ["s.example"], "hostname": "host"});
        let facts = machine.run("explain -o json").ok().finds("note dhcp-hostname").json()["facts"]
            ["leases"]
            .take();
        assert_eq!(
            facts,
            json!([{"state": "present", "origin": format!("/{file}"), "value": lease}])
        );
    }
}

#[test]
fn the_search_list_is_found_behind_the_stub() {
    let machine = Machine::new("host");
    machine.write("etc/resolv.conf", "nameserver 127.0.0.53\nsearch .\n");
    machine.write("run/systemd/resolve/resolv.conf", "nonsense\nsearch a.example b.example\n");
    machine
        .run("explain")
        .ok()
        .prints("a.example b.example  from /run/systemd/resolve/resolv.conf")
        .lacks("/etc/resolv.conf");
}

#[test]
fn a_malformed_lease_is_a_finding_that_names_it() {
    for (file, content, cause) in [
        ("var/lib/dhcpcd/eth0.lease", &packet()[..100], "not a DHCP packet"),
        ("var/lib/dhcp/dhclient.leases", b"lease {\n", "not closed"),
        ("run/systemd/netif/leases/2", b"DOMAINNAME=<html>\n", "not a domain name"),
        ("run/systemd/netif/leases/2", b"\0\xff", "not a text lease"),
    ] {
        let machine = Machine::new("host");
        machine.write(file, content);
        machine
            .run("explain -o json")
            .ok()
            .finds("warning lease-unusable")
            .prints(file)
            .prints(cause);
    }
}

#[test]
fn fused_domains_are_a_finding() {
    let (aws, machine) = default_vpc();
    machine.set_dhcp_domain(&aws, "a.example b.example");
    machine.set_hostname("ip-10-0-0-5.a.exampleb.example");
    assert_eq!(
        machine.run("explain -o json").ok().finds("warning domains-fused").json()["name"],
        PDN
    );
}

#[test]
fn dns_says_whether_the_name_leads_here() {
    let (_aws, machine) = default_vpc();
    let explain = |name, ip: [u8; 4]| {
        machine.run(&format!("explain -o json --dns-server {}", dns::serve(&[(name, ip.into())])))
    };
    explain(PDN, [10, 0, 0, 5]).ok().prints("resolves to this node");
    explain(PDN, [10, 0, 0, 77]).ok().finds("warning dns-elsewhere");
    explain("ip-10-0-0-5.corp.example", [10, 0, 0, 5])
        .ok()
        .finds("note dns-unresolved")
        .prints("has another domain");
}

#[test]
fn a_silent_dns_server_is_never_fatal_and_a_restart_does_not_ask_it() {
    let (_aws, mut machine) = custom_domain();
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    machine.env.insert("KUBE_NODENAME_DNS_SERVER", silent.local_addr().unwrap().to_string());
    assert_eq!(machine.start(), PDN);
    while silent.recv(&mut [0; 512]).is_ok() {}
    assert_eq!(machine.start(), PDN);
    assert!(silent.recv(&mut [0; 512]).is_err());
    machine.run("explain -o json").ok().finds("note dns-unanswered");
}

#[test]
fn a_networkd_without_lease_files_is_asked_over_varlink() {
    use std::io::{BufRead, BufReader, Write};
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let options = [
        (15, hex(b"corp.example")),
        (12, hex(b"host")),
        (119, hex(b"\x01a\x07example\0")),
        (1, "?".into()),
    ];
    let options = options.map(|(tag, data)| serde_json::json!({"tag": tag, "data": data}));
    let interfaces = serde_json::json!([{"Name": "lo"}, {"DHCPv4Client": {"Lease": {"Message": {"options": options}}}}]);
    for (reply, has_lease) in [
        (format!("{{\"parameters\": {{\"Interfaces\": {interfaces}}}}}\0"), true),
        ("{\"error\": \"org.varlink.service.MethodNotFound\", \"parameters\": {}}\0".into(), false),
        ("{".into(), false),
    ] {
        let machine = Machine::new("host");
        machine.write("run/systemd/netif/state", "");
        let socket = std::os::unix::net::UnixListener::bind(
            machine.path("run/systemd/netif/io.systemd.Network"),
        )
        .unwrap();
        let networkd = std::thread::spawn(move || {
            let (mut stream, _) = socket.accept().unwrap();
            let mut request = Vec::new();
            BufReader::new(&stream).read_until(0, &mut request).unwrap();
            stream.write_all(reply.as_bytes()).unwrap();
            String::from_utf8(request).unwrap()
        });
        let run = machine.run("explain");
        for text in ["corp.example", "a.example", "option 12"] {
            assert_eq!(
                run.ok().lacks("warning").stdout.contains(text),
                has_lease,
                "{}",
                run.stdout
            );
        }
        assert!(networkd.join().unwrap().contains("io.systemd.Network.Describe"));
    }
}

#[test]
fn a_lease_is_read_as_its_client_reads_it() {
    let explained = |hostname: &str, options: &str| {
        let machine = Machine::new(hostname);
        let lease = format!(
            "lease {{\n interface \"eth0\";\n option domain-name \"a.example\";\n {options}\n}}\n"
        );
        machine.write("var/lib/dhcp/dhclient.leases", lease);
        machine.run("explain")
    };
    explained("host", "expire 4 2020/01/02 03:04:05;").lacks("a.example");
    explained("host", "expire 4 2200/01/02 03:04:05;").prints("a.example");
    explained("host", "option host-name \"Rack 7 (spare)\";").prints("a.example").lacks("warning");
    explained("host.a.example", "option host-name \"host\";").prints("comes from DHCP option 12");
}
