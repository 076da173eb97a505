//! What must hold for any source at all. The `framing` fuzz target runs this too.

use std::io::{Read, Write};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use wikiparq_proto::Compression;
use wikiparq_tables::Result;
use wikiparq_tables::dump::{Chunk, Tiling, sniff, text};

/// A few bytes can unpack to gigabytes, which would take long and test nothing new.
const MAX_TEXT: u64 = 4 << 20;

/// Nothing panics or hangs, and chunks of `step` bytes that tile the source have exactly its text.
pub(crate) fn check(source: &[u8], step: usize) {
    let Ok(form) = sniff(source) else { return };
    _ = text(source, form).and_then(read_all);
    let whole = Chunk::whole(source, form.compression).and_then(read_all);
    let is_cut_off = whole.as_ref().is_ok_and(|whole| whole.len() as u64 == MAX_TEXT);
    if source.is_empty() || is_cut_off || form.compression == Compression::Zstd {
        return;
    }
    if form.compression == Compression::Gzip
        && let Ok(expected) = read_all(MultiGzDecoder::new(source))
    {
        assert!(whole.as_ref().is_ok_and(|whole| *whole == expected), "zlib reads it otherwise");
    }
    if let Ok(Some(texts)) = chunk_texts(source, form.compression, (0..source.len()).step_by(step)) {
        assert!(texts.concat() == whole.expect("chunks took a source that is bad"), "the text differs");
    }
}

/// The texts of the chunks that begin at `starts`, unless their frames do not tile the source.
pub(crate) fn chunk_texts(
    source: &[u8],
    compression: Compression,
    starts: impl Iterator<Item = usize> + Clone,
) -> Result<Option<Vec<Vec<u8>>>> {
    let (mut texts, mut tiling) = (Vec::new(), Tiling::default());
    for (start, end) in starts.clone().zip(starts.skip(1).chain([source.len()])) {
        let mut chunk = Chunk::open(&source[start..], compression, start as u64..end as u64)?;
        texts.push(read_all(&mut chunk)?);
        if !tiling.add(chunk.frame(), end as u64)? {
            return Ok(None);
        }
    }
    assert_eq!(tiling.reached, source.len() as u64 * 8);
    Ok(Some(texts))
}

fn read_all(reader: impl Read) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    reader.take(MAX_TEXT).read_to_end(&mut text)?;
    Ok(text)
}

/// One gzip member.
pub(crate) fn gzip(text: &[u8], level: u32) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::new(), flate2::Compression::new(level));
    member.write_all(text).unwrap();
    member.finish().unwrap()
}
