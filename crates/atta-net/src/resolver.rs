//! Reads the machine's settings for names, which the command's own resolver also reads.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

use atta_sandbox::DNS_PORT;
use atta_text::host::{Host, address_of, parse_host};

#[derive(Default)]
pub(crate) struct Resolver {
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

    /// Returns the loopback addresses that stand for a host, if it is a name or an address of this machine. A step's
    /// servers answer only on loopback.
    pub fn on_loopback(&self, host: &Host) -> Vec<IpAddr> {
        let fixed = self.fixed.iter().filter(|(_, name)| name == host).map(|(address, _)| *address);
        let own = (self.own_name.as_ref() == Some(host)).then_some(Ipv4Addr::LOCALHOST.into());
        let local = |address: IpAddr| match address.is_loopback() {
            true => Some(address),
            // Only an address of this machine can be bound.
            false => UdpSocket::bind((address, 0)).ok().map(|_| Ipv4Addr::LOCALHOST.into()),
        };
        fixed.chain(own).chain(address_of(host)).filter_map(local).collect()
    }
}

/// Returns the first word of each line, and its other words up to a comment.
fn rows(text: &str) -> impl Iterator<Item = (&str, std::str::SplitWhitespace<'_>)> {
    text.lines().filter_map(|line| {
        let mut words = line.split(['#', ';']).next()?.split_whitespace();
        Some((words.next()?, words))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machines_names_and_addresses_stand_for_loopback() {
        let file = "127.0.1.1\tlaptop Shop.test # other.test\r\n# ::1 shop.test\n198.51.100.1 other.test\n";
        let resolver = Resolver::parse("", file, "pod-1\n");
        let found = |host: &str| format!("{:?}", resolver.on_loopback(&parse_host(host).unwrap()));
        assert_eq!(["shop.test", "pod-1", "0.0.0.0"].map(found), ["[127.0.1.1]", "[127.0.0.1]", "[127.0.0.1]"]);
        assert_eq!(["other.test", "198.51.100.1"].map(found), ["[]", "[]"]);
    }
}
