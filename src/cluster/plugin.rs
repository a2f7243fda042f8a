//! A kubeconfig's credential plugin. Kube would run it three times for each connection, and it may
//! ask a cloud each time.

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{AuthInfo, ExecConfig};
use serde::Deserialize;
use serde_json::json;
use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
    sync::Mutex,
    time::{Duration, SystemTime},
};

#[derive(Deserialize)]
struct Reply {
    status: Credential,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

impl Credential {
    fn is_fresh(&self) -> bool {
        let soon = SystemTime::now() + Duration::from_secs(30);
        self.expiration_timestamp
            .as_ref()
            .is_none_or(|end| humantime::parse_rfc3339(end).is_ok_and(|end| end > soon))
    }
}

/// Puts what the plugin gives in its place. One that wants to be told of the cluster is left to
/// kube.
pub fn resolve(user: &mut AuthInfo) -> Result<(), String> {
    // A run has one kubeconfig.
    static LAST: Mutex<Option<Credential>> = Mutex::new(None);
    let Some(plugin) = user.exec.take_if(|plugin| !plugin.provide_cluster_info) else {
        return Ok(());
    };
    let mut last = LAST.lock().map_err(|_| "its credential plugin has failed")?;
    let credential = match last.take().filter(Credential::is_fresh) {
        Some(credential) => credential,
        None => run(&plugin)?,
    };
    *last = Some(credential.clone());
    user.token = credential.token.map(Into::into).or(user.token.take());
    if let Some((certificate, key)) =
        credential.client_certificate_data.zip(credential.client_key_data)
    {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    Ok(())
}

/// What it prints may be a token, so no error quotes it.
fn run(plugin: &ExecConfig) -> Result<Credential, String> {
    let is_interactive = io::stdin().is_terminal();
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    let variables =
        plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));
    let terminal = || if is_interactive { Stdio::inherit() } else { Stdio::null() };
    let output = Command::new(plugin.command.as_deref().unwrap_or_default())
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(terminal())
        .stderr(terminal())
        .output()
        .map_err(|error| format!("cannot start its credential plugin: {error}"))?;
    let reply = crate::yaml::parse::<Option<Reply>>(&String::from_utf8_lossy(&output.stdout))
        .ok()
        .flatten();
    reply
        .filter(|_| output.status.success())
        .map(|it| it.status)
        .ok_or("its credential plugin gave no credentials".into())
}

#[cfg(test)]
#[test]
fn a_plugin_runs_once_for_all_requests() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let script = r#"echo ran >>"$LOG"; echo '{"status": {"token": "t"}}'"#;
    for _ in 0..2 {
        let exec = json!({"command": "sh", "args": ["-c", script], "env": [{"name": "LOG", "value": log}]});
        let mut user: AuthInfo = serde_json::from_value(json!({"exec": exec})).unwrap();
        resolve(&mut user).unwrap();
        assert!(user.token.is_some() && user.exec.is_none());
    }
    assert_eq!(std::fs::read_to_string(log).unwrap(), "ran\n");
}
