//! Turns Wikidata's JSON dump into a release of sorted Parquet tables.
//!
//! ```
//! use wikiparq::{Coordinator, Request, Settings};
//! use wikiparq_release::{Catalogue, Silent, read};
//!
//! # fn main() -> anyhow::Result<()> {
//! let folder = tempfile::tempdir()?;
//! let dump = folder.path().join("dump.json");
//! std::fs::write(&dump, r#"{"id":"Q42","labels":{"en":{"language":"en","value":"Douglas Adams"}}}"#)?;
//!
//! let catalogue = Catalogue::open(&folder.path().join("store").to_string_lossy().parse()?)?;
//! let coordinator = Coordinator::new(&catalogue, Settings::default(), &Silent);
//! coordinator.release(&Request::of(dump.to_string_lossy()))?;
//!
//! let latest = catalogue.promoted(None)?;
//! let entities = read::get_json(&latest, &["Q42"], 1)?;
//! assert_eq!(entities.found[0]["labels"]["en"]["value"], "Douglas Adams");
//! # Ok(())
//! # }
//! ```
//!
//! A [`Coordinator`] decides what is ready, and moves data only to bring a source in. [`wikiparq_release`] lists and
//! reads what it has made.
//!
//! - `pipeline` is the way from a [`Request`] to a release, and `source` examines and fetches what the user gave.
//! - [`planner`] is a pure function from the plan and the ledger to the tasks that are ready.
//! - [`driver`] sends those as jobs, and reads the ledger as replies come in.
//! - [`status`] tells how far a release is, and `hub` publishes one.
//! - [`cli`] is the command line. Nothing else prints, asks or exits.

pub mod cli;
pub mod driver;
#[cfg(feature = "hub")]
pub mod hub;
mod pipeline;
pub mod planner;
mod settings;
mod source;
pub mod status;

pub use pipeline::{Coordinator, DryRun, Forecast, Observer, Outcome, Released, SubsetRequest};
pub use settings::Settings;
pub use source::Request;
pub use source::estimate::Estimate;
pub use source::site::Format;
