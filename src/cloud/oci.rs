//! Oracle Cloud Infrastructure. The instance's document also holds user data, which is dropped as
//! soon as it is parsed.
//!
//! <https://github.com/oracle/oci-cloud-controller-manager>

use super::{
    asking::Asking,
    controller::{Controller, Fate, Listing, Search, USUAL_CONTROLLER},
    definition::{
        Cloud,
        Sign::{CloudInit, Dmi, Ignition},
        USUAL,
    },
};
use crate::{
    document::{address, text},
    model::{Detail, Fact, Fault, Instance, Server, is_made_of},
    net::{
        http::{field, json},
        metadata::{LINK_LOCAL, Protocol},
    },
};
use std::net::{IpAddr, Ipv6Addr};

pub static CLOUD: Cloud = Cloud {
    id: "oci",
    label: "OCI",
    signs: &[
        Dmi("chassis_asset_tag", "OracleCloud.com"),
        Ignition("oraclecloud"),
        CloudInit("oracle"),
    ],
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    controller: Controller {
        schemes: &["oci"],
        instance_in: |id| {
            Some(id.strip_prefix("oci://").unwrap_or(id))
                .filter(|id| is_ocid(id))
                .map(str::to_owned)
        },
        misspelt: |id| {
            id.starts_with("oci://")
                .then_some("cluster-autoscaler reads only the bare OCID, and terminates the node")
        },
        // It initialises no Node that has no provider ID. Only its search for machines that are
        // gone goes by the name.
        finds: |_, _, _| Search::Fails,
        could_find: |_| false,
        without_id: |_| Fate::MayBeDeleted,
        lists: |server, _, ip| match ip {
            IpAddr::V6(_) => {
                Listing::OnlyIf("the Node has the label oci.oraclecloud.com/ip-family-ipv6=true")
            }
            _ if server.addresses.contains(&ip) => Listing::Listed,
            _ => Listing::Never("the addresses of the primary VNIC"),
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

static PROTOCOL: Protocol = Protocol {
    addresses: || {
        vec![LINK_LOCAL, (Ipv6Addr::new(0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe), 80).into()]
    },
    headers: &[("authorization", "Bearer Oracle")],
    ..Protocol::PLAIN
};

fn is_ocid(text: &str) -> bool {
    text.starts_with("ocid1.") && is_made_of(text, ".-_")
}

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    let (server, ip) = tokio::try_join!(
        metadata.required("opc/v2/instance/", |reply| {
            let instance = json(reply)?;
            let id = field(&instance["id"], "an instance's metadata", is_ocid)?;
            let (name, hostname) = (text(&instance["displayName"]), text(&instance["hostname"]));
            Ok(Server { provider_id: Some(id.clone()), id, name, hostname, addresses: Vec::new() })
        }),
        // The first is the primary one, and the controller knows no other.
        metadata.detail(&[Detail::Ipv4], "opc/v2/vnics/", |reply| {
            Ok(address(&json(reply)?[0]["privateIp"]))
        }),
    )?;
    metadata.answer(&Server { addresses: Vec::from_iter(ip), ..server })
}
