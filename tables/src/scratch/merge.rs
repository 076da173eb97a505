//! The one k-way merge, which groups, compacts and sorts.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use wikiparq_proto::Block;

use crate::Result;
use crate::parquet::{IdRange, Wanted};
use crate::rows::{Record, sort_prefix};
use crate::schema::claim_label;

/// The order in which [`merge`] loads blocks, so that a caller can fetch ahead.
pub fn opening_order(blocks: &[Block]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&index| &blocks[index].min_id);
    order
}

/// Hands `emit` the records in `range` in order of id, each with the index of its block. Equal ids keep the order of
/// `blocks`.
///
/// A block is loaded only when the merge reaches its first id, and dropped after its last. So memory is the size of
/// the blocks that overlap, however many there are in all.
pub fn merge(
    blocks: &[Block],
    range: IdRange,
    load: &mut dyn FnMut(usize) -> Result<Vec<u8>>,
    mut emit: impl FnMut(usize, Record) -> Result<()>,
) -> Result<()> {
    let mut waiting =
        opening_order(blocks).into_iter().map(|index| (sort_prefix(blocks[index].min_id.as_bytes()), index)).peekable();
    let mut open = BinaryHeap::<Box<Cursor>>::new();
    loop {
        while let Some((_, index)) = waiting.next_if(|&(prefix, index)| {
            let wins_tie = |first: &Cursor| (blocks[index].min_id.as_bytes(), index) < (first.id(), first.index);
            open.peek().is_none_or(|first| prefix < first.prefix || (prefix == first.prefix && wins_tie(first)))
        }) {
            let mut cursor = Box::new(Cursor { prefix: 0, index, block: load(index)?, at: 0 });
            if cursor.move_to(0) {
                open.push(cursor);
            }
        }
        let Some(mut first) = open.peek_mut() else { return Ok(()) };
        let (record, next) = Record::read(&first.block, first.at);
        if range.contains(record.id) {
            emit(first.index, record)?;
        } else if record.id >= range.from.as_bytes() {
            return Ok(());
        }
        if !first.move_to(next) {
            PeekMut::pop(first);
        }
    }
}

struct Cursor {
    prefix: u128,
    index: usize,
    block: Vec<u8>,
    at: usize,
}

impl Cursor {
    #[inline(always)]
    fn id(&self) -> &[u8] {
        Record::read(&self.block, self.at).0.id
    }

    /// Returns whether a record is there.
    #[inline(always)]
    fn move_to(&mut self, at: usize) -> bool {
        self.at = at;
        let found = at < self.block.len();
        if found {
            self.prefix = sort_prefix(self.id());
        }
        found
    }

    #[cold]
    fn break_tie(&self, other: &Cursor) -> Ordering {
        (self.id(), self.index).cmp(&(other.id(), other.index))
    }
}

/// Reversed, so that the heap's greatest is the least id.
impl Ord for Cursor {
    #[inline(always)]
    fn cmp(&self, other: &Cursor) -> Ordering {
        other.prefix.cmp(&self.prefix).then_with(|| other.break_tie(self))
    }
}

impl PartialOrd for Cursor {
    #[inline(always)]
    fn partial_cmp(&self, other: &Cursor) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Cursor) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

/// Follows a merge of a table whose rows are a set: sorts each id's rows by their first field, and drops repeats.
#[derive(Default)]
pub struct Distinct {
    id: Vec<u8>,
    packed: Vec<u8>,
    count: u32,
    /// How many rows were repeats.
    pub dropped: u64,
}

impl Distinct {
    /// Takes the next record, and may hand the previous id's rows to `emit`.
    #[inline]
    pub fn push(&mut self, record: Record, emit: &mut dyn FnMut(Record) -> Result<()>) -> Result<()> {
        if record.id != self.id {
            self.flush(emit)?;
            record.id.clone_into(&mut self.id);
        } else if record.packed == self.packed {
            self.dropped += u64::from(record.count);
            return Ok(());
        }
        self.packed.extend_from_slice(record.packed);
        self.count += record.count;
        Ok(())
    }

    /// Hands out the last id's rows.
    pub fn flush(&mut self, emit: &mut dyn FnMut(Record) -> Result<()>) -> Result<()> {
        if self.count > 1 {
            let mut rows: Vec<_> = Record { id: &self.id, count: self.count, packed: &self.packed }.rows().collect();
            rows.sort_unstable_by_key(|row| (row.get(&claim_label::FIELD).map(|first| first.bytes()), row.0));
            rows.dedup();
            self.dropped += u64::from(self.count) - rows.len() as u64;
            (self.count, self.packed) = (rows.len() as u32, rows.iter().flat_map(|row| row.0).copied().collect());
        }
        if self.count > 0 {
            emit(Record { id: &self.id, count: self.count, packed: &self.packed })?;
        }
        self.packed.clear();
        self.count = 0;
        Ok(())
    }
}
