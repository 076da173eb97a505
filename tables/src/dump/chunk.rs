//! The text that a byte range of a dump owns.

use std::io::{self, Read};
use std::ops::Range;

use memchr::memchr;
use wikiparq_proto::{Compression, Frame};

use super::bzip2::Bzip2;
use super::decoder::{Decoder, Next, Plain, Zstd};
use super::gzip::Gzip;
use super::input::Input;
use super::tiling::Tiling;
use crate::Result;

/// A chunk reads up to about this far past its last unit, unless its last line is longer.
pub const LOOK_AHEAD_BYTES: u64 = 512 << 10;

/// Reads a byte range as whole lines. Chunks whose ranges tile a dump give each of its lines exactly once.
pub struct Chunk<'a> {
    decoder: Box<dyn Decoder + 'a>,
    end: u64,
    state: State,
    frame: Option<Frame>,
    is_whole: bool,
    /// Each unit's position, and how much text was decoded before it.
    units: Vec<(u64, u64)>,
    decoded: u64,
    skipped: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// In a line that an earlier chunk owns.
    Skipping,
    /// In the chunk's own units.
    Owning,
    /// In a later chunk's unit, finishing the last line.
    Finishing,
    Done,
}

impl<'a> Chunk<'a> {
    /// Opens a chunk. `reader` must start at the start of the range, and go on to the end of the source.
    pub fn open(reader: impl Read + 'a, compression: Compression, range: Range<u64>) -> Result<Chunk<'a>> {
        let input = Input::new(reader, range.start);
        let mut decoder: Box<dyn Decoder> = match compression {
            Compression::Plain => Box::new(Plain { input, end: range.end, is_past_end: false }),
            Compression::Gzip => Box::new(Gzip::new(input)),
            Compression::Bzip2 => Box::new(Bzip2::new(input)),
            Compression::Zstd => Box::new(Zstd::new(input)?),
        };
        let (began, state) = match range.start {
            0 => (Some(0), State::Owning),
            _ => decoder.find_unit(range.end)?.map_or((None, State::Done), |unit| (Some(unit), State::Skipping)),
        };
        let frame = began.map(|began| Frame { began, ..Frame::default() });
        let units = began.map(|began| (began, 0)).into_iter().collect();
        let is_whole = range == (0..u64::MAX);
        let mut chunk = Chunk { decoder, end: range.end, state, frame, is_whole, units, decoded: 0, skipped: 0 };
        if range.start == 0 {
            chunk.next_unit()?;
        }
        Ok(chunk)
    }

    /// All the text of a source.
    pub fn whole(reader: impl Read + 'a, compression: Compression) -> Result<Chunk<'a>> {
        Chunk::open(reader, compression, 0..u64::MAX)
    }

    /// Where the chunk began and, once it has been read to its end, where it ended.
    pub fn frame(&self) -> Option<&Frame> {
        self.frame.as_ref()
    }

    /// How far into the source the chunk has read, in bytes.
    pub fn offset(&self) -> u64 {
        self.decoder.offset()
    }

    /// Describes where an offset in the text is in the source, for an error message.
    pub fn place(&self, offset: u64) -> String {
        let decoded = offset + self.skipped;
        let (unit, before) = self.units.iter().rfind(|&&(_, before)| before <= decoded).copied().unwrap_or_default();
        self.decoder.place(unit, decoded - before)
    }

    /// Reads on to the end of the open unit. Corrupt data gives bad lines long before its checksum is reached, and
    /// the checksum is the cause to report.
    pub fn check_unit(&mut self) -> Result<()> {
        let mut discarded = vec![0; 256 << 10];
        while self.decoder.read(&mut discarded)? > 0 {}
        Ok(())
    }

    fn next_unit(&mut self) -> Result<()> {
        let (position, is_end) = match self.decoder.next_unit()? {
            Next::Unit(position) => (position, false),
            Next::End(position) => (position, true),
        };
        if !self.is_whole {
            self.units.push((position, self.decoded));
        }
        if self.state != State::Finishing && (is_end || position / 8 >= self.end) {
            let frame = self.frame.get_or_insert_default();
            frame.ended = position;
            frame.stream_crcs = self.decoder.stream_crcs();
            if self.is_whole {
                Tiling::default().add_stream_crcs(frame)?;
            }
            self.state = if self.state == State::Owning { State::Finishing } else { State::Done };
        }
        if is_end {
            self.state = State::Done;
        }
        Ok(())
    }

    fn read_text(&mut self, out: &mut [u8]) -> Result<usize> {
        while self.state != State::Done {
            let count = self.decoder.read(out)?;
            self.decoded += count as u64;
            match self.state {
                _ if count == 0 => self.next_unit()?,
                State::Skipping => {
                    let skipped = memchr(b'\n', &out[..count]).inspect(|_| self.state = State::Owning);
                    let skipped = skipped.map_or(count, |newline| newline + 1);
                    self.skipped += skipped as u64;
                    out.copy_within(skipped..count, 0);
                    if skipped < count {
                        return Ok(count - skipped);
                    }
                }
                State::Finishing => {
                    let newline = memchr(b'\n', &out[..count]).inspect(|_| self.state = State::Done);
                    return Ok(newline.map_or(count, |newline| newline + 1));
                }
                _ => return Ok(count),
            }
        }
        Ok(0)
    }
}

impl Read for Chunk<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if out.is_empty() { Ok(0) } else { Ok(self.read_text(out)?) }
    }
}
