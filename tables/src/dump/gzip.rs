//! Decodes gzip, whose units are members.

use std::io::{self, BufRead, Read};

use memchr::memmem;
use sirocco::Format;
use sirocco::inflate::{Error as Inflate, Reader};

use super::decoder::{Decoder, Next, ends_early};
use super::input::Input;
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = &[0x1f, 0x8b, 0x08];
/// The magic number occurs by chance, so a start counts only if this much decodes, or a whole member.
const PROOF_BYTES: usize = 128 << 10;

pub(super) struct Gzip<'a> {
    /// The member's reader. It owns the input, and is replaced for each member.
    member: Reader<Input<'a>>,
    start: u64,
}

impl<'a> Gzip<'a> {
    pub(super) fn new(input: Input<'a>) -> Gzip<'a> {
        Gzip { start: input.offset(), member: Reader::new(Format::Gzip, input) }
    }

    fn begin_member(&mut self) -> u64 {
        *self = Gzip::new(std::mem::replace(self.member.get_mut(), Input::new(io::empty(), 0)));
        self.start * 8
    }
}

/// Whether a member starts within the next `bytes` of a gzip file.
pub fn has_member_start(reader: impl Read, bytes: u64) -> Result<bool> {
    Ok(Gzip::new(Input::new(reader, 0)).find_unit(bytes)?.is_some())
}

/// Where the last member starts in a stretch of a gzip file.
pub fn last_member_start(bytes: &[u8]) -> Option<usize> {
    // Only a search from the front uses vector instructions.
    let candidates: Vec<usize> = memmem::find_iter(bytes, MAGIC).collect();
    candidates.into_iter().rfind(|&at| decodes(&bytes[at..]))
}

fn decodes(bytes: &[u8]) -> bool {
    let mut member = Reader::new(Format::Gzip, &bytes[..bytes.len().min(2 * PROOF_BYTES)]);
    match io::copy(&mut member.by_ref().take(PROOF_BYTES as u64), &mut io::sink()) {
        Ok(_) => true,
        // The last member of a truncated file is real too, and its chunk will report the truncation.
        Err(error) => error.kind() == io::ErrorKind::UnexpectedEof && member.decoder().total_out() >= 1 << 10,
    }
}

impl Decoder for Gzip<'_> {
    fn find_unit(&mut self, end: u64) -> Result<Option<u64>> {
        let input = self.member.get_mut();
        while input.offset() < end {
            let bytes = input.peek(MAGIC.len())?;
            let Some(last_start) = bytes.len().checked_sub(MAGIC.len()) else { break };
            let Some(at) = memmem::find(bytes, MAGIC) else {
                input.consume(last_start + 1);
                continue;
            };
            input.consume(at);
            if input.offset() < end && decodes(input.peek(2 * PROOF_BYTES)?) {
                return Ok(Some(self.begin_member()));
            }
            input.consume(1);
        }
        Ok(None)
    }

    fn next_unit(&mut self) -> Result<Next> {
        let input = self.member.get_mut();
        // Tapes and some archivers pad with zeroes, which gzip itself ignores.
        while let [0, ..] = input.peek(1)? {
            input.consume(1);
        }
        Ok(if input.peek(1)?.is_empty() { Next::End(input.offset() * 8) } else { Next::Unit(self.begin_member()) })
    }

    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        self.member.read(out).map_err(|error| {
            let offset = self.offset();
            let start = self.start;
            let cause = match error.downcast() {
                Ok(Inflate::Truncated) => return ends_early("gzip", offset),
                Ok(Inflate::ChecksumMismatch) => "its CRC does not match",
                Ok(_) => "it does not decode",
                Err(other) => return other.into(),
            };
            Error::BadSource(format!("byte {offset}: the gzip member that starts at byte {start} is corrupt: {cause}"))
        })
    }

    fn offset(&self) -> u64 {
        self.member.get_ref().offset()
    }

    fn place(&self, unit: u64, offset: u64) -> String {
        format!("byte {offset} of the text in the gzip member at byte {}", unit / 8)
    }
}
