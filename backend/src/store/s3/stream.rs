//! Reads an object from an offset on, a window at a time.

use std::io::{self, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use tokio_util::task::AbortOnDropHandle;

use super::requests::S3;
use crate::runtime;

/// The smallest and largest window. Windows are small near the end of what the caller expected to read.
const WINDOW_BYTES: Range<u64> = 512 << 10..8 << 20;

/// Fetches whole windows, one ahead of the reader, so that no connection waits on the reader's CPU work.
pub(super) struct Stream {
    store: S3,
    path: String,
    size: u64,
    /// Where the next window to be requested starts.
    offset: u64,
    likely_end: u64,
    current: Bytes,
    next: Option<AbortOnDropHandle<io::Result<Bytes>>>,
}

impl Stream {
    pub(super) fn new(store: S3, path: &str, size: u64, likely: Range<u64>) -> Stream {
        Stream {
            store,
            path: path.to_owned(),
            size,
            offset: likely.start,
            likely_end: likely.end,
            current: Bytes::new(),
            next: None,
        }
    }

    fn request(&mut self) -> AbortOnDropHandle<io::Result<Bytes>> {
        let wanted = (self.likely_end.abs_diff(self.offset) + WINDOW_BYTES.start).min(WINDOW_BYTES.end);
        let range = self.offset..(self.offset + wanted).min(self.size);
        self.offset = range.end;
        AbortOnDropHandle::new(runtime().spawn(self.store.clone().get(self.path.clone(), Some(range))))
    }
}

impl Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            let window = self.next.take().unwrap_or_else(|| self.request());
            let expects_more = self.offset < self.likely_end || self.offset > self.likely_end + WINDOW_BYTES.start;
            self.next = expects_more.then(|| self.request());
            self.current = runtime().block_on(window)??;
        }
        (&mut self.current).reader().read(out)
    }
}
