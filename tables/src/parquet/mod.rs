//! Packed rows to Parquet, and back.
//!
//! The parquet crate writes the headers, indexes and footer, and does all the reading. The pages are encoded here,
//! straight from packed rows, because its writer takes Arrow arrays and pays for every null in them.

mod arrays;
mod column;
mod encoder;
mod hybrid;
mod levels;
mod message;
mod reader;
mod selection;
mod wanted;
mod writer;

pub(crate) use arrays::{Entries, Foreign, Packable, column, columns_of, entries_of, text_column};
pub use encoder::Encoder;
pub use reader::{ReadAt, Reader};
pub use selection::Selection;
pub use wanted::{IdRange, Wanted};
pub use writer::{Writer, Written};
