//! The source of a name when `--from` is not set: the cloud's own name where there is a need, else
//! the hostname that kubelet would take by itself.

use super::{alone::is_wrapped, inputs::Inputs, sources};
use crate::{
    installer::rancher::our_file::delivered,
    model::{Detail, Field, Need, NodeName, asked, first_label, settle},
};
use std::net::IpAddr;

pub fn source(inputs: &Inputs) -> Result<Field, Need> {
    let is_foreseeable = inputs.state.registers || inputs.state.has_joined();
    Ok(if is_foreseeable && hostname_will_do(inputs)? {
        Field::Hostname
    } else {
        inputs.state.cloud.default_source.clone()
    })
}

/// Whether a start that is going to register has no need of the cloud's name.
pub fn hostname_will_do(inputs: &Inputs) -> Result<bool, Need> {
    let kubelet = &inputs.facts.kubelet;
    let is_needed = inputs.has_controller()
        || inputs.is_name_asked_for()
        || is_wrapped(kubelet)
        || (kubelet.exec_start.value().is_none() && kubelet.has_credentials())
        || is_in_installers_settings(inputs);
    if is_needed || inputs.state.cloud.default_source.is_hostname() {
        return Ok(false);
    }
    match settle(sources::os_hostname(&inputs.lookup()))?.map(NodeName::fresh) {
        Ok(Ok(name)) => Ok(!spells_another_machine(inputs, &name)?),
        _ => Ok(false),
    }
}

/// K3s's own tools read our file, so a name that `apply` has put there is one that was asked for.
fn is_in_installers_settings(inputs: &Inputs) -> bool {
    let in_file = delivered(inputs.rancher, "node-name");
    let clouds = &inputs.state.cloud.default_source;
    inputs.state.own_record().is_some_and(|record| {
        record.source_uses(|field| field == clouds)
            && in_file
                .is_some_and(|name| name == inputs.rancher.without_suffix(record.name.as_str()))
    })
}

/// As `ip-10-0-0-5` or `i-0abc…` does when it was baked into an image. Only the cloud can prove it.
fn spells_another_machine(inputs: &Inputs, hostname: &NodeName) -> Result<bool, Need> {
    let label = first_label(hostname.as_str());
    let is_id = |digits: &str| {
        matches!(digits.len(), 8 | 17) && digits.bytes().all(|it| it.is_ascii_hexdigit())
    };
    if label.strip_prefix("i-").is_some_and(is_id) {
        return Ok(inputs.lookup().try_server(&[])?.is_ok_and(|server| server.id != label));
    }
    let Some(Ok(ip)) = label.strip_prefix("ip-").map(|it| it.replace('-', ".").parse::<IpAddr>())
    else {
        return Ok(false);
    };
    let server = inputs.lookup().try_server(&[Detail::Ipv4])?;
    if !server.is_ok_and(|server| !server.addresses.contains(&ip)) {
        return Ok(false);
    }
    let interfaces = asked(&inputs.facts.interfaces, Need::Interfaces)?.value();
    Ok(!interfaces.is_some_and(|interfaces| interfaces.addresses.contains(&ip)))
}

#[cfg(test)]
mod tests {
    use crate::{
        model::Code,
        testing::table::{choices, levels, names, starts},
    };

    const PDN: &str = "ip-1.us-west-2.compute.internal";

    #[test]
    fn a_start_that_registers_takes_the_hostname_unless_there_is_a_need() {
        starts(&[
            ("aws joining", "host"),
            ("aws kubeconfig", "host"),
            ("aws k3s", "host"),
            ("aws joining hostname=ip-10-0-0-5", "ip-10-0-0-5"),
            ("aws joining hostname=ip-10-9-9-9 eth1=10.9.9.9", "ip-10-9-9-9"),
            ("aws joining hostname=ip-camera", "ip-camera"),
            ("aws joining hostname=ip-10-9-9-9 silent", "ip-10-9-9-9"),
            ("aws joining hostname=i-0000000a instance=0000000a", "i-0000000a"),
            ("aws joining external", PDN),
            ("aws joining reads-name", PDN),
            ("aws joining wrapper", PDN),
            ("aws --cloud=aws applied joining", PDN),
            ("aws --set-hostname=true applied hostname=host joining", PDN),
            ("aws joining hostname=localhost", PDN),
            ("aws joining hostname=fedora fallback=fedora", PDN),
            ("aws joining hostname=my_host", PDN),
            ("aws joining hostname=ip-10-9-9-9.ec2.internal", PDN),
            ("aws joining hostname=i-0000000a", PDN),
        ]);
    }

    #[test]
    fn the_provider_id_comes_with_either_name() {
        choices(
            |it| it.provider_id_text(),
            &[
                ("aws joining | pre-start", "aws:///z/i-1"),
                ("aws issued=a | pre-start", "aws:///z/i-1"),
            ],
        );
    }

    #[test]
    fn a_fresh_instance_gets_the_clouds_name_until_its_start_shows_no_need() {
        names(&[("aws | explain", PDN), ("aws k3s | apply", PDN)]);
        levels(
            Code::NameProvisional,
            &[
                ("aws | apply", "note"),
                ("aws applied | explain", "note"),
                ("aws external | apply", "none"),
                ("aws k3s | apply", "none"),
                ("| apply", "none"),
            ],
        );
        starts(&[
            ("aws applied joining", "host"),
            ("aws applied kubeconfig", "host"),
            ("aws applied kubeconfig has-run", "host"),
            ("aws joining started external", PDN),
            (&format!("aws k3s applied our-file={PDN}"), PDN),
        ]);
    }

    #[test]
    fn a_failure_never_replaces_a_name() {
        starts(&[("hetzner external protected left joining silent", "vm")]);
    }
}
