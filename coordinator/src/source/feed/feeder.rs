//! The state that fetching, ingesting and uploading a source share.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use wikiparq_proto::{Plan, Record, Task};
use wikiparq_release::Release;

use super::window::Window;
use crate::source::handle::SourceHandle;

/// Does the tasks of the stage that brings a source in.
pub(crate) struct Feeder {
    pub(crate) release: Release,
    pub(crate) plan: Plan,
    pub(crate) handle: SourceHandle,
    pub(crate) window: Arc<Window>,
    /// The pieces that have a record, and have to be stored again.
    pub(crate) lost: BTreeSet<u32>,
    /// Tells the driver that a task is done.
    pub(crate) announce: Box<dyn Fn(Task) + Send + Sync>,
}

impl Feeder {
    /// Writes the record of a task whose files are in the store, and tells the driver.
    pub(super) fn record(&self, task: Task, started_ms: i64, record: Record) -> Result<()> {
        self.release.put_record(self.plan.id(), task, started_ms, record)?;
        (self.announce)(task);
        Ok(())
    }
}
