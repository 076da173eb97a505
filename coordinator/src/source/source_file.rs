//! A dump where it lies, in a folder or bucket or on the web, as the coordinator reads it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes};
use wikiparq_backend::store::Store;

use super::web::{Download, Pace, RemoteFile};

/// A reader that may stop at any byte begins with requests of the first size, which grow to the second.
const ON_DEMAND_BYTES: Range<u64> = 512 << 10..4 << 20;

#[derive(Clone)]
pub(super) enum SourceFile {
    Stored {
        store: Arc<dyn Store>,
        name: String,
    },
    /// The same file on each mirror.
    Web(Vec<RemoteFile>),
}

impl SourceFile {
    /// Reads these ranges one after another. Reading fails once `stop` is set and all that was begun has arrived.
    pub(super) fn read(&self, ranges: Vec<Range<u64>>, pace: Pace, stop: Arc<AtomicBool>) -> Box<dyn Read + Send> {
        match self.clone() {
            SourceFile::Stored { store, name } => joined(ranges.into_iter().map(move |range| {
                ensure!(!stop.load(Relaxed), "stopped");
                Ok(store.read_range(&name, range)?)
            })),
            SourceFile::Web(mirrors) => joined(Download::start(&mirrors, ranges, pace, stop)),
        }
    }

    /// Reads a range, for a reader that may stop early. What the file's `head` holds is not asked for again.
    pub(super) fn read_lazily(&self, head: &Bytes, range: Range<u64>) -> Box<dyn Read + Send> {
        let at_hand = head.slice(head.len().min(range.start as usize)..head.len().min(range.end as usize));
        let mut ranges = Vec::new();
        let mut start = range.start + at_hand.len() as u64;
        let mut length = ON_DEMAND_BYTES.start;
        while start < range.end {
            ranges.push(start..range.end.min(start + length));
            start += length;
            length = (length + length / 4).min(ON_DEMAND_BYTES.end);
        }
        Box::new(at_hand.reader().chain(self.read(ranges, Pace::OnDemand, Arc::default())))
    }

    /// Whether a range can be read without all that comes before it.
    pub(super) fn serves_ranges(&self) -> bool {
        !matches!(self, SourceFile::Web(mirrors) if mirrors.iter().any(|mirror| !mirror.serves_ranges))
    }

    /// How many mirrors have the file, or 1 if it is not on the web.
    pub(super) fn copies(&self) -> usize {
        if let SourceFile::Web(mirrors) = self { mirrors.len() } else { 1 }
    }
}

fn joined(stretches: impl Iterator<Item = Result<Bytes>> + Send + 'static) -> Box<dyn Read + Send> {
    Box::new(Joined { stretches, current: Bytes::new() })
}

struct Joined<I> {
    stretches: I,
    current: Bytes,
}

impl<I: Iterator<Item = Result<Bytes>>> Read for Joined<I> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            // Frees the last range's memory before the next is read.
            self.current = Bytes::new();
            let next = self.stretches.next().transpose();
            self.current = next.map_err(|error| io::Error::other(format!("{error:#}")))?.unwrap_or_default();
        }
        (&mut self.current).reader().read(out)
    }
}
