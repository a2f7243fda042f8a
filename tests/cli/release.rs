//! A static binary: `STATIC_BINARY`, or the one that `packaging/release` leaves in `dist/`. It must
//! have the features of this test. `STATIC_RUNNER` is a static emulator for one of another
//! architecture.

use crate::{
    harness::*,
    support::{cluster::Cluster, dns},
};
use std::{env, fs, process::Command};

/// Every server has a name, which the C library could not look up in such a root.
#[test]
#[ignore = "needs root, and a static binary"]
fn the_release_does_its_job_in_an_otherwise_empty_root() {
    let ((aws, _), cluster) = (custom_domain(), Cluster::start(vec![good()]));
    let names =
        [("imds", aws.imds.ipv4()), ("ec2", aws.api.ipv4()), ("api", cluster.server.ipv4())];
    let dns = dns::serve(&[&names[..], &[(PDN, [10, 0, 0, 5].into())]].concat());
    let root = tempfile::tempdir().unwrap();
    let binary = env::var("STATIC_BINARY")
        .unwrap_or(format!("{}/dist/kube-nodename", env!("CARGO_MANIFEST_DIR")));
    fs::copy(binary, root.path().join("kube-nodename")).unwrap();
    let runner = env::var("STATIC_RUNNER")
        .ok()
        .map(|path| fs::copy(path, root.path().join("runner")).unwrap());

    let run = |line: &str| {
        let mut chroot = Command::new("/usr/sbin/chroot");
        chroot.arg(root.path()).args(runner.map(|_| "/runner")).arg("/kube-nodename");
        chroot.args(line.split(' ')).args(["--root=/", "--cloud=aws", "--dns-server", &dns]);
        Run::of(chroot.env_clear().envs([
            (
                "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                format!("http://imds:{}", aws.imds.address().port()),
            ),
            ("AWS_ENDPOINT_URL_EC2", format!("http://ec2:{}", aws.api.address().port())),
        ]))
    };
    if cfg!(feature = "ec2-api") {
        run("print name --ec2-api required").ok().prints(PDN);
        assert_eq!(aws.api.requests().len(), 1);
    }
    run("pre-start").ok().logs("the VPC's resolver confirms it");
    assert_eq!(fs::read_to_string(root.path().join(NAME)).unwrap().trim(), PDN);
    assert!(
        fs::read_to_string(root.path().join(KUBELET_ENV))
            .unwrap()
            .contains(&format!("--provider-id={PROVIDER_ID}"))
    );
    if cfg!(feature = "cluster") {
        let kubeconfig = cluster.kubeconfig().replace(&cluster.server.ipv4().to_string(), "api");
        fs::write(root.path().join("kubeconfig"), kubeconfig).unwrap();
        run("audit --kubeconfig /kubeconfig").ok().prints("sound: 1 Node");
    }
}
