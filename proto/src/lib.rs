//! What the parts of wikiparq say to each other, and where they put it.
//!
//! - `wikiparq.proto` defines the [`Plan`], the [`Job`]s, and the [`Record`]s of the ledger.
//! - A [`Task`] names one unit of work. Its job asks for it, and its record says that it is done.
//! - [`Layout`] spells every path in a store.
//! - The [`manifest`] describes a finished release to its readers.

mod layout;
pub mod manifest;
mod ownership;
mod plan;
pub mod sealed;
mod table;
mod tally;
mod task;

#[allow(missing_docs)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/wikiparq.rs"));
}

pub use generated::*;
pub use layout::{LATEST, Layout, MANIFEST, WORK};
pub use prost::Message;
pub use table::UNSPLIT;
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

/// Refuses what a later wikiparq stored.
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
