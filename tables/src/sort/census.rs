//! Counts a table's blocks by key, so that a large table can be surveyed a few keys at a time.

use std::collections::{BTreeMap, BTreeSet};

use wikiparq_proto::{KeyBlocks, Plan, Table};

use super::block_list::Totals;
use super::run::{KeyError, MAX_KEYS};
use super::survey::merge_budget;
use crate::Result;

/// A survey holds no more blocks than this, unless one key has more. Each takes about 70 bytes.
const MAX_BLOCKS: u64 = 1 << 20;

/// How many blocks, rows and bytes each key of a table has.
pub struct Census {
    table: Table,
    keys: BTreeMap<String, Totals>,
    blocks: u64,
}

impl Census {
    /// An empty count.
    pub fn new(table: Table) -> Census {
        Census { table, keys: BTreeMap::new(), blocks: 0 }
    }

    /// Counts a sidecar's keys.
    pub fn add(&mut self, listed_keys: &[KeyBlocks]) -> Result<()> {
        for KeyBlocks { key, blocks, .. } in listed_keys {
            let totals = self.keys.entry(key.clone()).or_default();
            blocks.iter().for_each(|block| totals.add(block));
            self.blocks += blocks.len() as u64;
        }
        if self.keys.len() > MAX_KEYS { Err(KeyError::TooMany(self.table).into()) } else { Ok(()) }
    }

    /// Whether one survey can hold all that has been counted.
    pub fn fits(&self) -> bool {
        self.blocks <= MAX_BLOCKS
    }

    /// Every key, in batches that one survey can hold.
    pub fn batches(&self) -> Vec<BTreeSet<&str>> {
        self.batches_of(|_| true)
    }

    /// The keys that are large enough that they may need compacting, in batches that one survey can hold.
    pub fn large_batches(&self, plan: &Plan) -> Vec<BTreeSet<&str>> {
        self.batches_of(|totals| totals.bytes > merge_budget(plan))
    }

    fn batches_of(&self, is_wanted: impl Fn(&Totals) -> bool) -> Vec<BTreeSet<&str>> {
        let mut batches = Vec::<BTreeSet<&str>>::new();
        let mut held = 0;
        for (key, totals) in self.keys.iter().filter(|(_, totals)| is_wanted(totals)) {
            held += totals.blocks;
            match batches.last_mut().filter(|_| held <= MAX_BLOCKS) {
                Some(batch) => _ = batch.insert(key),
                None => {
                    batches.push(BTreeSet::from([key.as_str()]));
                    held = totals.blocks;
                }
            }
        }
        batches
    }
}
