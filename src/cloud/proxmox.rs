//! Proxmox VE. It has two controllers, with two spellings, so we send no provider ID. The ID on
//! either of its drives is a hash of the VM's settings, and cannot tell a clone; the firmware's
//! UUID can.
//!
//! <https://github.com/sergelogvinov/proxmox-cloud-controller-manager>

use super::{
    controller::{Controller, Listing, Search, USUAL_CONTROLLER, number_after, uuid_after},
    definition::{
        Cloud, ON_DEMAND,
        Sign::{Dmi, DriveContent, Ignition, NoCloudContent},
    },
};
use crate::model::{Code, Gravity, Problem, normalise};

const PREFIX: &str = "proxmox://";

pub static CLOUD: Cloud = Cloud {
    id: "proxmox",
    label: "Proxmox",
    signs: &[
        // Only with UEFI.
        Dmi("bios_vendor", "Proxmox"),
        DriveContent(|it| it["uuid"].as_str().is_some_and(is_sha1)),
        NoCloudContent(|it| it["instance-id"].as_str().is_some_and(is_sha1)),
        NoCloudContent(|it| it["provider-id"].as_str().is_some_and(|id| id.starts_with(PREFIX))),
        Ignition("proxmoxve"),
    ],
    ask: Some(|asking| {
        Box::pin(async { Ok(asking.answer("DMI", &asking.server_in_firmware(None)?)) })
    }),
    controller: Controller {
        schemes: &["proxmox"],
        // `REGION/VMID`, or the UUID.
        instance_in: |id| match id.strip_prefix(PREFIX)?.split_once('/') {
            Some((region, vm)) => Some(format!("{region}/{}", number_after("", vm)?)),
            None => uuid_after(PREFIX, id),
        },
        id_is_machine_uuid: true,
        id_advice: Some(
            "if the controller uses UUIDs, as under Cluster API, use --provider-id 'proxmox://{machine-uuid}'",
        ),
        id_for_outsiders: Some("'proxmox://{machine-uuid}'"),
        finds: |_, _, _| Search::Unknown,
        lists: |_, _, _| Listing::Listed,
        needs_node_ip: true,
        misfit: |name, _| name.contains('.').then(|| must_begin_with(name)),
        // A guest cannot see its VM's name. Proxmox makes the hostname of its first label.
        caveat: |facts, _, name| {
            let fits_hostname =
                facts.real_hostname().is_some_and(|hostname| normalise(hostname).starts_with(name));
            (name.contains('.') || !fits_hostname).then(|| must_begin_with(name))
        },
        ..USUAL_CONTROLLER
    },
    ..ON_DEMAND
};

fn is_sha1(text: &str) -> bool {
    text.len() == 40 && text.chars().all(|c| c.is_ascii_hexdigit())
}

fn must_begin_with(name: &str) -> Problem {
    let message = format!(
        "unless the VM's name begins with {name}, Proxmox's controller deletes the Node once it is not Ready"
    );
    Problem::new(Gravity::Warning, Code::ControllerNeedsName, message)
        .hint(format!("if it does not, run `qm set VMID --name {name}` on the host"))
}
