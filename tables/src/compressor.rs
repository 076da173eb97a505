//! zstd, set for this data.

use std::io;

use zstd::zstd_safe::{CParameter, ParamSwitch};

/// Hashes and ids have few matches to find, so a level that looks for them less often loses little, as long as the
/// Huffman stage stays on. Negative levels turn that off unless they are told otherwise.
const LEVEL: i32 = -3;

pub(crate) type Compressor = zstd::bulk::Compressor<'static>;

pub(crate) fn new() -> io::Result<Compressor> {
    let mut compressor = Compressor::new(LEVEL)?;
    use_huffman(&mut compressor, true)?;
    Ok(compressor)
}

/// Compresses into a buffer that is used again and again.
pub(crate) fn compress<'a>(compressor: &mut Compressor, plain: &[u8], buffer: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
    buffer.clear();
    buffer.reserve(zstd::compress_bound(plain.len()));
    compressor.compress_to_buffer(plain, buffer)?;
    Ok(buffer)
}

pub(crate) fn use_huffman(compressor: &mut Compressor, wanted: bool) -> io::Result<()> {
    let switch = if wanted { ParamSwitch::Enable } else { ParamSwitch::Disable };
    compressor.set_parameter(CParameter::LiteralCompressionMode(switch))
}
