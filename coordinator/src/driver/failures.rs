//! Decides when failed tasks end a release.

use anyhow::Result;
use wikiparq_proto::failure::Kind;
use wikiparq_proto::{Compression, Input, Stage, Step};
use wikiparq_tables::dump::{Tiling, check_tiling};

use super::{Driver, Ending};

/// A compressed stream up to this size is read to its checksum before one of its lines is blamed.
const WORTH_READING_ON: u64 = 1 << 30;

impl Driver {
    /// The ending, or `None` while other chunks could still change what there is to say.
    pub(super) fn verdict(&mut self) -> Result<Option<Ending>> {
        self.failures.retain(|&task, _| !self.ledger.has(task));
        let partition = Stage::whole(Step::Partition);
        let Some((&first, failure)) = self.failures.first_key_value() else { return Ok(None) };
        let all = || Some(Ending::Failed(self.failures.values().cloned().collect()));
        if self.failures.keys().any(|task| task.stage != partition) {
            return Ok(all());
        }
        if !self.plan.is_dump() {
            // One broken chunk does not hold up the others.
            let settled = self.ledger.count(partition) + self.failures.len() as u32;
            return Ok(all().filter(|_| Some(settled) >= self.plan.chunk_count()));
        }
        let only_first = Some(Ending::Failed(vec![failure.clone()]));
        if failure.kind() != Kind::BadSource {
            return Ok(only_first);
        }
        // Report the first fault in the file, however the jobs were timed.
        let source = &self.plan.source;
        let checksum_is_near =
            source.compression() != Compression::Plain && (1..WORTH_READING_ON).contains(&source.size);
        let is_ingesting = self.plan.input() == Input::Stream && self.planner.chunks(&self.ledger).is_none();
        if self.ledger.leading(partition) < first.index || (is_ingesting && checksum_is_near) {
            return Ok(None);
        }
        // A chunk that began at a chance magic number finds faults that are not there.
        let frames =
            self.ledger.of(partition).take(first.index as usize).filter_map(|(_, record)| record.frame.as_ref());
        let is_false = failure
            .began
            .is_some_and(|began| check_tiling(frames).is_ok_and(|tiling| tiling != Tiling::Reaches(began)));
        if is_false {
            return Ok(Some(Ending::MustStream));
        }
        self.distrust_download(first.index)?;
        Ok(only_first)
    }

    /// The fault may be the download's, so the next run fetches that chunk again, and redoes all that read those bytes.
    fn distrust_download(&self, chunk: u32) -> Result<()> {
        let (plan, fetch, partition) = (&self.plan, Stage::whole(Step::Fetch), Stage::whole(Step::Partition));
        if !plan.fetch || self.ledger.only(Stage::whole(Step::Checksum)).is_some() {
            return Ok(());
        }
        let (mut pieces, mut readers) = (0..plan.fetch_count(), 0..0);
        if plan.input() == Input::Ranges {
            let framed = self.ledger.of(partition).filter_map(|(index, record)| Some((index, record.frame.as_ref()?)));
            let end =
                framed.clone().find(|&(index, _)| index > chunk).map_or(plan.source.size, |next| next.1.began / 8);
            pieces = (plan.chunk_range(chunk).start / plan.piece_size()) as u32..(end / plan.piece_size()) as u32 + 1;
            let chunk_at = |piece: u32| (plan.piece_range(piece).start / plan.chunk_size) as u32;
            // A chunk finishes its last line beyond its own range.
            let before = framed.map(|(index, _)| index).rfind(|&index| index < chunk_at(pieces.start));
            readers = before.unwrap_or(0)..chunk_at(pieces.end) + 1;
        }
        let tasks = readers.map(|index| partition.task(index)).chain(pieces.map(|index| fetch.task(index)));
        Ok(self.release.delete(&tasks.map(|task| self.release.layout.record(task)).collect::<Vec<_>>())?)
    }
}
