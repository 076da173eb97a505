//! `wikiparq prune`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use wikiparq_release::catalogue::Deletion;

use crate::cli::confirm::delete_if_confirmed;
use crate::cli::console::Console;
use crate::cli::output::Output;

/// Remove all but the newest releases of each unfiltered series, and of the latest's
#[derive(Args)]
pub(in crate::cli) struct Prune {
    /// How many of each series to keep
    #[arg(long, value_name = "N")]
    keep: usize,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Prune {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        console.can_be_repeated();
        let catalogue = console.catalogue()?;
        let deletion = Deletion::of_surplus(&catalogue, self.keep, console.progress())?;
        if deletion.entries.is_empty() {
            return Ok(writeln!(out, "There is nothing to prune")?);
        }
        delete_if_confirmed(console, &deletion, self.yes, out)
    }
}
