//! TLS over any [`Transport`], with the same promises as the transport itself: a write that reports bytes has handed
//! them to the system, and nothing waits in a buffer.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rustc_hash::FxHashMap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::time_provider::{DefaultTimeProvider, TimeProvider};
use rustls::{ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection};

use super::inbox::Inbox;
use super::socket::{Transport, Urge, cut_off};
use super::{Attempt, Outside, Stall, World, lock, sim};

/// The most that one record carries.
const RECORD: usize = 16 * 1024;

/// Whom a client trusts, or what a server shows.
#[derive(Clone)]
pub enum Identity {
    Client(Arc<ClientConfig>),
    Server(Arc<ServerConfig>),
}

/// The PEM text that an [`Identity`] is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Credentials {
    SystemRoots,
    Roots(Vec<u8>),
    Server { chain: Vec<u8>, key: Vec<u8> },
}

/// A program's identities, by number. Equal credentials share one, so asking again and again costs no memory.
#[derive(Default)]
pub struct Identities {
    system: OnceLock<Identity>,
    given: Mutex<(FxHashMap<Credentials, usize>, Vec<Identity>)>,
}

impl World {
    /// The number of the identity that `credentials` make. That of the system's roots is 0.
    pub fn tls_add(&self, credentials: Credentials) -> io::Result<usize> {
        let (numbers, identities) = &mut *lock(&self.identities.given);
        if let Some(&number) = numbers.get(&credentials) {
            return Ok(number);
        }
        identities.push(self.tls_build(&credentials)?);
        numbers.insert(credentials, identities.len());
        Ok(identities.len())
    }

    pub fn tls_identity(&self, number: usize) -> Identity {
        let system = || self.tls_build(&Credentials::SystemRoots).expect("unusable system roots are skipped");
        match number.checked_sub(1) {
            Some(index) => lock(&self.identities.given).1[index].clone(),
            None => self.identities.system.get_or_init(system).clone(),
        }
    }

    fn tls_build(&self, credentials: &Credentials) -> io::Result<Identity> {
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is far quicker to build than aws-lc"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let clock: Arc<dyn TimeProvider> = match &self.outside {
            Outside::Real(_) => Arc::new(DefaultTimeProvider),
            Outside::Sim(sim) => Arc::new(SimulatedTime(sim.clone())),
        };
        let mut roots = RootCertStore::empty();
        match credentials {
            Credentials::SystemRoots if self.is_simulated() => {}
            Credentials::SystemRoots => {
                _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
            }
            Credentials::Roots(pem) => {
                for root in certificates(pem)? {
                    roots.add(root).map_err(|error| unusable("root certificate", error))?;
                }
            }
            Credentials::Server { chain, key } => {
                let key =
                    PrivateKeyDer::from_pem_slice(key).map_err(|error| unusable("private key", error))?;
                let builder =
                    ServerConfig::builder_with_details(provider, clock).with_safe_default_protocol_versions();
                let builder = builder.map_err(io::Error::other)?.with_no_client_auth();
                let config = builder.with_single_cert(certificates(chain)?, key);
                let mut config = config.map_err(|error| unusable("certificate and key", error))?;
                // A client that only writes would close with tickets unread, and so reset the connection and lose its data.
                config.send_tls13_tickets = 0;
                return Ok(Identity::Server(Arc::new(config)));
            }
        }
        let builder =
            ClientConfig::builder_with_details(provider, clock).with_safe_default_protocol_versions();
        Ok(Identity::Client(Arc::new(
            builder.map_err(io::Error::other)?.with_root_certificates(roots).with_no_client_auth(),
        )))
    }
}

fn certificates(pem: &[u8]) -> io::Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => {
            Err(unusable("certificate", "the text has no `BEGIN CERTIFICATE` section"))
        }
        found => found.map_err(|error| unusable("certificate", error)),
    }
}

fn unusable(what: &str, why: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, format!("cannot use the {what}: {why}"))
}

struct SimulatedTime(Arc<sim::Sim>);

impl std::fmt::Debug for SimulatedTime {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("SimulatedTime")
    }
}

impl TimeProvider for SimulatedTime {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(Duration::from_millis(self.0.unix_ms())))
    }
}

/// One connection's TLS state. The handshake happens inside whichever call comes first.
pub struct Session {
    connection: Connection,
    /// What the peer sent before TLS began.
    early: Inbox,
    /// Bytes that a stalled write has encrypted but not reported. The next write must begin with them.
    owed: Vec<u8>,
}

impl Session {
    pub fn new(identity: &Identity, server_name: &str, early: Inbox) -> io::Result<Session> {
        let connection = match identity {
            Identity::Server(config) => ServerConnection::new(config.clone()).map(Connection::from),
            Identity::Client(config) => {
                let name = ServerName::try_from(server_name.trim_start_matches('[').trim_end_matches(']'));
                let name = name.map_err(|error| unusable(&format!("server name {server_name:?}"), error))?;
                ClientConnection::new(config.clone(), name.to_owned()).map(Connection::from)
            }
        };
        Ok(Session { connection: connection.map_err(io::Error::other)?, early, owed: Vec::new() })
    }

    pub fn handshake(&mut self, transport: &dyn Transport) -> Attempt<()> {
        while self.connection.is_handshaking() {
            self.process(transport)?;
            self.flush(transport)?;
            if self.pull(transport, Urge::Lazy)? == 0 {
                return Err(io::Error::new(
                    ErrorKind::UnexpectedEof,
                    "the peer left during the TLS handshake",
                )
                .into());
            }
        }
        self.flush(transport)
    }

    pub fn receive(&mut self, transport: &dyn Transport, buffer: &mut [u8], urge: Urge) -> Attempt<usize> {
        if self.connection.is_handshaking() {
            self.handshake(transport)?;
        }
        loop {
            match self.connection.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.process(transport)?,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    return Err(
                        io::Error::new(error.kind(), "the peer left without ending the TLS stream").into()
                    );
                }
                read => return Ok(read?),
            }
            self.pull(transport, urge)?;
        }
    }

    pub fn send(&mut self, transport: &dyn Transport, bytes: &[u8]) -> Attempt<usize> {
        let repeated = self.owed.len().min(bytes.len());
        if self.owed[..repeated] != bytes[..repeated] {
            return Err(cut_off().into());
        }
        self.handshake(transport)?;
        if repeated > 0 {
            self.owed = self.owed[repeated..].to_vec();
            return Ok(repeated);
        }
        let count = self.connection.writer().write(&bytes[..bytes.len().min(RECORD)])?;
        self.flush(transport).inspect_err(|_| self.owed = bytes[..count].to_vec())?;
        Ok(count)
    }

    /// Tells the peer that the stream is whole.
    pub fn finish(&mut self, transport: &dyn Transport) -> Attempt<()> {
        self.connection.send_close_notify();
        self.flush(transport)
    }

    fn pull(&mut self, transport: &dyn Transport, urge: Urge) -> Attempt<usize> {
        let count = if self.early.held().is_empty() {
            Wire::drive(transport, urge, |wire| self.connection.read_tls(wire))?
        } else {
            let count = self.connection.read_tls(&mut self.early.held())?;
            self.early.consume(count);
            count
        };
        self.process(transport)?;
        Ok(count)
    }

    /// Decrypts what has come. After a failure it fails again each time.
    fn process(&mut self, transport: &dyn Transport) -> Attempt<()> {
        let processed = self.connection.process_new_packets();
        // Alerts and key updates go out if there is room; a reader must not wait for a peer that is not reading.
        let _or_with_the_next_write = self.flush(transport);
        processed.map(drop).map_err(|error| {
            let refused = matches!(error, rustls::Error::InvalidCertificate(_));
            io::Error::new(if refused { ErrorKind::PermissionDenied } else { ErrorKind::InvalidData }, error)
                .into()
        })
    }

    fn flush(&mut self, transport: &dyn Transport) -> Attempt<()> {
        while self.connection.wants_write() {
            Wire::drive(transport, Urge::Lazy, |wire| self.connection.write_tls(wire))?;
        }
        Ok(())
    }
}

/// A transport as the `Read` and `Write` that rustls asks for.
struct Wire<'a> {
    transport: &'a dyn Transport,
    urge: Urge,
    stall: Option<Stall>,
}

impl Wire<'_> {
    fn drive(
        transport: &dyn Transport,
        urge: Urge,
        call: impl FnOnce(&mut Wire) -> io::Result<usize>,
    ) -> Attempt<usize> {
        let mut wire = Wire { transport, urge, stall: None };
        call(&mut wire).map_err(|error| wire.stall.unwrap_or(Stall::Failed(error)))
    }

    fn note(&mut self, attempt: Attempt<usize>) -> io::Result<usize> {
        attempt.map_err(|stall| {
            self.stall = Some(stall);
            ErrorKind::WouldBlock.into()
        })
    }
}

impl Read for Wire<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.note(self.transport.receive(buffer, self.urge))
    }
}

impl Write for Wire<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.note(self.transport.send(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
