//! A list of blocks that stays encoded, because a table of the full dump has millions.

use wikiparq_proto::{Block, Message};

/// How much some blocks hold.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) blocks: u64,
    pub(super) rows: u64,
    /// The blocks' size as packed rows.
    pub(super) bytes: u64,
}

impl Totals {
    pub(super) fn add(&mut self, block: &Block) {
        self.blocks += 1;
        self.rows += u64::from(block.rows);
        self.bytes += u64::from(block.bytes);
    }
}

/// Encoded blocks, which take a quarter of the memory that they would as structs.
#[derive(Default)]
pub(super) struct BlockList {
    encoded: Vec<u8>,
    pub(super) totals: Totals,
}

impl BlockList {
    pub(super) fn push(&mut self, block: &Block) {
        block.encode_length_delimited(&mut self.encoded).expect("a vector grows as needed");
        self.totals.add(block);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Block> {
        let mut rest = &self.encoded[..];
        (0..self.totals.blocks).map(move |_| Block::decode_length_delimited(&mut rest).expect("it was encoded here"))
    }

    pub(super) fn to_vec(&self) -> Vec<Block> {
        self.iter().collect()
    }
}
