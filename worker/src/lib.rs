//! Runs jobs against a store. A worker moves data, decides nothing, and keeps nothing between jobs.
//!
//! ```text
//! take ─▶ done already? plan changed? ─▶ work ─▶ the same two questions ─▶ outputs ─▶ RECORD ─▶ reply ─▶ acknowledge
//!                                         │
//!                                         └─ error ─▶ the same two questions ─▶ retry, or reply with the failure
//! ```
//!
//! The record is the one write that makes a result count. Outputs depend only on the plan, so a job that runs twice,
//! even at the same time, writes the same bytes twice.

mod access;
mod blocks;
mod cursor;
mod error;
mod jobs;
mod losers;
pub mod options;
pub mod parts;
mod release;
mod runs;
mod serve;
pub mod source;
mod stats;
mod worker;

pub use access::Access;
pub use cursor::Cursor;
pub use error::{JobError, Result};
pub use jobs::{default_key, figures_basis};
pub use release::{Holdings, Release};
pub use serve::{Capacity, serve};
pub use stats::register_metrics;
pub use worker::{Attempt, Worker};
