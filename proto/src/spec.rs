//! What has to be said of a table for the rest of wikiparq to sort, filter, copy and describe it.

use crate::schema::{Columns, Field};

/// The only key of a table that is not split.
pub const UNSPLIT: &str = "all";

/// The declaration of one table. `T` is [`Table`](crate::Table), by which it names the others.
#[derive(Clone, Copy)]
pub struct TableSpec<T: 'static> {
    /// What its card says of it.
    pub sentence: &'static str,
    /// Its columns, one of which is the sort key.
    pub columns: Columns,
    /// What it is split by, if anything.
    pub split: Option<Split>,
    /// If it is set, the rows of an id are sorted by this field, and equal rows are kept once.
    pub distinct_by: Option<&'static Field>,
    /// It is one table for both sets.
    pub spans_sets: bool,
    /// Who gets to read it.
    pub audience: Audience,
    /// The member of an entity's JSON that its rows are parsed from, if there is just one.
    pub dump_member: Option<&'static str>,
    /// The tables that it is derived from. It has none if it is parsed from the source.
    pub derived_from: &'static [T],
    /// The tables of its own set that are sorted before it is.
    pub waits_for: &'static [T],
    /// The tables that are sorted in both sets before it is.
    pub waits_in_both_sets: &'static [T],
    /// The kinds of processed tables that have files of it.
    pub processed: Processed,
    /// Chunks note it about their other rows. It is never grouped or superseded, and jobs hold its parts in memory.
    pub is_bookkeeping: bool,
    /// How much larger its packed rows are than their Parquet, as measured.
    pub packed_per_parquet: u64,
}

/// What a table is split by. Each value of it is a *key*, and has a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// `--languages` chooses among its keys.
    Language,
    /// `--sites` chooses among its keys.
    Site,
}

/// Who gets to read a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// It has a card and a view, and `--tables` chooses whether a release has it.
    Public,
    /// It has a view, and every release has it.
    Always,
    /// Only other jobs read it.
    Internal,
}

/// Which kinds of processed tables have files of a table.
#[derive(Clone, Copy)]
pub struct Processed {
    /// Those of a release, which have two sets.
    pub with_sets: bool,
    /// Those without a release.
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
