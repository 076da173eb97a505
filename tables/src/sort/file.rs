//! Scratch files: blocks as compressed packed rows or, for the `partition` command, as row groups.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Write};

use bytes::Bytes;
use wikiparq_proto::checksummed::{Checksum, checksum};
use wikiparq_proto::{Block, Footer, Table};

use super::block_builder::BlockRows;
use crate::compressor::{Compressor, Effort};
use crate::parquet::{Encoder, IdRange, Reader, Writer};
use crate::rows::bundles;
use crate::{Error, Result};

/// Below this size zstd spends longer on its Huffman tables than they are worth.
const SMALL_BLOCK: usize = 32 << 10;

/// The compressors and encoders that a job's scratch files share.
#[derive(Default)]
pub struct Codec {
    compressor: Option<Compressor>,
    decompressor: Option<zstd::bulk::Decompressor<'static>>,
    encoders: HashMap<Table, Encoder>,
}

impl Codec {
    fn encoder(&mut self, table: Table) -> Result<&mut Encoder> {
        Ok(match self.encoders.entry(table) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Encoder::for_scratch(table.columns())?),
        })
    }

    fn compress(&mut self, packed: &[u8]) -> io::Result<&[u8]> {
        let effort = if packed.len() < SMALL_BLOCK { Effort::Light } else { Effort::Quick };
        self.compressor.get_or_insert_default().compress(packed, effort)
    }

    /// Opens a Parquet scratch file by its footer's bytes.
    pub fn open_footer(footer: &Footer, bytes: Bytes) -> Result<Reader> {
        verify(&bytes, footer.checksum)?;
        Reader::of_footer(footer.offset, bytes)
    }

    /// The bundles of a block, from its stored bytes and, if it is a row group, its file.
    pub fn decode(&mut self, table: Table, block: &Block, bytes: Bytes, file: Option<&Reader>) -> Result<Vec<u8>> {
        verify(&bytes, block.checksum)?;
        let Some((row_group, file)) = block.row_group.zip(file) else {
            let decompressor = self.decompressor.get_or_insert_default();
            return decompressor
                .decompress(&bytes, block.bytes as usize)
                .map_err(|error| Error::BadFile(error.to_string()));
        };
        let mut packed = Vec::with_capacity(block.bytes as usize);
        let file = file.clone().with_stretch(block.offset, bytes);
        file.scan_row_group(row_group as usize, table.columns(), &IdRange::default(), &mut |bundle| {
            bundle.append_to(&mut packed);
            Ok(())
        })?;
        Ok(packed)
    }
}

fn verify(bytes: &[u8], expected: u64) -> Result<()> {
    if checksum(bytes) == expected { Ok(()) } else { Err(Error::BadFile("it fails its checksum".into())) }
}

/// Measures and hashes the bytes that are written, a stretch at a time.
struct Measured<W> {
    out: W,
    start: u64,
    end: u64,
    checksum: Checksum,
}

impl<W> Measured<W> {
    fn new(out: W) -> Measured<W> {
        Measured { out, start: 0, end: 0, checksum: Checksum::new() }
    }

    fn end_stretch(&mut self) -> Footer {
        let stretch =
            Footer { offset: self.start, length: (self.end - self.start) as u32, checksum: self.checksum.digest() };
        self.checksum.reset();
        self.start = self.end;
        stretch
    }
}

impl<W: Write> Write for Measured<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write_all(bytes)?;
        self.checksum.update(bytes);
        self.end += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A scratch file being written. Every byte of it is under the checksum of a block or of the footer.
pub struct FileWriter<W: Write + Send>(Format<W>);

enum Format<W: Write + Send> {
    Packed(Box<Measured<W>>),
    Parquet { writer: Box<Writer<Measured<W>>>, table: Table, row_groups: u32 },
}

impl<W: Write + Send> FileWriter<W> {
    /// A file that any number of keys can share.
    pub fn packed(out: W) -> FileWriter<W> {
        FileWriter(Format::Packed(Box::new(Measured::new(out))))
    }

    /// A Parquet file of one key.
    pub fn parquet(codec: &mut Codec, table: Table, key: &str, out: W) -> Result<FileWriter<W>> {
        let writer = Box::new(Writer::new(codec.encoder(table)?, key, Measured::new(out))?);
        Ok(FileWriter(Format::Parquet { writer, table, row_groups: 0 }))
    }

    /// Stores a block, and returns its entry for the sidecar.
    pub fn write(&mut self, codec: &mut Codec, rows: BlockRows) -> Result<Block> {
        let (stretch, row_group) = match &mut self.0 {
            Format::Packed(out) => {
                out.write_all(codec.compress(rows.packed)?)?;
                (out.end_stretch(), None)
            }
            Format::Parquet { writer, table, row_groups } => {
                let encoder = codec.encoder(*table)?;
                bundles(rows.packed).try_for_each(|bundle| writer.push_to_open_row_group(encoder, bundle))?;
                *row_groups += 1;
                (writer.end_row_group(encoder)?.end_stretch(), Some(*row_groups - 1))
            }
        };
        let text = |id: &[u8]| String::from_utf8_lossy(id).into_owned();
        Ok(Block {
            offset: stretch.offset,
            length: stretch.length,
            checksum: stretch.checksum,
            rows: rows.rows,
            bytes: rows.packed.len() as u32,
            min_id: text(rows.min_id),
            max_id: text(rows.max_id),
            sample_id: text(rows.sample_id()),
            run: rows.run,
            row_group,
            file: None,
        })
    }

    /// Ends the file. A Parquet file has a footer.
    pub fn finish(self, codec: &mut Codec) -> Result<(W, Option<Footer>)> {
        match self.0 {
            Format::Packed(measured) => Ok((measured.out, None)),
            Format::Parquet { writer, table, .. } => {
                let mut measured = writer.finish(codec.encoder(table)?)?.out;
                let footer = measured.end_stretch();
                Ok((measured.out, Some(footer)))
            }
        }
    }
}
