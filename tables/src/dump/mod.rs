//! From the bytes of a dump to its lines.
//!
//! A dump is a sequence of *units* that decode alone: gzip members or bzip2 blocks. A [`Chunk`] owns the units that
//! start in its range, and each line whose preceding newline is in them. Any other source is read from
//! its start by [`text`], which also brings every other way of saving JSON into lines.

mod bzip2;
mod chunk;
mod decoder;
mod gzip;
mod input;
mod lines;
mod reframe;
mod sniff;
mod tiling;

pub use chunk::{Chunk, LOOK_AHEAD_BYTES};
pub use gzip::{has_member_start, last_member_start};
pub use lines::Lines;
pub use sniff::{Form, HEAD_BYTES, as_utf8, sniff, text};
pub use tiling::Tiling;
