//! The values that the runtime keeps for a thread, outside its frames.

use std::sync::Arc;

use super::Chore;
use crate::bytecode::ir::FuncId;

/// A boxed kola value.
pub struct Kept {
    pub type_id: u64,
    pub address: u64,
    /// Frees the box at the address that it is called with.
    pub release: FuncId,
}

impl Kept {
    pub fn into_chore(self) -> Chore {
        Chore::Call(self.release, self.address)
    }
}

/// What a thread passes to those that it starts. Nothing in it changes while it is shared.
#[derive(Clone, Default)]
pub struct Inherited {
    /// Each as ` key=` and its value, escaped.
    tags: Vec<(String, String)>,
    values: Vec<Arc<Kept>>,
}

impl Inherited {
    /// Replaces a tag with the same key, so that a loop that tags each request stays flat.
    pub fn set_tag(&mut self, key: String, value: String) {
        match self.tags.iter_mut().find(|(old, _)| *old == key) {
            Some((_, old)) => *old = value,
            None => self.tags.push((key, value)),
        }
    }

    pub fn write_tags(&self, line: &mut String) {
        line.extend(self.tags.iter().flat_map(|(key, value)| [key.as_str(), value.as_str()]));
    }

    pub fn get(&self, type_id: u64) -> Option<&Kept> {
        self.values.iter().map(Arc::as_ref).find(|value| value.type_id == type_id)
    }

    /// Gives the value of the same type that this replaces, if no other thread has it.
    pub fn set(&mut self, value: Kept) -> Option<Kept> {
        let old = self.values.iter().position(|old| old.type_id == value.type_id);
        self.values.push(Arc::new(value));
        Arc::into_inner(self.values.swap_remove(old?))
    }

    /// Gives up a share, and gives the values that no other thread has.
    pub fn release(self: Arc<Self>) -> impl Iterator<Item = Kept> {
        Arc::into_inner(self).into_iter().flat_map(|last| last.values).filter_map(Arc::into_inner)
    }
}

/// What a thread does not pass on.
#[derive(Default)]
pub struct Own {
    pub name: Option<String>,
    /// One of each type.
    pub values: Vec<Kept>,
}
