//! `wikiparq release`.

use anyhow::Result;
use clap::Args;

use crate::cli::console::Console;
use crate::cli::source_flags::SourceFlags;

/// Convert a source into a finished release. Run it again to resume
#[derive(Args)]
pub(in crate::cli) struct Release {
    #[command(flatten)]
    source: SourceFlags,
}

impl Release {
    pub(in crate::cli) fn run(self, console: &Console) -> Result<()> {
        self.source.start(console, |coordinator, request| coordinator.release(request))
    }
}
