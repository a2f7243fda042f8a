//! Keeping passwords out of what we print, and other people's text out of what we publish.

use super::{name::NodeName, values::ProviderId};

/// The text without the user and password of any URL in it. A proxy's may have no scheme.
pub fn without_logins(text: &str) -> String {
    let hide = |word: &str| {
        let start = word.find("://").map_or(0, |at| at + 3);
        let end = word.rfind('@').filter(|end| *end > start)?;
        let login = &word[start..end];
        let is_digest = word[end..].starts_with("@sha256:");
        let has_login = login.contains(':') || (start > 0 && !login.contains('/'));
        (has_login && !is_digest).then(|| format!("{}...{}", &word[..start], &word[end..]))
    };
    text.split_inclusive([' ', '\n', '\t', '"'])
        .map(|word| hide(word).unwrap_or_else(|| word.into()))
        .collect()
}

/// Outside text reaches a message only through [`super::text::quoted`]. This keeps of it only names and
/// provider IDs.
pub fn without_quotations(message: &str) -> String {
    let message = message.replace(r"\\", "?").replace("\\\"", "?");
    let is_typed = |text: &str| {
        text.parse::<NodeName>().is_ok()
            || (text.contains("://") && text.parse::<ProviderId>().is_ok())
    };
    let parts = message.split('"').enumerate();
    let kept: Vec<_> =
        parts.map(|(at, part)| if at % 2 == 0 || is_typed(part) { part } else { "..." }).collect();
    without_logins(&kept.join("\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_and_nothing_else() {
        for (text, shown) in [
            ("via http://bob:pw@host:3128/a", "via http://...@host:3128/a"),
            ("bob:p@ss/w@host:3128 fails", "...@host:3128 fails"),
            ("url = \"https://token@host\"", "url = \"https://...@host\""),
            ("dial root:hunter2@tcp(db)", "dial ...@tcp(db)"),
        ] {
            assert_eq!(without_logins(text), shown);
        }
        for text in ["getty@tty1", "host:5000/a@sha256:00", "http://host/a@b", "@a:b", "a://@"] {
            assert_eq!(without_logins(text), text);
        }
    }

    #[test]
    fn only_typed_values_stay_in_quotes() {
        let message = r#"has "node-a", "aws:///i-1", "token: \"x\" y" and "cut"#;
        assert_eq!(without_quotations(message), r#"has "node-a", "aws:///i-1", "..." and "cut"#);
    }

    #[test]
    fn a_login_goes_and_the_rest_stays() {
        for (text, shown) in [
            ("at http://bob:p@ss@host:3128/x now", "at http://...@host:3128/x now"),
            ("bob:password@host:3128", "...@host:3128"),
            ("https://token@host", "https://...@host"),
            ("root:hunter2@tcp(db)", "...@tcp(db)"),
        ] {
            assert_eq!(without_logins(text), shown);
        }
        for text in ["getty@tty1.service", "host:5000/image@sha256:ab", "oci://host/a@b"] {
            assert_eq!(without_logins(text), text);
        }
    }

    #[test]
    fn only_a_name_or_a_provider_id_stays_in_quotes() {
        let message = r#"it is "worker-1", "aws:///z/i-1" and "a \"key\" = 1""#;
        assert_eq!(without_quotations(message), r#"it is "worker-1", "aws:///z/i-1" and "...""#);
    }
}
