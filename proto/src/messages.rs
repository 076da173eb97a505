//! Small conveniences on the messages that `wikiparq.proto` defines.

use crate::checksummed::checksum;
use crate::{Figures, KeyBlocks, ListedChunk, Part, Set, Table, Tally};

/// Raise this when figures are computed differently, so that the stored ones become stale.
const FIGURES_VERSION: u8 = 1;

impl Set {
    /// The two sets that entities are in.
    pub const EACH: [Set; 2] = [Set::Main, Set::Scholar];
    /// The two sets, and `Both` for work and tables that span them.
    pub const ALL: [Set; 3] = [Set::Main, Set::Scholar, Set::Both];
}

impl Tally {
    /// The table whose rows this tally counts.
    pub fn table(&self) -> Table {
        Table::try_from(self.table_number).unwrap_or_default()
    }
}

impl ListedChunk {
    /// The table that a subset's chunk reads.
    pub fn table(&self) -> Table {
        Table::try_from(self.table_number()).unwrap_or_default()
    }
}

impl KeyBlocks {
    /// The rows of all its blocks.
    pub fn rows(&self) -> u64 {
        self.blocks.iter().map(|block| u64::from(block.rows)).sum()
    }
}

impl Figures {
    /// A hash of a table's parts. Stored figures are stale unless their `basis` equals it.
    pub fn basis_of(parts: &[Part]) -> u64 {
        checksum(&parts.iter().flat_map(|part| part.sha256.bytes()).chain([FIGURES_VERSION]).collect::<Vec<_>>())
    }
}
