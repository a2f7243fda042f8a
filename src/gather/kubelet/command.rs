//! Kubelet's command line as systemd would build it, and whether our variables get a say in it.

use super::{
    environment::{EXTRA_ARGS, Environment, NODE_NAME, Values},
    unit::Unit,
};
use crate::{
    model::kubelet::{Delivery, Flags},
    systemd,
};

/// Stands for our name while we trace it. No file can hold it.
const MARKER: &str = "\0";

/// What is assumed where no unit starts kubelet.
const KUBEADM_EXEC_START: &str = "kubelet --config=/var/lib/kubelet/config.yaml $KUBELET_KUBECONFIG_ARGS \
                                  $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS";

fn exec_start(unit: &Unit) -> &str {
    unit.exec_start.as_ref().map_or(KUBEADM_EXEC_START, |setting| &setting.value)
}

/// Kubelet's flags without ours.
pub fn flags(unit: &Unit, environment: &Environment) -> Flags {
    Flags::parse(&expand(exec_start(unit), &environment.values))
}

/// Follows a marker from our variables to the command line.
pub fn delivery(unit: &Unit, environment: &Environment) -> Delivery {
    if let Some(file) = &unit.undone_by {
        return Delivery::Overridden(file.clone());
    }
    let expand_with = |changes: Vec<(&str, String)>| {
        let mut values = environment.values.clone();
        values.extend(changes.into_iter().map(|(name, value)| (name.into(), value)));
        expand(exec_start(unit), &values)
    };
    let marked = |name| match name {
        NODE_NAME => (name, MARKER.into()),
        _ => (name, systemd::append(environment.extra_args(), &[format!("--hostname-override={MARKER}")])),
    };
    let has_markers = |words: &[String], count| words.iter().any(|word| word.matches(MARKER).count() >= count);

    if environment.ours.contains(&EXTRA_ARGS)
        && has_markers(&expand_with(vec![(EXTRA_ARGS, format!("{MARKER} {MARKER}"))]), 2)
    {
        return Delivery::Unsplit;
    }
    let traced = expand_with(environment.ours.iter().copied().map(marked).collect());
    if has_markers(&traced, 1) {
        let last = Flags::parse(&traced).hostname_override;
        return last.filter(|last| last != MARKER).map_or(Delivery::Works, Delivery::Outvoted);
    }
    let culprit = environment.taken_by.iter().find(|(name, _)| has_markers(&expand_with(vec![marked(name)]), 1));
    culprit.map_or(Delivery::Unused, |(_, file)| Delivery::Overridden(file.clone()))
}

/// `$NAME` as a word of its own is split into words; `${NAME}` is replaced in place. The script of `sh -c` is split too.
pub fn expand(exec_start: &str, variables: &Values) -> Vec<String> {
    let lookup = |name: &str| variables.get(name).map_or("", String::as_str);
    let mut words: Vec<String> = Vec::new();
    for word in systemd::split(exec_start) {
        let is_script = matches!(&*words, [program, .., option] if is_shell_call(program, option));
        match word.strip_prefix('$').filter(|name| systemd::is_variable_name(name)) {
            Some(name) => words.extend(systemd::split(lookup(name))),
            None if is_script => words.extend(systemd::split(&substitute(&word.replace("$$", "$"), &lookup, true))),
            None => words.push(substitute(&word, &lookup, false)),
        }
    }
    words
}

fn is_shell_call(program: &str, option: &str) -> bool {
    program.ends_with("sh") && option.starts_with('-') && option.ends_with('c') && !option.starts_with("--")
}

fn substitute<'a>(word: &str, lookup: &impl Fn(&str) -> &'a str, bare_names_too: bool) -> String {
    let mut pieces = word.split('$');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let bare = piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
        match piece.strip_prefix('{').and_then(|it| it.split_once('}')).or(bare_names_too.then_some(bare)) {
            Some((name, rest)) => result.extend([lookup(name), rest]),
            None => result.extend(["$", piece]),
        }
    }
    result
}
