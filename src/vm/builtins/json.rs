//! The built-ins for json.

pub const TABLE: &[super::Builtin] = builtins![];
