//! Which pieces of a source the store has, and which it needs again.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use wikiparq_proto::{Input, Plan, Stage, Step};
use wikiparq_release::{Ledger, Release};

/// The stage whose tasks each store a piece of a dump, if the plan has one.
pub(crate) fn piece_stage(plan: &Plan) -> Option<Stage> {
    match plan.input() {
        Input::Stream => Some(Stage::whole(Step::Ingest)),
        Input::Ranges if plan.fetch => Some(Stage::whole(Step::Fetch)),
        _ => None,
    }
}

/// The pieces that have a record and no file, though an unfinished chunk reads them or a job has `asked_for` them.
pub(crate) fn lost_pieces(
    release: &Release,
    plan: &Plan,
    ledger: &Ledger,
    asked_for: &BTreeSet<u32>,
) -> Result<BTreeSet<u32>> {
    let Some(stage) = piece_stage(plan).filter(|&stage| ledger.count(stage) > 0) else { return Ok(BTreeSet::new()) };
    let present = stored_paths(release)?;
    let is_unfinished = |chunk: u32| !ledger.has(Stage::whole(Step::Partition).task(chunk));
    let is_read = |piece: u32| match stage.step {
        Step::Ingest => is_unfinished(piece),
        _ => {
            let before = piece.checked_sub(1).and_then(|previous| ledger.fetched(previous));
            (before.map_or(0, |before| before.ready_chunks)..=plan.chunk_at(plan.piece_range(piece).end - 1))
                .any(is_unfinished)
        }
    };
    let is_lost = |&piece: &u32| {
        // A piece that a version before 0.3 fetched has no hash. It counts as lost, so that it gets one.
        let lacks_hash = stage.step == Step::Fetch && ledger.fetched(piece).is_none();
        lacks_hash
            || (!present.contains(&release.layout.piece(stage.task(piece)))
                && (asked_for.contains(&piece) || is_read(piece)))
    };
    Ok(ledger.of(stage).map(|(piece, _)| piece).filter(is_lost).collect())
}

pub(super) fn stored_paths(release: &Release) -> Result<HashSet<String>> {
    Ok(release.store.list(&release.layout.source())?.into_iter().map(|(path, _)| path).collect())
}
