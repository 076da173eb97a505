//! Everything between a source and its parts is a sorted run of blocks, and there is one merge.
//!
//! A [`Run`] collects rows and hands them out sorted, as [`Cut`]s. A [`FileWriter`] stores each cut as a block, and a
//! [`sidecar`] lists the blocks. [`merge`] reads any blocks back as one sorted stream, and [`survey`] decides which
//! blocks each merge reads.

mod block_list;
mod census;
mod cutter;
mod file;
mod merge;
mod run;
pub mod sidecar;
pub mod survey;

pub use census::Census;
pub use cutter::{Cut, CutSink, Cutter};
pub use file::{Codec, FileWriter};
pub use merge::{Distinct, merge, opening_order};
pub(crate) use run::KeyError;
pub use run::Run;
