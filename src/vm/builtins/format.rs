//! The built-ins for format.

pub const TABLE: &[super::Builtin] = builtins![];
