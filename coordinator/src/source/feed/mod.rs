//! Brings a source into the store a piece at a time, a few chunks ahead of the jobs that read it.
//!
//! A piece is deleted once its chunks are done. Its record stays, with a hash, so that a piece that is needed again
//! is known to be the same.

mod feeder;
mod fetch;
mod ingest;
mod pieces;
pub(crate) mod refetch;
mod upload;
mod window;

use anyhow::Result;
use wikiparq_proto::Input;

pub(crate) use self::feeder::Feeder;
pub(crate) use self::ingest::compare_stream;
pub(crate) use self::pieces::{lost_pieces, piece_stage};
pub(crate) use self::window::{Demand, Window, chunks_ahead};

impl Feeder {
    pub(crate) fn run(&self) -> Result<()> {
        match self.plan.input() {
            Input::Stream => self.ingest(),
            Input::Ranges => self.fetch(),
            _ => self.upload_tables(),
        }
    }
}
