//! Platforms that we recognise and do not support.

use super::{
    controller::{Controller, USUAL_CONTROLLER, uuid_after},
    definition::{
        Cloud, Sign,
        Sign::{CloudInit, Dmi, DriveContent, Ignition},
        USUAL,
    },
};

/// They are listed so that a config drive, or an image that was built for another cloud, does not
/// get them a provider ID that their own controller would refuse.
pub const OTHERS: &[(&str, &[Sign])] = &[
    (
        CLOUDSTACK.label,
        &[Dmi("product_name", "CloudStack"), Ignition("cloudstack"), CloudInit("cloudstack")],
    ),
    // It is OpenStack, but its controller takes only `huaweicloud://ID`.
    ("Huawei Cloud", &[Dmi("chassis_asset_tag", "HUAWEICLOUD")]),
    (
        "IBM Cloud",
        &[Ignition("ibmcloud"), Ignition("powervs"), CloudInit("ibmcloud"), CloudInit("powervs")],
    ),
    (METAL3.label, &[DriveContent(|it| it["metal3-name"].is_string())]),
    // Its config drive has a random `uuid`.
    (
        "oVirt",
        &[Dmi("sys_vendor", "oVirt"), Dmi("product_name", "RHEV"), Dmi("product_family", "RHV")],
    ),
];

/// Of these we know the provider IDs that Nodes have, and never ask them anything.
pub static KNOWN_BY_ID: [&Cloud; 2] = [&CLOUDSTACK, &METAL3];

const CLOUDSTACK: Cloud = Cloud {
    id: "cloudstack",
    label: "CloudStack",
    controller: Controller {
        schemes: &["external-cloudstack", "cloudstack"],
        // The controller, Cluster API and Talos each have a spelling of their own.
        instance_in: |id| {
            ["external-cloudstack://", "cloudstack:///", "cloudstack://"]
                .iter()
                .find_map(|prefix| uuid_after(prefix, id))
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

const METAL3: Cloud = Cloud {
    id: "metal3",
    label: "Metal3",
    controller: Controller {
        schemes: &["metal3"],
        // `NAMESPACE/HOST/MACHINE`, or the host object's UID in older releases.
        instance_in: |id| {
            let path = id.strip_prefix("metal3://")?;
            let is_path = path.split('/').count() == 3 && !path.split('/').any(str::is_empty);
            if is_path { Some(path.into()) } else { uuid_after("", path) }
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};
