//! The plan for a folder of processed tables.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{self, Location};
use wikiparq_proto::checksummed::{Checksum, checksum};
use wikiparq_proto::{Input, LATEST, Layout, ListedChunk, MANIFEST, Plan, Set, Source, Table};
use wikiparq_release::human;

/// A file is known by its size and this much of its end, where its footer is.
const TAIL_BYTES: u64 = 4 << 10;

/// The set (if the path has one), the table and the chunk's number in a processed file's path.
fn parse(path: &str) -> Option<(Option<Set>, Table, u32)> {
    let mut segments = path.rsplit('/');
    let number = segments.next()?.strip_prefix("chunk_")?.strip_suffix(".parquet")?.parse().ok()?;
    let table = segments.next()?.parse().ok().filter(|table: &Table| table.is_public())?;
    let set = segments.next().map(str::parse).transpose().ok()?;
    (segments.next().is_none() && set != Some(Set::Both)).then_some((set, table, number))
}

/// What to say of a source that is neither a file nor processed tables.
fn no_tables(location: &Location, listed: &[(String, u64)]) -> String {
    let json = listed
        .iter()
        .find_map(|(path, _)| [".json", ".ndjson"].iter().find_map(|ending| Some((path, path.rfind(ending)?))));
    match json {
        _ if listed.iter().any(|(path, _)| [MANIFEST, LATEST].contains(&path.as_str())) => {
            "this is a release or a store, and not a source. Give it with --store to commands that read".into()
        }
        Some((path, ending)) => {
            let pattern = format!(
                "{}/{}*{}",
                human::shell(&location.to_string()),
                "*/".repeat(path.matches('/').count()),
                human::shell(&path[ending..])
            );
            format!(
                "this is a folder of JSON files. Give one of them or, to convert them together:  cat {pattern} | wikiparq release -"
            )
        }
        None if listed.is_empty() => {
            "there is no such file, and no processed tables ([main/]labels/chunk_N.parquet) are under it".into()
        }
        None => "this folder has no processed tables ([main/]labels/chunk_N.parquet)".into(),
    }
}

pub(super) fn examine(location: &Location) -> Result<Plan> {
    let store = store::open(location);
    let listed = store.list("")?;
    let files: Vec<_> = listed.iter().filter_map(|(path, size)| Some((parse(path)?, path.clone(), *size))).collect();
    let Some(&((first_set, ..), ..)) = files.first() else { bail!("{location}: {}", no_tables(location, &listed)) };
    for &((set, table, number), ref path, _) in &files {
        if set.is_some() != first_set.is_some() {
            bail!("{location}: it has processed tables both with and without a set, such as {path}");
        }
        if *path != Layout::processed_chunk(set, table, number) {
            bail!("{location}: {path} should be named chunk_{number}.parquet");
        }
    }
    let tails = in_parallel(store.concurrency(), &files, |(_, path, size)| {
        store.read_range(path, size.saturating_sub(TAIL_BYTES)..*size).map(|tail| checksum(&tail) ^ size)
    })?;
    let mut chunks: BTreeMap<(Set, u32), Checksum> = BTreeMap::new();
    for (&((set, _, number), ..), tail) in files.iter().zip(tails) {
        chunks.entry((set.unwrap_or(Set::Main), number)).or_default().update(&tail.to_le_bytes());
    }
    let fingerprint = format!(
        "{:016x}",
        checksum(
            format!("{:?}", chunks.keys().map(|&(set, number)| (set as i32, number)).collect::<Vec<_>>()).as_bytes()
        )
    );
    let listed = |((set, number), hash): ((Set, u32), Checksum)| ListedChunk {
        set: set.into(),
        number,
        fingerprint: Some(hash.digest()),
        ..ListedChunk::default()
    };
    Ok(Plan {
        source: Source {
            location: location.to_string(),
            size: files.iter().map(|file| file.2).sum(),
            fingerprint,
            ..Source::default()
        },
        input: if first_set.is_some() { Input::Processed } else { Input::ProcessedAlone }.into(),
        chunks: chunks.into_iter().map(listed).collect(),
        ..Plan::default()
    })
}
