//! Every command and flag, with its help.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use wikiparq_backend::store::{Location, expand_home};
use wikiparq_proto::{Filters, Layout, Set, Table};
use wikiparq_worker::options::{LogFormat, Resources};

use crate::claim_flag::{self, Conditions};
use crate::source::site::{Format, OFFICIAL};

/// Turns Wikidata's JSON dump into sorted Parquet tables.
///
/// Start with `wikiparq release DUMP`. Results go to standard output, and progress to standard error. Sizes are
/// written like 64MB.
#[derive(Parser)]
#[command(name = "wikiparq", version, max_term_width = 120)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// Where releases are: a folder, or s3://bucket/prefix, set up by the usual AWS_* variables
    #[arg(
        long,
        global = true,
        env = "WIKIPARQ_STORE",
        default_value = "./wikiparq-store",
        value_name = "DIR|URL",
        help_heading = "Store"
    )]
    pub(crate) store: Location,

    /// The release [default: the source's date or file name; without a source, the only unfinished release for
    /// commands that run or watch, else the latest]
    #[arg(long, global = true, value_parser = name, help_heading = "Store")]
    pub(crate) name: Option<String>,

    /// How log lines look
    #[arg(
        long,
        global = true,
        env = "WIKIPARQ_LOG_FORMAT",
        value_enum,
        default_value_t,
        value_name = "FORMAT",
        help_heading = "Logs"
    )]
    pub(crate) log_format: LogFormat,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Convert a source into a finished release. Run it again to resume
    Release(FromSource),
    /// Only partition a source: one Parquet file per key and chunk, with sidecars
    Partition(FromSource),
    /// Merge the partitions of consecutive chunks. This is optional
    Group(Running),
    /// Sort the tables, and write their cards. On a promoted release, bring the cards and views up to date
    #[command(alias = "finalize")]
    Finalise {
        /// Only this set. Its claims_labels wait for the other set's labels, so: main, scholar, main
        #[arg(long, value_parser = set, value_name = "main|scholar")]
        set: Option<Set>,
        #[command(flatten)]
        running: Running,
    },
    /// Check a finalised release's rows, write its manifest, and make it the latest
    Promote(Named),
    /// Go on with a release from its stored plan, to the end
    Resume {
        #[command(flatten)]
        named: Named,
        /// Keep lines that do not parse in `unmapped`, and go on
        #[arg(long)]
        skip_bad_lines: bool,
        #[command(flatten)]
        contact: Contact,
        #[command(flatten)]
        running: Running,
    },
    /// Show how far a release is, and why it stopped if it did
    Status(Status),
    /// Stop a release, and make workers drop its queued jobs. `resume` takes it up again
    Cancel(Named),
    /// Show the store's releases
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a release and its work, unless it is running, or is the latest and sound
    Delete {
        /// The release
        #[arg(value_parser = name, value_name = "NAME")]
        release: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Remove all but the newest releases of each unfiltered series, and of the latest's
    Prune {
        /// How many of each series to keep
        #[arg(long, value_name = "N")]
        keep: usize,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Check every file of a release against its manifest
    Verify {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        threads: Threads,
    },
    /// Make a checked copy of a release in a folder. Run it again to resume
    Download(Download),
    /// Push a release to the Hugging Face Hub, as one dataset per set and table. The token is HF_TOKEN
    #[cfg(feature = "hub")]
    Publish {
        /// The datasets are named OWNER/PREFIX-set-table
        #[arg(long, value_parser = repository, value_name = "OWNER/PREFIX")]
        to: (String, String),
        /// Show what would be uploaded and removed
        #[arg(long)]
        dry_run: bool,
    },
    /// Show entities
    Get(Get),
    /// Make a new release of some entities of a finished one
    Subset(Subset),
    /// Count the entities that were added, removed and changed between two releases
    Diff {
        /// The earlier release
        #[arg(value_parser = name)]
        old: String,
        /// The later release
        #[arg(value_parser = name)]
        new: String,
        /// Also write a Parquet file with id, change and tables
        #[arg(long, value_parser = path, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        threads: Threads,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(crate) struct Named {
    /// The release, as with --name
    #[arg(value_parser = name, value_name = "NAME")]
    pub(crate) release: Option<String>,
}

#[derive(Args)]
pub(crate) struct FromSource {
    /// A dump (plain, gzip, bzip2 or zstd) or a folder of processed tables, as a path or s3:// URL; an http(s) URL;
    /// `latest` or a date (YYYYMMDD) on the dump site; or `-` for standard input
    pub(crate) source: String,

    /// Bytes of the source in one job [default: an 8th to a 32nd of it, within what holds 12MB to 800MB of JSON]
    #[arg(long, value_parser = size, value_name = "SIZE")]
    pub(crate) chunk_size: Option<u64>,

    /// About how large a published file may be [default: 500MB]
    #[arg(long, value_parser = size, value_name = "SIZE")]
    pub(crate) part_size: Option<u64>,

    /// Discard an unpromoted or damaged release of this name, and start again
    #[arg(long)]
    pub(crate) restart: bool,

    /// Keep lines that do not parse in `unmapped`, and go on. It may be added to a run that failed
    #[arg(long)]
    pub(crate) skip_bad_lines: bool,

    /// Print the plan, and the disk and time that it needs, and write nothing
    #[arg(long)]
    pub(crate) dry_run: bool,

    /// A site that `latest` and dates are looked up on. If it is repeated, all that have the file share the download.
    /// In the variable, put spaces between them
    #[arg(long, env = "WIKIPARQ_MIRROR", hide_env_values = true, default_value = OFFICIAL, value_name = "URL")]
    pub(crate) mirror: Vec<String>,

    /// Which of the site's files to take. gz converts faster; bz2 is a third smaller, and is finished later [default:
    /// the smaller of the newest dump's finished files]
    #[arg(long, value_enum)]
    pub(crate) format: Option<Format>,

    #[command(flatten)]
    pub(crate) contact: Contact,

    #[command(flatten)]
    pub(crate) filters: FilterFlags,

    #[command(flatten)]
    pub(crate) running: Running,
}

#[derive(Args)]
pub(crate) struct Contact {
    /// Your email address or web page, for the User-Agent. Wikimedia asks for a way to reach those who download
    #[arg(long, env = "WIKIPARQ_CONTACT", value_parser = contact, value_name = "EMAIL|URL")]
    pub(crate) contact: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct FilterFlags {
    /// Keep only terms in these languages, and in `mul`
    #[arg(long, value_delimiter = ',', value_parser = word, value_name = "en,de")]
    languages: Vec<String>,

    /// Keep only links to these sites
    #[arg(long, value_delimiter = ',', value_parser = word, value_name = "enwiki")]
    sites: Vec<String>,

    /// Keep only statements of these properties
    #[arg(long, value_delimiter = ',', value_parser = claim_flag::property, value_name = "P31,P279")]
    properties: Vec<String>,

    /// Publish only these tables
    #[arg(long, value_delimiter = ',', value_parser = table, value_name = "labels,claims")]
    tables: Vec<Table>,

    /// Keep only entities with a truthy statement of this property and, if any are given, one of these values. If it
    /// is repeated, an entity must meet each
    #[arg(long, value_parser = claim_flag::conditions, value_name = "P31:Q5,Q6256")]
    claim: Vec<Conditions>,
}

impl FilterFlags {
    /// In one order, so that the same filters make the same identity however they were written.
    pub(crate) fn to_filters(&self) -> Filters {
        let tidy = |values: &[String]| values.iter().cloned().sorted().dedup().collect();
        Filters {
            languages: tidy(&self.languages),
            sites: tidy(&self.sites),
            properties: tidy(&self.properties),
            tables: tidy(&self.tables.iter().map(Table::to_string).collect_vec()),
            claims: tidy(&self.claim.iter().flat_map(|conditions| conditions.0.clone()).collect_vec()),
            ..Filters::default()
        }
    }
}

#[derive(Args)]
pub(crate) struct Running {
    /// Publish jobs to this RabbitMQ for `wikiparq-worker`s, as amqp[s]://user:password@host[:port][/vhost]
    /// [default: run them in this process]
    #[arg(long, env = "WIKIPARQ_AMQP", hide_env_values = true, value_name = "URL", help_heading = "Resources")]
    pub(crate) amqp: Option<String>,

    #[command(flatten)]
    pub(crate) resources: Resources,
}

#[derive(Args)]
pub(crate) struct Threads {
    /// Files to read at once [default: the number of cores]
    #[arg(long, env = "WIKIPARQ_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    pub(crate) fn get(&self) -> usize {
        wikiparq_worker::options::threads_or_cores(self.threads)
    }
}

#[derive(Args)]
pub(crate) struct Status {
    #[command(flatten)]
    pub(crate) named: Named,

    /// Print JSON: with --watch, an object a line
    #[arg(long)]
    pub(crate) json: bool,

    /// Show it again every two seconds, until the release is promoted or stops
    #[arg(long)]
    pub(crate) watch: bool,

    /// Print nothing, and serve the store's state at ADDR/metrics for good. It follows each new release, and is what
    /// alerts can rely on while no coordinator runs
    #[arg(long, value_name = "ADDR")]
    pub(crate) metrics: Option<SocketAddr>,
}

#[derive(Args, Clone)]
pub(crate) struct Download {
    /// Becomes the release's folder: DIR/main/labels/…
    #[arg(value_parser = path, value_name = "DIR")]
    pub(crate) folder: PathBuf,

    /// Only these tables
    #[arg(long, value_delimiter = ',', value_parser = table, value_name = "labels,claims")]
    pub(crate) tables: Vec<Table>,

    /// Of the tables that are split by language, only these, and `mul`
    #[arg(long, value_delimiter = ',', value_parser = word, value_name = "en,de")]
    pub(crate) languages: Vec<String>,

    /// Of the links, only those to these sites
    #[arg(long, value_delimiter = ',', value_parser = word, value_name = "enwiki")]
    pub(crate) sites: Vec<String>,

    /// Only this set
    #[arg(long, value_parser = set, value_name = "main|scholar")]
    pub(crate) set: Option<Set>,
}

#[derive(Args)]
pub(crate) struct Get {
    /// Ids, such as Q42 or P31
    #[arg(required = true, value_delimiter = ',', value_name = "ID")]
    pub(crate) ids: Vec<String>,

    /// The language of names. It falls back to `mul`, then to `en`
    #[arg(long, default_value = "en")]
    pub(crate) language: String,

    /// Print each entity in the dump's form, one a line
    #[arg(long)]
    pub(crate) json: bool,

    #[command(flatten)]
    pub(crate) threads: Threads,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("choice").required(true))]
pub(crate) struct Subset {
    /// The new release's name. --name is the release that it is taken from
    #[arg(long, value_parser = name, value_name = "NAME")]
    pub(crate) to: String,

    /// Entities with a truthy P31 to one of these classes, or to any of their subclasses
    #[arg(long, group = "choice", value_delimiter = ',', value_parser = claim_flag::class, value_name = "Q5")]
    pub(crate) instance_of: Vec<String>,

    /// The entities in this file: one id a line, or a query service's CSV. `-` is standard input
    #[arg(long, group = "choice", value_parser = path, value_name = "FILE")]
    pub(crate) ids: Option<PathBuf>,

    /// About how large a published file may be [default: as in the parent]
    #[arg(long, value_parser = size, value_name = "SIZE")]
    pub(crate) part_size: Option<u64>,

    /// Discard an unpromoted or damaged release of the new name, and start again
    #[arg(long)]
    pub(crate) restart: bool,

    #[command(flatten)]
    pub(crate) running: Running,
}

fn name(text: &str) -> Result<String, wikiparq_proto::Invalid> {
    Layout::new(text).map(|_| text.to_owned())
}

fn size(text: &str) -> Result<u64, &'static str> {
    text.parse()
        .ok()
        .map(|size: ByteSize| size.as_u64())
        .filter(|&size| size > 0)
        .ok_or("give a size above 0, such as 64MB")
}

fn word(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|word| !word.is_empty()).ok_or("it is empty")
}

/// It stands in a header's comment, so all that could end that is percent-encoded.
fn contact(text: &str) -> Result<String, std::convert::Infallible> {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b'(').add(b')').add(b'\\');
    Ok(utf8_percent_encode(text.trim(), UNSAFE).to_string())
}

fn path(text: &str) -> Result<PathBuf, std::convert::Infallible> {
    Ok(expand_home(text))
}

fn table(text: &str) -> Result<Table, String> {
    let known = text.trim().parse().ok().filter(|table| Table::PUBLIC.contains(table));
    known.ok_or_else(|| format!("the tables are {}", Table::PUBLIC.iter().join(", ")))
}

fn set(text: &str) -> Result<Set, &'static str> {
    text.parse().ok().filter(|set| Set::EACH.contains(set)).ok_or("the sets are main and scholar")
}

#[cfg(feature = "hub")]
fn repository(text: &str) -> Result<(String, String), &'static str> {
    let is_plain = |word: &str| word.is_ascii() && Layout::new(word).is_ok();
    let parts = text.split_once('/').filter(|&(owner, prefix)| is_plain(owner) && is_plain(prefix));
    parts
        .map(|(owner, prefix)| (owner.to_owned(), prefix.to_owned()))
        .ok_or("give OWNER/PREFIX, in letters, digits, `.`, `_` and `-`")
}
