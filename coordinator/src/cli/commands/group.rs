//! `wikiparq group`.

use anyhow::Result;
use clap::Args;

use crate::cli::console::Console;
use crate::cli::flags::Running;

/// Merge the files of consecutive chunks. This is optional
#[derive(Args)]
pub(in crate::cli) struct Group {
    #[command(flatten)]
    running: Running,
}

impl Group {
    pub(in crate::cli) fn run(self, console: &Console) -> Result<()> {
        console.coordinate(&self.running, |coordinator, _| coordinator.group(console.name.as_deref()))
    }
}
