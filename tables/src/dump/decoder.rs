//! The interface between a chunk and a compression format, and the two simple formats: plain text and zstd.

use std::io::{self, BufReader, Read};

use wikiparq_proto::StreamCrc;

use super::input::Input;
use crate::{Error, Result};

/// Decodes units one after another. Positions are in bits, because bzip2 blocks start at any bit.
pub(super) trait Decoder {
    /// Moves to the first unit that starts before byte `end` and decodes, and returns its position.
    fn find_unit(&mut self, end: u64) -> Result<Option<u64>>;

    /// Moves from the start of the source, or the end of a unit, to the next unit.
    fn next_unit(&mut self) -> Result<Next>;

    /// Reads the current unit's text, and returns 0 at its end.
    fn read(&mut self, out: &mut [u8]) -> Result<usize>;

    /// How far into the source the decoder has read, in bytes.
    fn offset(&self) -> u64;

    /// Describes an offset in the text of the unit at position `unit`, for an error message.
    fn place(&self, unit: u64, offset: u64) -> String;

    /// The checksums so far that only the neighbouring chunks can complete.
    fn stream_crcs(&self) -> Vec<StreamCrc> {
        Vec::new()
    }
}

/// What follows a unit, and its position.
pub(super) enum Next {
    Unit(u64),
    End(u64),
}

/// Uncompressed text can be divided anywhere, so its unit ends where the chunk's range ends.
pub(super) struct Plain<'a> {
    pub(super) input: Input<'a>,
    pub(super) end: u64,
    pub(super) is_past_end: bool,
}

impl Decoder for Plain<'_> {
    fn find_unit(&mut self, _: u64) -> Result<Option<u64>> {
        Ok(Some(self.input.offset() * 8))
    }

    fn next_unit(&mut self) -> Result<Next> {
        let offset = self.input.offset();
        self.is_past_end = offset >= self.end;
        Ok(if self.input.peek(1)?.is_empty() { Next::End(offset * 8) } else { Next::Unit(offset * 8) })
    }

    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        let limit = if self.is_past_end { u64::MAX } else { self.end - self.input.offset() };
        Ok(self.input.by_ref().take(limit).read(out)?)
    }

    fn offset(&self) -> u64 {
        self.input.offset()
    }

    fn place(&self, unit: u64, offset: u64) -> String {
        format!("byte {}", unit / 8 + offset)
    }
}

/// A zstd file is one unit: it is only ever read from its start.
pub(super) struct Zstd<'a> {
    decoder: zstd::Decoder<'static, BufReader<Tagged<'a>>>,
    begun: bool,
}

/// Marks the source's own errors, to tell them from the decoder's.
struct Tagged<'a>(Input<'a>);

impl Read for Tagged<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).map_err(|error| io::Error::other(Error::from(error)))
    }
}

impl<'a> Zstd<'a> {
    pub(super) fn new(input: Input<'a>) -> Result<Zstd<'a>> {
        let mut decoder = zstd::Decoder::new(Tagged(input))?;
        // `zstd --long` asks for up to 2 GB of window. Allow what it uses without a number, and a little more.
        decoder.window_log_max(28)?;
        Ok(Zstd { decoder, begun: false })
    }
}

impl Decoder for Zstd<'_> {
    fn find_unit(&mut self, _: u64) -> Result<Option<u64>> {
        Ok(None)
    }

    fn next_unit(&mut self) -> Result<Next> {
        Ok(if std::mem::replace(&mut self.begun, true) { Next::End(self.offset() * 8) } else { Next::Unit(0) })
    }

    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        self.decoder.read(out).map_err(|error| {
            error.downcast().unwrap_or_else(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => ends_early("zstd", self.offset()),
                _ => Error::BadSource(format!("near byte {}: the zstd data is corrupt: {error}", self.offset())),
            })
        })
    }

    fn offset(&self) -> u64 {
        self.decoder.get_ref().get_ref().0.offset()
    }

    fn place(&self, _: u64, offset: u64) -> String {
        format!("byte {offset} of the unpacked text")
    }
}

pub(super) fn ends_early(format: &str, offset: u64) -> Error {
    Error::BadSource(format!("byte {offset}: the {format} stream ends early, so the file is truncated"))
}
