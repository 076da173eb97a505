//! One leaf column of the open row group.

use std::io::Write;

use bytes::Bytes;
use parquet::basic::{BoundaryOrder, Compression as Codec, Encoding, PageType, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;
use wikiparq_proto::schema::{Field, Kind};

use super::bounds::Bounds;
use super::page_bytes::{Body, Compression, MAX_HEADER, Page};
use super::rle_bitpack;
use crate::Result;
use crate::compressor::Effort;
use crate::rows::Interner;
use crate::rows::packed::{number_at, put, text_at, wire};

/// Past this size a dictionary takes no more pages.
const MAX_DICTIONARY: usize = 2 << 20;
/// If this many values are nearly all different, the dictionary is given up.
const TRIAL: usize = 512;

pub(super) struct Column {
    field: Field,
    pub(super) descriptor: ColumnDescPtr,
    pages: Vec<Page>,
    dictionary: Interner,
    /// Pages use the dictionary until it turns out not to pay, or is full.
    encoding: Encoding,
    /// The dictionary has served no page yet, and can still be given up.
    is_on_trial: bool,
    open: OpenPage,
    bounds: Bounds,
    nulls: u64,
    /// The page index, which only the sort column has.
    page_index: Option<ColumnIndexBuilder>,
}

/// The values of the open page.
#[derive(Default)]
struct OpenPage {
    count: usize,
    /// Indexes into the dictionary, or the booleans themselves.
    indexes: Vec<u32>,
    plain: Vec<u8>,
    /// The page's first and last value, kept only for the sort column.
    first_and_last: [Vec<u8>; 2],
}

impl Column {
    pub(super) fn new(field: Field, descriptor: ColumnDescPtr) -> Column {
        let (pages, dictionary, is_on_trial, open, bounds, nulls, page_index) = Default::default();
        let encoding = Encoding::PLAIN;
        let mut column =
            Column { field, descriptor, pages, dictionary, encoding, is_on_trial, open, bounds, nulls, page_index };
        column.reset();
        column
    }

    fn reset(&mut self) {
        self.dictionary.clear();
        self.encoding = if matches!(self.field.kind, Kind::Bool) { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY };
        self.is_on_trial = true;
        self.nulls = 0;
        self.page_index = matches!(self.field.kind, Kind::Id).then(|| ColumnIndexBuilder::new(Physical::BYTE_ARRAY));
    }

    /// Adds values to the open page. The second number of each pair is the offset of the value's tag in `packed`.
    #[inline(never)]
    pub(super) fn add_values(&mut self, packed: &[u8], values: &[(u32, u32)]) {
        let words = self.field.words();
        if let (Kind::Id, Some(first), Some(last)) = (self.field.kind, values.first(), values.last()) {
            if self.open.count == 0 {
                text_at(packed, first.1 as usize, words).clone_into(&mut self.open.first_and_last[0]);
            }
            text_at(packed, last.1 as usize, words).clone_into(&mut self.open.first_and_last[1]);
        }
        self.open.count += values.len();
        match self.field.kind {
            Kind::Bool => self.open.indexes.extend(values.iter().map(|&(_, at)| number_at(packed, at as usize) as u32)),
            Kind::Int | Kind::Float => self.add(
                packed,
                values,
                #[inline(always)]
                |at| number_at(packed, at).to_le_bytes(),
            ),
            _ => self.add(
                packed,
                values,
                #[inline(always)]
                |at| text_at(packed, at, words),
            ),
        }
    }

    #[inline(always)]
    fn add<V: AsRef<[u8]>>(&mut self, packed: &[u8], values: &[(u32, u32)], value_at: impl Fn(usize) -> V) {
        if self.encoding == Encoding::PLAIN {
            for &(_, at) in values {
                write_plain(self.field.kind, value_at(at as usize).as_ref(), &mut self.bounds, &mut self.open.plain);
            }
            return;
        }
        let mut last = (u32::MAX, 0);
        let mut words = [None; 256];
        self.open.indexes.reserve(values.len());
        for &(_, tag_at) in values {
            let at = tag_at as usize;
            // Neither a word nor the id or key that rows share needs hashing again.
            let index = if wire::of(packed[at]) == wire::WORD {
                *words[usize::from(packed[at + 1])].get_or_insert_with(|| self.dictionary.intern(value_at(at).as_ref()))
            } else if tag_at == last.0 {
                last.1
            } else {
                last = (tag_at, self.dictionary.intern(value_at(at).as_ref()));
                last.1
            };
            self.open.indexes.push(index);
        }
        if self.open.count >= TRIAL {
            self.judge_dictionary();
        }
    }

    /// Gives the dictionary up if nearly all values are different.
    fn judge_dictionary(&mut self) {
        if self.is_on_trial && self.dictionary.len() * 10 > self.open.count * 9 {
            for value in self.open.indexes.drain(..).map(|index| self.dictionary.get(index)) {
                write_plain(self.field.kind, value, &mut self.bounds, &mut self.open.plain);
            }
            self.dictionary.clear();
            self.encoding = Encoding::PLAIN;
        }
    }

    /// Appends the open page's values to its levels. Returns how hard the page is worth compressing.
    pub(super) fn encode_values(&mut self, out: &mut Vec<u8>) -> Effort {
        if self.open.count == 0 {
            return Effort::Thorough;
        }
        self.judge_dictionary();
        if self.encoding == Encoding::PLAIN {
            let bits = |byte: &[u32]| byte.iter().rev().fold(0, |bits, &bit| bits << 1 | bit as u8);
            out.extend(self.open.indexes.chunks(8).map(bits));
            out.extend_from_slice(&self.open.plain);
            return Effort::Quick;
        }
        // Whole bytes waste bits, but zstd then sees what repeats, and more than wins them back.
        let needed = rle_bitpack::bit_width(self.dictionary.len() as u32 - 1).max(1);
        let width = if needed <= 4 { needed.next_power_of_two() } else { needed.next_multiple_of(8) };
        out.push(width as u8);
        rle_bitpack::encode(&self.open.indexes, width, out);
        // Queries filter, join and group by text outside lists, and spend much of their time unpacking it.
        if is_text(self.field.kind) && self.descriptor.max_rep_level() == 0 { Effort::Light } else { Effort::Thorough }
    }

    /// Keeps the open page, which [`Column::encode_values`] has encoded, and begins the next.
    pub(super) fn end_page(&mut self, body: Body, rows: usize, slots: usize) {
        let count = std::mem::take(&mut self.open.count);
        self.nulls += (slots - count) as u64;
        // DuckDB copies plain nulls much faster than nulls that come with a dictionary.
        let encoding = if count == 0 { Encoding::PLAIN } else { self.encoding };
        self.pages.push(Page { body, kind: PageType::DATA_PAGE, encoding, slots, rows });
        if let Some(index) = &mut self.page_index {
            let [first, last] = std::mem::take(&mut self.open.first_and_last);
            index.append(count == 0, first, last, (slots - count) as i64, None);
        }
        self.open.indexes.clear();
        self.open.plain.clear();
        self.is_on_trial &= count == 0;
        if self.dictionary.size() > MAX_DICTIONARY {
            self.encoding = Encoding::PLAIN;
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
            self.pages.iter_mut().try_for_each(|page| compression.compress_deferred(&mut page.body))?;
            codec = Codec::ZSTD(Default::default());
        }
        let mut chunk = Vec::with_capacity(self.pages.iter().map(|page| MAX_HEADER + page.stored().len()).sum());
        let mut offsets = OffsetIndexBuilder::new();
        let mut data_offset = 0;
        let mut slots = 0;
        let mut rows = 0;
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
        plain.clear();
        for value in self.dictionary.iter() {
            write_plain(self.field.kind, value, &mut self.bounds, plain);
        }
        let body = compression.body(plain, Effort::Quick)?;
        let slots = self.dictionary.len();
        Ok(Page { body, kind: PageType::DICTIONARY_PAGE, encoding: Encoding::PLAIN, slots, rows: 0 })
    }
}

#[inline(always)]
fn is_text(kind: Kind) -> bool {
    !matches!(kind, Kind::Int | Kind::Float | Kind::Bool)
}

/// Every value is written here, to a page or to the dictionary, so the bounds miss none.
#[inline(always)]
fn write_plain(kind: Kind, value: &[u8], bounds: &mut Bounds, out: &mut Vec<u8>) {
    bounds.add(kind, value);
    if is_text(kind) {
        put(out, (value.len() as u32).to_le_bytes(), 4);
    }
    out.extend_from_slice(value);
}
