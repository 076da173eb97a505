//! The flags of the two commands that start from a source.

use anyhow::Result;
use clap::Args;

use super::console::Console;
use super::flags::{Contact, FilterFlags, Running};
use super::values;
use crate::source::site::OFFICIAL;
use crate::{Coordinator, Format, Outcome, Request};

#[derive(Args)]
pub(super) struct SourceFlags {
    /// A dump (plain, gzip, bzip2 or zstd) or a folder of processed tables, as a path or s3:// URL; an http(s) URL;
    /// `latest` or a date (YYYYMMDD) on the dump site; or `-` for standard input
    source: String,

    /// Bytes of the source in one job [default: an 8th to a 32nd of it, within what holds 12MB to 800MB of JSON]
    #[arg(long, value_parser = values::size, value_name = "SIZE")]
    chunk_size: Option<u64>,

    /// About how large a file of the release may be [default: 500MB]
    #[arg(long, value_parser = values::size, value_name = "SIZE")]
    part_size: Option<u64>,

    /// Discard an unpromoted or damaged release of this name, and start again
    #[arg(long)]
    restart: bool,

    /// Keep lines that do not parse in `unmapped`, and go on. It may be added to a command that failed
    #[arg(long)]
    skip_bad_lines: bool,

    /// Print the plan, and the disk and time that it needs, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// A site that `latest` and dates are looked up on. If it is repeated, all that have the file share the download.
    /// In the variable, put spaces between them
    #[arg(long, env = "WIKIPARQ_MIRROR", hide_env_values = true, default_value = OFFICIAL, value_name = "URL")]
    mirror: Vec<String>,

    /// Which of the site's files to take. gz converts faster; bz2 is a third smaller, and is finished later [default:
    /// the smaller of the newest dump's finished files]
    #[arg(long, value_enum)]
    format: Option<Format>,

    #[command(flatten)]
    contact: Contact,

    #[command(flatten)]
    filters: FilterFlags,

    #[command(flatten)]
    running: Running,
}

impl SourceFlags {
    /// Has a coordinator `start` the request that these flags make, or only say what it would cost.
    pub(super) fn start(
        self,
        console: &Console,
        start: impl FnOnce(&Coordinator, &Request) -> Result<Outcome>,
    ) -> Result<()> {
        let request = Request {
            source: self.source,
            name: console.name.clone(),
            chunk_size: self.chunk_size,
            part_size: self.part_size,
            filters: self.filters.into_filters(),
            skip_bad_lines: self.skip_bad_lines,
            restart: self.restart,
            mirrors: self.mirror,
            format: self.format,
            contact: self.contact.contact,
        };
        console.coordinate(&self.running, |coordinator, _| match self.dry_run {
            true => coordinator.dry_run(&request),
            false => start(coordinator, &request),
        })
    }
}
