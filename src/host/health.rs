//! Gathers the local evidence of why a node is down.

use super::{
    credentials, process, static_pods,
    systemd::{journal, manager},
};
use crate::{
    model::{Fact, Health, Kubelet, PasswordTrouble, UnitTrouble, timestamp},
    root::Root,
};
use std::{
    path::Path,
    time::{Duration, Instant, SystemTime},
};

/// A restore from a backup writes the files of one join some time apart, and in any order.
const SAME_OCCASION: Duration = Duration::from_secs(60);

pub fn read(root: &Root, kubelet: &Kubelet, deadline: Instant) -> Fact<Health> {
    let certificate =
        kubelet.client_certificate.value().map(|_| kubelet.client_certificate.origin());
    let expiry = certificate.and_then(|path| credentials::expiry(root, path));

    let has_unit = manager::is_reachable(root) && kubelet.exec_start.value().is_some();
    let state = has_unit.then(|| manager::trouble(root, kubelet.unit(), deadline)).flatten();
    let password_file = kubelet.installer().password_file(kubelet);
    let health = Health {
        is_booted: manager::is_booted(root),
        expired: expiry.filter(|end| *end < SystemTime::now()).map(timestamp),
        running_since: process::running_since(root, kubelet.installer().processes).map(timestamp),
        unit: state.map(|state| UnitTrouble {
            state,
            last_words: journal::last_words(kubelet.unit(), deadline),
        }),
        advertised: static_pods::advertised(root),
        password: password_file
            .zip(certificate)
            .and_then(|(file, certificate)| password(root, file, certificate)),
    };
    Fact::present("this machine", health)
}

/// Each start that the server accepts writes the certificate anew, after the password.
fn password(root: &Root, file: &str, certificate: &str) -> Option<PasswordTrouble> {
    if root.exists(file) == Ok(false) {
        // A root that is not running may be a part of a disk, such as a copy of the data folder.
        let is_whole = manager::is_booted(root) || root.has(Path::new(file).with_file_name(""));
        return is_whole.then_some(PasswordTrouble::Gone);
    }
    let written = |path| root.locate(path).and_then(|path| path.metadata()?.modified()).ok();
    let lead = written(file)?.duration_since(written(certificate)?).ok()?;
    (lead > SAME_OCCASION).then_some(PasswordTrouble::NewerThanCertificate)
}
