//! What wikiparq stores and sends, and where in a store it goes.
//!
//! - `wikiparq.proto` defines the [`Plan`], the [`Job`]s, and the [`Record`]s of the ledger.
//! - A [`Task`] names one unit of work. Its job asks for it, and its record says that it is done.
//! - [`tables`] declares each table once, as a [`TableSpec`].
//! - [`Layout`] spells every path in a store.
//! - The [`manifest`] describes a finished release to its readers.

pub mod checksummed;
mod filters;
mod layout;
pub mod location;
pub mod manifest;
mod messages;
mod ownership;
mod plan;
pub mod schema;
pub mod snaks;
mod table_spec;
pub mod tables;
mod tally;
mod task;

#[allow(missing_docs)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/wikiparq.rs"));
}

pub use generated::*;
pub use layout::{LATEST, Layout, MANIFEST, WORK};
pub use prost::Message;
pub use table_spec::{Audience, Processed, Split, TableSpec, UNSPLIT};
pub use tables::Table;
pub use tally::Tallies;
pub use task::{Stage, Step, Task};

/// The version of everything that a store holds: plan, ledger, scratch and manifest.
pub const FORMAT_VERSION: u32 = 1;

/// The version of jobs, of replies, and of the bytes that a job writes: two workers may do one job at the same time.
/// Each version has its own queue.
pub const PROTOCOL_VERSION: u32 = 3;

/// A name or message that cannot be what it claims to be.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Refuses stored data of another format version, which a later wikiparq wrote.
pub fn check_format(what: &str, format: u32) -> Result<(), Invalid> {
    if format == FORMAT_VERSION {
        return Ok(());
    }
    Err(Invalid(format!("{what} has format version {format}, and this wikiparq reads {FORMAT_VERSION}: upgrade it")))
}

/// Milliseconds since 1970, as records and heartbeats hold them.
pub fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
