//! Joins fibers to the scheduler.

/// One worker's part of a run.
pub struct Local;
