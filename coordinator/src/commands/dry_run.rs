//! `--dry-run`: the plan, and what it would cost.

use std::fmt::Write;

use anyhow::Result;
use wikiparq_proto::Plan;

use super::Shelf;
use crate::finish::cards;
use crate::source::Supply;
use crate::source::estimate::{Estimate, Estimator};
use crate::words;

/// How the source is read.
pub(super) fn chunks(plan: &Plan) -> String {
    plan.chunk_count().map_or("one stream".to_owned(), |count| words::counted(count, "chunk"))
}

/// What to print, for so many jobs at a time.
pub(super) fn report(shelf: &Shelf, plan: &Plan, supply: &Supply, slots: usize) -> Result<String> {
    let (source, mut out) = (&plan.source, String::new());
    writeln!(out, "Release:  {} in {}", plan.name, shelf.location)?;
    writeln!(out, "Source:   {} ({}, {})", source.location, words::size(source.size), source.compression())?;
    let chunk_size = if plan.is_dump() { format!(" --chunk-size {},", plan.chunk_size) } else { String::new() };
    writeln!(out, "Plan:     {},{chunk_size} --part-size {}", chunks(plan), plan.part_size)?;
    if !plan.filters.is_empty() {
        writeln!(out, "Filters:  {}", cards::flags(&plan.filters).join(" "))?;
    }
    let Some(estimator) = Estimator::new(plan, supply, slots)? else {
        return Ok(out + "Disk:     not known, because the source is a pipe\n");
    };
    let estimate = estimator.estimate(plan)?;
    writeln!(out, "Sample:   {}\n\n{}\n", estimator.describe(), sizes(plan, &estimate))?;

    let (peak, free) = (estimate.peak(), shelf.store.free_space());
    let free_now = free.map(|free| format!(", and {} are free", words::size(free))).unwrap_or_default();
    writeln!(out, "Disk:     needs about {}{free_now}", words::size(peak))?;
    if let Some(seconds) = estimate.seconds() {
        let download =
            estimate.download_seconds.map(|seconds| format!("; the download takes {}", words::duration(seconds)));
        let threads = words::counted(slots as u64, "thread");
        writeln!(out, "Time:     about {} on {threads}{}", words::duration(seconds), download.unwrap_or_default())?;
    }
    match free.filter(|&free| peak > free) {
        Some(free) => writeln!(out, "Verdict:  it does not fit. {}", estimator.advice(plan, free)?)?,
        None => writeln!(out, "Verdict:  it fits")?,
    }
    Ok(out)
}

fn sizes(plan: &Plan, estimate: &Estimate) -> String {
    let tables = estimate.tables.iter().filter(|_| plan.is_dump()).map(|(table, &bytes)| (format!("  {table}"), bytes));
    let others = [("scratch", estimate.scratch), ("copy of the source", estimate.copy)];
    let others = others.map(|(what, bytes)| (what.to_owned(), bytes));
    let rows = [("published".to_owned(), estimate.published())].into_iter().chain(tables).chain(others);
    words::table(&["", "size"], 1, rows.map(|(what, bytes)| vec![what, words::size(bytes)]))
}
