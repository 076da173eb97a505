//! One leaf column of the open row group.

use std::io::Write;

use bytes::Bytes;
use parquet::basic::{BoundaryOrder, Compression, Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::hybrid;
use super::levels::Entry;
use crate::Result;
use crate::rows::packed::{array_at, number_at, put, text_at, wire};
use crate::rows::{Interner, sort_prefix};
use crate::schema::{Field, Kind};

/// Past this size a dictionary takes no more pages.
const MAX_DICTIONARY: usize = 2 << 20;
/// If this many values are nearly all different, the rest are not tried.
const TRIAL: usize = 512;
/// A longer minimum or maximum is left out of the footer.
const MAX_BOUND: usize = 256;

/// A page after compression.
#[derive(Clone)]
pub(super) struct Body {
    pub(super) compressed: Bytes,
    pub(super) length: usize,
}

struct DataPage {
    body: Body,
    encoding: Encoding,
    slots: usize,
    rows: usize,
}

pub(super) struct Column {
    field: Field,
    pub(super) descriptor: ColumnDescPtr,
    pages: Vec<DataPage>,
    dictionary: Interner,
    /// Pages use the dictionary until it turns out not to pay, or is full.
    pub(super) encoding: Encoding,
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
        value_at: impl Fn(usize) -> V,
        out: &mut Vec<u8>,
    ) {
        if self.encoding == Encoding::RLE_DICTIONARY && self.look_up(packed, entries, &value_at) {
            // Whole bytes waste bits, but zstd then sees what repeats, and more than wins them back.
            let needed = hybrid::bit_width(self.dictionary.len().saturating_sub(1) as u32).max(1);
            let width = if needed <= 4 { needed.next_power_of_two() } else { needed.next_multiple_of(8) };
            out.push(width as u8);
            // Ids are sorted, so each is one run.
            let encode = if matches!(self.field.kind, Kind::Id) { hybrid::encode_runs } else { hybrid::encode };
            return encode(&self.indexes, width, out);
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
        let (mut last, mut words) = ((u32::MAX, 0), [None; 256]);
        self.indexes.clear();
        for batch in entries.chunks(TRIAL) {
            for entry in batch {
                let at = entry.at as usize;
                // Neither a word nor the id or key that rows share needs hashing again.
                let index = if wire::of(packed[at]) == wire::WORD {
                    *words[usize::from(packed[at + 1])]
                        .get_or_insert_with(|| self.dictionary.intern(value_at(at).as_ref()))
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

    /// Keeps a page whose values [`Column::encode_values`] has just encoded.
    pub(super) fn add_page(&mut self, body: Body, rows: usize, slots: usize, packed: &[u8], entries: &[Entry]) {
        let nulls = slots - entries.len();
        self.nulls += nulls as u64;
        self.pages.push(DataPage { body, encoding: self.encoding, slots, rows });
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
        compress: &mut impl FnMut(&[u8]) -> Result<Body>,
    ) -> Result<()> {
        let size: usize = self.pages.iter().map(|page| page.body.compressed.len() + 32).sum();
        let mut chunk = TrackedWrite::new(Vec::with_capacity(size));
        let mut writer = SerializedPageWriter::new(&mut chunk);
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        let (mut uncompressed, mut data_offset, mut dictionary_offset) = (0, 0, None);
        if self.pages.iter().any(|page| page.encoding == Encoding::RLE_DICTIONARY) {
            let written = writer.write_page(self.dictionary_page(compress)?)?;
            (uncompressed, data_offset, dictionary_offset) =
                (written.uncompressed_size, written.bytes_written, Some(0));
            encodings.push(Encoding::RLE_DICTIONARY);
        }
        let (mut offsets, mut slots, mut rows) = (OffsetIndexBuilder::new(), 0, 0);
        for page in self.pages.drain(..) {
            let (def_level_encoding, rep_level_encoding) = (Encoding::RLE, Encoding::RLE);
            let (buf, num_values, encoding) = (page.body.compressed, page.slots as u32, page.encoding);
            let header =
                Page::DataPage { buf, num_values, encoding, def_level_encoding, rep_level_encoding, statistics: None };
            let written = writer.write_page(CompressedPage::new(header, page.body.length))?;
            offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
            offsets.append_row_count(page.rows as i64);
            uncompressed += written.uncompressed_size;
            slots += page.slots;
            rows += page.rows;
        }
        let chunk = Bytes::from(chunk.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.descriptor.clone())
            .set_compression(Compression::ZSTD(Default::default()))
            .set_encodings(encodings)
            .set_num_values(slots as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_dictionary_page_offset(dictionary_offset)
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

    fn dictionary_page(&mut self, compress: &mut impl FnMut(&[u8]) -> Result<Body>) -> Result<CompressedPage> {
        let is_text = self.is_text();
        let mut plain = Vec::with_capacity(self.dictionary.size() + 4 * self.dictionary.len());
        for value in self.dictionary.iter() {
            self.bounds.add(self.field.kind, value);
            write_plain(value, is_text, &mut plain);
        }
        let (body, num_values) = (compress(&plain)?, self.dictionary.len() as u32);
        let page =
            Page::DictionaryPage { buf: body.compressed, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        Ok(CompressedPage::new(page, body.length))
    }
}

#[inline(always)]
fn write_plain(value: &[u8], is_text: bool, out: &mut Vec<u8>) {
    if is_text {
        put(out, (value.len() as u32).to_le_bytes(), 4);
    }
    out.extend_from_slice(value);
}

/// The least and greatest text or integer, each behind a number that nearly always settles a comparison.
#[derive(Default)]
struct Bounds(Option<[(u128, Vec<u8>); 2]>);

impl Bounds {
    #[inline(always)]
    fn add(&mut self, kind: Kind, value: &[u8]) {
        let rank = match kind {
            Kind::Int => u128::from(u64::from_le_bytes(array_at(value, 0)) ^ 1 << 63),
            _ => sort_prefix(value),
        };
        let [min, max] = self.0.get_or_insert_with(|| [(rank, value.to_vec()), (rank, value.to_vec())]);
        let beyond = if (rank, value) > (max.0, &max.1) {
            max
        } else if (rank, value) < (min.0, &min.1) {
            min
        } else {
            return;
        };
        beyond.0 = rank;
        value.clone_into(&mut beyond.1);
    }

    fn into_statistics(self, kind: Kind, nulls: u64) -> Statistics {
        let bounds = self.0.map(|[min, max]| (min.1, max.1));
        let nulls = Some(nulls);
        match kind {
            Kind::Int => {
                let int = |bytes: Vec<u8>| i64::from_le_bytes(array_at(&bytes, 0));
                let (min, max) = bounds.map(|(min, max)| (int(min), int(max))).unzip();
                Statistics::int64(min, max, None, nulls, false)
            }
            Kind::Float => Statistics::double(None, None, None, nulls, false),
            Kind::Bool => Statistics::boolean(None, None, None, nulls, false),
            _ => {
                let short =
                    bounds.filter(|(min, max)| matches!(kind, Kind::Id) || min.len().max(max.len()) <= MAX_BOUND);
                let (min, max) = short.map(|(min, max)| (ByteArray::from(min), ByteArray::from(max))).unzip();
                Statistics::byte_array(min, max, None, nulls, false)
            }
        }
    }
}
