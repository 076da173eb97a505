//! Group and compact: merges whose output is again a run.

use wikiparq_proto::{Assignment, Set, Stage, Step, Table};
use wikiparq_release::{ReleaseError, Result};
use wikiparq_tables::repeated_ids::Superseded;
use wikiparq_tables::sort::{BlockBuilder, BlockRows};

use super::sidecars;
use crate::context::{Context, Output};
use crate::damage::Damage;
use crate::merger::Merger;
use crate::run_files::RunFiles;
use crate::superseded;

pub(super) fn group(context: &Context) -> Result<Output> {
    let bounds = context.record(Stage::whole(Step::Arrange))?.group_bounds;
    let &[first, end, ..] = bounds.get(context.task.index as usize..).unwrap_or_default() else {
        return Err(ReleaseError::Stale);
    };
    let homes = context.plan.sets().iter().flat_map(|&set| Table::ALL.map(|table| (table.home(set), table)));
    let homes: std::collections::BTreeSet<_> =
        homes.filter(|&(_, table): &(Set, Table)| !table.spec().is_bookkeeping && context.plan.builds(table)).collect();
    let mut assignments = Vec::new();
    let mut damage = Damage::default();
    for &(set, table) in &homes {
        let survey = sidecars::survey(context, set, table, &context.partition_tasks(first..end, set, table), |_| true);
        assignments.extend(damage.note(survey)?.map(|survey| (set, table, survey.into_group())));
    }
    let superseded = superseded::read(context, assignments.iter().map(|(_, table, assignment)| (*table, assignment)))?;
    let mut files = RunFiles::new(context, homes);
    for (set, table, assignment) in &assignments {
        damage.note(merge_runs(context, (*set, *table), assignment, &superseded, &mut files))?;
    }
    damage.check()?;
    let needless =
        assignments.into_iter().flat_map(|(.., assignment)| assignment.files).map(|file| file.path).collect();
    Ok(Output { files: files.finish()?, needless, ..Output::default() })
}

pub(super) fn compact(context: &Context) -> Result<Output> {
    let (set, table) = context.home();
    let mut files = RunFiles::new(context, [(set, table)]);
    let assignment = context.assignment()?;
    let superseded = superseded::read(context, [(table, &assignment)].into_iter())?;
    merge_runs(context, (set, table), &assignment, &superseded, &mut files)?;
    Ok(Output { files: files.finish()?, ..Output::default() })
}

fn merge_runs(
    context: &Context,
    (set, table): (Set, Table),
    assignment: &Assignment,
    superseded: &Superseded,
    files: &mut RunFiles,
) -> Result<()> {
    let mut merger = Merger::new(context, table, assignment, superseded);
    let mut builder = BlockBuilder::new(context.plan);
    for merge in &assignment.merges {
        let mut written = 0;
        let emit = &mut |block: BlockRows| {
            written += u64::from(block.rows);
            files.write(set, table, &merge.key, block)
        };
        let dropped = merger.run(merge, |bundle| builder.push(bundle, emit))?;
        builder.flush(emit)?;
        check_rows(
            set,
            table,
            &merge.key,
            written + dropped,
            merge.blocks.iter().map(|block| u64::from(block.rows)).sum(),
        )?;
    }
    Ok(())
}

/// Refuses a key whose merge did not meet as many rows as its sidecars list.
pub(super) fn check_rows(set: Set, table: Table, key: &str, merged: u64, listed: u64) -> Result<()> {
    if merged == listed {
        return Ok(());
    }
    Err(ReleaseError::Fatal(format!(
        "{set} {table} {key:?}: {merged} rows were merged, but the sidecars list {listed}"
    )))
}
