//! `status`: how far a release is, from the store alone.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use wikiparq_backend::telemetry::metrics;
use wikiparq_proto::{Plan, Set, Stage, Step, Table};
use wikiparq_worker::Release;

use super::Shelf;
use super::shelf::{self, State};
use crate::cli::arguments::Status;
use crate::driver::progress::{self, Snapshot};
use crate::planner::{Goal, Ledger, Planner, Standing};
use crate::words;

const WATCH_EVERY: Duration = Duration::from_secs(2);

/// What `--json` prints.
#[derive(Serialize)]
struct Report {
    name: String,
    state: State,
    coordinator_alive: bool,
    coordinator: Option<String>,
    progress: f64,
    source_bytes_per_second: Option<f64>,
    seconds_left: Option<f64>,
    chunks: Count,
    groups: Count,
    sets: Vec<SetReport>,
    failures: Vec<FailureReport>,
    #[serde(skip)]
    snapshot: Snapshot,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Count {
    done: u32,
    total: Option<u32>,
}

#[derive(Serialize)]
struct SetReport {
    set: Set,
    chunks: Count,
    finalised: bool,
    tables: Vec<TableReport>,
}

#[derive(Serialize)]
struct TableReport {
    table: Table,
    /// `sorted`, `waiting`, or the step at work.
    stage: String,
    tasks: Count,
    waits_for: Option<String>,
}

#[derive(Serialize)]
struct FailureReport {
    task: String,
    cause: String,
    worker: String,
    attempts: u32,
    time: String,
}

pub(crate) fn run(shelf: &Shelf, options: &Status, out: &mut dyn Write) -> Result<()> {
    if let Some(address) = options.metrics {
        metrics::serve(address, progress::register_metrics)?;
        return export(shelf);
    }
    let mut watcher = Watcher::new(shelf.current()?);
    loop {
        let report = watcher.report()?;
        match (options.json, options.watch) {
            (true, true) => writeln!(out, "{}", serde_json::to_string(&report)?)?,
            (true, false) => writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?,
            (false, watches) => {
                let clear = if watches && std::io::stdout().is_terminal() { "\x1b[H\x1b[2J" } else { "" };
                write!(out, "{clear}")?;
                write_text(shelf, &report, out)?;
            }
        }
        if !options.watch || report.state != State::Running {
            return Ok(());
        }
        std::thread::sleep(WATCH_EVERY);
    }
}

/// Keeps the metrics up to date for good. A store that is away only leaves them as they were.
fn export(shelf: &Shelf) -> Result<()> {
    let mut watchers: Vec<Watcher> = Vec::new();
    let mut update = || -> Result<()> {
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
        newest.map(|report| report.snapshot).unwrap_or_default().export();
        Ok(())
    };
    loop {
        if let Err(error) = update() {
            tracing::warn!("{error:#}");
        }
        std::thread::sleep(WATCH_EVERY);
    }
}

/// Exports when the latest release was promoted, and returns that.
pub(super) fn export_latest(shelf: &Shelf) -> Result<i64> {
    let promoted_at = crate::finish::latest(&shelf.store)?
        .and_then(|latest| latest.created.parse().ok())
        .map_or(0, jiff::Timestamp::as_second);
    progress::export_latest(promoted_at);
    Ok(promoted_at)
}

/// Reads each record only once, however often it is asked.
struct Watcher {
    release: Release,
    ledger: Ledger,
    /// The plan and epoch that the ledger belongs to.
    of: (u64, u32),
}

impl Watcher {
    fn new(release: Release) -> Watcher {
        Watcher { release, ledger: Ledger::default(), of: (0, 0) }
    }

    fn report(&mut self) -> Result<Report> {
        let release = &self.release;
        let (state, plan) = (shelf::state(release)?, release.plan()?.unwrap_or_default());
        if std::mem::replace(&mut self.of, (plan.id(), plan.epoch)) != self.of {
            self.ledger = Ledger::default();
        }
        self.ledger.refresh(release, &plan)?;
        let (ledger, planner) = (&self.ledger, Planner::new(&plan, Goal::Release));
        let standings = planner.standings(ledger);
        let progress = if state == State::Promoted { 1.0 } else { planner.progress(ledger, &standings) };
        let seconds_left = (progress > 0.0).then(|| busy_seconds(ledger.all()) * (1.0 - progress) / progress);
        let partitioning = busy_seconds(ledger.of(Stage::whole(Step::Partition)).map(|(_, record)| record));
        let (failures, heartbeat) = (shelf::failures(release)?, shelf::coordinator(release)?);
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
                has_failed: state == State::Failed,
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
            waits_for: standing.waits_for.map(|stage| stage.to_string()),
        },
    };
    SetReport {
        set,
        chunks: if plan.is_dump() { all_chunks } else { own },
        finalised: ledger.only(Stage::finish(set)).is_some(),
        tables: of_tables.clone().filter_map(|standing| standing.stage.table).unique().map(report).collect(),
    }
}

fn write_text(shelf: &Shelf, report: &Report, out: &mut dyn Write) -> Result<()> {
    let fraction =
        |count: Count| format!("{}/{}", count.done, count.total.map_or("?".to_owned(), |total| total.to_string()));
    writeln!(out, "{}: {}, {:.0}% done", report.name, report.state, report.progress * 100.0)?;
    writeln!(
        out,
        "Coordinator: {}",
        report.coordinator.as_ref().map_or("none is alive".to_owned(), |name| format!("{name} is alive"))
    )?;
    writeln!(out, "Chunks:      {} COMPLETE", fraction(report.chunks))?;
    if report.groups.total.is_some_and(|total| total > 0) {
        writeln!(out, "Groups:      {}", fraction(report.groups))?;
    }
    if let Some(rate) = report.source_bytes_per_second {
        writeln!(out, "Throughput:  {}/s of source", words::size(rate as u64))?;
    }
    if let Some(left) = report.seconds_left.filter(|_| report.state != State::Promoted) {
        writeln!(out, "Time left:   about {}", words::duration(left))?;
    }
    for set in &report.sets {
        writeln!(
            out,
            "\n{}: {} chunks{}",
            set.set,
            fraction(set.chunks),
            if set.finalised { ", finalised" } else { "" }
        )?;
        for TableReport { table, stage, tasks, waits_for } in &set.tables {
            let detail = waits_for
                .as_ref()
                .map(|on| format!(" for {on}"))
                .or(tasks.total.map(|_| format!(" {}", fraction(*tasks))));
            writeln!(out, "  {:<14} {stage}{}", table.to_string(), detail.unwrap_or_default())?;
        }
    }
    for FailureReport { task, cause, worker, attempts, time } in &report.failures {
        writeln!(out, "\n{task} failed at {time} on worker {worker}, attempts: {attempts}\n  {cause}")?;
    }
    if !matches!(report.state, State::Running | State::Promoted) {
        writeln!(out, "\nTo go on:  {}", shelf.command("resume", &report.name))?;
    }
    Ok(())
}
