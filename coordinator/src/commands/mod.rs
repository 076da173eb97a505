//! What each command does.

mod adopt;
pub(crate) mod begin;
pub(crate) mod diff;
pub(crate) mod download;
mod dry_run;
pub(crate) mod get;
#[cfg(feature = "hub")]
pub(crate) mod hub;
mod on_site;
pub(crate) mod proceed;
mod runner;
mod shelf;
pub(crate) mod status;
pub(crate) mod upkeep;
pub(crate) mod verify;

pub(crate) use shelf::Shelf;
