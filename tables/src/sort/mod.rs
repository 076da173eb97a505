//! The sorter. It knows a table only by its spec, and looks inside rows only to remove duplicates and to write Parquet.
//!
//! A [`Run`] collects rows and hands them out sorted, a block at a time. A [`FileWriter`] stores the blocks, and a
//! [`sidecar`] lists them. [`merge`] reads any blocks back as one sorted stream, and [`survey`] decides which blocks
//! each merge reads.

mod block_builder;
mod block_list;
mod census;
mod distinct;
mod file;
mod merge;
mod run;
pub mod sidecar;
pub mod survey;

pub use block_builder::{BlockBuilder, BlockRows, BlockSink};
pub use census::Census;
pub use distinct::Distinct;
pub use file::{Codec, FileWriter};
pub use merge::{merge, opening_order};
pub(crate) use run::KeyError;
pub use run::Run;
