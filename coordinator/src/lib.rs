//! The coordinator: it decides what is ready, and moves data only to bring a source in.
//!
//! - `source` examines what the user gave, and makes a plan.
//! - [`planner`] is a pure function from the plan and the ledger to the tasks that are ready.
//! - [`driver`] publishes those as jobs and reads the ledger as replies come in.
//! - [`finish`] writes the cards, checks the counts, and promotes the release.
//! - `published` reads a finished release by its manifest.
//! - `arguments` declares each command, `commands` has what it does, and [`cli`] joins the two.

mod arguments;
mod catalogue;
mod claim_flag;
pub mod cli;
mod commands;
pub mod driver;
pub mod finish;
mod ids;
mod interrupt;
mod keys;
mod meter;
mod output;
pub mod planner;
mod published;
mod source;
mod words;
