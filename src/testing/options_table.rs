//! Generates the table of options in `docs/reference.md`. `SNAPSHOTS=overwrite cargo test` renews
//! it.

use crate::options::{
    OPTIONS,
    definition::{Definition, Stored, Takes},
};
use snapbox::{assert_data_eq, file};

const START: &str = "<!-- Generated from src/options/table.rs. -->\n";

fn row(option: &Definition) -> String {
    let (value, choices) = match option.takes {
        Takes::Text(name) => (format!(" {name}"), String::new()),
        Takes::OneOf(name, words) => {
            (format!(" {name}"), format!(" One of `{}`.", words().join("`, `")))
        }
        Takes::Switch => ("[=false]".into(), String::new()),
    };
    let stored = match option.stored {
        Stored::Always => "yes".into(),
        Stored::On(place, _) => format!("on {place}"),
        Stored::Never => "no".to_owned(),
    };
    format!(
        "| `--{}{value}` | {}.{choices} | {stored} |\n",
        option.key,
        option.help.replace('\n', " ")
    )
}

#[test]
fn the_table_is_up_to_date() {
    let (before, rest) = include_str!("../../docs/reference.md").split_once(START).unwrap();
    let (_, after) = rest.split_once("\n\n").unwrap();
    let rows: String = OPTIONS.iter().map(row).collect();
    let page = format!(
        "{before}{START}| Option | Meaning | Stored by `apply` |\n|---|---|---|\n{rows}\n{after}"
    );
    assert_data_eq!(page, file!["../../docs/reference.md": Text].raw());
}
