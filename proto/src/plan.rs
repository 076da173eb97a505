//! What follows from a plan alone: its identity, its chunks and its tables.

use std::ops::Range;

use prost::Message;

use crate::sealed::checksum;
use crate::{Filters, Input, Plan, Set, Source, Step, Table, Task};

impl Plan {
    /// Equal for plans that publish the same bytes.
    pub fn identity(&self) -> u64 {
        let size = if self.is_dump() { self.source.size } else { 0 };
        let source = Source { size, fingerprint: self.source.fingerprint.clone(), ..Source::default() };
        let Plan { chunk_size, part_size, .. } = *self;
        checksum(
            &Plan { source, chunk_size, part_size, filters: self.filters.clone(), ..Plan::default() }.encode_to_vec(),
        )
    }

    /// Equal for plans that also write the same scratch, and so can share records.
    pub fn id(&self) -> u64 {
        checksum(&[&self.identity().to_le_bytes()[..], &[self.input as u8, self.file_per_key.into()]].concat())
    }

    /// Whether the source is JSON, in which an id may repeat.
    pub fn is_dump(&self) -> bool {
        matches!(self.input(), Input::Ranges | Input::Stream)
    }

    /// How many chunks there are. A stream's are known only once it has been read.
    pub fn chunk_count(&self) -> Option<u32> {
        match self.input() {
            Input::Ranges => Some(self.source.size.div_ceil(self.chunk_size.max(1)) as u32),
            Input::Stream => None,
            Input::Processed | Input::ProcessedAlone | Input::Subset => Some(self.chunks.len() as u32),
        }
    }

    /// The `N` of `chunk_N`: processed tables keep their own.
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

    /// The sets that it publishes.
    pub fn sets(&self) -> &'static [Set] {
        if self.input() == Input::ProcessedAlone { &[Set::Main] } else { &Set::EACH }
    }

    /// The tables that each chunk of processed tables has.
    pub fn processed_tables(&self) -> impl Iterator<Item = Table> + use<> {
        let absent = if self.input() == Input::ProcessedAlone { Table::Entities } else { Table::ClaimsLabels };
        Table::PUBLIC.into_iter().filter(move |&table| table != absent)
    }

    /// Whether readers get this table.
    pub fn publishes(&self, table: Table) -> bool {
        match table {
            Table::Unmapped => true,
            Table::Refs | Table::Revisions | Table::Names => false,
            Table::Entities if self.input() == Input::ProcessedAlone => false,
            _ => self.filters.keeps_table(table),
        }
    }

    /// Whether the table is sorted at all: it is published, or something that is published needs it.
    pub fn builds(&self, table: Table) -> bool {
        match table {
            Table::Revisions => self.is_dump(),
            Table::Refs => self.joins(),
            Table::Claims if self.joins() => true,
            // Only this table can tell how many entities `--claim` chose.
            Table::Entities if self.is_dump() && self.filters.chooses_entities() => true,
            _ => self.publishes(table) || (self.joins() && table == self.label_table()),
        }
    }

    /// Whether claims_labels is made by joining refs with labels.
    pub fn joins(&self) -> bool {
        self.publishes(Table::ClaimsLabels) && self.input() != Input::ProcessedAlone
    }

    /// The table that has the labels of every entity, published or not.
    pub fn label_table(&self) -> Table {
        if self.filters.chooses_entities() { Table::Names } else { Table::Labels }
    }

    /// The tables for which a chunk writes runs and a sidecar.
    pub fn partitioned(&self, chunk: u32) -> Vec<(Set, Table)> {
        let sets = self.chunks.get(chunk as usize).map_or(self.sets().to_vec(), |chunk| vec![chunk.set()]);
        let tables = Table::ALL.into_iter().filter(|&table| self.builds(table));
        let tables = tables.filter(|&table| table != Table::ClaimsLabels || !self.joins());
        let mut homes: Vec<_> =
            tables.flat_map(|table| sets.iter().map(move |&set| (table.home(set), table))).collect();
        homes.dedup();
        homes
    }

    /// The number in the names of a writer's files. The sets' chunks of processed tables may share numbers, so in
    /// tables that span the sets the index stands in.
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

impl Filters {
    /// Whether nothing is left out.
    pub fn is_empty(&self) -> bool {
        *self == Filters::default()
    }

    /// Whether `--tables` lets this table through.
    pub fn keeps_table(&self, table: Table) -> bool {
        self.tables.is_empty() || self.tables.iter().any(|name| name == <&str>::from(table))
    }

    /// Whether some entities are left out.
    pub fn chooses_entities(&self) -> bool {
        !self.claims.is_empty() || self.is_subset()
    }

    /// Whether the entities were chosen from another release.
    pub fn is_subset(&self) -> bool {
        !self.instance_of.is_empty() || self.ids.is_some()
    }

    /// Each `--claim` as its property and values.
    pub fn claim_conditions(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        self.claims.iter().map(|claim| match claim.split_once(':') {
            Some((property, values)) => (property, values.split(',').collect()),
            None => (claim.as_str(), Vec::new()),
        })
    }

    /// Every value that could match something in a dump, as [`Notes::matched`](crate::Notes) spells it.
    pub fn values(&self) -> Vec<String> {
        let lists = [("languages", &self.languages), ("sites", &self.sites), ("properties", &self.properties)];
        let mut values: Vec<_> =
            lists.iter().flat_map(|(flag, list)| list.iter().map(|value| Filters::spell(flag, value))).collect();
        for (property, wanted) in self.claim_conditions() {
            if wanted.is_empty() {
                values.push(Filters::spell("claim", property));
            }
            values.extend(wanted.iter().map(|value| Filters::spell("claim", &format!("{property}:{value}"))));
        }
        values
    }

    /// One value as the user wrote it: `--languages en`.
    pub fn spell(flag: &str, value: &str) -> String {
        format!("--{flag} {value}")
    }
}
