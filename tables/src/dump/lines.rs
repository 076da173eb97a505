//! Splits text into lines without copying them.

use std::io::Read;

use memchr::memchr;

use crate::{Error, Result};

/// The most bytes that one line or entity may take.
pub(super) const MAX_LINE: usize = 256_000_000;
/// Small enough that a line is still in the processor's cache when it is parsed.
const READ_BYTES: usize = 256 << 10;

/// The lines of a reader.
pub struct Lines<R> {
    reader: R,
    buffer: Vec<u8>,
    /// `buffer[start..filled]` has not been handed out, and `buffer[start..searched]` has no newline.
    start: usize,
    searched: usize,
    filled: usize,
    /// The offset of `buffer[0]` in the text.
    base: u64,
}

impl<R: Read> Lines<R> {
    /// Lines may be up to 256 MB long.
    pub fn new(reader: R) -> Lines<R> {
        Lines { reader, buffer: Vec::new(), start: 0, searched: 0, filled: 0, base: 0 }
    }

    /// The next line without its newline, and its offset in the text. `place` describes an offset for errors.
    #[inline]
    pub fn next(&mut self, place: impl Fn(&R, u64) -> String) -> Result<Option<(u64, &[u8])>> {
        let (end, next) = loop {
            let newline = memchr(b'\n', &self.buffer[self.searched..self.filled]);
            self.searched = newline.map_or(self.filled, |at| self.searched + at);
            if self.searched - self.start > MAX_LINE {
                return Err(too_large(&place(&self.reader, self.base + self.start as u64)));
            }
            if newline.is_some() {
                break (self.searched, self.searched + 1);
            }
            if self.fill()? == 0 {
                if self.start == self.filled {
                    return Ok(None);
                }
                break (self.filled, self.filled);
            }
        };
        let start = std::mem::replace(&mut self.start, next);
        self.searched = next;
        Ok(Some((self.base + start as u64, &self.buffer[start..end])))
    }

    fn fill(&mut self) -> Result<usize> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.filled, 0);
            self.base += self.start as u64;
            self.filled -= self.start;
            self.start = 0;
            self.searched = self.filled;
        }
        let end = self.filled + READ_BYTES;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        let count = self.reader.read(&mut self.buffer[self.filled..end])?;
        self.filled += count;
        Ok(count)
    }

    /// The reader, to ask it about what has been read.
    pub fn reader(&mut self) -> &mut R {
        &mut self.reader
    }
}

pub(super) fn too_large(place: &str) -> Error {
    Error::BadSource(format!("{place}: a line or entity is longer than the limit of 256 MB"))
}
