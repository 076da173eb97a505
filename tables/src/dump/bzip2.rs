//! Decodes bzip2, whose units are bzip2 blocks.

use std::io::{BufRead, Read};

use mibz2::bits::Bits;
use mibz2::block::{BLOCK_MAGIC, END_MAGIC, Item, read_item};
use mibz2::{ErrorKind, Kernels, Scratch};
use wikiparq_proto::StreamCrc;

use super::decoder::{Decoder, Next, ends_early};
use super::input::Input;
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"BZh";
/// A compressed bzip2 block of JSON is far smaller. For a larger one, the look ahead doubles up to `MAX_BLOCK`.
const LOOK_AHEAD: usize = 256 << 10;
const MAX_BLOCK: usize = 8 << 20;
/// A chunk cannot see its stream's header, so it allows the largest bzip2 blocks.
const LEVEL: u32 = 9;

pub(super) struct Bzip2<'a> {
    input: Input<'a>,
    /// How many bits of the input's next byte have been read.
    bit: u64,
    expects_header: bool,
    /// Whether the current bzip2 block has been decoded. It is decoded only if it is read.
    is_decoded: bool,
    text: Vec<u8>,
    text_read: usize,
    symbols: Vec<u16>,
    scratch: Scratch,
    /// This chunk's share of each stream's CRC. The last entry belongs to the open stream.
    crcs: Vec<StreamCrc>,
}

impl<'a> Bzip2<'a> {
    pub(super) fn new(input: Input<'a>) -> Bzip2<'a> {
        Bzip2 {
            expects_header: input.offset() == 0,
            input,
            bit: 0,
            is_decoded: true,
            text: Vec::new(),
            text_read: 0,
            symbols: Vec::new(),
            scratch: Scratch::default(),
            crcs: vec![StreamCrc::default()],
        }
    }

    fn position(&self) -> u64 {
        self.input.offset() * 8 + self.bit
    }

    fn advance_to(&mut self, bit: u64) {
        self.input.consume((bit / 8) as usize);
        self.bit = bit % 8;
    }

    /// Decodes the bzip2 block at the current position and, if it is sound, moves past it.
    fn decode(&mut self) -> Result<Result<(), ErrorKind>> {
        let mut wanted = LOOK_AHEAD;
        let (item, end) = loop {
            let bytes = self.input.peek(wanted)?;
            let mut bits = Bits::at(bytes, self.bit);
            let item = read_item(&mut bits, LEVEL, std::mem::take(&mut self.symbols));
            match bits.overran() {
                false => break (item, bits.bit_pos()),
                true if bytes.len() < wanted => return Ok(Err(ErrorKind::Truncated)),
                true if wanted >= MAX_BLOCK => return Ok(Err(ErrorKind::BlockTooLong)),
                true => wanted *= 2,
            }
        };
        let block = match item {
            Ok(Item::Block(block)) => block,
            Ok(Item::End(_)) => return Ok(Err(ErrorKind::BadBlockMagic)),
            Err((kind, _)) => return Ok(Err(kind)),
        };
        self.text.clear();
        self.text_read = 0;
        let decoded = mibz2::decode_block(&block, Kernels::detect(), &mut self.scratch, &mut self.text);
        self.symbols = block.syms;
        Ok(decoded.map(|crc| {
            let stream = self.open_stream();
            stream.blocks += 1;
            stream.combined = stream.combined.rotate_left(1) ^ crc;
            self.is_decoded = true;
            self.advance_to(end);
        }))
    }

    fn open_stream(&mut self) -> &mut StreamCrc {
        self.crcs.last_mut().expect("a stream is always open")
    }

    fn fault(&mut self, kind: ErrorKind) -> Error {
        let offset = self.input.offset();
        match kind {
            ErrorKind::Truncated => {
                ends_early("bzip2", offset + self.input.peek(MAX_BLOCK).map_or(0, |rest| rest.len() as u64))
            }
            _ => Error::BadSource(format!("byte {offset}: the bzip2 data is corrupt: {kind}")),
        }
    }
}

/// The first bit, from `from` on, at which a bzip2 block's magic number stands.
fn find_magic(bytes: &[u8], from: u64) -> Option<u64> {
    bytes.array_windows().zip(0u64..).find_map(|(&window, byte)| {
        let window = u64::from_be_bytes(window);
        (0..8)
            .find(|shift| (window << shift) >> 16 == BLOCK_MAGIC && byte * 8 + shift >= from)
            .map(|shift| byte * 8 + shift)
    })
}

impl Decoder for Bzip2<'_> {
    fn find_unit(&mut self, end: u64) -> Result<Option<u64>> {
        while self.input.offset() < end {
            let bytes = self.input.peek(8)?;
            let Some(last_start) = bytes.len().checked_sub(8) else { break };
            let Some(bit) = find_magic(bytes, self.bit) else {
                self.advance_to((last_start as u64 + 1) * 8);
                continue;
            };
            self.advance_to(bit);
            let position = self.position();
            if position < end * 8 && self.decode()?.is_ok() {
                return Ok(Some(position));
            }
            self.advance_to(self.bit + 1);
        }
        Ok(None)
    }

    fn next_unit(&mut self) -> Result<Next> {
        loop {
            if self.expects_header {
                match self.input.peek(4)? {
                    [] => return Ok(Next::End(self.position())),
                    [b'B', b'Z', b'h', b'1'..=b'9', ..] => self.input.consume(4),
                    _ => return Err(self.fault(ErrorKind::TrailingData)),
                }
                self.expects_header = false;
            }
            let mut bits = Bits::at(self.input.peek(16)?, self.bit);
            let magic = u64::from(bits.bits(24)) << 24 | u64::from(bits.bits(24));
            let crc = bits.bits(32);
            let end = bits.bit_pos();
            if bits.overran() {
                return Err(self.fault(ErrorKind::Truncated));
            }
            if magic != END_MAGIC {
                self.is_decoded = false;
                return Ok(Next::Unit(self.position()));
            }
            self.open_stream().stored = Some(crc);
            self.crcs.push(StreamCrc::default());
            self.advance_to(end.next_multiple_of(8));
            self.expects_header = true;
        }
    }

    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        if !self.is_decoded {
            self.decode()?.map_err(|kind| self.fault(kind))?;
        }
        let count = (&self.text[self.text_read..]).read(out)?;
        self.text_read += count;
        Ok(count)
    }

    fn offset(&self) -> u64 {
        self.input.offset()
    }

    fn place(&self, unit: u64, offset: u64) -> String {
        format!("byte {offset} of the text in the bzip2 block at byte {}", unit / 8)
    }

    fn stream_crcs(&self) -> Vec<StreamCrc> {
        self.crcs.clone()
    }
}
