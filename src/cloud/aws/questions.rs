//! What is asked after the instance itself: the VPC's resolver, tags, and the EC2 API.

use super::{
    imds,
    instance::{Description, Ec2Instance},
};
use crate::{
    cloud::asking::Asking,
    model::{Ec2Api, Ec2Facts, Ec2Question, Fact, Facts, Fault, Reach},
    net::http::{required, segment},
};
use hickory_resolver::proto::rr::RecordType;
use std::net::{Ipv6Addr, SocketAddr};

pub async fn answer(
    asking: &Asking<'_>,
    question: &Ec2Question,
    facts: &mut Facts,
) -> Result<(), Fault> {
    let instance: Ec2Instance =
        facts.instance.value().and_then(|it| it.read()).ok_or_else(Fault::not_recorded)?;
    let own = &mut facts.ec2;
    match question.clone() {
        Ec2Question::Resolver(name) => {
            let (resolver, kind) = vpc_resolver(&instance);
            own.cloud_dns = asking.dns().ask_briefly(resolver, &name, kind).await;
        }
        Ec2Question::PrivateDns => keep(&describe(asking, &instance, true).await?, asking, own),
        Ec2Question::Tag(key, reach) => {
            let fact = match tag_in_metadata(asking, &key).await? {
                Some(fact) => fact,
                None if own.in_effect(asking.options.ec2_api) == Ec2Api::Off => {
                    Fact::absent("instance metadata, which shows no tags, and the EC2 API is off")
                }
                None if reach == Reach::Metadata => return Err(Fault::not_recorded()),
                None => {
                    let description = describe(asking, &instance, false).await?;
                    keep(&description, asking, own);
                    let tag = |key: &str| {
                        Fact::new(&description.origin, Ok(description.tags.get(key).cloned()))
                    };
                    own.tags.extend(asking.options.tags.iter().map(|key| (key.clone(), tag(key))));
                    tag(&key)
                }
            };
            own.tags.insert(key, fact);
        }
    }

    Ok(())
}

fn vpc_resolver(instance: &Ec2Instance) -> (SocketAddr, RecordType) {
    match instance.ipv4 {
        Some(_) => (([169, 254, 169, 253], 53).into(), RecordType::A),
        None => ((Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x253), 53).into(), RecordType::AAAA),
    }
}

/// Keeps all that the options could ask of this reply, so that one call is enough. Other tags may
/// hold secrets.
fn keep(description: &Description, asking: &Asking, facts: &mut Ec2Facts) {
    if let Some(name) = &description.private_dns {
        facts.private_dns = Fact::present(&description.origin, name.clone());
    }
    for (key, value) in
        asking.options.tags.iter().filter_map(|key| description.tags.get_key_value(key))
    {
        facts
            .tags
            .entry(key.clone())
            .or_insert_with(|| Fact::present(&description.origin, value.clone()));
    }
}

/// `None` if metadata shows no tags at all, which is the default.
async fn tag_in_metadata(asking: &Asking<'_>, key: &str) -> Result<Option<Fact<String>>, Fault> {
    const TAGS: &str = "latest/meta-data/tags/instance";
    let metadata = imds::connect(asking)?;
    let Some(keys) = metadata.required(TAGS, Ok).await? else { return Ok(None) };
    if !keys.lines().any(|listed| listed == key) {
        return Ok(Some(Fact::absent(metadata.service.origin())));
    }
    let value = metadata.required(&format!("{TAGS}/{}", segment(key)), required).await?;
    Ok(Some(Fact::present(metadata.service.origin(), value)))
}

#[cfg(feature = "ec2-api")]
use super::ec2::describe;

#[cfg(not(feature = "ec2-api"))]
async fn describe(
    _: &Asking<'_>,
    _: &Ec2Instance,
    _needs_name: bool,
) -> Result<Description, Fault> {
    Err(crate::model::FaultKind::Refused
        .at("the EC2 API", "this binary was built without the ec2-api feature"))
}

#[cfg(test)]
#[test]
fn the_default_resolver_follows_the_address_family() {
    let resolver = |ipv4| {
        let instance = Ec2Instance {
            id: "i-1".into(),
            region: None,
            zone: None,
            local_hostname: None,
            ipv4,
            ipv6: None,
        };
        vpc_resolver(&instance).0.to_string()
    };
    assert_eq!(
        [resolver(Some([10, 0, 0, 5].into())), resolver(None)],
        ["169.254.169.253:53", "[fd00:ec2::253]:53"]
    );
}
