//! Reads the wanted rows of a Parquet file, as packed rows.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{Array, StringArray, StructArray};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use wikiparq_proto::schema::{Columns, Kind};

use super::arrays::{Packable, text_column};
use super::file_bytes::{FileBytes, ReadAt};
use super::wanted::Wanted;
use crate::parquet::file_schema::leaf_paths;
use crate::rows::{Bundle, Packer};
use crate::{Error, Result};

const BATCH_ROWS: usize = 4096;
/// Ids are sorted, so a look-up can skip this many rows by comparing only their first and last id.
const STRETCH_ROWS: usize = 256;

/// An open Parquet file.
#[derive(Clone)]
pub struct Reader {
    fetched: FileBytes,
    metadata: ArrowReaderMetadata,
}

impl Reader {
    /// Reads the footer.
    pub fn open(file: Arc<dyn ReadAt>) -> Result<Reader> {
        Reader::load(FileBytes::open(file)?, PageIndexPolicy::Skip)
    }

    /// Opens a file by its end, which the caller has fetched and checked. With the page index, a few ids cost only the
    /// pages that can hold them.
    pub fn with_tail(file: Arc<dyn ReadAt>, tail: Bytes, reads_page_index: bool) -> Result<Reader> {
        let page_index = if reads_page_index { PageIndexPolicy::Optional } else { PageIndexPolicy::Skip };
        Reader::load(FileBytes::with_tail(file, tail), page_index)
    }

    /// A file of which only the end, from `offset` on, is at hand. [`Reader::with_stretch`] adds to that.
    pub(crate) fn of_footer(offset: u64, footer: Bytes) -> Result<Reader> {
        Reader::load(FileBytes::of_end(offset, footer), PageIndexPolicy::Skip)
    }

    pub(crate) fn with_stretch(mut self, offset: u64, bytes: Bytes) -> Reader {
        self.fetched.add(offset, bytes);
        self
    }

    fn load(fetched: FileBytes, page_index: PageIndexPolicy) -> Result<Reader> {
        // Writers note large and view types in their own metadata. Without it there is one type of each kind.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true).with_page_index_policy(page_index);
        Ok(Reader { metadata: unless_damaged(|| Ok(ArrowReaderMetadata::load(&fetched, options)?))?, fetched })
    }

    /// The rows that the footer declares.
    pub fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows() as u64
    }

    /// How many row groups the file has.
    pub fn row_groups(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    /// Whether the file has these columns, and no others.
    pub(crate) fn has_exactly(&self, columns: Columns) -> bool {
        let mut paths = Vec::new();
        leaf_paths(columns, "", &mut paths);
        self.leaves(&paths).is_ok() && paths.len() == self.metadata.parquet_schema().num_columns()
    }

    /// The first id of each row group, for a table whose first column is the id.
    pub fn first_ids(&self) -> Vec<String> {
        let row_groups = self.metadata.metadata().row_groups().iter();
        let first_ids = row_groups.filter_map(|row_group| row_group.columns().first()?.statistics()?.min_bytes_opt());
        first_ids.map(|id| String::from_utf8_lossy(id).into_owned()).collect()
    }

    /// Every column of a row group, as the file has it.
    pub(crate) fn arrays(
        &self,
        row_group: usize,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<StructArray>>> {
        self.read(row_group, &(0..self.metadata.parquet_schema().num_columns()).collect::<Vec<_>>(), None, batch_rows)
    }

    /// Hands the wanted rows to `emit`. An id's rows may come as several bundles in a row.
    pub fn scan(
        &self,
        columns: Columns,
        wanted: &dyn Wanted,
        emit: &mut dyn FnMut(Bundle) -> Result<()>,
    ) -> Result<()> {
        (0..self.row_groups()).try_for_each(|row_group| self.scan_row_group(row_group, columns, wanted, emit))
    }

    /// Scans one row group. `columns` may be any of the file's columns, but must include the sort column.
    pub fn scan_row_group(
        &self,
        row_group: usize,
        columns: Columns,
        wanted: &dyn Wanted,
        emit: &mut dyn FnMut(Bundle) -> Result<()>,
    ) -> Result<()> {
        let id_name = columns.iter().find(|field| matches!(field.kind, Kind::Id)).map_or("id", |field| field.name);
        let id_leaf = self.leaves(&[id_name.to_owned()])?[0];
        let statistics = self
            .metadata
            .metadata()
            .row_groups()
            .get(row_group)
            .and_then(|row_group| row_group.column(id_leaf).statistics());
        if let Some(statistics) = statistics.filter(|statistics| statistics.null_count_opt() == Some(0))
            && let (Some(min), Some(max)) = (statistics.min_bytes_opt(), statistics.max_bytes_opt())
            && !wanted.overlaps(min, max)
        {
            return Ok(());
        }
        let selection = wanted.is_sparse().then(|| self.select(row_group, id_leaf, id_name, wanted)).transpose()?;
        if selection.as_ref().is_some_and(|selection| !selection.selects_any()) {
            return Ok(());
        }
        let mut paths = Vec::new();
        leaf_paths(columns, "", &mut paths);
        let mut packed = Packer::default();
        let mut foreign = Vec::new();
        for batch in self.read(row_group, &self.leaves(&paths)?, selection, BATCH_ROWS)? {
            let batch = batch?;
            let ids = text_column(&batch, id_name)?;
            let fields = Packable::new(&batch, columns, &[id_name], "");
            for (id, rows) in stretches_by_id(&ids, 0..ids.len()).filter(|(id, _)| wanted.contains(id)) {
                packed.truncate(0);
                for row in rows.clone() {
                    fields.pack(row, &mut packed, &mut foreign);
                    packed.end();
                }
                if let Some((path, _)) = foreign.first() {
                    return Err(Error::BadFile(format!("the column {path} has the wrong type")));
                }
                emit(Bundle { id, count: rows.len() as u32, packed: &packed.bytes })?;
            }
        }
        Ok(())
    }

    fn leaves(&self, paths: &[String]) -> Result<Vec<usize>> {
        let columns = self.metadata.parquet_schema().columns();
        let find = |path: &String| columns.iter().position(|column| column.path().parts().iter().eq(path.split('.')));
        paths.iter().map(|path| find(path).ok_or_else(|| Error::BadFile(format!("it has no column {path}")))).collect()
    }

    /// Finds the wanted rows of a row group, by reading the ids of the pages that might hold any.
    fn select(&self, row_group: usize, id_leaf: usize, id_name: &str, wanted: &dyn Wanted) -> Result<RowSelection> {
        let total = self.metadata.metadata().row_group(row_group).num_rows() as usize;
        let index = self.metadata.metadata().page_index_for_row_group(row_group);
        let pages: Vec<Range<usize>> = match (index.column_index(id_leaf), index.page_locations(id_leaf)) {
            (Some(ColumnIndexMetaData::BYTE_ARRAY(bounds)), Some(locations)) => {
                let start = |page: usize| locations.get(page).map_or(total, |at| at.first_row_index as usize);
                let may_hold = |&page: &usize| {
                    bounds
                        .min_value(page)
                        .zip(bounds.max_value(page))
                        .is_none_or(|(min, max)| wanted.overlaps(min, max))
                };
                (0..locations.len()).filter(may_hold).map(|page| start(page)..start(page + 1)).collect()
            }
            _ => std::iter::once(0..total).collect(),
        };
        let pages = RowSelection::from_consecutive_ranges(pages.into_iter(), total);
        let mut rows = Vec::new();
        let mut seen = 0;
        if pages.selects_any() {
            for batch in self.read(row_group, &[id_leaf], Some(pages.clone()), BATCH_ROWS)? {
                let ids = text_column(&batch?, id_name)?;
                for start in (0..ids.len()).step_by(STRETCH_ROWS) {
                    let stretch = start..ids.len().min(start + STRETCH_ROWS);
                    if wanted.overlaps(id_at(&ids, start), id_at(&ids, stretch.end - 1)) {
                        let found = stretches_by_id(&ids, stretch).filter(|(id, _)| wanted.contains(id));
                        rows.extend(found.map(|(_, rows)| seen + rows.start..seen + rows.end));
                    }
                }
                seen += ids.len();
            }
        }
        Ok(pages.and_then(&RowSelection::from_consecutive_ranges(rows.into_iter(), seen)))
    }

    /// What the parquet crate will read: whole column chunks or, with a page index, their dictionaries and selected
    /// pages.
    fn byte_ranges(
        &self,
        row_group: usize,
        leaves: &[usize],
        selection: Option<&RowSelection>,
    ) -> Result<Vec<Range<u64>>> {
        let metadata = self.metadata.metadata();
        let chunks =
            metadata.row_groups().get(row_group).ok_or_else(|| Error::BadFile("a row group is missing".into()))?;
        let index = metadata.page_index_for_row_group(row_group);
        let mut ranges = Vec::new();
        for &leaf in leaves {
            let chunk = chunks.column(leaf);
            let start = chunk.dictionary_page_offset().filter(|&at| at > 0).unwrap_or(chunk.data_page_offset()) as u64;
            match selection.zip(index.page_locations(leaf)) {
                Some((selection, pages)) => {
                    let dictionary = start..chunk.data_page_offset() as u64;
                    ranges.extend((!dictionary.is_empty()).then_some(dictionary));
                    ranges.extend(selection.scan_ranges(pages));
                }
                None => ranges.push(start..start.saturating_add(chunk.compressed_size() as u64)),
            }
        }
        Ok(ranges)
    }

    fn read(
        &self,
        row_group: usize,
        leaves: &[usize],
        selection: Option<RowSelection>,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<StructArray>> + use<>> {
        let mut fetched = self.fetched.clone();
        fetched.fetch(self.byte_ranges(row_group, leaves, selection.as_ref())?)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, self.metadata.clone())
            .with_row_groups(vec![row_group])
            .with_projection(ProjectionMask::leaves(self.metadata.parquet_schema(), leaves.iter().copied()))
            .with_batch_size(batch_rows);
        let builder = match selection {
            Some(selection) => builder.with_row_selection(selection),
            None => builder,
        };
        let mut batches = unless_damaged(|| Ok(builder.build()?))?;
        Ok(std::iter::from_fn(move || {
            unless_damaged(|| Ok(batches.next().transpose()?.map(StructArray::from))).transpose()
        }))
    }
}

/// Turns a panic into an error. The parquet crate may panic on bytes that no checksum covers, such as a page's header.
pub(crate) fn unless_damaged<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(Error::BadFile("it is not valid Parquet".into())))
}

/// A row's id, which is empty if it is null.
#[inline(always)]
fn id_at(ids: &StringArray, row: usize) -> &[u8] {
    if ids.is_null(row) { &[] } else { ids.value(row).as_bytes() }
}

/// Each stretch of equal ids among some rows.
fn stretches_by_id(ids: &StringArray, mut rows: Range<usize>) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    std::iter::from_fn(move || {
        let first = (!rows.is_empty()).then(|| id_at(ids, rows.start))?;
        let end = (rows.start + 1..rows.end).find(|&row| id_at(ids, row) != first).unwrap_or(rows.end);
        Some((first, std::mem::replace(&mut rows.start, end)..end))
    })
}
