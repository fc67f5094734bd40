//! The built-ins for http.

pub const TABLE: &[super::Builtin] = builtins![];
