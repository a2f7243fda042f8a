//! Exoscale. An instance's ID is its firmware's UUID, by which the controller finds a Node that has
//! no provider ID.
//!
//! <https://github.com/exoscale/exoscale-cloud-controller-manager>

use super::{
    asking::Asking,
    controller::{Controller, Search, USUAL_CONTROLLER, lists_default_route, uuid_after},
    definition::{
        Cloud, ON_DEMAND,
        Sign::{CloudInit, Dmi, Ignition},
    },
};
use crate::model::{Detail, Fact, Fault, Instance, Server};

const PREFIX: &str = "exoscale://";

pub static CLOUD: Cloud = Cloud {
    id: "exoscale",
    label: "Exoscale",
    signs: &[Dmi("product_name", "Exoscale"), Ignition("exoscale"), CloudInit("exoscale")],
    ask: Some(|asking| Box::pin(ask(asking))),
    controller: Controller {
        schemes: &["exoscale"],
        // A machine that its configuration calls external may have any other text there.
        instance_in: |id| {
            uuid_after(PREFIX, id)
                .or(id.strip_prefix(PREFIX).filter(|it| !it.is_empty()).map(String::from))
        },
        id_is_machine_uuid: true,
        finds: |_, _, _| Search::Finds,
        lists: lists_default_route,
        misreads_pair: true,
        ..USUAL_CONTROLLER
    },
    ..ON_DEMAND
};

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let server = asking.server_in_firmware(Some(PREFIX))?;
    let metadata = asking.metadata();
    let hostname = metadata.detail(&[Detail::Hostname], "1.0/meta-data/local-hostname", Ok).await?;
    metadata.answer(&Server { hostname, ..server })
}
