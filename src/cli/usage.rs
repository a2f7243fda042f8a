//! Which options each command uses. All commands accept all of them, but help shows only these, and
//! a run says so when it is given another.

use super::options::TypedOptions;
use crate::{options, options::definition::Commands};
use clap::Command;

/// `path` is the command's name, after its parent's if it has one.
pub fn unused(path: &[&str], typed: &TypedOptions) -> Vec<&'static str> {
    typed.0.spelled().map(|(option, _)| option.key).filter(|key| !uses(path, key)).collect()
}

fn uses(path: &[&str], flag: &str) -> bool {
    let group = match path {
        [] => return true,
        ["generate", "man" | "completions"] => None,
        ["generate", ..] => Some(Commands::Generating),
        ["reset" | "uninstall"] => Some(Commands::Removing),
        ["audit"] => Some(Commands::Auditing),
        ["pre-start" | "print"] => Some(Commands::Starting),
        _ => Some(Commands::Examining),
    };
    match options::definition(flag) {
        Some(option) => group.is_some_and(|group| option.used_by.contains(&group)),
        None => path[0] != "generate" || !matches!(flag, "root" | "verbose"),
    }
}

/// `check` and `repair` take all of `apply`'s options, and their help shows only those that are
/// often given to them.
fn is_shown(path: &[&str], flag: &str) -> bool {
    let is_shared = options::definition(flag).is_some() || flag == "root";
    match path {
        ["check"] if is_shared => flag == "timeout",
        ["repair"] if is_shared => matches!(flag, "name" | "provider-id" | "node-ip" | "timeout"),
        _ => uses(path, flag),
    }
}

/// The command line as help shows it. Building every subcommand takes time, so other runs do
/// without.
pub fn for_help(mut command: Command) -> Command {
    command.build();
    trimmed(command, &[])
}

fn trimmed(command: Command, path: &[&str]) -> Command {
    let command = command.mut_args(|flag| {
        let is_hidden = flag.is_hide_set() || !is_shown(path, flag.get_id().as_str());
        flag.hide(is_hidden)
    });
    command.mut_subcommands(|sub| {
        let name = sub.get_name().to_owned();
        trimmed(sub, &[path, &[&name]].concat())
    })
}
