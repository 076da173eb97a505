//! The ids of a subset, which may be tens of millions.

use foldhash::HashSet;

use super::wanted::Wanted;

/// Up to this many ids are also kept as a list, which can rule out row groups.
const MAX_LISTED: usize = 100_000;
/// Items below this number are a bit each.
const MAX_ITEM: usize = 1 << 30;

/// A set of ids in about 20 MB, however many of Wikidata's items it has.
#[derive(Default)]
pub struct Selection {
    items: Vec<u64>,
    others: HashSet<Vec<u8>>,
    listed: Option<Vec<String>>,
}

/// The number of an id that is spelled as items' are.
#[inline]
fn item_number(id: &[u8]) -> Option<usize> {
    let digits @ [b'1'..=b'9', ..] = id.strip_prefix(b"Q").filter(|digits| digits.len() <= 10)? else { return None };
    let add = |number: usize, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + usize::from(digit - b'0'));
    digits.iter().try_fold(0, add).filter(|&number| number < MAX_ITEM)
}

impl Selection {
    /// Sorted ids, as they are stored: each ends in a zero.
    pub fn encode(ids: &[String]) -> Vec<u8> {
        ids.iter().flat_map(|id| id.bytes().chain([0])).collect()
    }

    /// Reads what [`Selection::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Selection {
        let ids = || bytes.split_inclusive(|&byte| byte == 0).map(|id| &id[..id.len() - 1]);
        let listed =
            ids().nth(MAX_LISTED).is_none().then(|| ids().map(|id| String::from_utf8_lossy(id).into()).collect());
        let mut selection = Selection { listed, ..Selection::default() };
        for id in ids() {
            let Some(number) = item_number(id) else {
                selection.others.insert(id.to_vec());
                continue;
            };
            selection.items.resize(selection.items.len().max(number / 64 + 1), 0);
            selection.items[number / 64] |= 1 << (number % 64);
        }
        selection
    }
}

impl Wanted for Selection {
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool {
        self.listed.as_deref().is_none_or(|listed| listed.overlaps(min, max))
    }

    fn contains(&self, id: &[u8]) -> bool {
        match item_number(id) {
            Some(number) => self.items.get(number / 64).is_some_and(|bits| bits >> (number % 64) & 1 == 1),
            None => self.others.contains(id),
        }
    }

    fn is_sparse(&self) -> bool {
        true
    }
}
