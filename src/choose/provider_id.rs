//! The provider ID that kubelet gets.

use super::{
    id_grammar::foreign, inputs::Inputs, instance, instance::InstanceIds, notes::Notes, sources,
};
use crate::model::{
    Answer, Code, Detail, Field, Need, Problem, ProviderId, ProviderIdOption, Record, Setting,
    Source, Step, quoted, settle,
};

pub struct Identity {
    pub option: ProviderIdOption,
    pub instance: InstanceIds,
    pub provider_id: Setting<Option<ProviderId>>,
    /// The Node's own ID, where that takes the place of the cloud's.
    pub adopted: Option<ProviderId>,
}

/// Where the provider ID comes from.
enum Origin<'a> {
    /// Kubelet's own flag or config file has this text.
    Kubelet(&'a str),
    Fixed(&'a ProviderId),
    Template(&'a Source),
    Cloud,
    Nowhere,
}

pub fn identify(inputs: &Inputs, notes: &mut Notes) -> Step<Identity> {
    let record = inputs.state.instance_record();
    let recorded_option = record.and_then(|record| record.provider_id_option.known());
    let option = inputs.layered(
        |layer| &layer.provider_id,
        recorded_option,
        |it| matches!(it, ProviderIdOption::Literal(_)),
    );
    let origin = origin(inputs, &option, record);
    let mut problems = Vec::new();
    let configured = configured_id(inputs, &origin, &mut problems)?;
    let instance = instance::ids(inputs, matches!(origin, Origin::Cloud), &mut problems)?;
    let (value, adopted) = match (&origin, &instance.provider_id) {
        (Origin::Cloud, Some(clouds)) => {
            let adopted = nodes_own(inputs, clouds);
            (adopted.clone().or(Some(clouds.clone())), adopted)
        }
        _ => (configured, None),
    };
    notes.raise(problems)?;
    let provider_id = Setting { value, by_operator: matches!(origin, Origin::Kubelet(_)) };
    Ok(Identity { option, instance, provider_id, adopted })
}

/// The ID that needs no word from the cloud, or only that for a template.
fn configured_id(
    inputs: &Inputs,
    origin: &Origin,
    problems: &mut Vec<Problem>,
) -> Result<Option<ProviderId>, Need> {
    Ok(match *origin {
        Origin::Kubelet(text) => text.parse().ok(),
        Origin::Fixed(id) => Some(id.clone()),
        Origin::Template(template) => match settle(from_template(inputs, template))? {
            Ok(id) => Some(id),
            Err(failure) => {
                problems.push(Problem::blocking(failure));
                None
            }
        },
        Origin::Cloud | Origin::Nowhere => None,
    })
}

/// The first that fits.
fn origin<'a>(
    inputs: &Inputs<'a>,
    option: &'a ProviderIdOption,
    record: Option<&'a Record>,
) -> Origin<'a> {
    let kubelet = &inputs.facts.kubelet;
    if let Some(text) = &kubelet.flags.provider_id {
        return Origin::Kubelet(text);
    }
    let recorded_option = record.and_then(|record| record.provider_id_option.known());
    match (option, record.and_then(|record| record.provider_id.as_ref())) {
        // A config file that we cannot parse may hold a provider ID, which ours would override.
        _ if !kubelet.unclear.is_empty() => Origin::Nowhere,
        (ProviderIdOption::Literal(id), _) => Origin::Fixed(id),
        // Only a later release can read the recorded option, so its result stands.
        (_, Some(recorded))
            if recorded_option.is_none() && inputs.options.all.provider_id.is_none() =>
        {
            Origin::Fixed(recorded)
        }
        // A template is filled in once. Until the node joins, one that has the hostname follows
        // that.
        (ProviderIdOption::Template(template), Some(recorded))
            if recorded_option == Some(option)
                && (inputs.state.has_joined() || !template.uses(Field::is_hostname)) =>
        {
            Origin::Fixed(recorded)
        }
        (ProviderIdOption::Template(template), _) => Origin::Template(template),
        (ProviderIdOption::Auto, _) if is_sent_unasked(inputs) => Origin::Cloud,
        (ProviderIdOption::Auto | ProviderIdOption::None, _) => Origin::Nowhere,
    }
}

/// The ID that the Node had when we adopted it, so that it comes back with that one if it is ever
/// made again. Only an `apply` that goes through the gate has read the Node.
fn nodes_own(inputs: &Inputs, clouds: &ProviderId) -> Option<ProviderId> {
    let seen = inputs.facts.node.value().filter(|_| inputs.occasion.adopts_node);
    let record = inputs.state.instance_record().filter(|_| inputs.state.has_joined());
    let id = match seen.and_then(|node| node.provider_id.as_ref()) {
        Some(text) => text.parse().ok()?,
        None => record?.adopted_provider_id.clone()?,
    };
    let has_lost_its_controller = inputs.installer.owns_provider_id(id.as_str())
        && !inputs.installer.runs_own_controller(&inputs.facts.kubelet);
    (id != *clouds
        && !has_lost_its_controller
        && foreign(inputs.state.cloud, &id, Some(clouds)).is_none())
    .then_some(id)
}

fn is_sent_unasked(inputs: &Inputs) -> bool {
    let has_sign = inputs.facts.kubelet.flags.has_external_provider()
        || inputs.options.all.named_cloud().is_some();
    let cloud = inputs.state.cloud;
    cloud.controller.id_advice.is_none() && (!cloud.is_optional() || has_sign)
}

fn from_template(inputs: &Inputs, template: &Source) -> Step<ProviderId> {
    let lookup = inputs.lookup();
    // A hostname can stand in for the server's name in a node's name. In an ID it would be a guess
    // that never changes.
    let is_a_guess = template.fields().any(|field| *field == Field::ServerName)
        && !lookup.cloud.is_none()
        && (lookup.cloud.own_source)(&lookup, &Field::ServerName).is_none()
        && lookup.server(&[Detail::Name])?.name.is_none();
    let cause = match sources::template(&lookup, template, |raw| raw.trim().into())? {
        _ if is_a_guess => "metadata does not tell the server's name".into(),
        Answer::Found(value) => match value.raw.parse() {
            Ok(id) => return Ok(id),
            Err(cause) => format!("{}: {cause}", quoted(&value.raw)),
        },
        Answer::Missing(why) => why,
    };
    let failure =
        Problem::of(Code::ProviderIdUnknown, format!("{} gives no provider ID", template.braced()));
    Err(failure.because(cause).hint("correct the template in --provider-id").into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::levels::Purpose,
        model::Choice,
        testing::{
            table::{choices, levels},
            world::World,
        },
    };

    fn delivered(flags: &str, kubelets: Option<&str>) -> Option<String> {
        let mut world = World { on_aws: true, ..World::new("host") };
        world.kubelet.flags.provider_id = kubelets.map(String::from);
        world.decide(Purpose::Apply, flags).2.choice.unwrap().added_provider_id()
    }

    #[test]
    fn the_cloud_gives_the_id_unless_the_option_says_otherwise() {
        assert!(delivered("", None).unwrap().ends_with("/i-1"));
        assert_eq!(delivered("provider-id=none", None), None);
        assert_eq!(delivered("provider-id=metal://{hostname}", None).unwrap(), "metal://host");
    }

    #[test]
    fn kubelets_own_id_beats_every_option() {
        assert_eq!(delivered("provider-id=metal://ours", Some("metal://theirs")), None);
    }

    #[test]
    fn a_cloud_where_most_run_no_controller_gives_an_id_only_on_a_sign() {
        choices(
            Choice::provider_id_text,
            &[
                ("vsphere | apply", ""),
                ("vsphere external | apply", "vsphere://1"),
                ("vsphere | apply --cloud=vsphere", "vsphere://1"),
            ],
        );
    }

    #[test]
    fn a_config_file_that_cannot_be_parsed_may_hold_an_id_so_we_add_none() {
        choices(Choice::provider_id_text, &[("hetzner unclear | apply --provider-id=a://b", "")]);
    }

    #[test]
    fn a_template_follows_the_hostname_only_until_the_node_joins() {
        let template = "--provider-id=a://{hostname}";
        choices(
            Choice::provider_id_text,
            &[
                (&format!("{template} applied hostname=new | pre-start"), "a://new"),
                (&format!("{template} protected hostname=new | pre-start"), "a://host"),
                (
                    &format!("{template} protected | apply --provider-id=b://{{hostname}}"),
                    "b://host",
                ),
                ("aws tag=old --provider-id=a://{tag:A} applied tag=new | pre-start", "a://old"),
            ],
        );
    }

    #[test]
    fn a_servers_name_in_an_id_is_never_guessed_from_the_hostname() {
        let command = "apply --provider-id=a://{server-name}";
        choices(
            Choice::provider_id_text,
            &[
                (&format!("hetzner | {command}"), "a://vm"),
                (&format!("hetzner server= | {command}"), "provider-id-unknown"),
                (&format!("vsphere server= | {command}"), "a://host"),
            ],
        );
    }

    #[test]
    fn a_joined_node_keeps_its_nodes_spelling_of_this_instances_id() {
        choices(
            Choice::provider_id_text,
            &[
                ("aws certificate=a node node.id=aws:///i-1 | apply", "aws:///i-1"),
                (
                    "aws certificate=a node node.id=aws:///i-1 applied no-node | pre-start",
                    "aws:///i-1",
                ),
                ("aws certificate=a node node.id=aws:///z/i-2 | apply", "aws:///z/i-1"),
                ("aws k3s certificate=a node node.id=k3s://a | apply", "k3s://a"),
                (
                    "aws k3s controller-off certificate=a node node.id=k3s://a | apply",
                    "aws:///z/i-1",
                ),
            ],
        );
    }

    #[test]
    fn an_option_that_kubelets_own_id_beats_is_a_warning() {
        levels(
            Code::OperatorValueStands,
            &[
                ("provider-id=a://b | apply --provider-id=a://c", "warning"),
                ("provider-id=a://b | apply --provider-id=a://b", "none"),
                ("provider-id=a://b | apply", "none"),
            ],
        );
    }

    #[test]
    fn an_id_is_foreign_if_it_is_malformed_or_another_instances() {
        levels(
            Code::ProviderIdForeign,
            &[
                ("hetzner provider-id=hcloud://1", "none"),
                ("hetzner provider-id=hcloud://2", "error"),
                ("hetzner provider-id=no-scheme", "error"),
                ("hetzner provider-id=metal://a", "none"),
                ("provider-id=hcloud://x", "error"),
                ("provider-id=no-scheme", "none"),
            ],
        );
    }

    #[test]
    fn a_spelling_that_an_autoscaler_refuses_is_a_warning_while_it_can_still_change() {
        levels(
            Code::ProviderIdSpelling,
            &[
                ("aws provider-id=aws:///i-1 | apply", "warning"),
                ("aws provider-id=aws:///i-1 certificate=a | apply", "none"),
            ],
        );
    }
}
