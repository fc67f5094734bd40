//! Simulated sockets, which fail as the system's do and cut some reads and writes short.

use std::io::{self, Read};
use std::net::SocketAddr;
use std::sync::Arc;

use rustix::io::Errno;

use super::network::{BUFFER, Endpoint, Id, Network, Packet};
use super::{Sim, trace};
use crate::world::socket::{Kind, Place, Transport, Urge};
use crate::world::{Attempt, Draw, Host, Interest, Readiness, Stall};

/// One read or write in this many is cut short.
const SHORT_ODDS: u64 = 4;

/// The most that UDP over IPv4 carries.
const LARGEST_DATAGRAM: usize = 65_507;

struct Socket {
    sim: Arc<Sim>,
    id: Id,
    kind: Kind,
    local: SocketAddr,
    place: Place,
    readiness: Arc<Readiness>,
    /// For a Unix listener, where its file is and what that holds.
    file: Option<(Host, String)>,
}

fn failed<T>(error: Errno) -> Attempt<T> {
    Err(io::Error::from(error).into())
}

impl Sim {
    pub(in crate::world) fn open_socket(
        self: &Arc<Self>,
        host: Host,
        kind: Kind,
        place: &Place,
    ) -> io::Result<Box<dyn Transport>> {
        self.fault()?;
        let known_as = match place {
            Place::Ip(_) => place.clone(),
            Place::Unix(path) => {
                // It refuses what the real world would.
                socket2::SockAddr::unix(path)?;
                let disk = self.disk(host);
                Place::Unix(if kind == Kind::Stream { disk.listener_at(path) } else { disk.bind(path) }?)
            }
        };
        self.with_network(|network| -> io::Result<Box<dyn Transport>> {
            if kind == Kind::Stream {
                trace(format_args!("connect to {place}"));
                let id = self.call(network, host, place, known_as)?;
                return Ok(self.socket(network, id, place.clone()));
            }
            let local = match place {
                Place::Ip(address) if network.route(host, address.ip()) != Some(host) => {
                    Err(Errno::ADDRNOTAVAIL)
                }
                Place::Ip(address) if address.port() == 0 => {
                    network.free_port(host, kind, address.ip()).map(Place::Ip)
                }
                _ if network.is_taken(host, kind, &known_as) => Err(Errno::ADDRINUSE),
                _ => Ok(known_as),
            }?;
            let id = network.add(host, kind, local.clone());
            let Place::Unix(name) = local else { return Ok(self.socket(network, id, local)) };
            let mut listener = self.socket(network, id, place.clone());
            listener.file = Some((host, name));
            Ok(listener)
        })
    }

    fn call(&self, network: &mut Network, host: Host, to: &Place, known_as: Place) -> Result<Id, Errno> {
        let (target, from) = match to {
            Place::Unix(_) => (host, to.clone()),
            Place::Ip(address) => {
                let target = network.route(host, address.ip()).ok_or(Errno::HOSTUNREACH)?;
                (
                    target,
                    Place::Ip(network.free_port(
                        host,
                        Kind::Stream,
                        network.source_ip(host, address.ip()),
                    )?),
                )
            }
        };
        let caller = network.add(host, Kind::Stream, from.clone());
        network.send(self, (host, target), Some(caller), Packet::Call { caller, from, to: known_as });
        Ok(caller)
    }

    fn socket(self: &Arc<Self>, network: &Network, id: Id, place: Place) -> Box<Socket> {
        let Endpoint { kind, local, readiness, .. } = &network.endpoints[&id];
        Box::new(Socket {
            sim: self.clone(),
            id,
            kind: *kind,
            local: local.address(),
            place,
            readiness: readiness.clone(),
            file: None,
        })
    }
}

impl Socket {
    /// Runs `work`, unless the host has crashed under the socket.
    fn with<T>(&self, work: impl FnOnce(&mut Network) -> Attempt<T>) -> Attempt<T> {
        self.sim.with_network(|network| {
            if network.endpoints.contains_key(&self.id) { work(network) } else { failed(Errno::CONNRESET) }
        })
    }

    fn endpoint<'a>(&self, network: &'a mut Network) -> &'a mut Endpoint {
        network.endpoints.get_mut(&self.id).expect("`with` found the socket")
    }

    /// An injected fault breaks the stream, as any real error does.
    fn maybe_break(&self, network: &mut Network) {
        if self.sim.fault().is_err() {
            network.reset(&self.sim, self.id);
        }
    }

    /// How many of `most` bytes, at least 1, a call moves.
    fn portion(&self, endpoint: &Endpoint, most: usize) -> usize {
        let short =
            !endpoint.encrypted && most > 1 && self.sim.draw(Draw::Short, SHORT_ODDS) == SHORT_ODDS - 1;
        if short { most - 1 - self.sim.draw(Draw::Short, most as u64 - 1) as usize } else { most }
    }
}

impl Transport for Socket {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn readiness(&self) -> Arc<Readiness> {
        self.readiness.clone()
    }

    fn local(&self) -> SocketAddr {
        self.local
    }

    fn place(&self) -> &Place {
        &self.place
    }

    fn is_ready(&self, interest: Interest) -> bool {
        let ready = self.with(|network| match (self.endpoint(network), self.kind) {
            (endpoint, Kind::Datagram) => Ok(interest.write || !endpoint.datagrams.is_empty()),
            (endpoint, _) => Ok(endpoint.load < BUFFER || endpoint.ended || endpoint.error.is_some()),
        });
        ready.unwrap_or(true)
    }

    fn connected(&self) -> Attempt<()> {
        self.with(|network| match self.endpoint(network) {
            Endpoint { error: Some(Errno::CONNREFUSED), .. } => failed(Errno::CONNREFUSED),
            Endpoint { peer: None, error: None, .. } => Err(Stall::Wait(Interest::WRITE)),
            _ => Ok(()),
        })
    }

    fn receive(&self, buffer: &mut [u8], _: Urge) -> Attempt<usize> {
        self.with(|network| {
            self.maybe_break(network);
            let endpoint = self.endpoint(network);
            match endpoint.error {
                _ if !endpoint.bytes.is_empty() => {}
                _ if endpoint.peer_ended => return Ok(0),
                Some(error) => return failed(error),
                None => return Err(Stall::Wait(Interest::READ)),
            }
            endpoint.unseen = endpoint.bytes.len() > buffer.len();
            let count = self.portion(endpoint, endpoint.bytes.len().min(buffer.len()));
            endpoint.bytes.read_exact(&mut buffer[..count])?;
            if let Some((_, peer)) = endpoint.peer {
                network.make_room(peer, count);
            }
            trace(format_args!("read {count} bytes from {}", self.place));
            Ok(count)
        })
    }

    fn send(&self, bytes: &[u8]) -> Attempt<usize> {
        self.with(|network| {
            self.maybe_break(network);
            let endpoint = self.endpoint(network);
            match endpoint.error {
                Some(error) if !endpoint.peer_ended => return failed(error),
                Some(_) => return failed(Errno::PIPE),
                None if endpoint.ended => return failed(Errno::PIPE),
                None if endpoint.load >= BUFFER => return Err(Stall::Wait(Interest::WRITE)),
                None => {}
            }
            let count = self.portion(endpoint, bytes.len().min(BUFFER - endpoint.load));
            endpoint.load += count;
            trace(format_args!("write {count} bytes to {}", self.place));
            network.send_to_peer(&self.sim, self.id, |to| Packet::Data {
                to,
                from: self.id,
                bytes: bytes[..count].to_vec(),
            });
            Ok(count)
        })
    }

    fn shutdown_write(&self) -> io::Result<()> {
        self.sim.with_network(|network| {
            if network
                .endpoints
                .get_mut(&self.id)
                .is_some_and(|endpoint| !std::mem::replace(&mut endpoint.ended, true))
            {
                network.send_to_peer(&self.sim, self.id, |to| Packet::End { to });
                network.raise(self.id, Interest::WRITE);
            }
        });
        Ok(())
    }

    fn accept(&self, _: Urge) -> Attempt<Box<dyn Transport>> {
        self.with(|network| {
            let (id, caller) =
                self.endpoint(network).backlog.pop_front().ok_or(Stall::Wait(Interest::READ))?;
            trace(format_args!("accept {caller}"));
            Ok(self.sim.socket(network, id, caller) as Box<dyn Transport>)
        })
    }

    fn receive_from(&self, buffer: &mut [u8]) -> Attempt<(usize, SocketAddr)> {
        self.sim.fault()?;
        self.with(|network| {
            let endpoint = self.endpoint(network);
            let (bytes, from) = endpoint.datagrams.pop_front().ok_or(Stall::Wait(Interest::READ))?;
            endpoint.load -= bytes.len() + 1;
            buffer[..bytes.len()].copy_from_slice(&bytes);
            Ok((bytes.len(), from))
        })
    }

    fn send_to(&self, bytes: &[u8], to: SocketAddr) -> Attempt<()> {
        self.sim.fault()?;
        self.with(|network| {
            if bytes.len() > LARGEST_DATAGRAM {
                return failed(Errno::MSGSIZE);
            }
            let (host, mut from) = (self.endpoint(network).host, self.local);
            let Some(target) = network.route(host, to.ip()) else { return Ok(()) };
            if from.ip().is_unspecified() || target != host {
                from.set_ip(network.source_ip(host, to.ip()));
            }
            trace(format_args!("send {} bytes to {to}", bytes.len()));
            network.send(
                &self.sim,
                (host, target),
                None,
                Packet::Datagram { from, to, bytes: bytes.to_vec() },
            );
            Ok(())
        })
    }

    fn note_encrypted(&self) {
        self.sim.with_network(|network| {
            network.endpoints.get_mut(&self.id).map(|endpoint| endpoint.encrypted = true)
        });
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.sim.with_network(|network| network.close(&self.sim, self.id));
        if let (Some((host, name)), Place::Unix(path)) = (&self.file, &self.place) {
            self.sim.disk(*host).unbind(path, name);
        }
    }
}
