//! The releases in a store. Functions return values: nothing here prints, exits or asks.
//!
//! - A [`Catalogue`] is a store's releases as a whole: which there are, which is the latest, and which may go.
//! - A [`Release`] is one of them at any stage, and its [`Ledger`] says what is done. [`promote`] makes it whole.
//! - A [`Promoted`] release is whole, and [`read`] gets, compares, verifies and copies it.
//! - [`texts`] renders its cards and views, and [`user_input`] reads ids and codes as people type them.
//!
//! The `wikiparq` crate makes releases, and its docs open with an example that makes one and reads it.

mod access;
pub mod catalogue;
mod error;
mod hashed;
pub mod human;
mod ledger;
mod progress;
mod promoted;
pub mod read;
mod release;
mod stored_file;
pub mod texts;
pub mod user_input;
mod write_manifest;

pub use access::Access;
pub use catalogue::Catalogue;
pub use error::{ReleaseError, Result};
pub use hashed::Hashed;
pub use ledger::Ledger;
pub use progress::{Meter, Progress, Silent};
pub use promoted::{Inspected, LostParts, Promoted};
pub use release::{FilesByOwner, Release};
pub use stored_file::StoredFile;
pub use write_manifest::{LatestUpdate, promote};
