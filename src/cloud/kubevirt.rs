//! KubeVirt, and Harvester, which a guest cannot tell from it. Their provider IDs differ, so we
//! send none. Both controllers find a machine by its VM's name.
//!
//! <https://github.com/kubevirt/cloud-provider-kubevirt>, <https://github.com/harvester/cloud-provider-harvester>

use super::{
    asking::Asking,
    controller::{Controller, Search, USUAL_CONTROLLER, uuid_after},
    definition::{
        Cloud, ON_DEMAND,
        Sign::{Dmi, DriveContent, Ignition},
    },
    drive,
};
use crate::{
    document::text,
    model::{Code, Fact, Fault, Gravity, Instance, Problem, Server, is_made_of, quoted},
};
use serde_json::Value;

pub static CLOUD: Cloud = Cloud {
    id: "kubevirt",
    label: "KubeVirt",
    signs: &[
        Dmi("sys_vendor", "KubeVirt"),
        Dmi("product_family", "KubeVirt"),
        Dmi("product_name", "OpenShift Virtualization"),
        // OpenStack's drive has a name, and no such field.
        DriveContent(|it| {
            it["name"].is_null() && text(&it["instance_id"]).is_some_and(|id| id.contains('.'))
        }),
        Ignition("kubevirt"),
    ],
    ask: Some(|asking| Box::pin(ask(asking))),
    controller: Controller {
        schemes: &["kubevirt", "harvester"],
        instance_in: |id| match id.strip_prefix("kubevirt://") {
            Some(name) => is_made_of(name, "_-").then(|| name.into()),
            None => uuid_after("harvester://", id),
        },
        id_advice: Some("unless this is Harvester, use --provider-id 'kubevirt://{server-name}'"),
        // A label on the Node, or Harvester's guest agent, may lead it to a VM of another name.
        finds: |_, server, name| {
            if server.name.as_deref() == Some(name) { Search::Finds } else { Search::Unknown }
        },
        id_for_outsiders: Some("'kubevirt://{server-name}'"),
        misfit: |name, id| {
            let vm = id.strip_prefix("kubevirt://").filter(|vm| *vm != name)?;
            let message = format!(
                "KubeVirt's controller looks the VM up by the node's name {name}, and the VM is {}",
                quoted(vm)
            );
            Some(Problem::new(Gravity::Warning, Code::ControllerNeedsName, message))
        },
        caveat: |_, server, name| {
            let vm = server.name.as_ref().or(server.hostname.as_ref()).filter(|vm| *vm != name)?;
            let message = format!(
                "the VM seems to be {}, and the node is {name}: KubeVirt's controller may not find it, and Harvester's may delete it",
                quoted(vm)
            );
            Some(Problem::new(Gravity::Warning, Code::ControllerNeedsName, message))
        },
        ..USUAL_CONTROLLER
    },
    ..ON_DEMAND
};

/// A config drive has `NAME.NAMESPACE`. A `cidata` drive has only the hostname, which is the name
/// unless the VM sets one.
async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let server = asking.server_in_firmware(None)?;
    let config_drive =
        drive::config_drive_document(asking.root, asking.options.config_drive.as_deref());
    let nocloud = drive::nocloud_document(asking.root);
    if let Some(fault) = config_drive.fault().or(nocloud.fault()) {
        return Err(fault.clone());
    }
    let value = |document: &Fact<Value>, key| text(&document.value()?[key]);
    let name =
        value(&config_drive, "instance_id").and_then(|id| Some(id.rsplit_once('.')?.0.into()));
    let hostname = value(&config_drive, "hostname").or(value(&nocloud, "local-hostname"));
    Ok(asking.answer("DMI and the cloud-init drive", &Server { name, hostname, ..server }))
}
