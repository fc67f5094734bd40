//! The built-ins behind `std::{sys, io, net, fs, proc, tls}`.
//!
//! A socket, file or poller is passed as the address under which the world keeps it. `std` wraps each in a resource, so
//! the address is good, is of the type that the `extern fn` names, and is used by one thread at a time.

#[macro_use]
mod wait;
mod fs;
mod net;
mod poller;
mod sys;

pub const TABLES: &[&[super::Builtin]] = &[wait::TABLE, fs::TABLE, net::TABLE, poller::TABLE, sys::TABLE];
