//! The records of a release, in memory.

use std::collections::BTreeMap;

use wikiparq_backend::in_parallel;
use wikiparq_proto::{Fetched, Notes, Plan, Record, Set, Stage, Step, Table, Tallies, Task};

use crate::{Release, Result};

/// The records of a release's finished tasks.
#[derive(Clone, Default)]
pub struct Ledger {
    stages: BTreeMap<Stage, Done>,
    tallies: Tallies,
}

#[derive(Clone, Default)]
struct Done {
    records: BTreeMap<u32, Record>,
    /// How many tasks are done from the first on, without a gap.
    leading: u32,
}

impl Ledger {
    /// Reads every record of a plan.
    pub fn load(release: &Release, plan: &Plan) -> Result<Ledger> {
        let mut ledger = Ledger::default();
        ledger.refresh(release, plan)?;
        Ok(ledger)
    }

    /// Reads the records that are not in memory yet.
    pub fn refresh(&mut self, release: &Release, plan: &Plan) -> Result<()> {
        let plan = plan.id();
        let mut unknown = Vec::new();
        for set in Set::ALL {
            let files = release.store.list(&release.layout.state(set))?;
            unknown.extend(
                files
                    .iter()
                    .filter_map(|(path, _)| release.layout.task_of_record(set, path))
                    .filter(|&task| !self.has(task)),
            );
        }
        let read = |task| release.record(plan, task).map(|record| Some(task).zip(record));
        let found: Vec<_> = in_parallel(release.store.concurrency(), unknown, read)?.into_iter().flatten().collect();
        found.into_iter().for_each(|(task, record)| self.insert(task, record));
        Ok(())
    }

    /// Notes that a task is done.
    pub fn insert(&mut self, task: Task, record: Record) {
        if self.has(task) {
            return;
        }
        self.tallies.add(&record.tallies);
        let done = self.stages.entry(task.stage).or_default();
        done.records.insert(task.index, record);
        while done.records.contains_key(&done.leading) {
            done.leading += 1;
        }
    }

    /// Treats a task as not done, though the store has its record. The task must have counted no rows.
    pub fn forget(&mut self, task: Task) {
        if let Some(done) = self.stages.get_mut(&task.stage) {
            done.records.remove(&task.index);
            done.leading = done.leading.min(task.index);
        }
    }

    /// What is known of a fetched piece of a dump.
    pub fn fetched(&self, piece: u32) -> Option<&Fetched> {
        self.get(Stage::whole(Step::Fetch).task(piece))?.fetched.as_ref()
    }

    /// A task's record.
    pub fn get(&self, task: Task) -> Option<&Record> {
        self.stages.get(&task.stage)?.records.get(&task.index)
    }

    /// Whether a task is done.
    pub fn has(&self, task: Task) -> bool {
        self.get(task).is_some()
    }

    /// The record of a stage that has one task.
    pub fn only(&self, stage: Stage) -> Option<&Record> {
        self.get(stage.task(0))
    }

    /// A stage's records, in order of task.
    pub fn of(&self, stage: Stage) -> impl DoubleEndedIterator<Item = (u32, &Record)> + Clone {
        self.stages.get(&stage).into_iter().flat_map(|done| &done.records).map(|(&index, record)| (index, record))
    }

    /// Every record.
    pub fn all(&self) -> impl Iterator<Item = &Record> {
        self.stages.values().flat_map(|done| done.records.values())
    }

    /// How many of a stage's tasks are done.
    pub fn count(&self, stage: Stage) -> u32 {
        self.stages.get(&stage).map_or(0, |done| done.records.len() as u32)
    }

    /// How many of a stage's tasks are done from the first on, without a gap.
    pub fn leading(&self, stage: Stage) -> u32 {
        self.stages.get(&stage).map_or(0, |done| done.leading)
    }

    /// The sum of every record's tallies.
    pub fn tallies(&self) -> &Tallies {
        &self.tallies
    }

    /// What the parser noticed in all chunks.
    pub fn notes(&self) -> Notes {
        let mut notes = Notes::default();
        self.of(Stage::whole(Step::Partition))
            .filter_map(|(_, record)| record.notes.as_ref())
            .for_each(|chunk| notes.add(chunk));
        notes
    }

    /// A sealed table's record, which lists its parts.
    pub fn sealed(&self, set: Set, table: Table) -> Option<&Record> {
        self.only(Stage::of(set, table, Step::Seal))
    }
}
