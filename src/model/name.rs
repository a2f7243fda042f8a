//! Node names.

use derive_more::Display;
use std::str::FromStr;

/// The longest label value that Kubernetes accepts. Kubelet copies the name into
/// `kubernetes.io/hostname`.
pub const LABEL_LIMIT: usize = 63;
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
const NAME_LIMIT: usize = 253;

/// A name that the API server accepts for a Node.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub struct NodeName(String);

serde_as_text!(NodeName);

impl NodeName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Parses a name for a new node, which must also be no placeholder and be able to register.
    pub fn fresh(raw: &str) -> Result<Self, String> {
        let name: Self = raw.parse()?;
        if is_placeholder(raw) {
            return Err("it is a placeholder".into());
        }
        match first_label(&name.0).len() {
            length if length > LABEL_LIMIT => Err(format!(
                "its first label has {length} characters, and the hostname label must be no more than 63 characters"
            )),
            _ => Ok(name),
        }
    }

    /// The value for `kubernetes.io/hostname`, where the name itself is too long to be one.
    pub fn hostname_label(&self) -> Option<&str> {
        Some(first_label(&self.0))
            .filter(|label| self.0.len() > LABEL_LIMIT && label.len() <= LABEL_LIMIT)
    }

    /// Whether `raw` is this name, in any spelling.
    pub fn is(&self, raw: &str) -> bool {
        self.0 == normalise(raw)
    }
}

impl FromStr for NodeName {
    type Err = String;

    fn from_str(raw: &str) -> Result<Self, String> {
        let name = normalise(raw);
        if name.is_empty() {
            return Err("it is empty".into());
        }
        if name.contains(['\n', '\r']) {
            return Err("it has more than one line".into());
        }
        if let Some(bad) = name.chars().find(|c| !matches!(c, 'a'..='z' | '0'..='9' | '-' | '.')) {
            return Err(format!("it contains {bad:?}, and only a-z, 0-9, '-' and '.' are allowed"));
        }
        if name.len() > NAME_LIMIT {
            return Err(format!("it has {} characters, and the limit is {NAME_LIMIT}", name.len()));
        }
        if name
            .split('.')
            .any(|part| part.is_empty() || part.starts_with('-') || part.ends_with('-'))
        {
            return Err("each dot-separated part must start and end with a letter or digit".into());
        }
        Ok(Self(name))
    }
}

/// Trims (a byte-order mark too), lower-cases and drops trailing dots.
pub fn normalise(raw: &str) -> String {
    raw.trim_start_matches('\u{feff}').trim().trim_end_matches('.').to_ascii_lowercase()
}

pub fn first_label(name: &str) -> &str {
    name.split(['.', ' ']).next().unwrap_or(name)
}

/// Whether this is what a machine calls itself until something gives it a name.
pub fn is_placeholder(raw: &str) -> bool {
    matches!(
        first_label(&normalise(raw)),
        "" | "(none)"
            | "localhost"
            | "localhost4"
            | "localhost6"
            | "ip6-localhost"
            | "ip6-loopback"
            | "localhost-live"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_are_equal() {
        for raw in ["node-1.example", " Node-1.Example. \r\n", "\u{feff}node-1.example..\n\n"] {
            assert_eq!(raw.parse::<NodeName>().unwrap().as_str(), "node-1.example");
        }
    }

    #[test]
    fn a_refusal_names_the_broken_rule() {
        for (raw, cause) in [
            (" ", "empty"),
            ("a_b", "'_'"),
            ("a\nb", "more than one line"),
            ("a..b", "start and end"),
            ("-a", "start and end"),
            ("\u{212a}ube", "contains"),
            ("localhost.localdomain", "placeholder"),
            (&"a".repeat(64), "no more than 63"),
            (&"a.".repeat(128), "limit is 253"),
        ] {
            assert!(NodeName::fresh(raw).unwrap_err().contains(cause), "{raw:?}");
        }
    }

    #[test]
    fn only_a_name_over_63_characters_needs_the_label() {
        let name =
            |length: usize| NodeName::fresh(&format!("a.{}", "b".repeat(length - 2))).unwrap();
        assert_eq!(name(63).hostname_label(), None);
        assert_eq!(name(64).hostname_label(), Some("a"));
        assert_eq!(name(253).hostname_label(), Some("a"));
    }
}
