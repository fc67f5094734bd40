//! From checked code to bytecode.
