//! Shares out a table's compactions or its parts.
//!
//! A table with too many blocks to hold is surveyed a batch of keys at a time, and its sidecars are read for each.

use std::collections::{BTreeMap, BTreeSet};

use wikiparq_proto::{Record, Stage, Step, Task};
use wikiparq_release::Result;
use wikiparq_tables::sort::survey::Survey;

use super::assigner::Assigner;
use super::sidecars;
use crate::context::{Context, Output};

pub(super) fn run(context: &Context) -> Result<Output> {
    let writers = Writers::of(context)?;
    let (census, whole) = sidecars::count(context, &writers.first)?;
    let batches = census.batches();
    let whole = whole.zip(batches.first()).map(|(first, keys)| writers.batch(context, first, keys)).transpose()?;
    let read = |keys: &BTreeSet<&str>| writers.batch(context, survey(context, &writers.first, keys)?, keys);

    if context.task.stage.step == Step::Survey {
        let mut compactions = Assigner::new(context, Step::Compact);
        let mut compact = |batch: &Batch| compactions.add(batch.survey.compactions(context.plan));
        match &whole {
            Some(batch) => compact(batch)?,
            None => census.large_batches(context.plan).iter().try_for_each(|keys| compact(&read(keys)?))?,
        }
        if compactions.any() {
            return Ok(compactions.finish(Record { compacting: Some(true), ..Record::default() }));
        }
    }
    let mut sorts = Assigner::new(context, Step::Sort);
    let mut record = Record::default();
    let mut sort = |Batch { survey, part_starts }| {
        record.key_rows.append(&mut survey.key_rows());
        sorts.add(survey.into_sorts(&part_starts))
    };
    match whole {
        Some(batch) => sort(batch)?,
        None => batches.iter().try_for_each(|keys| sort(read(keys)?))?,
    }
    Ok(sorts.finish(record))
}

/// The blocks that hold some keys' rows now, and the ids at which each key's parts begin.
struct Batch {
    survey: Survey,
    part_starts: BTreeMap<String, Vec<String>>,
}

fn survey(context: &Context, writers: &[Task], keys: &BTreeSet<&str>) -> Result<Survey> {
    let (set, table) = context.home();
    sidecars::survey(context, set, table, writers, |key| keys.contains(key))
}

/// The tasks that have written runs of the table.
struct Writers {
    first: Vec<Task>,
    /// The group tasks. If there are any, their runs take the place of all the first ones.
    groups: Vec<Task>,
    /// The compact tasks. Their runs take the place of those of the same keys.
    compactions: Vec<Task>,
}

impl Writers {
    fn of(context: &Context) -> Result<Writers> {
        let (stage, (set, table)) = (context.task.stage, context.home());
        let tasks_of = |stage: Stage, count: u32| (0..count).map(|index| stage.task(index)).collect::<Vec<_>>();
        let assigned_by = |step| context.record(stage.at(step)).map(|record| record.assignments());
        let is_derived = context.plan.derives(table);
        let first = match if is_derived { assigned_by(Step::Prepare)? } else { 0 } {
            0 => context.partition_tasks(context.chunks()?, set, table),
            count => tasks_of(stage.at(Step::Derive), count),
        };
        let groups = match !table.spec().is_bookkeeping && !is_derived {
            true => context.record(Stage::whole(Step::Arrange))?.group_bounds.len().saturating_sub(1) as u32,
            false => 0,
        };
        let compactions = if stage.step == Step::Resurvey { assigned_by(Step::Survey)? } else { 0 };
        Ok(Writers {
            first,
            groups: tasks_of(Stage::whole(Step::Group), groups),
            compactions: tasks_of(stage.at(Step::Compact), compactions),
        })
    }

    /// Finds the blocks that hold some keys now, given the survey of the blocks that held them at first.
    fn batch(&self, context: &Context, first: Survey, keys: &BTreeSet<&str>) -> Result<Batch> {
        // The parts' first ids come from the first sidecars alone, so that neither grouping nor compaction can move them.
        let part_starts = first.part_starts(context.plan, context.home().1);
        let mut current = if self.groups.is_empty() {
            first
        } else {
            drop(first);
            survey(context, &self.groups, keys)?
        };
        current.replace_keys(survey(context, &self.compactions, keys)?);
        Ok(Batch { survey: current, part_starts })
    }
}
