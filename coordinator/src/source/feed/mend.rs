//! Fetches the pieces of a chunk again when it finds a fault, which may be the download's.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use tracing::warn;
use wikiparq_proto::sealed::checksum;
use wikiparq_proto::{Plan, Stage, Step};
use wikiparq_tables::dump::LOOK_AHEAD_BYTES;
use wikiparq_worker::Release;

use super::fetch::{put_piece, read_piece, stored_piece, task};
use crate::planner::Ledger;
use crate::source::Supply;
use crate::source::web::Pace;

/// Replaces the first piece among these bytes that now comes otherwise, from any mirror. Returns whether there was
/// one. If not, the fault is the file's own. No job or feeder may be at work.
pub(crate) fn fetch_again(release: &Release, plan: &Plan, supply: &Supply, suspect: Range<u64>) -> Result<bool> {
    let ledger = Ledger::load(release, plan)?;
    let pieces = plan.piece_at(suspect.start)..=plan.piece_at(suspect.end - 1);
    let pieces = pieces.filter_map(|piece| Some((piece, ledger.fetched(piece)?.hash))).collect_vec();
    let ranges = pieces.iter().map(|&(piece, _)| plan.piece_range(piece)).collect_vec();
    let (mut error, mut has_compared) = (None, false);
    for mirror in supply.original(plan)?.copies() {
        let mut download = mirror.read(ranges.clone(), Pace::OnDemand, Arc::default());
        let mut again = pieces.iter().map(|&(piece, hash)| Ok((piece, hash, read_piece(&mut download, plan, piece)?)));
        match again.find(|read| !read.as_ref().is_ok_and(|(_, hash, bytes)| checksum(bytes) == *hash)) {
            Some(Ok((piece, _, bytes))) => return replace(release, plan, &ledger, piece, bytes).map(|()| true),
            Some(Err(failed)) => error = Some(failed),
            None => has_compared = true,
        }
    }
    error.filter(|_| !has_compared).map_or(Ok(false), Err)
}

/// The records go first, so that none speaks of bytes that are no longer there.
fn replace(release: &Release, plan: &Plan, ledger: &Ledger, piece: u32, bytes: Vec<u8>) -> Result<()> {
    let (range, old) = (plan.piece_range(piece), stored_piece(release, piece)?.unwrap_or_default());
    let wrong = (0..bytes.len()).filter(|&at| old.get(at) != bytes.get(at)).minmax().into_option();
    let (first, last) =
        wrong.map_or((range.start, range.end), |(first, last)| (range.start + first as u64, range.start + last as u64));
    warn!("{}: byte {first} came wrong, and has been fetched again", plan.source.location);

    let partition = Stage::whole(Step::Partition);
    let readers = ledger.of(partition).filter(|&(chunk, record)| {
        let (own, frame) = (plan.chunk_range(chunk), record.frame.as_ref());
        let read_until = frame.map(|frame| frame.read_until.unwrap_or(frame.ended / 8 + LOOK_AHEAD_BYTES));
        own.start <= last && first < read_until.unwrap_or(own.end + LOOK_AHEAD_BYTES).max(own.end)
    });
    // The later pieces are still in the store, and are hashed again from there.
    let hashed = ledger.of(task(piece).stage).map(|(later, _)| later).filter(|&later| later >= piece);
    let tasks = readers.map(|(chunk, _)| partition.task(chunk)).chain(hashed.map(task));
    release.delete(&tasks.map(|task| release.layout.record(task)).collect_vec())?;
    Ok(put_piece(release, piece, bytes)?)
}
