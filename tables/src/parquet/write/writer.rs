//! One Parquet file of one key.

use std::io::Write;

use parquet::file::writer::SerializedFileWriter;

use super::encoder::Encoder;
use crate::Result;
use crate::rows::Bundle;

/// Writes bundles, which must come in order of id. The file's bytes depend on nothing but its rows.
pub struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    key: String,
    rows: u64,
    min_id: Vec<u8>,
    max_id: Vec<u8>,
}

/// A finished file.
pub struct Written<W> {
    /// What the file was written to.
    pub out: W,
    /// The number of rows, as the footer counts them.
    pub rows: u64,
    /// The first id.
    pub min_id: String,
    /// The last id.
    pub max_id: String,
}

impl<W: Write + Send> Writer<W> {
    /// Begins a file. Every later call must be given the same encoder, and no other file may use it while a row group
    /// is open.
    pub fn new(encoder: &Encoder, key: &str, out: W) -> Result<Writer<W>> {
        Ok(Writer {
            file: encoder.open_file(out)?,
            key: key.to_owned(),
            rows: 0,
            min_id: Vec::new(),
            max_id: Vec::new(),
        })
    }

    /// Adds a bundle, in a new row group if the open one is full.
    #[inline]
    pub fn push(&mut self, encoder: &mut Encoder, bundle: Bundle) -> Result<()> {
        if encoder.is_full() && !bundle.continues(&self.max_id) {
            self.end_row_group(encoder)?;
        }
        self.push_to_open_row_group(encoder, bundle)
    }

    #[inline]
    pub(crate) fn push_to_open_row_group(&mut self, encoder: &mut Encoder, bundle: Bundle) -> Result<()> {
        if self.rows == 0 {
            bundle.id.clone_into(&mut self.min_id);
        }
        bundle.id.clone_into(&mut self.max_id);
        self.rows += u64::from(bundle.count);
        encoder.push(&self.key, bundle)
    }

    /// Ends the open row group, and returns the output with all that has been written so far.
    pub fn end_row_group(&mut self, encoder: &mut Encoder) -> Result<&mut W> {
        encoder.end_row_group(&mut self.file)?;
        self.file.flush()?;
        Ok(self.file.inner_mut())
    }

    /// Writes the footer.
    pub fn finish(mut self, encoder: &mut Encoder) -> Result<Written<W>> {
        encoder.end_row_group(&mut self.file)?;
        let rows = self.file.flushed_row_groups().iter().map(|group| group.num_rows() as u64).sum();
        let text = |id: &[u8]| String::from_utf8_lossy(id).into_owned();
        Ok(Written { out: self.file.into_inner()?, rows, min_id: text(&self.min_id), max_id: text(&self.max_id) })
    }
}
