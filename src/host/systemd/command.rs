//! A command line as systemd would build it, and as a shell would if it is one's script.

use super::{
    environment::{OUR_VARIABLES, Values},
    syntax,
};
use crate::model::paths;

/// Stands for the output of a command in a script.
const SOME_OUTPUT: &str = "$(...)";
/// The same, for a command that reads the name that we have saved.
pub const SAVED_NAME: &str = "$(saved-name)";

/// `$NAME` as a word of its own is split into words, `${NAME}` is replaced in place, and `$$` is a
/// dollar sign. The script of `sh -c` is split too; what only the shell can work out keeps its `$`.
pub fn expand(exec_start: &str, variables: &Values) -> Vec<String> {
    let written = syntax::split_setting(exec_start);
    let prefixes = written
        .first()
        .map_or("", |it| &it[..it.len() - it.trim_start_matches(syntax::EXEC_PREFIXES).len()]);
    let is_verbatim = prefixes.contains(':');
    let mut words: Vec<String> = Vec::new();
    for word in written {
        if let Some(name) =
            word.strip_prefix('$').filter(|name| !is_verbatim && syntax::is_variable_name(name))
        {
            words.extend(syntax::split(variables.get(name).map_or("", String::as_str)));
            continue;
        }
        let word = if is_verbatim { word } else { substitute(&word, variables) };
        if is_shell_call(&words) {
            words.extend(script_words(&word, variables))
        } else {
            words.push(word)
        }
    }
    words
}

/// Whether the next word is a shell's script. The shell may be started by `env` or the like.
fn is_shell_call(words: &[String]) -> bool {
    let [before @ .., option] = words else { return false };
    let is_shell = |word: &String| {
        matches!(word.rsplit('/').next(), Some("sh" | "bash" | "dash" | "ash" | "zsh"))
    };
    option.starts_with('-')
        && option.ends_with('c')
        && !option.starts_with("--")
        && before.iter().take(4).any(is_shell)
}

fn substitute(word: &str, variables: &Values) -> String {
    let mut result = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('$') {
        let (value, tail) = match after.strip_prefix('{').and_then(|inside| inside.split_once('}'))
        {
            Some((name, tail)) => (variables.get(name).map_or("", String::as_str), tail),
            None => ("$", after.strip_prefix('$').unwrap_or(after)),
        };
        result.extend([before, value]);
        rest = tail;
    }
    result + rest
}

fn script_words(script: &str, variables: &Values) -> Vec<String> {
    let mut text = String::new();
    let mut rest = script;
    while let Some(at) = rest.find(['$', '`', ';']) {
        let (value, length) = shell_expansion(&rest[at..], variables);
        text.extend([&rest[..at], value]);
        rest = &rest[at + length..];
    }
    syntax::split(&(text + rest))
}

/// What the construct at the start of `text` becomes, and how long it is.
fn shell_expansion<'a>(text: &'a str, variables: &'a Values) -> (&'a str, usize) {
    let variable = |name: &str, length: usize| match variables.get(name) {
        Some(value) => (value.as_str(), length),
        None if OUR_VARIABLES.contains(&name) => ("", length),
        None => (&text[..length], length),
    };
    let output = |end: Option<usize>| {
        let command = &text[..end.map_or(text.len(), |at| at + 1)];
        let is_ours = command.contains(paths::NAME) || command.contains("kube-nodename print name");
        (if is_ours { SAVED_NAME } else { SOME_OUTPUT }, command.len())
    };
    match text.as_bytes() {
        [b';', ..] => (" ; ", 1),
        [b'`', ..] => output(text[1..].find('`').map(|at| at + 1)),
        [_, b'(', ..] => {
            let mut depth = 0;
            output(text.find(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                c == ')' && depth == 0
            }))
        }
        [_, b'{', ..] => {
            text.find('}').map_or((text, text.len()), |end| variable(&text[2..end], end + 1))
        }
        _ => {
            let end = text[1..]
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .map_or(text.len(), |at| at + 1);
            variable(&text[1..end], end)
        }
    }
}

/// Each value of a flag that has these names, as Go's flag parsers read them: one dash or two, and
/// `=` or a space.
pub fn values_of(words: &[String], names: &[&str]) -> Vec<String> {
    let mut values = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else { continue };
        let (name, inline) =
            flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        if names.contains(&name) {
            values.extend(inline.or_else(|| words.next().map(String::as_str)).map(str::to_owned));
        }
    }
    values
}

#[cfg(test)]
#[test]
fn command_lines_expand_as_in_systemd_and_the_shell() {
    let variables = Values::from([("A".into(), "1 '2 3'".into())]);
    for (line, words) in [
        ("k $A $UNSET", "k|1|2 3"),
        ("k \"$A\" ${A} x${UNSET}y", "k|1|2 3|1 '2 3'|xy"),
        ("k x$A $$A $${A}", "k|x$A|$A|${A}"),
        (":k $A ${A}", ":k|$A|${A}"),
        (r"k a\x20b \x2d\055v c\sd", "k|a b|--v|c d"),
        (
            "/bin/sh -c 'exec k $A --n=$$(hostname -f | tr A-Z a-z) --v'",
            "/bin/sh|-c|exec|k|1|2 3|--n=$(...)|--v",
        ),
        (
            "env bash -ec 'k --n=`cat /etc/kubernetes/node`;x'",
            "env|bash|-ec|k|--n=$(saved-name)|;|x",
        ),
        (
            "sh -c 'n=$(a $(b)); k --n=$n --m=$${KUBELET_NODE_NAME}'",
            "sh|-c|n=$(...)|;|k|--n=$n|--m=",
        ),
    ] {
        assert_eq!(expand(line, &variables).join("|"), words, "{line}");
    }
}
