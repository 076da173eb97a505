//! `wikiparq resume`.

use anyhow::Result;
use clap::Args;

use crate::cli::console::Console;
use crate::cli::flags::{Contact, Named, Running};

/// Go on with a release from its stored plan, to the end
#[derive(Args)]
pub(in crate::cli) struct Resume {
    #[command(flatten)]
    named: Named,
    /// Keep lines that do not parse in `unmapped`, and go on
    #[arg(long)]
    skip_bad_lines: bool,
    #[command(flatten)]
    contact: Contact,
    #[command(flatten)]
    running: Running,
}

impl Resume {
    pub(in crate::cli) fn run(self, console: &Console) -> Result<()> {
        let name = console.name_in(&self.named)?;
        console.coordinate(&self.running, |coordinator, _| {
            coordinator.resume(name, self.skip_bad_lines, self.contact.contact)
        })
    }
}
