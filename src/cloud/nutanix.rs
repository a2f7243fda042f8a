//! Nutanix AHV. Its controller finds a machine by the firmware's UUID, whatever the Node's name and
//! provider ID.
//!
//! <https://github.com/nutanix-cloud-native/cloud-provider-nutanix>

use super::{
    controller::{Controller, Listing, Search, USUAL_CONTROLLER},
    definition::{
        Cloud, ON_DEMAND,
        Sign::{Dmi, Ignition},
    },
};
use crate::model::Gravity;

const PREFIX: &str = "nutanix://";

pub static CLOUD: Cloud = Cloud {
    id: "nutanix",
    label: "Nutanix",
    signs: &[Dmi("sys_vendor", "Nutanix"), Ignition("nutanix")],
    // Cluster API's config drive has a random `uuid`, so it is not read.
    ask: Some(|asking| {
        Box::pin(async { Ok(asking.answer("DMI", &asking.server_in_firmware(Some(PREFIX))?)) })
    }),
    controller: Controller {
        schemes: &["nutanix"],
        instance_in: |id| {
            id.strip_prefix(PREFIX).filter(|vm| !vm.is_empty()).map(str::to_ascii_lowercase)
        },
        id_is_machine_uuid: true,
        // A VM's `providerid:` attribute takes the place of its UUID, and we cannot see it.
        wrong_id: Gravity::Warning,
        finds: |_, _, _| Search::Finds,
        // It leaves the addresses that kubelet has set.
        lists: |_, _, _| Listing::Listed,
        ..USUAL_CONTROLLER
    },
    ..ON_DEMAND
};
