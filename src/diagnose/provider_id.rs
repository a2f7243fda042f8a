//! What can be wrong with the provider ID that kubelet gets.

use super::{levels::Review, node::weighed};
use crate::{
    choose::id_grammar::{foreign, misspelt},
    model::{Choice, Code, Problem, ProviderIdOption},
};

pub fn problems(inputs: &Review, choice: &Choice) -> Vec<Problem> {
    let mut problems = Vec::from_iter(overruled(inputs, choice));
    if let Some(id) = &choice.provider_id.value {
        let foreign = foreign(inputs.state.cloud, id, choice.clouds_provider_id.as_ref());
        problems.extend(foreign.map(|problem| weighed(problem, inputs.has_controller())));
        let misspelt = misspelt(id.as_str()).filter(|_| !inputs.state.has_registered());
        let hint = "remove this fixed ID, from kubelet's own settings or from --provider-id";
        problems.extend(misspelt.map(|problem| problem.hint(hint)));
    }
    problems
}

fn overruled(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let (kubelets, option) =
        (kubelet.flags.provider_id.as_ref()?, choice.record.provider_id_option.known()?);
    let is_asked_for =
        matches!(option, ProviderIdOption::Literal(_) | ProviderIdOption::Template(_));
    let place = kubelet
        .provider_id_set_in
        .as_ref()
        .map_or(String::new(), |it| format!("; it comes from {it}"));
    let message = format!("kubelet's own provider ID {kubelets} stands, not {option}{place}");
    (is_asked_for && option.to_string() != *kubelets)
        .then(|| Problem::of(Code::OperatorValueStands, message))
}

#[cfg(test)]
mod tests {
    use crate::{model::Code, testing::table::levels};

    #[test]
    fn a_moved_disk_is_judged_by_the_new_instance_before_its_first_start_too() {
        levels(
            Code::ProviderIdForeign,
            &[
                ("hetzner external protected cloned | apply", "none"),
                ("hetzner external protected cloned | check", "none"),
            ],
        );
    }
}
