//! Divides a sorted stream of bundles into blocks.

use wikiparq_proto::checksummed::checksum;
use wikiparq_proto::{Plan, Set, Table};

use crate::Result;
use crate::rows::Bundle;

/// The rows of one block.
#[derive(Clone, Copy, Debug)]
pub struct BlockRows<'a> {
    /// The block's [`bundles`](crate::rows::bundles).
    pub packed: &'a [u8],
    /// How many rows the bundles hold.
    pub rows: u32,
    /// The first bundle's id.
    pub min_id: &'a [u8],
    /// The last bundle's id.
    pub max_id: &'a [u8],
    /// Which of its job's runs the block belongs to.
    pub run: u32,
}

impl BlockRows<'_> {
    /// The id at an arbitrary but repeatable place. Unlike the first or last, it is a fair sample of where rows are.
    pub(super) fn sample_id(&self) -> &[u8] {
        let place = (checksum(self.min_id) % self.packed.len() as u64) as usize;
        let (mut bundle, mut next) = Bundle::read(self.packed, 0);
        while next <= place {
            (bundle, next) = Bundle::read(self.packed, next);
        }
        bundle.id
    }
}

/// Blocks are small compared with the plan's parts, because parts can only be measured in whole blocks.
pub(super) fn block_bytes(plan: &Plan) -> usize {
    (plan.part_size / 2).clamp(1 << 10, 1 << 20) as usize
}

/// Takes the blocks of a set, table and key.
pub type BlockSink<'a> = dyn FnMut(Set, Table, &str, BlockRows) -> Result<()> + 'a;

/// Ends a block when it is full, and where the ids' letter changes: otherwise a few properties would make every run
/// overlap every range of items. An id's rows are never in two blocks, but rows without an id may be.
pub struct BlockBuilder {
    block: Vec<u8>,
    limit: usize,
    rows: u32,
    last: usize,
    letter: Option<u8>,
    pub(crate) run: u32,
}

impl BlockBuilder {
    /// The plan decides the size of blocks.
    pub fn new(plan: &Plan) -> BlockBuilder {
        BlockBuilder { block: Vec::new(), limit: block_bytes(plan), rows: 0, last: 0, letter: None, run: 0 }
    }

    /// An empty builder for blocks of the same size.
    pub(super) fn sibling(&self) -> BlockBuilder {
        BlockBuilder { block: Vec::new(), rows: 0, ..*self }
    }

    /// Adds the next bundle, and may first hand a block to `emit`.
    #[inline(always)]
    pub fn push(&mut self, bundle: Bundle, emit: &mut dyn FnMut(BlockRows) -> Result<()>) -> Result<()> {
        let letter = bundle.id.first().copied();
        if (self.block.len() >= self.limit || letter != self.letter)
            && self.rows > 0
            && !bundle.continues(self.id_at(self.last))
        {
            self.flush(emit)?;
        }
        self.letter = letter;
        self.last = self.block.len();
        self.rows += bundle.count;
        bundle.append_to(&mut self.block);
        Ok(())
    }

    /// Hands out the open block, if it has rows.
    pub fn flush(&mut self, emit: &mut dyn FnMut(BlockRows) -> Result<()>) -> Result<()> {
        if self.rows > 0 {
            let min_id = self.id_at(0);
            let max_id = self.id_at(self.last);
            emit(BlockRows { packed: &self.block, rows: self.rows, min_id, max_id, run: self.run })?;
        }
        self.block.clear();
        self.rows = 0;
        Ok(())
    }

    fn id_at(&self, at: usize) -> &[u8] {
        Bundle::read(&self.block, at).0.id
    }
}
