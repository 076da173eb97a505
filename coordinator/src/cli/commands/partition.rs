//! `wikiparq partition`.

use anyhow::Result;
use clap::Args;

use crate::cli::console::Console;
use crate::cli::source_flags::SourceFlags;

/// Only partition a source: one Parquet file per key and chunk, with sidecars
#[derive(Args)]
pub(in crate::cli) struct Partition {
    #[command(flatten)]
    source: SourceFlags,
}

impl Partition {
    pub(in crate::cli) fn run(self, console: &Console) -> Result<()> {
        self.source.start(console, |coordinator, request| coordinator.partition(request))
    }
}
