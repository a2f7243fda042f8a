//! The language of `--from`, and of the templates that `--provider-id` takes.

use super::text::{join, quoted};
use derive_more::Display;
use std::{fmt, str::FromStr};

/// One value that the machine or its cloud can supply.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
#[display(rename_all = "kebab-case")]
pub enum Field {
    PrivateDns,
    ServerName,
    Hostname,
    ShortHostname,
    InstanceId,
    MetadataHostname,
    MachineUuid,
    #[display("tag:{_0}")]
    Tag(String),
}

pub const FIELDS: [Field; 7] = {
    use Field::*;
    [PrivateDns, ServerName, Hostname, ShortHostname, InstanceId, MetadataHostname, MachineUuid]
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Field(Field),
}

/// A field, or a template of fields and text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source(Vec<Part>);

/// Sources in order of preference. Never empty.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
#[display("{}", join(_0, ","))]
pub struct Sources(Vec<Source>);

serde_as_text!(Sources);

impl Source {
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.0.iter().filter_map(|part| match part {
            Part::Field(field) => Some(field),
            Part::Text(_) => None,
        })
    }

    pub fn uses(&self, wanted: impl Fn(&Field) -> bool) -> bool {
        self.fields().any(wanted)
    }

    /// Parses fields in braces, with letters, digits and this punctuation between them. `what`
    /// names the result.
    pub fn template(text: &str, punctuation: &str, what: &str) -> Result<Self, String> {
        let mut rest = text.trim();
        let mut parts = Vec::new();
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('{') {
                let (field, after) = inside
                    .split_once('}')
                    .ok_or_else(|| format!("unclosed '{{' in {}", quoted(text)))?;
                parts.push(Part::Field(field.parse()?));
                rest = after;
            } else {
                let (literal, after) = rest.split_at(rest.find('{').unwrap_or(rest.len()));
                if let Some(bad) = literal
                    .chars()
                    .find(|c| !c.is_ascii_alphanumeric() && !punctuation.contains(*c))
                {
                    return Err(format!("{} holds {bad:?}, which no {what} can", quoted(text)));
                }
                parts.push(Part::Text(literal.into()));
                rest = after;
            }
        }
        Ok(Self(parts))
    }

    /// Written with braces even if it is a single field.
    pub fn braced(&self) -> String {
        let spell = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Field(field) => format!("{{{field}}}"),
        };
        self.0.iter().map(spell).collect()
    }
}

impl Field {
    pub fn is_hostname(&self) -> bool {
        matches!(self, Self::Hostname | Self::ShortHostname)
    }

    pub fn needs_cloud(&self) -> bool {
        !self.is_hostname() && *self != Self::MachineUuid
    }
}

impl Sources {
    pub fn iter(&self) -> impl Iterator<Item = &Source> {
        self.0.iter()
    }
}

impl From<Field> for Source {
    fn from(field: Field) -> Self {
        Self(vec![Part::Field(field)])
    }
}

impl From<Source> for Sources {
    fn from(source: Source) -> Self {
        Self(vec![source])
    }
}

impl From<Field> for Sources {
    fn from(field: Field) -> Self {
        Self(vec![field.into()])
    }
}

impl FromStr for Field {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.strip_prefix("tag:") {
            Some("" | "." | "..") => Err("tag: needs a key, as in tag:Name".into()),
            Some(key) if key.contains(|c: char| c.is_control() || c == '{' || c == '}') => {
                Err(format!("the tag key {} holds a brace or a control character", quoted(key)))
            }
            Some(key) => Ok(Self::Tag(key.into())),
            None => FIELDS.into_iter().find(|field| field.to_string() == text).ok_or_else(|| {
                let known = join(FIELDS, ", ");
                format!("unknown source {}; the sources are {known} and tag:KEY", quoted(text))
            }),
        }
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('{') {
            Self::template(text, "-.", "node name")
        } else {
            text.parse::<Field>().map(Self::from)
        }
    }
}

impl FromStr for Sources {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_braces = false;
        let is_separator = move |c| {
            in_braces = c == '{' || (in_braces && c != '}');
            c == ',' && !in_braces
        };
        text.split(is_separator).map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.parts() {
            [Part::Field(field)] if !field.to_string().contains(',') => field.fmt(f),
            _ => f.write_str(&self.braced()),
        }
    }
}
