//! `wikiparq get`.

use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;
use wikiparq_release::{human, read};

use crate::cli::console::Console;
use crate::cli::flags::Threads;
use crate::cli::output::Output;

/// Show entities
#[derive(Args)]
pub(in crate::cli) struct Get {
    /// Ids, such as Q42 or P31
    #[arg(required = true, value_delimiter = ',', value_name = "ID")]
    ids: Vec<String>,

    /// The language of names. It falls back to `mul`, then to `en`
    #[arg(long, default_value = "en")]
    language: String,

    /// Print each entity in the dump's form, one a line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    threads: Threads,
}

impl Get {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        let promoted = console.promoted()?;
        let meter = console.progress().spinner("looking up");
        let (text, missing) = if self.json {
            let entities = read::get_json(&promoted, &self.ids, self.threads.get())?;
            (entities.found.iter().map(|entity| format!("{entity}\n")).collect(), entities.missing)
        } else {
            let entities = read::get_text(&promoted, &self.ids, &self.language, self.threads.get())?;
            (entities.found.join("\n"), entities.missing)
        };
        drop(meter);
        out.write_all(text.as_bytes())?;
        if !missing.is_empty() {
            let copy = if promoted.manifest.is_partial_copy { "this partial copy of " } else { "" };
            bail!("not found in {copy}{}: {}", promoted.manifest.name, human::first_few(missing));
        }
        Ok(())
    }
}
