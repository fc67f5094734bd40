//! What is known to be in memory at a point, so that it need not be loaded again.
//!
//! No other thread can write what this one sees, so only its own stores and calls change it.

use crate::bytecode::ir::{Access, Alias, Constant, Function, Inst, Op, Value};

/// Remembering more keeps values alive for longer than reloading them costs.
const MAX_KNOWN: usize = 24;

#[derive(Clone, Copy, PartialEq)]
struct Known {
    address: Value,
    access: Access,
    value: Value,
}

#[derive(Clone, Default)]
pub struct Memory(Vec<Known>);

impl Memory {
    pub fn recall(&self, address: Value, access: Access) -> Option<Value> {
        let same_width = |known: Access| {
            known.scalar == access.scalar || known.scalar.bytes() + access.scalar.bytes() == 16
        };
        let found = self.0.iter().find(|known| {
            known.address == address && known.access.offset == access.offset && same_width(known.access)
        });
        found.map(|known| known.value)
    }

    pub fn remember(&mut self, address: Value, access: Access, value: Value) {
        if self.0.len() == MAX_KNOWN {
            self.0.remove(0);
        }
        self.0.push(Known { address, access, value });
    }

    /// Keeps what is known on another path too.
    pub fn join(&mut self, other: &Memory) {
        self.0.retain(|known| other.0.contains(known));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Forgets what an instruction may overwrite.
    pub fn clobber(&mut self, function: &Function, inst: &Inst) {
        match inst.op {
            Op::Store(access) => self.0.retain(|known| !may_overlap(function, known, inst.args[0], access)),
            op if op.is_call() || op == Op::Copy => self.0.clear(),
            // The block may come back from `Alloc`, with other contents.
            Op::Free => self.0.retain(|known| function.constant_of(known.address).is_some()),
            _ => {}
        }
    }
}

fn may_overlap(function: &Function, known: &Known, address: Value, access: Access) -> bool {
    if known.address == address {
        let bytes = |access: Access| {
            (i64::from(access.offset), i64::from(access.offset) + i64::from(access.scalar.bytes()))
        };
        let (a, b) = (bytes(known.access), bytes(access));
        return a.0 < b.1 && b.0 < a.1;
    }
    match (function.constant_of(known.address), function.constant_of(address)) {
        (Some(Constant::Slot(a, _)), Some(Constant::Slot(b, _))) => a == b,
        (Some(Constant::Data(_)), _) => false,
        _ => !matches!(
            (known.access.alias, access.alias),
            (Alias::Plain, Alias::Owner) | (Alias::Owner, Alias::Plain)
        ),
    }
}
