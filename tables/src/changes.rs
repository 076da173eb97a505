//! The file that `diff` writes.

use std::io::Write;

use wikiparq_proto::Table;

use crate::Result;
use crate::parquet::{Encoder, Writer};
use crate::rows::{Packer, Record};
use crate::schema::{Columns, Field, Kind, TEXT_ELEMENT, field, id};

const KIND: Field = field(0, "change", Kind::Text);
const TABLES: Field = field(1, "tables", Kind::List(&TEXT_ELEMENT));
const COLUMNS: Columns = &[id("id"), KIND, TABLES];

/// What became of one entity.
pub struct Change<'a> {
    /// The entity.
    pub id: &'a [u8],
    /// `added`, `removed` or `changed`.
    pub kind: &'static str,
    /// Where its rows differ.
    pub tables: Vec<Table>,
}

/// Writes changes, which must be in order of id, as Parquet.
pub fn write<'a>(changes: impl IntoIterator<Item = Change<'a>>, out: impl Write + Send) -> Result<()> {
    let (mut encoder, mut row) = (Encoder::new(COLUMNS)?, Packer::default());
    let mut writer = Writer::new(&encoder, "", out)?;
    for change in changes {
        row.truncate(0);
        row.text(&KIND, change.kind.as_bytes());
        let start = row.open(&TABLES);
        change.tables.into_iter().for_each(|table| row.text(&TEXT_ELEMENT, <&str>::from(table).as_bytes()));
        row.end_list(start);
        row.end();
        writer.push(&mut encoder, Record { id: change.id, count: 1, packed: &row.bytes })?;
    }
    writer.finish(&mut encoder).map(drop)
}
