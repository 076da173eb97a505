//! `status --metrics`: a store's state for Prometheus, whether or not a coordinator runs.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use wikiparq_worker::Release;

use super::WATCH_EVERY;
use super::report::{Report, Watcher};
use crate::catalogue::State;
use crate::commands::Shelf;
use crate::driver::progress;
use crate::published::latest;

const IDLE_EVERY: Duration = Duration::from_secs(15);

/// Keeps the metrics up to date for good. A store that is away only leaves them as they were.
pub(super) fn export(shelf: &Shelf) -> Result<()> {
    let mut watchers: Vec<Watcher> = Vec::new();
    // Returns whether a release is running.
    let mut update = || -> Result<bool> {
        let promoted_at = export_latest(shelf)?;
        let latest = shelf.name.clone().map_or_else(|| shelf.latest_name(), |name| Ok(Some(name)))?;
        let is_watched = |(release, is_promoted): &(Release, bool)| {
            Some(release.layout.name()) == latest.as_deref() || (!is_promoted && shelf.name.is_none())
        };
        let releases = shelf.releases()?.into_iter().filter(is_watched).map(|(release, _)| release).collect_vec();
        watchers.retain(|watcher| releases.iter().any(|release| release.layout == watcher.release.layout));
        let known = watchers.iter().map(|watcher| watcher.release.layout.clone()).collect_vec();
        watchers.extend(releases.into_iter().filter(|release| !known.contains(&release.layout)).map(Watcher::new));
        let reports: Vec<Report> = watchers.iter_mut().map(Watcher::report).try_collect()?;
        // A failure stops mattering once a later release has been promoted.
        let newest = reports.into_iter().max_by_key(|report| match report.state {
            State::Running => (true, report.snapshot.last_progress_ms),
            State::Promoted => (false, promoted_at * 1000 + 999),
            _ => (false, report.snapshot.last_progress_ms),
        });
        let snapshot = newest.map(|report| report.snapshot).unwrap_or_default();
        snapshot.export();
        Ok(snapshot.is_running)
    };
    loop {
        let is_running = update().inspect_err(|error| tracing::warn!("{error:#}")).unwrap_or(false);
        let requests_cost_money = shelf.store.concurrency() > 1;
        std::thread::sleep(if requests_cost_money && !is_running { IDLE_EVERY } else { WATCH_EVERY });
    }
}

/// Exports when the latest release was promoted, and returns that.
pub(crate) fn export_latest(shelf: &Shelf) -> Result<i64> {
    let promoted_at =
        latest(&shelf.store)?.and_then(|latest| latest.created.parse().ok()).map_or(0, jiff::Timestamp::as_second);
    progress::export_latest(promoted_at);
    Ok(promoted_at)
}
