//! `wikiparq subset`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;
use wikiparq_release::human;
use wikiparq_release::read::Choice;
use wikiparq_release::user_input::read_ids;

use crate::SubsetRequest;
use crate::cli::console::Console;
use crate::cli::flags::Running;
use crate::cli::output::Output;
use crate::cli::{claim_flag, values};

/// Make a new release of some entities of a finished one
#[derive(Args)]
#[command(group = clap::ArgGroup::new("choice").required(true))]
pub(in crate::cli) struct Subset {
    /// The new release's name. --name is the release that it is taken from
    #[arg(long, value_parser = values::name, value_name = "NAME")]
    to: String,

    /// Entities with a truthy P31 to one of these classes, or to any of their subclasses
    #[arg(long, group = "choice", value_delimiter = ',', value_parser = claim_flag::class, value_name = "Q5")]
    instance_of: Vec<String>,

    /// The entities in this file: one id a line, or a query service's CSV. `-` is standard input
    #[arg(long, group = "choice", value_parser = values::path, value_name = "FILE")]
    ids: Option<PathBuf>,

    /// About how large a file of the release may be [default: as in the parent]
    #[arg(long, value_parser = values::size, value_name = "SIZE")]
    part_size: Option<u64>,

    /// Discard an unpromoted or damaged release of the new name, and start again
    #[arg(long)]
    restart: bool,

    #[command(flatten)]
    running: Running,
}

impl Subset {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        let mut not_found = None;
        console.coordinate(&self.running, |coordinator, catalogue| {
            let parent = catalogue.promoted(console.name.as_deref())?;
            let request = SubsetRequest {
                name: self.to.clone(),
                choice: self.choice(console)?,
                part_size: self.part_size,
                restart: self.restart,
            };
            let (outcome, unknown) = coordinator.subset(&parent, request)?;
            not_found = (unknown.count() > 0).then_some((parent.manifest.name, unknown));
            Ok(outcome)
        })?;
        if let Some((parent, ids)) = not_found {
            writeln!(out, "Not found in {parent} ({}): {}", human::count(ids.count()), human::first_few(ids.iter()))?;
        }
        Ok(())
    }

    fn choice(&self, console: &Console) -> Result<Choice> {
        let Some(path) = &self.ids else {
            return Ok(Choice::InstancesOf(self.instance_of.iter().cloned().sorted().dedup().collect()));
        };
        let _meter = console.progress().spinner("reading the ids");
        let read = || if path == "-" { read_ids(std::io::stdin()) } else { read_ids(std::fs::File::open(path)?) };
        Ok(Choice::Ids(read().with_context(|| path.display().to_string())?))
    }
}
