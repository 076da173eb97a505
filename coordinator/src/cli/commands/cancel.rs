//! `wikiparq cancel`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use wikiparq_release::catalogue::cancel;

use crate::cli::console::Console;
use crate::cli::flags::Named;
use crate::cli::output::Output;

/// Stop a release, and make workers drop its queued jobs. `resume` takes it up again
#[derive(Args)]
pub(in crate::cli) struct Cancel {
    #[command(flatten)]
    named: Named,
}

impl Cancel {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        console.can_be_repeated();
        let name = console.name_in(&self.named)?;
        let catalogue = console.catalogue()?;
        let release = catalogue.current(name)?;
        cancel(&release)?;
        let name = release.layout.name();
        Ok(writeln!(out, "Cancelled {name}. What is done is kept. To go on:  {}", catalogue.command("resume", name))?)
    }
}
