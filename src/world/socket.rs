//! Connections, listeners and datagram sockets: all that is the same over a real and a simulated [`Transport`].
//!
//! Reading and writing are inlined down to the transport, since each return after a system call is mispredicted.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::inbox::{Inbox, Scratch, Unended, Want};
use super::tls::{Identity, Session};
use super::{Attempt, Interest, Readiness, Stall, explain, lock};

/// How much a look for input reads ahead: enough for most messages, and little when thousands are ready at once.
const READ_AHEAD: usize = 4096;

/// Where a stream socket listens or connects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Ip(SocketAddr),
    Unix(String),
}

impl Place {
    /// What a Unix socket gives as its address.
    pub const NO_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

    pub fn address(&self) -> SocketAddr {
        match self {
            Place::Ip(address) => *address,
            Place::Unix(_) => Place::NO_ADDRESS,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Ip(address) => address.fmt(out),
            Place::Unix(path) => path.fmt(out),
        }
    }
}

/// Whether a read asks the system although no event has come since the socket ran dry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urge {
    /// No: the caller waits for the event.
    Lazy,
    /// Yes: the caller will not wait, and events may lag.
    Eager,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Stream,
    Listener,
    Datagram,
}

/// A socket of either world. No call blocks, and dropping it closes it.
pub trait Transport: Send + Sync {
    fn kind(&self) -> Kind;
    fn readiness(&self) -> Arc<Readiness>;
    fn local(&self) -> SocketAddr;
    /// The other side of a stream, or where a listener or datagram socket is bound.
    fn place(&self) -> &Place;
    /// Whether a write, or a datagram's read, would not stall.
    fn is_ready(&self, interest: Interest) -> bool;
    fn connected(&self) -> Attempt<()>;
    fn receive(&self, buffer: &mut [u8], urge: Urge) -> Attempt<usize>;
    fn send(&self, bytes: &[u8]) -> Attempt<usize>;
    fn shutdown_write(&self) -> io::Result<()>;
    fn accept(&self, urge: Urge) -> Attempt<Box<dyn Transport>>;
    fn receive_from(&self, buffer: &mut [u8]) -> Attempt<(usize, SocketAddr)>;
    fn send_to(&self, bytes: &[u8], to: SocketAddr) -> Attempt<()>;
    /// Says that lengths on this stream differ from run to run, so a seeded world must base no choice on them.
    fn note_encrypted(&self) {}
}

/// What the ends of a socket, and a `Poller` that watches it, share.
pub struct Socket {
    transport: Box<dyn Transport>,
    readiness: Arc<Readiness>,
    role: Role,
}

enum Role {
    Stream { inbox: Mutex<Inbox>, broken: AtomicBool, tls: OnceLock<Box<Mutex<Session>>> },
    Listener { next: Mutex<Option<io::Result<Box<dyn Transport>>>>, identity: Mutex<Option<Identity>> },
    Datagram,
}

impl Socket {
    /// Succeeds once a read or an accept would not stall. It finds out by trying, and keeps what it gets.
    pub fn await_input(&self, urge: Urge) -> Attempt<()> {
        match &self.role {
            Role::Stream { inbox, .. } => {
                let mut inbox = lock(inbox);
                if !inbox.held().is_empty() {
                    return Ok(());
                }
                inbox.read_ahead(READ_AHEAD, |buffer| self.receive(buffer, urge))
            }
            Role::Listener { next, .. } => {
                let mut next = lock(next);
                if next.is_none() {
                    *next = Some(match self.transport.accept(urge) {
                        Ok(accepted) => Ok(accepted),
                        Err(Stall::Failed(error)) => Err(error),
                        Err(stall) => return Err(stall),
                    });
                }
                Ok(())
            }
            Role::Datagram if self.transport.is_ready(Interest::READ) => Ok(()),
            Role::Datagram => Err(Stall::Wait(Interest::READ)),
        }
    }

    pub(super) fn is_writable(&self) -> bool {
        let shaken = |session: &Mutex<Session>| {
            !matches!(lock(session).handshake(&*self.transport), Err(Stall::Wait(_)))
        };
        !matches!(self.role, Role::Listener { .. })
            && self.session().is_none_or(shaken)
            && self.transport.is_ready(Interest::WRITE)
    }

    fn session(&self) -> Option<&Mutex<Session>> {
        match &self.role {
            Role::Stream { tls, .. } => tls.get().map(Box::as_ref),
            _ => None,
        }
    }

    #[inline]
    fn receive(&self, buffer: &mut [u8], urge: Urge) -> Attempt<usize> {
        match self.session() {
            Some(session) => lock(session).receive(&*self.transport, buffer, urge),
            None => self.transport.receive(buffer, urge),
        }
    }

    fn shutdown_write(&self) -> Attempt<()> {
        if let Some(session) = self.session() {
            lock(session).finish(&*self.transport)?;
        }
        Ok(self.transport.shutdown_write()?)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Whole,
    Reading,
    Writing,
}

/// A program's handle on a socket, or on one half of a split connection.
pub struct End {
    socket: Arc<Socket>,
    side: Side,
}

impl End {
    pub(super) fn new(transport: Box<dyn Transport>) -> End {
        let role = match transport.kind() {
            Kind::Stream => {
                Role::Stream { inbox: Mutex::default(), broken: false.into(), tls: OnceLock::new() }
            }
            Kind::Listener => Role::Listener { next: Mutex::default(), identity: Mutex::default() },
            Kind::Datagram => Role::Datagram,
        };
        End {
            socket: Arc::new(Socket { readiness: transport.readiness(), transport, role }),
            side: Side::Whole,
        }
    }

    pub fn socket(&self) -> &Arc<Socket> {
        &self.socket
    }

    #[inline]
    pub fn readiness(&self) -> &Readiness {
        &self.socket.readiness
    }

    pub fn local(&self) -> SocketAddr {
        self.socket.transport.local()
    }

    pub fn peer(&self) -> SocketAddr {
        self.socket.transport.place().address()
    }

    pub fn is_secure(&self) -> bool {
        self.socket.session().is_some()
    }

    pub(super) fn reads(&self) -> bool {
        self.side != Side::Writing
    }

    pub(super) fn slot(&self) -> usize {
        usize::from(self.side == Side::Writing)
    }

    /// Makes this the reading end and gives the writing one, unless it is half of a connection already.
    pub fn split(&mut self) -> Option<End> {
        (self.side == Side::Whole).then(|| {
            self.side = Side::Reading;
            End { socket: self.socket.clone(), side: Side::Writing }
        })
    }

    pub fn connected(&self) -> Attempt<()> {
        self.doing("connect to", self.socket.transport.connected())
    }

    pub fn accept(&self, urge: Urge) -> Attempt<End> {
        let Role::Listener { next, identity } = &self.socket.role else {
            unreachable!("only a listener accepts")
        };
        let waiting = lock(next).take();
        let accepted = waiting.map_or_else(|| self.socket.transport.accept(urge), |accepted| Ok(accepted?));
        let end = End::new(self.doing("accept on", accepted)?);
        if let Some(identity) = &*lock(identity) {
            end.secure(identity, "")?;
        }
        Ok(end)
    }

    #[inline(always)]
    pub fn read<T>(&self, want: Want, urge: Urge, sink: impl FnOnce(&[u8]) -> T) -> Attempt<Option<T>> {
        let Role::Stream { inbox, .. } = &self.socket.role else { unreachable!("only a connection is read") };
        if !self.reads() {
            return self
                .doing("read from", Err(invalid("this is the writing end of a split connection").into()));
        }
        let mut inbox = lock(inbox);
        if matches!(want, Want::Some) && inbox.held().len() == READ_AHEAD {
            // Without this, a loop on a `Poller` would take a fast stream in small sips.
            let _nothing_more =
                inbox.read_ahead(usize::MAX, |buffer| self.socket.receive(buffer, Urge::Lazy));
        }
        self.doing(
            "read from",
            inbox.take(want, Unended::Error, |buffer| self.socket.receive(buffer, urge), sink),
        )
    }

    /// Writes at least one of `bytes`, if there are any, and gives the number.
    #[inline]
    pub fn write(&self, bytes: &[u8]) -> Attempt<usize> {
        let Role::Stream { broken, tls, .. } = &self.socket.role else {
            unreachable!("only a connection is written")
        };
        let sent = match tls.get() {
            _ if self.side == Side::Reading => {
                Err(invalid("this is the reading end of a split connection").into())
            }
            _ if broken.load(Relaxed) => Err(cut_off().into()),
            _ if bytes.is_empty() => Ok(0),
            Some(session) => lock(session).send(&*self.socket.transport, bytes),
            None => self.socket.transport.send(bytes),
        };
        self.doing("write to", sent)
    }

    /// Refuses further writes, since the peer has half a message.
    pub fn cut_off(&self) {
        if let Role::Stream { broken, .. } = &self.socket.role {
            broken.store(true, Relaxed);
        }
    }

    pub fn shutdown_write(&self) -> Attempt<()> {
        self.doing("end the stream to", self.socket.shutdown_write())
    }

    pub fn receive_from<T>(&self, sink: impl FnOnce(&[u8]) -> T) -> Attempt<(T, SocketAddr)> {
        let scratch = &mut Scratch::take().0;
        let (count, from) = self.doing("receive on", self.socket.transport.receive_from(scratch))?;
        Ok((sink(&scratch[..count]), from))
    }

    pub fn send_to(&self, bytes: &[u8], to: SocketAddr) -> Attempt<()> {
        self.socket.transport.send_to(bytes, to).map_err(|stall| stall.explained("send to", to))
    }

    /// Puts a connection under TLS, or every connection that a listener accepts. A client verifies `server_name`.
    pub fn secure(&self, identity: &Identity, server_name: &str) -> io::Result<()> {
        let secured = match &self.socket.role {
            Role::Stream { tls, .. } if tls.get().is_some() => {
                Err(invalid("the connection is under TLS already"))
            }
            Role::Stream { inbox, tls, .. } => {
                let mut inbox = lock(inbox);
                self.socket.transport.note_encrypted();
                let session = Session::new(identity, server_name, std::mem::take(&mut *inbox));
                session.map(|session| _ = tls.set(Box::new(Mutex::new(session))))
            }
            Role::Listener { identity: slot, .. } => {
                *lock(slot) = Some(identity.clone());
                Ok(())
            }
            Role::Datagram => unreachable!("datagrams are never secured"),
        };
        secured.map_err(|error| explain(error, "start TLS with", self.socket.transport.place()))
    }

    pub fn handshake(&self) -> Attempt<()> {
        let shaken =
            self.socket.session().map_or(Ok(()), |session| lock(session).handshake(&*self.socket.transport));
        self.doing("start TLS with", shaken)
    }

    #[inline]
    fn doing<T>(&self, verb: &str, attempt: Attempt<T>) -> Attempt<T> {
        match attempt {
            Err(Stall::Failed(error)) => Err(explain(error, verb, self.socket.transport.place()).into()),
            attempt => attempt,
        }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.readiness().unwatch(self.slot());
        if self.side == Side::Writing || (self.side == Side::Whole && self.is_secure()) {
            let _closing_never_waits = self.socket.shutdown_write();
        }
    }
}

fn invalid(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, why)
}

pub(super) fn cut_off() -> io::Error {
    io::Error::new(ErrorKind::BrokenPipe, "an earlier write was cut off midway")
}
