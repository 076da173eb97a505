//! A sidecar lists a task's blocks, with a Parquet row for each key. It serves to plan merges, and for audits.

use std::sync::Arc;

use bytes::Bytes;
use wikiparq_proto::schema::{Columns, Field, Kind, field, id};
use wikiparq_proto::{KeyBlocks, KeyOnly, Split, Table, checksummed};

use crate::parquet::{Encoder, IdRange, Reader, Writer, unless_damaged};
use crate::rows::{Bundle, Packer};
use crate::{Error, Result};

const PATH: Field = field(0, "path", Kind::Text);
const ROWS: Field = field(1, "num_rows", Kind::Int);
const SIZE: Field = field(2, "file_size", Kind::Int);
const MIN_ID: Field = field(3, "min_id", Kind::Text);
const MAX_ID: Field = field(4, "max_id", Kind::Text);
/// The whole [`KeyBlocks`], with its checksum.
const BLOCKS: Field = field(5, "blocks", Kind::Binary);

const BY_LANGUAGE: Columns = &[PATH, ROWS, SIZE, id("language"), MIN_ID, MAX_ID, BLOCKS];
const BY_SITE: Columns = &[PATH, ROWS, SIZE, id("site"), MIN_ID, MAX_ID, BLOCKS];
const UNSPLIT: Columns = &[PATH, ROWS, SIZE, id("partition"), MIN_ID, MAX_ID, BLOCKS];

/// Each column that is read costs a decompressor, and merges need only these.
const READ: Columns = &[id(PATH.name), ROWS, BLOCKS];

fn columns(table: Table) -> Columns {
    match table.spec().split {
        Some(Split::Site) => BY_SITE,
        Some(Split::Language) => BY_LANGUAGE,
        None => UNSPLIT,
    }
}

/// The sidecar of some keys, which must be in order.
pub fn write(table: Table, listed_keys: Vec<KeyBlocks>) -> Result<Vec<u8>> {
    let mut encoder = Encoder::new(columns(table))?;
    let mut writer = Writer::new(&encoder, "", Vec::new())?;
    let siblings = listed_keys.len() as u32;
    let mut row = Packer::default();
    for listed_key in listed_keys {
        let listed_key = KeyBlocks { siblings, ..listed_key };
        let blocks = listed_key.blocks.iter();
        let size = blocks.clone().map(|block| block.length).chain(listed_key.footer.map(|footer| footer.length));
        row.truncate(0);
        row.text(&PATH, listed_key.path.as_bytes());
        row.int(&ROWS, listed_key.rows() as i64);
        row.int(&SIZE, size.map(i64::from).sum());
        row.text(&MIN_ID, blocks.clone().map(|block| block.min_id.as_bytes()).min().unwrap_or_default());
        row.text(&MAX_ID, blocks.map(|block| block.max_id.as_bytes()).max().unwrap_or_default());
        row.text(&BLOCKS, &checksummed::encode(&listed_key));
        row.end();
        writer.push(&mut encoder, Bundle { id: listed_key.key.as_bytes(), count: 1, packed: &row.bytes })?;
    }
    Ok(writer.finish(&mut encoder)?.out)
}

/// The blocks that a sidecar lists for the `wanted` keys.
pub fn read(bytes: Bytes, wanted: impl Fn(&str) -> bool) -> Result<Vec<KeyBlocks>> {
    let damaged = || Error::BadFile("it does not agree with its own checksums".into());
    let mut listed_keys = Vec::new();
    let mut listed = 0;
    let scanned = unless_damaged(|| {
        Reader::open(Arc::new(bytes))?.scan(READ, &IdRange::default(), &mut |bundle| {
            for row in bundle.rows() {
                let stored = row.get(&BLOCKS).ok_or_else(damaged)?.bytes();
                listed += 1;
                if wanted(&checksummed::decode::<KeyOnly>(stored).ok_or_else(damaged)?.key) {
                    let has_its_rows = |listed_key: &KeyBlocks| listed_key.rows() == row.int(&ROWS) as u64;
                    listed_keys.push(checksummed::decode(stored).filter(has_its_rows).ok_or_else(damaged)?);
                }
            }
            Ok(())
        })
    });
    scanned.map_err(|error| Error::BadFile(error.to_string()))?;
    let whole = listed_keys.iter().all(|listed_key| listed_key.siblings == listed);
    if whole { Ok(listed_keys) } else { Err(damaged()) }
}
