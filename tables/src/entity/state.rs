//! What is known of an entity while it is being read.

use std::borrow::Cow;

use wikiparq_proto::{Set, Table, Tally};

use super::filter::Filter;
use super::reader::Reader;
use super::repeated_names::Seen;
use crate::sort::Run;

/// The entity being read.
pub(super) struct Entity<'a, 'p> {
    pub(super) reader: Reader<'a>,
    pub(super) run: &'p mut Run,
    pub(super) filter: &'p mut Filter,
    /// The statements of the property that is being read.
    pub(super) statements: &'p mut Vec<Statement>,
    pub(super) seen: &'p mut Seen,
    pub(super) id: Option<Cow<'a, [u8]>>,
    pub(super) set: Set,
    pub(super) counts: [Tally; Table::ALL.len()],
}

/// A statement that has been written as a row.
pub(super) struct Statement {
    /// Where the row starts.
    pub(super) start: usize,
    pub(super) rank: Option<usize>,
    /// Where the row's `truthy` is. Its value is known only once the property's other statements have been read.
    pub(super) truthy_at: usize,
}
