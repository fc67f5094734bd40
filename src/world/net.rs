//! Opening sockets and looking up names, in either world.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};

use super::real::Lane;
use super::socket::{End, Kind, Place};
use super::{Host, Job, Outside, World, explain};

impl World {
    /// Opens a listener or a datagram socket at `place`, or starts to connect to it.
    pub fn open_socket(&self, host: Host, kind: Kind, place: &Place) -> io::Result<End> {
        let transport = match &self.outside {
            Outside::Real(real) => real.open_socket(kind, place),
            Outside::Sim(sim) => sim.open_socket(host, kind, place),
        };
        let verb = match kind {
            Kind::Stream => "connect to",
            Kind::Listener => "listen on",
            Kind::Datagram => "bind",
        };
        transport.map(End::new).map_err(|error| explain(error, verb, place))
    }

    /// The addresses of `host:port`, in the order to try them. There is at least one.
    pub fn resolve(&self, target: &str) -> Job<Vec<SocketAddr>> {
        if let Ok(address) = target.parse() {
            return Job::Done(Ok(vec![address]));
        }
        let parts =
            target.rsplit_once(':').and_then(|(name, port)| Some((name.to_owned(), port.parse().ok()?)));
        let Some((name, port)) = parts.filter(|(name, _)| !name.is_empty() && !name.contains(':')) else {
            let expected = "expected host:port, such as example.com:80, 0.0.0.0:8080 or [::1]:8080";
            return Job::Done(Err(explain(
                io::Error::new(ErrorKind::InvalidInput, expected),
                "use the address",
                target,
            )));
        };
        let target = target.to_owned();
        let finish = move |found: io::Result<Vec<SocketAddr>>| match found {
            Ok(found) if !found.is_empty() => Ok(alternate_families(found)),
            Ok(_) => Err(explain(io::Error::new(ErrorKind::NotFound, "no such host"), "resolve", target)),
            Err(error) if error.raw_os_error().is_some() => Err(explain(error, "resolve", target)),
            Err(error) => Err(explain(io::Error::new(ErrorKind::NotFound, error), "resolve", target)),
        };
        match &self.outside {
            Outside::Sim(sim) => Job::Done(finish(Ok(sim.resolve(&name, port)))),
            Outside::Real(real) => {
                Job::Pending(real.submit(Lane::Lookups, move || {
                    finish((name, port).to_socket_addrs().map(Vec::from_iter))
                }))
            }
        }
    }
}

/// Keeps the resolver's order within each family, as RFC 8305 §4 asks.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let first_is_v6 = addresses[0].is_ipv6();
    let (first, second): (Vec<_>, Vec<_>) =
        addresses.into_iter().partition(|address| address.is_ipv6() == first_is_v6);
    (0..first.len().max(second.len()))
        .flat_map(|rank| [first.get(rank), second.get(rank)])
        .flatten()
        .copied()
        .collect()
}
