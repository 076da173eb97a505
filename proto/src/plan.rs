//! What follows from a plan alone: its identity, its chunks and its tables.

use std::ops::Range;

use prost::Message;

use crate::checksummed::checksum;
use crate::{Audience, Input, Plan, Set, Source, Step, Table, Task};

impl Plan {
    /// A hash that is equal for plans whose releases have the same bytes.
    pub fn identity(&self) -> u64 {
        let size = if self.is_dump() { self.source.size } else { 0 };
        let source = Source { size, fingerprint: self.source.fingerprint.clone(), ..Source::default() };
        let Plan { chunk_size, part_size, .. } = *self;
        checksum(
            &Plan { source, chunk_size, part_size, filters: self.filters.clone(), ..Plan::default() }.encode_to_vec(),
        )
    }

    /// A hash that is equal for plans that also write the same scratch, and so can share records.
    pub fn id(&self) -> u64 {
        checksum(&[&self.identity().to_le_bytes()[..], &[self.input as u8, self.file_per_key.into()]].concat())
    }

    /// Whether the source is JSON, in which an id may repeat.
    pub fn is_dump(&self) -> bool {
        matches!(self.input(), Input::Ranges | Input::Stream)
    }

    /// Whether the source can be read only once, and so has no size.
    pub fn is_pipe(&self) -> bool {
        self.input() == Input::Stream && self.source.size == 0
    }

    /// How many chunks there are. A stream's count is known only once it has been read.
    pub fn chunk_count(&self) -> Option<u32> {
        match self.input() {
            Input::Ranges => Some(self.source.size.div_ceil(self.chunk_size.max(1)) as u32),
            Input::Stream => None,
            Input::Processed | Input::ProcessedAlone | Input::Subset => Some(self.chunks.len() as u32),
        }
    }

    /// The `N` of `chunk_N`: processed tables keep their own numbers.
    pub fn chunk_number(&self, index: u32) -> u32 {
        self.chunks.get(index as usize).map_or(index, |chunk| chunk.number)
    }

    /// The bytes of the source that a chunk covers.
    pub fn chunk_range(&self, index: u32) -> Range<u64> {
        self.nth_range(index, self.chunk_size)
    }

    /// The size of the pieces in which a dump is fetched. Plans from before version 0.3 do not state it.
    pub fn piece_size(&self) -> u64 {
        self.piece_bytes.unwrap_or(self.chunk_size.clamp(1 << 20, 32 << 20))
    }

    /// The bytes of the source that a fetched piece holds.
    pub fn piece_range(&self, index: u32) -> Range<u64> {
        self.nth_range(index, self.piece_size())
    }

    /// The fetched piece that holds a byte of the source.
    pub fn piece_at(&self, offset: u64) -> u32 {
        (offset / self.piece_size()) as u32
    }

    /// The chunk that covers a byte of the source.
    pub fn chunk_at(&self, offset: u64) -> u32 {
        (offset / self.chunk_size.max(1)) as u32
    }

    fn nth_range(&self, index: u32, size: u64) -> Range<u64> {
        let bound = |index: u64| index.saturating_mul(size).min(self.source.size);
        bound(index.into())..bound(u64::from(index) + 1)
    }

    /// How many fetch tasks there are: one per piece of a dump, or per chunk of processed tables.
    pub fn fetch_count(&self) -> u32 {
        match self.fetch {
            false => 0,
            true if self.is_dump() => self.source.size.div_ceil(self.piece_size()) as u32,
            true => self.chunks.len() as u32,
        }
    }

    /// The sets that the release has.
    pub fn sets(&self) -> &'static [Set] {
        if self.input() == Input::ProcessedAlone { &[Set::Main] } else { &Set::EACH }
    }

    /// The tables that each chunk of processed tables has.
    pub fn processed_tables(&self) -> impl Iterator<Item = Table> + use<> {
        let is_alone = self.input() == Input::ProcessedAlone;
        Table::ALL.into_iter().filter(move |table| {
            let processed = table.spec().processed;
            if is_alone { processed.alone } else { processed.with_sets }
        })
    }

    /// Whether the release has this table.
    pub fn includes(&self, table: Table) -> bool {
        let spec = table.spec();
        let can_be_made = match self.input() {
            Input::Processed => spec.processed.with_sets || table.is_derived(),
            Input::ProcessedAlone => spec.processed.alone,
            Input::Ranges | Input::Stream | Input::Subset => true,
        };
        match spec.audience {
            Audience::Public => can_be_made && self.filters.keeps_table(table),
            Audience::Always => true,
            Audience::Internal => false,
        }
    }

    /// Whether the table is sorted at all: the release has it, or needs it for something that it has.
    pub fn builds(&self, table: Table) -> bool {
        // Ids can repeat only in a dump, and only the entities table can tell how many entities `--claim` chose.
        let is_for_counting =
            table == Table::Revisions || (table == Table::Entities && self.filters.chooses_entities());
        let is_read_by = |derived: Table| {
            derived.spec().derived_from.iter().any(|&input| self.derivation_input(input) == table)
                && self.derives(derived)
        };
        self.includes(table) || (is_for_counting && self.is_dump()) || Table::ALL.into_iter().any(is_read_by)
    }

    /// Whether the table is built from other tables. Processed tables without sets already include the derived ones.
    pub fn derives(&self, table: Table) -> bool {
        table.is_derived() && self.input() != Input::ProcessedAlone && self.builds(table)
    }

    /// The table that derivation reads in place of `table`. If a release keeps only some entities, `names` replaces
    /// `labels`, because claims also name the entities that are left out.
    pub fn derivation_input(&self, table: Table) -> Table {
        if table == Table::Labels && self.filters.chooses_entities() { Table::Names } else { table }
    }

    /// The tables for which a chunk writes runs and a sidecar.
    pub fn partitioned(&self, chunk: u32) -> Vec<(Set, Table)> {
        let sets = self.chunks.get(chunk as usize).map_or(self.sets().to_vec(), |chunk| vec![chunk.set()]);
        let tables = Table::ALL.into_iter().filter(|&table| self.builds(table));
        let tables = tables.filter(|&table| !self.derives(table) || table.spec().is_bookkeeping);
        let mut homes: Vec<_> =
            tables.flat_map(|table| sets.iter().map(move |&set| (table.home(set), table))).collect();
        homes.dedup();
        homes
    }

    /// The number in the names of a task's files. Chunks of processed tables in two sets may share a number, so in
    /// tables that span the sets the task's index is used.
    pub fn file_number(&self, writer: Task, set: Set) -> u32 {
        if writer.stage.step == Step::Partition && set != Set::Both {
            self.chunk_number(writer.index)
        } else {
            writer.index
        }
    }

    /// A task, for people: `chunk 7`, `main claims sort 3`.
    pub fn describe(&self, task: Task) -> String {
        match (task.stage.step, self.chunks.get(task.index as usize)) {
            (Step::Partition, Some(chunk)) => format!("{} chunk_{}", chunk.set(), chunk.number),
            (Step::Partition, None) => format!("chunk {}", task.index),
            _ => format!("{} {}", task.stage, task.index),
        }
    }
}
