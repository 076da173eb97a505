//! `wikiparq finalise`.

use anyhow::Result;
use clap::Args;
use wikiparq_proto::Set;

use crate::cli::console::Console;
use crate::cli::flags::Running;
use crate::cli::values;

/// Sort the tables, and write their cards. On a promoted release, bring the cards and views up to date
#[derive(Args)]
#[command(alias = "finalize")]
pub(in crate::cli) struct Finalise {
    /// Only this set. Its claims_labels wait for the other set's labels, so: main, scholar, main
    #[arg(long, value_parser = values::set, value_name = "main|scholar")]
    set: Option<Set>,
    #[command(flatten)]
    running: Running,
}

impl Finalise {
    pub(in crate::cli) fn run(self, console: &Console) -> Result<()> {
        console.coordinate(&self.running, |coordinator, _| coordinator.finalise(console.name.as_deref(), self.set))
    }
}
