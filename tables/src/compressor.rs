//! zstd, tuned for this data.

use std::io;

use zstd::zstd_safe::{CParameter, ParamSwitch};

/// How hard to compress.
#[derive(Clone, Copy)]
pub(crate) enum Effort {
    /// No Huffman stage, whose tables take longer to build than a small input takes to read.
    Light,
    /// Few searches for matches, of which hashes and ids have hardly any.
    Quick,
    /// For levels and indexes, which repeat in short patterns.
    Thorough,
}

/// A compressor with its own output buffer.
#[derive(Default)]
pub(crate) struct Compressor {
    context: zstd::bulk::Compressor<'static>,
    buffer: Vec<u8>,
}

impl Compressor {
    pub(crate) fn compress(&mut self, plain: &[u8], effort: Effort) -> io::Result<&[u8]> {
        // Negative levels turn the Huffman stage off unless they are told otherwise.
        let (level, huffman) = match effort {
            Effort::Light => (-3, ParamSwitch::Disable),
            Effort::Quick => (-3, ParamSwitch::Enable),
            Effort::Thorough => (1, ParamSwitch::Enable),
        };
        self.context.set_parameter(CParameter::CompressionLevel(level))?;
        self.context.set_parameter(CParameter::LiteralCompressionMode(huffman))?;
        self.buffer.clear();
        self.buffer.reserve(zstd::compress_bound(plain.len()));
        self.context.compress_to_buffer(plain, &mut self.buffer)?;
        Ok(&self.buffer)
    }
}
