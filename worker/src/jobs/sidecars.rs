//! Reads the sidecars that some tasks wrote for a table.

use wikiparq_backend::in_parallel;
use wikiparq_proto::{Partition, Set, Step, Table, Task};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::scratch::survey::Survey;
use wikiparq_tables::scratch::{Census, sidecar};

use super::Context;
use crate::error::Damage;
use crate::{JobError, Result};

const MAX_REQUESTS: usize = 96;

/// The blocks of the `wanted` keys.
pub(super) fn survey(
    context: &Context,
    set: Set,
    table: Table,
    writers: &[Task],
    wanted: impl Fn(&str) -> bool + Sync,
) -> Result<Survey> {
    let mut survey = Survey::default();
    for_each(context, (set, table), writers, wanted, |writer, partitions| {
        add(&mut survey, writer, partitions);
        Ok(())
    })?;
    Ok(survey)
}

/// How much each key has and, if one survey can hold them, all the blocks too.
pub(super) fn count(context: &Context, writers: &[Task]) -> Result<(Census, Option<Survey>)> {
    let (mut census, mut survey) = (Census::new(context.home().1), Some(Survey::default()));
    for_each(
        context,
        context.home(),
        writers,
        |_| true,
        |writer, partitions| {
            census.add(&partitions)?;
            survey.take_if(|_| !census.fits());
            if let Some(survey) = &mut survey {
                add(survey, writer, partitions);
            }
            Ok(())
        },
    )?;
    Ok((census, survey))
}

fn add(survey: &mut Survey, writer: Task, partitions: Vec<Partition>) {
    survey.add(&writer.to_string(), (writer.stage.step == Step::Partition).then_some(writer.index), partitions);
}

fn for_each(
    context: &Context,
    (set, table): (Set, Table),
    writers: &[Task],
    wanted: impl Fn(&str) -> bool + Sync,
    mut visit: impl FnMut(Task, Vec<Partition>) -> Result<()>,
) -> Result<()> {
    let (store, mut damage) = (&context.release.store, Damage::default());
    // Every other worker may be waiting for this job, and sidecars are small, so it makes many requests at once.
    let at_once = store.concurrency().pow(2).min(MAX_REQUESTS);
    for batch in writers.chunks(2 * at_once) {
        let sidecars = in_parallel(at_once, batch, |&writer| {
            let path = context.sidecar(writer, set, table);
            let partitions =
                store.read(&path).map_err(TableError::from).and_then(|bytes| sidecar::read(bytes, &wanted));
            match partitions.map_err(|error| JobError::blame(writer, &path, error)) {
                damaged @ Err(JobError::Damaged { .. }) => Ok(damaged),
                other => other.map(Ok),
            }
        })?;
        for (&writer, partitions) in batch.iter().zip(sidecars) {
            damage.note(partitions)?.map(|partitions| visit(writer, partitions)).transpose()?;
        }
    }
    damage.check()
}
