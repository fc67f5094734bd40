//! How the world names a waiting thread, and how a source tells a `Poller` that it may be ready.

use std::mem::ManuallyDrop;

/// One wait of one thread, in the scheduler's own terms.
///
/// The world only keeps a token and hands it back, perhaps after the wait has ended for another reason; so `stamp` should
/// tell one wait from the next. A token that is dropped instead calls `release(thread)`, so `thread` may be a counted pointer.
pub struct Token {
    thread: usize,
    stamp: u64,
    release: fn(usize),
}

impl Token {
    pub fn new(thread: usize, stamp: u64, release: fn(usize)) -> Token {
        Token { thread, stamp, release }
    }

    /// The thread and the stamp, without calling `release`.
    pub fn into_parts(self) -> (usize, u64) {
        let token = ManuallyDrop::new(self);
        (token.thread, token.stamp)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        (self.release)(self.thread);
    }
}

/// A channel, as a `Poller` sees it.
pub trait Watched: Send + Sync {
    /// Whether it has a message or is closed. Called under no lock.
    fn is_ready(&self) -> bool;
}

/// A source's place in a `Poller`. Dropping it removes the source.
pub struct Watch {}

impl Watch {
    /// Says that the source may have become ready, and gives the token of the thread to wake, if one waits.
    /// It may be called under the source's lock.
    #[must_use]
    pub fn raise(&self) -> Option<Token> {
        None
    }

    /// Whether the source was removed, or its `Poller` closed.
    pub fn is_removed(&self) -> bool {
        true
    }
}
