//! Group and compact: merges whose output is again a run.

use wikiparq_proto::{Assignment, Set, Stage, Step, Table};
use wikiparq_tables::repeats::Losers;
use wikiparq_tables::scratch::{Cut, Cutter};

use super::{Context, Output, sidecars};
use crate::blocks::Merger;
use crate::error::Damage;
use crate::runs::RunFiles;
use crate::{JobError, Result, losers};

/// Repeats are settled before groups are made, and refs sidecars stay with their chunks.
pub(super) fn is_grouped(table: Table) -> bool {
    !matches!(table, Table::Revisions | Table::Refs)
}

pub(super) fn group(context: &Context) -> Result<Output> {
    let bounds = context.record(Stage::whole(Step::Arrange))?.group_bounds;
    let &[first, end, ..] = bounds.get(context.task.index as usize..).unwrap_or_default() else {
        return Err(JobError::Stale);
    };
    let homes = context.plan.sets().iter().flat_map(|&set| Table::ALL.map(|table| (table.home(set), table)));
    let homes: std::collections::BTreeSet<_> =
        homes.filter(|&(_, table)| is_grouped(table) && context.plan.builds(table)).collect();
    let (mut assignments, mut damage) = (Vec::new(), Damage::default());
    for &(set, table) in &homes {
        let survey = sidecars::survey(context, set, table, &context.partitions(first..end, set, table), |_| true);
        assignments.extend(damage.note(survey)?.map(|survey| (set, table, survey.into_group())));
    }
    let losers = losers::read(context, assignments.iter().map(|(_, table, assignment)| (*table, assignment)))?;
    let mut files = RunFiles::new(context, homes);
    for (set, table, assignment) in &assignments {
        damage.note(merge_runs(context, (*set, *table), assignment, &losers, &mut files))?;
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
    let losers = losers::read(context, [(table, &assignment)].into_iter())?;
    merge_runs(context, (set, table), &assignment, &losers, &mut files)?;
    Ok(Output { files: files.finish()?, ..Output::default() })
}

fn merge_runs(
    context: &Context,
    (set, table): (Set, Table),
    assignment: &Assignment,
    losers: &Losers,
    files: &mut RunFiles,
) -> Result<()> {
    let (mut merger, mut cutter) = (Merger::new(context, table, assignment, losers), Cutter::new(context.plan));
    for merge in &assignment.merges {
        let mut written = 0;
        let emit = &mut |cut: Cut| {
            written += u64::from(cut.rows);
            files.write(set, table, &merge.key, cut)
        };
        let dropped = merger.run(merge, |record| cutter.push(record, emit))?;
        cutter.flush(emit)?;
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
    Err(JobError::Fatal(format!("{set} {table} {key:?}: {merged} rows were merged, but the sidecars list {listed}")))
}
