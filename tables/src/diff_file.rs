//! The file that `diff` writes.

use std::io::Write;
use std::sync::Arc;

use wikiparq_proto::Table;
use wikiparq_proto::schema::{Columns, Field, Kind, TEXT_ELEMENT, field, id};

use crate::Result;
use crate::parquet::{Encoder, ReadAt, Reader, Writer};
use crate::rows::{Bundle, Packer};

const KIND: Field = field(0, "change", Kind::Text);
const TABLES: Field = field(1, "tables", Kind::List(&TEXT_ELEMENT));
const COLUMNS: Columns = &[id("id"), KIND, TABLES];

/// How an entity differs between an old and a new release.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    /// Only the new release has the entity.
    Added,
    /// Only the old release has the entity.
    Removed,
    /// The entity's rows differ.
    Changed,
}

/// What became of one entity.
pub struct Change<'a> {
    /// The entity's id.
    pub id: &'a [u8],
    /// What happened to the entity.
    pub kind: ChangeKind,
    /// The tables in which the entity's rows differ.
    pub tables: Vec<Table>,
}

/// Whether a file is one that a [`ChangeWriter`] wrote.
pub fn holds_changes(file: Arc<dyn ReadAt>) -> bool {
    Reader::open(file).is_ok_and(|reader| reader.has_exactly(COLUMNS))
}

/// Writes changes, which must come in order of id, as Parquet.
pub struct ChangeWriter<W: Write + Send> {
    encoder: Encoder,
    writer: Writer<W>,
    row: Packer,
}

impl<W: Write + Send> ChangeWriter<W> {
    /// Begins the file.
    pub fn new(out: W) -> Result<ChangeWriter<W>> {
        let encoder = Encoder::new(COLUMNS)?;
        Ok(ChangeWriter { writer: Writer::new(&encoder, "", out)?, encoder, row: Packer::default() })
    }

    /// Adds the next change.
    pub fn push(&mut self, change: &Change) -> Result<()> {
        let row = &mut self.row;
        row.truncate(0);
        row.text(&KIND, <&str>::from(change.kind).as_bytes());
        let start = row.open(&TABLES);
        change.tables.iter().for_each(|table| row.text(&TEXT_ELEMENT, <&str>::from(table).as_bytes()));
        row.end_list(start);
        row.end();
        self.writer.push(&mut self.encoder, Bundle { id: change.id, count: 1, packed: &row.bytes })
    }

    /// Writes the footer.
    pub fn finish(mut self) -> Result<()> {
        self.writer.finish(&mut self.encoder).map(drop)
    }
}
