//! The static binary that `packaging/release` leaves in `dist/`.

use crate::{harness::*, support::dns};
use std::{fs, net::SocketAddr, process::Command};

#[test]
#[ignore = "needs root, and packaging/release to have run"]
fn the_release_does_its_job_in_an_otherwise_empty_root() {
    let (aws, _) = custom_domain();
    let (SocketAddr::V4(imds), SocketAddr::V4(api)) = (aws.imds.address(), aws.api.address()) else { unreachable!() };
    let dns = dns::serve(&[("imds.example", *imds.ip()), ("ec2.example", *api.ip())]);
    let root = tempfile::tempdir().unwrap();
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/dist/kube-nodename"), root.path().join("kube-nodename")).unwrap();

    let mut chroot = Command::new("/usr/sbin/chroot");
    chroot.arg(root.path()).args(["/kube-nodename", "pre-start", "--root=/", "--cloud=aws", "--dns-server", &dns]);
    chroot.env_clear().envs([
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", format!("http://imds.example:{}", imds.port())),
        ("AWS_ENDPOINT_URL_EC2", format!("http://ec2.example:{}", api.port())),
    ]);
    Run::of(&mut chroot).ok().says("EC2 reports it");
    assert_eq!(aws.api.requests().len(), 1);
    assert_eq!(fs::read_to_string(root.path().join(NAME)).unwrap().trim(), PDN);
}
