//! How far a release is: for a terminal, for a log, and for Prometheus.

use std::time::Instant;

use itertools::Itertools;
use metrics::{describe_gauge, gauge};
use wikiparq_backend::queue::Depth;
use wikiparq_proto::{Plan, Stage, Step, Table};

use crate::meter::{Meter, Screen};
use crate::planner::{Goal, Ledger, Planner, Standing};
use crate::words;

const BAR_STEPS: u64 = 1000;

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

/// A release at one moment.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub(crate) standings: Vec<Standing>,
    pub(crate) progress: f64,
    pub(crate) seconds_left: Option<f64>,
    pub(crate) is_running: bool,
    pub(crate) lacks_workers: bool,
    pub(crate) has_failed: bool,
    pub(crate) is_cancelled: bool,
    pub(crate) last_progress_ms: i64,
}

/// Makes every series appear, for every stage that any plan can have.
pub(crate) fn register_metrics() {
    let gauges = [
        (PROGRESS, "Share of the release's work that is done"),
        (SECONDS_LEFT, "Estimated time to the end of the release"),
        (RUNNING, "1 while a coordinator is at work"),
        (FAILED, "1 if the last run ended with a failure"),
        (CANCELLED, "1 if the release was cancelled"),
        (LAST_PROGRESS, "When a task last finished, or the run began"),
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

/// Only a coordinator knows these.
pub(crate) fn export_depth(depth: Depth) {
    describe_gauge!(QUEUED, "Jobs that no worker has taken");
    describe_gauge!(WORKERS, "Workers that are taking jobs");
    gauge!(QUEUED).set(depth.ready);
    gauge!(WORKERS).set(depth.workers);
}

pub(crate) fn export_latest(promoted_seconds: i64) {
    gauge!(LATEST).set(promoted_seconds as f64);
}

fn every_stage() -> impl Iterator<Item = Stage> {
    let mut plan = Plan { input: wikiparq_proto::Input::Stream.into(), ..Plan::default() };
    (plan.source.sha1, plan.filters.ids) = (Some(String::new()), Some(0));
    Planner::new(&plan, Goal::Release).standings(&Ledger::default()).into_iter().map(|standing| standing.stage)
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
            let standing = self.standings.iter().find(|standing| standing.stage == stage);
            let other_set = |on: Stage| stage.table == Some(Table::ClaimsLabels) && on.set != stage.set;
            gauge!(TASKS, &labels).set(standing.and_then(|standing| standing.size).unwrap_or(0));
            gauge!(TASKS_DONE, &labels).set(standing.map_or(0, |standing| standing.done));
            gauge!(OPEN, &labels).set(u8::from(standing.is_some_and(|standing| standing.is_open)));
            gauge!(WAITING, &labels)
                .set(u8::from(standing.and_then(|standing| standing.waits_for).is_some_and(other_set)));
        }
    }

    /// The stages at work: `partition 12/32`.
    pub(crate) fn doing(&self) -> String {
        let open = self.standings.iter().filter(|standing| standing.is_open && standing.is_wanted);
        let describe = |standing: &Standing| match standing.size {
            Some(size) => format!("{} {}/{size}", standing.stage, standing.done),
            None => format!("{} {}", standing.stage, standing.done),
        };
        open.take(2).map(describe).join(", ")
    }
}

/// Tells the user of a release's speed and time left.
pub(super) struct Reporter {
    meter: Meter,
    began: Instant,
    /// The progress, and the bytes of source partitioned, that earlier runs left.
    inherited: Option<(f64, f64)>,
    rate: f64,
}

impl Reporter {
    pub(super) fn new(screen: Screen) -> Reporter {
        Reporter { meter: screen.meter("starting", BAR_STEPS), began: Instant::now(), inherited: None, rate: 0.0 }
    }

    /// Shows a snapshot, and gives it its time left.
    pub(super) fn show(&mut self, snapshot: &mut Snapshot, source_bytes: f64) {
        let (progress_before, bytes_before) = *self.inherited.get_or_insert((snapshot.progress, source_bytes));
        let (elapsed, gained) = (self.began.elapsed().as_secs_f64(), snapshot.progress - progress_before);
        snapshot.seconds_left =
            (gained > 0.0 && !snapshot.lacks_workers).then(|| elapsed * (1.0 - snapshot.progress) / gained);
        if snapshot.standings.iter().any(|standing| standing.stage.step == Step::Partition && standing.is_open) {
            self.rate = (source_bytes - bytes_before) / elapsed;
        }
        let left = snapshot.seconds_left.map_or("?".to_owned(), words::duration);
        self.meter.set((snapshot.progress * BAR_STEPS as f64) as u64);
        self.meter.say(format!("{}/s, {left} left: {}", words::size(self.rate as u64), snapshot.doing()));
    }
}
