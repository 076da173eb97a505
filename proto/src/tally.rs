//! Sums of what the records count.

use std::collections::BTreeMap;

use crate::{Notes, Set, Table, Tally};

/// A [`Tally`] for each set and table.
#[derive(Clone, Debug, Default)]
pub struct Tallies([[Tally; Table::ALL.len()]; Set::ALL.len()]);

impl Tallies {
    /// The tally that counts the rows of `set`'s entities in `table`.
    #[inline]
    pub fn of(&mut self, set: Set, table: Table) -> &mut Tally {
        &mut self.0[table.home(set) as usize][table as usize]
    }

    /// The read-only form of [`Tallies::of`].
    pub fn get(&self, set: Set, table: Table) -> &Tally {
        &self.0[table.home(set) as usize][table as usize]
    }

    /// Adds a record's tallies.
    pub fn add(&mut self, tallies: &[Tally]) {
        for tally in tallies {
            self.of(tally.set(), tally.table()).add(tally);
        }
    }

    /// The tallies that counted something, as a record holds them.
    pub fn to_vec(&self) -> Vec<Tally> {
        let mut tallies = Vec::new();
        for set in Set::ALL {
            for table in Table::ALL {
                let tally = self.0[set as usize][table as usize];
                if tally != Tally::default() {
                    tallies.push(Tally { set: set.into(), table_number: table.into(), ..tally });
                }
            }
        }
        tallies
    }

    /// One count, summed over the public tables of both sets, by table. Zeroes are left out.
    pub fn by_table(&self, count: impl Fn(&Tally) -> u64) -> BTreeMap<Table, u64> {
        let sum = |table| Set::EACH.iter().map(|&set| count(self.get(set, table))).sum();
        Table::public().map(|table| (table, sum(table))).filter(|&(_, sum)| sum > 0).collect()
    }
}

impl Tally {
    /// Adds every count of `other`.
    #[inline]
    pub fn add(&mut self, other: &Tally) {
        self.parsed += other.parsed;
        self.filtered += other.filtered;
        self.unmapped += other.unmapped;
        self.null += other.null;
        self.superseded += other.superseded;
        self.duplicate += other.duplicate;
        self.bytes += other.bytes;
    }

    /// How many rows must be in the table.
    pub fn expected(&self) -> i64 {
        self.parsed as i64 - (self.filtered + self.unmapped + self.null + self.superseded + self.duplicate) as i64
    }
}

impl Notes {
    /// Adds what another chunk noticed.
    pub fn add(&mut self, other: &Notes) {
        self.json_bytes += other.json_bytes;
        self.brackets_opened += other.brackets_opened;
        self.brackets_closed += other.brackets_closed;
        self.bad_lines += other.bad_lines;
        self.lone_surrogates += other.lone_surrogates;
        self.matched.extend_from_slice(&other.matched);
        self.matched.sort_unstable();
        self.matched.dedup();
    }
}
