//! Works out how far a release is from its ledger.

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use wikiparq_proto::{Plan, Set, Stage, Step, Table};
use wikiparq_worker::Release;

use crate::catalogue::{self, State};
use crate::driver::progress::Snapshot;
use crate::planner::{Goal, Ledger, Planner, Standing};
use crate::words;

/// What `--json` prints.
#[derive(Serialize)]
pub(super) struct Report {
    pub(super) name: String,
    pub(super) state: State,
    pub(super) coordinator_alive: bool,
    pub(super) coordinator: Option<String>,
    pub(super) progress: f64,
    pub(super) source_bytes_per_second: Option<f64>,
    pub(super) seconds_left: Option<f64>,
    pub(super) chunks: Count,
    pub(super) groups: Count,
    pub(super) sets: Vec<SetReport>,
    pub(super) failures: Vec<FailureReport>,
    #[serde(skip)]
    pub(super) snapshot: Snapshot,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Count {
    pub(super) done: u32,
    pub(super) total: Option<u32>,
}

#[derive(Serialize)]
pub(super) struct SetReport {
    pub(super) set: Set,
    pub(super) chunks: Count,
    pub(super) finalised: bool,
    pub(super) tables: Vec<TableReport>,
}

#[derive(Serialize)]
pub(super) struct TableReport {
    pub(super) table: Table,
    /// `sorted`, `waiting`, or the step at work.
    pub(super) stage: String,
    pub(super) tasks: Count,
    pub(super) waits_for: Option<String>,
}

#[derive(Serialize)]
pub(super) struct FailureReport {
    pub(super) task: String,
    pub(super) cause: String,
    pub(super) worker: String,
    pub(super) attempts: u32,
    pub(super) time: String,
}

/// Reads each record only once, however often it is asked.
pub(super) struct Watcher {
    pub(super) release: Release,
    ledger: Ledger,
    /// The plan and epoch that the ledger belongs to.
    of: (u64, u32),
}

impl Watcher {
    pub(super) fn new(release: Release) -> Watcher {
        Watcher { release, ledger: Ledger::default(), of: (0, 0) }
    }

    pub(super) fn report(&mut self) -> Result<Report> {
        let release = &self.release;
        let (state, plan) = (catalogue::state(release)?, release.plan()?.unwrap_or_default());
        if std::mem::replace(&mut self.of, (plan.id(), plan.epoch)) != self.of {
            self.ledger = Ledger::default();
        }
        self.ledger.refresh(release, &plan)?;
        let (ledger, planner) = (&self.ledger, Planner::new(&plan, Goal::Release));
        let standings = planner.standings(ledger);
        let progress = if state == State::Promoted { 1.0 } else { planner.progress(ledger, &standings) };
        let partitioning = busy_seconds(ledger.of(Stage::whole(Step::Partition)).map(|(_, record)| record));
        let (failures, heartbeat) = (catalogue::failures(release)?, catalogue::coordinator(release)?);
        let lacks_workers = heartbeat.as_ref().is_some_and(|beat| beat.lacks_workers());
        let seconds_left =
            (progress > 0.0 && !lacks_workers).then(|| busy_seconds(ledger.all()) * (1.0 - progress) / progress);
        let moments = ledger.all().map(|record| record.finished_ms).chain(failures.iter().map(|failure| failure.at_ms));
        let last_progress_ms = moments.chain(heartbeat.as_ref().map(|beat| beat.since_ms)).max().unwrap_or(0);
        let count = |step| {
            standings.iter().find(|standing| standing.stage == Stage::whole(step)).map(count_of).unwrap_or_default()
        };
        let failure = |failure: wikiparq_proto::Failure| FailureReport {
            task: failure.task.parse().map_or(failure.task, |task| plan.describe(task)),
            cause: failure.cause,
            worker: failure.worker,
            attempts: failure.attempts,
            time: words::time(failure.at_ms),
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
                .map(|&set| set_report(&plan, ledger, &standings, set, count(Step::Partition)))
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
                standings,
            },
        })
    }
}

fn count_of(standing: &Standing) -> Count {
    Count { done: standing.done, total: standing.size }
}

/// The time during which any of these tasks was at work, which leaves out the pauses between runs.
fn busy_seconds<'a>(records: impl Iterator<Item = &'a wikiparq_proto::Record>) -> f64 {
    let spans = records.map(|record| (record.started_ms, record.finished_ms)).sorted_unstable();
    spans
        .fold((0, i64::MIN), |(busy, reached), (start, end)| {
            (busy + (end - start.max(reached)).max(0), reached.max(end))
        })
        .0 as f64
        / 1000.0
}

fn set_report(plan: &Plan, ledger: &Ledger, standings: &[Standing], set: Set, all_chunks: Count) -> SetReport {
    let own = (0..)
        .zip(&plan.chunks)
        .filter(|(_, chunk)| chunk.set() == set)
        .map(|(index, _)| Stage::whole(Step::Partition).task(index))
        .collect_vec();
    let own =
        Count { done: own.iter().filter(|&&task| ledger.has(task)).count() as u32, total: Some(own.len() as u32) };
    let of_tables = standings.iter().filter(|standing| standing.stage.set == set && standing.stage.step <= Step::Seal);
    let report = |table: Table| match of_tables
        .clone()
        .find(|standing| standing.stage.table == Some(table) && !standing.is_complete)
    {
        None => TableReport { table, stage: "sorted".into(), tasks: Count::default(), waits_for: None },
        Some(standing) => TableReport {
            table,
            stage: if standing.is_open { standing.stage.step.to_string() } else { "waiting".into() },
            tasks: count_of(standing),
            // Grouping is optional, so it is not worth naming.
            waits_for: standing.waits_for.filter(|stage| stage.step != Step::Group).map(|stage| stage.to_string()),
        },
    };
    SetReport {
        set,
        chunks: if plan.is_dump() { all_chunks } else { own },
        finalised: ledger.only(Stage::finish(set)).is_some(),
        tables: of_tables.clone().filter_map(|standing| standing.stage.table).unique().map(report).collect(),
    }
}
