//! Fetches the pieces of a chunk again when it finds a fault, which may be the download's.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use tracing::warn;
use wikiparq_proto::checksummed::checksum;
use wikiparq_proto::{Plan, Stage, Step};
use wikiparq_release::{Ledger, Release};
use wikiparq_tables::dump::LOOK_AHEAD_BYTES;

use super::fetch::{put_piece, read_piece, stored_piece, task};
use crate::source::SourceHandle;
use crate::source::source_file::SourceFile;
use crate::source::web::{Pace, RemoteFile};

/// A piece, and the hash that its bytes had when they first came.
#[derive(Clone, Copy)]
struct Known {
    piece: u32,
    hash: u64,
}

/// Replaces the first piece among these bytes that now arrives with other content, from any mirror. Returns whether
/// there was one. If not, the fault is the file's own. No job or feeder may be at work.
pub(crate) fn fetch_again(release: &Release, plan: &Plan, handle: &SourceHandle, suspect: Range<u64>) -> Result<bool> {
    let ledger = Ledger::load(release, plan)?;
    let pieces = plan.piece_at(suspect.start)..=plan.piece_at(suspect.end - 1);
    let pieces = pieces.filter_map(|piece| Some(Known { piece, hash: ledger.fetched(piece)?.hash })).collect_vec();
    let changed = match handle.source_file(plan)? {
        SourceFile::Web(mirrors) => first_changed_on_any(&mirrors, plan, &pieces)?,
        stored => first_changed(&stored, plan, &pieces)?,
    };
    let Some((known, bytes)) = changed else { return Ok(false) };
    replace(release, plan, &ledger, known.piece, bytes).map(|()| true)
}

fn first_changed(source_file: &SourceFile, plan: &Plan, pieces: &[Known]) -> Result<Option<(Known, Vec<u8>)>> {
    let ranges = pieces.iter().map(|known| plan.piece_range(known.piece)).collect();
    let mut download = source_file.read(ranges, Pace::OnDemand, Arc::default());
    for &known in pieces {
        let bytes = read_piece(&mut download, plan, known.piece)?;
        if checksum(&bytes) != known.hash {
            return Ok(Some((known, bytes)));
        }
    }
    Ok(None)
}

/// Looks for a changed piece on each mirror in turn. The mirrors that still send the old bytes are set aside. They are
/// asked last next time, in case they were right.
fn first_changed_on_any(mirrors: &[RemoteFile], plan: &Plan, pieces: &[Known]) -> Result<Option<(Known, Vec<u8>)>> {
    let ask =
        |mirror: &RemoteFile, pieces: &[Known]| first_changed(&SourceFile::Web(vec![mirror.clone()]), plan, pieces);
    let mut error = None;
    let mut unchanged = Vec::new();
    let mut unasked = mirrors.iter().sorted_by_key(|mirror| mirror.is_set_aside());
    while let Some(mirror) = unasked.next() {
        match ask(mirror, pieces) {
            Ok(Some((known, bytes))) => {
                mirror.take_back();
                unchanged
                    .extend(unasked.filter(|other| !other.is_set_aside() && matches!(ask(other, &[known]), Ok(None))));
                unchanged.into_iter().for_each(|other| other.set_aside("has other bytes where a fault was found"));
                return Ok(Some((known, bytes)));
            }
            Ok(None) => unchanged.push(mirror),
            Err(failed) => error = Some(failed),
        }
    }
    error.filter(|_| unchanged.is_empty()).map_or(Ok(None), Err)
}

/// Stores a piece's new bytes. The records that rest on the old bytes are deleted first, so that none is ever stale.
fn replace(release: &Release, plan: &Plan, ledger: &Ledger, piece: u32, bytes: Vec<u8>) -> Result<()> {
    let range = plan.piece_range(piece);
    let old = stored_piece(release, piece)?.unwrap_or_default();
    let wrong = (0..bytes.len()).filter(|&at| old.get(at) != bytes.get(at)).minmax().into_option();
    let (first, last) =
        wrong.map_or((range.start, range.end), |(first, last)| (range.start + first as u64, range.start + last as u64));
    warn!("{}: byte {first} came wrong, and has been fetched again", plan.source.location);

    let partition = Stage::whole(Step::Partition);
    let readers = ledger.of(partition).filter(|&(chunk, record)| {
        let own = plan.chunk_range(chunk);
        let frame = record.frame.as_ref();
        let read_until = frame.map(|frame| frame.read_until.unwrap_or(frame.ended / 8 + LOOK_AHEAD_BYTES));
        own.start <= last && first < read_until.unwrap_or(own.end + LOOK_AHEAD_BYTES).max(own.end)
    });
    // The later pieces are still in the store, and are hashed again from there.
    let hashed = ledger.of(task(piece).stage).map(|(later, _)| later).filter(|&later| later >= piece);
    let tasks = readers.map(|(chunk, _)| partition.task(chunk)).chain(hashed.map(task));
    release.delete(&tasks.map(|task| release.layout.record(task)).collect_vec())?;
    Ok(put_piece(release, piece, bytes)?)
}
