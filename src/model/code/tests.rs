//! The registry, beside `docs/findings.md`.

use super::registry::REGISTRY;
use crate::model::level::Gravity;

fn word(gravity: Gravity) -> &'static str {
    match gravity {
        Gravity::Note => "note",
        Gravity::Warning => "warning",
        Gravity::Unsound => "fails check",
        Gravity::Blocking | Gravity::Incomplete => "blocking error",
        Gravity::Fatal => "error",
    }
}

#[test]
fn the_manual_has_each_code_in_order_with_its_usual_level() {
    let rows = include_str!("../../../docs/findings.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    let documented: Vec<_> =
        rows.map(|(code, rest)| (code, rest.split([';', '|']).next().unwrap().trim())).collect();
    let registered: Vec<_> =
        REGISTRY[1..].iter().map(|row| (row.name, word(row.gravity))).collect();
    assert_eq!(documented, registered);
}

#[test]
fn every_row_is_whole_and_none_explains_itself() {
    for row in &REGISTRY[1..] {
        assert!([row.consequence, row.remedy].iter().all(|text| !text.is_empty()), "{}", row.name);
        assert!(!row.code.explains(row.code), "{}", row.name);
    }
}

#[test]
fn a_remedy_that_deletes_a_node_says_what_is_lost() {
    for row in
        REGISTRY.iter().filter(|row| row.remedy.contains("delete") && row.remedy.contains("Node"))
    {
        assert!(row.remedy.contains("labels and taints"), "{}", row.name);
    }
}

#[test]
fn every_remedy_names_a_command_or_a_setting() {
    for row in REGISTRY[1..].iter().filter(|row| !row.remedy.starts_with("nothing to do")) {
        assert!(row.remedy.contains('`') || row.remedy.contains("--"), "{}", row.name);
    }
}
