//! Files in a folder or a bucket.

mod contract;
mod fenced;
mod folder;
mod location;
mod s3;

use std::sync::Arc;

pub use contract::{Draft, Listing, Store, optional};
pub use fenced::Fenced;
pub use folder::{Folder, is_draft};
pub use location::{Location, expand_home};
pub use s3::S3;

/// The store at a location. Nothing is read or made yet.
pub fn open(location: &Location) -> Arc<dyn Store> {
    match location {
        Location::Folder(root) => Arc::new(Folder::new(root.clone())),
        Location::S3 { bucket, key } => Arc::new(S3::new(bucket, key)),
    }
}
