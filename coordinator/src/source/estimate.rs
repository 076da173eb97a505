//! How much room and time a release needs, from a sample of its source.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Instant;

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_proto::{Compression, Input, Plan, Set, Table};
use wikiparq_release::human;
use wikiparq_tables::sort::{BlockRows, Codec, FileWriter, Run};
use wikiparq_tables::{Flusher, Parser};

use super::SourceHandle;
use super::dump::expansion;
use super::feed::chunks_ahead;
use super::sample::{Sample, parse};
use super::web::CONNECTIONS;

/// Parquet is about this much of the scratch that it is made from. Claims are mostly hashes, and do not shrink.
const PARQUET_PER_SCRATCH: f64 = 0.85;
/// A file and its folder take a disk block each, however few rows they hold.
const FILE_BYTES: u64 = 8 << 10;
/// The official gzip file's largest members are this many chunks long, and their pieces stay until they are done.
const LARGEST_MEMBER_CHUNKS: u64 = 5;
/// The CPU seconds that finalising takes for a GB of packed rows.
const FINALISE_SECONDS_PER_GB: f64 = 5.5;

/// The CPU seconds that unpacking takes for a GB of JSON.
fn unpack_seconds_per_gb(compression: Compression) -> f64 {
    match compression {
        Compression::Plain => 0.15,
        Compression::Gzip | Compression::Zstd => 0.35,
        Compression::Bzip2 => 3.2,
    }
}

/// What a release will need. Sizes are in bytes.
#[derive(Default)]
pub struct Estimate {
    /// The size of each table.
    pub tables: BTreeMap<Table, u64>,
    /// The size of all runs.
    pub scratch: u64,
    /// The most that the store holds at once.
    pub peak: u64,
    /// The most that the store holds of a source that has to be brought in.
    pub copy: u64,
    /// How long the download takes, if there is one.
    pub download_seconds: Option<f64>,
    /// The seconds that partitioning and finalising take.
    work_seconds: Option<(f64, f64)>,
}

impl Estimate {
    /// The size of the finished release.
    pub fn release_size(&self) -> u64 {
        self.tables.values().sum()
    }

    /// How long it all takes. Chunks are partitioned while the download goes on.
    pub fn seconds(&self) -> Option<f64> {
        self.work_seconds.map(|(partition, finalise)| partition.max(self.download_seconds.unwrap_or(0.0)) + finalise)
    }
}

/// Estimates for one source, under any filters.
pub(crate) struct Estimator {
    /// `None` for processed tables, which are not sampled.
    sample: Option<Sample>,
    slots: usize,
    connections: usize,
}

impl Estimator {
    /// Samples the source, to estimate for `slots` jobs at once. `None` for a pipe, whose size is not known.
    pub(crate) fn new(plan: &Plan, handle: &SourceHandle, slots: usize) -> Result<Option<Estimator>> {
        if plan.is_pipe() {
            return Ok(None);
        }
        let connections = handle.source_file.as_ref().filter(|source_file| source_file.serves_ranges());
        let connections = connections.map_or(1, |source_file| CONNECTIONS * source_file.copies());
        Ok(Some(Estimator {
            sample: plan.is_dump().then(|| Sample::take(plan, handle)).transpose()?,
            slots,
            connections,
        }))
    }

    /// What the estimates rest on.
    pub(crate) fn describe(&self) -> String {
        let Some(Sample { texts, .. }) = &self.sample else { return "none; the tables' own size is taken".into() };
        let json = human::size(texts.iter().map(|text| text.len() as u64).sum());
        match texts.len() {
            1 => format!("{json} of JSON from one place"),
            places => format!("{json} of JSON from {places} places across the source"),
        }
    }

    pub(crate) fn estimate(&self, plan: &Plan) -> Result<Estimate> {
        let size = plan.source.size;
        let Some(sample) = &self.sample else {
            // The copy of processed tables stays until promotion.
            let tables = BTreeMap::from([(Table::Labels, size)]);
            let copy = if plan.fetch { size } else { 0 };
            return Ok(Estimate { tables, scratch: size + copy, peak: 2 * size + copy, ..Estimate::default() });
        };
        let trial = Trial::run(plan, sample)?;
        let scale = size as f64 / sample.source_bytes.max(1) as f64;
        let scratch = |table| (trial.scratch.get(&table).copied().unwrap_or(0) as f64 * scale) as u64;
        let files = |table| trial.keys.iter().filter(|key| key.0 == table).count() as u64 * FILE_BYTES;
        let parquet = |table: Table| {
            let share = if table == Table::Claims { 1.0 } else { PARQUET_PER_SCRATCH };
            (scratch(table) as f64 * share) as u64 + files(table)
        };
        // claims_labels has the labels of the entities that claims name.
        let joined = (parquet(plan.derivation_input(Table::Labels)) as f64 * trial.named_share) as u64;
        let sized = |table: Table| (table, if table.is_derived() { joined } else { parquet(table) });
        let tables: BTreeMap<Table, u64> = Table::public().filter(|&table| plan.includes(table)).map(sized).collect();
        let all_scratch = Table::ALL.into_iter().map(scratch).sum();
        let copy = self.copy(plan);
        let in_gb = |bytes: u64| bytes as f64 * scale / 1e9;
        let json_gb = in_gb(sample.texts.iter().map(|text| text.len() as u64).sum());
        let partition = trial.seconds * scale + json_gb * unpack_seconds_per_gb(plan.source.compression());
        let finalise = in_gb(trial.packed_bytes) * FINALISE_SECONDS_PER_GB;
        Ok(Estimate {
            peak: peak(&tables, scratch, copy),
            tables,
            scratch: all_scratch,
            copy,
            download_seconds: sample.bytes_per_second.map(|rate| size as f64 / rate / self.connections as f64),
            work_seconds: Some((partition / self.slots as f64, finalise / self.slots as f64)),
        })
    }

    fn copy(&self, plan: &Plan) -> u64 {
        let chunks = u64::from(chunks_ahead(self.slots as u32)) + 1;
        let compression = plan.source.compression();
        let has_large_members = plan.source.official && compression == Compression::Gzip;
        let held = plan.chunk_size.max(plan.piece_size())
            * (chunks + if has_large_members { 2 * LARGEST_MEMBER_CHUNKS } else { 0 });
        match plan.input() {
            // Pieces of text are about a tenth of their JSON.
            Input::Stream => (plan.chunk_size * chunks).min(plan.source.size) * expansion(compression) / 10,
            _ if plan.fetch => held.min(plan.source.size),
            _ => 0,
        }
    }

    /// Which filters would make a release fit.
    pub(crate) fn advice(&self, plan: &Plan, free: u64) -> Result<String> {
        let mut fitting = Vec::new();
        let terms = "labels,descriptions,aliases,links,entities";
        let filters = [("en", ""), ("", terms), ("en", terms), ("en", "labels")];
        for (languages, tables) in filters.into_iter().filter(|_| plan.is_dump()) {
            let mut narrower = plan.clone();
            let list = |text: &str| text.split_terminator(',').map(str::to_owned).collect_vec();
            narrower.filters.languages = list(languages);
            narrower.filters.tables = list(tables);
            let peak = self.estimate(&narrower)?.peak;
            if peak <= free {
                let flags =
                    [("--languages", languages), ("--tables", tables)].into_iter().filter(|flag| !flag.1.is_empty());
                let flags = flags.map(|(flag, value)| format!("{flag} {value}")).join(" ");
                fitting.push(format!("\n  {flags}  (about {})", human::size(peak)));
            }
        }
        Ok(match fitting.is_empty() {
            true => {
                "Even --languages en --tables labels would not fit: free some space, or choose another --store".into()
            }
            false => format!("With these filters it would fit:{}", fitting.concat()),
        })
    }
}

/// The store is at its fullest at the end of one of a release's phases. Each deletes the scratch that it has read.
fn peak(tables: &BTreeMap<Table, u64>, scratch: impl Fn(Table) -> u64, copy: u64) -> u64 {
    let size = |table| tables.get(&table).copied().unwrap_or(0);
    let all_scratch: u64 = Table::ALL.into_iter().map(&scratch).sum();
    let release: u64 = tables.values().sum();
    let to_sort = all_scratch - scratch(Table::Revisions);

    let partitioned = all_scratch + copy;
    let claims_sorted = to_sort + size(Table::Claims);
    let others_sorted = to_sort - scratch(Table::Claims) + release - size(Table::ClaimsLabels);
    let joined = release + size(Table::ClaimsLabels);
    partitioned.max(claims_sorted).max(others_sorted).max(joined)
}

/// What a partition job makes of a sample.
#[derive(Default)]
struct Trial {
    scratch: BTreeMap<Table, u64>,
    packed_bytes: u64,
    keys: BTreeSet<(Table, Set, String)>,
    /// About this share of the entities is named by some claim.
    named_share: f64,
    seconds: f64,
}

impl Trial {
    fn run(plan: &Plan, sample: &Sample) -> Result<Trial> {
        let began = Instant::now();
        let mut trial = Trial::default();
        let mut parser = Parser::new(plan);
        let mut run = Run::default();
        let mut codec = Codec::default();
        let mut file = FileWriter::packed(io::sink());
        let sink = &mut |set, table, key: &str, block: BlockRows| {
            *trial.scratch.entry(table).or_default() += u64::from(file.write(&mut codec, block)?.length);
            trial.packed_bytes += block.packed.len() as u64;
            trial.keys.insert((table, set, key.to_owned()));
            Ok(())
        };
        parse(&sample.texts, &mut parser, &mut run, &mut Flusher::new(plan, 0, sink))?;
        let rows = |table| Set::EACH.map(|set| run.tallies.get(set, table).parsed).iter().sum::<u64>() as f64;
        let named_share = (rows(Table::Refs) / rows(Table::Entities).max(1.0)).min(1.0);
        Ok(Trial { named_share, seconds: began.elapsed().as_secs_f64(), ..trial })
    }
}

/// Refuses a plan that will not fit, and says which filters would make it fit.
pub(crate) fn check_room(plan: &Plan, handle: &SourceHandle, slots: usize, store: &str, free: u64) -> Result<()> {
    // No release needs as much as its JSON, so with that much room there is no need to sample.
    if free / 2 > plan.source.size.saturating_mul(expansion(plan.source.compression())).saturating_add(64 << 20) {
        return Ok(());
    }
    let Some(estimator) = Estimator::new(plan, handle, slots)? else { return Ok(()) };
    let needed = estimator.estimate(plan)?.peak;
    if needed > free {
        let needed = human::size(needed);
        let advice = estimator.advice(plan, free)?;
        let free = human::size(free);
        bail!("not enough space: the release needs about {needed}, and {store} has {free} free. {advice}");
    }
    Ok(())
}
