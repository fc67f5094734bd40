//! The built-ins for threads.

pub const TABLES: &[&[super::Builtin]] = &[];
