//! The command line.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::{Args, Parser};

use crate::entity;
use crate::world::{Shape, World};

/// Writes or serves made-up dumps of any size, shaped like Wikidata's. The same options give the same bytes.
#[derive(Parser)]
#[command(name = "generate-dump")]
pub enum Command {
    /// Write a dump
    Write {
        /// A file, or - for standard output
        out: PathBuf,
        /// Compress, as for a name that ends in .gz
        #[arg(long)]
        gzip: bool,
        #[command(flatten)]
        dump: DumpOptions,
    },
    /// Serve a gzip dump as the dump site would, without storing it. Prints the site's URL after a first pass
    Serve {
        #[command(flatten)]
        dump: DumpOptions,
        #[command(flatten)]
        site: SiteOptions,
    },
    /// Serve a gzip file as the dump site would. Prints the site's URL
    ServeFile {
        file: PathBuf,
        /// The file's SHA-1, which saves reading it first
        #[arg(long)]
        sha1: Option<String>,
        #[command(flatten)]
        site: SiteOptions,
    },
}

#[derive(Args)]
pub struct DumpOptions {
    /// Exactly this many entities
    #[arg(long, value_name = "N", required_unless_present = "gb", conflicts_with = "gb")]
    entities: Option<NonZeroU64>,
    /// About this many GB of JSON
    #[arg(long)]
    gb: Option<f64>,
    #[arg(long, value_enum, default_value = "real")]
    shape: Shape,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The same entities after N edits: each has a higher revision, and another first label
    #[arg(long, value_name = "N", default_value_t = 0)]
    edits: u32,
    #[arg(long, value_name = "N", default_value = "8")]
    shards: NonZeroU64,
    /// Compressed size of an ordinary gzip member. It does not change the JSON
    #[arg(long, value_name = "MB", default_value_t = 70.0)]
    member_mb: f64,
    /// Compressed size of each shard's first member, from which the next ones fall off [default: 4.5 ordinary ones]
    #[arg(long, value_name = "MB")]
    first_member_mb: Option<f64>,
    /// Write the rows of each set's tables, the sizes and the SHA-1 here, as JSON
    #[arg(long, value_name = "FILE")]
    pub counts: Option<PathBuf>,
    /// Threads that make and compress entities. They do not change the bytes [default: the number of cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct SiteOptions {
    /// The dump's date
    #[arg(long, value_name = "YYYYMMDD", default_value = "20260928")]
    pub date: String,
    /// The port on 127.0.0.1, where 0 is any free one
    #[arg(long, default_value_t = 0)]
    pub port: u16,
}

impl DumpOptions {
    pub fn world(&self) -> World {
        let entities = self.entities.map_or_else(|| self.entities_in(self.gb.unwrap_or(0.0) * 1e9), NonZeroU64::get);
        World::new(self.seed, self.shape, entities, self.shards.get(), self.edits)
    }

    /// Goes by a sample without edits, so that edits do not change the ids.
    fn entities_in(&self, json_bytes: f64) -> u64 {
        let count = |line_bytes: f64| ((json_bytes / line_bytes) as u64).max(1);
        let rough = World::new(self.seed, self.shape, count(self.shape.rough_line_bytes() as f64), 1, 0);
        count(entity::mean_line_bytes(&rough))
    }

    /// The compressed size of a member that begins with entities of this age.
    pub fn member_bytes(&self, oldness: f64) -> u64 {
        let first_mb = self.first_member_mb.unwrap_or(4.5 * self.member_mb);
        (1e6 * (self.member_mb + oldness * (first_mb - self.member_mb))) as u64
    }

    pub fn threads(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}
