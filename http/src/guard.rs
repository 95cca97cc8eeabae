//! Keeps URLs that others chose away from this machine and the networks around it.

use std::error::Error;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use url::{Host, Url};

use crate::address::{AddressKind, non_public};
use crate::failure::chain;

/// Those of HTTP, HTTPS, ssh and git.
const USUAL_PORTS: [u16; 4] = [80, 443, 22, 9418];

/// Allows public addresses, and the hosts that it is told to except.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guard(Vec<(Host, Option<u16>)>);

/// A host that is not public and not excepted. It was not contacted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{host} is a {kind} address")]
pub struct Refusal {
    pub host: String,
    pub kind: AddressKind,
}

impl Refusal {
    /// The refusal that made a request of a [`GuardedClient`](crate::GuardedClient) fail, if one did.
    pub fn within(error: &(dyn Error + 'static)) -> Option<Self> {
        chain(error).find_map(|error| error.downcast_ref::<Self>()).cloned()
    }

    /// One such address refuses the name, as any of them may be the one that is tried.
    pub(crate) fn among(host: &str, addresses: &[SocketAddr]) -> Result<(), Self> {
        let kind = addresses.iter().find_map(|address| non_public(address.ip()));
        kind.map_or(Ok(()), |kind| Err(Self { host: host.to_owned(), kind }))
    }
}

impl Guard {
    /// Each is `HOST:PORT`, or `HOST` for the usual ports of HTTP, HTTPS, ssh and git. Anything else excepts nothing.
    pub fn except(hosts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let parse = |text: &str| match text.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
            Some((host, port)) => Some((Host::parse(host).ok()?, Some(port.parse().ok()?))),
            None => Some((Host::parse(text).ok()?, None)),
        };
        Self(hosts.into_iter().filter_map(|host| parse(host.as_ref())).collect())
    }

    /// Judges what the URL itself shows: an IP address or `localhost`. It asks no name server.
    pub fn check(&self, url: &Url) -> Result<(), Refusal> {
        let kind = match host_of(url) {
            _ if self.excepts(url) => None,
            Some(Host::Ipv4(address)) => non_public(IpAddr::V4(address)),
            Some(Host::Ipv6(address)) => non_public(IpAddr::V6(address)),
            Some(Host::Domain(name)) => {
                (name.trim_end_matches('.').rsplit('.').next() == Some("localhost")).then_some(AddressKind::Loopback)
            }
            // No host, as in a `file:` URL, or one that only another program might make sense of.
            None => Some(AddressKind::Reserved),
        };
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        kind.map_or(Ok(()), |kind| Err(Refusal { host: format!("{}{port}", url.host_str().unwrap_or_default()), kind }))
    }

    /// Also looks the name up, which blocks. This is for connections that a proxy or another program makes, which may
    /// get another answer. A name that does not resolve passes, as only a proxy may know it.
    pub fn look_up(&self, url: &Url) -> Result<(), Refusal> {
        self.check(url)?;
        match host_of(url) {
            Some(Host::Domain(name)) if !self.excepts(url) => {
                let addresses: Vec<_> = (name.as_str(), 0).to_socket_addrs().into_iter().flatten().collect();
                Refusal::among(&name, &addresses)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn excepts(&self, url: &Url) -> bool {
        let (host, port) = (host_of(url), url.port_or_known_default());
        self.0.iter().any(|(named, named_port)| {
            let is_usual = || port.is_none_or(|port| USUAL_PORTS.contains(&port));
            host.as_ref() == Some(named) && if named_port.is_some() { *named_port == port } else { is_usual() }
        })
    }
}

/// Read again, because a URL with a scheme such as `ssh` keeps `0x7f.1` or capitals as they were written.
fn host_of(url: &Url) -> Option<Host> {
    Host::parse(url.host_str()?).ok()
}

#[cfg(test)]
mod tests {
    use super::AddressKind::*;
    use super::*;

    fn verdict(guard: &Guard, url: &str) -> Option<AddressKind> {
        guard.check(&url.parse().unwrap()).err().map(|refusal| refusal.kind)
    }

    #[test]
    fn every_spelling_of_an_address_is_judged() {
        for (url, expected) in [
            ("http://2130706433/", Some(Loopback)),
            ("ssh://git@0x7f.1/a", Some(Loopback)),
            ("git://0177.0.0.1/a", Some(Loopback)),
            ("http://[::ffff:a00:1]/", Some(Private)),
            ("http://a.example@10.1/", Some(Private)),
            ("oci://LocalHost./a", Some(Loopback)),
            ("https://a.localhost/", Some(Loopback)),
            ("file:///etc", Some(Reserved)),
            ("https://localhost.example/", None),
            ("https://11.0.0.1/", None),
        ] {
            assert_eq!(verdict(&Guard::default(), url), expected, "{url}");
        }
    }

    #[test]
    fn an_exception_is_for_one_host_and_its_port() {
        let guard = Guard::except(["127.0.0.1:5000", "10.0.0.1", "[fd00::1]", "[::1]:443", "LOCALHOST:81", "*", ""]);
        for url in ["http://127.0.0.1:5000", "https://10.0.0.1", "ssh://10.0.0.1", "http://[fd00::1]", "https://[::1]/"]
        {
            assert_eq!(verdict(&guard, url), None, "{url}");
        }
        assert_eq!(verdict(&guard, "http://localhost:81"), None);
        for url in ["http://127.0.0.1:5001", "http://127.0.0.1", "http://10.0.0.1:8080", "http://localhost:5000"] {
            assert!(verdict(&guard, url).is_some(), "{url}");
        }
    }

    #[test]
    fn one_private_address_refuses_a_name() {
        let addresses = ["11.0.0.1:0", "10.0.0.1:0"].map(|address| address.parse().unwrap());
        assert_eq!(Refusal::among("a.example", &addresses[..1]), Ok(()));
        assert_eq!(Refusal::among("a.example", &addresses).unwrap_err().to_string(), "a.example is a private address");
    }
}
