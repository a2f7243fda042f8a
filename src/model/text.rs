//! Texts for messages and commands, and UUIDs as firmware spells them.

use std::time::{Duration, SystemTime};
use uuid::{Uuid, fmt::Hyphenated};

pub const PROVIDER_ID_LIMIT: usize = 1024;

/// Outside text made fit for a message: quoted, escaped and cut to a readable length.
pub fn quoted(text: &str) -> String {
    quoted_up_to(text, 100)
}

/// The same for a provider ID, which may be long and differ from the right one only at its end.
pub fn quoted_id(id: &str) -> String {
    quoted_up_to(id, PROVIDER_ID_LIMIT)
}

fn quoted_up_to(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A clock that is set outside of what RFC 3339 can spell gives the nearest time that it can.
pub fn timestamp(time: SystemTime) -> String {
    let end_of_9999 = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(time.clamp(SystemTime::UNIX_EPOCH, end_of_9999)).to_string()
}

/// Whether both are known, and are not the same in any letter case.
pub fn differ(one: Option<&String>, other: Option<&String>) -> bool {
    one.zip(other).is_some_and(|(one, other)| !one.eq_ignore_ascii_case(other))
}

/// A time in its largest whole unit.
pub fn in_words(time: Duration) -> String {
    let units = [("year", 365 * 86_400), ("day", 86_400), ("hour", 3600), ("minute", 60)];
    let (unit, length) =
        units.into_iter().find(|(_, length)| time.as_secs() >= *length).unwrap_or(("second", 1));
    plural((time.as_secs() / length) as usize, unit)
}

pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The first few of a list, and how many more there are.
pub fn some_of(names: &[impl ToString]) -> String {
    let (named, rest) = names.split_at(names.len().min(5));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    join(named.iter().map(ToString::to_string), ", ") + &more
}

/// Words as a shell must be given them.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |word: &'a str| {
        let is_plain = is_made_of(word, "-_./=:,");
        if is_plain { word.into() } else { shlex::try_quote(word).unwrap_or_default() }
    };
    join(words.into_iter().map(quote), " ")
}

/// Whether the text is not empty, and has only ASCII letters, digits and this punctuation.
pub fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Whether the text is a UUID with its dashes, in either case.
pub fn is_uuid(text: &str) -> bool {
    text.parse::<Hyphenated>().is_ok()
}

/// Whether firmware gives this UUID to any board whose maker has set none.
pub fn is_stock_uuid(uuid: &str) -> bool {
    const STOCK: [&str; 4] = [
        "03000200-0400-0500-0006-000700080009",
        "00010203-0405-0607-0809-0a0b0c0d0e0f",
        "12345678-1234-5678-90ab-cddeefaabbcc",
        "4c4c4544-0000-2010-8020-80c04f202020",
    ];
    let uuid = uuid.to_ascii_lowercase();
    let is_blank = ['0', 'f'].iter().any(|digit| uuid.chars().all(|c| c == *digit || c == '-'));
    is_blank
        || STOCK.iter().any(|stock| *stock == uuid || swapped_uuid(stock).as_ref() == Some(&uuid))
}

/// Whether these are one UUID, in any letter case and either byte order.
pub fn is_same_uuid(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
        || swapped_uuid(one).is_some_and(|swapped| swapped.eq_ignore_ascii_case(other))
}

/// The UUID with its first three fields in the other byte order. Firmware and kernels disagree on
/// that.
pub fn swapped_uuid(uuid: &str) -> Option<String> {
    Some(Uuid::from_bytes_le(*uuid.parse::<Hyphenated>().ok()?.as_uuid().as_bytes()).to_string())
}

/// For `skip_serializing_if`, so that a stored file gains a field only when that field says
/// something.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
#[test]
fn any_clock_gives_a_timestamp() {
    let far = Duration::from_secs(400_000_000_000);
    assert_eq!(timestamp(SystemTime::UNIX_EPOCH - far), "1970-01-01T00:00:00Z");
    assert_eq!(timestamp(SystemTime::UNIX_EPOCH + far), "9999-12-31T23:59:59Z");
}
