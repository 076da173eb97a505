//! How much room a release needs, from a sample of its source.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_proto::{Input, Plan, Table};
use wikiparq_tables::Parser;
use wikiparq_tables::dump::{Lines, sniff, text};
use wikiparq_tables::scratch::{Codec, Cut, FileWriter, Run};
use wikiparq_worker::Access;

use super::Supply;
use super::dump::expansion;
use crate::words;

/// The sample is the start of the source, up to about this much JSON.
const SAMPLE_JSON: u64 = 32 << 20;
/// Parquet is about this much of the scratch that it is made from.
const PARQUET_PER_SCRATCH: f64 = 0.85;
/// A file and its folder take a block each, however few rows they hold.
const FILE_BYTES: u64 = 8 << 10;

/// In bytes.
pub(crate) struct Estimate {
    pub(crate) tables: BTreeMap<Table, u64>,
    pub(crate) scratch: u64,
    /// The copy of a source that has to be brought in.
    pub(crate) copy: u64,
}

impl Estimate {
    pub(crate) fn published(&self) -> u64 {
        self.tables.values().sum()
    }

    /// The most that the store holds at once.
    pub(crate) fn peak(&self) -> u64 {
        self.published() + self.scratch + self.copy
    }
}

/// `None` for a pipe, whose size is not known.
pub(crate) fn estimate(plan: &Plan, supply: &Supply) -> Result<Option<Estimate>> {
    let size = plan.source.size;
    let copy = if plan.fetch { size } else { 0 };
    if !plan.is_dump() {
        return Ok(Some(Estimate { tables: BTreeMap::from([(Table::Claims, size)]), scratch: size, copy }));
    }
    if size == 0 {
        return Ok(None);
    }
    let sample = if super::is_url(&plan.source.location) {
        supply.head.clone()
    } else {
        let (store, name) = Access::Unlimited.file(&plan.source.location)?;
        store.read_range(&name, 0..size.min(SAMPLE_JSON / expansion(plan.source.compression())))?
    };
    let (mut parser, mut run) = (Parser::new(plan), Run::new(plan, 0));
    let mut lines = Lines::new(text(&sample[..], sniff(&supply.head)?)?.take(4 * SAMPLE_JSON));
    // The sample ends anywhere, and what is wrong with the source is for the release to say.
    while let Ok(Some((_, line))) = lines.next(|_, _| String::new()) {
        _ = parser.line(line, &mut run);
    }
    let (mut codec, mut file) = (Codec::default(), FileWriter::packed(io::sink()));
    let (mut sampled, mut keys) = (BTreeMap::<Table, u64>::new(), BTreeSet::new());
    run.flush(&mut |set, table, key: &str, cut: Cut| {
        *sampled.entry(table).or_default() += u64::from(file.write(&mut codec, cut)?.length);
        keys.insert((table, set, key.to_owned()));
        Ok(())
    })?;
    let scale = size as f64 / sample.len() as f64;
    let files = |table| keys.iter().filter(|key| key.0 == table).count() as u64 * FILE_BYTES;
    let parquet =
        |table| (sampled.get(&table).copied().unwrap_or(0) as f64 * scale * PARQUET_PER_SCRATCH) as u64 + files(table);
    // Both sets name about half of what has a label.
    let published = |table| (table, parquet(if table == Table::ClaimsLabels { plan.label_table() } else { table }));
    let pieces = if plan.input() == Input::Stream { size * expansion(plan.source.compression()) / 10 } else { 0 };
    Ok(Some(Estimate {
        tables: Table::PUBLIC.into_iter().filter(|&table| plan.publishes(table)).map(published).collect(),
        scratch: (sampled.values().sum::<u64>() as f64 * scale) as u64,
        copy: copy + pieces,
    }))
}

/// Refuses a plan that will not fit, and says which filters would make it.
pub(crate) fn check_room(plan: &Plan, supply: &Supply, store: &str, free: u64) -> Result<()> {
    // No release needs as much as its JSON, so with that much room there is no need to sample.
    if free / 2 > plan.source.size.saturating_mul(expansion(plan.source.compression())).saturating_add(64 << 20) {
        return Ok(());
    }
    let Some(needed) = estimate(plan, supply)?.map(|estimate| estimate.peak()).filter(|&needed| needed > free) else {
        return Ok(());
    };
    let mut fitting = Vec::new();
    let terms = "labels,descriptions,aliases,links,entities";
    for (languages, tables) in
        [("en", ""), ("", terms), ("en", terms), ("en", "labels")].into_iter().filter(|_| plan.is_dump())
    {
        let (mut narrower, list) =
            (plan.clone(), |text: &str| text.split_terminator(',').map(str::to_owned).collect_vec());
        (narrower.filters.languages, narrower.filters.tables) = (list(languages), list(tables));
        if let Some(peak) = estimate(&narrower, supply)?.map(|estimate| estimate.peak()).filter(|&peak| peak <= free) {
            let flags =
                [("--languages", languages), ("--tables", tables)].into_iter().filter(|flag| !flag.1.is_empty());
            fitting.push(format!(
                "\n  {}  (about {})",
                flags.map(|(flag, value)| format!("{flag} {value}")).join(" "),
                words::size(peak)
            ));
        }
    }
    let advice = match fitting.is_empty() {
        true => {
            "Even --languages en --tables labels would not fit: free some space, or choose another --store".to_owned()
        }
        false => format!("With these filters it would fit:{}", fitting.concat()),
    };
    bail!(
        "not enough space: the release needs about {}, and {store} has {} free. {advice}",
        words::size(needed),
        words::size(free)
    )
}
