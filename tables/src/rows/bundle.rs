//! An id with its rows.

use super::packed::{read_length, write_length};
use super::value::Row;

/// Consecutive rows that share an id. An empty id stands for null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bundle<'a> {
    /// The value of the sort column, as UTF-8.
    pub id: &'a [u8],
    /// How many rows `packed` holds.
    pub count: u32,
    /// The rows. Equal rows that were read from Parquet are equal bytes.
    pub packed: &'a [u8],
}

impl<'a> Bundle<'a> {
    /// Each of the bundle's rows.
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> + use<'a> {
        Row::all(self.packed)
    }

    /// Splits the bundle into its first `count` rows and the rest.
    pub(crate) fn split_at(self, count: u32) -> (Bundle<'a>, Bundle<'a>) {
        let (first, rest) = self.packed.split_at(self.rows().take(count as usize).map(|row| row.0.len()).sum());
        (Bundle { count, packed: first, ..self }, Bundle { count: self.count - count, packed: rest, ..self })
    }

    /// Whether this bundle has more rows of the previous id. Never for rows without an id: those are bad lines, and
    /// there may be too many to keep together.
    #[inline(always)]
    pub(crate) fn continues(&self, previous_id: &[u8]) -> bool {
        self.id == previous_id && !self.id.is_empty()
    }

    /// The id as text.
    pub fn id_text(&self) -> String {
        String::from_utf8_lossy(self.id).into_owned()
    }

    /// Appends the bundle to a block, from which [`bundles`] reads it.
    #[inline(always)]
    pub fn append_to(&self, block: &mut Vec<u8>) {
        write_length(block, self.id.len());
        block.extend_from_slice(self.id);
        write_length(block, self.count as usize);
        write_length(block, self.packed.len());
        block.extend_from_slice(self.packed);
    }

    /// The bundle at `at` in a block, and the position after it.
    #[inline(always)]
    pub(crate) fn read(block: &'a [u8], at: usize) -> (Bundle<'a>, usize) {
        let (id_length, id_start) = read_length(block, at);
        let (count, at) = read_length(block, id_start + id_length);
        let (length, start) = read_length(block, at);
        let id = &block[id_start..id_start + id_length];
        (Bundle { id, count: count as u32, packed: &block[start..start + length] }, start + length)
    }
}

/// The bundles of a block.
pub fn bundles(block: &[u8]) -> impl Iterator<Item = Bundle<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        (at < block.len()).then(|| {
            let bundle;
            (bundle, at) = Bundle::read(block, at);
            bundle
        })
    })
}

/// The first 16 bytes of a text as a number. Where two prefixes differ, they order as the texts do.
#[inline(always)]
pub(crate) fn sort_prefix(text: &[u8]) -> u128 {
    let length = text.len();
    match (text.first_chunk::<8>(), text.last_chunk::<8>()) {
        _ if length >= 16 => u128::from_be_bytes(*text.first_chunk().expect("it is long enough")),
        // Two loads that overlap are much faster than a copy of unknown length.
        (Some(&first), Some(&last)) => {
            u128::from(u64::from_be_bytes(first)) << 64 | u128::from(u64::from_be_bytes(last)) << (8 * (16 - length))
        }
        _ => text.iter().enumerate().fold(0, |prefix, (index, &byte)| prefix | u128::from(byte) << (120 - 8 * index)),
    }
}
