//! Copies processed tables into the store, for workers that cannot see the coordinator's disk.

use std::io;

use anyhow::{Result, ensure};
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::optional;
use wikiparq_proto::{Input, Layout, Record, Stage, Step, Task, now_ms};
use wikiparq_release::{Access, Ledger};

use super::Feeder;

const CHUNKS_AT_ONCE: usize = 3;

impl Feeder {
    pub(super) fn upload_tables(&self) -> Result<()> {
        let ledger = Ledger::load(&self.release, &self.plan)?;
        let tasks = (0..self.plan.fetch_count()).map(|index| Stage::whole(Step::Fetch).task(index));
        in_parallel(CHUNKS_AT_ONCE, tasks.filter(|&task| !ledger.has(task)), |task| self.upload_chunk(task)).map(drop)
    }

    fn upload_chunk(&self, task: Task) -> Result<()> {
        let chunk = &self.plan.chunks[task.index as usize];
        let started = now_ms();
        let store = Access::Unlimited.store(&self.plan.source.location)?;
        let mut drafts = Vec::new();
        for table in self.plan.processed_tables().filter(|&table| self.plan.builds(table)) {
            let path = Layout::processed_chunk(
                (self.plan.input() == Input::Processed).then_some(chunk.set()),
                table,
                chunk.number,
            );
            // A missing file fails its own chunk, and no other.
            if let Some(size) = optional(store.size(&path))? {
                let mut draft = self.release.draft(&(self.release.layout.source() + &path));
                io::copy(&mut store.stream(&path, size, 0..size)?, &mut draft)?;
                drafts.push(draft);
            }
        }
        ensure!(!self.window.is_closed(), "stopped");
        self.release.store.commit(drafts)?;
        self.record(task, started, Record::default())
    }
}
