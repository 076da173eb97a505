//! Exports a store's state for Prometheus, whether or not a coordinator runs.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use wikiparq_release::catalogue::State;
use wikiparq_release::{Catalogue, Release};

use super::gauges::export_latest;
use super::report::{Report, Watcher};

/// How often a running release is looked at.
pub const WATCH_EVERY: Duration = Duration::from_secs(2);
const IDLE_EVERY: Duration = Duration::from_secs(15);

/// Keeps the metrics up to date, and never returns. While the store cannot be reached, they keep their values.
pub fn monitor(catalogue: &Catalogue, name: Option<&str>) -> Result<()> {
    let mut watchers: Vec<Watcher> = Vec::new();
    // Returns whether a release is running.
    let mut update = || -> Result<bool> {
        let promoted_at = export_latest(catalogue)?;
        let latest = name.map_or_else(|| catalogue.latest_name(), |name| Ok(Some(name.to_owned())))?;
        let is_watched = |(release, is_promoted): &(Release, bool)| {
            Some(release.layout.name()) == latest.as_deref() || (!is_promoted && name.is_none())
        };
        let releases = catalogue.releases()?.into_iter().filter(is_watched).map(|(release, _)| release).collect_vec();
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
        let requests_cost_money = catalogue.store.concurrency() > 1;
        std::thread::sleep(if requests_cost_money && !is_running { IDLE_EVERY } else { WATCH_EVERY });
    }
}
