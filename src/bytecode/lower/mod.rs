//! From checked code to IR.
