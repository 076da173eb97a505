//! `status`: how far a release is, from the store alone.

mod monitor;
mod report;

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use wikiparq_backend::telemetry::metrics;

pub(super) use self::monitor::export_latest;
use self::report::{Count, FailureReport, Report, TableReport, Watcher};
use super::Shelf;
use crate::arguments::Status;
use crate::catalogue::State;
use crate::driver::progress;
use crate::output::Output;
use crate::words;

const WATCH_EVERY: Duration = Duration::from_secs(2);

pub(crate) fn run(shelf: &Shelf, options: &Status, out: &mut Output) -> Result<()> {
    if let Some(address) = options.metrics {
        metrics::serve(address, progress::register_metrics)?;
        return monitor::export(shelf);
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
        if !options.watch || report.state != State::Running || out.is_closed() {
            return Ok(());
        }
        std::thread::sleep(WATCH_EVERY);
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
    if report.snapshot.lacks_workers {
        writeln!(out, "Workers:     none; start one with `wikiparq-worker --amqp URL`")?;
    }
    writeln!(out, "Chunks:      {} COMPLETE", fraction(report.chunks))?;
    if report.groups.total.is_some_and(|total| total > 0) {
        writeln!(out, "Groups:      {}", fraction(report.groups))?;
    }
    if let Some(rate) = report.source_bytes_per_second {
        writeln!(out, "Throughput:  {}/s of source", words::size(rate as u64))?;
    }
    if let Some(left) = report.seconds_left.filter(|_| report.state == State::Running) {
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
