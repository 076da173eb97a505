//! Numbers distinct byte strings: keys, refs, and the entries of Parquet dictionaries.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Gives each distinct string the next number. The numbers depend only on the order of the strings.
#[derive(Default)]
pub(crate) struct Interner {
    table: HashTable<Entry>,
    hasher: RandomState,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

/// Up to 16 bytes, a string is told apart by its entry alone, which saves a cache miss and a `memcmp`.
#[derive(Clone, Copy)]
struct Entry {
    edges: (u64, u64),
    length: u32,
    number: u32,
}

const INLINE: usize = 16;

/// The first and last bytes, which between them cover any string of up to [`INLINE`] bytes.
#[inline(always)]
fn edges(text: &[u8]) -> (u64, u64) {
    if let (Some(&first), Some(&last)) = (text.first_chunk(), text.last_chunk()) {
        (u64::from_le_bytes(first), u64::from_le_bytes(last))
    } else if let (Some(&first), Some(&last)) = (text.first_chunk(), text.last_chunk()) {
        (u32::from_le_bytes(first).into(), u32::from_le_bytes(last).into())
    } else if let (Some(&first), Some(&last)) = (text.first(), text.last()) {
        (first.into(), u64::from(last) << 8 | u64::from(text[text.len() / 2]))
    } else {
        (0, 0)
    }
}

#[inline(always)]
fn hash(hasher: &RandomState, text: &[u8]) -> u64 {
    if text.len() <= INLINE { hasher.hash_one(edges(text)) } else { hasher.hash_one(text) }
}

#[inline(always)]
fn nth<'a>(bytes: &'a [u8], ends: &[usize], number: u32) -> &'a [u8] {
    let number = number as usize;
    &bytes[number.checked_sub(1).map_or(0, |previous| ends[previous])..ends[number]]
}

impl Interner {
    #[inline(always)]
    pub(crate) fn find(&self, text: &[u8]) -> Option<u32> {
        let edges = edges(text);
        let found = if text.len() <= INLINE {
            let length = text.len() as u32;
            self.table.find(hash(&self.hasher, text), |entry| (entry.edges, entry.length) == (edges, length))
        } else {
            self.find_long(text)
        };
        found.map(|entry| entry.number)
    }

    #[inline(never)]
    fn find_long(&self, text: &[u8]) -> Option<&Entry> {
        self.table.find(hash(&self.hasher, text), |entry| self.get(entry.number) == text)
    }

    #[inline(always)]
    pub(crate) fn intern(&mut self, text: &[u8]) -> u32 {
        self.find(text).unwrap_or_else(|| self.insert(text))
    }

    #[inline(never)]
    fn insert(&mut self, text: &[u8]) -> u32 {
        let Interner { table, hasher, bytes, ends } = self;
        let entry = Entry { edges: edges(text), length: text.len() as u32, number: ends.len() as u32 };
        bytes.extend_from_slice(text);
        ends.push(bytes.len());
        table.insert_unique(hash(hasher, text), entry, |entry| hash(hasher, nth(bytes, ends, entry.number)));
        entry.number
    }

    #[inline(always)]
    pub(crate) fn get(&self, number: u32) -> &[u8] {
        nth(&self.bytes, &self.ends, number)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len() as u32).map(|number| self.get(number))
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The total length of the strings.
    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn clear(&mut self) {
        if self.len() > 0 {
            self.table.clear();
            self.bytes.clear();
            self.ends.clear();
        }
    }
}
