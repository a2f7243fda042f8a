//! Every command in a hint, read by the program that exists where it is to be run.

use super::audits::{audit_of, report};
use crate::{cli::Cli, model::Code};
use serde_json::json;
use std::path::Path;

/// Of the commands between backticks, those of ours.
fn our_commands(text: &str) -> Vec<Vec<String>> {
    let commands = text.split('`').skip(1).step_by(2).flat_map(|line| line.split(['|', '&']));
    let as_program = |line: &str| line.trim().replace("kubectl nodename", "kubectl-nodename");
    let ours = commands
        .map(as_program)
        .filter(|it| it.starts_with("kube-nodename ") || it.starts_with("kubectl-nodename "));
    ours.map(|line| shlex::split(&line).unwrap()).collect()
}

#[track_caller]
fn assert_parses(words: Vec<String>) {
    let example = |word: &String| match word.as_str() {
        "SUBNET" => "10.0.0.0/8".into(),
        "ADDRESS" => "10.0.0.5".into(),
        "NAME" if words.contains(&"--cloud".into()) => "aws".into(),
        "NAME" if words.contains(&"--installer".into()) => "k3s".into(),
        _ if word.contains('{') && word.starts_with('{') => "auto".into(),
        _ => word.into(),
    };
    match Cli::read(words.iter().map(example).collect()) {
        Ok(cli) => assert!(cli.unused.is_empty(), "{words:?} has no use for {:?}", cli.unused),
        Err(error) => assert!(!error.use_stderr(), "{words:?}: {error}"),
    }
}

#[test]
fn each_remedy_parses_on_a_node_and_as_the_audit_renders_it() {
    let mut count = 0;
    let page = include_str!("../../docs/findings.md");
    for code in page.lines().filter_map(|line| Code::named(line.split('`').nth(1)?)) {
        let remedy = code.remedy("kubelet");
        let finding = json!([{"code": code.as_str(), "level": "error", "remedy": remedy}]);
        let reports = [report("a", 0, &[], json!({"findings": finding}))];
        let rendered =
            ["a", "a ready=Unknown"].map(|node| audit_of(node, &reports).nodes.remove(0));
        let rendered = rendered
            .iter()
            .flat_map(|node| &node.findings)
            .map(|it| it.remedy.replace("`plugin", "`kubectl nodename"));
        for text in rendered.chain([remedy]) {
            assert!(!text.contains("on the node: run `kubectl nodename"), "{text}");
            count += our_commands(&text).into_iter().map(assert_parses).count();
        }
    }
    assert!(count > 100, "{count}");
}

#[test]
fn each_hint_that_the_code_writes_for_one_case_parses_too() {
    let mut count = 0;
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/**/*.rs");
    for path in glob::glob(&sources.to_string_lossy())
        .unwrap()
        .flatten()
        .filter(|it| !it.ends_with("hints.rs"))
    {
        let text = std::fs::read_to_string(path).unwrap();
        // One that is given a whole option at run time is tested where it is raised.
        let is_hint = |line: &&str| {
            !line.trim().starts_with("//")
                && !line.contains("{option}")
                && !line.contains("--{key}")
        };
        let lines = text.split("#[cfg(test)]").next().unwrap().lines().filter(is_hint);
        let with_examples = |line: &str| line.replace("--node-ip {ip}", "--node-ip ADDRESS");
        count +=
            lines.flat_map(|line| our_commands(&with_examples(line))).map(assert_parses).count();
    }
    assert!(count > 70, "{count}");
}
