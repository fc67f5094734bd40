//! What is outside the program.
