//! A new node on AWS.

use crate::harness::*;

#[test]
fn a_default_vpc_needs_no_api_call() {
    let (aws, machine) = default_vpc();
    machine.run("apply").ok().prints(&format!("--node-name {PDN}"));
    assert_eq!(machine.saved().unwrap(), PDN);
    assert_eq!(machine.print("provider-id"), PROVIDER_ID);
    assert_eq!(
        machine.print("kubelet-args"),
        format!("--hostname-override={PDN} --provider-id={PROVIDER_ID}")
    );
    assert!(aws.api.requests().is_empty());
}

#[test]
fn every_shape_of_local_hostname_gives_the_private_dns_name() {
    for shape in [
        "ip-10-0-0-5.corp.example",
        "ip-10-0-0-5.a.example b.example",
        "ip-10-0-0-5.Corp.Example.",
        "ip-10-0-0-5",
        "IP-10-0-0-5 b.example",
    ] {
        let (aws, machine) = default_vpc();
        aws.set("local-hostname", shape);
        assert_eq!(machine.print("name"), PDN, "{shape}");
        assert_eq!(machine.print("name --ec2-api off"), PDN, "{shape}");
        assert_eq!(aws.api.requests().len(), usize::from(cfg!(feature = "ec2-api")));
    }
}

#[test]
fn metadata_hostname_takes_the_first_domain_or_the_given_one() {
    let (aws, machine) = default_vpc();
    machine.set_dhcp_domain(&aws, "a.example b.example");
    assert_eq!(machine.print("name --from metadata-hostname"), "ip-10-0-0-5.a.example");
    assert_eq!(
        machine.print("name --from metadata-hostname --domain b.example"),
        "ip-10-0-0-5.b.example"
    );
    machine
        .run_unchanged("apply --from metadata-hostname --domain c.example", 4)
        .logs("it gives a.example, b.example");
}

#[test]
fn the_suffix_follows_the_region_and_not_the_zone() {
    for (region, zone, name) in [
        ("us-east-1", "us-east-1a", "ip-10-0-0-5.ec2.internal"),
        ("us-west-2", "us-west-2-lax-1a", PDN),
        ("cn-north-1", "cn-north-1a", "ip-10-0-0-5.cn-north-1.compute.internal"),
    ] {
        let (aws, machine) = custom_domain();
        aws.set("placement/region", region);
        aws.set("placement/availability-zone", zone);
        assert_eq!(machine.print("name --ec2-api off"), name);
        assert_eq!(machine.print("provider-id --ec2-api off"), format!("aws:///{zone}/{ID}"));
    }
}

#[test]
fn an_ipv6_only_instance_has_a_resource_name_and_no_ipv4() {
    let (aws, machine) = default_vpc();
    let name = format!("{ID}.us-west-2.compute.internal");
    aws.set("local-hostname", &name);
    aws.unset("local-ipv4");
    aws.set("ipv6", "2001:db8::5");
    machine.set_addresses(&["2001:db8::5"]);
    machine.run_unchanged("apply --node-ip ipv4", 4).logs("this instance has no IPv4 address");
    machine.run("apply --node-ip ipv6").ok();
    assert_eq!(
        (machine.start(), machine.delivered("KUBELET_NODE_IP")),
        (name, "2001:db8::5".into())
    );
}

#[test]
fn the_node_ip_is_the_primary_address_and_a_restart_needs_no_network() {
    let (aws, machine) = default_vpc();
    aws.set("ipv6", "2001:db8::5");
    machine.set_addresses(&["10.0.0.4", "10.0.0.5", "2001:db8::5"]);
    machine.run("apply --node-ip dual").ok();
    let asked = aws.request_count();
    machine.remove("run");
    assert_eq!(machine.start(), PDN);
    assert_eq!(machine.delivered("KUBELET_NODE_IP"), "10.0.0.5,2001:db8::5");
    assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), PROVIDER_ID);
    assert_eq!(aws.request_count(), asked);
}

#[test]
fn the_saved_name_outlasts_dhcp_changes_and_outages() {
    let (aws, machine) = default_vpc();
    machine.run("apply --from metadata-hostname").ok();
    machine.set_dhcp_domain(&aws, "corp.example");
    machine.set_hostname("ip-10-0-0-5.corp.example");
    assert_eq!(machine.start(), PDN);
    machine.run("explain -o json").ok().finds("warning name-drift");
    aws.imds.stop();
    assert_eq!(machine.start(), PDN);
    machine.run("explain -o json --timeout 300ms").ok().finds("warning cloud-unreachable");
}

fn tag_in_metadata(aws: &Aws, value: &str) {
    aws.set("tags/instance", "Name\nteam");
    aws.set("tags/instance/Name", value);
}

#[test]
fn a_template_makes_a_custom_name() {
    let (aws, machine) = default_vpc();
    tag_in_metadata(&aws, "Tools");
    let line = "apply --from {tag:Name}-{instance-id}";
    machine.run(line).ok().prints(PROVIDER_ID).lacks("warning");
    assert_eq!(machine.saved().unwrap(), format!("tools-{ID}"));
    machine.remove("etc/kubernetes");
    machine.run(&format!("{line} --provider-id none")).ok().logs("cloud controller will not find");
    assert_eq!(machine.print("provider-id"), "");
    assert!(aws.api.requests().is_empty());
}

#[test]
fn a_missing_or_invalid_source_gives_way_and_a_failed_one_does_not() {
    let (aws, machine) = default_vpc();
    tag_in_metadata(&aws, "My Node");
    assert_eq!(
        machine.print("name --from server-name,tag:Other,tag:Name,short-hostname"),
        "ip-10-0-0-5"
    );
    machine
        .run_unchanged("apply --from tag:Name", 4)
        .logs(r#"tag:Name: "My Node": it contains ' '"#);
    tag_in_metadata(&aws, "<unset>");
    assert_eq!(machine.print("name --from tag:Name,instance-id"), ID);
    aws.fail("tags/instance", Reply::page(500), usize::MAX);
    machine.run_unchanged("apply --from tag:Name,hostname --timeout 1s", 3).logs("HTTP 500");
}

#[test]
fn risky_custom_names_get_a_finding() {
    let (aws, machine) = default_vpc();
    tag_in_metadata(&aws, "i-am-a-node");
    machine
        .run("explain -o json --from tag:Name")
        .ok()
        .finds("warning route-misread")
        .finds("note name-not-unique");
    let by_id = machine.run("explain -o json --from instance-id --provider-id none");
    by_id.ok().lacks("route-misread").lacks("controller-cannot-find");
}

#[test]
fn imdsv1_is_used_only_where_v2_is_unsupported() {
    let (aws, mut machine) = default_vpc();
    aws.state().v1_only = true;
    assert_eq!(machine.print("name"), PDN);
    machine.env.insert("AWS_EC2_METADATA_V1_DISABLED", "true".into());
    machine.run_unchanged("apply", 1).logs("IMDSv1 only");

    let (aws, machine) = default_vpc();
    aws.fail("token", Reply::Hang, usize::MAX);
    machine.run_unchanged("apply --timeout 1500ms", 3).logs("hop limit");
    assert!(aws.imds.requests().iter().all(|request| request.method == "PUT"));
}

#[test]
fn disabled_metadata_is_a_clear_error() {
    let (aws, mut machine) = default_vpc();
    aws.fail("token", Reply::page(403), 1);
    machine.run_unchanged("apply", 1).logs("metadata is disabled");
    machine.env.insert("AWS_EC2_METADATA_DISABLED", "true".into());
    machine.run_unchanged("apply", 2).logs("AWS_EC2_METADATA_DISABLED");
}

#[test]
fn a_token_that_starts_to_get_401_is_replaced() {
    let (aws, machine) = default_vpc();
    aws.fail("token", Reply::ok("expired"), 1);
    assert_eq!(machine.print("name"), PDN);
    assert_eq!(aws.imds.requests().iter().filter(|request| request.method == "PUT").count(), 2);
}

#[test]
fn late_metadata_is_awaited_aloud() {
    let (aws, machine) = default_vpc();
    aws.imds.stop();
    while_waiting(&machine, "apply", "the AWS metadata service", || aws.imds.resume()).ok();
    assert_eq!(machine.saved().unwrap(), PDN);
}

#[test]
fn endpoints_may_be_ipv6_or_names() {
    let (aws, mut machine) = default_vpc();
    let address = aws.imds.address();
    machine.env.insert(
        "KUBE_NODENAME_DNS_SERVER",
        crate::support::dns::serve(&[("imds.example", aws.imds.ipv4())]),
    );
    let mut urls = vec![format!("http://imds.example:{}/", address.port())];
    // Some containers have no IPv6 loopback.
    let ipv6 = aws.imds_on(std::net::Ipv6Addr::LOCALHOST.into()).ok();
    urls.extend(ipv6.as_ref().map(Server::url));
    for url in urls {
        machine.env.insert("AWS_EC2_METADATA_SERVICE_ENDPOINT", url);
        assert_eq!(machine.print("name"), PDN);
    }
}

#[test]
fn a_name_in_the_hosts_file_needs_no_dns() {
    let (aws, mut machine) = default_vpc();
    let (address, silent) = (aws.imds.address(), std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
    machine.write("etc/hosts", format!("{} in-hosts.example\n", address.ip()));
    machine.env.insert("KUBE_NODENAME_DNS_SERVER", silent.local_addr().unwrap().to_string());
    machine.env.insert(
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        format!("http://in-hosts.example:{}", address.port()),
    );
    assert_eq!(machine.print("name"), PDN);
    silent.set_nonblocking(true).unwrap();
    assert!(silent.recv(&mut [0; 512]).is_err(), "DNS was asked");
}

#[test]
fn the_cloud_is_told_from_local_evidence_alone() {
    for (file, text, cloud) in [
        ("sys/hypervisor/uuid", "EC2e1916-9099-7caf-fd21-012345abcdef", "aws"),
        ("proc/cmdline", "ro ignition.platform.id=aws quiet", "aws"),
        ("run/cloud-init/cloud-id", "aws-gov", "aws"),
        ("sys/class/dmi/id/sys_vendor", "VMware, Inc.", "none"),
    ] {
        let (aws, machine) = default_vpc();
        machine.remove("sys/class/dmi/id/sys_vendor");
        machine.write(file, text);
        assert_eq!(machine.run("explain -o json").ok().json()["cloud"], cloud);
        assert_eq!(aws.request_count() == 0, cloud == "none");
    }
}

#[cfg(not(feature = "ec2-api"))]
#[test]
fn the_slim_binary_acts_as_ec2_api_off() {
    let (aws, machine) = custom_domain();
    machine.run_unchanged("apply --ec2-api required", 2).logs("built without");
    machine.run("apply").ok().prints(PDN).lacks("warning");
    assert!(aws.api.requests().is_empty());
}

#[cfg(feature = "ec2-api")]
mod api {
    use crate::harness::*;

    #[test]
    fn the_apis_name_beats_the_derived_one() {
        let (aws, machine) = custom_domain();
        aws.state().private_dns = "ip-10-0-0-5.corp.example".into();
        assert_eq!(machine.print("name"), "ip-10-0-0-5.corp.example");
        let request = &aws.api.requests()[0];
        assert!(request.headers["authorization"].contains("Credential=ASIAROLE/"));
        assert_eq!(request.headers["x-amz-security-token"], "secret-session");
    }

    #[test]
    fn keys_in_the_environment_beat_the_role() {
        let (aws, mut machine) = default_vpc();
        machine.env.extend([
            ("AWS_ACCESS_KEY_ID", "AKIAENV".into()),
            ("AWS_SECRET_ACCESS_KEY", "secret".into()),
        ]);
        assert_eq!(machine.print("name --ec2-api required"), PDN);
        assert!(aws.api.requests()[0].headers["authorization"].contains("Credential=AKIAENV/"));
    }

    #[test]
    fn what_is_late_after_launch_is_retried() {
        let (aws, machine) = custom_domain();
        aws.fail("security-credentials/", Reply::page(404), 2);
        aws.fail(API, api_error(400, "InvalidInstanceID.NotFound"), 1);
        aws.fail(
            API,
            Reply::ok("<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>"),
            1,
        );
        aws.fail(API, description(ID, "", &[]), 2);
        aws.fail(API, api_error(503, "RequestLimitExceeded"), 1);
        machine.run("apply").ok().lacks("warning");
        assert_eq!((machine.saved().unwrap(), aws.api.requests().len()), (PDN.into(), 6));
    }

    #[test]
    fn a_denial_gives_the_derived_name_until_it_can_be_confirmed() {
        let (aws, machine) = custom_domain();
        aws.fail(API, api_error(403, "UnauthorizedOperation"), usize::MAX);
        machine.run_unchanged("apply --ec2-api required", 1).logs("ec2:DescribeInstances");
        machine.run("apply").ok().logs("warning: the name is derived");
        assert_eq!((machine.saved().unwrap(), aws.api.requests().len()), (PDN.into(), 2));
        assert_eq!(machine.record()["confirmed"], false);

        aws.heal();
        aws.state().private_dns = "ip-10-0-0-5.corp.example".into();
        assert_eq!(machine.start(), "ip-10-0-0-5.corp.example");
        assert_eq!(machine.record()["confirmed"], true);
    }

    #[test]
    fn no_role_is_a_refusal_only_after_the_wait() {
        let (aws, machine) = custom_domain();
        aws.unset("iam/security-credentials/");
        machine.run_unchanged("apply --timeout 1s", 3).logs("no IAM role").logs("--ec2-api off");
        machine.run("explain -o json").ok().finds("warning name-unconfirmed");
        machine.run("apply").ok().logs("no IAM role");
        assert_eq!(machine.saved().unwrap(), PDN);
    }

    #[test]
    fn an_api_that_is_never_reached_gives_the_derived_name_unless_it_is_required() {
        let (aws, machine) = custom_domain();
        aws.api.stop();
        machine
            .run_unchanged("apply --ec2-api required --timeout 2s", 3)
            .logs(&aws.api.url())
            .logs("Connection refused");
        machine.run("apply --timeout 2s").ok().logs("Connection refused").logs("--ec2-api off");
        assert_eq!(machine.saved().unwrap(), PDN);
        assert_eq!(machine.record()["confirmed"], false);
    }

    #[test]
    fn tags_that_metadata_hides_come_from_the_api() {
        let (aws, machine) = default_vpc();
        aws.state().tags =
            vec![("Name", "Tools"), ("kubernetes.io/role", "edge"), ("password", "secret")];
        assert_eq!(machine.print("name --from {tag:Name}-{tag:kubernetes.io/role}"), "tools-edge");
        assert_eq!(aws.api.requests().len(), 1);
        machine.run("explain -o json --from tag:Name").ok();
        machine.run_unchanged("apply --from tag:Name --ec2-api off", 4).logs("shows no tags");
        aws.fail(API, api_error(403, "UnauthorizedOperation"), 1);
        machine.run_unchanged("apply --from tag:Name,hostname", 1).logs("ec2:DescribeInstances");
    }

    #[test]
    fn only_the_api_call_goes_through_a_proxy() {
        let (aws, mut machine) = custom_domain();
        let proxy = Server::start(|_| description(ID, "seen-by-the-proxy", &[]));
        for variable in ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY"] {
            machine.env.insert(variable, proxy.url().replace("//", "//user:secret@"));
        }
        assert_eq!(machine.print("name"), "seen-by-the-proxy");
        assert_eq!(
            proxy.requests().iter().map(|it| it.path.clone()).collect::<Vec<_>>(),
            [aws.api.url() + "/"]
        );
        assert!(
            aws.imds.requests().iter().any(|it| it.path.ends_with("security-credentials/node"))
        );

        machine.env.insert("NO_PROXY", aws.api.address().ip().to_string());
        assert_eq!(machine.print("name"), PDN);
        machine.env.remove("NO_PROXY");
        proxy.stop();
        machine
            .run_unchanged("apply --ec2-api required --timeout 2s", 3)
            .logs("Connection refused");
    }
}
