//! What defines a cloud, and the pure view of its answer that its rules get.

use super::{
    asking::Asking,
    controller::{Controller, Listing, USUAL_CONTROLLER},
};
use crate::{
    model::{
        Answer, CloudId, CloudOptions, Code, Detail, Exit, Fact, Facts, Fault, FaultKind, Field,
        Instance, Need, Patience, Problem, Reach, Server, Step,
    },
    net::metadata::Protocol,
    root::Root,
};
use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::net::IpAddr;

type Ask = for<'a> fn(&'a Asking<'a>) -> LocalBoxFuture<'a, Result<Fact<Instance>, Fault>>;

pub struct Cloud {
    /// As `--cloud` and the record spell it.
    pub id: &'static str,
    pub label: &'static str,
    pub signs: &'static [Sign],
    /// Whether the serial in DMI, and not the UUID, is what changes from one instance to the next.
    pub is_told_by_serial: bool,
    pub involvement: Involvement,
    /// The instance ID, where the cloud puts that into DMI for anyone to read.
    pub id_in_dmi: fn(&Root) -> Fact<String>,

    /// How its metadata service is reached, if `ask` uses one.
    pub protocol: &'static Protocol,
    /// Asks who this machine is.
    pub ask: Option<Ask>,
    /// Reads what `ask` has stored.
    pub read: fn(&Instance) -> Option<Server>,

    pub default_source: Field,
    /// The value of a source that not every cloud has, or `None` to leave it to the common rules.
    pub own_source: fn(&Lookup, &Field) -> Option<Step<Answer>>,
    /// Whether two servers of one account cannot have one name.
    pub names_are_unique: bool,
    /// Whether an instance's provider ID can change while it stays the same machine.
    pub provider_id_may_change: bool,
    /// Whether its metadata lists addresses. If not, the default route leads to the node IP.
    pub lists_addresses: bool,
    /// Whether an instance has no address of a family for which it lists none.
    pub lists_every_address: bool,
    /// Kubelet's in-tree provider of this name, if it ignores the override.
    pub in_tree: Option<InTree>,
    /// A DHCP domain that has displaced the cloud's own in the metadata hostname.
    pub custom_domain: fn(&Instance) -> Option<CustomDomain>,
    pub controller: Controller,
}

/// How much a cloud counts before anything shows that its controller runs. An external provider in
/// kubelet's flags shows that, and so does `--cloud NAME`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Involvement {
    Always,
    /// Most clusters here run without the controller, so no provider ID is sent.
    IdOnDemand,
    /// The machine is treated as if it were on no cloud. A source that needs the cloud ends that
    /// too.
    OnDemand,
}

pub struct InTree {
    /// Where it takes the node's name from.
    pub source: Field,
    /// The last kubelet that has it, as the 26 of 1.26.
    pub last_minor: u32,
}

pub struct CustomDomain {
    pub name: String,
    /// Where it is set, for when no lease shows it.
    pub origin: &'static str,
    pub effect: &'static str,
}

/// What a cloud has unless it says otherwise.
pub const USUAL: Cloud = Cloud {
    id: "none",
    label: "none",
    signs: &[],
    is_told_by_serial: false,
    involvement: Involvement::Always,
    id_in_dmi: |_| Fact::absent("DMI"),
    protocol: &Protocol::PLAIN,
    ask: None,
    read: Instance::read::<Server>,
    default_source: Field::ServerName,
    own_source: |_, _| None,
    names_are_unique: false,
    provider_id_may_change: false,
    lists_addresses: false,
    lists_every_address: false,
    in_tree: None,
    custom_domain: |_| None,
    controller: USUAL_CONTROLLER,
};

/// What a cloud has that counts only on demand.
pub const ON_DEMAND: Cloud =
    Cloud { involvement: Involvement::OnDemand, default_source: Field::Hostname, ..USUAL };

impl Cloud {
    pub fn cloud_id(&self) -> CloudId {
        CloudId(self.id.into())
    }

    pub fn is_none(&self) -> bool {
        self.ask.is_none()
    }

    /// Whether most clusters here run without its controller.
    pub fn is_optional(&self) -> bool {
        self.involvement != Involvement::Always
    }

    pub fn has_config_drive(&self) -> bool {
        self.signs.iter().any(|sign| matches!(sign, Sign::Drive))
    }

    /// Whether the controller takes both provider IDs for one instance.
    pub fn is_same_instance(&self, one: &str, other: &str) -> bool {
        let instance_in = self.controller.instance_in;
        one == other
            || instance_in(one).is_some_and(|instance| Some(instance) == instance_in(other))
    }
}

pub enum Sign {
    /// A DMI field that starts with this text, in any case.
    Dmi(&'static str, &'static str),
    /// Something in a config drive's `meta_data.json`.
    DriveContent(fn(&Value) -> bool),
    /// Something in a `cidata` drive's `meta-data`.
    NoCloudContent(fn(&Value) -> bool),
    /// Ignition's or Flatcar's name for the platform, on the kernel command line.
    Ignition(&'static str),
    /// cloud-init's name for the cloud.
    CloudInit(&'static str),
    /// A config drive with metadata, which many platforms have.
    Drive,
    /// A Xen UUID that starts with this text, as one in 4,096 does by chance.
    XenUuid(&'static str),
}

#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub cloud: &'static Cloud,
    pub facts: &'a Facts,
    pub options: &'a CloudOptions,
    pub patience: Patience,
    pub reach: Reach,
    /// Whether a placeholder hostname is waited out.
    pub awaits_hostname: bool,
}

impl<'a> Lookup<'a> {
    pub fn new(
        cloud: &'static Cloud,
        facts: &'a Facts,
        options: &'a CloudOptions,
        patience: Patience,
    ) -> Self {
        Self { cloud, facts, options, patience, reach: Reach::Api, awaits_hostname: false }
    }

    /// For a run that goes on without the answer.
    pub fn unreachable(&self, fault: &Fault) -> Problem {
        Problem::of(Code::CloudUnreachable, format!("cannot get {} metadata", self.cloud.label))
            .because(fault)
    }

    /// The cloud's answer with these details, or why there is none.
    pub fn try_instance(&self, details: &[Detail]) -> Result<Result<&'a Instance, Fault>, Need> {
        let need = || Need::Instance(self.cloud.cloud_id(), self.patience, details.into());
        let instance = match &self.facts.instance {
            Fact::Unasked => return Err(need()),
            Fact::Present { value, .. } if value.cloud.0 == self.cloud.id => value,
            Fact::Failed(fault) => return Ok(Err(fault.clone())),
            other => {
                let cause = format!("it is not {} metadata", self.cloud.label);
                return Ok(Err(FaultKind::NotRecorded.at(other.origin(), cause)));
            }
        };
        match details.iter().find_map(|detail| instance.gaps.get(detail)) {
            Some(fault) if fault.kind == FaultKind::NotRecorded => Err(need()),
            Some(fault) => Ok(Err(fault.clone())),
            None => Ok(Ok(instance)),
        }
    }

    pub fn try_server(&self, details: &[Detail]) -> Result<Result<Server, Fault>, Need> {
        let damaged = || {
            FaultKind::Damaged.at(self.facts.instance.origin(), "the saved answer is incomplete")
        };
        Ok(self
            .try_instance(details)?
            .and_then(|instance| (self.cloud.read)(instance).ok_or_else(damaged)))
    }

    /// The same, where nothing can be decided without it.
    pub fn server(&self, details: &[Detail]) -> Step<Server> {
        Ok(self.try_server(details)?.map_err(|fault| self.lacking(&fault))?)
    }

    /// In the cloud's own form.
    pub fn instance<T: DeserializeOwned>(&self, details: &[Detail]) -> Step<T> {
        let instance =
            self.try_instance(details)?.and_then(|it| it.read().ok_or_else(Fault::not_recorded));
        Ok(instance.map_err(|fault| self.lacking(&fault))?)
    }

    /// The answer if some other stage has needed it.
    pub fn known_instance(&self) -> Option<&'a Instance> {
        self.facts.instance.value().filter(|instance| instance.cloud.0 == self.cloud.id)
    }

    pub fn known_server(&self) -> Option<Server> {
        (self.cloud.read)(self.known_instance()?)
    }

    /// Whether the controller lists this address, by what has been gathered so far.
    pub fn listing(&self, ip: IpAddr) -> Listing {
        let detail = if ip.is_ipv4() { Detail::Ipv4 } else { Detail::Ipv6 };
        match (self.try_server(&[detail]), self.facts.interfaces.value()) {
            (Ok(Ok(server)), Some(interfaces)) => {
                (self.cloud.controller.lists)(&server, interfaces, ip)
            }
            _ => Listing::Unknown,
        }
    }

    pub fn lacking(&self, fault: &Fault) -> Problem {
        self.with_way_out(Problem::lacking(&format!("{} metadata", self.cloud.label), fault))
    }

    /// If metadata does not answer, we may have detected the wrong cloud, so the hint says how to
    /// turn detection off.
    pub fn with_way_out(&self, failure: Problem) -> Problem {
        if failure.exit != Exit::Unanswered {
            return failure;
        }
        let hint = format!(
            "{}; if this machine is not on {}, use --cloud none",
            failure.remedy(),
            self.cloud.label
        );
        failure.hint(hint)
    }
}
