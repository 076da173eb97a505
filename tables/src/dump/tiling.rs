//! Checks that the chunks of a dump, which were read separately, add up to all of it.

use wikiparq_proto::Frame;

use crate::{Error, Result};

/// Follows a dump's chunks in order. Once the last has fitted, they hold each of its lines exactly once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tiling {
    /// The bit at which the next frame must begin.
    pub reached: u64,
    stream_crc: u32,
}

impl Tiling {
    /// Takes the next chunk, whose range ends at byte `end`. Returns `false` if it began at something that only looked
    /// like a unit, or passed over a corrupt one.
    pub fn add(&mut self, frame: Option<&Frame>, end: u64) -> Result<bool> {
        if let Some(frame) = frame {
            if frame.began != self.reached {
                return Ok(false);
            }
            self.add_stream_crcs(frame)?;
            self.reached = frame.ended;
        }
        Ok(self.reached / 8 >= end)
    }

    /// A bzip2 stream's CRC rotates once per bzip2 block and takes in that block's CRC, so the chunks' shares can be
    /// joined. It is what notices that a whole bzip2 block is missing.
    pub(super) fn add_stream_crcs(&mut self, frame: &Frame) -> Result<()> {
        for share in &frame.stream_crcs {
            self.stream_crc = self.stream_crc.rotate_left(share.blocks % 32) ^ share.combined;
            if let Some(stored) = share.stored
                && stored != std::mem::take(&mut self.stream_crc)
            {
                let end = frame.ended / 8;
                return Err(Error::BadSource(format!("before byte {end}: a bzip2 stream's CRC does not match")));
            }
        }
        Ok(())
    }
}
