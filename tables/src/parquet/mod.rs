//! Packed rows to Parquet, and back.

mod file_schema;
mod read;
mod write;

pub(crate) use read::{Entries, Foreign, Packable, column, columns_of, entries_of, text_column, unless_damaged};
pub use read::{IdRange, IdRanges, ReadAt, Reader, Selection, Sparse, TAIL_BYTES, Wanted};
pub use write::{Encoder, Writer, Written};
