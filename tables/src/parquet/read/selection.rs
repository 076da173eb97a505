//! The ids of a subset, which may be all of Wikidata's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use itertools::Itertools;
use roaring::RoaringBitmap;
use wikiparq_proto::StoredSelection;

use super::wanted::Wanted;

/// Up to this many ids are also kept as a list, which can rule out row groups.
const MAX_LISTED: u64 = 100_000;
const MAX_DIGITS: u32 = 9;

/// A set of ids. One that is a letter and a number takes at most a bit, so all of Wikidata's take under 20 MB.
#[derive(Default)]
pub struct Selection {
    numbered: BTreeMap<u8, RoaringBitmap>,
    others: BTreeSet<Vec<u8>>,
    listed: OnceLock<Option<Vec<String>>>,
}

/// The letter and number of an id that is spelled as Wikibase's are.
#[inline]
fn split(id: &[u8]) -> Option<(u8, u32)> {
    let [letter @ b'A'..=b'Z', digits @ ..] = id else { return None };
    if !matches!(digits, [b'1'..=b'9', ..]) || digits.len() > MAX_DIGITS as usize {
        return None;
    }
    let add = |number: u32, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0'));
    Some((*letter, digits.iter().try_fold(0, add)?))
}

/// Numbers in the order of their text, in which 10 comes before 9.
fn in_text_order(numbers: &RoaringBitmap) -> impl Iterator<Item = u32> {
    let with_length = |digits: u32| {
        let padding = 10u32.pow(MAX_DIGITS - digits);
        numbers.range(10u32.pow(digits - 1)..10u32.pow(digits)).map(move |number| (number * padding, number))
    };
    (1..=MAX_DIGITS).map(with_length).kmerge().map(|(_, number)| number)
}

impl Selection {
    /// Adds an id.
    pub fn insert(&mut self, id: &[u8]) {
        self.listed.take();
        match split(id) {
            Some((letter, number)) => self.numbered.entry(letter).or_default().insert(number),
            None => self.others.insert(id.to_vec()),
        };
    }

    /// Adds the ids of another selection.
    pub fn append(&mut self, mut other: Selection) {
        self.listed.take();
        other.numbered.into_iter().for_each(|(letter, numbers)| *self.numbered.entry(letter).or_default() |= numbers);
        self.others.append(&mut other.others);
    }

    /// Removes the ids of another selection.
    pub fn remove(&mut self, other: &Selection) {
        self.listed.take();
        other.numbered.iter().for_each(|(&letter, numbers)| *self.numbered.entry(letter).or_default() -= numbers);
        self.others.retain(|id| !other.others.contains(id));
    }

    /// How many ids the selection has.
    pub fn count(&self) -> u64 {
        self.numbered.values().map(RoaringBitmap::len).sum::<u64>() + self.others.len() as u64
    }

    /// The ids, sorted as the tables are.
    pub fn iter(&self) -> impl Iterator<Item = String> {
        let numbered = self.numbered.iter().flat_map(|(&letter, numbers)| {
            in_text_order(numbers).map(move |number| format!("{}{number}", char::from(letter)))
        });
        numbered.merge(self.others.iter().map(|id| String::from_utf8_lossy(id).into_owned()))
    }

    /// The form in which a selection is stored.
    pub fn to_stored(&self) -> StoredSelection {
        let serialize = |(&letter, numbers): (&u8, &RoaringBitmap)| {
            let mut bytes = Vec::new();
            numbers.serialize_into(&mut bytes).expect("a vector grows as needed");
            (letter.into(), bytes)
        };
        StoredSelection {
            numbered: self.numbered.iter().map(serialize).collect(),
            others: self.others.iter().cloned().collect(),
        }
    }

    /// The inverse of [`Selection::to_stored`].
    pub fn from_stored(stored: StoredSelection) -> Option<Selection> {
        let deserialize = |(letter, bytes): (u32, Vec<u8>)| {
            Some((u8::try_from(letter).ok()?, RoaringBitmap::deserialize_from(&bytes[..]).ok()?))
        };
        Some(Selection {
            numbered: stored.numbered.into_iter().map(deserialize).collect::<Option<_>>()?,
            others: stored.others.into_iter().collect(),
            listed: OnceLock::new(),
        })
    }
}

impl<Id: AsRef<[u8]>> FromIterator<Id> for Selection {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Selection {
        let mut selection = Selection::default();
        ids.into_iter().for_each(|id| selection.insert(id.as_ref()));
        selection
    }
}

impl Wanted for Selection {
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool {
        let listed = self.listed.get_or_init(|| (self.count() <= MAX_LISTED).then(|| self.iter().collect()));
        listed.as_deref().is_none_or(|listed| listed.overlaps(min, max))
    }

    fn contains(&self, id: &[u8]) -> bool {
        match split(id) {
            Some((letter, number)) => self.numbered.get(&letter).is_some_and(|numbers| numbers.contains(number)),
            None => self.others.contains(id),
        }
    }

    fn is_sparse(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_any_spelling_come_back_sorted_after_being_stored() {
        let ids =
            ["Q9", "Q10", "Q1", "Q100", "Q999999999", "Q1000000000", "Q01", "Q0", "P31", "L7-F1", "L7", "q5", "é"];
        let stored = Selection::from_stored(Selection::from_iter(ids).to_stored()).unwrap();
        assert_eq!(stored.iter().collect_vec(), ids.into_iter().sorted().collect_vec());
        assert!(ids.iter().all(|id| stored.contains(id.as_bytes())) && !stored.contains(b"P9"));
    }
}
