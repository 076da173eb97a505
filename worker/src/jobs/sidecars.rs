//! Reads the sidecars that some tasks wrote for a table.

use wikiparq_backend::in_parallel;
use wikiparq_proto::{KeyBlocks, Set, Step, Table, Task};
use wikiparq_release::{ReleaseError, Result};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::sort::survey::Survey;
use wikiparq_tables::sort::{Census, sidecar};

use crate::context::Context;
use crate::damage::Damage;

const MAX_REQUESTS: usize = 96;

/// Lists the blocks of the `wanted` keys.
pub(super) fn survey(
    context: &Context,
    set: Set,
    table: Table,
    writers: &[Task],
    wanted: impl Fn(&str) -> bool + Sync,
) -> Result<Survey> {
    let mut survey = Survey::default();
    for_each(context, (set, table), writers, wanted, |writer, listed_keys| {
        add(&mut survey, writer, listed_keys);
        Ok(())
    })?;
    Ok(survey)
}

/// How much each key has and, if one survey can hold them, all the blocks too.
pub(super) fn count(context: &Context, writers: &[Task]) -> Result<(Census, Option<Survey>)> {
    let mut census = Census::new(context.home().1);
    let mut survey = Some(Survey::default());
    for_each(
        context,
        context.home(),
        writers,
        |_| true,
        |writer, listed_keys| {
            census.add(&listed_keys)?;
            survey.take_if(|_| !census.fits());
            if let Some(survey) = &mut survey {
                add(survey, writer, listed_keys);
            }
            Ok(())
        },
    )?;
    Ok((census, survey))
}

fn add(survey: &mut Survey, writer: Task, listed_keys: Vec<KeyBlocks>) {
    survey.add(&writer.to_string(), (writer.stage.step == Step::Partition).then_some(writer.index), listed_keys);
}

fn for_each(
    context: &Context,
    (set, table): (Set, Table),
    writers: &[Task],
    wanted: impl Fn(&str) -> bool + Sync,
    mut visit: impl FnMut(Task, Vec<KeyBlocks>) -> Result<()>,
) -> Result<()> {
    let store = &context.release.store;
    let mut damage = Damage::default();
    // Every other worker may be waiting for this job, and sidecars are small, so it makes many requests at once.
    let at_once = store.concurrency().pow(2).min(MAX_REQUESTS);
    for batch in writers.chunks(2 * at_once) {
        let sidecars = in_parallel(at_once, batch, |&writer| {
            let path = context.sidecar(writer, set, table);
            let listed_keys =
                store.read(&path).map_err(TableError::from).and_then(|bytes| sidecar::read(bytes, &wanted));
            match listed_keys.map_err(|error| ReleaseError::blame(writer, &path, error)) {
                damaged @ Err(ReleaseError::Damaged { .. }) => Ok(damaged),
                other => other.map(Ok),
            }
        })?;
        for (&writer, listed_keys) in batch.iter().zip(sidecars) {
            damage.note(listed_keys)?.map(|listed_keys| visit(writer, listed_keys)).transpose()?;
        }
    }
    damage.check()
}
