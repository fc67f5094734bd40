//! Decides who runs next.
