//! The system's sockets. A request and its answer cost one `recv` and one `send`.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::{SockAddr, SockRef, TcpKeepalive, Type};

use super::{Reactor, Real};
use crate::world::socket::{Kind, Place, Transport, Urge};
use crate::world::{Attempt, Interest, Readiness, Stall, after_ms, lock};

/// How long to leave a socket alone when the system is short of something, and will not say when that ends.
const BACK_OFF_MS: u64 = 20;

/// An idle connection is probed this often, so that a peer that vanished does not hold it for ever.
const KEEPALIVE: std::time::Duration = std::time::Duration::from_secs(15);

/// A write to a closed socket raises no signal. On Apple's systems `socket2` sees to that for the whole socket.
#[cfg(not(target_vendor = "apple"))]
const QUIETLY: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
const QUIETLY: SendFlags = SendFlags::empty();

const NEVER_DRY: u64 = u64::MAX;

struct Socket {
    /// Any kind of socket. This type has the calls that take an initialised buffer, and `SockRef` has the rest.
    inner: UdpSocket,
    kind: Kind,
    place: Place,
    readiness: Arc<Readiness>,
    /// The count of events at which there was nothing more to read.
    dry_at: AtomicU64,
    /// The count of events at which the system last said that a read would block.
    refused_at: AtomicU64,
    /// What broke the stream. The system tells only one call, and later reads would take it for a clean end.
    breakage: Mutex<Option<Errno>>,
    key: usize,
    reactor: Arc<Reactor>,
    /// The file that a Unix listener made, and removes.
    file: Option<Box<SocketFile>>,
}

struct SocketFile {
    path: PathBuf,
    identity: (u64, u64),
}

impl SocketFile {
    fn at(path: &str) -> io::Result<SocketFile> {
        Ok(SocketFile { identity: identity(path.as_ref())?, path: std::path::absolute(path)? })
    }
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    std::fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

impl Real {
    pub fn open_socket(&self, kind: Kind, place: &Place) -> io::Result<Box<dyn Transport>> {
        let address = address_of(place)?;
        let style = if kind == Kind::Datagram { Type::DGRAM } else { Type::STREAM };
        let socket = socket2::Socket::new(address.domain(), style, None)?;
        socket.set_nonblocking(true)?;
        if kind != Kind::Datagram && !address.is_unix() {
            // Accepted connections inherit these.
            socket.set_tcp_nodelay(true)?;
            socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))?;
            socket.set_reuse_address(kind == Kind::Listener)?;
        }
        if kind == Kind::Stream {
            match socket.connect(&address) {
                Err(error) if !is_unfinished(&error) => return Err(error),
                _ => return Ok(Socket::watched(&self.reactor, socket, kind, place.clone())?),
            }
        }
        socket.bind(&address)?;
        if kind == Kind::Listener {
            // The system lowers this to its own limit.
            socket.listen(i32::MAX)?;
        }
        let bound = socket.local_addr()?.as_socket().map_or_else(|| place.clone(), Place::Ip);
        let mut socket = Socket::watched(&self.reactor, socket, kind, bound)?;
        if let Place::Unix(path) = place {
            socket.file = SocketFile::at(path).ok().map(Box::new);
        }
        Ok(socket)
    }
}

fn address_of(place: &Place) -> io::Result<SockAddr> {
    match place {
        Place::Ip(address) => Ok(SockAddr::from(*address)),
        Place::Unix(path) => SockAddr::unix(path),
    }
}

fn is_unfinished(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::INPROGRESS | Errno::ALREADY | Errno::AGAIN | Errno::INTR)
    )
}

/// Repeats `call` if a signal cuts it short, and turns "would block" into a wait.
#[inline(always)]
fn attempt<T>(interest: Interest, mut call: impl FnMut() -> io::Result<T>) -> Attempt<T> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(Stall::Wait(interest)),
            outcome => return Ok(outcome?),
        }
    }
}

impl Socket {
    fn watched(
        reactor: &Arc<Reactor>,
        socket: socket2::Socket,
        kind: Kind,
        place: Place,
    ) -> io::Result<Box<Socket>> {
        let readiness = Arc::new(Readiness::default());
        let key = lock(&reactor.sockets).insert(readiness.clone());
        let (dry_at, refused_at, reactor) = (NEVER_DRY.into(), 0.into(), reactor.clone());
        let socket = Socket {
            inner: socket.into(),
            kind,
            place,
            readiness,
            dry_at,
            refused_at,
            breakage: Mutex::new(None),
            key,
            reactor,
            file: None,
        };
        socket.reactor.events.watch(socket.inner.as_fd(), key)?;
        Ok(Box::new(socket))
    }

    fn raw(&self) -> SockRef<'_> {
        SockRef::from(&self.inner)
    }

    /// Makes a reading call, unless it is known to be in vain.
    #[inline(always)]
    fn input<T>(&self, seen: u64, urge: Urge, call: impl FnMut() -> io::Result<T>) -> Attempt<T> {
        if urge == Urge::Lazy && self.dry_at.load(Relaxed) == seen {
            return Err(Stall::Wait(Interest::READ));
        }
        let outcome = attempt(Interest::READ, call);
        if matches!(outcome, Err(Stall::Wait(_))) {
            self.refused_at.store(seen, Relaxed);
            self.dry_at.store(seen, Relaxed);
        } else {
            self.dry_at.store(NEVER_DRY, Relaxed);
        }
        outcome
    }

    /// Makes a call that moves bytes. It holds the lock, so that the other half of a split stream cannot slip in
    /// between the system's report and its record.
    #[inline(always)]
    fn transfer(&self, call: impl FnOnce() -> Result<usize, Errno>) -> io::Result<usize> {
        let mut breakage = lock(&self.breakage);
        let outcome = call();
        match outcome {
            Err(error @ (Errno::CONNRESET | Errno::TIMEDOUT | Errno::HOSTUNREACH | Errno::NETUNREACH)) => {
                *breakage = Some(error);
            }
            Ok(0) | Err(Errno::PIPE) if let Some(error) = *breakage => return Err(error.into()),
            _ => {}
        }
        Ok(outcome?)
    }

    fn back_off(&self) -> Stall {
        Stall::Until(after_ms(self.reactor.time(), BACK_OFF_MS))
    }

    fn accept_once(&self) -> io::Result<Box<Socket>> {
        #[cfg(target_os = "linux")]
        let (socket, peer) = self.raw().accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)?;
        #[cfg(not(target_os = "linux"))]
        let (socket, peer) =
            self.raw().accept().and_then(|pair| pair.0.set_nonblocking(true).map(|()| pair))?;
        Socket::watched(
            &self.reactor,
            socket,
            Kind::Stream,
            peer.as_socket().map_or_else(|| self.place.clone(), unmapped),
        )
    }
}

/// A listener on `[::]` sees IPv4 callers under IPv6 names.
fn unmapped(mut address: SocketAddr) -> Place {
    address.set_ip(address.ip().to_canonical());
    Place::Ip(address)
}

impl Transport for Socket {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn readiness(&self) -> Arc<Readiness> {
        self.readiness.clone()
    }

    fn local(&self) -> SocketAddr {
        self.inner.local_addr().map_or(Place::NO_ADDRESS, |address| unmapped(address).address())
    }

    fn place(&self) -> &Place {
        &self.place
    }

    fn is_ready(&self, interest: Interest) -> bool {
        let flags = if interest.read { PollFlags::IN } else { PollFlags::OUT };
        poll(&mut [PollFd::new(&self.inner, flags)], Some(&Timespec::default())) != Ok(0)
    }

    fn connected(&self) -> Attempt<()> {
        if let Some(error) = self.inner.take_error()? {
            return Err(error.into());
        }
        match &self.place {
            _ if self.raw().peer_addr().is_ok() => Ok(()),
            Place::Ip(_) => Err(Stall::Wait(Interest::WRITE)),
            // A Unix listener's queue was full, and no event tells when it has room.
            Place::Unix(_) => match self.raw().connect(&address_of(&self.place)?) {
                Err(error) if is_unfinished(&error) => Err(self.back_off()),
                outcome => Ok(outcome?),
            },
        }
    }

    fn receive(&self, buffer: &mut [u8], urge: Urge) -> Attempt<usize> {
        let seen = self.readiness.events();
        let count = self.input(seen, urge, || {
            self.transfer(|| Ok(recv(&self.inner, &mut *buffer, RecvFlags::empty())?.0))
        })?;
        // A short read of TCP has taken all the data, but not an end that came with it and will raise no further event.
        let short = (1..buffer.len()).contains(&count) && matches!(self.place, Place::Ip(_));
        if short && self.readiness.is_clear_since(self.refused_at.load(Relaxed)) {
            self.dry_at.store(seen, Relaxed);
        }
        Ok(count)
    }

    fn send(&self, bytes: &[u8]) -> Attempt<usize> {
        attempt(Interest::WRITE, || self.transfer(|| send(&self.inner, bytes, QUIETLY)))
    }

    fn shutdown_write(&self) -> io::Result<()> {
        match self.raw().shutdown(Shutdown::Write) {
            // Both directions have ended already.
            Err(error) if error.kind() == ErrorKind::NotConnected => Ok(()),
            outcome => outcome,
        }
    }

    fn accept(&self, urge: Urge) -> Attempt<Box<dyn Transport>> {
        loop {
            match self.input(self.readiness.events(), urge, || self.accept_once()) {
                Err(Stall::Failed(error)) => match Errno::from_io_error(&error) {
                    // The caller gave up while it was queued.
                    Some(Errno::CONNABORTED | Errno::CONNRESET | Errno::PROTO) => {}
                    Some(Errno::BADF | Errno::INVAL | Errno::NOTSOCK) => return Err(error.into()),
                    // Out of descriptors or memory, or a fault of the network.
                    _ => return Err(self.back_off()),
                },
                accepted => return Ok(accepted?),
            }
        }
    }

    fn receive_from(&self, buffer: &mut [u8]) -> Attempt<(usize, SocketAddr)> {
        attempt(Interest::READ, || self.inner.recv_from(buffer))
    }

    fn send_to(&self, bytes: &[u8], to: SocketAddr) -> Attempt<()> {
        attempt(Interest::WRITE, || self.inner.send_to(bytes, to)).map(drop)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.reactor.events.forget(self.inner.as_fd());
        let readiness = lock(&self.reactor.sockets).remove(self.key);
        drop(readiness);
        // A successor may have put its own file there.
        if let Some(file) = &self.file
            && identity(&file.path).is_ok_and(|found| found == file.identity)
        {
            let _removed_already = std::fs::remove_file(&file.path);
        }
    }
}
