//! Platforms that we recognise and do not support. They are listed so that a config drive, or an image that was built
//! for another cloud, does not get them a provider ID that their own controller would refuse.

use super::detect::Sign::{self, CloudInit, Dmi, DriveContent, Ignition};

pub const OTHERS: &[(&str, &[Sign])] = &[
    ("Alibaba Cloud", &[Dmi("product_name", "Alibaba Cloud ECS"), Ignition("aliyun"), CloudInit("aliyun")]),
    ("CloudStack", &[Dmi("product_name", "CloudStack"), Ignition("cloudstack"), CloudInit("cloudstack")]),
    ("Exoscale", &[Dmi("product_name", "Exoscale"), Ignition("exoscale"), CloudInit("exoscale")]),
    // It is OpenStack, but its controller takes only `huaweicloud://ID`.
    ("Huawei Cloud", &[Dmi("chassis_asset_tag", "HUAWEICLOUD")]),
    ("IBM Cloud", &[Ignition("ibmcloud"), Ignition("powervs"), CloudInit("ibmcloud"), CloudInit("powervs")]),
    (
        "KubeVirt",
        &[
            Dmi("sys_vendor", "KubeVirt"),
            Dmi("product_family", "KubeVirt"),
            Dmi("product_name", "OpenShift Virtualization"),
            Ignition("kubevirt"),
        ],
    ),
    ("Metal3", &[DriveContent(|it| it.metal3_name.is_some())]),
    ("Nutanix", &[Dmi("sys_vendor", "Nutanix"), Ignition("nutanix")]),
    // Its config drive has a random `uuid`.
    ("oVirt", &[Dmi("sys_vendor", "oVirt"), Dmi("product_name", "RHEV"), Dmi("product_family", "RHV")]),
    ("Proxmox", &[DriveContent(|it| it.uuid.as_ref().is_some_and(|id| id.len() == 40)), Ignition("proxmoxve")]),
    ("Scaleway", &[Dmi("sys_vendor", "Scaleway"), Ignition("scaleway"), CloudInit("scaleway")]),
    ("UpCloud", &[Dmi("sys_vendor", "UpCloud"), Ignition("upcloud"), CloudInit("upcloud")]),
    ("Vultr", &[Dmi("sys_vendor", "Vultr"), Ignition("vultr"), CloudInit("vultr")]),
];
