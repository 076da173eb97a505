//! How each id in a range differs, in bounded memory: when too many do, the range ends earlier.

use foldhash::HashMap;
use itertools::Itertools;
use wikiparq_proto::{Audience, Table};
use wikiparq_tables::diff_file::{Change, ChangeKind};

/// Just below a size at which the map would double. This many ids take about 105 MB.
const MAX_IDS: usize = 900_000;

/// How many tables are compared. Each costs every differing id eight bytes, so the others get no place.
const COMPARED: usize = {
    let mut count = 0;
    let mut index = 0;
    while index < Table::ALL.len() {
        count += is_compared(Table::ALL[index]) as usize;
        index += 1;
    }
    count
};

/// Whether a table holds rows of an entity's own that readers see.
pub(super) const fn is_compared(table: Table) -> bool {
    !matches!(table.spec().audience, Audience::Internal) && table.spec().derived_from.is_empty()
}

fn compared() -> impl Iterator<Item = Table> {
    Table::ALL.into_iter().filter(|&table| is_compared(table))
}

/// What one pass has found. It holds only the ids that differ.
pub(super) struct Differences {
    ids: HashMap<Box<[u8]>, Difference>,
    /// The first id that is left to a later pass.
    pub(super) until: Option<String>,
}

/// How one id differs. It sums over sets and keys, so that what only moved between the sets cancels.
#[derive(Default)]
struct Difference {
    /// By table: the new rows' hash less the old rows'.
    content: [u64; COMPARED],
    /// 1 if only the new release has the entity, and -1 if only the old.
    presence: i8,
}

impl Differences {
    pub(super) fn new(until: Option<String>) -> Differences {
        Differences { ids: HashMap::default(), until }
    }

    /// Notes the hashes of an id's old and new rows of one key. Returns `false` if the id is past the range.
    pub(super) fn add(&mut self, id: &[u8], table: Table, before: Option<u64>, after: Option<u64>) -> bool {
        if self.ids.len() >= MAX_IDS {
            self.end_earlier();
        }
        if self.until.as_ref().is_some_and(|until| id >= until.as_bytes()) {
            return false;
        }
        let sums = self.ids.entry(id.into()).or_default();
        let content = &mut sums.content[compared().position(|other| other == table).expect("the table is compared")];
        *content = content.wrapping_add(after.unwrap_or(0)).wrapping_sub(before.unwrap_or(0));
        if table == Table::Entities {
            sums.presence += i8::from(after.is_some()) - i8::from(before.is_some());
        }
        true
    }

    fn end_earlier(&mut self) {
        let mut ids = self.ids.keys().collect_vec();
        let until = String::from_utf8_lossy(ids.select_nth_unstable(MAX_IDS / 4 * 3).1).into_owned();
        // A map that has had entries removed may double though it has room, and one that is filled anew does not.
        let kept = self.ids.drain().filter(|(id, _)| **id < *until.as_bytes()).collect_vec();
        self.ids.extend(kept);
        self.until = Some(until);
    }

    /// The changes, in order of id.
    pub(super) fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        self.ids.iter().sorted_unstable_by_key(|&(id, _)| id).filter_map(|(id, difference)| difference.change(id))
    }
}

impl Difference {
    /// What became of one id, if anything.
    fn change<'a>(&self, id: &'a [u8]) -> Option<Change<'a>> {
        let differing = compared().zip(self.content).filter(|&(_, sum)| sum != 0);
        let tables = differing.map(|(table, _)| table).collect_vec();
        let kind = match self.presence {
            1.. => ChangeKind::Added,
            0 => ChangeKind::Changed,
            _ => ChangeKind::Removed,
        };
        (!tables.is_empty()).then_some(Change { id, kind, tables })
    }
}
