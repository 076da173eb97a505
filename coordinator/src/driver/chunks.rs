//! Follows the chunks in order: checks that they tile the source, and deletes the pieces that they have read.

use anyhow::Result;
use itertools::Itertools;
use wikiparq_proto::{Input, Stage, Step};
use wikiparq_release::ReleaseError;

use super::{Driver, Ending};
use crate::source::feed::{Demand, chunks_ahead, lost_pieces, piece_stage};

impl Driver {
    /// Moves the front past the chunks that are done. Returns an ending if one of them does not fit.
    pub(super) fn move_front(&mut self) -> Result<Option<Ending>> {
        let partition = Stage::whole(Step::Partition);
        while let Some(record) = self.ledger.get(partition.task(self.front.chunk)) {
            let chunk = self.front.chunk;
            let frame = record.frame.as_ref();
            let is_ranged = self.plan.input() == Input::Ranges;
            let fits =
                if is_ranged { self.front.tiling.add(frame, self.plan.chunk_range(chunk).end) } else { Ok(true) };
            let ending = match fits {
                Ok(true) => {
                    self.front.chunk += 1;
                    continue;
                }
                Ok(false) => Ending::MustStream,
                Err(error) => {
                    let error = ReleaseError::in_file(&self.plan.source.location, error);
                    Ending::Failed(vec![error.into_failure(partition.task(chunk), &record.worker, 1)])
                }
            };
            return Ok(Some(self.suspecting_download(chunk, frame.and_then(|frame| frame.read_until), ending)));
        }
        self.delete_spent_pieces()?;
        Ok(None)
    }

    /// Deletes only pieces behind the front, so all that follow a wrong byte are still there to be hashed again.
    fn delete_spent_pieces(&mut self) -> Result<()> {
        let Some(stage) = piece_stage(&self.plan) else { return Ok(()) };
        let spent = match self.plan.chunk_count() {
            None => self.front.chunk,
            Some(count) if self.front.chunk >= count => u32::MAX,
            Some(_) => self.plan.piece_at(self.plan.chunk_range(self.front.chunk).start),
        };
        let spent = spent.min(self.ledger.leading(stage));
        let paths = (self.pieces.deleted..spent).map(|piece| self.release.layout.piece(stage.task(piece)));
        self.release.delete(&paths.collect_vec())?;
        self.pieces.deleted = spent;
        self.pieces.asked_for.retain(|&piece| piece >= spent);
        Ok(())
    }

    /// Makes the ledger in memory forget the pieces that are needed and gone, so that they are brought in again.
    pub(super) fn forget_lost_pieces(&mut self) -> Result<()> {
        let Some(stage) = piece_stage(&self.plan) else { return Ok(()) };
        let lost = lost_pieces(&self.release, &self.plan, &self.ledger, &self.pieces.asked_for)?;
        lost.iter().for_each(|&piece| self.ledger.forget(stage.task(piece)));
        self.pieces.losses += u32::from(!lost.is_subset(&self.pieces.lost));
        self.pieces.lost = lost;
        Ok(())
    }

    /// How far ahead the source must be brought in to keep `slots` jobs busy.
    pub(super) fn demand(&self, slots: u32) -> Demand {
        let awaited = self.parked.iter().filter(|(input, _)| Some(input.stage) == piece_stage(&self.plan));
        // A stream that has a bad line may be read on to its checksum.
        let reads_on = self.plan.input() == Input::Stream && !self.failures.is_empty();
        Demand {
            first_unfinished: self.front.chunk,
            chunks: chunks_ahead(slots),
            awaited_pieces: if reads_on {
                u32::MAX
            } else {
                awaited.map(|(input, _)| input.index + 1).max().unwrap_or(0)
            },
        }
    }
}
