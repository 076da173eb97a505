//! Collects rows in the source's order and hands them out sorted.

use std::ops::Range;

use itertools::Itertools;
use wikiparq_proto::{Plan, Set, Table, Tallies, UNSPLIT};

use super::cutter::{Cut, CutSink, Cutter};
use crate::refs::Refs;
use crate::repeats::{self, Revision};
use crate::rows::{Interner, Packer, Record, sort_prefix};
use crate::{Error, Result};

/// A run is full at this size, so a job's memory does not depend on its chunk's.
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

/// The rows of every table for some entities. Only the entities are sorted; their rows stay where they were written.
pub struct Run {
    tables: [Rows; TABLES],
    entities: Vec<Entity>,
    ids: Vec<u8>,
    cutter: Cutter,
    /// One for each key of the table that is being flushed.
    cutters: Vec<Cutter>,
    chunk: u32,
    collects_refs: bool,
    /// What went in, and what has come out. Producers count their own input here.
    pub tallies: Tallies,
}

#[derive(Default)]
struct Rows {
    packer: Packer,
    pieces: Vec<Piece>,
    keys: Interner,
}

/// Rows of one entity and key.
#[derive(Clone, Copy)]
struct Piece {
    key: u32,
    count: u32,
    start: u32,
    end: u32,
}

struct Entity {
    id: Range<u32>,
    set: Set,
    /// Present if it competes with other occurrences of its id.
    lastrevid: Option<i64>,
    /// Where its pieces end in each table. They start where the previous entity's end.
    ends: [u32; TABLES],
}

/// A state to go back to.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

impl Run {
    /// An empty run for a chunk of the plan.
    pub fn new(plan: &Plan, chunk: u32) -> Run {
        Run {
            tables: Default::default(),
            entities: Vec::new(),
            ids: Vec::new(),
            cutter: Cutter::new(plan),
            cutters: Vec::new(),
            chunk,
            collects_refs: plan.builds(Table::Refs),
            tallies: Tallies::default(),
        }
    }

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
            self.tables[table as usize].pieces.push(Piece {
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
    pub fn add_record(&mut self, set: Set, table: Table, key: &str, record: Record) -> Result<()> {
        let key = self.key(table, key.as_bytes())?;
        self.copy_rows(table, key, record.count, record.packed);
        self.end_entity(record.id, set, None);
        self.tallies.of(set, table).parsed += u64::from(record.count);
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
        let pieces = &source.pieces[self.start_of(self.entities.len(), from)..];
        let copied = pieces.iter().try_fold(0, |rows, piece| {
            let key = self.key(to, source.keys.get(piece.key))?;
            self.copy_rows(to, key, piece.count, source.packed(piece));
            Ok(rows + u64::from(piece.count))
        });
        self.tables[from as usize] = source;
        copied
    }

    /// Forgets the open entity's rows in a table.
    pub(crate) fn drop_open_rows(&mut self, table: Table) {
        let kept = self.start_of(self.entities.len(), table);
        let rows = &mut self.tables[table as usize];
        rows.pieces.truncate(kept);
        rows.packer.truncate(rows.pieces.last().map_or(0, |piece| piece.end as usize));
    }

    /// Closes the open entity.
    #[inline]
    pub(crate) fn end_entity(&mut self, id: &[u8], set: Set, lastrevid: Option<i64>) {
        let start = self.ids.len() as u32;
        self.ids.extend_from_slice(id);
        let ends = self.tables.each_ref().map(|rows| rows.pieces.len() as u32);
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

    /// Flushes the run if it is full. Call it between entities.
    #[inline]
    pub fn spill(&mut self, sink: &mut CutSink) -> Result<()> {
        let rows: usize = self.tables.iter().map(|rows| rows.packer.len() + size_of_val(&*rows.pieces)).sum();
        if rows + size_of_val(&*self.entities) + self.ids.len() >= RUN_BYTES { self.flush(sink) } else { Ok(()) }
    }

    /// Hands out every block, each key's in order, with the refs and revisions that go with them. Then starts anew.
    pub fn flush(&mut self, sink: &mut CutSink) -> Result<()> {
        let order = self.settle();
        let mut tallies = std::mem::take(&mut self.tallies);
        let mut counted = |set, table, key: &str, cut: Cut| {
            let tally = tallies.of(set, table);
            tally.bytes += cut.packed.len() as u64;
            if matches!(table, Table::Refs | Table::Revisions) {
                tally.parsed += u64::from(cut.rows);
            }
            sink(set, table, key, cut)
        };
        for set in Set::ALL {
            let mut refs = Refs::default();
            for table in Table::ALL.into_iter().filter(|&table| table.home(set) == set) {
                let collects = table == Table::Claims && self.collects_refs;
                self.flush_table(&order, set, table, &mut |set, table, key: &str, cut: Cut| {
                    if collects {
                        crate::rows::records(cut.packed).for_each(|record| refs.add_claims(record));
                    }
                    counted(set, table, key, cut)
                })?;
            }
            refs.flush(&mut self.cutter, &mut |cut| counted(set, Table::Refs, UNSPLIT, cut))?;
        }
        self.flush_revisions(&order, &mut |cut| counted(Set::Both, Table::Revisions, UNSPLIT, cut))?;
        self.tallies = tallies;
        self.cutter.run += 1;
        self.roll_back(Mark(0));
        Ok(())
    }

    /// The entities in order of id, without those that lose to another occurrence in this run.
    fn settle(&mut self) -> Vec<u32> {
        let mut order: Vec<_> =
            (0..self.entities.len() as u32).map(|index| (sort_prefix(self.id(index)), index)).collect();
        order.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| self.id(a.1).cmp(self.id(b.1))));
        let mut winners: Vec<u32> = Vec::with_capacity(order.len());
        let lastrevid = |run: &Run, index: u32| run.entities[index as usize].lastrevid;
        for (_, index) in order {
            let competes = |&rival: &u32| lastrevid(self, rival).is_some() && self.id(rival) == self.id(index);
            match winners.last_mut().filter(|rival| lastrevid(self, index).is_some() && competes(rival)) {
                None => winners.push(index),
                Some(rival) => {
                    let wins = lastrevid(self, index) >= lastrevid(self, *rival);
                    let loser = if wins { std::mem::replace(rival, index) } else { index };
                    self.revision(loser).count_as_superseded(&mut self.tallies);
                }
            }
        }
        winners
    }

    fn flush_table(&mut self, order: &[u32], set: Set, table: Table, sink: &mut CutSink) -> Result<()> {
        let rows = &self.tables[table as usize];
        if rows.pieces.is_empty() {
            return Ok(());
        }
        let name = |key: u32| if table.key_column().is_some() { rows.keys.get(key) } else { UNSPLIT.as_bytes() };
        let mut emit = |key: u32, cut: Cut| sink(set, table, &String::from_utf8_lossy(name(key)), cut);
        // Rows are read in the order in which they lie and dealt out to their keys, which is kind to the cache.
        let mut cutters = std::mem::take(&mut self.cutters);
        cutters.resize_with(cutters.len().max(rows.keys.len()).max(1), || self.cutter.sibling());
        cutters.iter_mut().for_each(|cutter| cutter.run = self.cutter.run);
        for &index in order.iter().filter(|&&index| table.home(self.entities[index as usize].set) == set) {
            let id = self.id(index);
            for piece in self.pieces(index, table) {
                let record = Record { id, count: piece.count, packed: rows.packed(piece) };
                cutters[piece.key as usize].push(record, &mut |cut| emit(piece.key, cut))?;
            }
        }
        // Neighbouring small keys are sorted by one job, which can then read them in one request.
        for key in (0..rows.keys.len().max(1) as u32).sorted_by_key(|&key| name(key)) {
            cutters[key as usize].flush(&mut |cut| emit(key, cut))?;
        }
        self.cutters = cutters;
        Ok(())
    }

    fn flush_revisions(&mut self, order: &[u32], emit: &mut dyn FnMut(Cut) -> Result<()>) -> Result<()> {
        let mut row = Packer::default();
        for &index in order {
            let Entity { id, lastrevid: Some(_), .. } = &self.entities[index as usize] else { continue };
            row.truncate(0);
            self.revision(index).pack(&mut row);
            let id = &self.ids[id.start as usize..id.end as usize];
            self.cutter.push(Record { id, count: 1, packed: &row.bytes }, emit)?;
        }
        self.cutter.flush(emit)
    }

    fn revision(&self, index: u32) -> Revision {
        let entity = &self.entities[index as usize];
        Revision {
            lastrevid: entity.lastrevid.unwrap_or(0),
            origin: repeats::Origin { chunk: self.chunk, run: self.cutter.run },
            set: entity.set,
            rows: Table::ALL.map(|table| self.pieces(index, table).iter().map(|piece| piece.count).sum()),
        }
    }

    fn id(&self, index: u32) -> &[u8] {
        let id = &self.entities[index as usize].id;
        &self.ids[id.start as usize..id.end as usize]
    }

    fn start_of(&self, index: usize, table: Table) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.entities[previous].ends[table as usize] as usize)
    }

    fn pieces(&self, index: u32, table: Table) -> &[Piece] {
        let end = self.entities[index as usize].ends[table as usize] as usize;
        &self.tables[table as usize].pieces[self.start_of(index as usize, table)..end]
    }
}

impl Rows {
    #[inline(always)]
    fn packed(&self, piece: &Piece) -> &[u8] {
        &self.packer.bytes[piece.start as usize..piece.end as usize]
    }
}
