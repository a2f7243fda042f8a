//! What earlier releases stored. 0.1.0 wrote the files in `fixtures/format-1/`, later releases
//! those in `fixtures/format-1-VERSION/`, and the reports are in `fixtures/report-1*/`. They are
//! never renewed.

use crate::{audit::audit, harness::*, support::cloud::Cloud};
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
};

fn machines(release: &str, count: usize) -> Vec<PathBuf> {
    let folder =
        fs::read_dir(format!("{}/tests/fixtures/{release}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let machines: Vec<_> =
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert_eq!(machines.len(), count);
    machines
}

fn of_0_1() -> Vec<PathBuf> {
    machines("format-1", 14)
}

fn of_0_2() -> Vec<PathBuf> {
    machines("format-1-0.2.0", 19)
}

fn of_0_3() -> Vec<PathBuf> {
    machines("format-1-0.3.0", 28)
}

fn of_0_4() -> Vec<PathBuf> {
    machines("format-1-0.4.0", 29)
}

fn copy_stored_files(folder: &Path, machine: &Machine) {
    for (from, to) in [
        ("node.json", RECORD),
        ("node.spare.json", SPARE_RECORD),
        ("node.clone.json", "etc/kubernetes/node.clone.json"),
        ("node", NAME),
        ("kube-nodename.toml", CONFIG),
    ] {
        if let Ok(bytes) = fs::read(folder.join(from)) {
            machine.write(to, bytes);
        }
    }
}

fn json(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Fields may have been added, but none may be lost or changed.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, place: &str) {
    match old {
        Value::Object(fields) => {
            for (key, old) in fields {
                assert_holds(&new[key], old, &format!("{place}.{key}"));
            }
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[test]
fn saved_facts_open_whole_and_give_the_same_answer() {
    for folder in of_0_1().into_iter().chain(of_0_2()).chain(of_0_3()).chain(of_0_4()) {
        let (old, place) = (json(folder.join("explain.json")), folder.display().to_string());
        // Today only a start can refuse a copy that has kept its hostname, unless we are told to.
        let option = if place.ends_with("refused-clone") { "--on-clone refuse" } else { "" };
        let run = Machine::new("laptop")
            .run(&format!("explain -o json --facts {place}/explain.json {option}"));
        assert_eq!(
            run.code.map(i64::from),
            old["error"]["exit_code"].as_i64().or(Some(0)),
            "{place}: {}",
            run.stderr
        );
        let new = run.json();
        for key in [
            "name",
            "source",
            "provisional",
            "cloud",
            "provider_id",
            "node_ips",
            "kubelet_args",
            "facts",
        ] {
            assert_holds(&new[key], &old[key], &format!("{place}: {key}"));
        }
        assert_eq!(new["error"]["code"], old["error"]["code"], "{place}");
        for finding in old["findings"].as_array().unwrap() {
            run.finds(&format!(
                "{} {}",
                finding["level"].as_str().unwrap(),
                finding["code"].as_str().unwrap()
            ));
        }
    }
}

#[test]
fn a_joined_node_starts_from_its_stored_files_with_no_network() {
    for folder in of_0_1().into_iter().filter(|folder| folder.join("node.json").exists()) {
        let (record, place) = (json(folder.join("node.json")), folder.display().to_string());
        let (aws, machine) = default_vpc();
        if record["cloud"] != "aws" {
            machine.remove(ASSET_TAG);
            machine.remove("sys/class/dmi/id/sys_vendor");
        }
        if record["cloud"] == "openstack" {
            machine.write("sys/class/dmi/id/product_name", "OpenStack Nova\n");
        }
        copy_stored_files(&folder, &machine);
        machine.set_hostname(record["hostname"].as_str().unwrap());
        machine.set_addresses(&["10.0.0.5", "2001:db8::5"]);
        machine.write(KUBECONFIG, kubeconfig("token: secret"));
        if let [flag, serving] = record["retired_names"].as_array().unwrap().as_slice() {
            let [flag, serving] = [flag, serving].map(|name| name.as_str().unwrap());
            machine.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS=--hostname-override={flag}\n"));
            machine.write(
                "var/lib/kubelet/pki/kubelet-server-current.pem",
                certificate(&format!("system:node:{serving}")),
            );
        }

        assert_eq!(machine.start(), record["name"], "{place}");
        assert_eq!(
            machine.delivered("KUBELET_PROVIDER_ID"),
            record["provider_id"].as_str().unwrap_or(""),
            "{place}"
        );
        assert_holds(&machine.record(), &record, &place);
        assert_eq!(aws.request_count(), 0, "{place}");
    }
}

#[test]
fn every_cloud_and_installer_starts_as_it_did_with_no_network() {
    for folder in of_0_2().into_iter().chain(of_0_3()).chain(of_0_4()) {
        let place = folder.file_name().unwrap().to_str().unwrap();
        let record = json(folder.join("node.json"));
        let machine = match place.split_once('-').unwrap() {
            ("refused", _) => continue,
            ("cloud", name) => {
                let (_stopped, machine) = Cloud::start(name);
                machine.write(KUBECONFIG, kubeconfig("token: secret"));
                machine
            }
            (_, installer) => {
                let (_stopped, machine) = default_vpc();
                let file = crate::support::installer::get(installer).certificate;
                machine.install(installer);
                machine.set_addresses(&["192.0.2.10"]);
                machine.write(
                    file,
                    certificate(&format!("system:node:{}", record["name"].as_str().unwrap())),
                );
                machine
            }
        };
        copy_stored_files(&folder, &machine);
        machine.run("pre-start").ok().lacks("cannot get");
        assert_holds(&machine.record(), &record, place);
        let flags: Vec<String> =
            serde_json::from_value(json(folder.join("explain.json"))["kubelet_args"].take())
                .unwrap();
        assert_eq!(machine.print("kubelet-args"), flags.join(" "), "{place}");
    }
}

#[test]
fn a_copy_that_0_4_has_refused_stays_held() {
    let (aws, machine) = default_vpc();
    machine.register(PDN);
    machine.move_to_other_instance(&aws);
    let folder = of_0_4().into_iter().find(|folder| folder.ends_with("refused-copy")).unwrap();
    copy_stored_files(&folder, &machine);
    machine.run("pre-start").exits(4).logs("has been seen to renew its Lease");
}

/// A Node on which an earlier release has published, with the report's age taken out.
fn published(name: &str) -> Value {
    let mut node =
        json(format!("{}/tests/fixtures/{name}.json", env!("CARGO_MANIFEST_DIR")).into());
    let annotation = &mut node["metadata"]["annotations"]["kube-nodename/report"];
    let mut report: Value = serde_json::from_str(annotation.as_str().unwrap()).unwrap();
    report["time"] =
        humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string().into();
    *annotation = report.to_string().into();
    node
}

#[test]
fn a_published_report_of_each_release_is_read_whole() {
    ["report-1", "report-1-0.4.0"].into_iter().for_each(reports_are_read_whole);
}

fn reports_are_read_whole(release: &str) {
    for (name, protection, forecast, finding) in [
        ("protected", "protected", None, None),
        ("failing", "protected", None, Some("saved-name-differs")),
        ("observed", "unprotected", Some("keeps-name"), Some("protect-pending")),
        ("refused", "unprotected", Some("refuses"), Some("host-unfit")),
    ] {
        let run = audit(&[published(&format!("{release}/{name}"))], "-o json");
        let node = &run.lacks("report-unused").json()["nodes"][0];
        assert_eq!(
            (node["protection"].as_str(), node["if_protected"].as_str()),
            (Some(protection), forecast),
            "{name}"
        );
        let codes: Vec<_> =
            node["findings"].as_array().unwrap().iter().map(|it| it["code"].as_str()).collect();
        assert!(
            if finding.is_some() { codes.contains(&finding) } else { codes.is_empty() },
            "{name}: {codes:?}"
        );
    }
}

#[test]
fn a_report_file_of_each_release_is_read() {
    for report in [
        include_str!("../fixtures/report-1/check.json"),
        include_str!("../fixtures/report-1-0.4.0/check.json"),
    ] {
        let machine = Machine::new("laptop");
        machine.write("reports/a.json", report);
        let run =
            audit(&[good()], &format!("-o json --reports {}", machine.path("reports").display()));
        assert_eq!(run.lacks("skipped").json()["nodes"][0]["has_report"], true);
    }
}
