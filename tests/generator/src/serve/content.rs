//! Where the served dump's bytes come from.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha1::{Digest, Sha1};

use crate::batch::{Batch, Encoding};
use crate::framing;
use crate::options::DumpOptions;
use crate::world::World;

const READ_BYTES: usize = 256 << 10;

pub trait Content: Sync {
    fn size(&self) -> u64;
    fn sha1(&self) -> &str;
    /// The range is inside the file.
    fn send(&self, range: Range<u64>, out: &mut impl Write) -> io::Result<()>;
}

/// A file on disk, which costs little CPU to serve.
pub struct Stored {
    path: PathBuf,
    size: u64,
    sha1: String,
}

impl Stored {
    pub fn open(path: PathBuf, sha1: Option<String>) -> Result<Self> {
        let size = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len();
        let sha1 = sha1.map_or_else(|| sha1_of(&path), Ok)?;
        Ok(Self { path, size, sha1 })
    }
}

fn sha1_of(path: &Path) -> io::Result<String> {
    let (mut file, mut sha1) = (BufReader::with_capacity(READ_BYTES, File::open(path)?), Sha1::new());
    while let block @ [_, ..] = file.fill_buf()? {
        sha1.update(block);
        let length = block.len();
        file.consume(length);
    }
    Ok(hex::encode(sha1.finalize()))
}

impl Content for Stored {
    fn size(&self) -> u64 {
        self.size
    }

    fn sha1(&self) -> &str {
        &self.sha1
    }

    fn send(&self, range: Range<u64>, out: &mut impl Write) -> io::Result<()> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(range.start))?;
        io::copy(&mut BufReader::with_capacity(READ_BYTES, file.take(range.end - range.start)), out).map(drop)
    }
}

/// A dump that is made again for each request. Only its framing is kept, at about 100 bytes for each MB of JSON.
pub struct Regenerated {
    world: World,
    pieces: Vec<PlacedPiece>,
    size: u64,
    sha1: String,
}

struct PlacedPiece {
    start: u64,
    glue: Box<[u8]>,
    batch: Option<u64>,
}

impl Regenerated {
    /// Makes the whole dump once, to learn where each batch lies.
    pub fn survey(options: &DumpOptions) -> Result<Self> {
        let (world, mut pieces, mut size) = (options.world(), Vec::new(), 0);
        let summary = framing::stream(&world, Encoding::Gzip, options, true, |piece| {
            pieces.push(PlacedPiece { start: size, glue: piece.glue.into(), batch: piece.batch });
            size += (piece.glue.len() + piece.body.len()) as u64;
            Ok(())
        })?;
        if let Some(path) = &options.counts {
            summary.save(path)?;
        }
        Ok(Self { world, pieces, size, sha1: summary.sha1.unwrap_or_default() })
    }
}

impl Content for Regenerated {
    fn size(&self) -> u64 {
        self.size
    }

    fn sha1(&self) -> &str {
        &self.sha1
    }

    fn send(&self, range: Range<u64>, out: &mut impl Write) -> io::Result<()> {
        let first = self.pieces.partition_point(|piece| piece.start <= range.start) - 1;
        for piece in self.pieces[first..].iter().take_while(|piece| piece.start < range.end) {
            let mut bytes = piece.glue.to_vec();
            if let Some(number) = piece.batch {
                bytes.extend(Batch::make(&self.world, Encoding::Gzip, number).bytes);
            }
            let end = (range.end - piece.start).min(bytes.len() as u64);
            out.write_all(&bytes[range.start.saturating_sub(piece.start) as usize..end as usize])?;
        }
        Ok(())
    }
}
