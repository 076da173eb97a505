//! Turns sorted bundles into the pages of a row group.

use std::io::Write;
use std::sync::Arc;

use parquet::file::metadata::SortingColumn;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;
use wikiparq_proto::schema::{Columns, Kind};
use wikiparq_proto::tables::claim_label;

use super::batch::Batch;
use super::column::Column;
use super::levels::{self, Definition, Entry, Repetition};
use super::page_bytes::{Body, Compression};
use super::rle_bitpack::{bit_width, encode_levels};
use crate::Result;
use crate::parquet::file_schema::message;
use crate::rows::Bundle;
use crate::rows::tree::{ROOT, Tree};

/// All columns end their pages at the same rows, so that a look-up reads one page of each.
const PAGE_ROWS: usize = 16_384;
const PAGE_BYTES: usize = 4 << 20;
/// A page ends only at a multiple of this. DuckDB reads this many rows at a time, and copies any that span two pages.
const VECTOR_ROWS: usize = 2048;
/// This many rows of claims, and the places of their values, fit in a core's cache.
const BATCH_ROWS: usize = 512;
/// DuckDB's row group size. The bound on bytes keeps long rows from making a row group that readers cannot hold.
const ROW_GROUP_ROWS: usize = 122_880;
const ROW_GROUP_BYTES: usize = 64 << 20;
/// Column chunks up to these sizes are not compressed. A partition job's file is read once, so its size matters less.
const SMALL_COLUMN_CHUNK: usize = 256;
const SMALL_SCRATCH_COLUMN_CHUNK: usize = 8 << 10;

/// Holds the open row group of one table. It can serve many files in turn, which spares small ones its set-up.
pub struct Encoder {
    schema: SchemaDescriptor,
    properties: Arc<WriterProperties>,
    batch: Batch,
    pages: Pages,
    /// Sizes count only rows, because an id's rows may come as one bundle or as several.
    page_bytes: usize,
    row_group_rows: usize,
    row_group_bytes: usize,
}

/// The finished pages of the open row group.
struct Pages {
    /// The column of each node. Only leaves have one.
    columns: Vec<Option<Column>>,
    compression: Compression,
    buffer: Vec<u8>,
}

/// A cache of pages without values, which most pages of claims are. With the same levels they have the same bytes.
/// Each is listed by the bit width of its levels.
type EmptyPages = Vec<(u32, Body)>;

impl Encoder {
    /// An encoder for files with these columns.
    pub fn new(columns: Columns) -> Result<Encoder> {
        Encoder::with(columns, Compression::new(SMALL_COLUMN_CHUNK))
    }

    pub(crate) fn for_scratch(columns: Columns) -> Result<Encoder> {
        Encoder::with(columns, Compression::new(SMALL_SCRATCH_COLUMN_CHUNK))
    }

    fn with(columns: Columns, compression: Compression) -> Result<Encoder> {
        let tree = Tree::new(columns);
        let schema = SchemaDescriptor::new(message(columns)?);
        let mut descriptors = schema.columns().iter().cloned();
        let leaves = tree
            .nodes
            .iter()
            .map(|node| node.children().is_empty().then(|| Some(Column::new(*node, descriptors.next()?))).flatten());
        let pages = Pages { columns: leaves.collect(), compression, buffer: Vec::new() };
        let batch = Batch::new(tree);

        let sort_names = [batch.sort_column(), claim_label::FIELD.name];
        let sorting = sort_names.iter().filter_map(|name| {
            let column_idx = schema.columns().iter().position(|column| column.path().parts() == [*name])? as i32;
            Some(SortingColumn { column_idx, descending: false, nulls_first: true })
        });
        let properties = Arc::new(WriterProperties::builder().set_sorting_columns(Some(sorting.collect())).build());
        Ok(Encoder { schema, properties, batch, pages, page_bytes: 0, row_group_rows: 0, row_group_bytes: 0 })
    }

    pub(super) fn open_file<W: Write + Send>(&self, out: W) -> Result<SerializedFileWriter<W>> {
        Ok(SerializedFileWriter::new(out, self.schema.root_schema_ptr(), self.properties.clone())?)
    }

    pub(super) fn push(&mut self, key: &str, mut bundle: Bundle) -> Result<()> {
        while let room = BATCH_ROWS - self.row_group_rows % BATCH_ROWS
            && bundle.count as usize > room
        {
            let first;
            (first, bundle) = bundle.split_at(room as u32);
            self.push_to_batch(key, first)?;
        }
        self.push_to_batch(key, bundle)
    }

    #[inline(always)]
    fn push_to_batch(&mut self, key: &str, bundle: Bundle) -> Result<()> {
        let before = self.batch.page_rows();
        self.batch.push(key, bundle);
        let rows = self.batch.page_rows();
        self.row_group_rows += rows - before;
        self.row_group_bytes += bundle.packed.len();
        self.page_bytes += bundle.packed.len();
        if rows.is_multiple_of(BATCH_ROWS) {
            self.batch.end(&mut self.pages.columns);
        }
        let is_full = rows >= PAGE_ROWS || self.page_bytes >= PAGE_BYTES;
        if is_full && rows.is_multiple_of(VECTOR_ROWS) { self.end_page() } else { Ok(()) }
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.row_group_rows >= ROW_GROUP_ROWS || self.row_group_bytes >= ROW_GROUP_BYTES
    }

    fn end_page(&mut self) -> Result<()> {
        let rows @ 1.. = self.batch.page_rows() else { return Ok(()) };
        self.batch.end(&mut self.pages.columns);
        let page = Page { tree: &self.batch.tree, entries: &self.batch.entries, rows };
        let (repetition, definition) = levels::of_rows(rows);
        page.encode_node(ROOT, &repetition, &definition, &mut self.pages)?;
        self.batch.begin_page();
        self.page_bytes = 0;
        Ok(())
    }

    /// Writes the open row group, if it has rows.
    pub(super) fn end_row_group<W: Write + Send>(&mut self, file: &mut SerializedFileWriter<W>) -> Result<()> {
        self.end_page()?;
        if self.row_group_rows > 0 {
            let mut row_group = file.next_row_group()?;
            for column in self.pages.columns.iter_mut().flatten() {
                column.close(&mut row_group, &mut self.pages.compression, &mut self.pages.buffer)?;
            }
            row_group.close()?;
        }
        self.row_group_rows = 0;
        self.row_group_bytes = 0;
        Ok(())
    }
}

/// A full page of rows, on its way into the columns.
struct Page<'a> {
    tree: &'a Tree,
    entries: &'a [Vec<Entry>],
    rows: usize,
}

impl Page<'_> {
    fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        self.tree.nodes[node].children().iter().map(move |child| self.tree.child(node, child.number))
    }

    /// Encodes every column under a field that has entries, given its own levels.
    fn encode_node(&self, node: usize, repetition: &Repetition, own: &Definition, pages: &mut Pages) -> Result<()> {
        match self.tree.nodes[node].kind {
            Kind::Struct(_) => {
                let mut empty_pages = EmptyPages::new();
                self.children(node).try_for_each(|child| match &self.entries[child][..] {
                    [] => self.encode_absent(child, repetition, own, &mut empty_pages, pages),
                    entries => self.encode_node(child, repetition, &own.field(entries), pages),
                })
            }
            Kind::List(_) => {
                let element = self.tree.child(node, 0);
                let (repetition, definition) = own.elements(repetition, &self.entries[element]);
                self.encode_node(element, &repetition, &definition, pages)
            }
            _ => self.encode_leaf(node, &repetition.encoded, own, pages).map(drop),
        }
    }

    /// Encodes every column under a field that has no entries: they all have its parent's levels.
    fn encode_absent(
        &self,
        node: usize,
        repetition: &Repetition,
        parent: &Definition,
        empty_pages: &mut EmptyPages,
        pages: &mut Pages,
    ) -> Result<()> {
        let Some(column) = &mut pages.columns[node] else {
            let widened = matches!(self.tree.nodes[node].kind, Kind::List(_)).then(|| repetition.in_absent_list());
            let (repetition, empty_pages) = match &widened {
                Some(repetition) => (repetition, &mut EmptyPages::new()),
                None => (repetition, empty_pages),
            };
            return self
                .children(node)
                .try_for_each(|child| self.encode_absent(child, repetition, parent, empty_pages, pages));
        };
        let width = bit_width(column.descriptor.max_def_level() as u32);
        match empty_pages.iter().find(|(known, _)| *known == width) {
            Some((_, body)) => column.end_page(body.clone(), self.rows, parent.levels.len()),
            None => empty_pages.push((width, self.encode_leaf(node, &repetition.encoded, parent, pages)?)),
        }
        Ok(())
    }

    fn encode_leaf(&self, node: usize, repetition: &[u8], definition: &Definition, pages: &mut Pages) -> Result<Body> {
        let column = pages.columns[node].as_mut().expect("every leaf has a column");
        repetition.clone_into(&mut pages.buffer);
        encode_levels(&definition.levels, column.descriptor.max_def_level() as u8, &mut pages.buffer);
        let effort = column.encode_values(&mut pages.buffer);
        let body = pages.compression.body(&pages.buffer, effort)?;
        column.end_page(body.clone(), self.rows, definition.levels.len());
        Ok(body)
    }
}
