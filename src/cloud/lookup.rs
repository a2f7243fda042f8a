//! The pure side of a cloud: its gathered answer, or the need that would get it.

use super::{Cloud, Listing};
use crate::model::{
    cloud_options::CloudOptions,
    code::Code,
    ec2::Reach,
    fact::{Fact, Fault, FaultKind},
    facts::{Facts, Need, Patience},
    finding::Problem,
    instance::{Detail, Instance, Server},
    level::Exit,
    step::Step,
};
use std::net::IpAddr;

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

    /// The same two, where nothing can be decided without them.
    pub fn instance(&self, details: &[Detail]) -> Step<&'a Instance> {
        Ok(self.try_instance(details)?.map_err(|fault| self.lacking(&fault))?)
    }

    pub fn server(&self, details: &[Detail]) -> Step<Server> {
        Ok(self.try_server(details)?.map_err(|fault| self.lacking(&fault))?)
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
