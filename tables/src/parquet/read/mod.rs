//! Parquet to packed rows. The parquet crate decodes, and this module decides which bytes and rows it gets to see.

mod arrays;
mod file_bytes;
mod reader;
mod selection;
mod wanted;

pub(crate) use arrays::{Entries, Foreign, Packable, column, columns_of, entries_of, text_column};
pub use file_bytes::{ReadAt, TAIL_BYTES};
pub use reader::Reader;
pub(crate) use reader::unless_damaged;
pub use selection::Selection;
pub use wanted::{IdRange, IdRanges, Sparse, Wanted};
