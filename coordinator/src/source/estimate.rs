//! How much room and time a release needs, from a sample of its source.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Instant;

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_proto::{Compression, Input, Plan, Set, Table};
use wikiparq_tables::Parser;
use wikiparq_tables::scratch::{Codec, Cut, FileWriter, Run};

use super::Supply;
use super::dump::expansion;
use super::feed::chunks_ahead;
use super::sample::{Sample, parse};
use super::web::CONNECTIONS;
use crate::words;

/// Parquet is about this much of the scratch that it is made from.
const PARQUET_PER_SCRATCH: f64 = 0.85;
/// A file and its folder take a block each, however few rows they hold.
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

/// Sizes are in bytes.
#[derive(Default)]
pub(crate) struct Estimate {
    pub(crate) tables: BTreeMap<Table, u64>,
    pub(crate) scratch: u64,
    /// The claims' share of the scratch, which is deleted before other tables are written.
    claims_scratch: u64,
    /// The most that the store holds of a source that has to be brought in.
    pub(crate) copy: u64,
    pub(crate) download_seconds: Option<f64>,
    /// To partition, and to finalise.
    work_seconds: Option<(f64, f64)>,
}

impl Estimate {
    pub(crate) fn published(&self) -> u64 {
        self.tables.values().sum()
    }

    /// The most that the store holds at once: at the end of partitioning, of sorting claims, or of sorting the rest.
    pub(crate) fn peak(&self) -> u64 {
        let claims = self.tables.get(&Table::Claims).copied().unwrap_or(0);
        (self.scratch + self.copy.max(claims)).max(self.scratch - self.claims_scratch + self.published())
    }

    /// Chunks are partitioned while the download goes on.
    pub(crate) fn seconds(&self) -> Option<f64> {
        self.work_seconds.map(|(partition, finalise)| partition.max(self.download_seconds.unwrap_or(0.0)) + finalise)
    }
}

/// Estimates for one source, under any filters.
pub(crate) struct Estimator {
    /// Processed tables have none.
    sample: Option<Sample>,
    slots: usize,
    connections: usize,
}

impl Estimator {
    /// For so many jobs at a time. `None` for a pipe, whose size is not known.
    pub(crate) fn new(plan: &Plan, supply: &Supply, slots: usize) -> Result<Option<Estimator>> {
        if super::is_pipe(plan) {
            return Ok(None);
        }
        let connections = supply.original.as_ref().filter(|original| original.serves_ranges());
        let connections = connections.map_or(1, |original| CONNECTIONS * original.copies());
        Ok(Some(Estimator {
            sample: plan.is_dump().then(|| Sample::take(plan, supply)).transpose()?,
            slots,
            connections,
        }))
    }

    /// What the estimates rest on.
    pub(crate) fn describe(&self) -> String {
        let Some(Sample { texts, .. }) = &self.sample else { return "none; the tables' own size is taken".into() };
        let json = words::size(texts.iter().map(|text| text.len() as u64).sum());
        match texts.len() {
            1 => format!("{json} of JSON from one place"),
            places => format!("{json} of JSON from {places} places across the source"),
        }
    }

    pub(crate) fn estimate(&self, plan: &Plan) -> Result<Estimate> {
        let size = plan.source.size;
        let Some(sample) = &self.sample else {
            // The copy of processed tables stays until promotion.
            let (tables, copy) = (BTreeMap::from([(Table::Labels, size)]), if plan.fetch { size } else { 0 });
            return Ok(Estimate { tables, scratch: size + copy, ..Estimate::default() });
        };
        let (trial, scale) = (Trial::run(plan, sample)?, size as f64 / sample.source_bytes.max(1) as f64);
        let scratch = |table| (trial.scratch.get(&table).copied().unwrap_or(0) as f64 * scale) as u64;
        let files = |table| trial.keys.iter().filter(|key| key.0 == table).count() as u64 * FILE_BYTES;
        let parquet = |table| (scratch(table) as f64 * PARQUET_PER_SCRATCH) as u64 + files(table);
        // Both sets name about half of what has a label.
        let published = |table| (table, parquet(if table == Table::ClaimsLabels { plan.label_table() } else { table }));
        let in_gb = |bytes: u64| bytes as f64 * scale / 1e9;
        let json_gb = in_gb(sample.texts.iter().map(|text| text.len() as u64).sum());
        let partition = trial.seconds * scale + json_gb * unpack_seconds_per_gb(plan.source.compression());
        let finalise = in_gb(trial.packed_bytes) * FINALISE_SECONDS_PER_GB;
        Ok(Estimate {
            tables: Table::PUBLIC.into_iter().filter(|&table| plan.publishes(table)).map(published).collect(),
            scratch: Table::ALL.into_iter().map(scratch).sum(),
            claims_scratch: scratch(Table::Claims),
            copy: self.copy(plan),
            download_seconds: sample.bytes_per_second.map(|rate| size as f64 / rate / self.connections as f64),
            work_seconds: Some((partition / self.slots as f64, finalise / self.slots as f64)),
        })
    }

    fn copy(&self, plan: &Plan) -> u64 {
        let (chunks, compression) = (u64::from(chunks_ahead(self.slots as u32)) + 1, plan.source.compression());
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
        let (mut fitting, terms) = (Vec::new(), "labels,descriptions,aliases,links,entities");
        let filters = [("en", ""), ("", terms), ("en", terms), ("en", "labels")];
        for (languages, tables) in filters.into_iter().filter(|_| plan.is_dump()) {
            let (mut narrower, list) =
                (plan.clone(), |text: &str| text.split_terminator(',').map(str::to_owned).collect_vec());
            (narrower.filters.languages, narrower.filters.tables) = (list(languages), list(tables));
            let peak = self.estimate(&narrower)?.peak();
            if peak <= free {
                let flags =
                    [("--languages", languages), ("--tables", tables)].into_iter().filter(|flag| !flag.1.is_empty());
                let flags = flags.map(|(flag, value)| format!("{flag} {value}")).join(" ");
                fitting.push(format!("\n  {flags}  (about {})", words::size(peak)));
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

/// What a partition job makes of a sample.
#[derive(Default)]
struct Trial {
    scratch: BTreeMap<Table, u64>,
    packed_bytes: u64,
    keys: BTreeSet<(Table, Set, String)>,
    seconds: f64,
}

impl Trial {
    fn run(plan: &Plan, sample: &Sample) -> Result<Trial> {
        let (began, mut trial) = (Instant::now(), Trial::default());
        let (mut parser, mut run) = (Parser::new(plan), Run::new(plan, 0));
        let (mut codec, mut file) = (Codec::default(), FileWriter::packed(io::sink()));
        let sink = &mut |set, table, key: &str, cut: Cut| {
            *trial.scratch.entry(table).or_default() += u64::from(file.write(&mut codec, cut)?.length);
            trial.packed_bytes += cut.packed.len() as u64;
            trial.keys.insert((table, set, key.to_owned()));
            Ok(())
        };
        parse(&sample.texts, &mut parser, &mut run, sink)?;
        Ok(Trial { seconds: began.elapsed().as_secs_f64(), ..trial })
    }
}

/// Refuses a plan that will not fit, and says which filters would make it.
pub(crate) fn check_room(plan: &Plan, supply: &Supply, slots: usize, store: &str, free: u64) -> Result<()> {
    // No release needs as much as its JSON, so with that much room there is no need to sample.
    if free / 2 > plan.source.size.saturating_mul(expansion(plan.source.compression())).saturating_add(64 << 20) {
        return Ok(());
    }
    let Some(estimator) = Estimator::new(plan, supply, slots)? else { return Ok(()) };
    let needed = estimator.estimate(plan)?.peak();
    if needed > free {
        let (needed, advice, free) = (words::size(needed), estimator.advice(plan, free)?, words::size(free));
        bail!("not enough space: the release needs about {needed}, and {store} has {free} free. {advice}");
    }
    Ok(())
}
