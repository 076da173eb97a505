//! Collects rows in the source's order and hands them out sorted.

use std::ops::Range;

use itertools::Itertools;
use wikiparq_proto::{Set, Table, Tallies, UNSPLIT};

use super::block_builder::{BlockBuilder, BlockRows, BlockSink};
use crate::rows::{Bundle, Interner, Packer, sort_prefix};
use crate::{Error, Result};

/// A run is full at this size, so a job's memory does not depend on its chunk's size.
const RUN_BYTES: usize = 64 << 20;
const MAX_KEY_BYTES: usize = 64;
pub(crate) const MAX_KEYS: usize = 20_000;
const TABLES: usize = Table::ALL.len();

/// A key that passes a limit.
#[derive(Debug, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("a key of {0} is longer than the limit of {MAX_KEY_BYTES} bytes")]
    TooLong(Table),
    #[error("{0} has more than the limit of 20,000 keys")]
    TooMany(Table),
}

impl From<KeyError> for Error {
    fn from(error: KeyError) -> Error {
        Error::BadSource(error.to_string())
    }
}

/// A run that is being collected: the rows of every table for some entities. Only the entities are sorted; their rows
/// stay where they were written.
#[derive(Default)]
pub struct Run {
    tables: [Rows; TABLES],
    entities: Vec<Entity>,
    ids: Vec<u8>,
    /// A builder for each key of the table that is being flushed.
    builders: Vec<BlockBuilder>,
    /// Counts of the rows that were added and flushed. Whoever adds rows counts them here.
    pub tallies: Tallies,
}

#[derive(Default)]
struct Rows {
    packer: Packer,
    spans: Vec<Span>,
    keys: Interner,
}

/// Rows of one entity and key.
#[derive(Clone, Copy)]
struct Span {
    key: u32,
    count: u32,
    start: u32,
    end: u32,
}

struct Entity {
    id: Range<u32>,
    set: Set,
    /// Present for a dump's entities, of which only the newest revision of an id is kept.
    lastrevid: Option<i64>,
    /// Where the entity's spans end in each table. They start where the previous entity's end.
    ends: [u32; TABLES],
}

/// A state to go back to.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

impl Run {
    /// Where a table's next rows are written. They count once [`Run::add_rows`] claims them.
    #[inline(always)]
    pub(crate) fn packer(&mut self, table: Table) -> &mut Packer {
        &mut self.tables[table as usize].packer
    }

    /// The number of a key, which stays the same from run to run.
    #[inline(always)]
    pub(crate) fn key(&mut self, table: Table, key: &[u8]) -> Result<u32, KeyError> {
        let keys = &mut self.tables[table as usize].keys;
        match keys.find(key) {
            Some(number) => Ok(number),
            None if key.len() > MAX_KEY_BYTES => Err(KeyError::TooLong(table)),
            None if keys.len() == MAX_KEYS => Err(KeyError::TooMany(table)),
            None => Ok(keys.intern(key)),
        }
    }

    /// Gives `count` rows, which are `bytes` of the table's packer, to the open entity. Unsplit tables have key 0.
    #[inline(always)]
    pub(crate) fn add_rows(&mut self, table: Table, key: u32, count: u32, bytes: Range<usize>) {
        if count > 0 {
            self.tables[table as usize].spans.push(Span {
                key,
                count,
                start: bytes.start as u32,
                end: bytes.end as u32,
            });
        }
    }

    /// Adds one row, whose fields `write` packs, to the open entity.
    #[inline(always)]
    pub(crate) fn add_row(&mut self, table: Table, key: u32, write: impl FnOnce(&mut Packer)) {
        let packer = self.packer(table);
        let start = packer.len();
        write(packer);
        packer.end();
        let end = packer.len();
        self.add_rows(table, key, 1, start..end);
    }

    /// Adds rows from a finished table, as an entity of their own, and counts them.
    pub fn add_bundle(&mut self, set: Set, table: Table, key: &str, bundle: Bundle) -> Result<()> {
        let key = self.key(table, key.as_bytes())?;
        self.copy_rows(table, key, bundle.count, bundle.packed);
        self.end_entity(bundle.id, set, None);
        self.tallies.of(set, table).parsed += u64::from(bundle.count);
        Ok(())
    }

    fn copy_rows(&mut self, table: Table, key: u32, count: u32, packed: &[u8]) {
        let bytes = &mut self.packer(table).bytes;
        let start = bytes.len();
        bytes.extend_from_slice(packed);
        self.add_rows(table, key, count, start..start + packed.len());
    }

    /// Copies the open entity's rows from one table to another with the same columns, and returns their number.
    pub(crate) fn copy_open_rows(&mut self, from: Table, to: Table) -> Result<u64, KeyError> {
        let source = std::mem::take(&mut self.tables[from as usize]);
        let spans = &source.spans[self.start_of(self.entities.len(), from)..];
        let copied = spans.iter().try_fold(0, |rows, span| {
            let key = self.key(to, source.keys.get(span.key))?;
            self.copy_rows(to, key, span.count, source.packed(span));
            Ok(rows + u64::from(span.count))
        });
        self.tables[from as usize] = source;
        copied
    }

    /// Forgets the open entity's rows in a table.
    pub(crate) fn drop_open_rows(&mut self, table: Table) {
        let kept = self.start_of(self.entities.len(), table);
        let rows = &mut self.tables[table as usize];
        rows.spans.truncate(kept);
        rows.packer.truncate(rows.spans.last().map_or(0, |span| span.end as usize));
    }

    /// Closes the open entity.
    #[inline]
    pub(crate) fn end_entity(&mut self, id: &[u8], set: Set, lastrevid: Option<i64>) {
        let start = self.ids.len() as u32;
        self.ids.extend_from_slice(id);
        let ends = self.tables.each_ref().map(|rows| rows.spans.len() as u32);
        self.entities.push(Entity { id: start..self.ids.len() as u32, set, lastrevid, ends });
    }

    /// The id of the entity that was closed last.
    pub(crate) fn last_id(&self) -> Option<&[u8]> {
        self.entities.len().checked_sub(1).map(|last| self.id(last as u32))
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark(self.entities.len())
    }

    /// Forgets every entity since the mark, the open one included.
    pub(crate) fn roll_back(&mut self, mark: Mark) {
        self.entities.truncate(mark.0);
        self.ids.truncate(self.entities.last().map_or(0, |entity| entity.id.end as usize));
        Table::ALL.into_iter().for_each(|table| self.drop_open_rows(table));
    }

    /// Forgets every entity. Keys keep their numbers.
    pub(crate) fn clear(&mut self) {
        self.roll_back(Mark(0));
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        let rows: usize = self.tables.iter().map(|rows| rows.packer.len() + size_of_val(&*rows.spans)).sum();
        rows + size_of_val(&*self.entities) + self.ids.len() >= RUN_BYTES
    }

    /// The indexes of the entities in order of id. Equal ids keep the source's order.
    pub(crate) fn in_id_order(&self) -> impl Iterator<Item = u32> + use<> {
        let mut order: Vec<_> =
            (0..self.entities.len() as u32).map(|index| (sort_prefix(self.id(index)), index)).collect();
        order.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| self.id(a.1).cmp(self.id(b.1))));
        order.into_iter().map(|(_, index)| index)
    }

    /// Hands `sink` the blocks of one table, for the entities in `order`. `model` gives their size and run number.
    pub(crate) fn write_table(
        &mut self,
        order: &[u32],
        (set, table): (Set, Table),
        model: &BlockBuilder,
        sink: &mut BlockSink,
    ) -> Result<()> {
        let rows = &self.tables[table as usize];
        if rows.spans.is_empty() {
            return Ok(());
        }
        let name = |key: u32| if table.spec().split.is_some() { rows.keys.get(key) } else { UNSPLIT.as_bytes() };
        let mut emit = |key: u32, block: BlockRows| sink(set, table, &String::from_utf8_lossy(name(key)), block);
        // Rows are read in the order in which they lie and dealt out to their keys, to avoid cache misses.
        let mut builders = std::mem::take(&mut self.builders);
        builders.resize_with(builders.len().max(rows.keys.len()).max(1), || model.sibling());
        builders.iter_mut().for_each(|builder| builder.run = model.run);
        for &index in order.iter().filter(|&&index| table.home(self.entities[index as usize].set) == set) {
            let id = self.id(index);
            for span in self.spans(index, table) {
                let bundle = Bundle { id, count: span.count, packed: rows.packed(span) };
                builders[span.key as usize].push(bundle, &mut |block| emit(span.key, block))?;
            }
        }
        // Neighbouring small keys are sorted by one job, which can then read them in one request.
        for key in (0..rows.keys.len().max(1) as u32).sorted_by_key(|&key| name(key)) {
            builders[key as usize].flush(&mut |block| emit(key, block))?;
        }
        self.builders = builders;
        Ok(())
    }

    pub(crate) fn set(&self, index: u32) -> Set {
        self.entities[index as usize].set
    }

    pub(crate) fn lastrevid(&self, index: u32) -> Option<i64> {
        self.entities[index as usize].lastrevid
    }

    pub(crate) fn row_count(&self, index: u32, table: Table) -> u32 {
        self.spans(index, table).iter().map(|span| span.count).sum()
    }

    pub(crate) fn id(&self, index: u32) -> &[u8] {
        let id = &self.entities[index as usize].id;
        &self.ids[id.start as usize..id.end as usize]
    }

    fn start_of(&self, index: usize, table: Table) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.entities[previous].ends[table as usize] as usize)
    }

    fn spans(&self, index: u32, table: Table) -> &[Span] {
        let end = self.entities[index as usize].ends[table as usize] as usize;
        &self.tables[table as usize].spans[self.start_of(index as usize, table)..end]
    }
}

impl Rows {
    #[inline(always)]
    fn packed(&self, span: &Span) -> &[u8] {
        &self.packer.bytes[span.start as usize..span.end as usize]
    }
}
