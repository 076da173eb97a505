//! `wikiparq list`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use itertools::Itertools;
use wikiparq_release::catalogue::{Entry, inventory};
use wikiparq_release::human;

use crate::cli::console::Console;
use crate::cli::output::Output;
use crate::cli::table::text_table;

/// Show the store's releases
#[derive(Args)]
pub(in crate::cli) struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        let catalogue = console.catalogue()?;
        let latest = catalogue.latest_name().inspect_err(|error| tracing::warn!("{error:#}")).unwrap_or_default();
        let meter = console.progress().spinner("listing the releases");
        let entries = inventory(&catalogue.store, latest.as_deref())?;
        drop(meter);
        let row = |entry: &Entry| {
            let marks = [(entry.latest, ", latest"), (entry.partial, ", partial"), (entry.copy, ", copy")]
                .into_iter()
                .filter_map(|(applies, mark)| applies.then_some(mark));
            let state = format!("{}{}", entry.state, marks.format(""));
            vec![
                entry.name.clone(),
                state,
                entry.promoted.clone().unwrap_or_default(),
                human::size(entry.size),
                human::size(entry.work_size),
            ]
        };
        match self.json {
            true => writeln!(out, "{}", serde_json::to_string_pretty(&entries)?)?,
            false if entries.is_empty() => writeln!(out, "{} has no releases", catalogue.location)?,
            false => writeln!(
                out,
                "{}",
                text_table(&["name", "state", "promoted", "size", "work"], 3, entries.iter().map(row))
            )?,
        }
        Ok(())
    }
}
