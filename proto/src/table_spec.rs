//! What a table must declare, so that the rest of wikiparq can sort, filter, copy and describe it.

use crate::schema::{Columns, Field};

/// The only key of a table that is not split.
pub const UNSPLIT: &str = "all";

/// The declaration of one table. `T` is [`Table`](crate::Table), by which a spec names other tables.
#[derive(Clone, Copy)]
pub struct TableSpec<T: 'static> {
    /// The sentence that describes the table on its dataset card.
    pub sentence: &'static str,
    /// The table's columns. The table is sorted by one of them.
    pub columns: Columns,
    /// What the table is split by, if anything.
    pub split: Option<Split>,
    /// If it is set, the rows of an id are sorted by this field, and equal rows are kept once.
    pub distinct_by: Option<&'static Field>,
    /// Whether there is one table for both sets, rather than one for each.
    pub spans_sets: bool,
    /// Who reads the table.
    pub audience: Audience,
    /// The member of an entity's JSON that the table's rows are parsed from, if there is just one.
    pub dump_member: Option<&'static str>,
    /// The tables that this one is derived from. Empty if it is parsed from the source.
    pub derived_from: &'static [T],
    /// The tables of the same set that must be sorted before this one.
    pub waits_for: &'static [T],
    /// The tables that must be sorted in both sets before this one.
    pub waits_in_both_sets: &'static [T],
    /// The kinds of processed tables that have files of this table.
    pub processed: Processed,
    /// Whether chunks write this table to describe their other rows. Such a table is never grouped, none of its rows is
    /// superseded, and jobs hold its parts in memory.
    pub is_bookkeeping: bool,
    /// How many times larger the table's packed rows are than their Parquet, as measured.
    pub packed_per_parquet: u64,
}

/// What a table is split by. Each value of it is a *key*, and has a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// One key per language. `--languages` chooses among them.
    Language,
    /// One key per site. `--sites` chooses among them.
    Site,
}

/// Who gets to read a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The table has a card and a view, and `--tables` chooses whether a release has it.
    Public,
    /// The table has a view, and every release has it.
    Always,
    /// Only other jobs read the table.
    Internal,
}

/// Which kinds of processed tables have files of a table.
#[derive(Clone, Copy)]
pub struct Processed {
    /// Processed tables of a release, which have two sets.
    pub with_sets: bool,
    /// Processed tables without a release, which have no sets.
    pub alone: bool,
}

impl Split {
    /// The column that holds the key.
    pub const fn column(self) -> &'static str {
        match self {
            Split::Language => "language",
            Split::Site => "site",
        }
    }

    /// The key that readers most likely want.
    pub const fn default_key(self) -> &'static str {
        match self {
            Split::Language => "en",
            Split::Site => "enwiki",
        }
    }
}
