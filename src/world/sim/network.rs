//! Hosts, the sockets on them, and the packets between them.
//!
//! The packets of one socket arrive in the order sent, and none is lost: a partition holds them until it heals.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use rustix::io::Errno;

use super::{HOME, Sim};
use crate::world::socket::{Kind, Place};
use crate::world::{Draw, Host, Interest, NEVER, Readiness, Time, Token};

/// How many bytes a socket holds for its reader, counting those on their way.
pub const BUFFER: usize = 256 * 1024;

const EPHEMERAL_PORTS: std::ops::RangeInclusive<u16> = 32768..=60999;

/// Names a socket. No id is used twice.
pub type Id = u64;

pub struct Endpoint {
    pub host: Host,
    pub kind: Kind,
    pub local: Place,
    pub readiness: Arc<Readiness>,
    /// The other end of a stream, once connected.
    pub peer: Option<(Host, Id)>,
    pub bytes: VecDeque<u8>,
    pub datagrams: VecDeque<(Vec<u8>, SocketAddr)>,
    /// Connections that a listener has not accepted yet, with their callers.
    pub backlog: VecDeque<(Id, Place)>,
    /// Bytes sent that the peer has not read, or for datagrams, bytes held.
    pub load: usize,
    /// Whether bytes have come that no read had the chance to take.
    pub unseen: bool,
    pub peer_ended: bool,
    pub ended: bool,
    pub error: Option<Errno>,
    pub encrypted: bool,
    last_arrival: Time,
}

pub enum Packet {
    Call { caller: Id, from: Place, to: Place },
    Answer { to: Id, from: Id },
    Data { to: Id, from: Id, bytes: Vec<u8> },
    End { to: Id },
    Reset { to: Id, error: Errno },
    Datagram { from: SocketAddr, to: SocketAddr, bytes: Vec<u8> },
}

/// A packet's arrival time, then its rank in the order of sending.
type Slot = (Time, u64);

struct Flight {
    from: Host,
    to: Host,
    packet: Packet,
}

#[derive(Default)]
pub struct Network {
    pub names: BTreeMap<String, Vec<IpAddr>>,
    pub latency: (Time, Time),
    pub endpoints: BTreeMap<Id, Endpoint>,
    /// The addresses of the hosts after the first.
    ips: Vec<IpAddr>,
    hosts: BTreeMap<IpAddr, Host>,
    /// Listeners and datagram sockets, by host, by whether they take datagrams, and by address.
    bound: BTreeMap<(Host, bool, Place), Id>,
    partitions: BTreeSet<(Host, Host)>,
    flying: BTreeMap<Slot, Flight>,
    held: Vec<(Slot, Flight)>,
    /// The waits that have ended, until the scheduler polls.
    pub woken: Vec<Token>,
    counter: u64,
    ports_given: usize,
}

impl Network {
    pub fn host(&mut self, ip: IpAddr) -> Host {
        self.route(Host::default(), ip).unwrap_or_else(|| {
            self.ips.push(ip);
            self.hosts.insert(ip, Host(self.ips.len()));
            Host(self.ips.len())
        })
    }

    pub fn ip_of(&self, host: Host) -> IpAddr {
        host.0.checked_sub(1).map_or(HOME, |index| self.ips[index])
    }

    /// The host that `from` reaches under `ip`.
    pub fn route(&self, from: Host, ip: IpAddr) -> Option<Host> {
        match ip {
            HOME => Some(Host::default()),
            _ if ip.is_loopback() || ip.is_unspecified() => Some(from),
            _ => self.hosts.get(&ip).copied(),
        }
    }

    /// The address that `host` speaks from when it speaks to `to`.
    pub fn source_ip(&self, host: Host, to: IpAddr) -> IpAddr {
        if to.is_loopback() || to.is_unspecified() { loopback_like(to) } else { self.ip_of(host) }
    }

    pub fn add(&mut self, host: Host, kind: Kind, local: Place) -> Id {
        self.counter += 1;
        if kind != Kind::Stream {
            self.bound.insert((host, kind == Kind::Datagram, local.clone()), self.counter);
        }
        let endpoint = Endpoint {
            host,
            kind,
            local,
            readiness: Arc::default(),
            peer: None,
            bytes: VecDeque::new(),
            datagrams: VecDeque::new(),
            backlog: VecDeque::new(),
            load: 0,
            unseen: false,
            peer_ended: false,
            ended: false,
            error: None,
            encrypted: false,
            last_arrival: 0,
        };
        self.endpoints.insert(self.counter, endpoint);
        self.counter
    }

    /// The listener or datagram socket that takes what is sent to `place`.
    pub fn bound_at(&self, host: Host, kind: Kind, place: &Place) -> Option<Id> {
        let at = |place: Place| self.bound.get(&(host, kind == Kind::Datagram, place)).copied();
        let Place::Ip(address) = place else { return at(place.clone()) };
        let ip = if address.ip().is_unspecified() { loopback_like(address.ip()) } else { address.ip() };
        let any_v4 = ip.is_ipv4().then_some(Ipv4Addr::UNSPECIFIED.into());
        let choices = [Some(ip), any_v4, Some(Ipv6Addr::UNSPECIFIED.into())];
        choices.into_iter().flatten().find_map(|ip| at(Place::Ip(SocketAddr::new(ip, address.port()))))
    }

    pub fn is_taken(&self, host: Host, kind: Kind, place: &Place) -> bool {
        let own = |port| Place::Ip(SocketAddr::new(self.ip_of(host), port));
        let overlaps = matches!(place, Place::Ip(address) if address.ip().is_unspecified()
            && self.bound_at(host, kind, &own(address.port())).is_some());
        overlaps || self.bound_at(host, kind, place).is_some()
    }

    pub fn free_port(&mut self, host: Host, kind: Kind, ip: IpAddr) -> Result<SocketAddr, Errno> {
        for _ in EPHEMERAL_PORTS {
            let port = EPHEMERAL_PORTS.start() + (self.ports_given % EPHEMERAL_PORTS.len()) as u16;
            self.ports_given += 1;
            if !self.is_taken(host, kind, &Place::Ip(SocketAddr::new(ip, port))) {
                return Ok(SocketAddr::new(ip, port));
            }
        }
        Err(Errno::ADDRINUSE)
    }

    /// Tells whoever waits on a socket to look again.
    pub fn raise(&mut self, id: Id, happened: Interest) {
        if let Some(endpoint) = self.endpoints.get(&id) {
            endpoint.readiness.raise(happened, true, &mut self.woken);
        }
    }

    /// Sends a packet from one host to another, behind all that the stream `behind` has sent.
    pub fn send(&mut self, sim: &Sim, (from, to): (Host, Host), behind: Option<Id>, packet: Packet) {
        let (least, most) = self.latency;
        let delay = least.saturating_add(sim.draw(Draw::Latency, (most - least) / 1000 + 1) * 1000);
        let mut arrival = sim.time().saturating_add(delay).min(NEVER - 1);
        if let Some(sender) = behind.and_then(|id| self.endpoints.get_mut(&id)) {
            arrival = arrival.max(sender.last_arrival);
            sender.last_arrival = arrival;
        }
        self.counter += 1;
        self.flying.insert((arrival, self.counter), Flight { from, to, packet });
    }

    /// Sends a packet to the other end of a stream, if it has one.
    pub fn send_to_peer(&mut self, sim: &Sim, id: Id, packet: impl FnOnce(Id) -> Packet) {
        if let Some(&Endpoint { host, peer: Some((peer_host, peer)), .. }) = self.endpoints.get(&id) {
            self.send(sim, (host, peer_host), Some(id), packet(peer));
        }
    }

    /// Breaks a stream at both its ends.
    pub fn reset(&mut self, sim: &Sim, id: Id) {
        self.send_to_peer(sim, id, |to| Packet::Reset { to, error: Errno::CONNRESET });
        if let Some(endpoint) = self.endpoints.get_mut(&id) {
            (endpoint.error, endpoint.peer) = (Some(Errno::CONNRESET), None);
            endpoint.bytes.clear();
        }
        self.raise(id, Interest::BOTH);
    }

    pub fn close(&mut self, sim: &Sim, id: Id) {
        match self.endpoints.get(&id) {
            // As TCP does, which tells the peer that some of its data was never read.
            Some(Endpoint { unseen: true, .. }) => self.reset(sim, id),
            Some(Endpoint { ended: false, .. }) => self.send_to_peer(sim, id, |to| Packet::End { to }),
            _ => {}
        }
        let Some(endpoint) = self.endpoints.remove(&id) else { return };
        if endpoint.kind != Kind::Stream {
            self.bound.remove(&(endpoint.host, endpoint.kind == Kind::Datagram, endpoint.local));
        }
        if let Some((_, peer)) = endpoint.peer {
            self.make_room(peer, endpoint.bytes.len());
        }
        for (waiting, _) in endpoint.backlog {
            self.reset(sim, waiting);
            self.close(sim, waiting);
        }
    }

    /// Notes that `count` bytes that `writer` sent have left the reader's buffer.
    pub fn make_room(&mut self, writer: Id, count: usize) {
        let Some(endpoint) = self.endpoints.get_mut(&writer) else { return };
        let was_full = endpoint.load >= BUFFER;
        endpoint.load -= count;
        if was_full && count > 0 {
            self.raise(writer, Interest::WRITE);
        }
    }

    pub fn crash(&mut self, sim: &Sim, host: Host) {
        let lost: Vec<Id> =
            self.endpoints.iter().filter(|(_, endpoint)| endpoint.host == host).map(|(&id, _)| id).collect();
        for id in lost {
            self.reset(sim, id);
            self.close(sim, id);
        }
    }

    pub fn set_partition(&mut self, a: Host, b: Host, cut: bool) {
        if cut {
            self.partitions.insert((a.min(b), a.max(b)));
        } else if self.partitions.remove(&(a.min(b), a.max(b))) {
            // They keep their slots, and so go before later packets. Those still cut off are held again.
            self.flying.extend(self.held.drain(..));
        }
    }

    pub fn next_event(&self) -> Time {
        if self.woken.is_empty() {
            self.flying.first_key_value().map_or(NEVER, |(slot, _)| slot.0)
        } else {
            0
        }
    }

    /// Delivers every packet whose time has come.
    pub fn land(&mut self, sim: &Sim) {
        while let Some(entry) = self.flying.first_entry().filter(|entry| entry.key().0 <= sim.time()) {
            let (slot, flight) = entry.remove_entry();
            if self.partitions.contains(&(flight.from.min(flight.to), flight.from.max(flight.to))) {
                self.held.push((slot, flight));
            } else {
                self.deliver(sim, flight);
            }
        }
    }

    fn deliver(&mut self, sim: &Sim, Flight { from: sender, to: host, packet }: Flight) {
        let back = (host, sender);
        match packet {
            Packet::Call { caller, from, to } => match self.bound_at(host, Kind::Listener, &to) {
                // The caller has given up, and would never finish the handshake.
                _ if !self.endpoints.contains_key(&caller) => {}
                None => self.send(sim, back, None, Packet::Reset { to: caller, error: Errno::CONNREFUSED }),
                Some(listener) => {
                    let accepted = self.add(host, Kind::Stream, to);
                    self.update(accepted, |endpoint| endpoint.peer = Some((sender, caller)));
                    self.send(sim, back, Some(accepted), Packet::Answer { to: caller, from: accepted });
                    self.update(listener, |listener| listener.backlog.push_back((accepted, from)));
                }
            },
            Packet::Answer { to, from } => {
                if !self.update(to, |caller| caller.peer = Some((sender, from))) {
                    self.send(sim, back, None, Packet::Reset { to: from, error: Errno::CONNRESET });
                }
            }
            Packet::Data { to, from, bytes } => {
                let store = |endpoint: &mut Endpoint| {
                    endpoint.bytes.extend(bytes);
                    endpoint.unseen = true;
                };
                if !self.update(to, store) {
                    // This must not overtake the data and the end that the closed socket sent.
                    self.counter += 1;
                    let after = sim.time().saturating_add(self.latency.1).min(NEVER - 1);
                    let packet = Packet::Reset { to: from, error: Errno::CONNRESET };
                    self.flying.insert((after, self.counter), Flight { from: host, to: sender, packet });
                }
            }
            Packet::End { to } => _ = self.update(to, |endpoint| endpoint.peer_ended = true),
            Packet::Reset { to, error } => {
                _ = self.update(to, |endpoint| (endpoint.error, endpoint.peer) = (Some(error), None))
            }
            Packet::Datagram { from, to, bytes } => {
                let Some(receiver) = self.bound_at(host, Kind::Datagram, &Place::Ip(to)) else { return };
                self.update(receiver, |receiver| {
                    if receiver.load < BUFFER {
                        receiver.load += bytes.len() + 1;
                        receiver.datagrams.push_back((bytes, from));
                    }
                });
            }
        }
    }

    /// Changes a socket and wakes those who wait on it, unless it is closed or broken.
    fn update(&mut self, id: Id, change: impl FnOnce(&mut Endpoint)) -> bool {
        let found =
            self.endpoints.get_mut(&id).filter(|endpoint| endpoint.error.is_none()).map(change).is_some();
        self.raise(id, Interest::BOTH);
        found
    }
}

fn loopback_like(ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() }
}
