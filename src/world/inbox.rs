//! The reading half of the stream calls, shared by connections, files and standard input.
//!
//! Bytes leave an inbox only when a whole request can be met, so a read that is cut off has taken nothing.

use std::cell::Cell;
use std::io::{self, ErrorKind};

use super::{Attempt, Stall};

/// The most that one system call reads, and more than any datagram.
const CHUNK: usize = 64 * 1024;

thread_local! {
    /// Reads land here first, so that an idle stream needs no buffer of its own.
    static SCRATCH: Cell<Option<Box<[u8]>>> = const { Cell::new(None) };
}

/// This OS thread's buffer, until it is dropped.
pub(super) struct Scratch(pub Box<[u8]>);

impl Scratch {
    #[inline(always)]
    pub fn take() -> Scratch {
        Scratch(SCRATCH.take().unwrap_or_else(|| vec![0; CHUNK].into()))
    }
}

impl Drop for Scratch {
    #[inline(always)]
    fn drop(&mut self) {
        SCRATCH.set(Some(std::mem::take(&mut self.0)));
    }
}

/// What a read asks for.
#[derive(Clone, Copy, Debug)]
pub enum Want {
    /// Whatever is there.
    Some,
    Exact(usize),
    /// A line of UTF-8 and at most this many bytes, without its LF or CRLF.
    Line(usize),
    /// This many bytes, or fewer if the stream ends first.
    UpTo(usize),
}

/// What a last line without a line end counts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unended {
    Line,
    Error,
}

#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    start: usize,
    /// How many bytes after `start` are known to hold no LF.
    scanned: usize,
    /// An error met while reading ahead, to be reported after the bytes before it.
    error: Option<io::Error>,
}

impl Inbox {
    pub fn held(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        if self.start > self.held().len() {
            self.bytes.drain(..self.start);
            self.start = 0;
        }
        self.bytes.extend_from_slice(bytes);
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
        self.scanned = self.scanned.saturating_sub(count);
        if self.held().is_empty() {
            (self.bytes, self.start) = (Vec::new(), 0);
        }
    }

    /// Reads at most `limit` bytes ahead. Succeeds if a read would now give bytes, an error or the end.
    pub fn read_ahead(
        &mut self,
        limit: usize,
        source: impl FnOnce(&mut [u8]) -> Attempt<usize>,
    ) -> Attempt<()> {
        if self.error.is_some() {
            return Ok(());
        }
        let scratch = &mut Scratch::take().0;
        match source(&mut scratch[..limit.min(CHUNK)]) {
            Ok(count) => self.extend(&scratch[..count]),
            Err(Stall::Failed(error)) => self.error = Some(error),
            Err(stall) => return Err(stall),
        }
        Ok(())
    }

    /// Hands `sink` what `want` asks for, reading from `source` as needed. Gives `None` at a clean end.
    #[inline(always)]
    pub fn take<T>(
        &mut self,
        want: Want,
        unended: Unended,
        mut source: impl FnMut(&mut [u8]) -> Attempt<usize>,
        sink: impl FnOnce(&[u8]) -> T,
    ) -> Attempt<Option<T>> {
        let (len, used) = loop {
            if let Some(found) = self.find(want)? {
                break found;
            }
            if let Some(error) = self.error.take() {
                return Err(error.into());
            }
            let held = self.held().len();
            let scratch = &mut Scratch::take().0;
            match (source(scratch)?, want) {
                (0, Want::UpTo(_)) => break (held, held),
                (0, Want::Exact(_)) => return Err(ended(format!("early, after {held} bytes"))),
                (0, _) if held == 0 => return Ok(None),
                (0, _) if unended == Unended::Line => break (held, held),
                (0, _) => return Err(ended("in the middle of a line".into())),
                (count, Want::Some) => return Ok(Some(sink(&scratch[..count]))),
                (count, _) => self.extend(&scratch[..count]),
            }
        };
        let bytes = &self.held()[..len];
        let taken = match want {
            Want::Line(max) if len > max => return Err(too_long(max).into()),
            Want::Line(_) if !bytes.is_ascii() && str::from_utf8(bytes).is_err() => {
                Err(io::Error::new(ErrorKind::InvalidData, "the line is not UTF-8").into())
            }
            _ => Ok(Some(sink(bytes))),
        };
        self.consume(used);
        taken
    }

    /// If the bytes held meet `want`: how many to hand over, and how many that uses up.
    #[inline]
    fn find(&mut self, want: Want) -> io::Result<Option<(usize, usize)>> {
        let held = &self.bytes[self.start..];
        Ok(match want {
            Want::Some => (!held.is_empty()).then_some((held.len(), held.len())),
            Want::Exact(count) | Want::UpTo(count) => (held.len() >= count).then_some((count, count)),
            Want::Line(max) => {
                let end = memchr::memchr(b'\n', &held[self.scanned..]).map(|found| self.scanned + found);
                self.scanned = end.unwrap_or(held.len());
                let len = self.scanned - usize::from(held[..self.scanned].ends_with(b"\r"));
                if len > max {
                    return Err(too_long(max));
                }
                end.map(|end| (len, end + 1))
            }
        })
    }
}

fn ended(place: String) -> Stall {
    io::Error::new(ErrorKind::UnexpectedEof, format!("the stream ended {place}")).into()
}

fn too_long(max: usize) -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, format!("the line is longer than {max} bytes"))
}
