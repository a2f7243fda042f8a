//! Kubelet's command line as systemd would build it, and whether our variables get a say in it.

use super::unit::Unit;
use crate::{
    model::{
        fact::{Fact, Fault, FaultKind},
        kubelet::{Delivery, Flags},
        paths, quoted,
    },
    root::Root,
    systemd,
};
use std::collections::BTreeMap;

const EXTRA_ARGS: &str = "KUBELET_EXTRA_ARGS";
const NODE_NAME: &str = "KUBELET_NODE_NAME";
const OUR_VARIABLES: [&str; 3] = [NODE_NAME, "KUBELET_PROVIDER_ID", "KUBELET_NODE_IP"];
/// Stands for our name while we trace it. No file can hold it.
const MARKER: &str = "\0";

/// What is assumed where no unit starts kubelet.
const KUBEADM_EXEC_START: &str = "kubelet --config=/var/lib/kubelet/config.yaml $KUBELET_KUBECONFIG_ARGS \
                                  $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS";
const KUBEADM_FILES: [&str; 3] =
    ["/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet", "/etc/sysconfig/kubelet"];

/// Where the unit's variables come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    Files,
    /// We run inside the unit, so our own environment is systemd's last word on them.
    Inherited,
}

type Environment = BTreeMap<String, String>;

pub struct Command {
    /// Without our flags.
    pub words: Vec<String>,
    pub extra_args: String,
    pub delivery: Delivery,
}

pub fn evaluate(root: &Root, unit: &Unit, variables: Variables, faults: &mut Vec<Fault>) -> Command {
    let exec_start = unit.exec_start.as_ref().map_or(KUBEADM_EXEC_START, |setting| &setting.value);
    let assumed = KUBEADM_FILES.iter().filter(|_| unit.exec_start.is_none()).copied();
    let listed = unit.environment_files.iter().map(|path| path.trim_start_matches('-'));

    let assigned = unit.environment.iter().filter_map(|word| word.split_once('='));
    let mut environment: Environment = assigned.map(|(key, value)| (key.into(), value.into())).collect();
    // The variables that are ours at the end, and the files that took others back.
    let (mut ours, mut taken_by) = (Vec::new(), BTreeMap::new());
    for pattern in assumed.chain(listed) {
        match pattern {
            paths::KUBELET_ENV => ours = vec![NODE_NAME, EXTRA_ARGS],
            paths::NODE_ENV => ours.push(NODE_NAME),
            _ => {
                for path in matching(root, pattern) {
                    for (key, value) in environment_file(root, &path, faults) {
                        taken_by.extend(ours.extract_if(.., |name| *name == key).map(|name| (name, path.clone())));
                        environment.insert(key, value);
                    }
                }
            }
        }
    }
    if variables == Variables::Inherited {
        let inherited =
            std::env::vars_os().filter_map(|(key, value)| key.into_string().ok().zip(value.into_string().ok()));
        // Our own variables could only be our last output, by way of node.env.
        environment.extend(inherited.filter(|(key, _)| !OUR_VARIABLES.contains(&key.as_str())));
    }

    let extra_args = environment.get(EXTRA_ARGS).cloned().unwrap_or_default();
    let trace = |names: &[&str]| {
        let mut traced = environment.clone();
        for name in names {
            let flag = [format!("--hostname-override={MARKER}")];
            traced.insert(
                name.to_string(),
                if *name == NODE_NAME { MARKER.into() } else { systemd::append(&extra_args, &flag) },
            );
        }
        expand(exec_start, &traced)
    };
    let has_marker = |words: &[String]| words.iter().any(|word| word.contains(MARKER));
    let traced = trace(&ours);
    let unsplit = environment
        .iter()
        .map(|(key, value)| (key.clone(), value.clone()))
        .chain([(EXTRA_ARGS.into(), format!("{MARKER} {MARKER}"))]);
    let delivery = if let Some(file) = &unit.undone_by {
        Delivery::Overridden(file.clone())
    } else if ours.contains(&EXTRA_ARGS)
        && expand(exec_start, &unsplit.collect()).iter().any(|word| word.matches(MARKER).count() > 1)
    {
        Delivery::Unsplit
    } else if has_marker(&traced) {
        match Flags::parse(&traced).hostname_override {
            Some(last) if last != MARKER => Delivery::Outvoted(last),
            _ => Delivery::Works,
        }
    } else {
        let culprit = taken_by.into_iter().find(|(name, _)| has_marker(&trace(&[name])));
        culprit.map_or(Delivery::Unused, |(_, file)| Delivery::Overridden(file))
    };
    Command { words: expand(exec_start, &environment), extra_args, delivery }
}

/// The files of a pattern with a `*` in its last part.
fn matching(root: &Root, pattern: &str) -> Vec<String> {
    let glob = pattern.rsplit_once('/').and_then(|(folder, name)| Some((folder, name.split_once('*')?)));
    let Some((folder, (start, end))) = glob else { return vec![pattern.into()] };
    let fits =
        |name: &&String| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)) && !name.starts_with('.');
    root.list(folder).unwrap_or_default().iter().filter(fits).map(|name| format!("{folder}/{name}")).collect()
}

/// The assignments that systemd accepts. The others are reported, since systemd drops them with little noise.
fn environment_file(root: &Root, path: &str, faults: &mut Vec<Fault>) -> Vec<(String, String)> {
    let file = root.text(path);
    faults.extend(file.fault().cloned());
    let Fact::Present { value: text, .. } = file else { return Vec::new() };
    let mut assignments = systemd::assignments(&text);
    for (key, _) in assignments.extract_if(.., |(key, _)| !systemd::is_variable_name(key)) {
        let cause = match key.strip_prefix('\u{feff}') {
            Some(key) if key.starts_with(['#', ';']) => continue,
            Some(key) => format!("a byte-order mark makes systemd ignore the line that sets {}", quoted(key)),
            None => format!("systemd ignores the line that starts {}, which is no variable name", quoted(&key)),
        };
        faults.push(FaultKind::Damaged.at(path, cause));
    }
    assignments
}

/// `$NAME` as a word of its own is split into words; `${NAME}` is replaced in place. The script of `sh -c` is split too.
pub fn expand(exec_start: &str, environment: &Environment) -> Vec<String> {
    let lookup = |name: &str| environment.get(name).map_or("", String::as_str);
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
