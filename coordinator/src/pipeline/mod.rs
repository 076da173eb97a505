//! Makes a release, in a straight line: resolve the source, plan, admit, drive, promote.
//!
//! `start.rs` calls the steps in order, and each has a file. `resume.rs` and `subset.rs` join at `supervise`.

mod admit;
mod conclude;
mod coordinator;
mod drive;
mod dry_run;
mod heartbeat;
mod outcome;
mod resolve;
mod resume;
mod start;
mod subset;
mod supervise;

pub use self::coordinator::{Coordinator, Observer};
pub use self::outcome::{DryRun, Forecast, Outcome, Released};
pub use self::subset::SubsetRequest;
