//! Empties a run into sorted blocks, and adds the two tables that describe its rows: refs and revisions.

use wikiparq_proto::{Plan, Set, Table, UNSPLIT};

use crate::Result;
use crate::refs::Refs;
use crate::repeated_ids::{Origin, Revision, supersedes};
use crate::rows::{Bundle, Packer, bundles};
use crate::sort::{BlockBuilder, BlockRows, BlockSink, Run};

/// Writes the runs of one job, one after another.
pub struct Flusher<'a> {
    chunk: u32,
    collects_refs: bool,
    builder: BlockBuilder,
    sink: &'a mut BlockSink<'a>,
}

impl<'a> Flusher<'a> {
    /// A flusher for one chunk of the plan. `sink` gets each key's blocks in order.
    pub fn new(plan: &Plan, chunk: u32, sink: &'a mut BlockSink<'a>) -> Flusher<'a> {
        Flusher { chunk, collects_refs: plan.builds(Table::Refs), builder: BlockBuilder::new(plan), sink }
    }

    /// Flushes a full run. Call this between entities, so that a job's memory does not depend on its chunk's size.
    #[inline]
    pub fn flush_if_full(&mut self, run: &mut Run) -> Result<()> {
        if run.is_full() { self.flush(run) } else { Ok(()) }
    }

    /// Hands out every block, and leaves the run empty but for its tallies.
    pub fn flush(&mut self, run: &mut Run) -> Result<()> {
        let origin = Origin { chunk: self.chunk, run: self.builder.run };
        let order = drop_superseded(run, origin);
        let mut tallies = std::mem::take(&mut run.tallies);
        let mut counted = |set, table: Table, key: &str, block: BlockRows| {
            let tally = tallies.of(set, table);
            tally.bytes += block.packed.len() as u64;
            if table.spec().is_bookkeeping {
                tally.parsed += u64::from(block.rows);
            }
            (self.sink)(set, table, key, block)
        };
        for set in Set::ALL {
            let mut refs = Refs::default();
            for table in Table::ALL.into_iter().filter(|&table| table.home(set) == set) {
                let has_refs = table == Table::Claims && self.collects_refs;
                run.write_table(
                    &order,
                    (set, table),
                    &self.builder,
                    &mut |set, table, key: &str, block: BlockRows| {
                        if has_refs {
                            bundles(block.packed).for_each(|bundle| refs.add_claims(bundle));
                        }
                        counted(set, table, key, block)
                    },
                )?;
            }
            refs.flush(&mut self.builder, &mut |block| counted(set, Table::Refs, UNSPLIT, block))?;
        }
        let emit = &mut |block: BlockRows| counted(Set::Both, Table::Revisions, UNSPLIT, block);
        write_revisions(run, &order, origin, &mut self.builder, emit)?;
        run.tallies = tallies;
        run.clear();
        self.builder.run += 1;
        Ok(())
    }
}

/// The entities in order of id, without those that another occurrence in this run supersedes.
fn drop_superseded(run: &mut Run, origin: Origin) -> Vec<u32> {
    let mut kept: Vec<u32> = Vec::new();
    for index in run.in_id_order() {
        let Some(earlier) = kept.last_mut().filter(|earlier| run.id(**earlier) == run.id(index)) else {
            kept.push(index);
            continue;
        };
        match run.lastrevid(index).zip(run.lastrevid(*earlier)) {
            Some((lastrevid, earlier_lastrevid)) => {
                let is_newer = supersedes((lastrevid, index), (earlier_lastrevid, *earlier));
                let superseded = if is_newer { std::mem::replace(earlier, index) } else { index };
                revision(run, superseded, origin).count_as_superseded(&mut run.tallies);
            }
            // Rows that are not a dump's entities may share an id.
            None => kept.push(index),
        }
    }
    kept
}

fn write_revisions(
    run: &Run,
    order: &[u32],
    origin: Origin,
    builder: &mut BlockBuilder,
    emit: &mut dyn FnMut(BlockRows) -> Result<()>,
) -> Result<()> {
    let mut row = Packer::default();
    for &index in order.iter().filter(|&&index| run.lastrevid(index).is_some()) {
        row.truncate(0);
        revision(run, index, origin).pack(&mut row);
        builder.push(Bundle { id: run.id(index), count: 1, packed: &row.bytes }, emit)?;
    }
    builder.flush(emit)
}

fn revision(run: &Run, index: u32, origin: Origin) -> Revision {
    Revision {
        lastrevid: run.lastrevid(index).unwrap_or(0),
        origin,
        set: run.set(index),
        rows: Table::ALL.map(|table| run.row_count(index, table)),
    }
}
