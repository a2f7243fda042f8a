//! Which options each command uses. All commands accept all of them, but help shows only these, and a run says so when
//! it is given another.

use super::{Cli, Flags};
use crate::options::Settings;
use clap::{Command, CommandFactory};

/// `path` is the command's name, after its parent's if it has one.
pub fn unused(path: &[&str], flags: &Flags) -> Vec<&'static str> {
    flags.typed.iter().map(|(key, _)| *key).filter(|key| !uses(path, key)).collect()
}

fn uses(path: &[&str], key: &str) -> bool {
    let only = |keys: &[&str]| keys.contains(&key);
    match path {
        [_, ..] if key == "verbose" => path[0] != "generate",
        ["generate", "man" | "completions"] => false,
        ["generate", ..] => !only(&["name", "timeout", "dns-server", "root"]),
        ["reset" | "uninstall"] => only(&["installer", "timeout", "root"]),
        ["audit"] => only(&["cloud", "timeout", "dns-server", "root"]),
        ["pre-start" | "print"] => key != "set-hostname",
        _ => true,
    }
}

/// The command line as help shows it. Building every subcommand takes time, so other runs do without.
pub fn for_help() -> Command {
    let mut command = Cli::command();
    command.build();
    trimmed(command, &[])
}

fn trimmed(command: Command, path: &[&str]) -> Command {
    let is_shared = |key: &str| Settings::KEYS.contains(&key) || matches!(key, "root" | "verbose");
    let command = command.mut_args(|flag| {
        let key = flag.get_id().as_str();
        let is_unused = is_shared(key) && !uses(path, key);
        flag.hide(is_unused)
    });
    command.mut_subcommands(|sub| {
        let name = sub.get_name().to_owned();
        trimmed(sub, &[path, &[&name]].concat())
    })
}
