//! Name look-ups, all through hickory: a static binary must not load the host's NSS modules.

use crate::{
    host::resolver::{resolv_conf, search_list},
    model::{DnsAnswer, DnsServer, Fact, FaultKind, normalise},
    root,
    root::{MIB, Root},
};
use hickory_resolver::{
    TokioResolver,
    config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig},
    net::runtime::TokioRuntimeProvider,
    proto::{
        op::{Message, MessageType, Query, ResponseCode},
        rr::{Name, RData, RecordType},
    },
};
use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::{Duration, Instant},
};
use tokio::{
    net::UdpSocket,
    time::{timeout, timeout_at},
};

const RESOLV_CONF: &str = "/etc/resolv.conf";
const QUERY_LIMIT: Duration = Duration::from_millis(900);
/// The wait for each of the two packets of `ask_briefly`.
const BRIEF_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct Dns {
    root: Root,
    server: Option<DnsServer>,
}

impl Dns {
    pub fn new(root: &Root, server: Option<DnsServer>) -> Self {
        Self { root: root.clone(), server }
    }

    /// The addresses of an endpoint or proxy. The files are read at each call, since DHCP may still
    /// be writing them.
    pub async fn resolve(&self, host: &str) -> Result<Vec<IpAddr>, String> {
        if let Ok(ip) = host.trim_matches(['[', ']']).parse() {
            return Ok(vec![ip]);
        }
        if let Some(ips) = self.in_hosts_file(host) {
            return Ok(ips);
        }
        log::debug!("resolving {host}");
        let found = resolver(self.config())?.lookup_ip(host).await;
        Ok(found.map_err(|error| format!("cannot resolve {host}: {error}"))?.iter().collect())
    }

    /// An entry of either family settles it. Hickory would go on to ask DNS for the other, and wait
    /// if DNS is down.
    fn in_hosts_file(&self, host: &str) -> Option<Vec<IpAddr>> {
        let is_host = |name: &str| {
            name.trim_end_matches('.').eq_ignore_ascii_case(host.trim_end_matches('.'))
        };
        let address_in = |line: &str| {
            let mut words = line.split('#').next()?.split_whitespace();
            words.next()?.parse().ok().filter(|_| words.any(is_host))
        };
        let text = root::decode(self.root.bytes("/etc/hosts", 16 * MIB).value()?);
        Some(text.lines().filter_map(address_in).collect::<Vec<_>>()).filter(|ips| !ips.is_empty())
    }

    /// What other machines would learn about `name` and `own`, so `/etc/hosts` is left out.
    pub async fn describe(
        &self,
        name: &str,
        own: Option<IpAddr>,
        deadline: Instant,
    ) -> Fact<DnsAnswer> {
        let config = self.config();
        let Some(server) = config.name_servers().first() else {
            return Fact::absent("no DNS server");
        };
        let origin = format!("DNS server {}", server.ip);
        log::debug!("asking {origin} about {name}");
        let limit = deadline.min(Instant::now() + QUERY_LIMIT).into();
        let lookups = async {
            let resolver = resolver(config)?;
            let reverse = async {
                let found = timeout_at(limit, resolver.reverse_lookup(Name::from(own?)))
                    .await
                    .ok()?
                    .ok()?;
                found.answers().iter().find_map(|record| match &record.data {
                    RData::PTR(name) => Some(normalise(&name.to_ascii())),
                    _ => None,
                })
            };
            let (forward, reverse) =
                tokio::join!(timeout_at(limit, resolver.lookup_ip(name)), reverse);
            match forward.map_err(|_| "no answer")? {
                Ok(found) => Ok(Some(DnsAnswer { addresses: found.iter().collect(), reverse })),
                Err(error) if error.is_no_records_found() => {
                    Ok(Some(DnsAnswer { addresses: Vec::new(), reverse }))
                }
                Err(error) => Err(error.to_string()),
            }
        };
        let answer =
            lookups.await.map_err(|cause: String| FaultKind::Unanswered.at(&origin, cause));
        Fact::new(origin, answer)
    }

    /// The addresses of exactly this name, from `--dns-server` or else `usual`. It gives up after
    /// 200 ms.
    pub async fn ask_briefly(
        &self,
        usual: SocketAddr,
        name: &str,
        kind: RecordType,
    ) -> Fact<Vec<IpAddr>> {
        let server = match self.server {
            Some(DnsServer::None) => return Fact::absent("no DNS server"),
            Some(DnsServer::At(address)) => address,
            None => usual,
        };
        let origin = format!("DNS server {}", server.ip());
        let answer = exchange(server, name, kind)
            .await
            .map_err(|error| FaultKind::Unanswered.at(&origin, error));
        log::debug!(
            "{origin}, asked for {name}: {:?}",
            answer.as_ref().map_err(|fault| &fault.cause)
        );
        Fact::new(origin, answer.map(Some))
    }

    fn config(&self) -> ResolverConfig {
        let file = resolv_conf(&self.root, RESOLV_CONF);
        let servers: Vec<SocketAddr> = match self.server {
            Some(DnsServer::None) => Vec::new(),
            Some(DnsServer::At(address)) => vec![address],
            None => file
                .value()
                .iter()
                .flat_map(|it| &it.nameservers)
                .map(|ip| SocketAddr::new(ip.into(), 53))
                .collect(),
        };
        let servers = servers.into_iter().map(|address| {
            let mut server = NameServerConfig::udp_and_tcp(address.ip());
            for connection in &mut server.connections {
                connection.port = address.port();
            }
            server
        });
        let search = file.value().map(search_list).unwrap_or_default();
        ResolverConfig::from_parts(
            None,
            search.iter().filter_map(|it| it.parse().ok()).collect(),
            servers.collect(),
        )
    }
}

/// One question over UDP. A whole resolver would take longer to build than the answer takes to
/// come.
async fn exchange(server: SocketAddr, name: &str, kind: RecordType) -> io::Result<Vec<IpAddr>> {
    let mut question = Message::query();
    question.metadata.recursion_desired = true;
    question.add_query(Query::query(
        Name::from_ascii(format!("{name}.")).map_err(io::Error::other)?,
        kind,
    ));
    let any = if server.is_ipv4() {
        IpAddr::from(Ipv4Addr::UNSPECIFIED)
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let socket = UdpSocket::bind(SocketAddr::new(any, 0)).await?;
    socket.connect(server).await?;
    let mut packet = [0; 1500];
    for _ in 0..2 {
        socket.send(&question.to_vec().map_err(io::Error::other)?).await?;
        let Ok(length) = timeout(BRIEF_WAIT, socket.recv(&mut packet)).await else { continue };
        let reply = Message::from_vec(&packet[..length?]).map_err(io::Error::other)?;
        let is_answer = reply.metadata.id == question.metadata.id
            && reply.metadata.message_type == MessageType::Response
            && reply.metadata.response_code == ResponseCode::NoError
            && reply.queries == question.queries;
        let records = reply
            .answers
            .iter()
            .filter(|record| is_answer && record.name == *question.queries[0].name());
        return Ok(records.filter_map(|record| record.data.ip_addr()).collect());
    }
    Err(io::Error::other("no answer"))
}

fn resolver(config: ResolverConfig) -> Result<TokioResolver, String> {
    let mut builder = TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
    let options = builder.options_mut();
    options.timeout = QUERY_LIMIT;
    options.use_hosts_file = ResolveHosts::Never;
    options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
    builder.build().map_err(|error| error.to_string())
}
