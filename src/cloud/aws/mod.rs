//! AWS: instance metadata first, then the VPC's resolver, and the EC2 API only for what neither can
//! tell.
//!
//! <https://github.com/kubernetes/cloud-provider-aws>

#[cfg(feature = "ec2-api")]
mod ec2;
mod imds;
mod instance;
mod names;
pub mod questions;

use super::{
    aws::instance::{Ec2Instance, is_instance_id},
    controller::{Controller, Fate, Listing, USUAL_CONTROLLER},
    definition::{
        Cloud, InTree,
        Sign::{CloudInit, Dmi, Ignition, XenUuid},
        USUAL,
    },
};
use crate::{
    host::machine,
    model::{Code, Field, Problem, first_label},
};
use std::net::IpAddr;

pub static CLOUD: Cloud = Cloud {
    id: "aws",
    label: "AWS",
    // cloud-init's `ec2` is missing on purpose: it gives that name to the look-alikes, and never to
    // AWS.
    signs: &[
        Dmi("sys_vendor", "Amazon EC2"),
        Ignition("aws"),
        Ignition("ec2"),
        CloudInit("aws"),
        CloudInit("aws-china"),
        CloudInit("aws-gov"),
        XenUuid("ec2"),
    ],
    // Only Nitro instances have it.
    id_in_dmi: |root| {
        machine::dmi(root, "board_asset_tag").parse(|tag| Ok(tag.starts_with("i-").then_some(tag)))
    },
    protocol: &imds::PROTOCOL,
    ask: Some(|asking| Box::pin(imds::instance(asking))),
    read: |instance| instance.read().map(Ec2Instance::into_server),
    default_source: Field::PrivateDns,
    own_source: names::source,
    lists_addresses: true,
    lists_every_address: true,
    in_tree: Some(InTree { source: Field::PrivateDns, last_minor: 26 }),
    custom_domain: names::custom_domain,
    controller: Controller {
        schemes: &["aws"],
        id_for_outsiders: None,
        instance_in,
        misspelt: |id| {
            let has_zone_and_id = id.strip_prefix("aws:///").is_some_and(|path| path.contains('/'));
            (!has_zone_and_id).then_some("cluster-autoscaler reads only aws:///ZONE/ID")
        },
        finds: names::controller_finds,
        // The external controller deletes it again from 1.37, and a kubelet may be three versions
        // behind that.
        without_id: |node| match node.minor_version() {
            Some(37..) => Fate::Deleted,
            Some(34..) => Fate::MayBeDeleted,
            _ => Fate::in_tree_until(27, node),
        },
        could_find: |name| {
            is_instance_id(first_label(name))
                || name.ends_with(".compute.internal")
                || name.ends_with(".ec2.internal")
        },
        spares: |node| {
            let is_no_instance = |id: &String| {
                let has_other_path = id.contains("/fargate-") || id.contains("/sagemaker/");
                id.starts_with("eks-hybrid://") || (id.starts_with("aws://") && has_other_path)
            };
            matches!(node.labels.get("eks.amazonaws.com/compute-type"), Some("fargate" | "hybrid"))
                || node.labels.get("sagemaker.amazonaws.com/compute-type") == Some("hyperpod")
                || node.provider_id.as_ref().is_some_and(is_no_instance)
        },
        misfit: |name, provider_id| {
            let is_misread =
                name.starts_with("i-") && instance_in(provider_id)? != first_label(name);
            let message = format!("{name} starts with i- but is not this instance's ID");
            is_misread.then(|| Problem::of(Code::RouteMisread, message))
        },
        lists: |server, _, ip| match ip {
            IpAddr::V6(_) => Listing::OnlyIf("NodeIPFamilies in its cloud config has ipv6"),
            _ if server.addresses.contains(&ip) => Listing::Listed,
            _ => Listing::Unknown,
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

/// The controller reads the last segment of the URL's path, and accepts a bare ID.
fn instance_in(provider_id: &str) -> Option<String> {
    let path = match provider_id.strip_prefix("aws://") {
        Some(rest) => rest.split_once('/')?.1,
        None if provider_id.contains(':') => return None,
        None => provider_id,
    };
    path.trim_end_matches('/').rsplit('/').next().filter(|id| is_instance_id(id)).map(str::to_owned)
}
