//! What each kind of job does. They return drafts and a record, and nothing counts until that record is written.

mod assigner;
mod derive;
mod figures;
mod merge;
mod partition;
mod seal;
mod sidecars;
mod sort;
mod survey;

use wikiparq_backend::store::Draft;
use wikiparq_proto::{Assignment, Plan, Record, Set, Stage, Step, Table, Task};

pub use self::figures::{default_key, figures_basis};
use crate::{Access, JobError, Release, Result};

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

pub(crate) fn run(context: &Context) -> Result<Output> {
    match context.task.stage.step {
        Step::Partition => partition::run(context),
        Step::Group => merge::group(context),
        Step::Prepare => derive::prepare(context),
        Step::Derive => derive::run(context),
        Step::Survey | Step::Resurvey => survey::run(context),
        Step::Compact => merge::compact(context),
        Step::Sort => sort::run(context),
        Step::Seal => seal::run(context),
        Step::Figures => figures::run(context),
        step => Err(JobError::Fatal(format!("{step} is the coordinator's work"))),
    }
}

impl Context<'_> {
    /// The set and table of a job that has one.
    fn home(&self) -> (Set, Table) {
        (self.task.stage.set, self.task.stage.table.unwrap_or_default())
    }

    /// The record of a stage that has one task.
    pub(crate) fn record(&self, stage: Stage) -> Result<Record> {
        Ok(self.release.records(self.plan_id, [stage.task(0)])?.remove(0))
    }

    /// The record of the survey that shared out this table's parts.
    fn last_survey(&self) -> Result<(Task, Record)> {
        let first = self.task.stage.at(Step::Survey);
        let record = self.record(first)?;
        let second = first.at(Step::Resurvey);
        if record.compacting() { Ok((second.task(0), self.record(second)?)) } else { Ok((first.task(0), record)) }
    }

    /// This job's share of its stage.
    fn assignment(&self) -> Result<Assignment> {
        let path = self.release.layout.assignment(self.task);
        if let Some(assignment) = self.release.message(&path)? {
            return Ok(assignment);
        }
        let writer = match self.task.stage.step {
            Step::Derive => self.task.stage.at(Step::Prepare).task(0),
            Step::Compact => self.task.stage.at(Step::Survey).task(0),
            _ => self.last_survey()?.0,
        };
        Err(JobError::damaged(writer, format!("{path} is missing or fails its checksum")))
    }

    /// Those of `chunks` that write runs of a table.
    fn partitions(&self, chunks: std::ops::Range<u32>, set: Set, table: Table) -> Vec<Task> {
        let writers = chunks.filter(|&chunk| self.plan.partitioned(chunk).contains(&(set, table)));
        writers.map(|chunk| Stage::whole(Step::Partition).task(chunk)).collect()
    }

    /// Every chunk.
    fn chunks(&self) -> Result<std::ops::Range<u32>> {
        Ok(0..match self.plan.chunk_count() {
            Some(count) => count,
            None => self.record(Stage::whole(Step::Check))?.assignments(),
        })
    }
}
