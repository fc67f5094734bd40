//! The parser, the messages, and the tools that stand on the front end alone.

mod corpus;
mod damage;
mod doc;
mod format;
mod grammar;
mod limits;
mod lsp;
mod mistakes;
mod tour;
