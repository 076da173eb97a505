//! `wikiparq download`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wikiparq_proto::{Set, Table};
use wikiparq_release::human;
use wikiparq_release::read::{self, Downloaded, FileChoice};

use crate::cli::console::Console;
use crate::cli::output::Output;
use crate::cli::values;

/// Make a checked copy of a release in a folder. Run it again to resume
#[derive(Args)]
pub(in crate::cli) struct Download {
    /// Becomes the release's folder: DIR/main/labels/…
    #[arg(value_parser = values::path, value_name = "DIR")]
    folder: PathBuf,

    /// Only these tables
    #[arg(long, value_delimiter = ',', value_parser = values::table, value_name = "labels,claims")]
    tables: Vec<Table>,

    /// Of the tables that are split by language, only these, and `mul`
    #[arg(long, value_delimiter = ',', value_parser = values::word, value_name = "en,de")]
    languages: Vec<String>,

    /// Of the links, only those to these sites
    #[arg(long, value_delimiter = ',', value_parser = values::word, value_name = "enwiki")]
    sites: Vec<String>,

    /// Only this set
    #[arg(long, value_parser = values::set, value_name = "main|scholar")]
    set: Option<Set>,
}

impl Download {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        console.can_be_repeated();
        let promoted = console.promoted()?;
        let choice = FileChoice { tables: self.tables, languages: self.languages, sites: self.sites, set: self.set };
        let Downloaded { copied, size, kept, unmatched } =
            read::download(&promoted, &self.folder, &choice, console.progress())?;
        let what = format!("{} ({}) of {}", human::counted(copied, "file"), human::size(size), promoted.manifest.name);
        writeln!(out, "Copied {what} to {}; {kept} were there already", self.folder.display())?;
        Ok(unmatched.iter().try_for_each(|value| writeln!(out, "{value} matched nothing"))?)
    }
}
