//! Interned names. The table lasts as long as the process and grows only with distinct names.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};
use std::{cmp, fmt, ops};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// A name that is one word to copy, compare and hash. It derefs to its text.
#[derive(Clone, Copy)]
pub struct Symbol(&'static Entry);

struct Entry {
    text: &'static str,
    /// Of the text, not the address, so that maps of symbols iterate alike in every run.
    hash: u64,
}

static TABLE: Mutex<FxHashMap<&str, Symbol>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

const RECENT_NAMES: usize = 512;

thread_local! {
    /// The last name met with each hash. Most names recur, and then need not wait for the table's lock.
    static RECENT: [Cell<Option<Symbol>>; RECENT_NAMES] = const { [const { Cell::new(None) }; RECENT_NAMES] };
}

impl Symbol {
    pub fn new(text: &str) -> Symbol {
        let hash = FxBuildHasher.hash_one(text);
        RECENT.with(|recent| {
            let recent = &recent[hash as usize % RECENT_NAMES];
            let known = recent.get().filter(|symbol| symbol.0.hash == hash && symbol.0.text == text);
            let symbol = known.unwrap_or_else(|| Symbol::intern(text, hash));
            recent.set(Some(symbol));
            symbol
        })
    }

    #[inline(never)]
    fn intern(text: &str, hash: u64) -> Symbol {
        let mut table = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&symbol) = table.get(text) {
            return symbol;
        }
        let text: &str = String::leak(text.into());
        let symbol = Symbol(Box::leak(Box::new(Entry { text, hash })));
        table.insert(text, symbol);
        symbol
    }

    pub fn as_str(self) -> &'static str {
        self.0.text
    }

    /// Whether this could name a type rather than a region (card §1).
    pub fn is_capitalised(self) -> bool {
        self.starts_with(char::is_uppercase)
    }
}

impl ops::Deref for Symbol {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.0.text
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Symbol {
        Symbol::new(text)
    }
}

impl PartialEq for Symbol {
    #[inline]
    fn eq(&self, other: &Symbol) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Symbol {}

impl PartialEq<&str> for Symbol {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.0.text == *other
    }
}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Symbol) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Symbol) -> cmp::Ordering {
        self.0.text.cmp(other.0.text)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.text.fmt(f)
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.text.fmt(f)
    }
}
