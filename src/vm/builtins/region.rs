//! The built-ins for region.

pub const TABLE: &[super::Builtin] = builtins![];
