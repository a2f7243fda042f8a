//! Azure: plain VMs, and scale sets with uniform or flexible orchestration.
//!
//! <https://github.com/kubernetes-sigs/cloud-provider-azure>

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
    model::{Code, Detail, Fact, Fault, Gravity, Instance, Problem, Server, is_uuid},
    net::{
        backoff,
        http::{field, json},
        metadata::Protocol,
    },
};

pub static CLOUD: Cloud = Cloud {
    id: "azure",
    label: "Azure",
    signs: &[
        Dmi("chassis_asset_tag", "7783-7084-3265-9085-8269-3286-77"),
        Ignition("azure"),
        CloudInit("azure"),
        CloudInit("azure-china"),
    ],
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    names_are_unique: true,
    // A VM can be moved to another resource group.
    provider_id_may_change: true,
    controller: Controller {
        schemes: &["azure"],
        instance_in: |id| machine_path(id).map(|_| id.to_ascii_lowercase()),
        finds: |_, server, name| {
            Search::by(server.name.as_deref(), |its| its.eq_ignore_ascii_case(name))
        },
        without_id: |_| Fate::Deleted,
        needs_name_for: Some("load balancers, routes and disks"),
        needs_name_for_disks: true,
        spares: |node| node.labels.get("kubernetes.azure.com/managed") == Some("false"),
        misfit,
        caveat: |_, server, _| needs_standard_vm_type(server),
        lists: |server, _, ip| match server.addresses.contains(&ip) {
            true => Listing::Listed,
            false => Listing::Never("the first address of each family on the first interface"),
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

/// The service takes five requests a second from the whole machine.
static PROTOCOL: Protocol = Protocol {
    headers: &[("metadata", "true")],
    policy: backoff::policy(2000, [500, 2000], [1000, 5000]),
    ..Protocol::PLAIN
};

/// The last version whose reply has no user data.
const WITHOUT_USER_DATA: &str = "metadata/instance?api-version=2020-12-01";
/// The first version that tells a flexible scale set's member from a plain VM.
const WITH_SCALE_SET: &str = "metadata/instance?api-version=2021-03-01";

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    let parse = |reply| {
        let document = json(reply)?;
        let compute = &document["compute"];
        // The controller reports only the first address of each family on the first interface.
        let card = &document["network"]["interface"][0];
        let [ipv4, ipv6] = ["ipv4", "ipv6"]
            .map(|family| address(&card[family]["ipAddress"][0]["privateIpAddress"]));
        let server = Server {
            id: field(&compute["vmId"], "a VM's metadata", is_uuid)?,
            name: text(&compute["name"]),
            hostname: text(&compute["osProfile"]["computerName"]),
            provider_id: text(&compute["resourceId"]).map(|resource| provider_id(&resource)),
            addresses: ipv4.into_iter().chain(ipv6).collect(),
        };
        metadata.expect(
            Detail::Name,
            server.name.is_some() && server.provider_id.is_some(),
            "name or resource ID",
        )?;
        metadata.expect(Detail::ProviderId, server.provider_id.is_some(), "resource ID")?;
        metadata.expect(Detail::Ipv4, ipv4.is_some(), "address")?;
        Ok(server)
    };
    let mut server = metadata.required(WITHOUT_USER_DATA, parse).await?;

    // The controller knows a plain VM by its name, and a scale set's member by its computer name.
    let lower = |name: &Option<String>| name.as_deref().map(str::to_ascii_lowercase);
    if server.hostname.is_some() && lower(&server.name) != lower(&server.hostname) {
        let is_uniform = server
            .provider_id
            .as_deref()
            .and_then(machine_path)
            .is_some_and(|path| path.len() == 4);
        let is_flexible =
            |reply| Ok(text(&json(reply)?["compute"]["virtualMachineScaleSet"]["id"]).is_some());
        if is_uniform || metadata.detail(&[Detail::Name], WITH_SCALE_SET, is_flexible).await? {
            server.name = lower(&server.hostname);
        }
    }
    metadata.answer(&server)
}

/// Only the subscription and the resource group are in lower case.
fn provider_id(resource_id: &str) -> String {
    let spell = |(index, part): (usize, &str)| {
        if matches!(index, 2 | 4) { part.to_lowercase() } else { part.into() }
    };
    format!(
        "azure://{}",
        resource_id.split('/').enumerate().map(spell).collect::<Vec<_>>().join("/")
    )
}

/// What follows `Microsoft.Compute`. With the fixed words in another case, the controller leaves
/// the node unmanaged.
fn machine_path(provider_id: &str) -> Option<Vec<&str>> {
    let parts: Vec<_> = provider_id.strip_prefix("azure:///")?.split('/').collect();
    let ["subscriptions", _, "resourceGroups", _, "providers", "Microsoft.Compute", path @ ..] =
        parts.as_slice()
    else {
        return None;
    };
    let is_machine = matches!(
        path,
        ["virtualMachines", _] | ["virtualMachineScaleSets", _, "virtualMachines", _]
    );
    (is_machine && !parts.contains(&"")).then(|| path.to_vec())
}

/// The name of a uniform scale set's member ends in its number, as six digits of base 36.
fn misfit(name: &str, provider_id: &str) -> Option<Problem> {
    let [_, set, _, number] = *machine_path(provider_id)? else { return None };
    let ending =
        name.len().checked_sub(6).and_then(|at| u64::from_str_radix(name.get(at..)?, 36).ok());
    let message =
        format!("{name} is not the computer name of member {number} of the scale set {set}");
    (ending != Some(number.parse().ok()?))
        .then(|| Problem::new(Gravity::Warning, Code::ControllerNeedsName, message))
}

/// By default the controller takes every node for a scale set's member, and those it finds by their
/// computer names.
fn needs_standard_vm_type(server: &Server) -> Option<Problem> {
    let [_, vm] = *machine_path(server.provider_id.as_deref()?)? else { return None };
    let name = server.name.as_ref()?;
    let computer_name =
        server.hostname.as_ref().filter(|hostname| !hostname.eq_ignore_ascii_case(name))?;
    let message = format!(
        "the VM {vm} has the computer name {computer_name}, so with its default vmType the Azure cloud controller takes \
         this node for gone"
    );
    Some(Problem::of(Code::ControllerNeedsSetting, message))
}
