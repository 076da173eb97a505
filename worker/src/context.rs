//! What a job may look at, and what it hands back.

use wikiparq_backend::store::Draft;
use wikiparq_proto::{Assignment, Plan, Record, Set, Stage, Step, Table, Task};
use wikiparq_release::{Access, Release, ReleaseError, Result};

/// A job, with all that it may look at.
pub(crate) struct Context<'a> {
    pub(crate) release: &'a Release,
    pub(crate) plan: &'a Plan,
    pub(crate) plan_id: u64,
    pub(crate) task: Task,
    pub(crate) access: &'a Access,
}

/// What a job made.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) files: Vec<Box<dyn Draft>>,
    pub(crate) record: Record,
    /// Files and folders to delete once the record is written.
    pub(crate) needless: Vec<String>,
}

impl Context<'_> {
    /// The set and table of a job that has one.
    pub(crate) fn home(&self) -> (Set, Table) {
        (self.task.stage.set, self.task.stage.table.unwrap_or_default())
    }

    /// The record of a stage that has one task.
    pub(crate) fn record(&self, stage: Stage) -> Result<Record> {
        Ok(self.release.records(self.plan_id, [stage.task(0)])?.remove(0))
    }

    /// The record of the survey that shared out this table's parts.
    pub(crate) fn last_survey(&self) -> Result<(Task, Record)> {
        let first = self.task.stage.at(Step::Survey);
        let record = self.record(first)?;
        let second = first.at(Step::Resurvey);
        if record.compacting() { Ok((second.task(0), self.record(second)?)) } else { Ok((first.task(0), record)) }
    }

    /// This job's share of its stage.
    pub(crate) fn assignment(&self) -> Result<Assignment> {
        let path = self.release.layout.assignment(self.task);
        if let Some(assignment) = self.release.message(&path)? {
            return Ok(assignment);
        }
        let writer = match self.task.stage.step {
            Step::Derive => self.task.stage.at(Step::Prepare).task(0),
            Step::Compact => self.task.stage.at(Step::Survey).task(0),
            _ => self.last_survey()?.0,
        };
        Err(ReleaseError::damaged(writer, format!("{path} is missing or fails its checksum")))
    }

    /// The partition tasks among `chunks` that write runs of a table.
    pub(crate) fn partition_tasks(&self, chunks: std::ops::Range<u32>, set: Set, table: Table) -> Vec<Task> {
        let writers = chunks.filter(|&chunk| self.plan.partitioned(chunk).contains(&(set, table)));
        writers.map(|chunk| Stage::whole(Step::Partition).task(chunk)).collect()
    }

    /// The indexes of all chunks.
    pub(crate) fn chunks(&self) -> Result<std::ops::Range<u32>> {
        Ok(0..match self.plan.chunk_count() {
            Some(count) => count,
            None => self.record(Stage::whole(Step::Check))?.assignments(),
        })
    }

    /// Whether this task's runs of a table are Parquet files, one per key.
    pub(crate) fn writes_parquet(&self, table: Table) -> bool {
        self.task.stage.step == Step::Partition && self.is_per_key(table)
    }

    fn is_per_key(&self, table: Table) -> bool {
        self.plan.file_per_key && (table.is_public() || table == Table::Refs)
    }

    /// The file that holds a writer's runs of a key.
    pub(crate) fn run_file(&self, writer: Task, set: Set, table: Table, key: &str) -> String {
        let layout = &self.release.layout;
        let step = writer.stage.step;
        let number = self.plan.file_number(writer, set);
        if step == Step::Partition && self.is_per_key(table) {
            layout.partition_file(number, set, table, key)
        } else {
            layout.shared_runs(step, number, set, table)
        }
    }

    /// The sidecar that lists a writer's runs.
    pub(crate) fn sidecar(&self, writer: Task, set: Set, table: Table) -> String {
        self.release.layout.sidecar(writer.stage.step, self.plan.file_number(writer, set), set, table)
    }
}
