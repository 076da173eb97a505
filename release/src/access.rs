//! Which stores and sources a worker will touch. A job is untrusted input.

use std::sync::Arc;

use wikiparq_backend::store::{self, Location, Store};

use crate::{ReleaseError, Result};

/// Opens the locations that jobs and plans name.
#[derive(Clone)]
pub enum Access {
    /// Anything: the jobs come from this very process.
    Unlimited,
    /// Only what lies under one of these locations. If there are none: any bucket, and no local path.
    Under(Vec<Location>),
    /// This store, whatever is asked for.
    Only(Arc<dyn Store>),
}

impl Access {
    /// The store at a location.
    pub fn store(&self, location: &str) -> Result<Arc<dyn Store>> {
        Ok(self.open(&self.check(location)?))
    }

    /// The store that holds a file, and the file's path in it.
    pub fn file(&self, location: &str) -> Result<(Arc<dyn Store>, String)> {
        let (folder, name) = self.check(location)?.split();
        Ok((self.open(&folder), name))
    }

    fn open(&self, location: &Location) -> Arc<dyn Store> {
        if let Access::Only(store) = self { store.clone() } else { store::open(location) }
    }

    fn check(&self, text: &str) -> Result<Location> {
        let location: Location = text.parse()?;
        let allowed = match self {
            Access::Under(prefixes) if prefixes.is_empty() => matches!(location, Location::S3 { .. }),
            Access::Under(prefixes) => prefixes.iter().any(|prefix| location.is_under(prefix)),
            Access::Unlimited | Access::Only(_) => true,
        };
        if !allowed {
            return Err(ReleaseError::Fatal(format!(
                "the worker may not touch {location}: start it with --allow for that"
            )));
        }
        Ok(location)
    }
}
