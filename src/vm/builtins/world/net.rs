//! Addresses, sockets and TLS.

use std::net::{IpAddr, Ipv6Addr, SocketAddr, SocketAddrV6};

use super::wait::{Reply, Wait, append, appended, cancelled, patiently, perform, reply, want, world};
use crate::vm::builtins::{Builtin, Flow};
use crate::vm::heap::Buffer;
use crate::vm::{Cx, Trap};
use crate::world::{Credentials, End, Host, Kind, Place, Urge};

pub const TABLE: &[Builtin] = builtins![
    addr_parse,
    addr_show,
    net_resolve,
    net_open,
    net_open_unix,
    socket_addr,
    socket_connected,
    socket_accept,
    socket_read,
    socket_write,
    socket_receive_from,
    socket_send_to,
    socket_await,
    socket_shutdown,
    socket_split,
    socket_is_secure,
    tls_trust,
    tls_serve,
    tls_start,
    tls_handshake,
];

/// `net::Addr`. An IPv4 address is held as the IPv6 address that maps it.
#[repr(C)]
#[derive(Clone, Copy)]
struct Addr {
    v6: bool,
    octets: [u8; 16],
    port: u16,
    scope: u32,
}

impl From<SocketAddr> for Addr {
    fn from(address: SocketAddr) -> Addr {
        let (ip, scope) = match address {
            SocketAddr::V4(address) => (address.ip().to_ipv6_mapped(), 0),
            SocketAddr::V6(address) => (*address.ip(), address.scope_id()),
        };
        Addr { v6: address.is_ipv6(), octets: ip.octets(), port: address.port(), scope }
    }
}

impl From<&Addr> for SocketAddr {
    fn from(&Addr { v6, octets, port, scope }: &Addr) -> SocketAddr {
        let ip = Ipv6Addr::from(octets);
        if v6 {
            SocketAddrV6::new(ip, port, 0, scope).into()
        } else {
            (IpAddr::from(ip).to_canonical(), port).into()
        }
    }
}

fn addr_parse(_: &mut Cx, text: &str, out: &mut Addr) -> bool {
    text.parse().map(|address: SocketAddr| *out = address.into()).is_ok()
}

fn addr_show(cx: &mut Cx, addr: &Addr, with_port: bool, out: &mut Buffer) -> Result<(), Trap> {
    let address = SocketAddr::from(addr);
    out.extend(
        &mut cx.heap,
        if with_port { address.to_string() } else { address.ip().to_string() }.as_bytes(),
    )
}

fn net_resolve(cx: &mut Cx, target: &str, out: &mut Buffer, wait: &mut Wait) -> Flow<Reply> {
    perform(
        cx,
        wait,
        call!("resolve", net_resolve),
        |world, _| world.resolve(target),
        |found, _, heap| {
            append(
                out,
                heap,
                found.iter().map(|address| format!("{address} ")).collect::<String>().as_bytes(),
            )
        },
    )
}

fn open(cx: &mut Cx, host: Host, kind: u8, place: Place) -> Reply {
    let kind = [Kind::Stream, Kind::Listener, Kind::Datagram][usize::from(kind)];
    let refused = kind == Kind::Stream && cx.run.sched.is_cancelled();
    let world = world(cx);
    let opened = if refused { Err(cancelled()) } else { world.open_socket(host, kind, &place) };
    if kind == Kind::Listener {
        world.interrupts.arm();
    }
    reply(world, opened.map(|end| world.kept.keep(end)))
}

fn net_open(cx: &mut Cx, host: Host, kind: u8, addr: &Addr) -> Reply {
    open(cx, host, kind, Place::Ip(addr.into()))
}

fn net_open_unix(cx: &mut Cx, host: Host, kind: u8, path: &str) -> Reply {
    open(cx, host, kind, Place::Unix(path.into()))
}

fn socket_addr(_: &mut Cx, end: &End, peer: bool, out: &mut Addr) {
    *out = if peer { end.peer() } else { end.local() }.into();
}

fn urge(wait: &Wait) -> Urge {
    if wait.ms == 0 { Urge::Eager } else { Urge::Lazy }
}

fn socket_connected(cx: &mut Cx, end: &End, wait: &mut Wait) -> Flow<Reply> {
    patiently(cx, wait, call!("connect", socket_connected), end.readiness(), |_, _, _| {
        Ok(end.connected().map(|()| 0)?)
    })
}

fn socket_accept(cx: &mut Cx, end: &End, wait: &mut Wait) -> Flow<Reply> {
    let urge = urge(wait);
    patiently(cx, wait, call!("accept", socket_accept), end.readiness(), |world, _, _| {
        Ok(world.kept.keep(end.accept(urge)?))
    })
}

fn socket_read(
    cx: &mut Cx,
    end: &End,
    what: u8,
    size: usize,
    out: &mut Buffer,
    wait: &mut Wait,
) -> Flow<Reply> {
    let what = want(cx, what, size);
    let urge = urge(wait);
    patiently(cx, wait, call!("read", socket_read), end.readiness(), |_, heap, _| {
        appended(end.read(what, urge, |bytes| append(out, heap, bytes)))
    })
}

fn socket_await(cx: &mut Cx, end: &End, wait: &mut Wait) -> Flow<Reply> {
    let urge = urge(wait);
    patiently(cx, wait, call!("wait_readable", socket_await), end.readiness(), |_, _, _| {
        Ok(end.socket().await_input(urge).map(|()| 0)?)
    })
}

fn socket_write(cx: &mut Cx, end: &End, bytes: &[u8], wait: &mut Wait) -> Flow<Reply> {
    let whole = wait.cancellable;
    let flow = patiently(cx, wait, call!("write", socket_write), end.readiness(), |_, _, written| {
        loop {
            *written += end.write(&bytes[*written..])?;
            if !whole || *written == bytes.len() {
                return Ok(*written);
            }
        }
    });
    if whole && !wait.resumable && (1..bytes.len()).contains(&wait.progress) && !matches!(flow, Flow::Park(_))
    {
        end.cut_off();
    }
    flow
}

fn socket_shutdown(cx: &mut Cx, end: &End, wait: &mut Wait) -> Flow<Reply> {
    patiently(cx, wait, call!("shutdown_write", socket_shutdown), end.readiness(), |_, _, _| {
        Ok(end.shutdown_write().map(|()| 0)?)
    })
}

fn socket_receive_from(
    cx: &mut Cx,
    end: &End,
    out: &mut Buffer,
    from: &mut Addr,
    wait: &mut Wait,
) -> Flow<Reply> {
    patiently(cx, wait, call!("recv_from", socket_receive_from), end.readiness(), |_, heap, _| {
        let (outcome, sender) = end.receive_from(|bytes| append(out, heap, bytes))?;
        *from = sender.into();
        outcome
    })
}

fn socket_send_to(cx: &mut Cx, end: &End, bytes: &[u8], to: &Addr, wait: &mut Wait) -> Flow<Reply> {
    patiently(cx, wait, call!("send_to", socket_send_to), end.readiness(), |_, _, _| {
        Ok(end.send_to(bytes, to.into()).map(|()| 0)?)
    })
}

fn socket_split(cx: &mut Cx, end: &mut End) -> Result<usize, Trap> {
    let writer = end
        .split()
        .ok_or_else(|| Trap::new("this is one end of a split connection, and cannot be split again"))?;
    Ok(world(cx).kept.keep(writer))
}

fn socket_is_secure(_: &mut Cx, end: &End) -> bool {
    end.is_secure()
}

fn tls_trust(cx: &mut Cx, roots: &[u8]) -> Reply {
    reply(world(cx), world(cx).tls_add(Credentials::Roots(roots.to_vec())))
}

fn tls_serve(cx: &mut Cx, chain: &[u8], key: &[u8]) -> Reply {
    reply(world(cx), world(cx).tls_add(Credentials::Server { chain: chain.to_vec(), key: key.to_vec() }))
}

fn tls_start(cx: &mut Cx, end: &End, identity: usize, server_name: &str) -> Reply {
    let world = world(cx);
    reply(world, end.secure(&world.tls_identity(identity), server_name).map(|()| 0))
}

fn tls_handshake(cx: &mut Cx, end: &End, wait: &mut Wait) -> Flow<Reply> {
    patiently(cx, wait, call!("handshake", tls_handshake), end.readiness(), |_, _, _| {
        Ok(end.handshake().map(|()| 0)?)
    })
}
