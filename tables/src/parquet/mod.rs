//! Packed rows to Parquet, and back.
//!
//! The parquet crate writes the indexes and the footer, and does all the reading. The pages are encoded here,
//! straight from packed rows, because its writer takes Arrow arrays and pays for every null in them.

mod arrays;
mod batch;
mod bounds;
mod column;
mod encoder;
mod fetched;
mod hybrid;
mod levels;
mod message;
mod page;
mod reader;
mod selection;
mod wanted;
mod writer;

pub(crate) use arrays::{Entries, Foreign, Packable, column, columns_of, entries_of, text_column};
pub use encoder::Encoder;
pub use fetched::{ReadAt, TAIL_BYTES};
pub use reader::Reader;
pub(crate) use reader::unless_damaged;
pub use selection::Selection;
pub use wanted::{IdRange, IdRanges, Sparse, Wanted};
pub use writer::{Writer, Written};
