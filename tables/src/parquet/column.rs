//! One leaf column of the open row group.

use std::io::Write;

use bytes::Bytes;
use parquet::basic::{BoundaryOrder, Compression as Codec, Encoding, PageType, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;

use super::bounds::Bounds;
use super::hybrid;
use super::levels::Entry;
use super::page::{Body, Compression, MAX_HEADER, Page};
use crate::Result;
use crate::compressor::Effort;
use crate::rows::Interner;
use crate::rows::packed::{array_at, number_at, put, text_at, wire};
use crate::schema::{Field, Kind};

/// Past this size a dictionary takes no more pages.
const MAX_DICTIONARY: usize = 2 << 20;
/// If this many values are nearly all different, the rest are not tried.
const TRIAL: usize = 512;

pub(super) struct Column {
    field: Field,
    pub(super) descriptor: ColumnDescPtr,
    pages: Vec<Page>,
    dictionary: Interner,
    /// Pages use the dictionary until it turns out not to pay, or is full.
    encoding: Encoding,
    indexes: Vec<u32>,
    bounds: Bounds,
    nulls: u64,
    /// Only the sort column has one.
    page_index: Option<ColumnIndexBuilder>,
}

impl Column {
    pub(super) fn new(field: Field, descriptor: ColumnDescPtr) -> Column {
        let (pages, dictionary, indexes, bounds) = Default::default();
        let encoding = Encoding::PLAIN;
        let mut column =
            Column { field, descriptor, pages, dictionary, encoding, indexes, bounds, nulls: 0, page_index: None };
        column.reset();
        column
    }

    fn reset(&mut self) {
        self.dictionary.clear();
        self.encoding = if matches!(self.field.kind, Kind::Bool) { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY };
        self.nulls = 0;
        self.page_index = matches!(self.field.kind, Kind::Id).then(|| ColumnIndexBuilder::new(Physical::BYTE_ARRAY));
    }

    fn is_text(&self) -> bool {
        !matches!(self.field.kind, Kind::Int | Kind::Float | Kind::Bool)
    }

    /// Appends the values of a page to its levels.
    #[inline(never)]
    pub(super) fn encode_values(&mut self, packed: &[u8], entries: &[Entry], out: &mut Vec<u8>) {
        let words = self.field.words();
        match self.field.kind {
            _ if entries.is_empty() => {}
            Kind::Bool => out.extend(entries.chunks(8).map(|byte| {
                byte.iter().rev().fold(0, |bits, entry| bits << 1 | number_at(packed, entry.at as usize) as u8)
            })),
            Kind::Int | Kind::Float => self.encode(
                packed,
                entries,
                #[inline(always)]
                |at| number_at(packed, at).to_le_bytes(),
                out,
            ),
            _ => self.encode(
                packed,
                entries,
                #[inline(always)]
                |at| text_at(packed, at, words),
                out,
            ),
        }
    }

    #[inline(always)]
    fn encode<V: AsRef<[u8]>>(
        &mut self,
        packed: &[u8],
        entries: &[Entry],
        value_at: impl Fn(usize) -> V + Copy,
        out: &mut Vec<u8>,
    ) {
        if self.encoding == Encoding::RLE_DICTIONARY && self.look_up(packed, entries, value_at) {
            // Whole bytes waste bits, but zstd then sees what repeats, and more than wins them back.
            let needed = hybrid::bit_width(self.dictionary.len().saturating_sub(1) as u32).max(1);
            let width = if needed <= 4 { needed.next_power_of_two() } else { needed.next_multiple_of(8) };
            out.push(width as u8);
            return hybrid::encode(&self.indexes, width, out);
        }
        self.encoding = Encoding::PLAIN;
        let is_text = self.is_text();
        for entry in entries {
            let value = value_at(entry.at as usize);
            self.bounds.add(self.field.kind, value.as_ref());
            write_plain(value.as_ref(), is_text, out);
        }
    }

    /// Finds each value's index in the dictionary. Returns whether the page should use them.
    #[inline(always)]
    fn look_up<V: AsRef<[u8]>>(&mut self, packed: &[u8], entries: &[Entry], value_at: impl Fn(usize) -> V) -> bool {
        if self.dictionary.size() > MAX_DICTIONARY {
            return false;
        }
        let on_trial = self.dictionary.len() == 0;
        let (mut last, mut words, mut heads) = ((u32::MAX, 0), [None; 256], [[0; 2]; TRIAL]);
        self.indexes.clear();
        for batch in entries.chunks(TRIAL) {
            // Values lie far apart. A loop without branches waits for many of them at once.
            heads.iter_mut().zip(batch).for_each(|(head, entry)| *head = array_at(packed, entry.at as usize));
            for (entry, &[tag, word]) in batch.iter().zip(&heads) {
                let at = entry.at as usize;
                // Neither a word nor the id or key that rows share needs hashing again.
                let index = if wire::of(tag) == wire::WORD {
                    *words[usize::from(word)].get_or_insert_with(|| self.dictionary.intern(value_at(at).as_ref()))
                } else if entry.at == last.0 {
                    last.1
                } else {
                    last = (entry.at, self.dictionary.intern(value_at(at).as_ref()));
                    last.1
                };
                self.indexes.push(index);
            }
            if on_trial && self.dictionary.len() * 10 > self.indexes.len() * 9 {
                self.dictionary.clear();
                return false;
            }
        }
        true
    }

    /// For the page that [`Column::encode_values`] has just encoded.
    pub(super) fn effort(&self, entries: &[Entry]) -> Effort {
        match self.encoding {
            _ if entries.is_empty() => Effort::Thorough,
            Encoding::PLAIN => Effort::Quick,
            // Queries filter, join and group by these, and spend much of their time unpacking them.
            _ if self.is_text() && self.descriptor.max_rep_level() == 0 => Effort::Light,
            _ => Effort::Thorough,
        }
    }

    /// Keeps a page whose values [`Column::encode_values`] has just encoded.
    pub(super) fn add_page(&mut self, body: Body, rows: usize, slots: usize, packed: &[u8], entries: &[Entry]) {
        let nulls = slots - entries.len();
        self.nulls += nulls as u64;
        // DuckDB copies plain nulls much faster than nulls that come with a dictionary.
        let encoding = if entries.is_empty() { Encoding::PLAIN } else { self.encoding };
        self.pages.push(Page { body, kind: PageType::DATA_PAGE, encoding, slots, rows });
        if let Some(index) = &mut self.page_index {
            let text = |entry: Option<&Entry>| {
                entry.map_or(Vec::new(), |entry| text_at(packed, entry.at as usize, &[]).to_vec())
            };
            index.append(entries.is_empty(), text(entries.first()), text(entries.last()), nulls as i64, None);
        }
    }

    /// Writes the column to its row group, and starts anew.
    pub(super) fn close<W: Write + Send>(
        &mut self,
        group: &mut SerializedRowGroupWriter<W>,
        compression: &mut Compression,
        buffer: &mut Vec<u8>,
    ) -> Result<()> {
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        let has_dictionary = self.pages.iter().any(|page| page.encoding == Encoding::RLE_DICTIONARY);
        if has_dictionary {
            let page = self.dictionary_page(compression, buffer)?;
            self.pages.insert(0, page);
            encodings.push(Encoding::RLE_DICTIONARY);
        }
        let mut uncompressed = self.pages.iter().map(|page| page.body.length).sum();
        let mut codec = Codec::UNCOMPRESSED;
        if compression.applies_to(uncompressed) {
            self.pages.iter_mut().try_for_each(|page| compression.catch_up(&mut page.body))?;
            codec = Codec::ZSTD(Default::default());
        }
        let mut chunk = Vec::with_capacity(self.pages.iter().map(|page| MAX_HEADER + page.stored().len()).sum());
        let (mut offsets, mut data_offset, mut slots, mut rows) = (OffsetIndexBuilder::new(), 0, 0, 0);
        for page in self.pages.drain(..) {
            let start = chunk.len();
            page.write_header(&mut chunk)?;
            uncompressed += chunk.len() - start;
            chunk.extend_from_slice(page.stored());
            if page.kind == PageType::DICTIONARY_PAGE {
                data_offset = chunk.len();
                continue;
            }
            offsets.append_offset_and_size(start as i64, (chunk.len() - start) as i32);
            offsets.append_row_count(page.rows as i64);
            slots += page.slots;
            rows += page.rows;
        }
        let chunk = Bytes::from(chunk);
        let metadata = ColumnChunkMetaData::builder(self.descriptor.clone())
            .set_compression(codec)
            .set_encodings(encodings)
            .set_num_values(slots as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(data_offset as i64)
            .set_statistics(std::mem::take(&mut self.bounds).into_statistics(self.field.kind, self.nulls))
            .build()?;
        let column_index = self.page_index.take().map(|mut index| {
            index.set_boundary_order(BoundaryOrder::ASCENDING);
            index.build()
        });
        let closed = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: rows as u64,
            metadata,
            bloom_filter: None,
            column_index: column_index.transpose()?,
            offset_index: Some(offsets.build()),
        };
        self.reset();
        Ok(group.append_column(&chunk, closed)?)
    }

    fn dictionary_page(&mut self, compression: &mut Compression, plain: &mut Vec<u8>) -> Result<Page> {
        let is_text = self.is_text();
        plain.clear();
        for value in self.dictionary.iter() {
            self.bounds.add(self.field.kind, value);
            write_plain(value, is_text, plain);
        }
        let (body, slots) = (compression.body(plain, Effort::Quick)?, self.dictionary.len());
        Ok(Page { body, kind: PageType::DICTIONARY_PAGE, encoding: Encoding::PLAIN, slots, rows: 0 })
    }
}

#[inline(always)]
fn write_plain(value: &[u8], is_text: bool, out: &mut Vec<u8>) {
    if is_text {
        put(out, (value.len() as u32).to_le_bytes(), 4);
    }
    out.extend_from_slice(value);
}
