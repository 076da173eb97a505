//! A page's bytes: compressed or not, after a header with their checksum.

use bytes::Bytes;
use parquet::basic::{Encoding, PageType};

use super::rle_bitpack::write_varint;
use crate::Result;
use crate::compressor::{Compressor, Effort};

/// A page's levels and values.
#[derive(Clone)]
pub(super) struct Body {
    stored: Bytes,
    /// The body's size before compression.
    pub(super) length: usize,
}

pub(super) struct Page {
    pub(super) body: Body,
    pub(super) kind: PageType,
    pub(super) encoding: Encoding,
    /// How many values and nulls the page has.
    pub(super) slots: usize,
    pub(super) rows: usize,
}

/// Compresses all the pages of a column chunk, or none.
pub(super) struct Compression {
    compressor: Compressor,
    /// A column chunk up to this size stays uncompressed, as setting zstd up costs a reader more than decoding it.
    small: usize,
}

impl Compression {
    pub(super) fn new(small: usize) -> Compression {
        Compression { compressor: Compressor::default(), small }
    }

    pub(super) fn applies_to(&self, length: usize) -> bool {
        length > self.small
    }

    /// A small body waits, uncompressed, until the size of its column chunk is known.
    pub(super) fn body(&mut self, plain: &[u8], effort: Effort) -> Result<Body> {
        let stored = if self.applies_to(plain.len()) { self.compressor.compress(plain, effort)? } else { plain };
        Ok(Body { stored: Bytes::copy_from_slice(stored), length: plain.len() })
    }

    /// Compresses a small body that [`Compression::body`] left uncompressed.
    pub(super) fn compress_deferred(&mut self, body: &mut Body) -> Result<()> {
        if !self.applies_to(body.length) {
            body.stored = Bytes::copy_from_slice(self.compressor.compress(&body.stored, Effort::Light)?);
        }
        Ok(())
    }
}

/// In Thrift's compact protocol a field begins with a byte: how far its number is from the last one's, and its type.
const NEXT_INTEGER: u8 = 1 << 4 | 5;
const DATA_HEADER: u8 = 1 << 4 | 12;
const DICTIONARY_HEADER: u8 = 3 << 4 | 12;
const STOP: u8 = 0;
pub(super) const MAX_HEADER: usize = 64;

impl Page {
    pub(super) fn stored(&self) -> &[u8] {
        &self.body.stored
    }

    /// Appends the `PageHeader` of parquet.thrift. The parquet crate checks a page's CRC, but cannot write one.
    pub(super) fn write_header(&self, out: &mut Vec<u8>) -> Result<()> {
        let size = |size: usize| i32::try_from(size).map_err(std::io::Error::other);
        let integers = |values: &[i32], out: &mut Vec<u8>| {
            for value in values {
                out.push(NEXT_INTEGER);
                write_varint((value << 1 ^ value >> 31) as u32 as usize, out);
            }
        };
        let crc = crc32fast::hash(self.stored()) as i32;
        integers(&[self.kind as i32, size(self.body.length)?, size(self.stored().len())?, crc], out);
        let is_data = self.kind == PageType::DATA_PAGE;
        out.push(if is_data { DATA_HEADER } else { DICTIONARY_HEADER });
        integers(&[size(self.slots)?, self.encoding as i32], out);
        if is_data {
            // The encodings of its definition and repetition levels.
            integers(&[Encoding::RLE as i32; 2], out);
        }
        out.extend([STOP, STOP]);
        Ok(())
    }
}
