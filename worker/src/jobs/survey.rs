//! Reads a table's sidecars, and shares out its compactions or its parts.

use wikiparq_backend::in_parallel;
use wikiparq_proto::{Record, Set, Stage, Step, Table, Task};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::scratch::sidecar;
use wikiparq_tables::scratch::survey::Survey;

use super::{Context, Output, merge};
use crate::{JobError, Result};

const MAX_REQUESTS: usize = 96;

pub(super) fn run(context: &Context) -> Result<Output> {
    let (stage, (set, table)) = (context.task.stage, context.home());
    let tasks_of = |stage: Stage, count: u32| (0..count).map(|index| stage.task(index)).collect::<Vec<_>>();
    let is_derived = table == Table::Refs || (table == Table::ClaimsLabels && context.plan.joins());
    let derivations = if is_derived { context.record(stage.at(Step::Prepare))?.assignments() } else { 0 };
    let writers = match derivations {
        0 => context.partitions(context.chunks()?, set, table),
        count => tasks_of(stage.at(Step::Derive), count),
    };
    let mut survey = read(context, set, table, &writers)?;
    // The cuts come from the first sidecars alone, so that neither grouping nor compaction can move them.
    let cuts = survey.cuts(context.plan, table);

    if merge::is_grouped(table) && !is_derived {
        let bounds = context.record(Stage::whole(Step::Arrange))?.group_bounds;
        if let Some(groups) = bounds.len().checked_sub(1) {
            survey = read(context, set, table, &tasks_of(Stage::whole(Step::Group), groups as u32))?;
        }
    }
    if stage.step == Step::Resurvey {
        let count = context.record(stage.at(Step::Survey))?.assignments();
        survey.replace_keys(read(context, set, table, &tasks_of(stage.at(Step::Compact), count))?);
    } else if let compactions = survey.compactions(context.plan)
        && !compactions.is_empty()
    {
        return context.assign(Step::Compact, compactions, Record { compacting: Some(true), ..Record::default() });
    }
    let record = Record { key_rows: survey.key_rows(), ..Record::default() };
    context.assign(Step::Sort, survey.into_sorts(&cuts), record)
}

/// The blocks that some tasks wrote for a table.
pub(super) fn read(context: &Context, set: Set, table: Table, writers: &[Task]) -> Result<Survey> {
    let (store, mut survey) = (&context.release.store, Survey::default());
    // Every other worker may be waiting for this job, and sidecars are small, so it makes many requests at once.
    let at_once = store.concurrency().pow(2).min(MAX_REQUESTS);
    for batch in writers.chunks(4 * at_once) {
        let paths: Vec<_> = batch.iter().map(|&writer| (writer, context.sidecar(writer, set, table))).collect();
        let sidecars = in_parallel(at_once, paths, |(writer, path)| {
            let partitions = store.read(&path).map_err(TableError::from).and_then(sidecar::read);
            partitions.map_err(|error| JobError::blame(writer, &path, error))
        })?;
        for (writer, partitions) in batch.iter().zip(sidecars) {
            let chunk = (writer.stage.step == Step::Partition).then_some(writer.index);
            survey.add(table, &writer.to_string(), chunk, partitions)?;
        }
    }
    Ok(survey)
}
