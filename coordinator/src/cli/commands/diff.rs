//! `wikiparq diff`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wikiparq_release::{human, read};

use crate::cli::console::Console;
use crate::cli::flags::Threads;
use crate::cli::output::Output;
use crate::cli::values;

/// Count the entities that were added, removed and changed between two releases
#[derive(Args)]
pub(in crate::cli) struct Diff {
    /// The earlier release
    #[arg(value_parser = values::name)]
    old: String,
    /// The later release
    #[arg(value_parser = values::name)]
    new: String,
    /// Also write a Parquet file with id, change and tables
    #[arg(long, value_parser = values::path, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

impl Diff {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        let catalogue = console.catalogue()?;
        let old = catalogue.promoted(Some(&self.old))?;
        let new = catalogue.promoted(Some(&self.new))?;
        let counts = read::diff(&old, &new, self.out.as_deref(), self.threads.get(), console.progress())?;
        for (kind, count) in [("added", counts.added), ("removed", counts.removed), ("changed", counts.changed)] {
            writeln!(out, "{kind}: {}", human::count(count))?;
        }
        Ok(())
    }
}
