//! Collects the damaged inputs that a job meets.

use std::collections::BTreeSet;

use wikiparq_proto::Task;
use wikiparq_release::{ReleaseError, Result};

/// Lets a job go on past damaged inputs, so that it can name them all, and one round repairs them.
#[derive(Default)]
pub(crate) struct Damage {
    writers: BTreeSet<Task>,
    first_cause: Option<String>,
}

impl Damage {
    /// Keeps an error that is damage, and passes any other on.
    pub(crate) fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        let Err(ReleaseError::Damaged { writers, cause }) = result else { return result.map(Some) };
        self.writers.extend(writers);
        self.first_cause.get_or_insert(cause);
        Ok(None)
    }

    /// Fails if any damage was noted, and names every task to do again.
    pub(crate) fn check(self) -> Result<()> {
        self.first_cause.map_or(Ok(()), |cause| Err(ReleaseError::Damaged { writers: self.writers, cause }))
    }
}
