//! A kubeconfig's credential plugin. Kube would run it three times for each connection, with no time
//! limit, and it may ask a cloud each time.

use crate::{document::text, host::child::output_by};
use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{AuthInfo, ExecConfig};
use serde_json::{Map, Value, json};
use std::{
    io,
    io::IsTerminal,
    process::{Command, Stdio},
    time::Instant,
};

/// Puts what the plugin gives in its place.
pub fn resolve(user: &mut AuthInfo, deadline: Instant) -> Result<(), String> {
    if user.auth_provider.as_ref().is_some_and(|provider| provider.name != "oidc") {
        return Err("its auth provider is one that kubectl has dropped".into());
    }
    let Some(plugin) = user.exec.take() else { return Ok(()) };
    let credential = run(&plugin, deadline)?;
    user.token = text(&credential["token"]).map(Into::into).or(user.token.take());
    if let Some((certificate, key)) =
        text(&credential["clientCertificateData"]).zip(text(&credential["clientKeyData"]))
    {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    Ok(())
}

/// What it prints may be a token, so no error quotes it.
fn run(plugin: &ExecConfig, deadline: Instant) -> Result<Value, String> {
    let is_interactive = io::stdin().is_terminal();
    let spec = json!({"interactive": is_interactive, "cluster": plugin.cluster});
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables =
        plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));
    let terminal = || if is_interactive { Stdio::inherit() } else { Stdio::null() };
    let mut command = Command::new(plugin.command.as_deref().unwrap_or_default());
    command
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(terminal())
        .stderr(terminal())
        .stdout(Stdio::piped());
    let output = output_by(deadline, &mut command)
        .map_err(|error| format!("cannot start its credential plugin: {error}"))?
        .ok_or("its credential plugin has timed out")?;
    let mut reply: Map<String, Value> =
        crate::yaml::parse(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
    reply
        .remove("status")
        .filter(|_| output.status.success())
        .ok_or("its credential plugin gave no credentials".into())
}

#[cfg(test)]
#[test]
fn a_plugin_gives_its_token_or_is_ended_at_the_deadline() {
    let resolved = |script: &str, milliseconds| {
        let exec = json!({"command": "sh", "args": ["-c", script], "env": [{"name": "TOKEN", "value": "t"}]});
        let mut user: AuthInfo = serde_json::from_value(json!({"exec": exec})).unwrap();
        let deadline = Instant::now() + std::time::Duration::from_millis(milliseconds);
        resolve(&mut user, deadline).map(|()| user.token.is_some() && user.exec.is_none())
    };
    assert_eq!(resolved(r#"echo "{\"status\": {\"token\": \"$TOKEN\"}}""#, 60_000), Ok(true));
    assert_eq!(resolved("exec sleep 600", 10), Err("its credential plugin has timed out".into()));
}
