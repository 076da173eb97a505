//! Facts about sets and tables that hold in every release.

use crate::{Partition, Set, Table};

/// The only key of a table that is not split.
pub const UNSPLIT: &str = "all";

impl Set {
    /// The two sets that entities are in.
    pub const EACH: [Set; 2] = [Set::Main, Set::Scholar];
    /// The two sets, and what spans them.
    pub const ALL: [Set; 3] = [Set::Main, Set::Scholar, Set::Both];
}

impl Table {
    /// The tables of a published set.
    pub const PUBLIC: [Table; 7] = {
        use Table::*;
        [Labels, Descriptions, Aliases, Links, Claims, Entities, ClaimsLabels]
    };

    /// Every table, each at the index of its number.
    pub const ALL: [Table; 11] = {
        use Table::*;
        [Labels, Descriptions, Aliases, Links, Claims, Entities, ClaimsLabels, Unmapped, Refs, Revisions, Names]
    };

    /// The column that the table is split by.
    pub fn key_column(self) -> Option<&'static str> {
        match self {
            Table::Labels | Table::Descriptions | Table::Aliases | Table::ClaimsLabels | Table::Names => {
                Some("language")
            }
            Table::Links => Some("site"),
            Table::Claims | Table::Entities | Table::Unmapped | Table::Refs | Table::Revisions => None,
        }
    }

    /// Where the rows of an entity of `set` go.
    pub fn home(self, set: Set) -> Set {
        if matches!(self, Table::Unmapped | Table::Revisions) { Set::Both } else { set }
    }

    /// Whether equal rows are kept only once.
    pub fn is_distinct(self) -> bool {
        matches!(self, Table::ClaimsLabels | Table::Refs | Table::Names)
    }
}

impl Partition {
    /// The rows of all its blocks.
    pub fn rows(&self) -> u64 {
        self.blocks.iter().map(|block| u64::from(block.rows)).sum()
    }
}
