//! Joins batches into a file with the official framing.
//!
//! In gzip, the brackets and the separators between members are members of their own.

use std::io;

use crc32fast::Hasher;
use sha1::{Digest, Sha1};

use crate::batch::{self, Batch, Encoding, SEPARATOR};
use crate::counts::Summary;
use crate::options::DumpOptions;
use crate::world::World;

const OPENING: &[u8] = b"[\n";
const CLOSING: &[u8] = b"\n]\n";
const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3];
const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

/// The file is its pieces, one after the other.
pub struct Piece<'a> {
    /// The framing that comes before the body.
    pub glue: &'a [u8],
    /// The batch whose bytes are the body. The last piece has none.
    pub batch: Option<u64>,
    pub body: &'a [u8],
}

/// A gzip member that has begun.
struct Member {
    crc: Hasher,
    json_bytes: u64,
    file_bytes: u64,
}

impl Member {
    fn begin(glue: &mut Vec<u8>) -> Self {
        glue.extend(GZIP_HEADER);
        Self { crc: Hasher::new(), json_bytes: 0, file_bytes: GZIP_HEADER.len() as u64 }
    }

    /// Adds a few bytes as a stored block.
    fn add_text(&mut self, text: &[u8], glue: &mut Vec<u8>) {
        let length = text.len() as u16;
        let block = [&[0][..], &length.to_le_bytes(), &(!length).to_le_bytes(), text].concat();
        self.crc.update(text);
        self.json_bytes += text.len() as u64;
        self.file_bytes += block.len() as u64;
        glue.extend(block);
    }

    fn add_batch(&mut self, batch: &Batch) {
        self.crc.combine(&batch.crc);
        self.json_bytes += batch.json_bytes;
        self.file_bytes += batch.bytes.len() as u64;
    }

    /// Returns the member's size.
    fn end(self, glue: &mut Vec<u8>) -> u64 {
        let (crc, length) = (self.crc.finalize().to_le_bytes(), (self.json_bytes as u32).to_le_bytes());
        let trailer = [&EMPTY_LAST_BLOCK[..], &crc, &length].concat();
        glue.extend(&trailer);
        self.file_bytes + trailer.len() as u64
    }
}

struct OpenMember {
    member: Member,
    shard: u64,
    full_at: u64,
}

struct Framer<'a> {
    encoding: Encoding,
    options: &'a DumpOptions,
    open: Option<OpenMember>,
    summary: Summary,
}

impl Framer<'_> {
    fn glue_before(&mut self, batch: &Batch) -> Vec<u8> {
        let text = if self.summary.json_bytes == 0 { OPENING } else { SEPARATOR };
        self.summary.json_bytes += text.len() as u64 + batch.json_bytes;
        self.summary.rows += batch.rows;
        if self.encoding == Encoding::Plain {
            return text.to_vec();
        }
        let mut glue = Vec::new();
        match &mut self.open {
            Some(open) if open.shard == batch.shard && open.member.file_bytes < open.full_at => {
                open.member.add_text(text, &mut glue);
                open.member.add_batch(batch);
            }
            _ => {
                self.between_members(text, &mut glue);
                let mut member = Member::begin(&mut glue);
                member.add_batch(batch);
                let full_at = self.options.member_bytes(batch.oldness);
                self.open = Some(OpenMember { member, shard: batch.shard, full_at });
            }
        }
        glue
    }

    fn last_glue(&mut self) -> Vec<u8> {
        self.summary.json_bytes += CLOSING.len() as u64;
        if self.encoding == Encoding::Plain {
            return CLOSING.to_vec();
        }
        let mut glue = Vec::new();
        self.between_members(CLOSING, &mut glue);
        glue
    }

    /// Ends the open member, and adds one that holds only `text`.
    fn between_members(&mut self, text: &[u8], glue: &mut Vec<u8>) {
        self.summary.member_bytes.extend(self.open.take().map(|open| open.member.end(glue)));
        let mut member = Member::begin(glue);
        member.add_text(text, glue);
        member.end(glue);
    }
}

/// Hands over the whole file, a piece at a time. The SHA-1 is optional because it halves the speed of plain output.
pub fn stream(
    world: &World,
    encoding: Encoding,
    options: &DumpOptions,
    needs_sha1: bool,
    mut take: impl FnMut(&Piece) -> io::Result<()>,
) -> io::Result<Summary> {
    let (mut sha1, mut file_bytes) = (needs_sha1.then(Sha1::new), 0);
    let mut emit = |piece: Piece| {
        if let Some(sha1) = &mut sha1 {
            sha1.update(piece.glue);
            sha1.update(piece.body);
        }
        file_bytes += (piece.glue.len() + piece.body.len()) as u64;
        take(&piece)
    };
    let mut framer = Framer { encoding, options, open: None, summary: Summary::default() };
    batch::for_each(world, encoding, options.threads(), |batch| {
        emit(Piece { glue: &framer.glue_before(&batch), batch: Some(batch.number), body: &batch.bytes })
    })?;
    emit(Piece { glue: &framer.last_glue(), batch: None, body: &[] })?;
    Ok(Summary { file_bytes, sha1: sha1.map(|sha1| hex::encode(sha1.finalize())), ..framer.summary })
}
