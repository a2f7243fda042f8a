//! What defines an option, and the macro that turns the table of options into `Settings`.

use crate::cloud::definition::Cloud;

pub struct Definition {
    /// The flag without its dashes, and the key in the configuration file. The variable's name
    /// follows from it.
    pub key: &'static str,
    pub heading: Heading,
    pub takes: Takes,
    pub help: &'static str,
    pub stored: Stored,
    pub used_by: &'static [Commands],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heading {
    Naming,
    Cloud,
    Run,
}

#[derive(Clone, Copy)]
pub enum Takes {
    /// Any text that the parser accepts, under this name in the help.
    Text(&'static str),
    /// One of these words, in any case.
    OneOf(&'static str, fn() -> Vec<&'static str>),
    /// `true` or `false`. The flag alone means `true`.
    Switch,
}

/// Whether `apply` writes the option into the configuration file.
#[derive(Clone, Copy)]
pub enum Stored {
    Always,
    /// Only on a cloud that has a use for it. The text says which, for the manual.
    On(#[cfg_attr(not(test), expect(dead_code))] &'static str, fn(&Cloud) -> bool),
    Never,
}

/// The groups of commands that use the same options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commands {
    /// `explain`, `apply`, `check` and `repair`.
    Examining,
    /// `pre-start` and `print`.
    Starting,
    /// `generate`, for user data.
    Generating,
    /// `reset` and `uninstall`.
    Removing,
    Auditing,
}

impl Definition {
    /// What an option has unless it says otherwise.
    pub(super) const USUAL: Self = Self {
        key: "",
        heading: Heading::Naming,
        takes: Takes::Switch,
        help: "",
        stored: Stored::Always,
        used_by: &[Commands::Examining, Commands::Starting, Commands::Generating],
    };

    pub fn variable(&self) -> String {
        format!("KUBE_NODENAME_{}", self.key.to_ascii_uppercase().replace('-', "_"))
    }

    pub fn is_switch(&self) -> bool {
        matches!(self.takes, Takes::Switch)
    }
}

impl Heading {
    pub const fn title(self) -> &'static str {
        match self {
            Self::Naming => "Naming options",
            Self::Cloud => "Cloud options",
            Self::Run => "Run options",
        }
    }
}

/// Each row is a field and its type, the option's key, the functions that parse and spell its
/// value unless `FromStr` and `Display` do, and the rest of its [`Definition`].
macro_rules! options {
    ($($field:ident: $type:ty = $key:literal $(parse($parse:path))? $(spell($spell:path))? { $($name:ident: $value:expr,)* })*) => {
        /// The options of one layer: the flags, the variables or the configuration file.
        #[derive(Clone, Debug, Default)]
        pub struct Settings {
            $(pub $field: Option<$type>,)*
        }

        #[allow(clippy::needless_update, reason = "a row may set every field")]
        pub static OPTIONS: &[Definition] = &[$(Definition { key: $key, $($name: $value,)* ..Definition::USUAL },)*];

        impl Settings {
            pub(super) fn parse_into(&mut self, key: &str, text: &str) -> Result<(), String> {
                $(if key == $key {
                    self.$field = Some(first!($($parse,)? str::parse::<$type>)(text).map_err(|cause| cause.to_string())?);
                })*
                Ok(())
            }

            /// Each option that is set, with its value as its flag would spell it.
            pub fn spelled(&self) -> impl Iterator<Item = (&'static Definition, String)> {
                let values = [$(self.$field.as_ref().map(first!($($spell,)? ToString::to_string)),)*];
                OPTIONS.iter().zip(values).filter_map(|(option, value)| Some((option, value?)))
            }

            /// These settings, with the gaps filled from `lower`.
            pub fn over(self, lower: Self) -> Self {
                Self { $($field: self.$field.or(lower.$field),)* }
            }
        }
    };
}

macro_rules! first {
    ($first:expr $(, $default:expr)?) => {
        $first
    };
}

pub(super) use first;
pub(super) use options;
