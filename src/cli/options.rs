//! The flag of each option.

use crate::options::{
    OPTIONS, Settings,
    definition::{Definition, Takes},
};
use clap::{
    Arg, ArgMatches, Args, Command, Error, FromArgMatches, builder::PossibleValuesParser,
    error::ErrorKind,
};

/// The options on the command line.
#[derive(Clone, Default)]
pub struct TypedOptions(pub Settings);

impl TypedOptions {
    /// These options as the words of a command.
    pub fn words(&self) -> Vec<String> {
        let spell = |(option, text): (&Definition, String)| {
            if option.is_switch() || text.starts_with('-') {
                vec![format!("--{}={text}", option.key)]
            } else {
                vec![format!("--{}", option.key), text]
            }
        };
        self.0.spelled().flat_map(spell).collect()
    }
}

fn flag(option: &'static Definition) -> Arg {
    let flag = Arg::new(option.key)
        .long(option.key)
        .global(true)
        .help(option.help)
        .help_heading(option.heading.title());
    let checked = |text: &str| Settings::default().set(option.key, text).map(|()| text.to_owned());
    match option.takes {
        Takes::Text(name) => flag.value_name(name).value_parser(checked),
        Takes::OneOf(name, words) => {
            flag.value_name(name).ignore_case(true).value_parser(PossibleValuesParser::new(words()))
        }
        Takes::Switch => flag
            .value_name("BOOL")
            .value_parser(checked)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
    }
}

impl Args for TypedOptions {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for TypedOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut typed = Self::default();
        typed.update_from_arg_matches(matches).map(|()| typed)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        for Definition { key, .. } in OPTIONS {
            if let Some(text) = matches.get_one::<String>(key) {
                self.0
                    .set(key, text)
                    .map_err(|cause| Error::raw(ErrorKind::ValueValidation, cause))?;
            }
        }
        Ok(())
    }
}
