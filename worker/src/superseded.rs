//! Reads the superseded revisions that a job has to drop.

use std::collections::HashSet;

use wikiparq_proto::{Assignment, Set, Stage, Step, Table};
use wikiparq_release::Result;
use wikiparq_tables::parquet::{IdRanges, Wanted};
use wikiparq_tables::repeated_ids::Superseded;

use crate::context::Context;
use crate::scratch_part::scan_checked;

/// The superseded revisions in the chunks and id ranges that the assignments read. Nearly always there are none. If
/// there are many, the planner has the chunks grouped, so that no job reads more than a few chunks' worth.
pub(crate) fn read<'a>(
    context: &Context,
    assignments: impl Iterator<Item = (Table, &'a Assignment)>,
) -> Result<Superseded> {
    let may_be_superseded = |(table, _): &(Table, &Assignment)| !table.spec().is_bookkeeping;
    let assignments: Vec<&Assignment> =
        assignments.filter(may_be_superseded).map(|(_, assignment)| assignment).collect();
    let files = assignments.iter().flat_map(|assignment| &assignment.files);
    let chunks: HashSet<u32> = files.filter_map(|file| file.chunk).collect();
    let mut superseded = Superseded::default();
    if chunks.is_empty() || !context.plan.builds(Table::Revisions) {
        return Ok(superseded);
    }
    let stage = Stage::of(Set::Both, Table::Revisions, Step::Seal);
    let parts = context.record(stage)?.parts;
    if parts.is_empty() {
        return Ok(superseded);
    }
    let blocks = assignments.iter().flat_map(|assignment| &assignment.merges).flat_map(|merge| &merge.blocks);
    let ids: IdRanges = blocks.map(|block| (block.min_id.as_str(), block.max_id.as_str())).collect();
    for part in parts.iter().filter(|part| ids.overlaps(part.min_id.as_bytes(), part.max_id.as_bytes())) {
        scan_checked(&*context.release.store, stage, part, Superseded::COLUMNS, &ids, &mut |bundle| {
            superseded.add(bundle, |chunk| chunks.contains(&chunk))
        })?;
    }
    Ok(superseded)
}
