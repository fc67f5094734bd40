//! The `Poller`.

use std::io::{self, ErrorKind};

use super::wait::{Reply, Source, Wait, patiently, reply, world};
use crate::vm::Cx;
use crate::vm::builtins::{Builtin, Flow};
use crate::world::{Awaited, Bell, End, Interest, Poller, Token};

pub const TABLE: &[Builtin] = builtins![
    poller_new,
    poller_add_socket,
    poller_add_chan,
    poller_want,
    poller_remove,
    poller_wait,
    poller_next
];

impl Source for Bell {
    /// A poller itself notes what happens during a look.
    fn events(&self) -> u64 {
        0
    }

    fn enrol(&self, _: u64, _: Interest, _: &mut Wait, token: Token, awaited: Option<Awaited>) -> bool {
        self.wait(token, awaited)
    }
}

fn poller_new(cx: &mut Cx) -> usize {
    world(cx).interrupts.arm();
    world(cx).kept.keep(Poller::default())
}

fn added(cx: &mut Cx, poller: &Poller, added: bool) -> Reply {
    let taken = || io::Error::new(ErrorKind::ResourceBusy, "the source is in a Poller already");
    reply(world(cx), added.then(|| poller.last_id() as usize).ok_or_else(taken))
}

fn poller_add_socket(cx: &mut Cx, poller: &mut Poller, end: &End) -> Reply {
    let is_new = poller.add_socket(end);
    added(cx, poller, is_new)
}

fn poller_add_chan(cx: &mut Cx, poller: &mut Poller, chan: u64, end: u64) -> Reply {
    // SAFETY: `std` passes the fields of an `Rx` that is lent to the call.
    let is_new = unsafe { cx.run.sched.watch(chan, end, |channel| poller.add_channel(channel)) };
    added(cx, poller, is_new)
}

fn poller_want(_: &mut Cx, poller: &mut Poller, id: u64, read: bool, write: bool) {
    poller.want(id, Interest { read, write });
}

fn poller_remove(_: &mut Cx, poller: &mut Poller, id: u64) {
    poller.remove(id);
}

fn poller_wait(cx: &mut Cx, poller: &mut Poller, wait: &mut Wait) -> Flow<Reply> {
    poller.reset();
    // A look that will not wait must first hear the news.
    if wait.ms == 0 && poller.has_sockets() {
        let mut woken = Vec::new();
        world(cx).poll(0, &mut woken);
        woken.into_iter().for_each(|token| cx.run.sched.wake(token));
    }
    patiently(cx, wait, call!("Poller.wait", poller_wait), &poller.bell(), |_, _, _| Ok(poller.look()?))
}

fn poller_next(_: &mut Cx, poller: &mut Poller) -> u64 {
    poller.next_ready().unwrap_or(0)
}
