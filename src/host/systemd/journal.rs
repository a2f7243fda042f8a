//! What a unit last said.

use super::manager;
use std::time::Instant;

const LENGTH_LIMIT: usize = 300;
/// No name, path or word of a message has a run of letters and digits this long. Tokens and keys
/// do.
const SECRET_RUN: usize = 20;

pub fn last_words(unit: &str, deadline: Instant) -> Option<String> {
    let filter = format!("_SYSTEMD_UNIT={unit}");
    let arguments = ["--quiet", "--no-pager", "--boot", "--output=cat", "--lines=30", &filter];
    last_error(&manager::ask("journalctl", &arguments, deadline).ok()?)
}

/// The last line that reports an error, or else the last of all.
fn last_error(log: &str) -> Option<String> {
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_error = |line: &&str| {
        ["error", "fatal", "failed", "rejected"].iter().any(|it| line.to_lowercase().contains(it))
    };
    let line = lines().rfind(is_error).or_else(|| lines().next_back())?;
    // Klog and logrus begin with the time, which would make each report differ from the last.
    let start = line
        .find("msg=")
        .map(|at| at + 4)
        .or_else(|| line.find(".go:").and_then(|_| line.find("] ")).map(|at| at + 2));
    let mut follows_key = false;
    let words = line[start.unwrap_or(0)..].split(' ').map(|word| {
        let is_hidden = follows_key || may_be_secret(word);
        follows_key =
            ["--token", "token:", "password:", "bearer"].contains(&word.to_lowercase().as_str());
        if is_hidden { "..." } else { word }
    });
    Some(words.collect::<Vec<_>>().join(" ").chars().take(LENGTH_LIMIT).collect())
}

fn may_be_secret(word: &str) -> bool {
    let runs: Vec<_> = word.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let is_bootstrap_token = runs.windows(2).any(|pair| pair[0].len() == 6 && pair[1].len() == 16);
    let is_assigned =
        ["token=", "password=", "secret="].iter().any(|key| word.to_lowercase().contains(key));
    let has_login = word.contains(':') && word.contains('@');
    let has_long_run = runs
        .iter()
        .any(|run| run.len() >= SECRET_RUN && run.contains(|c: char| c.is_ascii_digit()));
    is_bootstrap_token || is_assigned || has_login || has_long_run
}

#[cfg(test)]
mod tests {
    use super::last_error;

    #[test]
    fn the_last_error_is_taken_without_its_time() {
        let log = "E0102 10:00:00.1 7 run.go:72] \"command failed\" err=\"no config\"\nI0102 bye\n";
        assert_eq!(last_error(log).unwrap(), "\"command failed\" err=\"no config\"");
        assert_eq!(last_error("time=\"1\" level=fatal msg=\"no etcd\"").unwrap(), "\"no etcd\"");
    }

    #[test]
    fn credentials_are_left_out() {
        let k3s = "K10f3b1c2d3e4f5a6b7c8d9e0f1a2b3::server:hunter2";
        for word in [
            "abcdef.0123456789abcdef",
            "--token=hunter2",
            "--token hunter2",
            k3s,
            "mysql://me:hunter2@db",
        ] {
            let words = last_error(&format!("error: bad {word} given")).unwrap();
            assert!(words.ends_with("... given") && !words.contains("hunter2"), "{words}");
        }
    }
}
