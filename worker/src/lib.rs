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

mod capacity;
pub mod cli;
mod context;
mod damage;
mod jobs;
mod merger;
mod run_files;
mod scratch_part;
mod serve;
pub mod source;
mod stats;
mod superseded;
mod worker;

pub use capacity::{Capacity, threads_or_cores};
pub use serve::serve;
pub use stats::register_metrics;
pub use worker::{Attempt, Worker};
