//! What can be checked of every cloud without a server. `tests/cli/contract.rs` has the rest.

use super::ALL;
use crate::net::metadata::{LINK_LOCAL, LINK_LOCAL_V6};

/// No test may connect to these addresses, so they are compared with what the manual promises.
#[test]
fn the_manual_gives_each_clouds_default_addresses() {
    let manual = include_str!("../../docs/reference.md").split_once("## Metadata").unwrap().1;
    for cloud in ALL.iter().filter(|cloud| !cloud.is_none()) {
        let row = manual.lines().find(|line| line.starts_with(&format!("| {} |", cloud.label)));
        let documented =
            row.into_iter().flat_map(|row| row.split('`').filter_map(|word| word.parse().ok()));
        let mut documented: Vec<std::net::IpAddr> = documented.collect();
        if documented.is_empty() {
            documented.push(LINK_LOCAL.ip());
        }
        // How many link-local ones there are depends on the interfaces of the machine that runs
        // this.
        let mut actual: Vec<_> =
            (cloud.protocol.addresses)().iter().map(|address| address.ip()).collect();
        for list in [&mut documented, &mut actual] {
            list.retain(|ip| *ip != LINK_LOCAL_V6);
        }
        assert_eq!(actual, documented, "{}", cloud.label);
    }
}
