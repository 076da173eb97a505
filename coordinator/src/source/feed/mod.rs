//! Brings a source into the store a piece at a time, a few chunks ahead of the jobs that read it.
//!
//! A piece is deleted once its chunks are done. Its record stays, with a hash, so that a piece that is needed again
//! is known to be the same.

mod fetch;
mod ingest;
pub(crate) mod mend;
mod upload;
mod window;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use wikiparq_proto::{Input, Plan, Record, Stage, Step, Task};
use wikiparq_worker::Release;

pub(crate) use self::ingest::compare_stream;
pub(crate) use self::window::{Demand, Window, chunks_ahead};
use super::Supply;
use crate::planner::Ledger;

/// Does the tasks of the stage that brings a source in.
pub(crate) struct Feeder {
    pub(crate) release: Release,
    pub(crate) plan: Plan,
    pub(crate) supply: Supply,
    pub(crate) window: Arc<Window>,
    /// The pieces that have a record, and have to be stored again.
    pub(crate) lost: BTreeSet<u32>,
    /// Tells the driver that a task is done.
    pub(crate) announce: Box<dyn Fn(Task) + Send + Sync>,
}

impl Feeder {
    pub(crate) fn run(&self) -> Result<()> {
        match self.plan.input() {
            Input::Stream => self.ingest(),
            Input::Ranges => self.fetch(),
            _ => self.upload_tables(),
        }
    }

    /// Says that a task's files are in the store.
    fn record(&self, task: Task, started_ms: i64, record: Record) -> Result<()> {
        self.release.put_record(self.plan.id(), task, started_ms, record)?;
        (self.announce)(task);
        Ok(())
    }
}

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
        // A piece that was fetched before version 0.3 has no hash yet, and gets it in the same way.
        let lacks_hash = stage.step == Step::Fetch && ledger.fetched(piece).is_none();
        lacks_hash
            || (!present.contains(&release.layout.piece(stage.task(piece)))
                && (asked_for.contains(&piece) || is_read(piece)))
    };
    Ok(ledger.of(stage).map(|(piece, _)| piece).filter(is_lost).collect())
}

fn stored_paths(release: &Release) -> Result<HashSet<String>> {
    Ok(release.store.list(&release.layout.source())?.into_iter().map(|(path, _)| path).collect())
}
