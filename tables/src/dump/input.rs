//! The source's own bytes, with a look ahead.

use std::io::{self, BufRead, Read};

/// Reads at least this much at a time.
const STEP: usize = 128 << 10;

/// A reader that knows its offset in the source, and can show bytes before they are consumed.
pub(super) struct Input<'a> {
    reader: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    start: usize,
    offset: u64,
    ended: bool,
}

impl<'a> Input<'a> {
    pub(super) fn new(reader: impl Read + 'a, offset: u64) -> Input<'a> {
        Input { reader: Box::new(reader), buffer: Vec::new(), start: 0, offset, ended: false }
    }

    /// The offset of the next byte in the source.
    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// The next bytes: at least `wanted`, unless the source ends first.
    pub(super) fn peek(&mut self, wanted: usize) -> io::Result<&[u8]> {
        let held = self.buffer.len() - self.start;
        if held < wanted && !self.ended {
            self.buffer.drain(..self.start);
            self.start = 0;
            let missing = (wanted - held).max(STEP);
            self.buffer.reserve(missing);
            self.ended = self.reader.by_ref().take(missing as u64).read_to_end(&mut self.buffer)? < missing;
        }
        Ok(&self.buffer[self.start..])
    }
}

impl BufRead for Input<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1)
    }

    fn consume(&mut self, count: usize) {
        self.start += count;
        self.offset += count as u64;
    }
}

impl Read for Input<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = if self.start == self.buffer.len() {
            self.reader.read(out)?
        } else {
            let count = (&self.buffer[self.start..]).read(out)?;
            self.start += count;
            count
        };
        self.offset += count as u64;
        Ok(count)
    }
}
