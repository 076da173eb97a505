//! Writes or serves made-up dumps of any size, shaped like Wikidata's.
//!
//! An entity depends only on the `World` and on its page. So threads make batches of entities side by side, the framing
//! joins them into a file, and the server makes any batch again when its bytes are asked for.

mod batch;
mod counts;
mod entity;
mod framing;
mod options;
mod random;
mod serve;
mod text;
mod world;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Parser;

use crate::batch::Encoding;
use crate::options::{Command, DumpOptions};
use crate::serve::{Regenerated, Stored};

fn main() -> Result<()> {
    match Command::parse() {
        Command::Write { out, gzip, dump } => {
            let is_gzip = gzip || out.extension().is_some_and(|ending| ending == "gz");
            write(&out, if is_gzip { Encoding::Gzip } else { Encoding::Plain }, &dump)
        }
        Command::Serve { dump, site } => serve::run(&Regenerated::survey(&dump)?, &site),
        Command::ServeFile { file, sha1, site } => serve::run(&Stored::open(file, sha1)?, &site),
    }
}

fn write(path: &Path, encoding: Encoding, options: &DumpOptions) -> Result<()> {
    let mut out: Box<dyn Write> = match path.to_str() {
        Some("-") => Box::new(io::stdout().lock()),
        _ => Box::new(File::create(path).with_context(|| format!("cannot create {}", path.display()))?),
    };
    let needs_sha1 = options.counts.is_some();
    let summary = framing::stream(&options.world(), encoding, options, needs_sha1, |piece| {
        out.write_all(piece.glue)?;
        out.write_all(piece.body)
    })?;
    out.flush()?;
    options.counts.as_deref().map_or(Ok(()), |path| summary.save(path))
}
