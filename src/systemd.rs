//! Systemd's syntax for words and environment files. It is close to a shell's, but a shell-words library would get
//! backslashes, comments and unclosed quotes wrong.

use std::{cell::Cell, iter::Peekable};

/// Splits as systemd splits `$VARIABLE`: quotes group, and a backslash protects the next character anywhere.
pub fn split(text: &str) -> Vec<String> {
    scan(text).words
}

/// Appends words that need no quoting. An unclosed quote or a last backslash in `text` cannot swallow them.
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
    let escaped = value.chars().flat_map(|c| SPECIAL.contains(&c).then_some('\\').into_iter().chain([c]));
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub struct Assignment {
    /// Where it starts, from 1.
    pub line: usize,
    pub key: String,
    pub value: String,
}

/// The assignments in an environment file, those with names that systemd goes on to refuse included.
pub fn assignments(text: &str) -> Vec<Assignment> {
    let reached = Cell::new(1);
    let mut chars = text.chars().inspect(|c| reached.update(|line| line + usize::from(*c == '\n'))).peekable();
    let mut found = Vec::new();
    while let Some(first) = chars.find(|c| !is_space(*c)) {
        if matches!(first, '#' | ';') {
            chars.find(|c| is_newline(*c));
            continue;
        }
        let (line, mut key) = (reached.get(), String::from(first));
        key.extend(std::iter::from_fn(|| chars.next_if(|c| *c != '=' && !is_newline(*c))));
        if chars.next() == Some('=') {
            found.push(Assignment { line, key: key.trim_end_matches(is_space).to_owned(), value: value(&mut chars) });
        }
    }
    found
}

/// Any number of quoted pieces, then at most one bare piece, in which quotes are ordinary characters.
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
        value.extend(if c == '\\' { chars.next().filter(|next| !is_newline(*next)) } else { Some(c) });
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
            let found: Vec<_> = assignments(&format!("{line}\n")).into_iter().map(|it| (it.key, it.value)).collect();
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
        assert_eq!(split(r#" --a="b c" 'd\'e' f\ g "" "open end"#), ["--a=b c", "d'e", "f g", "", "open end"]);
    }
}
