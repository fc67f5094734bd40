//! Channels.

use super::Code;
use super::shortcut::{Tried, shortcut};
use crate::sched::{Channel, Parcel, Patience, Ref, Step, Waiting};
use crate::vm::builtins::Builtin;
use crate::vm::run::Chore;
use crate::vm::{Cx, Trap};

pub const TABLE: &[Builtin] = builtins![
    chan_open,
    chan_send,
    chan_put,
    chan_try_put,
    chan_recv,
    chan_take,
    chan_outwait,
    chan_add_sender,
    chan_add_receiver,
    chan_close_sender,
    chan_drop_sender,
    chan_close_receiver,
    chan_drop_receiver,
    chan_lose_receiver,
    chan_leftover,
    chan_broken,
    chan_id,
    release_later,
];

type Chan = Ref<Channel>;

pub const SEND: Patience = Patience { what: &Waiting { call: "send", cancellable: false }, ms: u64::MAX };
const PUT: Patience = Patience { what: &Waiting { call: "put", cancellable: true }, ms: u64::MAX };
const RECV: Patience = Patience { what: &Waiting { call: "recv", cancellable: false }, ms: u64::MAX };
const TAKE: Patience = Patience { what: &Waiting { call: "take", cancellable: true }, ms: u64::MAX };
const NURSERY: Patience = Patience { what: &Waiting { call: "nursery", cancellable: false }, ms: u64::MAX };

/// `release` is one more than the function that frees a queue of resources, or 0 for other messages.
#[inline(always)]
fn open(cx: &mut Cx, capacity: usize, bytes: usize, release: u32) -> Result<Chan, Trap> {
    if capacity == 0 {
        return Err(Trap::new("a channel's capacity must be at least 1"));
    }
    Ok(cx.run.sched.open_channel(capacity, bytes, release)?)
}

#[inline(always)]
fn send(cx: &mut Cx, chan: Chan, parcel: Parcel) -> Result<Step, Trap> {
    Ok(cx.run.sched.send(chan, parcel, SEND)?)
}

#[inline(always)]
fn put(cx: &mut Cx, chan: Chan, parcel: Parcel) -> Result<Step, Trap> {
    Ok(cx.run.sched.send(chan, parcel, PUT)?)
}

#[inline(always)]
fn recv(cx: &mut Cx, chan: Chan, parcel: Parcel, ms: u64) -> Step {
    cx.run.sched.receive(chan, parcel, Patience { ms, ..RECV })
}

#[inline(always)]
fn take(cx: &mut Cx, chan: Chan, parcel: Parcel) -> Step {
    cx.run.sched.receive(chan, parcel, TAKE)
}

#[inline(always)]
fn close_sender(cx: &mut Cx, chan: Chan) -> Step {
    cx.run.sched.close_sender(chan, false);
    cx.run.sched.step()
}

/// For a receiver whose queued messages, if any, need no freeing.
#[inline(always)]
fn close_receiver(cx: &mut Cx, chan: Chan, end: u64) -> Step {
    cx.run.sched.close_receiver(chan, end, false);
    cx.run.sched.step()
}

shortcut!(
    chan_open(cx, capacity: usize, bytes: usize, release: u32) -> Result<Chan, Trap>,
    open,
    if capacity > 0 && cx.run.sched.opens_simply() { Some(open(cx, capacity, bytes, release)) } else { None }
);
shortcut!(
    chan_close_sender(cx, chan: Chan) -> Step,
    close_sender,
    if cx.run.sched.closes_simply(chan) { Some(close_sender(cx, chan)) } else { None }
);
shortcut!(
    chan_close_receiver(cx, chan: Chan, end: u64) -> Step,
    close_receiver,
    if cx.run.sched.closes_simply(chan) { Some(close_receiver(cx, chan, end)) } else { None }
);

shortcut!(
    chan_send(cx, chan: Chan, parcel: Parcel) -> Step,
    send,
    cx.run.sched.send_to_queue(chan, parcel, SEND),
    cx.run.sched.send_to_thread(chan, parcel, SEND)
);
shortcut!(
    chan_put(cx, chan: Chan, parcel: Parcel) -> Step,
    put,
    cx.run.sched.send_to_queue(chan, parcel, PUT),
    cx.run.sched.send_to_thread(chan, parcel, PUT)
);
shortcut!(
    chan_recv(cx, chan: Chan, parcel: Parcel, ms: u64) -> Step,
    recv,
    cx.run.sched.receive_from_queue(chan, parcel, Patience { ms, ..RECV }),
    cx.run.sched.receive_from_thread(chan, parcel, Patience { ms, ..RECV })
);
shortcut!(
    chan_take(cx, chan: Chan, parcel: Parcel) -> Step,
    take,
    cx.run.sched.receive_from_queue(chan, parcel, TAKE),
    cx.run.sched.receive_from_thread(chan, parcel, TAKE)
);

fn chan_try_put(cx: &mut Cx, chan: Chan, parcel: Parcel) -> Result<Step, Trap> {
    Ok(cx.run.sched.send(chan, parcel, Patience { ms: 0, ..SEND })?)
}

/// A receive from a nursery's failures, which ends when its threads have.
fn chan_outwait(cx: &mut Cx, chan: Chan, parcel: Parcel) -> Step {
    cx.run.sched.receive(chan, parcel, NURSERY)
}

#[inline(always)]
fn chan_add_sender(cx: &mut Cx, chan: Chan) {
    cx.run.sched.add_sender(chan);
}

fn chan_add_receiver(cx: &mut Cx, chan: Chan) -> u64 {
    cx.run.sched.add_receiver(chan)
}

/// Unlike a close, this is no switch point.
#[inline(always)]
fn chan_drop_sender(cx: &mut Cx, chan: Chan, lost: bool) {
    cx.run.sched.close_sender(chan, lost);
}

#[inline(always)]
fn chan_drop_receiver(cx: &mut Cx, chan: Chan, end: u64) -> usize {
    cx.run.sched.close_receiver(chan, end, true)
}

fn chan_lose_receiver(cx: &mut Cx, chan: Chan, end: u64) -> usize {
    cx.run.sched.note_lost_receiver(chan);
    chan_drop_receiver(cx, chan, end)
}

fn chan_leftover(cx: &mut Cx, chan: Chan, parcel: Parcel) {
    cx.run.sched.take_leftover(chan, parcel);
}

fn chan_broken(cx: &mut Cx, chan: Chan) -> bool {
    cx.run.sched.is_broken(chan)
}

fn chan_id(_: &mut Cx, chan: Chan) -> u64 {
    chan.id()
}

fn release_later(cx: &mut Cx, Code(release): Code, word: u64) {
    cx.run.chores.push(Chore::Call(release, word));
}
