//! What `--dry-run` prints.

use std::io::{self, Write};

use wikiparq_proto::Plan;
use wikiparq_release::human;
use wikiparq_release::texts::as_flags;

use crate::cli::table::text_table;
use crate::{DryRun, Estimate, Forecast};

/// Prints the plan and its forecast. The time is for `slots` jobs at once.
pub(super) fn write(
    out: &mut dyn Write,
    DryRun { plan, forecast }: &DryRun,
    store: &str,
    slots: usize,
) -> io::Result<()> {
    let source = &plan.source;
    writeln!(out, "Release:  {} in {store}", plan.name)?;
    writeln!(out, "Source:   {} ({}, {})", source.location, human::size(source.size), source.compression())?;
    let chunk_size = if plan.is_dump() { format!(" --chunk-size {},", plan.chunk_size) } else { String::new() };
    writeln!(out, "Plan:     {},{chunk_size} --part-size {}", human::chunks(plan), plan.part_size)?;
    if !plan.filters.is_empty() {
        writeln!(out, "Filters:  {}", as_flags(&plan.filters).join(" "))?;
    }
    let Some(Forecast { sample, estimate, free, advice }) = forecast else {
        return writeln!(out, "Disk:     not known, because the source is a pipe");
    };
    writeln!(out, "Sample:   {sample}\n\n{}\n", sizes(plan, estimate))?;

    let free_now = free.map(|free| format!(", and {} are free", human::size(free))).unwrap_or_default();
    writeln!(out, "Disk:     needs about {}{free_now}", human::size(estimate.peak))?;
    if let Some(seconds) = estimate.seconds() {
        let download =
            estimate.download_seconds.map(|seconds| format!("; the download takes {}", human::duration(seconds)));
        let threads = human::counted(slots as u64, "thread");
        writeln!(out, "Time:     about {} on {threads}{}", human::duration(seconds), download.unwrap_or_default())?;
    }
    match advice {
        Some(advice) => writeln!(out, "Verdict:  it does not fit. {advice}"),
        None => writeln!(out, "Verdict:  it fits"),
    }
}

fn sizes(plan: &Plan, estimate: &Estimate) -> String {
    let tables = estimate.tables.iter().filter(|_| plan.is_dump()).map(|(table, &bytes)| (format!("  {table}"), bytes));
    let others = [("scratch", estimate.scratch), ("copy of the source", estimate.copy)];
    let others = others.map(|(what, bytes)| (what.to_owned(), bytes));
    let rows = [("release".to_owned(), estimate.release_size())].into_iter().chain(tables).chain(others);
    text_table(&["", "size"], 1, rows.map(|(what, bytes)| vec![what, human::size(bytes)]))
}
