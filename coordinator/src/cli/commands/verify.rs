//! `wikiparq verify`.

use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;
use wikiparq_release::read::{self, BadFile};
use wikiparq_release::{Catalogue, human};

use crate::cli::console::Console;
use crate::cli::flags::{Named, Threads};
use crate::cli::output::Output;

/// Check every file of a release against its manifest
#[derive(Args)]
pub(in crate::cli) struct Verify {
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    threads: Threads,
}

impl Verify {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        let promoted = Catalogue::open_promoted(&console.store, console.name_in(&self.named)?)?;
        let name = promoted.release.layout.name();
        let bad_files = read::verify(&promoted, self.threads.get(), console.progress())?;
        for BadFile { path, fault } in &bad_files {
            writeln!(out, "{path}: {fault}")?;
        }
        if !bad_files.is_empty() {
            bail!("{name} has bad files: {}", human::first_few(bad_files.iter().map(|bad| &bad.path)));
        }
        let files = &promoted.manifest.files;
        let rows = human::counted(files.iter().map(|file| file.rows).sum::<u64>(), "row");
        let size = human::size(files.iter().map(|file| file.size).sum());
        Ok(writeln!(out, "{name} is sound: {}, {rows}, {size}", human::counted(files.len() as u64, "file"))?)
    }
}
