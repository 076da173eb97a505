//! How far a release is, from the store alone: as a report, and as metrics.

pub mod gauges;
mod monitor;
mod report;
mod snapshot;

pub use self::monitor::{WATCH_EVERY, monitor};
pub use self::report::{Count, FailureReport, Report, SetReport, TableReport, Watcher};
pub use self::snapshot::Snapshot;
