//! Works out Parquet's definition and repetition levels for a page, from where its non-null values are.
//!
//! Every column under one list has the same *slots*: one per element, and one for each absent list. So the work for a
//! field is a copy of its parent's levels and an increment for each value that it has. A null costs nothing more.

use super::rle_bitpack::encode_levels;

/// One non-null value, or one element of a list, which may be null.
#[derive(Clone, Copy)]
pub(super) struct Entry(u32);

impl Entry {
    #[inline(always)]
    pub(super) fn new(parent: u32, is_null: bool) -> Entry {
        Entry(parent << 1 | u32::from(is_null))
    }

    /// Which of the parent field's entries this entry is in.
    #[inline(always)]
    fn parent(self) -> u32 {
        self.0 >> 1
    }

    #[inline(always)]
    fn is_null(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The repetition levels that all fields between one list and the next share.
#[derive(Default)]
pub(super) struct Repetition {
    levels: Vec<u8>,
    max: u8,
    /// The levels as a page holds them. Empty outside any list.
    pub(super) encoded: Vec<u8>,
}

/// A field's definition levels.
pub(super) struct Definition {
    pub(super) levels: Vec<u8>,
    /// The slot of each of the field's entries.
    slots: Vec<u32>,
}

/// The levels of the rows themselves.
pub(super) fn of_rows(rows: usize) -> (Repetition, Definition) {
    let repetition = Repetition { levels: vec![0; rows], ..Repetition::default() };
    (repetition, Definition { levels: vec![0; rows], slots: (0..rows as u32).collect() })
}

impl Repetition {
    /// The levels under a list that no row of the page has: the same, but perhaps in more bits.
    pub(super) fn in_absent_list(&self) -> Repetition {
        let mut inner = Repetition { levels: self.levels.clone(), max: self.max + 1, encoded: Vec::new() };
        encode_levels(&inner.levels, inner.max, &mut inner.encoded);
        inner
    }
}

impl Definition {
    /// The levels of a field of this struct.
    pub(super) fn field(&self, entries: &[Entry]) -> Definition {
        let slots: Vec<u32> = entries.iter().map(|entry| self.slots[entry.parent() as usize]).collect();
        let mut levels = self.levels.clone();
        slots.iter().for_each(|&slot| levels[slot as usize] += 1);
        Definition { levels, slots }
    }

    /// The levels of the elements of this list.
    pub(super) fn elements(&self, outer: &Repetition, entries: &[Entry]) -> (Repetition, Definition) {
        let count = self.levels.len() + entries.len() - self.slots.len();
        let mut repetition = Repetition { levels: vec![outer.max + 1; count], max: outer.max + 1, encoded: Vec::new() };
        let mut levels = vec![0; count];
        let mut slots = Vec::with_capacity(entries.len());
        let mut entries = entries.iter().peekable();
        let mut lists = self.slots.iter().zip(0..).peekable();
        let mut slot = 0;
        for (outer_slot, (&level, &repeats)) in (0..).zip(self.levels.iter().zip(&outer.levels)) {
            repetition.levels[slot] = repeats;
            // An empty list is null, so a list that is present has an element.
            let Some((_, list)) = lists.next_if(|&(&at, _)| at == outer_slot) else {
                levels[slot] = level;
                slot += 1;
                continue;
            };
            while let Some(entry) = entries.next_if(|entry| entry.parent() == list) {
                levels[slot] = level + 2 - u8::from(entry.is_null());
                slots.push(slot as u32);
                slot += 1;
            }
        }
        encode_levels(&repetition.levels, repetition.max, &mut repetition.encoded);
        (repetition, Definition { levels, slots })
    }
}
