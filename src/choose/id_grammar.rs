//! What can be wrong with a provider ID, by its controller's rules.

use crate::{
    cloud,
    cloud::definition::Cloud,
    model::{Code, Problem, ProviderId, quoted_id},
};

/// An ID for a controller that we do not know is the operator's business.
pub fn foreign(cloud: &Cloud, id: &ProviderId, clouds: Option<&ProviderId>) -> Option<Problem> {
    let Some(owner) = cloud::owner_of(id.as_str()) else {
        let message = format!(
            "the provider ID {id} does not start with the name of a provider, as in NAME://"
        );
        return (!cloud.is_none() && !id.has_scheme())
            .then(|| Problem::of(Code::ProviderIdForeign, message));
    };
    let message = match clouds {
        _ if (owner.controller.instance_in)(id.as_str()).is_none() => {
            format!("the {} cloud controller does not accept the provider ID {id}", owner.label)
        }
        Some(clouds)
            if !owner.is_none() && !cloud.is_same_instance(id.as_str(), clouds.as_str()) =>
        {
            format!("the provider ID {id} is not this instance's, {clouds}")
        }
        _ => return None,
    };
    Some(Problem::of(Code::ProviderIdForeign, message))
}

/// For an ID that its controller accepts, and another tool does not.
pub fn misspelt(id: &str) -> Option<Problem> {
    let controller = &cloud::owner_of(id)?.controller;
    (controller.instance_in)(id)?;
    let message =
        format!("the provider ID is {}, but {}", quoted_id(id), (controller.misspelt)(id)?);
    Some(Problem::of(Code::ProviderIdSpelling, message))
}
