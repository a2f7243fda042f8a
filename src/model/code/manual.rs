//! Generates `docs/findings.md` from the registry. `SNAPSHOTS=overwrite cargo test` renews it.

use super::{Description, registry::REGISTRY};
use crate::model::finding::Gravity;
use snapbox::{assert_data_eq, file};

const INTRODUCTION: &str = "\
<!-- Generated from src/model/code/registry.rs. -->
# Findings

Look up here the code in a line such as `error[node-missing]`. The output itself gives the consequence and the remedy.
Codes are stable.

`check` and `audit` exit 4 if any finding is an error, and with `--strict` on a warning too. *Fails check* is an error in those two, and
a warning in other commands. A *blocking error* stops a new node, and is only a warning when a joined node starts. `audit` lists a Node under
the finding that explains its others.
";

fn word(gravity: Gravity) -> &'static str {
    match gravity {
        Gravity::Note => "note",
        Gravity::Warning => "warning",
        Gravity::Unsound => "fails check",
        Gravity::Blocking | Gravity::Incomplete => "blocking error",
        Gravity::Fatal => "error",
    }
}

fn section(rows: &[Description]) -> String {
    let line = |row: &Description| {
        let exceptions: String = row
            .exceptions
            .iter()
            .map(|(gravity, when)| format!("; {} {when}", word(*gravity)))
            .collect();
        format!("| `{}` | {}{exceptions} | {} |\n", row.name, word(row.gravity), row.means)
    };
    let lines: String = rows.iter().map(line).collect();
    format!("\n## {}\n\n| Code | Level | Means |\n|---|---|---|\n{lines}", rows[0].section)
}

#[test]
fn the_page_is_up_to_date() {
    let sections: String =
        REGISTRY.chunk_by(|one, other| one.section == other.section).map(section).collect();
    assert_data_eq!(
        format!("{INTRODUCTION}{sections}"),
        file!["../../../docs/findings.md": Text].raw()
    );
}

#[test]
fn every_row_is_whole_and_none_explains_itself() {
    for row in REGISTRY {
        assert!(
            [row.means, row.consequence, row.remedy].iter().all(|text| !text.is_empty()),
            "{}",
            row.name
        );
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
