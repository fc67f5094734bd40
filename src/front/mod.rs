//! From source text to checked code.
