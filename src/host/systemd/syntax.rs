//! Systemd's syntax for units, words and environment files. It is close to a shell's, but a
//! shell-words library would get backslashes, comments and unclosed quotes wrong.

use std::{cell::Cell, iter::Peekable};

/// What may come before the program in an `Exec` line.
pub const EXEC_PREFIXES: [char; 6] = ['-', '@', ':', '+', '!', '|'];

/// The program among the words of an `Exec` line.
pub fn program(words: &[String]) -> &str {
    words.first().map_or("", |word| word.trim_start_matches(EXEC_PREFIXES))
}

/// The assignments of the `[Service]` section, in order.
pub fn service_settings(text: &str) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    let mut in_service = false;
    let mut line = String::new();
    let pieces =
        text.trim_start_matches('\u{feff}').lines().flat_map(|piece| piece.split(['\r', '\0']));
    for piece in pieces.filter(|piece| !piece.trim_start().starts_with(['#', ';'])).chain([""]) {
        line.push_str(piece);
        if ends_in_backslash(piece) {
            line.pop();
            line.push(' ');
            continue;
        }
        match std::mem::take(&mut line).trim() {
            section if section.starts_with('[') => in_service = section == "[Service]",
            assignment if in_service => {
                settings.extend(
                    assignment
                        .split_once('=')
                        .map(|(key, value)| (key.trim().into(), value.trim().into())),
                );
            }
            _ => {}
        }
    }
    settings
}

fn ends_in_backslash(line: &str) -> bool {
    line.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1
}

/// Splits the value of `ExecStart=` or `Environment=`, where a backslash starts one of C's escapes.
pub fn split_setting(text: &str) -> Vec<String> {
    // Each escape is turned into a backslash and the character that it stands for, which is what
    // `split` reads.
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let (meant, length) = c_escape(after).unwrap_or(('\\', 0));
        plain.push_str(before);
        plain.extend(['\\', meant]);
        rest = &after[length..];
    }
    split(&(plain + rest))
}

/// The character that the text after a backslash stands for, and how much of that text it takes.
fn c_escape(text: &str) -> Option<(char, usize)> {
    let number = |digits: std::ops::Range<usize>, radix| {
        let code =
            u32::from_str_radix(text.get(digits.clone())?, radix).ok().filter(|code| *code != 0)?;
        Some((char::from_u32(code)?, digits.end))
    };
    match text.chars().next()? {
        'x' => number(1..3, 16),
        'u' => number(1..5, 16),
        'U' => number(1..9, 16),
        '0'..='7' => number(0..3, 8),
        c => Some(("\x07\x08\x0c\n\r\t\x0b \\\"'".chars().nth("abfnrtvs\\\"'".find(c)?)?, 1)),
    }
}

/// Splits as systemd splits `$VARIABLE`: quotes group, and a backslash protects the next character
/// anywhere.
pub fn split(text: &str) -> Vec<String> {
    scan(text).words
}

/// Appends words that need no quoting. An unclosed quote or a last backslash in `text` cannot
/// swallow them.
pub fn append(text: &str, words: &[String]) -> String {
    let Scan { quote, escaped, .. } = scan(text);
    let mut joined = text.to_owned();
    if escaped {
        joined.pop();
    }
    match quote {
        Some(quote) => joined.push(quote),
        None if escaped => joined.push_str("\"\""),
        None => {}
    }
    for word in words {
        if !joined.is_empty() {
            joined.push(' ');
        }
        joined.push_str(word);
    }
    joined
}

#[derive(Default)]
struct Scan {
    words: Vec<String>,
    quote: Option<char>,
    escaped: bool,
}

fn scan(text: &str) -> Scan {
    let mut scan = Scan::default();
    let mut word: Option<String> = None;
    for c in text.chars() {
        if is_space(c) && !scan.escaped && scan.quote.is_none() {
            scan.words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match c {
            _ if std::mem::take(&mut scan.escaped) => word.push(c),
            '\\' => scan.escaped = true,
            _ if scan.quote == Some(c) => scan.quote = None,
            '"' | '\'' if scan.quote.is_none() => scan.quote = Some(c),
            _ => word.push(c),
        }
    }
    scan.words.extend(word);
    scan
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t') || is_newline(c)
}

fn is_newline(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

/// The characters that a backslash protects inside double quotes in an environment file.
const SPECIAL: [char; 4] = ['"', '\\', '`', '$'];

/// A value as an environment file must spell it.
pub fn quote_value(value: &str) -> String {
    let escaped =
        value.chars().flat_map(|c| SPECIAL.contains(&c).then_some('\\').into_iter().chain([c]));
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub struct Assignment {
    /// Where it starts, from 1.
    pub line: usize,
    pub key: String,
    pub value: String,
    /// Whether the line above is a comment that ends in a backslash. Systemd before 254 takes this
    /// for more of it.
    pub continues_comment: bool,
}

/// The assignments in an environment file, those with names that systemd goes on to refuse
/// included.
pub fn assignments(text: &str) -> Vec<Assignment> {
    let reached = Cell::new(1);
    let mut chars =
        text.chars().inspect(|c| reached.update(|line| line + usize::from(*c == '\n'))).peekable();
    let mut found = Vec::new();
    let mut continued_line = None;
    while let Some(first) = chars.find(|c| !is_space(*c)) {
        let line = reached.get();
        if matches!(first, '#' | ';') {
            let comment: String =
                std::iter::from_fn(|| chars.next_if(|c| !is_newline(*c))).collect();
            continued_line =
                (ends_in_backslash(&comment) && chars.next() == Some('\n')).then_some(line + 1);
            continue;
        }
        let mut key = String::from(first);
        key.extend(std::iter::from_fn(|| chars.next_if(|c| *c != '=' && !is_newline(*c))));
        if chars.next() == Some('=') {
            let key = key.trim_end_matches(is_space).to_owned();
            let value = value(&mut chars);
            found.push(Assignment {
                line,
                key,
                value,
                continues_comment: continued_line == Some(line),
            });
        }
    }
    found
}

/// Any number of quoted pieces, then at most one bare piece, in which quotes are ordinary
/// characters.
fn value(chars: &mut Peekable<impl Iterator<Item = char>>) -> String {
    let mut value = String::new();
    while let Some(opening) = chars.next_if(|c| matches!(c, ' ' | '\t' | '\'' | '"')) {
        while !is_space(opening)
            && let Some(c) = chars.next().filter(|c| *c != opening)
        {
            if opening != '"' || c != '\\' {
                value.push(c);
            } else if let Some(next) = chars.next().filter(|next| *next != '\n') {
                value.extend((!SPECIAL.contains(&next)).then_some('\\'));
                value.push(next);
            }
        }
    }
    let mut kept = value.len();
    while let Some(c) = chars.next().filter(|c| !is_newline(*c)) {
        value.extend(if c == '\\' {
            chars.next().filter(|next| !is_newline(*next))
        } else {
            Some(c)
        });
        if !is_space(c) {
            kept = value.len();
        }
    }
    value.truncate(kept);
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn environment_files_read_as_in_systemd() {
        for (line, value) in [
            ("A=plain text  ", "plain text"),
            ("  A = spaced\r", "spaced"),
            (r#"A=--x="a b" # no comment"#, r#"--x="a b" # no comment"#),
            (r#"A="\$HOME \"q\" \n""#, r#"$HOME "q" \n"#),
            (r"A='\n' 'two'", r"\ntwo"),
            ("A=one \\\n two", "one  two"),
            ("# A=1\n; A=2\nno assignment\nA=", ""),
        ] {
            let found: Vec<_> = assignments(&format!("{line}\n"))
                .into_iter()
                .map(|it| (it.key, it.value))
                .collect();
            assert_eq!(found, [("A".to_owned(), value.to_owned())], "{line}");
        }
    }

    #[test]
    fn an_assignment_knows_its_line() {
        let found = assignments("# export A=1\r\n\nexport A=2\nB='two\nlines'\nno assignment\nC=");
        assert_eq!(found.iter().map(|it| it.line).collect::<Vec<_>>(), [3, 4, 7]);
    }

    #[test]
    fn words_split_as_in_systemd() {
        assert_eq!(
            split(r#" --a="b c" 'd\'e' f\ g "" "open end"#),
            ["--a=b c", "d'e", "f g", "", "open end"]
        );
    }
}
