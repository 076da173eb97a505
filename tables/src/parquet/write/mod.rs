//! Packed rows to Parquet.
//!
//! The parquet crate writes the indexes and the footer. The pages are encoded here, straight from packed rows,
//! because the crate's writer takes Arrow arrays and pays for every null in them.

mod batch;
mod bounds;
mod column;
mod encoder;
mod levels;
mod page_bytes;
mod rle_bitpack;
mod writer;

pub use encoder::Encoder;
pub use writer::{Writer, Written};
