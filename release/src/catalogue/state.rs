//! Where one release stands.

use anyhow::Result;
use serde::Serialize;
use wikiparq_backend::in_parallel;
use wikiparq_proto::{Failure, Heartbeat, now_ms};

use crate::Release;

/// A coordinator whose heartbeat is older than this is taken for dead.
const HEARTBEAT_LASTS_MS: i64 = 15_000;

/// Where a release stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// A coordinator is at work on it.
    Running,
    /// Its coordinator has ended without a failure, or died.
    Unfinished,
    /// Its last invocation ended with a failure.
    Failed,
    /// It waits for `resume`, and workers drop its jobs.
    Cancelled,
    /// It has its manifest, and so is whole.
    Promoted,
    /// It was promoted, and its manifest cannot be read or its folder has lost parts.
    Damaged,
}

impl State {
    /// Looks at a release's manifest, heartbeat, plan and failures.
    pub fn of(release: &Release) -> Result<State> {
        Ok(if release.has(&release.layout.manifest())? {
            State::Promoted
        } else if heartbeat(release)?.is_some() {
            State::Running
        } else if release.plan().is_ok_and(|plan| plan.is_some_and(|plan| plan.cancelled)) {
            State::Cancelled
        } else if !failures(release)?.is_empty() {
            State::Failed
        } else {
            State::Unfinished
        })
    }
}

/// Whether the name is only a symbolic link to some folder. A promoted release lives in its own folder, and any
/// other in its work folder.
pub fn is_link(release: &Release) -> bool {
    let Release { store, layout } = release;
    store.is_link(&layout.folder()) || (store.is_link(&layout.work()) && store.size(&layout.manifest()).is_err())
}

/// The heartbeat of the coordinator that is at work on a release.
pub fn heartbeat(release: &Release) -> Result<Option<Heartbeat>> {
    let is_alive = |beat: &Heartbeat| {
        now_ms() - beat.at_ms < HEARTBEAT_LASTS_MS && !wikiparq_backend::has_ended(&beat.coordinator)
    };
    Ok(release.message(&release.layout.heartbeat())?.filter(is_alive))
}

/// What ended the last invocation.
pub fn failures(release: &Release) -> Result<Vec<Failure>> {
    let files = release.store.list(&release.layout.failures())?;
    Ok(in_parallel(release.store.concurrency(), files, |(path, _)| release.message(&path))?
        .into_iter()
        .flatten()
        .collect())
}
