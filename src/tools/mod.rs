//! The commands of the `kola` binary.
