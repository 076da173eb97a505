//! `diff`: which entities differ between two releases, by their content.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::manifest::File;
use wikiparq_proto::sealed::checksum;
use wikiparq_proto::{Set, Table};
use wikiparq_tables::changes::{self, Change};
use wikiparq_tables::schema;
use wikiparq_worker::Cursor;

use crate::published::Published;
use crate::words;

/// How each id differs. It holds only the ids that do.
type Differences = Mutex<HashMap<Box<[u8]>, Difference>>;

/// Sums over sets and keys, so that what only moved between the sets cancels.
#[derive(Default)]
struct Difference {
    /// By table: the new rows' hash less the old rows'.
    content: [u64; Table::Unmapped as usize + 1],
    /// 1 if only the new release has the entity, and -1 if only the old.
    presence: i8,
}

pub(crate) fn run(
    old: &Published,
    new: &Published,
    file: Option<&Path>,
    threads: usize,
    out: &mut dyn Write,
) -> Result<()> {
    let mut keys: BTreeMap<(Set, Table, &str), [Vec<&File>; 2]> = BTreeMap::new();
    for (side, published @ Published { manifest, .. }) in [old, new].into_iter().enumerate() {
        published.check_whole()?;
        if !manifest.files.is_empty() && !manifest.files.iter().any(|file| file.table == Table::Entities) {
            bail!("{} has no entities table, so what was added and removed cannot be told", manifest.name);
        }
        // claims_labels has no rows of an entity's own.
        for file in manifest.files.iter().filter(|file| file.table != Table::ClaimsLabels) {
            keys.entry((file.set, file.table, &file.key)).or_default()[side].push(file);
        }
    }
    let largest_first = keys
        .into_iter()
        .sorted_by_key(|(_, files)| std::cmp::Reverse(files.iter().flatten().map(|file| file.size).sum::<u64>()));
    if old.manifest.options.filters != new.manifest.options.filters {
        tracing::warn!("the releases have different filters, and what only one of them keeps counts as a change");
    }
    let differences = Differences::default();
    in_parallel(threads, largest_first, |((_, table, key), [before, after])| {
        // Equal rows make equal bytes, so a part that both have needs no reading.
        let unshared = |release: &Published, own: &[&File], other: &[&File]| {
            let files = own.iter().filter(|file| !other.iter().any(|twin| twin.sha256 == file.sha256));
            Cursor::new(files.map(|file| release.file(file)).collect(), schema::columns(table))
        };
        compare(table, key, unshared(old, &before, &after)?, unshared(new, &after, &before)?, &differences)
    })?;
    let differences = differences.into_inner().unwrap_or_else(PoisonError::into_inner);
    let in_order = differences.iter().sorted_unstable_by_key(|&(id, _)| id).collect_vec();
    let found = || in_order.iter().filter_map(|(id, difference)| change(id, difference));

    if let Some(path) = file {
        let file = std::fs::File::create(path).with_context(|| path.display().to_string())?;
        changes::write(found(), file).with_context(|| path.display().to_string())?;
    }
    let counts = found().counts_by(|change| change.kind);
    for kind in ["added", "removed", "changed"] {
        writeln!(out, "{kind}: {}", words::count(counts.get(kind).copied().unwrap_or(0) as u64))?;
    }
    Ok(())
}

fn compare(table: Table, key: &str, mut old: Cursor, mut new: Cursor, differences: &Differences) -> Result<()> {
    let salt = checksum(key.as_bytes()) | 1;
    while let Some(id) = old.id.iter().chain(&new.id).min() {
        let [before, after] = [&old, &new].map(|cursor| (cursor.id.as_ref() == Some(id)).then_some(cursor.digest));
        // A bad line has no id, and is no entity.
        if before != after && !id.is_empty() {
            let hash = |digest: Option<u64>| digest.unwrap_or(0).wrapping_mul(salt);
            let content = hash(after).wrapping_sub(hash(before));
            let mut differences = differences.lock().unwrap_or_else(PoisonError::into_inner);
            let sums = differences.entry(id[..].into()).or_default();
            sums.content[table as usize] = sums.content[table as usize].wrapping_add(content);
            if table == Table::Entities {
                sums.presence += i8::from(after.is_some()) - i8::from(before.is_some());
            }
        }
        let moves = [before.is_some(), after.is_some()];
        for (cursor, _) in [&mut old, &mut new].into_iter().zip(moves).filter(|&(_, moves)| moves) {
            cursor.advance()?;
        }
    }
    Ok(())
}

/// What became of one id, if anything.
fn change<'a>(id: &'a [u8], difference: &Difference) -> Option<Change<'a>> {
    let differing = Table::ALL.into_iter().zip(difference.content).filter(|&(_, sum)| sum != 0);
    let tables = differing.map(|(table, _)| table).collect_vec();
    let kind = match difference.presence {
        1.. => "added",
        0 => "changed",
        _ => "removed",
    };
    (!tables.is_empty()).then_some(Change { id, kind, tables })
}
