//! From source text to checked code.

pub mod diagnostic;
pub mod source;
pub mod syntax;

pub use diagnostic::{Diagnostic, Level};
pub use source::{FileId, Sources, Span};
