//! The one k-way merge, which the group, compact and sort steps all use.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use wikiparq_proto::Block;

use crate::Result;
use crate::parquet::{IdRange, Wanted};
use crate::rows::{Bundle, sort_prefix};

/// The order in which [`merge`] loads blocks, so that a caller can fetch ahead.
pub fn opening_order(blocks: &[Block]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&index| &blocks[index].min_id);
    order
}

/// Hands `emit` the bundles in `range` in order of id, each with the index of its block. Equal ids keep the order of
/// `blocks`.
///
/// A block is loaded only when the merge reaches its first id, and dropped after its last. So memory is the size of
/// the blocks that overlap, however many there are in all.
pub fn merge(
    blocks: &[Block],
    range: IdRange,
    load: &mut dyn FnMut(usize) -> Result<Vec<u8>>,
    mut emit: impl FnMut(usize, Bundle) -> Result<()>,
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
        let (bundle, next) = Bundle::read(&first.block, first.at);
        if range.contains(bundle.id) {
            emit(first.index, bundle)?;
        } else if bundle.id >= range.from.as_bytes() {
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
        Bundle::read(&self.block, self.at).0.id
    }

    /// Moves to `at`, and returns whether a bundle is there.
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
