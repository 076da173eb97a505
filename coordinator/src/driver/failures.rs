//! Decides when failed tasks end a release.

use wikiparq_proto::failure::Kind;
use wikiparq_proto::location::is_url;
use wikiparq_proto::{Compression, Input, Stage, Step};
use wikiparq_tables::dump::LOOK_AHEAD_BYTES;

use super::{Driver, Ending};

/// A compressed stream up to this size is read to its checksum before one of its lines is blamed.
const WORTH_READING_ON: u64 = 1 << 30;

impl Driver {
    /// The ending that the failures lead to, or `None` while other chunks could still change it.
    pub(super) fn verdict(&mut self) -> Option<Ending> {
        self.failures.retain(|&task, _| !self.ledger.has(task));
        let partition = Stage::whole(Step::Partition);
        let (&first, failure) = self.failures.first_key_value()?;
        let all = || Some(Ending::Failed(self.failures.values().cloned().collect()));
        if self.failures.keys().any(|task| task.stage != partition) {
            return all();
        }
        if !self.plan.is_dump() {
            // One broken chunk does not hold up the others.
            let settled = self.ledger.count(partition) + self.failures.len() as u32;
            return all().filter(|_| Some(settled) >= self.plan.chunk_count());
        }
        let only_first = Ending::Failed(vec![failure.clone()]);
        if failure.kind() != Kind::BadSource {
            return Some(only_first);
        }
        // Report the first fault in the file, however the jobs were timed.
        let source = &self.plan.source;
        let checksum_is_near =
            source.compression() != Compression::Plain && (1..WORTH_READING_ON).contains(&source.size);
        let is_ingesting = self.plan.input() == Input::Stream && self.planner.chunks(&self.ledger).is_none();
        if self.front.chunk < first.index || (is_ingesting && checksum_is_near) {
            return None;
        }
        // A chunk that began at a chance magic number finds faults that are not there.
        let is_false = failure.began.is_some_and(|began| began != self.front.tiling.reached);
        Some(self.suspecting_download(
            first.index,
            failure.read_until,
            if is_false { Ending::MustStream } else { only_first },
        ))
    }

    /// Makes an ending doubtful if the source is a download, because a chunk's fault may have arisen in transit.
    pub(super) fn suspecting_download(&self, chunk: u32, read_until: Option<u64>, ending: Ending) -> Ending {
        if self.plan.input() != Input::Ranges || !is_url(&self.plan.source.location) {
            return ending;
        }
        let own = self.plan.chunk_range(chunk);
        let suspect = own.start..read_until.unwrap_or(0).max(own.end + LOOK_AHEAD_BYTES);
        Ending::SuspectDownload { suspect, otherwise: Box::new(ending) }
    }
}
