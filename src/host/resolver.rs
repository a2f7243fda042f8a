//! The resolver's configuration file.

use crate::{
    model::{Fact, normalise},
    root::{MIB, Root},
};

/// Lines that make no sense are skipped, as the C library skips them.
pub fn resolv_conf(root: &Root, path: &str) -> Fact<resolv_conf::Config> {
    root.bytes(path, MIB).parse(|bytes| Ok(Some(resolv_conf::Config::parse_with_errors(&bytes).0)))
}

pub fn search_list(config: &resolv_conf::Config) -> Vec<String> {
    config
        .get_last_search_or_domain()
        .map(|domain| normalise(domain))
        .filter(|domain| !domain.is_empty())
        .collect()
}
