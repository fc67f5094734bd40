//! The built-ins for text.

pub const TABLE: &[super::Builtin] = builtins![];
