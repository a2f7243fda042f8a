//! The DHCP leases of systemd-networkd, which since version 261 writes no lease files and tells
//! them over Varlink.

use crate::root::{MIB, Root};
use serde::Deserialize;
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

#[derive(Deserialize)]
struct Reply {
    parameters: Description,
}

#[derive(Deserialize)]
struct Description {
    #[serde(rename = "Interfaces")]
    interfaces: Vec<Interface>,
}

#[derive(Deserialize)]
struct Interface {
    #[serde(rename = "DHCPv4Client")]
    client: Option<Client>,
}

#[derive(Deserialize)]
struct Client {
    #[serde(rename = "Lease")]
    lease: Option<Lease>,
}

#[derive(Deserialize)]
struct Lease {
    #[serde(rename = "Message")]
    message: Option<Message>,
}

#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    options: Vec<DhcpOption>,
}

#[derive(Deserialize)]
struct DhcpOption {
    tag: u8,
    /// In hexadecimal.
    #[serde(default)]
    data: String,
}

/// Each lease as a DHCP packet. An earlier networkd has no such method, so any failure means that
/// there is no lease.
pub fn packets(root: &Root) -> Vec<Vec<u8>> {
    let description = describe(root).inspect_err(|error| log::debug!("{SOCKET}: {error}"));
    let interfaces = description.map_or_else(|_| Vec::new(), |description| description.interfaces);
    interfaces
        .into_iter()
        .filter_map(|interface| packet(&interface.client?.lease?.message?))
        .collect()
}

fn describe(root: &Root) -> anyhow::Result<Description> {
    let mut stream = UnixStream::connect(root.locate(SOCKET)?)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(REQUEST)?;
    let mut reply = Vec::new();
    BufReader::new(stream.take(REPLY_LIMIT)).read_until(0, &mut reply)?;
    Ok(serde_json::from_slice::<Reply>(reply.strip_suffix(&[0]).unwrap_or(&reply))?.parameters)
}

fn packet(message: &Message) -> Option<Vec<u8>> {
    const HEADER: [u8; 236] = [0; 236];
    const END: u8 = 255;
    let mut packet = [&HEADER[..], &dhcproto::v4::MAGIC].concat();
    for option in message.options.iter().filter(|option| WANTED.contains(&option.tag)) {
        let byte_at = |at| u8::from_str_radix(option.data.get(at..at + 2)?, 16).ok();
        let data: Vec<_> = (0..option.data.len()).step_by(2).map(byte_at).collect::<Option<_>>()?;
        for part in data.chunks(u8::MAX.into()) {
            packet.extend([option.tag, part.len() as u8]);
            packet.extend(part);
        }
    }
    packet.push(END);
    Some(packet)
}
