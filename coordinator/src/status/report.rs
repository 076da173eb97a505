//! Works out how far a release is from its ledger.

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use wikiparq_proto::{Plan, Set, Stage, Step, Table};
use wikiparq_release::catalogue::{self, State};
use wikiparq_release::{Ledger, Release, human};

use super::snapshot::Snapshot;
use crate::planner::{Goal, Planner, StageState};

/// What `status --json` prints.
#[derive(Serialize)]
#[allow(missing_docs, reason = "docs/commands.md describes its fields")]
pub struct Report {
    pub name: String,
    pub state: State,
    pub coordinator_alive: bool,
    pub coordinator: Option<String>,
    pub progress: f64,
    pub source_bytes_per_second: Option<f64>,
    pub seconds_left: Option<f64>,
    pub chunks: Count,
    pub groups: Count,
    pub sets: Vec<SetReport>,
    pub failures: Vec<FailureReport>,
    #[serde(skip)]
    pub snapshot: Snapshot,
}

#[derive(Clone, Copy, Default, Serialize)]
#[allow(missing_docs, reason = "docs/commands.md describes its fields")]
pub struct Count {
    pub done: u32,
    pub total: Option<u32>,
}

#[derive(Serialize)]
#[allow(missing_docs, reason = "docs/commands.md describes its fields")]
pub struct SetReport {
    pub set: Set,
    pub chunks: Count,
    pub finalised: bool,
    pub tables: Vec<TableReport>,
}

#[derive(Serialize)]
#[allow(missing_docs, reason = "docs/commands.md describes its fields")]
pub struct TableReport {
    pub table: Table,
    /// `sorted`, `waiting`, or the step at work.
    pub stage: String,
    pub tasks: Count,
    pub waits_for: Option<String>,
}

#[derive(Serialize)]
#[allow(missing_docs, reason = "docs/commands.md describes its fields")]
pub struct FailureReport {
    pub task: String,
    pub cause: String,
    pub worker: String,
    pub attempts: u32,
    pub time: String,
}

/// Reports on one release again and again, and reads each record only once.
pub struct Watcher {
    pub(super) release: Release,
    ledger: Ledger,
    /// The plan and epoch that the ledger belongs to.
    plan_and_epoch: (u64, u32),
}

impl Watcher {
    /// A watcher of this release. Nothing is read yet.
    pub fn new(release: Release) -> Watcher {
        Watcher { release, ledger: Ledger::default(), plan_and_epoch: (0, 0) }
    }

    /// How far the release is now.
    pub fn report(&mut self) -> Result<Report> {
        let release = &self.release;
        let state = State::of(release)?;
        let plan = release.plan()?.unwrap_or_default();
        if std::mem::replace(&mut self.plan_and_epoch, (plan.id(), plan.epoch)) != self.plan_and_epoch {
            self.ledger = Ledger::default();
        }
        self.ledger.refresh(release, &plan)?;
        let ledger = &self.ledger;
        let planner = Planner::new(&plan, Goal::Release);
        let states = planner.states(ledger);
        let progress = if state == State::Promoted { 1.0 } else { planner.progress(ledger, &states) };
        let partitioning = busy_seconds(ledger.of(Stage::whole(Step::Partition)).map(|(_, record)| record));
        let failures = catalogue::failures(release)?;
        let heartbeat = catalogue::heartbeat(release)?;
        let lacks_workers = heartbeat.as_ref().is_some_and(|beat| beat.lacks_workers());
        let seconds_left =
            (progress > 0.0 && !lacks_workers).then(|| busy_seconds(ledger.all()) * (1.0 - progress) / progress);
        let moments = ledger.all().map(|record| record.finished_ms).chain(failures.iter().map(|failure| failure.at_ms));
        let last_progress_ms = moments.chain(heartbeat.as_ref().map(|beat| beat.since_ms)).max().unwrap_or(0);
        let count =
            |step| states.iter().find(|state| state.stage == Stage::whole(step)).map(count_of).unwrap_or_default();
        let failure = |failure: wikiparq_proto::Failure| FailureReport {
            task: failure.task.parse().map_or(failure.task, |task| plan.describe(task)),
            cause: failure.cause,
            worker: failure.worker,
            attempts: failure.attempts,
            time: human::time(failure.at_ms),
        };
        Ok(Report {
            name: release.layout.name().to_owned(),
            state,
            coordinator_alive: heartbeat.is_some(),
            coordinator: heartbeat.map(|beat| beat.coordinator),
            progress,
            source_bytes_per_second: (partitioning > 0.0)
                .then(|| planner.partitioned(ledger) * plan.source.size as f64 / partitioning),
            seconds_left,
            chunks: count(Step::Partition),
            groups: count(Step::Group),
            sets: plan
                .sets()
                .iter()
                .map(|&set| set_report(&plan, ledger, &states, set, count(Step::Partition)))
                .collect(),
            failures: failures.into_iter().map(failure).collect(),
            snapshot: Snapshot {
                progress,
                seconds_left,
                is_running: state == State::Running,
                lacks_workers,
                has_failed: state == State::Failed,
                is_cancelled: state == State::Cancelled,
                last_progress_ms,
                states,
            },
        })
    }
}

fn count_of(state: &StageState) -> Count {
    Count { done: state.done, total: state.size }
}

/// The time during which any of these tasks was at work, which leaves out the pauses between invocations.
fn busy_seconds<'a>(records: impl Iterator<Item = &'a wikiparq_proto::Record>) -> f64 {
    let spans = records.map(|record| (record.started_ms, record.finished_ms)).sorted_unstable();
    spans
        .fold((0, i64::MIN), |(busy, reached), (start, end)| {
            (busy + (end - start.max(reached)).max(0), reached.max(end))
        })
        .0 as f64
        / 1000.0
}

fn set_report(plan: &Plan, ledger: &Ledger, states: &[StageState], set: Set, all_chunks: Count) -> SetReport {
    let own = (0..)
        .zip(&plan.chunks)
        .filter(|(_, chunk)| chunk.set() == set)
        .map(|(index, _)| Stage::whole(Step::Partition).task(index))
        .collect_vec();
    let own =
        Count { done: own.iter().filter(|&&task| ledger.has(task)).count() as u32, total: Some(own.len() as u32) };
    let of_tables = states.iter().filter(|state| state.stage.set == set && state.stage.step <= Step::Seal);
    let report =
        |table: Table| match of_tables.clone().find(|state| state.stage.table == Some(table) && !state.is_complete) {
            None => TableReport { table, stage: "sorted".into(), tasks: Count::default(), waits_for: None },
            Some(state) => TableReport {
                table,
                stage: if state.is_open { state.stage.step.to_string() } else { "waiting".into() },
                tasks: count_of(state),
                // Grouping is optional, so it is not worth naming.
                waits_for: state.waits_for.filter(|stage| stage.step != Step::Group).map(|stage| stage.to_string()),
            },
        };
    SetReport {
        set,
        chunks: if plan.is_dump() { all_chunks } else { own },
        finalised: ledger.only(Stage::finish(set)).is_some(),
        tables: of_tables.clone().filter_map(|state| state.stage.table).unique().map(report).collect(),
    }
}
