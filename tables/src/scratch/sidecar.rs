//! Sidecars: a Parquet row for each partition, for people to audit and for merges to go by.

use std::sync::Arc;

use bytes::Bytes;
use wikiparq_proto::{Partition, PartitionKey, Table, sealed};

use crate::parquet::{Encoder, IdRange, Reader, Writer, unless_damaged};
use crate::rows::{Packer, Record};
use crate::schema::{Columns, Field, Kind, field, id};
use crate::{Error, Result};

const PATH: Field = field(0, "path", Kind::Text);
const ROWS: Field = field(1, "num_rows", Kind::Int);
const SIZE: Field = field(2, "file_size", Kind::Int);
const MIN_ID: Field = field(3, "min_id", Kind::Text);
const MAX_ID: Field = field(4, "max_id", Kind::Text);
/// The whole [`Partition`], sealed.
const BLOCKS: Field = field(5, "blocks", Kind::Binary);

const BY_LANGUAGE: Columns = &[PATH, ROWS, SIZE, id("language"), MIN_ID, MAX_ID, BLOCKS];
const BY_SITE: Columns = &[PATH, ROWS, SIZE, id("site"), MIN_ID, MAX_ID, BLOCKS];
const UNSPLIT: Columns = &[PATH, ROWS, SIZE, id("partition"), MIN_ID, MAX_ID, BLOCKS];

/// Each column that is read costs a decompressor, and merges need only these.
const READ: Columns = &[id(PATH.name), ROWS, BLOCKS];

fn columns(table: Table) -> Columns {
    match table.key_column() {
        Some("site") => BY_SITE,
        Some(_) => BY_LANGUAGE,
        None => UNSPLIT,
    }
}

/// The sidecar of some partitions, which must be in order of key.
pub fn write(table: Table, partitions: Vec<Partition>) -> Result<Vec<u8>> {
    let mut encoder = Encoder::new(columns(table))?;
    let mut writer = Writer::new(&encoder, "", Vec::new())?;
    let (siblings, mut row) = (partitions.len() as u32, Packer::default());
    for partition in partitions {
        let partition = Partition { siblings, ..partition };
        let blocks = partition.blocks.iter();
        let size = blocks.clone().map(|block| block.length).chain(partition.footer.map(|footer| footer.length));
        row.truncate(0);
        row.text(&PATH, partition.path.as_bytes());
        row.int(&ROWS, partition.rows() as i64);
        row.int(&SIZE, size.map(i64::from).sum());
        row.text(&MIN_ID, blocks.clone().map(|block| block.min_id.as_bytes()).min().unwrap_or_default());
        row.text(&MAX_ID, blocks.map(|block| block.max_id.as_bytes()).max().unwrap_or_default());
        row.text(&BLOCKS, &sealed::encode(&partition));
        row.end();
        writer.push(&mut encoder, Record { id: partition.key.as_bytes(), count: 1, packed: &row.bytes })?;
    }
    Ok(writer.finish(&mut encoder)?.out)
}

/// The partitions that a sidecar lists for the `wanted` keys.
pub fn read(bytes: Bytes, wanted: impl Fn(&str) -> bool) -> Result<Vec<Partition>> {
    let damaged = || Error::BadFile("it does not agree with its own checksums".into());
    let (mut partitions, mut listed) = (Vec::new(), 0);
    let scanned = unless_damaged(|| {
        Reader::open(Arc::new(bytes))?.scan(READ, &IdRange::default(), &mut |record| {
            for row in record.rows() {
                let stored = row.get(&BLOCKS).ok_or_else(damaged)?.bytes();
                listed += 1;
                if wanted(&sealed::decode::<PartitionKey>(stored).ok_or_else(damaged)?.key) {
                    let has_its_rows = |partition: &Partition| partition.rows() == row.int(&ROWS) as u64;
                    partitions.push(sealed::decode(stored).filter(has_its_rows).ok_or_else(damaged)?);
                }
            }
            Ok(())
        })
    });
    scanned.map_err(|error| Error::BadFile(error.to_string()))?;
    let whole = partitions.iter().all(|partition| partition.siblings == listed);
    if whole { Ok(partitions) } else { Err(damaged()) }
}
