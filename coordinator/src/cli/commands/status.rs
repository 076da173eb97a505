//! `wikiparq status`.

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;

use anyhow::Result;
use clap::Args;
use wikiparq_backend::telemetry::metrics;
use wikiparq_release::catalogue::State;
use wikiparq_release::{Catalogue, human};

use crate::cli::console::Console;
use crate::cli::flags::Named;
use crate::cli::output::Output;
use crate::status::{Count, FailureReport, Report, TableReport, WATCH_EVERY, Watcher, gauges, monitor};

/// Show how far a release is, and why it stopped if it did
#[derive(Args)]
pub(in crate::cli) struct Status {
    #[command(flatten)]
    named: Named,

    /// Print JSON: with --watch, an object a line
    #[arg(long)]
    json: bool,

    /// Show it again every two seconds, until the release is promoted or stops
    #[arg(long)]
    watch: bool,

    /// Print nothing, and serve the store's state at ADDR/metrics for good. It follows each new release, and is what
    /// alerts can rely on while no coordinator runs
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
}

impl Status {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        let name = console.name_in(&self.named)?;
        let catalogue = &console.catalogue()?;
        if let Some(address) = self.metrics {
            metrics::serve(address, gauges::register_metrics)?;
            return monitor(catalogue, name);
        }
        let mut watcher = Watcher::new(catalogue.current(name)?);
        loop {
            let report = watcher.report()?;
            match (self.json, self.watch) {
                (true, true) => writeln!(out, "{}", serde_json::to_string(&report)?)?,
                (true, false) => writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?,
                (false, watches) => {
                    let clear = if watches && std::io::stdout().is_terminal() { "\x1b[H\x1b[2J" } else { "" };
                    write!(out, "{clear}")?;
                    write_text(catalogue, &report, out)?;
                }
            }
            if !self.watch || report.state != State::Running || out.is_closed() {
                return Ok(());
            }
            std::thread::sleep(WATCH_EVERY);
        }
    }
}

fn write_text(catalogue: &Catalogue, report: &Report, out: &mut dyn Write) -> Result<()> {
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
        writeln!(out, "Throughput:  {}/s of source", human::size(rate as u64))?;
    }
    if let Some(left) = report.seconds_left.filter(|_| report.state == State::Running) {
        writeln!(out, "Time left:   about {}", human::duration(left))?;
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
        writeln!(out, "\nTo go on:  {}", catalogue.command("resume", &report.name))?;
    }
    Ok(())
}
