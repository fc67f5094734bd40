//! Sizes and offsets of types.
