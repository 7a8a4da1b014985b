//! Reads the machine's settings for names, which the command's own resolver also reads.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use atta_sandbox::DNS_PORT;
use atta_text::host::{Host, parse_host};

#[derive(Default)]
pub(super) struct Resolver {
    pub servers: Vec<SocketAddr>,
    /// A resolver also tries each name with these endings.
    pub search: Vec<String>,
    /// A command finds these without asking anybody.
    pub fixed: Vec<(IpAddr, Host)>,
    pub own_name: Option<Host>,
}

impl Resolver {
    pub fn of_machine() -> Self {
        let read = |file| std::fs::read_to_string(file).unwrap_or_default();
        Self::parse(&read("/etc/resolv.conf"), &read("/etc/hosts"), &read("/proc/sys/kernel/hostname"))
    }

    pub fn parse(settings: &str, hosts: &str, own_name: &str) -> Self {
        let own_name = own_name.trim();
        let values = |key: &'static str| rows(settings).filter(move |row| row.0 == key).flat_map(|row| row.1);
        let address = |text: &str| text.split('%').next()?.parse::<IpAddr>().ok().map(|ip| ip.to_canonical());
        let mut servers: Vec<SocketAddr> =
            values("nameserver").filter_map(address).map(|ip| (ip, DNS_PORT).into()).collect();
        servers.extend(servers.is_empty().then(|| SocketAddr::from((Ipv4Addr::LOCALHOST, DNS_PORT))));
        let endings =
            values("search").chain(values("domain")).chain(own_name.split_once('.').map(|(_, domain)| domain));
        let fixed = rows(hosts).flat_map(|(ip, names)| names.filter_map(move |name| address(ip).zip(parse_host(name))));
        Self {
            servers,
            search: endings.filter_map(parse_host).map(|ending| format!(".{ending}")).collect(),
            fixed: fixed.collect(),
            own_name: parse_host(own_name),
        }
    }
}

/// Returns the first word of each line, and its other words up to a comment.
fn rows(text: &str) -> impl Iterator<Item = (&str, std::str::SplitWhitespace<'_>)> {
    text.lines().filter_map(|line| {
        let mut words = line.split(['#', ';']).next()?.split_whitespace();
        Some((words.next()?, words))
    })
}
