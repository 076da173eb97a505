//! Checks that the chunks of a dump, which were read apart, add up to all of it.

use wikiparq_proto::Frame;

use crate::{Error, Result};

/// Whether chunks met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tiling {
    /// Each began where the one before it ended, up to this bit.
    Reaches(u64),
    /// One began at something that only looked like a unit, or passed over a corrupt one.
    Broken,
}

/// Checks the frames of the first chunks of a dump, in order.
pub fn check_tiling<'a>(frames: impl IntoIterator<Item = &'a Frame> + Clone) -> Result<Tiling> {
    let reached =
        frames.clone().into_iter().try_fold(0, |reached, frame| (frame.began == reached).then_some(frame.ended));
    let Some(reached) = reached else { return Ok(Tiling::Broken) };
    check_stream_crcs(frames)?;
    Ok(Tiling::Reaches(reached))
}

/// A bzip2 stream's CRC rotates once per block and takes in that block's, so the chunks' shares can be joined. It
/// is what notices a block that is missing whole.
pub(super) fn check_stream_crcs<'a>(frames: impl IntoIterator<Item = &'a Frame>) -> Result<()> {
    let mut combined = 0u32;
    for frame in frames {
        for share in &frame.stream_crcs {
            combined = combined.rotate_left(share.blocks % 32) ^ share.combined;
            if let Some(stored) = share.stored
                && stored != std::mem::take(&mut combined)
            {
                let end = frame.ended / 8;
                return Err(Error::BadSource(format!("before byte {end}: a bzip2 stream's CRC does not match")));
            }
        }
    }
    Ok(())
}
