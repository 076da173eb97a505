//! Decides from the sidecars alone which blocks each merge reads, and which merges share a job.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use itertools::Itertools;
use wikiparq_proto::{Assignment, Block, KeyBlocks, Merge, Plan, ScratchFile, Table};

use super::block_builder::block_bytes;
use super::block_list::BlockList;
use crate::parquet::IdRange;

/// A merge may have this many full blocks open at once.
const FAN_IN: u64 = 128;
/// Compaction leaves at most this many runs.
const COMPACTED_RUNS: u64 = 96;
/// A table's small keys are shared among about this many jobs, within these sizes.
const JOBS: u64 = 8;
const JOB_BYTES: (u64, u64) = (4 << 20, 256 << 20);
/// What it costs to write a file and to read a block, as bytes that take as long to merge.
const FILE_COST: u64 = 24 << 10;
const BLOCK_COST: u64 = 2 << 10;
/// Parts of bookkeeping tables are held in memory, so they stay small whatever the plan says.
const MAX_HELD_BYTES: u64 = 32 << 20;

/// The blocks of some keys of one table, by key, in the source's order.
#[derive(Default)]
pub struct Survey {
    files: Vec<ScratchFile>,
    keys: BTreeMap<String, BlockList>,
}

impl Survey {
    /// Adds a sidecar's keys. `chunk` is set if they may hold superseded revisions.
    pub fn add(&mut self, writer: &str, chunk: Option<u32>, listed_keys: Vec<KeyBlocks>) {
        for KeyBlocks { key, path, blocks, footer, .. } in listed_keys {
            if self.files.last().is_none_or(|file| file.path != path) {
                self.files.push(ScratchFile { path, footer, writer: writer.to_owned(), chunk });
            }
            let file = Some(self.files.len() as u32 - 1);
            let list = self.keys.entry(key).or_default();
            blocks.into_iter().for_each(|block| list.push(&Block { file, ..block }));
        }
    }

    /// Replaces the blocks of each key that `merged` has with the blocks from `merged`.
    pub fn replace_keys(&mut self, merged: Survey) {
        let shift = self.files.len() as u32;
        self.files.extend(merged.files);
        for (key, blocks) in merged.keys {
            let mut shifted = BlockList::default();
            blocks.iter().for_each(|block| shifted.push(&Block { file: Some(block.file() + shift), ..block }));
            self.keys.insert(key, shifted);
        }
    }

    /// The number of rows of each key.
    pub fn key_rows(&self) -> BTreeMap<String, u64> {
        self.keys.iter().map(|(key, blocks)| (key.clone(), blocks.totals.rows)).collect()
    }

    /// For each key, the ids at which its parts begin, so that they have about the plan's size.
    pub fn part_starts(&self, plan: &Plan, table: Table) -> BTreeMap<String, Vec<String>> {
        let limit = if table.spec().is_bookkeeping { MAX_HELD_BYTES } else { u64::MAX };
        let part_bytes = plan.part_size.saturating_mul(table.spec().packed_per_parquet).min(limit);
        self.keys.iter().map(|(key, blocks)| (key.clone(), part_starts(blocks, part_bytes.max(1)))).collect()
    }

    /// One job that merges each key into one run.
    pub fn into_group(self) -> Assignment {
        let merges =
            self.keys.iter().map(|(key, list)| Merge { key: key.clone(), blocks: list.to_vec(), ..Merge::default() });
        self.assignment(merges.collect())
    }

    /// Jobs that merge consecutive runs, for the keys whose runs overlap too much to be sorted at once.
    pub fn compactions(&self, plan: &Plan) -> Vec<Assignment> {
        let budget = merge_budget(plan);
        let mut assignments = Vec::new();
        for (key, list) in self.keys.iter().filter(|(_, list)| list.totals.bytes > budget) {
            let overlap = overlap(list);
            if overlap > budget {
                let blocks = list.to_vec();
                let runs =
                    (2 * overlap).div_ceil(budget).max(list.totals.bytes / (4 * JOB_BYTES.1)).min(COMPACTED_RUNS);
                assignments.extend(blocks.chunks(blocks.len().div_ceil(runs as usize)).map(|blocks| {
                    self.assignment(vec![Merge { key: key.clone(), blocks: blocks.to_vec(), ..Merge::default() }])
                }));
            }
        }
        assignments
    }

    /// Jobs that write the parts, largest first. Neighbouring small keys share one.
    pub fn into_sorts(mut self, part_starts: &BTreeMap<String, Vec<String>>) -> impl Iterator<Item = Assignment> {
        let mut merges = Vec::new();
        for (key, blocks) in std::mem::take(&mut self.keys) {
            let part_starts = part_starts.get(&key).map_or(&[][..], Vec::as_slice);
            let parts = part_starts.len() as u32 + 1;
            merges.extend(by_part(blocks, part_starts).into_iter().zip(0..parts).map(|(blocks, part)| {
                let from = part.checked_sub(1).map_or(String::new(), |before| part_starts[before as usize].clone());
                let until = part_starts.get(part as usize).cloned();
                (Merge { key: key.clone(), blocks: Vec::new(), from, until, part, parts }, blocks)
            }));
        }
        let cost = |(_, list): &(Merge, BlockList)| list.totals.bytes + FILE_COST + BLOCK_COST * list.totals.blocks;
        let decoded = |(merge, blocks): (Merge, BlockList)| Merge { blocks: blocks.to_vec(), ..merge };
        share_out(merges, cost).into_iter().map(move |job| self.assignment(job.into_iter().map(decoded).collect()))
    }

    /// Gives the merges a list of just the files that they read.
    fn assignment(&self, mut merges: Vec<Merge>) -> Assignment {
        let mut files = Vec::new();
        let mut renumbered = HashMap::new();
        for block in merges.iter_mut().flat_map(|merge| &mut merge.blocks) {
            block.file = Some(*renumbered.entry(block.file()).or_insert_with(|| {
                files.push(self.files[block.file() as usize].clone());
                files.len() as u32 - 1
            }));
        }
        Assignment { files, merges, ..Assignment::default() }
    }
}

/// The ids that a merge is to keep.
pub fn range_of(merge: &Merge) -> IdRange<'_> {
    IdRange { from: &merge.from, until: merge.until.as_deref() }
}

/// The bytes that a merge may have open at once.
pub(super) fn merge_budget(plan: &Plan) -> u64 {
    FAN_IN * block_bytes(plan) as u64
}

/// Splits items into jobs of neighbours, and puts the costliest job first so that the small ones fill in at the end.
pub fn share_out<T>(items: Vec<T>, cost: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let target = (items.iter().map(&cost).sum::<u64>() / JOBS).clamp(JOB_BYTES.0, JOB_BYTES.1);
    let mut jobs: Vec<(u64, Vec<T>)> = Vec::new();
    for item in items {
        let cost = cost(&item);
        match jobs.last_mut().filter(|(total, _)| total + cost <= target) {
            Some((total, job)) => {
                *total += cost;
                job.push(item);
            }
            None => jobs.push((cost, vec![item])),
        }
    }
    jobs.sort_by_key(|&(cost, _)| Reverse(cost));
    jobs.into_iter().map(|(_, job)| job).collect()
}

/// The blocks that overlap each part.
fn by_part(blocks: BlockList, part_starts: &[String]) -> Vec<BlockList> {
    if part_starts.is_empty() {
        return vec![blocks];
    }
    let mut parts: Vec<BlockList> = (0..=part_starts.len()).map(|_| BlockList::default()).collect();
    let part_of = |id: &String| part_starts.partition_point(|start| start <= id);
    for block in blocks.iter() {
        parts[part_of(&block.min_id)..=part_of(&block.max_id)].iter_mut().for_each(|part| part.push(&block));
    }
    parts
}

/// The most bytes that a merge of these blocks has open at once.
fn overlap(list: &BlockList) -> u64 {
    // Blocks of rows without an id are read one after another.
    let spans = list.iter().filter(|block| !block.max_id.is_empty());
    let spans = spans.map(|block| (block.min_id, block.max_id, u64::from(block.bytes))).sorted_unstable();
    let mut open = BinaryHeap::<Reverse<(String, u64)>>::new();
    let mut held = 0;
    let mut most = 0;
    for (min_id, max_id, bytes) in spans {
        while let Some(Reverse((_, closed))) = open.peek().filter(|first| first.0.0 < min_id) {
            held -= closed;
            open.pop();
        }
        open.push(Reverse((max_id, bytes)));
        held += bytes;
        most = most.max(held);
    }
    most
}

/// The first id of each part but the first. Each is an id that occurs, so no part is empty.
fn part_starts(list: &BlockList, part_bytes: u64) -> Vec<String> {
    let total = list.totals.bytes;
    let parts = list.totals.bytes.div_ceil(part_bytes);
    if parts <= 1 {
        return Vec::new();
    }
    let first = list.iter().map(|block| block.min_id).min();
    let mut part_starts = Vec::<String>::new();
    let mut before = 0;
    for (id, bytes) in list.iter().map(|block| (block.sample_id, u64::from(block.bytes))).sorted_unstable() {
        let next = part_starts.len() as u64 + 1;
        if next < parts
            && before + bytes / 2 >= total / parts * next
            && Some(&id) > part_starts.last().or(first.as_ref())
        {
            part_starts.push(id);
        }
        before += bytes;
    }
    part_starts
}
