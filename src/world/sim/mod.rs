//! A simulated clock, network and disk. It makes no system call, and draws every choice from [`Decisions`].
//!
//! Locks are taken in the order network or disks, then decisions or a [`Readiness`](super::Readiness).

mod disk;
mod network;
mod socket;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{Decisions, Draw, Host, NEVER, Time, Token, lock};

/// The calendar time at which every simulation begins: the start of 2030.
const EPOCH_MS: u64 = 1_893_456_000_000;

/// How other hosts see the machine that a test itself runs on. The range is set aside for tests by RFC 2544.
const HOME: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 18, 0, 1));

pub struct Sim {
    clock: AtomicU64,
    next_event: AtomicU64,
    faults_per_mille: AtomicU64,
    decisions: Arc<Mutex<Decisions>>,
    network: Mutex<network::Network>,
    disks: Mutex<Vec<disk::Tree>>,
}

impl Sim {
    pub(super) fn new(decisions: Arc<Mutex<Decisions>>) -> Sim {
        let (clock, next_event, faults_per_mille) = (0.into(), NEVER.into(), 0.into());
        Sim {
            clock,
            next_event,
            faults_per_mille,
            decisions,
            network: Mutex::default(),
            disks: Mutex::default(),
        }
    }

    pub(super) fn time(&self) -> Time {
        self.clock.load(Relaxed)
    }

    pub(super) fn tick(&self) -> Time {
        let now = self.time().saturating_add(1000).min(NEVER - 1);
        self.clock.store(now, Relaxed);
        now
    }

    pub(super) fn unix_ms(&self) -> u64 {
        EPOCH_MS + self.time() / 1_000_000
    }

    pub(super) fn next_event(&self) -> Time {
        self.next_event.load(Relaxed)
    }

    pub(super) fn poll(&self, deadline: Time, woken: &mut Vec<Token>) {
        let before = woken.len();
        loop {
            let next = self.next_event();
            let horizon = if woken.len() == before { deadline.max(self.time()) } else { self.time() };
            if next == NEVER || next > horizon {
                break;
            }
            self.clock.fetch_max(next, Relaxed);
            self.with_network(|network| woken.append(&mut network.woken));
        }
        if woken.len() == before && deadline != NEVER {
            self.clock.fetch_max(deadline, Relaxed);
        }
    }

    /// The machine with this address, made on first use.
    pub fn host(&self, ip: IpAddr) -> Host {
        lock(&self.network).host(ip)
    }

    pub fn set_names(&self, name: &str, ips: Vec<IpAddr>) {
        lock(&self.network).names.insert(canonical_name(name), ips);
    }

    pub(super) fn resolve(&self, name: &str, port: u16) -> Vec<SocketAddr> {
        let name = canonical_name(name);
        let built_in = if name == "localhost" { vec![Ipv4Addr::LOCALHOST.into()] } else { Vec::new() };
        let ips = lock(&self.network).names.get(&name).cloned().unwrap_or(built_in);
        ips.into_iter().map(|ip| SocketAddr::new(ip, port)).collect()
    }

    pub fn set_latency(&self, least: Time, most: Time) {
        lock(&self.network).latency = (least, most);
    }

    pub fn set_partition(&self, a: Host, b: Host, cut: bool) {
        self.with_network(|network| network.set_partition(a, b, cut));
    }

    pub fn set_faults(&self, per_mille: u64) {
        self.faults_per_mille.store(per_mille, Relaxed);
    }

    /// Resets the host's connections and loses some of what it has not synced. Its threads are the scheduler's to stop.
    pub fn crash(&self, host: Host) {
        let ip = lock(&self.network).ip_of(host);
        trace(format_args!("crash {ip}"));
        self.with_network(|network| network.crash(self, host));
        if let Some(tree) = lock(&self.disks).get_mut(host.0) {
            tree.crash(self);
        }
    }

    fn with_network<T>(&self, work: impl FnOnce(&mut network::Network) -> T) -> T {
        let mut network = lock(&self.network);
        network.land(self);
        let result = work(&mut network);
        network.land(self);
        self.next_event.store(network.next_event(), Relaxed);
        result
    }

    fn draw(&self, what: Draw, bound: u64) -> u64 {
        lock(&self.decisions).draw(what, bound)
    }

    /// Fails at the rate that `fail_io` set.
    fn fault(&self) -> io::Result<()> {
        match self.faults_per_mille.load(Relaxed) {
            rate if rate > 0 && self.draw(Draw::Fault, 1000).saturating_add(rate) >= 1000 => {
                Err(io::Error::other("input/output error (injected by fail_io)"))
            }
            _ => Ok(()),
        }
    }
}

fn canonical_name(name: &str) -> String {
    name.trim_end_matches('.').to_ascii_lowercase()
}

/// Tells a trace, or the story of a failure, what happened.
fn trace(what: std::fmt::Arguments<'_>) {
    tracing::trace!(target: "kola", kind = "io", what = what.to_string().as_str());
}
