//! The coordinator's metrics.

use metrics::{describe_gauge, gauge};
use wikiparq_backend::queue::Depth;
use wikiparq_proto::{Plan, Set, Stage};
use wikiparq_release::catalogue::latest::read_latest;
use wikiparq_release::{Catalogue, Ledger};

use super::snapshot::Snapshot;
use crate::planner::{Goal, Planner};

const PROGRESS: &str = "wikiparq_release_progress_ratio";
const SECONDS_LEFT: &str = "wikiparq_release_seconds_left";
const RUNNING: &str = "wikiparq_release_running";
const FAILED: &str = "wikiparq_release_failed";
const CANCELLED: &str = "wikiparq_release_cancelled";
const LAST_PROGRESS: &str = "wikiparq_release_last_progress_timestamp_seconds";
const LATEST: &str = "wikiparq_latest_release_timestamp_seconds";
const TASKS: &str = "wikiparq_stage_tasks";
const TASKS_DONE: &str = "wikiparq_stage_tasks_done";
const OPEN: &str = "wikiparq_stage_open";
const WAITING: &str = "wikiparq_stage_waiting_for_other_set";
const QUEUED: &str = "wikiparq_queue_ready_jobs";
const WORKERS: &str = "wikiparq_queue_workers";

/// Makes every series appear, for every stage that any plan can have.
pub fn register_metrics() {
    let gauges = [
        (PROGRESS, "Share of the release's work that is done"),
        (SECONDS_LEFT, "Estimated time to the end of the release"),
        (RUNNING, "1 while a coordinator is at work"),
        (FAILED, "1 if the last invocation ended with a failure"),
        (CANCELLED, "1 if the release was cancelled"),
        (LAST_PROGRESS, "When a task last finished, or the invocation began"),
        (LATEST, "When the store's latest release was promoted; 0 if there is none"),
    ];
    for (name, help) in gauges {
        describe_gauge!(name, help);
        gauge!(name).set(0);
    }
    describe_gauge!(TASKS, "Tasks of a stage; 0 until that is known");
    describe_gauge!(TASKS_DONE, "Tasks of a stage that are done");
    describe_gauge!(OPEN, "1 while a stage may run");
    describe_gauge!(WAITING, "1 while a stage waits only for the other set");
    Snapshot::default().export();
}

/// Exports the state of the queue, which only a coordinator knows.
pub fn export_depth(depth: Depth) {
    describe_gauge!(QUEUED, "Jobs that no worker has taken");
    describe_gauge!(WORKERS, "Workers that are taking jobs");
    gauge!(QUEUED).set(depth.ready);
    gauge!(WORKERS).set(depth.workers);
}

/// Exports when the latest release was promoted, and returns that in seconds.
pub fn export_latest(catalogue: &Catalogue) -> anyhow::Result<i64> {
    let promoted = read_latest(&catalogue.store)?.and_then(|latest| latest.created.parse().ok());
    let seconds = promoted.map_or(0, jiff::Timestamp::as_second);
    gauge!(LATEST).set(seconds as f64);
    Ok(seconds)
}

fn every_stage() -> impl Iterator<Item = Stage> {
    let mut plan = Plan { input: wikiparq_proto::Input::Stream.into(), ..Plan::default() };
    plan.source.sha1 = Some(String::new());
    plan.filters.ids = Some(0);
    Planner::new(&plan, Goal::Release).states(&Ledger::default()).into_iter().map(|state| state.stage)
}

impl Snapshot {
    pub(crate) fn export(&self) {
        gauge!(PROGRESS).set(self.progress);
        gauge!(SECONDS_LEFT).set(self.seconds_left.unwrap_or(0.0));
        gauge!(RUNNING).set(u8::from(self.is_running));
        gauge!(FAILED).set(u8::from(self.has_failed));
        gauge!(CANCELLED).set(u8::from(self.is_cancelled));
        gauge!(LAST_PROGRESS).set(self.last_progress_ms as f64 / 1000.0);
        for stage in every_stage() {
            let table = stage.table.map_or("", <&str>::from);
            let labels = [("set", <&str>::from(stage.set)), ("table", table), ("step", stage.step.into())];
            let state = self.states.iter().find(|state| state.stage == stage);
            let other_set = |on: Stage| on.set != Set::Both && on.set != stage.set;
            gauge!(TASKS, &labels).set(state.and_then(|state| state.size).unwrap_or(0));
            gauge!(TASKS_DONE, &labels).set(state.map_or(0, |state| state.done));
            gauge!(OPEN, &labels).set(u8::from(state.is_some_and(|state| state.is_open)));
            gauge!(WAITING, &labels).set(u8::from(state.and_then(|state| state.waits_for).is_some_and(other_set)));
        }
    }
}
