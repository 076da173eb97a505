//! Fetches the bytes of a Parquet file from anywhere, in few and large requests.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::file::reader::{ChunkReader, Length};

use crate::join_ranges;

/// The first request takes this much from the end: the footer and, of a small file, everything.
pub const TAIL_BYTES: u64 = 64 << 10;
/// Reading a gap this small is cheaper than a second request.
const MAX_GAP: u64 = 64 << 10;

/// A file that can be read at any offset.
pub trait ReadAt: Send + Sync {
    /// The file's length in bytes.
    fn size(&self) -> u64;
    /// Reads exactly this range.
    fn read_at(&self, range: Range<u64>) -> io::Result<Bytes>;
    /// The bytes of each range. A remote file asks for them all at once.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        ranges.iter().map(|range| self.read_at(range.clone())).collect()
    }
}

impl ReadAt for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, range: Range<u64>) -> io::Result<Bytes> {
        let inside = self.get(range.start as usize..range.end as usize).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.slice_ref(inside))
    }
}

/// A file, and the stretches of it that have been fetched already.
#[derive(Clone)]
pub(super) struct FileBytes {
    file: Option<Arc<dyn ReadAt>>,
    size: u64,
    stretches: Vec<(u64, Bytes)>,
}

impl FileBytes {
    /// Fetches a file's end.
    pub(super) fn open(file: Arc<dyn ReadAt>) -> io::Result<FileBytes> {
        let size = file.size();
        let start = file.size().saturating_sub(TAIL_BYTES);
        let tail = file.read_at(start..size)?;
        Ok(FileBytes::with_tail(file, tail))
    }

    /// A file whose end has been fetched already.
    pub(super) fn with_tail(file: Arc<dyn ReadAt>, tail: Bytes) -> FileBytes {
        let size = file.size();
        FileBytes { stretches: vec![(size - tail.len() as u64, tail)], file: Some(file), size }
    }

    /// A file of which only the end, from `offset` on, is available.
    pub(super) fn of_end(offset: u64, end: Bytes) -> FileBytes {
        FileBytes { file: None, size: offset + end.len() as u64, stretches: vec![(offset, end)] }
    }

    pub(super) fn add(&mut self, offset: u64, bytes: Bytes) {
        self.stretches.push((offset, bytes));
    }

    /// Fetches the ranges that are not in memory yet. Neighbours share a request.
    pub(super) fn fetch(&mut self, ranges: impl IntoIterator<Item = Range<u64>>) -> io::Result<()> {
        let missing = ranges.into_iter().filter(|range| self.at_hand(range).is_none());
        let requests: Vec<Range<u64>> = join_ranges(missing, MAX_GAP).collect();
        if !requests.is_empty() {
            let fetched = self.file_with(&requests)?.read_ranges(&requests)?;
            self.stretches.extend(requests.iter().map(|range| range.start).zip(fetched));
        }
        Ok(())
    }

    /// The bytes of a range, and any that follow it in its stretch.
    fn at_hand(&self, range: &Range<u64>) -> Option<Bytes> {
        let holds =
            |(at, bytes): &&(u64, Bytes)| *at <= range.start && range.start.max(range.end) <= at + bytes.len() as u64;
        self.stretches.iter().find(holds).map(|(at, bytes)| bytes.slice((range.start - at) as usize..))
    }

    /// The file, if all the ranges are inside it. Offsets come from the footer, which may be damaged.
    fn file_with(&self, ranges: &[Range<u64>]) -> io::Result<&dyn ReadAt> {
        let is_inside = ranges.iter().all(|range| range.start <= range.end && range.end <= self.size);
        Ok(self.file.as_deref().filter(|_| is_inside).ok_or(io::ErrorKind::UnexpectedEof)?)
    }

    fn at_least(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let range = start..start.saturating_add(length);
        self.at_hand(&range).map_or_else(|| self.file_with(std::slice::from_ref(&range))?.read_at(range.clone()), Ok)
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for FileBytes {
    type T = bytes::buf::Reader<Bytes>;

    /// The parquet crate streams only page headers and the footer's last bytes, and both are always fetched beforehand.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.at_least(start, 1)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.at_least(start, length as u64)?.slice(..length))
    }
}
