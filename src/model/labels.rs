//! A Node's labels, and the selectors of `kubectl --selector`.

use super::text::{is_made_of, quoted};
use serde::Deserialize;
use std::{collections::BTreeMap, str::FromStr};

/// One `KEY=VALUE` a line. As a map, the labels would take most of a large audit's memory.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "BTreeMap<String, Option<String>>")]
pub struct Labels(Box<str>);

impl From<BTreeMap<String, Option<String>>> for Labels {
    fn from(labels: BTreeMap<String, Option<String>>) -> Self {
        let mut lines = String::new();
        for (key, value) in &labels {
            lines.extend([key, "=", value.as_deref().unwrap_or_default(), "\n"]);
        }
        Self(lines.into())
    }
}

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }
}

/// Requirements that must all hold.
#[derive(Clone, Debug, Default)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Clone, Debug)]
struct Requirement {
    key: String,
    /// `None` for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl LabelSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let is_listed = |value: &str| {
                values.as_ref().is_none_or(|values| values.iter().any(|it| it == value))
            };
            labels.get(key).is_some_and(is_listed) != *is_negated
        })
    }
}

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_parentheses = false;
        let is_separator = move |c| {
            in_parentheses = c == '(' || (in_parentheses && c != ')');
            c == ',' && !in_parentheses
        };
        let parse = |part: &str| {
            Requirement::parse(part.trim()).ok_or_else(|| {
                format!(
                    "{} is not KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A,B) or KEY notin (A,B)",
                    quoted(part)
                )
            })
        };
        text.split(is_separator)
            .filter(|_| !text.trim().is_empty())
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let (key, values, is_negated) = if let Some((head, list)) = text.split_once('(') {
            let (key, operator) = head.trim().split_once(' ')?;
            let position = ["in", "notin"].iter().position(|known| *known == operator.trim())?;
            (key, Some(list.strip_suffix(')')?), position == 1)
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, Some(value), true)
        } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
            (key, Some(value), false)
        } else {
            (text.strip_prefix('!').unwrap_or(text), None, text.starts_with('!'))
        };
        let values: Option<Vec<String>> =
            values.map(|list| list.split(',').map(|value| value.trim().into()).collect());
        let are_values =
            values.iter().flatten().all(|value| value.is_empty() || is_made_of(value, "-_."));
        (is_made_of(key.trim(), "-_./") && are_values).then(|| Self {
            key: key.trim().into(),
            values,
            is_negated,
        })
    }
}

#[cfg(test)]
#[test]
fn selectors_mean_what_they_mean_to_kubectl() {
    let labels: Labels = serde_json::from_str(r#"{"a": "1", "a/b": ""}"#).unwrap();
    let matches =
        |text: &str| text.parse::<LabelSelector>().map(|selector| selector.matches(&labels));
    for text in ["", "a", "!c", "a=1", "a == 1", "a!=2", "c!=1", "a in (2, 1),a/b=", "c notin (1)"]
    {
        assert_eq!(matches(text), Ok(true), "{text}");
    }
    for text in ["c", "!a", "a=2", "a!=1", "a notin (1,2)", "a=1,c"] {
        assert_eq!(matches(text), Ok(false), "{text}");
    }
    for text in ["a b", "a in (1", "a=1,", "=1", "a within (1)", "a=1=2"] {
        assert!(matches(text).is_err(), "{text}");
    }
}
