//! gzip, whose units are members.

use std::io::Read;

use flate2::{Decompress, FlushDecompress, Status};
use memchr::memmem;

use super::decoder::{Decoder, Next, ends_early};
use super::input::Input;
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = &[0x1f, 0x8b, 0x08];
/// The magic number occurs by chance, so a start counts only if this much decodes, or a whole member.
const PROOF_BYTES: usize = 128 << 10;

pub(super) struct Gzip<'a> {
    input: Input<'a>,
    /// The open member and its offset.
    member: Option<(Decompress, u64)>,
}

impl<'a> Gzip<'a> {
    pub(super) fn new(input: Input<'a>) -> Gzip<'a> {
        Gzip { input, member: None }
    }

    fn begin_member(&mut self) -> u64 {
        self.member = Some((Decompress::new_gzip(15), self.input.offset()));
        self.input.offset() * 8
    }
}

/// Whether a member starts within the next `bytes` of a gzip file.
pub fn has_member_start(reader: impl Read, bytes: u64) -> Result<bool> {
    Ok(Gzip::new(Input::new(reader, 0)).find_unit(bytes)?.is_some())
}

fn decodes(bytes: &[u8]) -> bool {
    let mut text = Vec::with_capacity(PROOF_BYTES);
    match Decompress::new_gzip(15).decompress_vec(bytes, &mut text, FlushDecompress::None) {
        Ok(Status::StreamEnd) => true,
        // The last member of a truncated file is real too, and its chunk will say so.
        Ok(_) => text.len() == text.capacity() || text.len() >= PROOF_BYTES / 128,
        Err(_) => false,
    }
}

impl Decoder for Gzip<'_> {
    fn find_unit(&mut self, end: u64) -> Result<Option<u64>> {
        while self.input.offset() < end {
            let bytes = self.input.peek(MAGIC.len())?;
            let Some(last_start) = bytes.len().checked_sub(MAGIC.len()) else { break };
            let Some(at) = memmem::find(bytes, MAGIC) else {
                self.input.consume(last_start + 1);
                continue;
            };
            self.input.consume(at);
            if self.input.offset() < end {
                let ahead = self.input.peek(2 * PROOF_BYTES)?;
                if decodes(&ahead[..ahead.len().min(2 * PROOF_BYTES)]) {
                    return Ok(Some(self.begin_member()));
                }
            }
            self.input.consume(1);
        }
        Ok(None)
    }

    fn next_unit(&mut self) -> Result<Next> {
        // Tapes and some archivers pad with zeroes, which gzip itself ignores.
        while let [0, ..] = self.input.peek(1)? {
            self.input.consume(1);
        }
        let at_end = self.input.peek(1)?.is_empty();
        Ok(if at_end { Next::End(self.input.offset() * 8) } else { Next::Unit(self.begin_member()) })
    }

    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        while let Some((member, start)) = &mut self.member {
            let (read, written) = (member.total_in(), member.total_out());
            let bytes = self.input.peek(1)?;
            let starved = bytes.is_empty();
            let status = member.decompress(bytes, out, FlushDecompress::None);
            self.input.consume((member.total_in() - read) as usize);
            let count = (member.total_out() - written) as usize;
            match status {
                Ok(Status::StreamEnd) => self.member = None,
                Ok(_) if starved && count == 0 => return Err(ends_early("gzip", self.input.offset())),
                Ok(_) => {}
                Err(error) => {
                    let (offset, cause) = (self.input.offset(), error.message().unwrap_or("it does not decode"));
                    let cause = cause.replace("incorrect data check", "its CRC does not match");
                    return Err(Error::BadSource(format!(
                        "byte {offset}: the gzip member that starts at byte {start} is corrupt: {cause}"
                    )));
                }
            }
            if count > 0 {
                return Ok(count);
            }
        }
        Ok(0)
    }

    fn offset(&self) -> u64 {
        self.input.offset()
    }

    fn place(&self, unit: u64, offset: u64) -> String {
        format!("byte {offset} of the text in the gzip member at byte {}", unit / 8)
    }
}
