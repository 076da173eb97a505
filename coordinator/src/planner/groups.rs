//! Which chunks make a group. Only their sizes decide, so timing and restarts cannot change the groups.

use wikiparq_proto::{Plan, Set, Stage, Step, Table};
use wikiparq_release::Ledger;

use super::Goal;

/// A group ends once it has this much in packed rows, or a part's worth if that is less.
const GROUP_BYTES: u64 = 128 << 20;
/// A group costs a pass over the data. That pays only where later merges would read very many small files.
const PAYS_FROM_CHUNKS: usize = 128;
const PAYS_FROM_CHUNKS_PER_GROUP: usize = 8;
/// A merge holds the superseded ids of the chunks that it reads. With more than this many, the chunks are always
/// grouped, so that no merge holds them all.
const MAX_SUPERSEDED: u64 = 250_000;

/// The first chunk of each group, then the number of chunks. Empty if the chunks stay as they are.
pub fn group_bounds(plan: &Plan, ledger: &Ledger, goal: Goal) -> Vec<u32> {
    let target = GROUP_BYTES.min(plan.part_size.saturating_mul(3));
    let mut bounds = Vec::new();
    let mut held = target;
    let mut chunks = 0;
    for (index, record) in ledger.of(Stage::whole(Step::Partition)) {
        if held >= target {
            bounds.push(index);
            held = 0;
        }
        held += record.tallies.iter().map(|tally| tally.bytes).sum::<u64>();
        chunks += 1;
    }
    let pays = chunks >= PAYS_FROM_CHUNKS && chunks >= PAYS_FROM_CHUNKS_PER_GROUP * bounds.len();
    bounds.push(chunks as u32);
    let superseded =
        ledger.sealed(Set::Both, Table::Revisions).map_or(0, |sealed| sealed.parts.iter().map(|part| part.rows).sum());
    if goal == Goal::Group || superseded > MAX_SUPERSEDED || (goal == Goal::Release && pays) {
        bounds
    } else {
        Vec::new()
    }
}
