//! Waiting on many channels and sockets at once, at a cost that follows what is ready.
//!
//! A source that may have become ready joins the *candidates*. A look asks each candidate; those that are ready stay
//! candidates, which makes readiness level-triggered. A source's lock is taken before the poller's, never after.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::socket::{End, Socket, Urge};
use super::{Attempt, Awaited, Interest, NEVER, Stall, Time, Token, lock};

/// A channel, as a `Poller` sees it.
pub trait Watched: Send + Sync {
    /// Whether it has a message or is closed. Called under no lock.
    fn is_ready(&self) -> bool;
}

#[derive(Clone)]
enum Source {
    Channel(Arc<dyn Watched>),
    Socket(Arc<Socket>),
}

struct Entry {
    source: Source,
    interest: Interest,
    candidate: bool,
}

#[derive(Default)]
struct Shared {
    entries: FxHashMap<u64, Entry>,
    candidates: Vec<u64>,
    sockets: usize,
    /// Whether a source has spoken up since the latest look began.
    raised: bool,
    waiter: Option<(Token, Option<Awaited>)>,
}

impl Shared {
    fn nominate(&mut self, id: u64) {
        if let Some(entry) = self.entries.get_mut(&id).filter(|entry| !entry.candidate) {
            entry.candidate = true;
            self.candidates.push(id);
        }
    }

    fn remove(&mut self, id: u64) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        // Otherwise only a look drops the ids of removed sources, and there may never be one.
        if self.candidates.len() > 2 * self.entries.len() {
            self.candidates.retain(|id| self.entries.contains_key(id));
        }
        self.sockets -= usize::from(matches!(entry.source, Source::Socket(_)));
        if let (0, Some((_, awaited))) = (self.sockets, &mut self.waiter) {
            *awaited = None;
        }
        Some(entry)
    }
}

/// A source's place in a `Poller`. Dropping it removes the source.
pub struct Watch {
    shared: Arc<Mutex<Shared>>,
    id: u64,
}

impl Watch {
    /// Says that the source may have become ready, and gives the token of the thread to wake, if one waits.
    /// It may be called under the source's lock.
    #[must_use]
    pub fn raise(&self) -> Option<Token> {
        let mut shared = lock(&self.shared);
        shared.entries.get(&self.id)?;
        shared.nominate(self.id);
        shared.raised = true;
        shared.waiter.take().map(|(token, _)| token)
    }

    /// Whether the source was removed, or its `Poller` closed.
    pub fn is_removed(&self) -> bool {
        !lock(&self.shared).entries.contains_key(&self.id)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let entry = lock(&self.shared).remove(self.id);
        drop(entry);
    }
}

/// See the module's description. One thread uses it at a time.
#[derive(Default)]
pub struct Poller {
    shared: Arc<Mutex<Shared>>,
    last_id: u64,
    /// The ids of the latest look, last first.
    ready: Vec<u64>,
    asking: Vec<(u64, Source, Interest)>,
}

impl Poller {
    /// The id of the source added last.
    pub fn last_id(&self) -> u64 {
        self.last_id
    }

    /// Adds a channel, which must keep the watch.
    pub fn add_channel(&mut self, channel: Arc<dyn Watched>) -> Watch {
        self.add(Source::Channel(channel), Interest::READ)
    }

    /// Adds a socket, unless it is in a `Poller` already.
    pub fn add_socket(&mut self, end: &End) -> bool {
        let interest = if end.reads() { Interest::READ } else { Interest::WRITE };
        end.readiness().watch(end.slot(), || self.add(Source::Socket(end.socket().clone()), interest))
    }

    fn add(&mut self, source: Source, interest: Interest) -> Watch {
        self.last_id += 1;
        let mut shared = lock(&self.shared);
        shared.sockets += usize::from(matches!(source, Source::Socket(_)));
        shared.entries.insert(self.last_id, Entry { source, interest, candidate: false });
        shared.nominate(self.last_id);
        Watch { shared: self.shared.clone(), id: self.last_id }
    }

    /// Sets what makes a source count as ready. An id that was removed is ignored.
    pub fn want(&mut self, id: u64, interest: Interest) {
        let mut shared = lock(&self.shared);
        if let Some(entry) = shared.entries.get_mut(&id).filter(|entry| entry.interest != interest) {
            entry.interest = interest;
            shared.nominate(id);
        }
    }

    pub fn remove(&mut self, id: u64) {
        let entry = lock(&self.shared).remove(id);
        drop(entry);
    }

    pub fn has_sockets(&self) -> bool {
        lock(&self.shared).sockets > 0
    }

    /// Forgets the latest look, and any wait.
    pub fn reset(&mut self) {
        self.ready.clear();
        lock(&self.shared).waiter = None;
    }

    /// Finds the sources that are ready, and gives their number.
    pub fn look(&mut self) -> Attempt<usize> {
        self.ready.clear();
        let mut guard = lock(&self.shared);
        let shared = &mut *guard;
        shared.raised = false;
        for id in shared.candidates.drain(..) {
            if let Some(entry) = shared.entries.get_mut(&id) {
                entry.candidate = false;
                self.asking.push((id, entry.source.clone(), entry.interest));
            }
        }
        drop(guard);

        let mut retry = NEVER;
        self.asking.retain(|(id, source, interest)| match source.ask(*interest) {
            Err(Stall::Wait(_)) => false,
            Err(Stall::Until(time)) => {
                retry = Time::min(retry, time);
                true
            }
            Ok(()) | Err(Stall::Failed(_)) => {
                self.ready.push(*id);
                true
            }
        });
        let mut shared = lock(&self.shared);
        self.asking.iter().for_each(|&(id, ..)| shared.nominate(id));
        drop(shared);
        self.asking.clear();
        self.ready.reverse();
        match self.ready.len() {
            0 if retry == NEVER => Err(Stall::Wait(Interest::READ)),
            0 => Err(Stall::Until(retry)),
            count => Ok(count),
        }
    }

    pub fn bell(&self) -> Bell {
        Bell(self.shared.clone())
    }

    /// The next id of the latest look, leaving out sources that were removed since.
    pub fn next_ready(&mut self) -> Option<u64> {
        let shared = lock(&self.shared);
        std::iter::from_fn(|| self.ready.pop()).find(|id| shared.entries.contains_key(id))
    }
}

/// Where a thread waits for a [`Poller`].
pub struct Bell(Arc<Mutex<Shared>>);

impl Bell {
    /// Leaves `token` for the next source that speaks up, unless one has since the latest look.
    pub fn wait(&self, token: Token, awaited: Option<Awaited>) -> bool {
        let mut shared = lock(&self.0);
        if !shared.raised {
            shared.waiter = Some((token, awaited.filter(|_| shared.sockets > 0)));
        }
        !shared.raised
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        let shared = std::mem::take(&mut *lock(&self.shared));
        drop(shared);
    }
}

impl Source {
    fn ask(&self, interest: Interest) -> Attempt<()> {
        match self {
            Source::Channel(channel) if interest.read && channel.is_ready() => Ok(()),
            Source::Channel(_) => Err(Stall::Wait(interest)),
            Source::Socket(socket) if interest.write && socket.is_writable() => Ok(()),
            Source::Socket(socket) if interest.read => socket.await_input(Urge::Lazy),
            Source::Socket(_) => Err(Stall::Wait(interest)),
        }
    }
}

#[test]
fn removed_sources_leave_nothing_behind_without_a_look() {
    struct Idle;
    impl Watched for Idle {
        fn is_ready(&self) -> bool {
            false
        }
    }
    let mut poller = Poller::default();
    let _kept = poller.add_channel(Arc::new(Idle));
    for _ in 0..100 {
        drop(poller.add_channel(Arc::new(Idle)));
    }
    let candidates = &lock(&poller.shared).candidates;
    assert!(candidates.len() <= 2 && candidates.contains(&1), "{candidates:?}");
}
