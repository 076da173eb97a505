//! `wikiparq delete`.

use anyhow::Result;
use clap::Args;
use wikiparq_release::catalogue::Deletion;

use crate::cli::confirm::delete_if_confirmed;
use crate::cli::console::Console;
use crate::cli::output::Output;
use crate::cli::values;

/// Remove a release and its work, unless it is running, or is the latest and sound
#[derive(Args)]
pub(in crate::cli) struct Delete {
    /// The release
    #[arg(value_parser = values::name, value_name = "NAME")]
    release: String,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Delete {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        console.can_be_repeated();
        let catalogue = console.catalogue()?;
        let deletion = Deletion::of_release(&catalogue, &self.release, console.progress())?;
        delete_if_confirmed(console, &deletion, self.yes, out)
    }
}
