//! The DHCP leases of systemd-networkd, which since version 261 writes no lease files and tells
//! them over Varlink.

use crate::{
    document::items,
    root::{MIB, Root},
};
use dhcproto::{Encoder, v4::encode_long_opt_bytes};
use serde_json::Value;
use std::{
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

pub const SOCKET: &str = "/run/systemd/netif/io.systemd.Network";
const REQUEST: &[u8] = b"{\"method\":\"io.systemd.Network.Describe\"}\0";
const TIMEOUT: Duration = Duration::from_secs(1);
/// The reply describes every interface, those of pods too.
const REPLY_LIMIT: u64 = 16 * MIB;
/// The hostname, the domain and the search list.
const WANTED: [u8; 3] = [12, 15, 119];

/// The options of each lease. An earlier networkd has no such method, so any failure means that
/// there is no lease.
pub fn options(root: &Root) -> Vec<Vec<u8>> {
    let reply =
        describe(root).inspect_err(|error| log::debug!("{SOCKET}: {error}")).unwrap_or_default();
    let of = |interface: &Value| encoded(&interface["DHCPv4Client"]["Lease"]["Message"]["options"]);
    items(&reply["parameters"]["Interfaces"]).filter_map(of).collect()
}

fn describe(root: &Root) -> anyhow::Result<Value> {
    let mut stream = UnixStream::connect(root.locate(SOCKET)?)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(REQUEST)?;
    let mut reply = Vec::new();
    BufReader::new(stream.take(REPLY_LIMIT)).read_until(0, &mut reply)?;
    Ok(serde_json::from_slice(reply.strip_suffix(&[0]).unwrap_or(&reply))?)
}

/// As a DHCP message has them.
fn encoded(options: &Value) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes);
    for tag in WANTED {
        for option in items(options).filter(|option| option["tag"] == tag) {
            let data = hex::decode(option["data"].as_str()?).ok()?;
            encode_long_opt_bytes(tag.into(), &data, &mut encoder).ok()?;
        }
    }
    Some(bytes)
}
