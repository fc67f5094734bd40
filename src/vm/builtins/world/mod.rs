//! The built-ins for world.

pub const TABLES: &[&[super::Builtin]] = &[];
