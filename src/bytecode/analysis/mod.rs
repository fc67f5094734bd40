//! Facts about IR that the optimiser, the encoder and the native tier share.

mod calls;
mod cfg;
mod liveness;

pub use calls::CallGraph;
pub use cfg::{Cfg, Loop, Visit};
pub use liveness::Liveness;
